"""From the cameras' frames to `Sensed`, for the `bullet` and `robot` worlds."""

from collections import deque
from math import dist, hypot, inf
from statistics import median
from typing import Any

from asobi.envs.pingpong.state import SIGHTINGS, STEREO
from asobi.envs.task import Image
from asobi.perception.table_tennis.racket_pose import MarkerFinder, RacketPose
from asobi.perception.table_tennis.stereo import Fix, Stereo
from asobi.physics.vectors import Vec
from asobi.rigs.pingpong import PingPongRig

# All assumed.
SET_OFF, RUN_UP = 0.08, 0.05  # a ball that comes so many m towards the robot within so many s has been struck
DAWDLE = 1.0  # m/s on average since then, below which it was only being handled
AT_STROKE, IN_HAND = 0.03, 0.3  # s from the stroke, and m from the ball then, of a racket that made it
POSES_KEPT = 128  # of the player's racket, since the ball's cameras may be later than its own


class Onboard:
    """Stamps are of exposures, in order for each camera. The first frames after a reset show the empty scene."""

    def __init__(self, rig: PingPongRig) -> None:
        self._rig = rig
        markers = rig.markers
        self._markers = MarkerFinder(rig.player.eye, markers.layout, markers.diameter, markers.colour)
        self.reset()

    def reset(self) -> None:
        self._stereo = Stereo([self._rig.left.eye, self._rig.right.eye], self._rig.ball.colour)
        self._unreported: list[Fix] = []
        self._lately: list[Fix] = []
        self._stroke: Fix | None = None
        self._crossed = False  # the net, since the stroke
        self._poses: deque[tuple[float, RacketPose]] = deque(maxlen=POSES_KEPT)
        self._watched = -inf  # s, the last stamp of the player's camera

    def wants(self, name: str) -> bool:
        """Whether that camera's frames are of any use just now."""
        return name != "player" or self._stroke is None or self._watched < self._stroke.stamp + AT_STROKE

    def see(self, name: str, stamp: float, image: Image) -> None:
        if name != "player":
            for fix in self._stereo.see(STEREO.index(name), stamp, image):
                self._unreported.append(fix)
                self._watch_for_stroke(fix)
        elif self.wants(name):
            self._watched = stamp
            if pose := self._markers.find(image):
                self._poses.append((stamp, pose))

    def report(self, sensed: Any, time: float) -> None:
        """Fill one row of `Sensed` with what was found since the last call; of too many sightings, with the newest."""
        fixes = self._unreported[-SIGHTINGS:]
        self._unreported = []
        sensed["time"] = time
        sensed["count"] = len(fixes)
        for index, (stamp, position) in enumerate(fixes):
            sensed["sightings"][index] = stamp - self._rig.racket.delay, tuple(position)
        sensed["stroke_seen"] = bool(normals := self._normals())
        if normals:
            middle = [median(part) for part in zip(*normals, strict=True)]
            sensed["stroke_normal"] = tuple(part / hypot(*middle) for part in middle)

    def _normals(self) -> list[Vec]:
        """Of the player's racket in the frames round the stroke, once they have all come."""
        if self._stroke is None or self.wants("player"):
            return []
        then, ball = self._stroke
        near = (pose for stamp, pose in self._poses if abs(stamp - then) <= AT_STROKE)
        return [pose.normal for pose in near if dist(pose.position, ball) < IN_HAND]

    def _watch_for_stroke(self, fix: Fix) -> None:
        """The stroke is where the ball sets off towards the robot, unless it then stops short of the net."""
        self._lately = [*(one for one in self._lately if one.stamp >= fix.stamp - RUN_UP), fix]
        if self._stroke is None:
            farthest = max(self._lately, key=lambda one: one.position.y)
            self._stroke = farthest if farthest.position.y > max(fix.position.y + SET_OFF, 0) else None
        elif fix.position.y < 0:
            self._crossed = True
        elif not self._crossed and self._stroke.position.y - fix.position.y < DAWDLE * (fix.stamp - self._stroke.stamp):
            self._stroke = None
