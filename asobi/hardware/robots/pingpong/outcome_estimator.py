"""A real robot's estimate of when a ball is coming, and of how its episode ends, from the sightings alone."""

from collections import deque
from math import dist, inf
from typing import NamedTuple

from asobi.envs.pingpong.ball_simulation import OUT_OF_REACH_MARGIN
from asobi.envs.pingpong.observations import TRACKING_TIMEOUT
from asobi.envs.pingpong.state import IN_PLAY, LOST, MAX_SIGHTINGS, RETURNED, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.perception.table_tennis.spin_filter import (
    MIN_SIGHTINGS,
    VELOCITY,
    SpinTrack,
    estimated_ball,
    estimated_materials,
    state_std,
    update_with_position,
)
from asobi.physics.table_tennis.ball import BALL_RADIUS, FAR_HALF, NET_HEIGHT, Ball, fly_with_bounces, next_landing
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import Vec

# All assumed.
MIN_INCOMING_SPEED = 1.0  # m/s towards the robot, beyond the margin below. A ball off the net or in a hand is slower.
VELOCITY_MARGIN = 3.0  # standard deviations of the estimated velocity
PAST_THE_NET = 0.2  # m on the robot's side, beyond which only the racket can send a ball back
MAX_HIDDEN_TIME = 0.1  # s before its landing for which a return may be hidden, with the landing still known


class _Landing(NamedTuple):
    """The predicted landing of the robot's return."""

    ball: Ball
    time: float  # s
    contact: int  # what it lands on, such as `FAR_HALF`


class OutcomeEstimator:
    """Follows one ball. `truth` is valid from when `ball_is_coming`."""

    def __init__(self, task: ReturnTask) -> None:
        self.truth = Truth.zeros(1)
        self.truth["miss_distance"] = inf
        self.ball_is_coming = False
        self.first_sightings: deque[tuple[float, Vec]] = deque(maxlen=MAX_SIGHTINGS)
        """The latest sightings, up to the step that showed the ball to be coming."""
        self.remark = ""
        """Why the ball was lost, unless the robot simply missed it."""
        self._track = SpinTrack.zeros(1)[0]
        self._sighting_error = task.rig.ball.error
        self._latency = task.latency
        self._workspace_back = task.rig.racket.y[0]
        self._incoming_track_start = -inf  # the filter's `first_stamp` while it followed the incoming ball
        self._crossed_net = False
        self._bounced = False
        self._landing: _Landing | None = None

    def add_sightings(self, sensed: Sensed) -> None:
        """Update the filter and `truth` with one step's sightings."""
        track = self._track
        was_waiting = not self.ball_is_coming
        for stamp, position in sensed["sightings"][: sensed["count"]].tolist():
            update_with_position(track, stamp, Vec(*position), self._sighting_error, True)
            if was_waiting:
                self.first_sightings.append((stamp, Vec(*position)))
            if self.truth["ball_status"][0] == IN_PLAY:
                self._update_truth(track, self.truth[0], stamp)
        if was_waiting:  # drop the sightings from before the filter last started afresh
            while self.first_sightings and self.first_sightings[0][0] < track["first_stamp"]:
                self.first_sightings.popleft()

    def advance(self, time: float, racket: Racket) -> None:
        """Bring `truth` up to `time`, on the sightings' clock. `racket` is as it was commanded for that time."""
        track = self._track
        truth = self.truth[0]
        ball = fly_with_bounces(estimated_ball(track), time - track["time"], estimated_materials(track))
        truth["ball"] = ball
        truth["racket"] = racket
        if truth["ball_status"] != IN_PLAY or not self.ball_is_coming:
            return
        if truth["bounces"] and not truth["hit"]:
            truth["miss_distance"] = min(truth["miss_distance"], dist(ball.position, racket.position))
        if self._landing:
            if time > self._landing.time + self._latency + MAX_HIDDEN_TIME:
                self._end_with_landing(truth, self._landing, track["last_stamp"])
        elif time > track["last_stamp"] + self._latency + TRACKING_TIMEOUT:
            self._end_as_lost(truth, "it lost sight of the ball")

    def _update_truth(self, track: SpinTrack, truth: Truth, stamp: float) -> None:
        """Work out what the sighting at `stamp` shows, after the filter has been updated with it."""
        if self._landing and (track["landed"] or stamp > self._landing.time):
            self._end_with_landing(truth, self._landing, track["last_stamp"])
            return
        # The filter bounces a hidden ball that has in fact been hit, so only sightings can prove a second bounce.
        if track["bounces"] and track["first_stamp"] == self._incoming_track_start:
            self._bounced = True
        if track["rejections"] or track["sightings"] < MIN_SIGHTINGS:
            return
        ball = estimated_ball(track)
        margin = VELOCITY_MARGIN * state_std(track, VELOCITY)
        if not self.ball_is_coming:
            approaches = ball.velocity.y + margin < -MIN_INCOMING_SPEED
            self.ball_is_coming = approaches and ball.position.y > -PAST_THE_NET and ball.position.z > 0
            self._incoming_track_start = track["first_stamp"] if self.ball_is_coming else -inf
        elif not truth["hit"]:
            self._update_before_hit(track, truth, ball, margin)
        if truth["hit"] and ball.position.z > BALL_RADIUS:
            landed_ball, flight_time, contact = next_landing(ball, estimated_materials(track))
            self._landing = _Landing(landed_ball, stamp + flight_time, contact)

    def _update_before_hit(self, track: SpinTrack, truth: Truth, ball: Ball, margin: float) -> None:
        """Find whether the incoming ball has turned back, is out of play, or is still coming. `margin` is in m/s."""
        truth["bounces"] = self._bounced
        turned_back = track["first_stamp"] > self._incoming_track_start and ball.velocity.y > margin
        if turned_back:
            truth["hit"] = self._crossed_net
            if not self._crossed_net:
                self._end_as_lost(truth, "the ball did not clear the net")
        elif (
            track["bounces"] > 1
            or ball.position.z < -OUT_OF_REACH_MARGIN
            or ball.position.y < self._workspace_back - OUT_OF_REACH_MARGIN
        ):
            self._end_as_lost(truth, "" if self._bounced else "the ball did not bounce on the robot's half")
        elif ball.velocity.y < -margin:
            self._incoming_track_start = track["first_stamp"]
            if ball.position.y < -PAST_THE_NET:
                self._crossed_net = True
            # The filter may have started afresh at the bounce, and so not have counted it.
            if ball.position.y < 0 and ball.position.z < NET_HEIGHT and ball.velocity.z > margin:
                self._bounced = True

    def _end_with_landing(self, truth: Truth, landing: _Landing, last_seen: float) -> None:
        truth["landing"] = landing.ball
        if landing.contact == FAR_HALF and last_seen < landing.time - MAX_HIDDEN_TIME:
            self._end_as_lost(truth, "it did not see the return land")
        else:
            truth["ball_status"] = RETURNED if landing.contact == FAR_HALF and truth["bounces"] == 1 else LOST

    def _end_as_lost(self, truth: Truth, remark: str) -> None:
        truth["ball_status"] = LOST
        self.remark = remark
