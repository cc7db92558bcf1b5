"""The work of `asobi fit strokes` and `asobi fit skill`, each with a score by cross-validation.

The first fits the HMMs that tell a forehand from a backhand. The second fits the networks that estimate limit speeds.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from asobi.core.errors import AsobiError, needs_extra
from asobi.perception.skill import RECENT_SWINGS
from asobi.perception.skill.limit_speed import TIME_BINS, Regressor, arm_features
from asobi.perception.skill.model import ModelKey, SkillModel
from asobi.perception.skill.sessions import Session
from asobi.perception.skill.skeletons import Array
from asobi.perception.skill.strokes import SWING_KINDS, Hmm, has_swung, is_forehand, stroke_features, swing_kind
from asobi.perception.skill.swing_files import read_sessions

_HIDDEN_UNITS = 16  # as in the paper
# The rest are assumed.
_HMM_STATES = 5
_HMM_ITERATIONS = 10
_EMISSION_PRIOR_STD = 0.1  # trunk lengths that are added to each state's spread, because players swing differently
_WEIGHT_DECAY = 30.0  # the penalty on the networks' squared weights
_MIN_SWINGS = 3  # of each kind
_MIN_PLAYERS = 3  # for the networks
_FOLDS = 5

Refit = tuple[SkillModel, dict[str, Any]]
"""The new model, and what `--json` prints about it."""


class LabelledSwing(NamedTuple):
    """One training example."""

    player: str
    body: Array  # right-handed
    kind: str
    limit: float = np.nan  # m/s, the player's limit speed for this kind of swing


def refit_strokes(files: Sequence[Path], model: SkillModel, hand: str | None) -> Refit:
    """Replace the model's HMMs with ones that are fitted to the files. A `hand` of None is inferred for each player."""
    sessions, swings = _read_swings(files, hand)
    summary = _summarise("strokes", sessions, swings, hand)
    single_player = len(sessions) == 1
    if single_player:  # consecutive parts of the session are held out, as if each were a player
        swings = [swing._replace(player=str(index * _FOLDS // len(swings))) for index, swing in enumerate(swings)]
    accuracies = _cross_validate_strokes(swings)
    summary["accuracy"] = fmean(accuracies.values())
    for player in summary["players"]:
        player["accuracy"] = summary["accuracy"] if single_player else accuracies[player["name"]]
    return replace(model, strokes=model.strokes | fit_strokes(swings)), summary


def refit_networks(files: Sequence[Path], model: SkillModel, hand: str | None) -> Refit:
    """Replace the model's networks with ones that are fitted to the drills in the files."""
    sessions, swings = _read_swings(files, hand)
    limits = {session.name: {kind: session.measured_limit(kind) for kind in SWING_KINDS} for session in sessions}
    if len(sessions) < _MIN_PLAYERS:
        raise AsobiError(f"give the drills of at least {_MIN_PLAYERS} players, a file each; the paper has 30")
    swings = [swing._replace(limit=limits[swing.player][swing.kind]) for swing in swings]
    summary = _summarise("skill", sessions, swings, hand)
    summary["error"], summary["error_of_the_mean"] = _cross_validate_networks(swings)
    for player in summary["players"]:
        player["limits"] = limits[player["name"]]
    return replace(model, networks=model.networks | fit_networks(swings)), summary


def fit_strokes(swings: Sequence[LabelledSwing]) -> dict[ModelKey, Hmm]:
    """Fit an HMM for each kind of swing and each number of dimensions."""
    return {key: _fit_hmm(subset) for key, subset in _training_sets(swings)}


def fit_networks(swings: Sequence[LabelledSwing]) -> dict[ModelKey, Regressor]:
    """Fit a network for each kind of swing and each number of dimensions."""
    return {key: _fit_network(subset) for key, subset in _training_sets(swings)}


def _read_swings(files: Sequence[Path], hand: str | None) -> tuple[list[Session], list[LabelledSwing]]:
    """Return the files' sessions, and those of their swings that can be trained on."""
    if len({file.resolve() for file in files}) < len(files):
        raise AsobiError("a file is given twice, so that it could not be held out")
    sessions = [session for file in files for session in read_sessions(file)]
    swings = []
    for session in sessions:
        usable = [
            LabelledSwing(session.name, body, swing.kind)
            for swing, body in zip(session.swings, session.right_handed_bodies(hand), strict=True)
            if swing.kind and body is not None and has_swung(body)
        ]
        if not usable:
            raise AsobiError(f"{session.name}: no swing has both a skeleton and a kind")
        swings += usable
        if usable[0].body.shape != swings[0].body.shape:
            raise AsobiError(f"one of {sessions[0].name} and {session.name} is in 2D, and one in 3D; fit them apart")
    return sessions, swings


def _summarise(model: str, sessions: list[Session], swings: list[LabelledSwing], hand: str | None) -> dict[str, Any]:
    players = [
        {
            "name": session.name,
            "hand": session.resolve_hand(hand),
            "swings": len(session.swings),
            "used": sum(swing.player == session.name for swing in swings),
        }
        for session in sessions
    ]
    return {"model": model, "dimensions": swings[0].body.shape[2], "players": players}


def _of_kind(kind: str, swings: Sequence[LabelledSwing]) -> list[LabelledSwing]:
    subset = [swing for swing in swings if swing.kind == kind]
    if len(subset) < _MIN_SWINGS:
        raise AsobiError(f"a fit needs {_MIN_SWINGS} {kind}s besides those that are held out, and has {len(subset)}")
    return subset


def _training_sets(swings: Sequence[LabelledSwing]) -> Iterator[tuple[ModelKey, list[LabelledSwing]]]:
    """Yield the swings for each model. Swings in 3D also train the 2D models, as they are seen along the table."""
    for dimensions in range(2, swings[0].body.shape[2] + 1):
        for kind in SWING_KINDS:
            projected = [swing._replace(body=swing.body[..., :dimensions]) for swing in _of_kind(kind, swings)]
            yield (dimensions, kind), projected


def _folds(swings: Sequence[LabelledSwing]) -> Iterator[tuple[list[LabelledSwing], dict[str, list[LabelledSwing]]]]:
    """Yield each fold's training swings, and its held-out swings by player."""
    players = list(dict.fromkeys(swing.player for swing in swings))
    for fold in range(min(_FOLDS, len(players))):
        held_out = {player: [swing for swing in swings if swing.player == player] for player in players[fold::_FOLDS]}
        yield [swing for swing in swings if swing.player not in held_out], held_out


def _cross_validate_strokes(swings: Sequence[LabelledSwing]) -> dict[str, float]:
    """Return the fraction of each player's swings that is classified correctly, by HMMs fitted without that player."""
    accuracies = {}
    for training, held_out in _folds(swings):
        forehand = _fit_hmm(_of_kind("forehand", training))
        backhand = _fit_hmm(_of_kind("backhand", training))
        for player, tests in held_out.items():
            correct = [swing_kind(is_forehand(forehand, backhand, swing.body)) == swing.kind for swing in tests]
            accuracies[player] = float(np.mean(correct))
    return accuracies


def _cross_validate_networks(swings: Sequence[LabelledSwing]) -> tuple[float, float]:
    """Return the mean error (m/s) after ten swings of a held-out player, and that of guessing the others' mean."""
    errors = []
    for kind in SWING_KINDS:
        for training, held_out in _folds(_of_kind(kind, swings)):
            network = _fit_network(training)
            training_limits = {swing.player: swing.limit for swing in training}
            mean_limit = np.mean(list(training_limits.values()))
            for tests in held_out.values():
                true_limit = tests[0].limit
                estimates = [network.predict(swing.body) for swing in tests]
                runs = np.array_split(estimates, max(len(tests) // RECENT_SWINGS, 1))
                errors.append([np.mean([abs(run.mean() - true_limit) for run in runs]), abs(mean_limit - true_limit)])
    network_error, guess_error = np.mean(errors, axis=0)
    return float(network_error), float(guess_error)


def _fit_hmm(swings: Sequence[LabelledSwing]) -> Hmm:
    """Fit a left-to-right HMM by Baum-Welch. Its states start as equal parts of the swing's time.

    A transition whose probability starts at zero stays at zero.
    """
    with needs_extra("fit"):
        from hmmlearn.hmm import GaussianHMM

    # With a prior the likelihood may fall, and hmmlearn would warn of that.
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    series = [stroke_features(swing.body) for swing in swings]
    frames, features = series[0].shape
    parts = [part.reshape(-1, features) for part in np.array_split(np.array(series), _HMM_STATES, axis=1)]
    added_covariance = _EMISSION_PRIOR_STD**2 * np.eye(features)
    advance_probability = _HMM_STATES / frames
    prior = np.array([added_covariance * len(part) for part in parts])
    model = GaussianHMM(_HMM_STATES, "full", covars_prior=prior, n_iter=_HMM_ITERATIONS, params="tmc", init_params="")
    model.startprob_ = np.eye(_HMM_STATES)[0]
    model.transmat_ = (1 - advance_probability) * np.eye(_HMM_STATES) + advance_probability * np.eye(_HMM_STATES, k=1)
    model.transmat_[-1, -1] = 1
    model.transmat_prior = 1 + (model.transmat_ > 0)  # so that a state which no swing reaches keeps its transitions
    model.means_ = np.array([part.mean(axis=0) for part in parts])
    model.covars_ = np.array([np.cov(part.T) + added_covariance for part in parts])
    model.fit(np.vstack(series), [frames] * len(series))
    return Hmm(model.transmat_, model.means_, model.covars_)


def _fit_network(swings: Sequence[LabelledSwing]) -> Regressor:
    """Fit a network to standardised inputs, and then fold the standardisation into its weights."""
    with needs_extra("fit"):
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

    inputs = np.array([arm_features(swing.body) for swing in swings])
    limits = np.array([swing.limit for swing in swings])
    mean = inputs.mean(axis=0)
    feature_stds = (inputs - mean).reshape(len(inputs) * TIME_BINS, -1).std(axis=0)  # each over all the time bins
    std = np.tile(feature_stds, TIME_BINS) + 1e-6
    model = MLPRegressor(
        hidden_layer_sizes=_HIDDEN_UNITS, activation="tanh", solver="lbfgs", alpha=_WEIGHT_DECAY, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((inputs - mean) / std, limits - limits.mean())
    hidden_weight = model.coefs_[0].T / std
    output_weight = model.coefs_[1][:, 0]
    hidden_bias, output_bias = model.intercepts_
    return Regressor(hidden_weight, hidden_bias - hidden_weight @ mean, output_weight, output_bias + limits.mean())
