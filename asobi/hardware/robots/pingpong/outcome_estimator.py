"""When a real robot takes a ball to be coming, and what it makes of its fate. It has only the sightings to go by."""

from collections import deque
from math import dist, inf
from typing import Any

from asobi.envs.pingpong.ball_simulation import GONE
from asobi.envs.pingpong.observations import STALE
from asobi.envs.pingpong.state import IN_PLAY, LOST, RETURNED, SIGHTINGS, Truth
from asobi.perception.table_tennis.spin_filter import ENOUGH, VELOCITY, Track, believed, doubt, estimate, sight
from asobi.physics.table_tennis.ball import FAR_HALF, NET_HEIGHT, RADIUS, Ball, next_landing, travel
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
        self._track = Track.zeros(1)[0]
        self.truth["nearest"] = inf
        self._error = task.rig.ball.error
        self._latency = task.latency
        self._back = task.rig.racket.y[0]
        self.flight: deque[tuple[float, Vec]] = deque(maxlen=SIGHTINGS)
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
            sight(track, stamp, Vec(*position), self._error, True)
            if waiting:
                self.flight.append((stamp, Vec(*position)))
            if self.truth["fate"][0] == IN_PLAY:
                self._follow(track, self.truth[0], stamp)
        while self.flight and waiting and self.flight[0][0] < track["began"]:
            self.flight.popleft()

    def judge(self, time: float, racket: Racket) -> None:
        """`racket` is as it was commanded for that `time`, on the sightings' clock."""
        track: Any = self._track
        truth: Any = self.truth[0]
        ball = travel(estimate(track), time - track["time"], believed(track))
        truth["ball"] = ball
        truth["racket"] = racket
        if truth["fate"] != IN_PLAY or not self.coming:
            return
        if truth["bounces"] and not truth["hit"]:
            truth["nearest"] = min(truth["nearest"], dist(ball.position, racket.position))
        if self._landing and time > self._landing[1] + self._latency + UNSEEN:
            self._land(truth, track["fitted"])
        elif not self._landing and time > track["fitted"] + self._latency + STALE:
            self._lose(truth, "it lost sight of the ball")

    def _follow(self, track: Any, truth: Any, stamp: float) -> None:
        if self._landing and (track["landed"] or stamp > self._landing[1]):
            self._land(truth, track["fitted"])
            return
        # The filter bounces a hidden ball that has in fact been hit, so only sightings can prove a second bounce.
        self._bounced |= bool(track["bounces"] and track["began"] == self._began)
        if track["strikes"] or track["sightings"] < ENOUGH:
            return
        ball = estimate(track)
        margin = SURE * doubt(track, VELOCITY)
        if not self.coming:
            self.coming = ball.velocity.y + margin < -COMING and ball.position.y > -PAST_THE_NET and ball.position.z > 0
            self._began = track["began"] if self.coming else -inf
        elif not truth["hit"]:
            self._come(track, truth, ball, margin)
        if truth["hit"] and ball.position.z > RADIUS:
            landing, time, contact = next_landing(ball, believed(track))
            self._landing = landing, stamp + time, contact

    def _come(self, track: Any, truth: Any, ball: Ball, margin: float) -> None:
        truth["bounces"] = self._bounced
        if track["began"] > self._began and ball.velocity.y > margin:
            truth["hit"] = self._crossed
            if not self._crossed:
                self._lose(truth, "the ball did not clear the net")
        elif track["bounces"] > 1 or ball.position.z < -GONE or ball.position.y < self._back - GONE:
            self._lose(truth, "" if self._bounced else "the ball did not bounce on the robot's half")
        elif ball.velocity.y < -margin:
            self._began = track["began"]
            self._crossed = self._crossed or ball.position.y < -PAST_THE_NET
            # The filter may have started afresh at the bounce, and so not counted it.
            self._bounced |= ball.position.y < 0 and ball.position.z < NET_HEIGHT and ball.velocity.z > margin

    def _land(self, truth: Any, last_seen: float) -> None:
        assert self._landing
        truth["landing"], time, contact = self._landing
        if contact == FAR_HALF and last_seen < time - UNSEEN:
            self._lose(truth, "it did not see the return land")
        else:
            truth["fate"] = RETURNED if contact == FAR_HALF and truth["bounces"] == 1 else LOST

    def _lose(self, truth: Any, remark: str) -> None:
        truth["fate"] = LOST
        self.remark = remark
