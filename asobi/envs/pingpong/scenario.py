"""An episode's ball, air, table and target.

The balls that players of each level send: a few families, each a normal distribution that `levels.json` gives.

`benchmarks/pingpong_levels.py` fits them. A family's nine features are those of `features`.
"""

import json
from collections.abc import Sequence
from math import cos, exp, sin
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.state import (
    CONTACT_STREAM,
    MATERIAL_STREAM,
    SHOT_STREAM,
    TARGET_STREAM,
    Range,
    Scenario,
    Settings,
)
from asobi.perception.table_tennis.spin_filter import ARRIVING, ARRIVING_SPEED, ARRIVING_SPIN
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    NEAR_HALF,
    NOMINAL,
    NOTHING,
    STRIDE,
    Ball,
    Materials,
    StoredBall,
    after_contact,
    approach,
    load_ball,
    next_landing,
    store_ball,
    stroke_for,
)
from asobi.physics.vectors import Vec, dot, normal_vec, store

LEVELS = Path(__file__).with_name("levels.json")
FEATURES = 9


class Family(Record):
    share: float
    mean: Annotated[Rows[float], FEATURES]
    spread: Annotated[Rows[float], FEATURES * FEATURES]  # a square root of the covariance


def features(states: NDArray[np.float64]) -> NDArray[np.float64]:
    """For rows of position, velocity and spin: position, log speed, heading from -y, elevation and spin."""
    vx, vy, vz = states[:, 3:6].T
    course = np.log(np.linalg.norm(states[:, 3:6], axis=1)), np.arctan2(vx, -vy), np.arctan2(vz, np.hypot(vx, vy))
    return np.column_stack([states[:, :3], *course, states[:, 6:]])


def families_of(levels: Sequence[str]) -> Rows[Family]:
    """Each level comes equally often."""
    known = json.loads(LEVELS.read_text(encoding="utf-8"))["levels"]
    rows = [
        (one["share"] / len(levels), one["mean"], np.ravel(one["spread"])) for level in levels for one in known[level]
    ]
    families: Any = np.array(rows, Family.dtype)
    return families  # type: ignore[no-any-return]


@kernel
def pick_family(families: Rows[Family], stream: Stream) -> int:
    left = uniform(stream, 0.0, 1.0)
    for index in range(len(families)):
        left -= families[index].share
        if left < 0:
            return index
    return len(families) - 1


@kernel
def _feature(family: Family, index: int, draws: tuple[Vec, Vec, Vec]) -> float:
    value = family.mean[index]
    spread = family.spread
    for third, part in enumerate(draws):
        at = index * FEATURES + 3 * third
        value += dot(Vec(spread[at], spread[at + 1], spread[at + 2]), part)
    return value


@kernel
def _three(family: Family, first: int, draws: tuple[Vec, Vec, Vec]) -> Vec:
    return Vec(_feature(family, first, draws), _feature(family, first + 1, draws), _feature(family, first + 2, draws))


@kernel
def draw_ball(family: Family, stream: Stream) -> Ball:
    """It may not be legal. Half are mirrored, so that neither hand is favoured."""
    draws = normal_vec(stream), normal_vec(stream), normal_vec(stream)
    (x, y, z) = _three(family, 0, draws)
    (pace, heading, rise) = _three(family, 3, draws)
    spin = _three(family, 6, draws)
    side = 1.0 if chance(stream, 0.5) else -1.0
    velocity = exp(pace) * Vec(side * sin(heading) * cos(rise), -cos(heading) * cos(rise), sin(rise))
    return Ball(Vec(side * x, y, z), velocity, Vec(spin.x, side * spin.y, side * spin.z))


DRAG = (0.12, 0.155)  # 1/m, the least and the most
MAGNUS_SPREAD, RESTITUTION_SPREAD, FRICTION_SPREAD = 0.15, 0.03, 0.04  # the first as a share
TRIES = 20  # of other materials, for a recorded ball that these would take off the table
_NEXT_EPISODE = np.uint64(7919)  # recorded balls on


@kernel
def materials_of(scenario: Scenario) -> Materials:
    values = scenario.materials
    return Materials(values[0], values[1], values[2], values[3], values[4], values[5])


@kernel
def is_legal(ball: Ball, materials: Materials) -> bool:
    """It comes from the player's side, and bounces on the robot's half: at once, or as a serve after one on theirs.

    A serve that touches the net is a let.
    """
    if ball.position.y <= 0:
        return False
    ball, _, contact = next_landing(ball, materials)
    if contact == FAR_HALF:
        ball = after_contact(ball, contact, materials)
        contact = NOTHING
        while contact == NOTHING:
            ball, _, contact = approach(ball, STRIDE, materials)
    return contact == NEAR_HALF


@kernel
def _draw_materials(stream: Stream, scale: float) -> Materials:
    return Materials(
        NOMINAL.drag + scale * (uniform(stream, DRAG[0], DRAG[1]) - NOMINAL.drag),
        NOMINAL.magnus * (1 + scale * uniform(stream, -MAGNUS_SPREAD, MAGNUS_SPREAD)),
        NOMINAL.table_restitution + scale * uniform(stream, -RESTITUTION_SPREAD, RESTITUTION_SPREAD),
        NOMINAL.table_friction + scale * uniform(stream, -FRICTION_SPREAD, FRICTION_SPREAD),
        NOMINAL.racket_restitution + scale * uniform(stream, -RESTITUTION_SPREAD, RESTITUTION_SPREAD),
        NOMINAL.racket_grip + scale * uniform(stream, -FRICTION_SPREAD, FRICTION_SPREAD),
    )


@kernel
def _materials_for(ball: Ball, stream: Stream, scale: float) -> Materials:
    for _ in range(TRIES):
        materials = _draw_materials(stream, scale)
        if is_legal(ball, materials):
            return materials
    return NOMINAL


@kernel
def _draw_stroke(scenario: Scenario, ball: Ball, stream: Stream, seen: float) -> None:
    """The player's, from a ball that came to them as ours do."""
    velocity = ARRIVING_SPEED * normal_vec(stream)
    spin = ARRIVING_SPIN * normal_vec(stream)
    arriving = Ball(ball.position, ARRIVING.velocity + velocity, ARRIVING.spin + spin)
    normal, swing = stroke_for(arriving, ball.velocity, ball.spin, NOMINAL)
    scenario.stroke.marked = chance(stream, seen)
    store(scenario.stroke.normal, normal)
    store(scenario.stroke.velocity, swing)


@kernel
def _within(stream: Stream, span: Range) -> float:
    return uniform(stream, span.low, span.high)


@kernel
def draw(
    rows: Indices,
    keys: Rows[Key],
    all_settings: Rows[Settings],
    families: Rows[Family],
    recorded: Rows[StoredBall],
    scenarios: Rows[Scenario],
) -> None:
    """Seeds in a row play the `recorded` balls in a row, if there are any."""
    settings = all_settings[0]
    for row in rows:
        key = keys[row]
        scenario = scenarios[row]
        target = scenarios[row].target
        stream = scenario.contact  # borrowed, until it is opened for its own purpose
        open_stream(stream, key, MATERIAL_STREAM)
        if len(recorded):
            ball = load_ball(recorded[int((key.seed + _NEXT_EPISODE * key.episode) % np.uint64(len(recorded)))])
            materials = _materials_for(ball, stream, settings.randomize)
            seen = 0.0
            open_stream(stream, key, SHOT_STREAM)
        else:
            materials = _draw_materials(stream, settings.randomize)
            seen = settings.stroke_seen
            open_stream(stream, key, SHOT_STREAM)
            family = families[pick_family(families, stream)]
            ball = draw_ball(family, stream)
            while not is_legal(ball, materials):
                ball = draw_ball(family, stream)
        store_ball(scenario.ball, ball)
        for index, value in enumerate(materials):
            scenario.materials[index] = value
        _draw_stroke(scenario, ball, stream, seen)
        open_stream(stream, key, TARGET_STREAM)
        target.x = _within(stream, settings.target_x)
        target.y = _within(stream, settings.target_y)
        target.speed = _within(stream, settings.target_speed)
        target.spin = _within(stream, settings.target_spin)
        open_stream(stream, key, CONTACT_STREAM)
