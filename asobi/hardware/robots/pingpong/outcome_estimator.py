"""When a real robot takes a ball to be coming, and what it makes of its fate. It has only the sightings to go by."""

from collections import deque
from math import dist, inf
from typing import Any

from asobi.envs.pingpong.ball_simulation import OUT_OF_REACH_MARGIN
from asobi.envs.pingpong.observations import TRACKING_TIMEOUT
from asobi.envs.pingpong.state import IN_PLAY, LOST, MAX_SIGHTINGS, RETURNED, Truth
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
COMING = 1.0  # m/s towards the robot, beyond any doubt, which a ball off the net or in a hand does not have
SURE = 3.0  # standard deviations
PAST_THE_NET = 0.2  # m, from where only the racket sends a ball back
UNSEEN = 0.1  # s of a return's last flight that may be hidden, with its landing still known


class OutcomeEstimator:
    """Of one ball. `truth` is filled from when it is `coming`."""

    def __init__(self, task: Any) -> None:
        self.truth = Truth.zeros(1)
        self._track = SpinTrack.zeros(1)[0]
        self.truth["miss_distance"] = inf
        self._error = task.rig.ball.error
        self._latency = task.latency
        self._back = task.rig.racket.y[0]
        self.flight: deque[tuple[float, Vec]] = deque(maxlen=MAX_SIGHTINGS)
        """The latest sightings, up to the one that showed it to be coming."""
        self.coming = self._crossed = False
        self.remark = ""
        self._began = -inf
        self._bounced = False
        self._landing: tuple[Ball, float, int] | None = None

    def take_in(self, sensed: Any) -> None:
        track: Any = self._track
        waiting = not self.coming
        for stamp, position in sensed["sightings"][: sensed["count"]].tolist():
            update_with_position(track, stamp, Vec(*position), self._error, True)
            if waiting:
                self.flight.append((stamp, Vec(*position)))
            if self.truth["ball_status"][0] == IN_PLAY:
                self._follow(track, self.truth[0], stamp)
        while self.flight and waiting and self.flight[0][0] < track["first_stamp"]:
            self.flight.popleft()

    def judge(self, time: float, racket: Racket) -> None:
        """`racket` is as it was commanded for that `time`, on the sightings' clock."""
        track: Any = self._track
        truth: Any = self.truth[0]
        ball = fly_with_bounces(estimated_ball(track), time - track["time"], estimated_materials(track))
        truth["ball"] = ball
        truth["racket"] = racket
        if truth["ball_status"] != IN_PLAY or not self.coming:
            return
        if truth["bounces"] and not truth["hit"]:
            truth["miss_distance"] = min(truth["miss_distance"], dist(ball.position, racket.position))
        if self._landing and time > self._landing[1] + self._latency + UNSEEN:
            self._land(truth, track["last_stamp"])
        elif not self._landing and time > track["last_stamp"] + self._latency + TRACKING_TIMEOUT:
            self._lose(truth, "it lost sight of the ball")

    def _follow(self, track: Any, truth: Any, stamp: float) -> None:
        if self._landing and (track["landed"] or stamp > self._landing[1]):
            self._land(truth, track["last_stamp"])
            return
        # The filter bounces a hidden ball that has in fact been hit, so only sightings can prove a second bounce.
        self._bounced |= bool(track["bounces"] and track["first_stamp"] == self._began)
        if track["rejections"] or track["sightings"] < MIN_SIGHTINGS:
            return
        ball = estimated_ball(track)
        margin = SURE * state_std(track, VELOCITY)
        if not self.coming:
            self.coming = ball.velocity.y + margin < -COMING and ball.position.y > -PAST_THE_NET and ball.position.z > 0
            self._began = track["first_stamp"] if self.coming else -inf
        elif not truth["hit"]:
            self._come(track, truth, ball, margin)
        if truth["hit"] and ball.position.z > BALL_RADIUS:
            landing, time, contact = next_landing(ball, estimated_materials(track))
            self._landing = landing, stamp + time, contact

    def _come(self, track: Any, truth: Any, ball: Ball, margin: float) -> None:
        truth["bounces"] = self._bounced
        if track["first_stamp"] > self._began and ball.velocity.y > margin:
            truth["hit"] = self._crossed
            if not self._crossed:
                self._lose(truth, "the ball did not clear the net")
        elif (
            track["bounces"] > 1
            or ball.position.z < -OUT_OF_REACH_MARGIN
            or ball.position.y < self._back - OUT_OF_REACH_MARGIN
        ):
            self._lose(truth, "" if self._bounced else "the ball did not bounce on the robot's half")
        elif ball.velocity.y < -margin:
            self._began = track["first_stamp"]
            self._crossed = self._crossed or ball.position.y < -PAST_THE_NET
            # The filter may have started afresh at the bounce, and so not counted it.
            self._bounced |= ball.position.y < 0 and ball.position.z < NET_HEIGHT and ball.velocity.z > margin

    def _land(self, truth: Any, last_seen: float) -> None:
        assert self._landing
        truth["landing"], time, contact = self._landing
        if contact == FAR_HALF and last_seen < time - UNSEEN:
            self._lose(truth, "it did not see the return land")
        else:
            truth["ball_status"] = RETURNED if contact == FAR_HALF and truth["bounces"] == 1 else LOST

    def _lose(self, truth: Any, remark: str) -> None:
        truth["ball_status"] = LOST
        self.remark = remark
