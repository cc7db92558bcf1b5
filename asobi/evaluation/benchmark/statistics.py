"""Paired differences, interquartile means and the normalised score, with 95 % intervals from a bootstrap.

Each bootstrap replicate resamples the episodes, in the same way for every policy, and each group's training seeds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from asobi.evaluation.benchmark.plan import EvaluationsByGroup
from asobi.evaluation.evaluate import Evaluation
from asobi.evaluation.statistics import Estimate

RESAMPLES = 1000
_INTERVAL_PERCENTILES = (2.5, 97.5)
_UNDEFINED = Estimate(None, None, None)

Replicates = NDArray[np.float64]
"""A statistic. Element 0 is its measured value, and the others are its values in each resample."""
NamedRuns = tuple[str, Sequence[Evaluation]]
"""A policy group's name, and the evaluation of each of its runs."""


class Bootstrap:
    """The resamples of one environment's `episodes`. Every statistic of that environment shares them."""

    def __init__(self, episodes: int, seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        # How often each replicate counts each episode. Replicate 0 is the data as measured.
        self._episode_counts = np.ones((1 + RESAMPLES, episodes), np.float32)
        for counts in self._episode_counts[1:]:
            counts[:] = np.bincount(self._generator.integers(episodes, size=episodes), minlength=episodes)
        self._run_indices: dict[str, NDArray[np.int64]] = {}

    def mean(self, name: str, runs: Sequence[Evaluation], metric: str) -> Replicates:
        """Average a metric over the episodes that define it, and take the interquartile mean over the group's runs."""
        values = np.array([run.episodes[metric] for run in runs], np.float32).T
        with np.errstate(invalid="ignore", divide="ignore"):
            means = (self._episode_counts @ np.nan_to_num(values)) / (self._episode_counts @ np.isfinite(values))
        # The measured means come from the evaluations, which did not round to float32 before they summed.
        measured = [run.metrics[metric].mean for run in runs]
        means[0] = [np.nan if mean is None else mean for mean in measured]
        resampled_means = np.take_along_axis(means, self._resample_runs(name, len(runs)), axis=1)
        return _interquartile_means(resampled_means)

    def metrics(self, name: str, runs: Sequence[Evaluation]) -> dict[str, Estimate]:
        """Estimate each metric of a group. A single run keeps its own intervals, which hold even at 100 % success."""
        if len(runs) == 1:
            return runs[0].metrics
        return {metric: self._estimate_over_runs(name, runs, metric) for metric in runs[0].metrics}

    def difference(self, first: NamedRuns, second: NamedRuns, metric: str) -> Estimate:
        """Estimate the paired difference in a metric: the first group's mean minus the second's."""
        first_name, first_runs = first
        second_name, second_runs = second
        if metric not in first_runs[0].metrics or metric not in second_runs[0].metrics:
            return _UNDEFINED
        first_mean = self.mean(first_name, first_runs, metric)
        second_mean = self.mean(second_name, second_runs, metric)
        return percentile_interval(first_mean - second_mean)

    def scores(self, evaluations: EvaluationsByGroup) -> dict[str, Replicates]:
        """Normalise each group's return, so that `random` scores 0 and `tuned` scores 1.

        The result is empty unless both of those have a return, and `tuned` has the higher one.
        """
        for name in ("random", "tuned"):
            if name not in evaluations or "return" not in evaluations[name][0].metrics:
                return {}
        returns = {name: self.mean(name, runs, "return") for name, runs in evaluations.items()}
        scale = returns["tuned"] - returns["random"]
        if not scale[0] > 0:
            return {}
        with np.errstate(invalid="ignore", divide="ignore"):
            return {name: (mean_return - returns["random"]) / scale for name, mean_return in returns.items()}

    def _resample_runs(self, name: str, count: int) -> NDArray[np.int64]:
        """Return the indices of a group's runs in each replicate. They are sampled once, for all of its metrics."""
        if name not in self._run_indices:
            resampled = self._generator.integers(count, size=(RESAMPLES, count))
            self._run_indices[name] = np.vstack([range(count), resampled])
        return self._run_indices[name]

    def _estimate_over_runs(self, name: str, runs: Sequence[Evaluation], metric: str) -> Estimate:
        over_runs = percentile_interval(self.mean(name, runs, metric))
        if over_runs.mean is None or over_runs.low != over_runs.high:
            return over_runs
        # Every episode of every run had the same value, so resampling finds no spread. Use one run's own interval.
        return next(run.metrics[metric] for run in runs if run.metrics[metric].mean is not None)


def percentile_interval(replicates: Replicates) -> Estimate:
    """Return the measured value, with a percentile interval that is widened, if necessary, to include it."""
    measured = float(replicates[0])
    if not np.isfinite(measured):
        return _UNDEFINED
    low, high = np.percentile(replicates[np.isfinite(replicates)], _INTERVAL_PERCENTILES).tolist()
    return Estimate(measured, min(low, measured), max(high, measured))


def overall_score(scores_by_game: Mapping[str, Sequence[Replicates]]) -> Replicates:
    """Average the scores over each game's environments, and then over the games, so that the games count equally."""
    game_scores = [np.mean(env_scores, axis=0) for env_scores in scores_by_game.values()]
    return np.asarray(np.mean(game_scores, axis=0))


def _interquartile_means(rows: NDArray[np.floating]) -> Replicates:
    """Return the mean of each row without its NaNs, and without the lowest and highest quarter of the rest."""
    counts = np.isfinite(rows).sum(axis=1, keepdims=True)
    ranks = np.arange(rows.shape[1])  # sorting puts NaN last
    kept = (ranks >= counts // 4) & (ranks < counts - counts // 4)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sort(rows).sum(axis=1, dtype=float, where=kept) / kept.sum(axis=1), float)
