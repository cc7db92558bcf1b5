"""Optuna's TPE (Bergstra et al., 2011), in rounds whose trials can all run at once."""

from collections.abc import Callable, Mapping

import optuna

from asobi.baselines.controller import Search
from asobi.train.tuning.cmaes import Parameters

PATIENCE = 150  # trials with no real gain, after which the search has levelled off
REAL_GAIN = 0.005  # as a share of the best return so far


def search(
    start: Mapping[str, float],
    ranges: Mapping[str, Search],
    score: Callable[[list[Parameters]], list[float]],
    trials: int,
    seed: int,
    round_size: int,
) -> tuple[list[tuple[float, Parameters]], bool]:
    """Returns each trial's score and parameters, of which `start` is the first; and if it levelled off."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # The liar counts the round's unfinished trials as poor ones, which keeps them apart.
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    study.enqueue_trial({name: start[name] for name in ranges})
    spans = {
        name: optuna.distributions.FloatDistribution(one.low, one.high, log=one.log) for name, one in ranges.items()
    }
    tried: list[tuple[float, Parameters]] = []
    plateau = 0.0
    plateau_from = 0
    while len(tried) < trials and len(tried) - plateau_from < PATIENCE:
        asked = [study.ask(dict(spans)) for _ in range(min(round_size, trials - len(tried)))]
        for trial, value in zip(asked, score([trial.params for trial in asked]), strict=True):
            study.tell(trial, value)
            tried.append((value, trial.params))
            if len(tried) == 1 or value > plateau + REAL_GAIN * abs(plateau):
                plateau = value
                plateau_from = len(tried)
    return tried, len(tried) - plateau_from >= PATIENCE
