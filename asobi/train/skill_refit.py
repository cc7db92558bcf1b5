"""What `asobi fit strokes` and `asobi fit skill` do: from files to a model, with a score on what was held out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from asobi.core.errors import AsobiError
from asobi.perception.skill.model import SkillModel
from asobi.perception.skill.strokes import HANDS, KINDS, has_swung
from asobi.perception.skill.swing_files import Session, read_sessions
from asobi.train.skill_fitting import FOLDS, Example, fit_networks, fit_strokes, held_out_limits, held_out_strokes

FEWEST = 3  # players, for a limit speed to be learned and scored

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
    sessions, examples = [session for file in files for session in read_sessions(file)], []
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
