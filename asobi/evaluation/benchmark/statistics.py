"""Paired differences, interquartile means and the normalised score, with 95 % intervals from one bootstrap.

Each resample draws the episodes again, the same ones for every policy, and each entrant's training seeds again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.evaluation.benchmark.schedule import Results
from asobi.evaluation.evaluate import Evaluation
from asobi.evaluation.statistics import Estimate

RESAMPLES = 1000
UNKNOWN = Estimate(None, None, None)

Draws = NDArray[np.float64]
"""A figure as it was measured, and then in each resample."""


def interval(draws: Draws) -> Estimate:
    if not np.isfinite(draws[0]):
        return UNKNOWN
    low, high = np.percentile(draws[np.isfinite(draws)], (2.5, 97.5)).tolist()
    return Estimate(float(draws[0]), min(low, float(draws[0])), max(high, float(draws[0])))


def _interquartile_means(rows: NDArray[Any]) -> Draws:
    """Of each row's numbers, leaving out NaN."""
    counts = np.isfinite(rows).sum(axis=1, keepdims=True)
    places = np.arange(rows.shape[1])
    kept = (places >= counts // 4) & (places < counts - counts // 4)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sort(rows).sum(axis=1, dtype=float, where=kept) / kept.sum(axis=1), float)


def _no_narrower(found: Estimate, runs: Sequence[Estimate]) -> Estimate:
    """Where every episode of every run came out alike, resampling finds no spread, and the runs' own bounds stand."""
    return found if found.mean is None or found.low != found.high else next(one for one in runs if one.mean is not None)


class Bootstrap:
    """For one environment's episodes."""

    def __init__(self, episodes: int, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        self._weights = np.ones((1 + RESAMPLES, episodes), np.float32)
        for counts in self._weights[1:]:
            counts[:] = np.bincount(random.integers(episodes, size=episodes), minlength=episodes)
        self._picks: dict[str, NDArray[np.int64]] = {}

    def mean(self, name: str, runs: Sequence[Evaluation], metric: str) -> Draws:
        """Over the episodes that define it. Across the runs, it is the interquartile mean of that."""
        values = np.array([run.episodes[metric] for run in runs], np.float32).T
        with np.errstate(invalid="ignore", divide="ignore"):
            means = (self._weights @ np.nan_to_num(values)) / (self._weights @ np.isfinite(values))
        means[0] = [np.nan if run.metrics[metric].mean is None else run.metrics[metric].mean for run in runs]
        if name not in self._picks:
            self._picks[name] = np.vstack(
                [range(len(runs)), self._random.integers(len(runs), size=(RESAMPLES, len(runs)))]
            )
        return _interquartile_means(np.take_along_axis(means, self._picks[name], axis=1))

    def metrics(self, name: str, runs: Sequence[Evaluation]) -> dict[str, Estimate]:
        """A single run keeps its own intervals, which hold even when every episode succeeds."""
        if len(runs) == 1:
            return runs[0].metrics
        return {
            metric: _no_narrower(interval(self.mean(name, runs, metric)), [run.metrics[metric] for run in runs])
            for metric in runs[0].metrics
        }

    def difference(self, ours: tuple[str, Any], theirs: tuple[str, Any], metric: str) -> Estimate:
        """Each is an entrant's name and runs."""
        if metric not in ours[1][0].metrics or metric not in theirs[1][0].metrics:
            return UNKNOWN
        return interval(self.mean(*ours, metric) - self.mean(*theirs, metric))

    def scores(self, results: Results) -> dict[str, Draws]:
        """The return, where `random`'s is 0 and `tuned`'s is 1. There are none unless `tuned` played and won."""
        if not all(name in results and "return" in results[name][0].metrics for name in ("random", "tuned")):
            return {}
        returns = {name: self.mean(name, runs, "return") for name, runs in results.items()}
        span = returns["tuned"] - returns["random"]
        with np.errstate(invalid="ignore", divide="ignore"):
            return {name: (one - returns["random"]) / span for name, one in returns.items()} if span[0] > 0 else {}


def overall(scores: Mapping[str, Sequence[Draws]]) -> Draws:
    """From each game's environments' scores. The games count equally, however many environments they have."""
    return np.asarray(np.mean([np.mean(own, axis=0) for own in scores.values()], axis=0))
