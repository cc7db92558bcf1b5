"""What the goalie makes of its sightings, and the observations."""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.layouts import (
    FAR,
    FAST,
    LONG,
    SIDEWAYS,
    TOP_SPIN,
    Decision,
    Forecast,
    Observation,
    Sighting,
    Watch,
)
from asobi.envs.goalie.state import FRAME_PERIOD, ROLLING, Sensed, Settings
from asobi.perception.football.tracker import BallTrack, coast, crossing_of, follow_ball
from asobi.physics.geometry import Point, clamp, norm
from asobi.physics.humanoid import JOINTS
from asobi.physics.rolling import time_to_slow_over

CREEPING = 0.1  # m/s towards the line, below which a ball is not coming


class Glimpse(Record):
    stamp: float  # s
    place: Point  # m


class Belief(Record):
    time: float  # s
    decided: bool
    decided_at: float  # s
    run: int  # frames on end with the ball in them
    recent: Annotated[Rows[Glimpse], 3]  # the newest first
    track: BallTrack


@kernel
def _take_in(belief: Belief, sensed: Sensed, settings: Settings) -> None:
    belief.time = sensed.time
    recent = belief.recent
    if belief.decided or not sensed.seen:  # a camera that is falling over measures nothing
        belief.run = 0
    elif not belief.track.started or sensed.stamp > recent[0].stamp:
        belief.run = belief.run + 1 if sensed.stamp < recent[0].stamp + 2.5 * FRAME_PERIOD else 1
        for age in (2, 1):
            recent[age].stamp = recent[age - 1].stamp
            recent[age].place = recent[age - 1].place
        recent[0].stamp = sensed.stamp
        recent[0].place = sensed.ball
        follow_ball(belief.track, sensed.stamp, sensed.ball, settings.blur, settings.eye_height, ROLLING)


@kernel
def _show_sighting(ball: Sighting, belief: Belief) -> None:
    newest = belief.recent[0]
    oldest = belief.recent[2]
    velocity = (newest.place - oldest.place) * (1 / (newest.stamp - oldest.stamp)) if belief.run >= 3 else 0j
    ball.seen = belief.run > 0
    ball.x = clamp(newest.place.real, -FAR, FAR)
    ball.y = clamp(newest.place.imag, -FAR, FAR)
    ball.vx = clamp(velocity.real, -FAST, FAST)
    ball.vy = clamp(velocity.imag, -FAST, FAST)


@kernel
def _show_forecast(forecast: Forecast, track: BallTrack, time: float) -> None:
    position, velocity = coast(track, time - track.time, ROLLING)
    forecast.x = clamp(position.real, -FAR, FAR)
    forecast.y = clamp(position.imag, -FAR, FAR)
    forecast.vx = clamp(velocity.real, -FAST, FAST)
    forecast.vy = clamp(velocity.imag, -FAST, FAST)
    forecast.rolling = clamp(track.time - track.kicked, 0.0, LONG) if track.kicked else 0.0
    forecast.contact = 0.0
    forecast.doubt = 1.0
    forecast.arrival = LONG
    forecast.overrun = -SIDEWAYS
    if track.velocity.real < -CREEPING:
        contact, doubt = crossing_of(track)
        speed = norm(track.velocity)
        distance = -track.position.real * speed / track.velocity.real
        forecast.contact = clamp(contact, -SIDEWAYS, SIDEWAYS)
        forecast.doubt = min(doubt, 1.0)
        forecast.arrival = clamp(track.time + time_to_slow_over(distance, speed, ROLLING) - time, -LONG, LONG)
        forecast.overrun = clamp(speed**2 / (2 * ROLLING) - distance, -SIDEWAYS, SIDEWAYS)


@kernel
def _show(ball: Sighting, forecast: Forecast, decision: Decision, belief: Belief) -> None:
    _show_sighting(ball, belief)
    _show_forecast(forecast, belief.track, belief.time)
    decision.made = belief.decided
    decision.since = min(belief.time - belief.decided_at, LONG) if belief.decided else 0.0


@kernel
def watch(
    rows: Indices, senses: Rows[Sensed], settings: Rows[Settings], beliefs: Rows[Belief], shown: Rows[Watch]
) -> None:
    for row in rows:
        _take_in(beliefs[row], senses[row], settings[0])
        _show(shown[row].ball, shown[row].forecast, shown[row].decision, beliefs[row])


@kernel
def watch_and_feel(
    rows: Indices, senses: Rows[Sensed], settings: Rows[Settings], beliefs: Rows[Belief], shown: Rows[Observation]
) -> None:
    for row in rows:
        sensed = senses[row]
        observation = shown[row]
        _take_in(beliefs[row], sensed, settings[0])
        _show(observation.ball, observation.forecast, observation.decision, beliefs[row])
        for axis in range(3):
            observation.up[axis] = clamp(sensed.up[axis], -1.0, 1.0)
            observation.spin[axis] = clamp(sensed.spin[axis], -TOP_SPIN, TOP_SPIN)
        for joint in range(JOINTS):
            observation.angles[joint] = sensed.angles[joint]
            observation.speeds[joint] = clamp(sensed.speeds[joint], -TOP_SPIN, TOP_SPIN)
