"""CMA-ES (Hansen, 2016), for a controller with too many parameters for a search that treats them one by one."""

from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np
from cmaes import CMA

from asobi.baselines.controller import Search

POPULATION = 24
STEP = 0.12  # of each range, at the start
WINDOW = 25  # generations; the search has levelled off when so many do no better than those before them

Parameters = dict[str, float]


def evolve(
    start: Mapping[str, float],
    ranges: Mapping[str, Search],
    score: Callable[[list[Parameters], int], list[float]],
    trials: int,
    seed: int,
) -> tuple[list[Parameters], int, bool]:
    """Returns the centres of the last generations, newest first; the number of trials; and if it levelled off.

    `score` is given a whole generation and its number. Each has episodes of its own, so that none is learned by heart.
    """
    low, high = np.array([(span.low, span.high) for span in ranges.values()]).T
    first = ((np.array([start[name] for name in ranges]) - low) / (high - low)).clip(0, 1)
    search = CMA(first, STEP, seed=seed, population_size=POPULATION)

    def parameters(point: object) -> Parameters:
        return dict(zip(ranges, (low + np.clip(np.asarray(point), 0, 1) * (high - low)).round(3).tolist(), strict=True))

    centres: list[Parameters] = []
    returns: list[float] = []
    while (left := trials - len(returns)) > 0:
        points = [search.ask() for _ in range(min(POPULATION, left))]
        scores = score([parameters(point) for point in points], len(centres))
        returns += scores
        if len(points) < POPULATION:
            return [parameters(points[int(np.argmax(scores))]), *centres], len(returns), False
        # Without a cost for leaving its range, a parameter would drift where no change to it is felt.
        search.tell([(at, np.square(at - at.clip(0, 1)).mean() - one) for at, one in zip(points, scores, strict=True)])
        centres.insert(0, parameters(search.mean))
        span = WINDOW * POPULATION
        if len(returns) >= 3 * span and fmean(returns[-span:]) <= fmean(returns[-3 * span : -2 * span]):
            return centres, len(returns), True
    return centres, len(returns), False
