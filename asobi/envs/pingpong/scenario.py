"""Sampling the scenario of an episode: the incoming ball, the physical constants, the player's stroke and the target.

The balls of each level of player come from a Gaussian mixture over the nine features of `ball_features`. The file
`levels.json` holds the mixtures, and `benchmarks/pingpong_levels.py` fits them.
"""

import json
from collections.abc import Sequence
from math import cos, exp, sin
from pathlib import Path
from typing import Annotated, cast

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, bernoulli, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.state import (
    CONTACT_STREAM,
    MATERIAL_STREAM,
    SHOT_STREAM,
    TARGET_STREAM,
    PlayerStroke,
    Scenario,
    Settings,
    Target,
)
from asobi.perception.table_tennis.spin_filter import TYPICAL_RETURN, TYPICAL_RETURN_SPEED_STD, TYPICAL_RETURN_SPIN_STD
from asobi.physics.table_tennis.ball import (
    FAR_HALF,
    FORECAST_STEP,
    NEAR_HALF,
    NO_CONTACT,
    NOMINAL_MATERIALS,
    Ball,
    Materials,
    StoredBall,
    fly_until_contact,
    load_ball,
    next_landing,
    resolve_contact,
    solve_stroke,
    store_ball,
)
from asobi.physics.vectors import Vec, dot, sample_normal_vec, store_vec

LEVELS_FILE = Path(__file__).with_name("levels.json")
NUM_FEATURES = 9

# Domain randomisation at `randomize=1`. Each constant is uniform in its range, or within ± its spread of the nominal.
MIN_DRAG = 0.12  # 1/m
MAX_DRAG = 0.155  # 1/m
MAGNUS_SPREAD = 0.15  # as a fraction of the nominal value
RESTITUTION_SPREAD = 0.03
FRICTION_SPREAD = 0.04

MAX_MATERIAL_TRIES = 20  # samples of the materials, to find some with which a measured ball is still legal
_BALLS_PER_EPISODE = np.uint64(7919)  # each further episode of a seed goes this many measured balls on. It is a prime.

Noise = tuple[Vec, Vec, Vec]
"""Nine standard normal samples. They are a tuple, because a kernel cannot allocate an array."""


class MixtureComponent(Record):
    """One normal distribution of a Gaussian mixture."""

    weight: float  # the probability of this component
    mean: Annotated[Rows[float], NUM_FEATURES]
    covariance_root: Annotated[Rows[float], NUM_FEATURES * NUM_FEATURES]  # a square root of the covariance, by rows


def ball_features(states: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert rows of position, velocity and spin to rows of position, log speed, heading, elevation and spin.

    The heading is from -y towards +x, and both angles are in radians.
    """
    position = states[:, :3]
    velocity = states[:, 3:6]
    spin = states[:, 6:]
    vx, vy, vz = velocity.T
    log_speed = np.log(np.linalg.norm(velocity, axis=1))
    heading = np.arctan2(vx, -vy)
    elevation = np.arctan2(vz, np.hypot(vx, vy))
    return np.column_stack([position, log_speed, heading, elevation, spin])


def load_mixture(levels: Sequence[str]) -> Rows[MixtureComponent]:
    """Return one mixture of the balls of all `levels`, in which each level has the same weight."""
    mixtures = json.loads(LEVELS_FILE.read_text(encoding="utf-8"))["levels"]
    components = []
    for level in levels:
        for component in mixtures[level]:
            components.append((component["share"] / len(levels), component["mean"], np.ravel(component["spread"])))
    return cast(Rows[MixtureComponent], np.array(components, MixtureComponent.dtype))


@kernel
def load_materials(scenario: Scenario) -> Materials:
    """Return the true physical constants of an episode."""
    values = scenario.materials
    return Materials(values[0], values[1], values[2], values[3], values[4], values[5])


@kernel
def is_legal(ball: Ball, materials: Materials) -> bool:
    """Return whether a ball starts on the player's side, and then bounces on the robot's half.

    A serve, which first bounces once on the player's half, is legal too, unless it touches the net (a let).
    """
    if ball.position.y <= 0:
        return False
    ball, _, contact = next_landing(ball, materials)
    if contact == FAR_HALF:
        ball = resolve_contact(ball, contact, materials)
        contact = NO_CONTACT
        while contact == NO_CONTACT:
            ball, _, contact = fly_until_contact(ball, FORECAST_STEP, materials)
    return contact == NEAR_HALF


@kernel
def _sample_component_index(mixture: Rows[MixtureComponent], stream: Stream) -> int:
    remaining = uniform(stream, 0.0, 1.0)
    for index in range(len(mixture)):
        remaining -= mixture[index].weight
        if remaining < 0:
            return index
    return len(mixture) - 1


@kernel
def _feature(component: MixtureComponent, index: int, noise: Noise) -> float:
    """Return element `index` of mean + covariance_root × noise."""
    value = component.mean[index]
    root = component.covariance_root
    for block, noise_block in enumerate(noise):
        start = index * NUM_FEATURES + 3 * block
        value += dot(Vec(root[start], root[start + 1], root[start + 2]), noise_block)
    return value


@kernel
def _three_features(component: MixtureComponent, first: int, noise: Noise) -> Vec:
    return Vec(
        _feature(component, first, noise),
        _feature(component, first + 1, noise),
        _feature(component, first + 2, noise),
    )


@kernel
def _sample_ball(component: MixtureComponent, stream: Stream) -> Ball:
    """Sample a ball, which may not be legal. Half of the balls are mirrored, so that neither hand is favoured."""
    noise = sample_normal_vec(stream), sample_normal_vec(stream), sample_normal_vec(stream)
    x, y, z = _three_features(component, 0, noise)
    log_speed, heading, elevation = _three_features(component, 3, noise)
    spin = _three_features(component, 6, noise)
    side = 1.0 if bernoulli(stream, 0.5) else -1.0
    direction = Vec(side * sin(heading) * cos(elevation), -cos(heading) * cos(elevation), sin(elevation))
    return Ball(Vec(side * x, y, z), exp(log_speed) * direction, Vec(spin.x, side * spin.y, side * spin.z))


@kernel
def _sample_legal_ball(mixture: Rows[MixtureComponent], materials: Materials, stream: Stream) -> Ball:
    """Choose a component of the mixture, and sample balls from it until one is legal."""
    component = mixture[_sample_component_index(mixture, stream)]
    ball = _sample_ball(component, stream)
    while not is_legal(ball, materials):
        ball = _sample_ball(component, stream)
    return ball


@kernel
def _sample_materials(stream: Stream, randomize: float) -> Materials:
    return Materials(
        NOMINAL_MATERIALS.drag + randomize * (uniform(stream, MIN_DRAG, MAX_DRAG) - NOMINAL_MATERIALS.drag),
        NOMINAL_MATERIALS.magnus * (1 + randomize * uniform(stream, -MAGNUS_SPREAD, MAGNUS_SPREAD)),
        NOMINAL_MATERIALS.table_restitution + randomize * uniform(stream, -RESTITUTION_SPREAD, RESTITUTION_SPREAD),
        NOMINAL_MATERIALS.table_friction + randomize * uniform(stream, -FRICTION_SPREAD, FRICTION_SPREAD),
        NOMINAL_MATERIALS.racket_restitution + randomize * uniform(stream, -RESTITUTION_SPREAD, RESTITUTION_SPREAD),
        NOMINAL_MATERIALS.racket_grip + randomize * uniform(stream, -FRICTION_SPREAD, FRICTION_SPREAD),
    )


@kernel
def _sample_materials_for(ball: Ball, stream: Stream, randomize: float) -> Materials:
    """Sample materials with which a measured `ball` is still legal. If none are found, return the nominal ones."""
    for _ in range(MAX_MATERIAL_TRIES):
        materials = _sample_materials(stream, randomize)
        if is_legal(ball, materials):
            return materials
    return NOMINAL_MATERIALS


@kernel
def _sample_stroke(stroke: PlayerStroke, ball: Ball, stream: Stream, visible_chance: float) -> None:
    """Sample a typical return of the robot's, and fill in the stroke with which the player turns that into `ball`."""
    velocity_noise = TYPICAL_RETURN_SPEED_STD * sample_normal_vec(stream)
    spin_noise = TYPICAL_RETURN_SPIN_STD * sample_normal_vec(stream)
    ball_before = Ball(ball.position, TYPICAL_RETURN.velocity + velocity_noise, TYPICAL_RETURN.spin + spin_noise)
    normal, racket_velocity = solve_stroke(ball_before, ball.velocity, ball.spin, NOMINAL_MATERIALS)
    stroke.markers_visible = bernoulli(stream, visible_chance)
    store_vec(stroke.normal, normal)
    store_vec(stroke.velocity, racket_velocity)


@kernel
def _sample_target(target: Target, settings: Settings, stream: Stream) -> None:
    target.x = uniform(stream, settings.target_x.low, settings.target_x.high)
    target.y = uniform(stream, settings.target_y.low, settings.target_y.high)
    target.speed = uniform(stream, settings.target_speed.low, settings.target_speed.high)
    target.spin = uniform(stream, settings.target_spin.low, settings.target_spin.high)


@kernel
def sample_scenarios(
    rows: Indices,
    keys: Rows[Key],
    all_settings: Rows[Settings],
    mixture: Rows[MixtureComponent],
    measured_balls: Rows[StoredBall],
    scenarios: Rows[Scenario],
) -> None:
    """Fill the scenario of each of `rows` from its key.

    If there are any `measured_balls`, they replace the `mixture`, and consecutive seeds play consecutive balls.
    """
    settings = all_settings[0]
    for row in rows:
        key = keys[row]
        scenario = scenarios[row]
        stream = scenario.contact_stream  # it is opened for each purpose in turn, and for its own purpose last

        open_stream(stream, key, MATERIAL_STREAM)
        if len(measured_balls):
            ball_index = (key.seed + _BALLS_PER_EPISODE * key.episode) % np.uint64(len(measured_balls))
            ball = load_ball(measured_balls[int(ball_index)])
            materials = _sample_materials_for(ball, stream, settings.randomize)
            open_stream(stream, key, SHOT_STREAM)
            visible_chance = 0.0
        else:
            materials = _sample_materials(stream, settings.randomize)
            open_stream(stream, key, SHOT_STREAM)
            ball = _sample_legal_ball(mixture, materials, stream)
            visible_chance = settings.stroke_seen
        store_ball(scenario.ball, ball)
        for index, value in enumerate(materials):
            scenario.materials[index] = value
        _sample_stroke(scenario.stroke, ball, stream, visible_chance)

        open_stream(stream, key, TARGET_STREAM)
        _sample_target(scenario.target, settings, stream)

        open_stream(stream, key, CONTACT_STREAM)
