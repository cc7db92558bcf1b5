"""CMA-ES (Hansen, 2016), for a controller with too many parameters for a search that treats them one by one."""

from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np
from cmaes import CMA
from numpy.typing import NDArray

from asobi.baselines.controller import Search

POPULATION = 24
SIGMA = 0.12  # the step size at the start, as a share of each range
REFINING_SIGMA = 0.05  # the same, from the result of an earlier search. A larger step would undo that.
WINDOW = 25 * POPULATION  # trials; the search has levelled off when so many do no better than two windows earlier

Parameters = dict[str, float]


def evolve(
    start: Mapping[str, float],
    ranges: Mapping[str, Search],
    score: Callable[[list[Parameters], int], list[float]],
    trials: int,
    seed: int,
    *,
    sigma: float = SIGMA,
    is_done: Callable[[], bool] = lambda: False,
) -> tuple[list[Parameters], int, bool]:
    """Maximise `score` in at most so many `trials`, or until `is_done`.

    `score` takes a whole generation and its number, so that it can give each generation new episodes. The result is the
    mean of each generation, newest first; the number of trials; and whether the search levelled off.
    """
    low, high = np.array([(span.low, span.high) for span in ranges.values()]).T
    scaled_start = ((np.array([start[name] for name in ranges]) - low) / (high - low)).clip(0, 1)
    search = CMA(scaled_start, sigma, seed=seed, population_size=POPULATION)

    def unscaled(point: NDArray[np.float64]) -> Parameters:
        values = low + point.clip(0, 1) * (high - low)
        return dict(zip(ranges, values.round(3).tolist(), strict=True))

    means: list[Parameters] = []
    returns: list[float] = []
    while len(returns) < trials and not is_done():
        points = [search.ask() for _ in range(min(POPULATION, trials - len(returns)))]
        scores = score([unscaled(point) for point in points], len(means))
        returns += scores
        if len(points) < POPULATION:
            best = unscaled(points[int(np.argmax(scores))])
            return [best, *means], len(returns), False
        # Without a penalty for leaving its range, a parameter would drift to where changing it has no effect.
        penalties = [np.square(point - point.clip(0, 1)).mean() for point in points]
        search.tell([(point, penalty - value) for point, penalty, value in zip(points, penalties, scores, strict=True)])
        means.insert(0, unscaled(search.mean))
        if len(returns) >= 3 * WINDOW and fmean(returns[-WINDOW:]) <= fmean(returns[-3 * WINDOW : -2 * WINDOW]):
            return means, len(returns), True
    return means, len(returns), False
