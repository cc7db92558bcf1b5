"""Optuna's tree-structured Parzen estimator (Bergstra et al., 2011), in rounds whose trials can all run at once."""

from collections.abc import Callable, Mapping

import optuna

from asobi.baselines.controller import Search
from asobi.train.tuning.cmaes import Parameters

PATIENCE = 150  # trials with no real gain, after which the search has levelled off
MIN_GAIN = 0.005  # that counts as real, as a share of the best return so far


def search(
    start: Mapping[str, float],
    ranges: Mapping[str, Search],
    score: Callable[[list[Parameters]], list[float]],
    trials: int,
    seed: int,
    round_size: int,
) -> tuple[list[tuple[float, Parameters]], bool]:
    """Maximise `score` in at most so many `trials`, of which `start` is the first.

    Return each trial's score and parameters, and whether the search levelled off.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # With `constant_liar`, the round's unfinished trials count as poor ones, which keeps them apart.
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    study.enqueue_trial({name: start[name] for name in ranges})
    distributions = {
        name: optuna.distributions.FloatDistribution(span.low, span.high, log=span.log) for name, span in ranges.items()
    }
    results: list[tuple[float, Parameters]] = []
    plateau = 0.0
    plateau_start = 0
    while len(results) < trials and len(results) - plateau_start < PATIENCE:
        proposed = [study.ask(dict(distributions)) for _ in range(min(round_size, trials - len(results)))]
        scores = score([trial.params for trial in proposed])
        for trial, value in zip(proposed, scores, strict=True):
            study.tell(trial, value)
            results.append((value, trial.params))
            if len(results) == 1 or value > plateau + MIN_GAIN * abs(plateau):
                plateau = value
                plateau_start = len(results)
    return results, len(results) - plateau_start >= PATIENCE
