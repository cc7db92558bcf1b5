"""From sightings to the observation."""

from math import inf
from typing import Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.interception import USUAL, meet
from asobi.envs.pingpong.layouts import FAR, FAST, LONG, TOP_SPIN, Estimate, Meeting, Observation
from asobi.envs.pingpong.state import Scenario, Sensed, Settings
from asobi.perception.table_tennis.spin_filter import (
    DRAG,
    ENOUGH,
    SPIN,
    Track,
    believed,
    doubt,
    estimate,
    expect_spin,
    sight,
)
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import NEAR_HALF, STRIDE, Ball, after_contact, approach
from asobi.physics.table_tennis.racket import Reach, StoredRacket
from asobi.physics.vectors import ZERO, Vec, load

STALE = 0.4  # s beyond the cameras' latency, after which a ball that is not seen is no longer tracked
FRESH = 0.1  # s from the start of a flight, within which the player's racket still tells of its spin


class Belief(Record):
    track: Track
    told_of_stroke: bool


@kernel
def write(field: Any, value: Vec, limit: float) -> None:
    for axis, part in enumerate(value):
        field[axis] = clamp(part, -limit, limit)


@kernel
def read(field: Any) -> Vec:
    return Vec(np.float64(field[0]), np.float64(field[1]), np.float64(field[2]))


@kernel
def _follow(belief: Belief, sensed: Sensed, settings: Settings) -> None:
    track = belief.track
    for index in range(sensed.count):
        sighting = sensed.sightings[index]
        sight(track, sighting.stamp, load(sighting.position), settings.error, settings.estimate_spin)
    coming = track.sightings >= ENOUGH and track.time - track.began < FRESH and estimate(track).velocity.y < 0
    if sensed.stroke_seen and coming and not belief.told_of_stroke:
        belief.told_of_stroke = True
        expect_spin(track, load(sensed.stroke_normal))


@kernel
def _present(track: Track, time: float) -> tuple[Ball, int]:
    """The estimate at `time`, and its bounces on the robot's half."""
    ball = estimate(track)
    materials = believed(track)
    bounces = track.bounces
    left = time - track.time
    while left > 0:
        ball, taken, contact = approach(ball, min(left, STRIDE), materials)
        ball = after_contact(ball, contact, materials)
        bounces = bounces + (contact == NEAR_HALF)
        left = left - taken
    return ball, bounces


@kernel
def _show_ball(shown: Estimate, ball: Ball, bounces: int, track: Track, tracked: bool) -> None:
    shown.tracked = tracked
    shown.bounces = min(bounces, 2)
    shown.spin_doubt = tracked * min(doubt(track, SPIN), 200.0)
    shown.drag = tracked * track.state[DRAG]
    write(shown.position, ball.position, FAR)
    write(shown.velocity, ball.velocity, FAST)
    write(shown.spin, ball.spin, TOP_SPIN)


@kernel
def _show_meeting(shown: Meeting, ball: Ball, time: float, racket: Vec) -> None:
    due = time < inf
    position, velocity, spin = ball if due else Ball(ZERO, ZERO, ZERO)
    shown.due = due
    shown.time = min(time, LONG) if due else 0.0
    write(shown.gap, position - racket if due else ZERO, FAR)
    write(shown.position, position, FAR)
    write(shown.velocity, velocity, FAST)
    write(shown.spin, spin, TOP_SPIN)


@kernel
def watch(
    rows: Indices,
    senses: Rows[Sensed],
    rackets: Rows[StoredRacket],
    scenarios: Rows[Scenario],
    settings: Rows[Settings],
    reaches: Rows[Reach],
    beliefs: Rows[Belief],
    observations: Rows[Observation],
) -> None:
    """Of a scenario it reads the target alone."""
    for row in rows:
        sensed = senses[row]
        racket = rackets[row]
        track = beliefs[row].track
        shown = observations[row]
        _follow(beliefs[row], sensed, settings[0])
        tracked = track.sightings >= ENOUGH and sensed.time - track.fitted < settings[0].latency + STALE
        ball, bounces = _present(track, sensed.time) if tracked else (Ball(ZERO, ZERO, ZERO), 0)
        _show_ball(shown.ball, ball, bounces, track, tracked)
        met, time = meet(ball, bounces, believed(track), reaches[0], USUAL)
        _show_meeting(shown.meeting, met, time, load(racket.position))
        write(shown.racket.position, load(racket.position), FAR)
        write(shown.racket.velocity, load(racket.velocity), FAST)
        shown.racket.yaw = racket.yaw
        shown.racket.pitch = racket.pitch
        wanted = shown.target
        target = scenarios[row].target
        wanted.x = target.x
        wanted.y = target.y
        wanted.speed = target.speed
        wanted.spin = target.spin
