"""Fitting the HMMs that tell forehand from backhand, and the networks that estimate the limit speed."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asobi.core.errors import AsobiError, needs_extra
from asobi.perception.skill import RECENT
from asobi.perception.skill.limit_speed import MOMENTS, Regressor, arm_series
from asobi.perception.skill.model import Key
from asobi.perception.skill.skeletons import Array
from asobi.perception.skill.strokes import KINDS, Hmm, is_forehand, stroke_series

UNITS = 16  # the paper's
# All assumed.
STATES, ROUNDS = 5, 10
BLUR = 0.1  # trunk lengths, added to each state's spread, since the next player swings differently
DECAY = 30.0  # the penalty on the networks' squared weights
FEWEST = 3  # swings of each kind
FOLDS = 5


class Example(NamedTuple):
    player: str
    body: Array  # right-handed
    kind: str
    limit: float = np.nan  # m/s


def fit_strokes(examples: Sequence[Example]) -> dict[Key, Hmm]:
    return {key: _hmm([stroke_series(one.body) for one in own]) for key, own in _shares(examples)}


def fit_networks(examples: Sequence[Example]) -> dict[Key, Regressor]:
    return {key: _network(own) for key, own in _shares(examples)}


def held_out_strokes(examples: Sequence[Example]) -> dict[str, float]:
    """The share of each player's swings that is told rightly, by HMMs fitted without that player."""
    scores = {}
    for known, unseen in _folds(examples):
        forehand, backhand = (_hmm([stroke_series(one.body) for one in _of(kind, known)]) for kind in KINDS)
        for player, own in unseen.items():
            right = [KINDS[not is_forehand(forehand, backhand, one.body)] == one.kind for one in own]
            scores[player] = float(np.mean(right))
    return scores


def held_out_limits(examples: Sequence[Example]) -> tuple[float, float]:
    """The mean error in m/s over ten swings of an unseen player, and that of guessing the other players' mean."""
    errors = []
    for kind in KINDS:
        for known, unseen in _folds(_of(kind, examples)):
            network, guess = _network(known), np.mean(list({one.player: one.limit for one in known}.values()))
            for own in unseen.values():
                runs = np.array_split([network.limit(one.body) for one in own], max(len(own) // RECENT, 1))
                errors.append([np.mean([abs(run.mean() - own[0].limit) for run in runs]), abs(guess - own[0].limit)])
    estimated, guessed = np.mean(errors, axis=0)
    return float(estimated), float(guessed)


def _of(kind: str, examples: Sequence[Example]) -> list[Example]:
    if len(own := [one for one in examples if one.kind == kind]) < FEWEST:
        raise AsobiError(f"a fit needs {FEWEST} {kind}s besides those that are held out, and has {len(own)}")
    return own


def _shares(examples: Sequence[Example]) -> Iterator[tuple[Key, list[Example]]]:
    """The examples for each model. Those in 3D also serve for 2D, as seen along the table."""
    for dimensions in range(2, examples[0].body.shape[2] + 1):
        for kind in KINDS:
            yield (dimensions, kind), [one._replace(body=one.body[..., :dimensions]) for one in _of(kind, examples)]


def _folds(examples: Sequence[Example]) -> Iterator[tuple[list[Example], dict[str, list[Example]]]]:
    players = list(dict.fromkeys(one.player for one in examples))
    for fold in range(min(FOLDS, len(players))):
        unseen = {player: [one for one in examples if one.player == player] for player in players[fold::FOLDS]}
        yield [one for one in examples if one.player not in unseen], unseen


def _hmm(series: list[Array]) -> Hmm:
    """Baum-Welch from equal stretches of time. A transition that starts at zero stays there."""
    with needs_extra("fit"):
        from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # under a prior, it takes a falling likelihood for a fault
    frames, width = series[0].shape
    stretches = [part.reshape(-1, width) for part in np.array_split(np.array(series), STATES, axis=1)]
    blur, leaving = BLUR**2 * np.eye(width), STATES / frames
    prior = np.array([blur * len(part) for part in stretches])
    model = GaussianHMM(STATES, "full", covars_prior=prior, n_iter=ROUNDS, params="tmc", init_params="")
    model.startprob_ = np.eye(STATES)[0]
    model.transmat_ = (1 - leaving) * np.eye(STATES) + leaving * np.eye(STATES, k=1)
    model.transmat_[-1, -1] = 1
    model.transmat_prior = 1 + (model.transmat_ > 0)  # so that a state which no swing reaches still has a way on
    model.means_ = np.array([part.mean(axis=0) for part in stretches])
    model.covars_ = np.array([np.cov(part.T) + blur for part in stretches])
    model.fit(np.vstack(series), [frames] * len(series))
    return Hmm(model.transmat_, model.means_, model.covars_)


def _network(examples: Sequence[Example]) -> Regressor:
    with needs_extra("fit"):
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

    inputs, limits = np.array([arm_series(one.body) for one in examples]), np.array([one.limit for one in examples])
    mean = inputs.mean(axis=0)
    spread = np.tile((inputs - mean).reshape(len(inputs) * MOMENTS, -1).std(axis=0), MOMENTS) + 1e-6
    model = MLPRegressor(hidden_layer_sizes=UNITS, activation="tanh", solver="lbfgs", alpha=DECAY, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((inputs - mean) / spread, limits - limits.mean())
    weight, (hidden_bias, output_bias) = model.coefs_[0].T / spread, model.intercepts_
    return Regressor(weight, hidden_bias - weight @ mean, model.coefs_[1][:, 0], output_bias + limits.mean())
