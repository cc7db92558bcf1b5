"""What `asobi fit strokes` and `asobi fit skill` do: from files to a model, with a score on what was held out.

Fitting the HMMs that tell forehand from backhand, and the networks that estimate the limit speed.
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
from asobi.perception.skill import RECENT
from asobi.perception.skill.limit_speed import MOMENTS, Regressor, arm_series
from asobi.perception.skill.model import Key, SkillModel
from asobi.perception.skill.skeletons import Array
from asobi.perception.skill.strokes import HANDS, KINDS, Hmm, has_swung, is_forehand, stroke_series
from asobi.perception.skill.swing_files import Session, read_sessions

UNITS = 16  # the paper's
# All assumed.
STATES = 5
ROUNDS = 10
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
            network = _network(known)
            guess = np.mean(list({one.player: one.limit for one in known}.values()))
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
    blur = BLUR**2 * np.eye(width)
    leaving = STATES / frames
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

    inputs = np.array([arm_series(one.body) for one in examples])
    limits = np.array([one.limit for one in examples])
    mean = inputs.mean(axis=0)
    spread = np.tile((inputs - mean).reshape(len(inputs) * MOMENTS, -1).std(axis=0), MOMENTS) + 1e-6
    model = MLPRegressor(hidden_layer_sizes=UNITS, activation="tanh", solver="lbfgs", alpha=DECAY, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((inputs - mean) / spread, limits - limits.mean())
    weight = model.coefs_[0].T / spread
    (hidden_bias, output_bias) = model.intercepts_
    return Regressor(weight, hidden_bias - weight @ mean, model.coefs_[1][:, 0], output_bias + limits.mean())


Refit = tuple[SkillModel, dict[str, Any]]
"""The model, and what `--json` prints of it."""


def refit_strokes(files: Sequence[Path], model: SkillModel, hand: str | None) -> Refit:
    sessions, examples = _read(files, hand)
    told = _summary("strokes", sessions, examples, hand)
    if alone := len(sessions) == 1:
        examples = [one._replace(player=str(at * FOLDS // len(examples))) for at, one in enumerate(examples)]
    scores = held_out_strokes(examples)
    told["accuracy"] = fmean(scores.values())
    for player in told["players"]:
        player["accuracy"] = told["accuracy"] if alone else scores[player["name"]]
    return replace(model, strokes=model.strokes | fit_strokes(examples)), told


def refit_networks(files: Sequence[Path], model: SkillModel, hand: str | None) -> Refit:
    sessions, examples = _read(files, hand)
    limits = {one.name: {kind: one.drilled_limit(kind) for kind in KINDS} for one in sessions}
    if len(sessions) < FEWEST:
        raise AsobiError(f"give the drills of at least {FEWEST} players, a file each; the paper has 30")
    examples = [one._replace(limit=limits[one.player][one.kind]) for one in examples]
    told = _summary("skill", sessions, examples, hand)
    told["error"], told["error_of_the_mean"] = held_out_limits(examples)
    for player in told["players"]:
        player["limits"] = limits[player["name"]]
    return replace(model, networks=model.networks | fit_networks(examples)), told


def _read(files: Sequence[Path], hand: str | None) -> tuple[list[Session], list[Example]]:
    if len({file.resolve() for file in files}) < len(files):
        raise AsobiError("a file is given twice, so that it could not be held out")
    sessions = [session for file in files for session in read_sessions(file)]
    examples = []
    for session in sessions:
        own = [
            Example(session.name, body, swing.kind)
            for swing, body in zip(session.swings, session.bodies(hand), strict=True)
            if swing.kind and body is not None and has_swung(body)
        ]
        if not own:
            raise AsobiError(f"{session.name}: no swing has both a skeleton and a kind")
        examples += own
        if own[0].body.shape != examples[0].body.shape:
            raise AsobiError(f"one of {sessions[0].name} and {session.name} is in 2D, and one in 3D; fit them apart")
    return sessions, examples


def _summary(model: str, sessions: list[Session], examples: list[Example], hand: str | None) -> dict[str, Any]:
    players = [
        {
            "name": session.name,
            "hand": HANDS[session.right_handed(hand)],
            "swings": len(session.swings),
            "used": sum(one.player == session.name for one in examples),
        }
        for session in sessions
    ]
    return {"model": model, "dimensions": examples[0].body.shape[2], "players": players}
