"""From the robot's raw data to what the task calls `sensed`: the same in PyBullet, on the robot and in a replay."""

from dataclasses import dataclass
from math import inf, radians, tau
from typing import Any

import numpy as np

from asobi.core.records import Floats
from asobi.envs.tag.arms import from_arm
from asobi.envs.tag.layouts import MAX_RANGE
from asobi.envs.tag.state import MAX_PEOPLE, SIDES
from asobi.perception.lidar.people import find_people
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import aligned
from asobi.rigs.tag import TagRig

# Both assumed.
ARMS_LENGTH = 0.4  # m from an arm within which a player's centre must be for its load to be a touch ...
RECENTLY = 0.25  # ... in a scan this many seconds old at most


@dataclass(frozen=True)
class Raw:
    """What the robot has in hand at the end of a step. Times are from the start of the episode."""

    time: float  # s
    motion: Motion
    scan: Scan  # the newest, as the lidar gave it
    scan_motion: Motion  # at the time of the scan
    pressed: tuple[bool, ...]  # for each arm, whether its load has passed the threshold since the last step


class Onboard:
    """Senses for one episode. Anybody outside the `field` is a spectator."""

    def __init__(self, rig: TagRig, field: Area) -> None:
        self._rig = rig
        self._field = field
        self._by_arm_at = [-inf] * len(SIDES)
        self._scan_time = -inf
        self.touched = False
        self.people: list[Point] = []
        """Everybody in the last scan, nearest first, spectators too, in the robot's frame."""
        self.players: list[Point] = []
        """The nearest few of them who are in the field."""

    def sense(self, raw: Raw, sensed: Any, ranges: Floats) -> None:
        """Fill a row of `Sensed`, and the `ranges` if the task wants any."""
        rig = self._rig
        then = raw.scan_motion
        scan = aligned(raw.scan, rig.lidar, then.turn_rate)
        # Lists, since on so few points each call to NumPy costs more than all the arithmetic.
        mount = rig.lidar.position
        facing = then.facing
        self.people = sorted((person + mount for person in find_people(scan, rig.lidar_sees).tolist()), key=abs)
        self.players = [one for one in self.people if self._field.holds(then.position + facing * one)][:MAX_PEOPLE]
        self._feel(raw)
        players = self.players if scan.time > self._scan_time else []  # the tracker must not have a scan twice
        self._scan_time = scan.time
        detections = [(True, player) for player in players] + [(False, 0j)] * (MAX_PEOPLE - len(players))
        odometry = (max(raw.motion.speed, 0.0), raw.motion.turn_rate, (raw.motion.position, raw.motion.facing))
        sensed["time"] = raw.time
        sensed["odometry"] = odometry
        sensed["touched"] = self.touched
        sensed["scan_time"] = scan.time
        sensed["scan_pose"] = (then.position, facing)
        sensed["detections"] = detections
        if len(ranges):
            ranges[:] = _thinned(scan, radians(rig.lidar.field_of_view), len(ranges))

    def _feel(self, raw: Raw) -> None:
        """Load is a touch only with a player by that arm. Otherwise it has brushed a wall or a spectator."""
        for arm, side in enumerate(SIDES):
            beside = (player for player in self.players if side * player.imag > 0)
            if any(from_arm(player, self._rig.arms.reach) < ARMS_LENGTH for player in beside):
                self._by_arm_at[arm] = raw.scan.time
            self.touched |= raw.pressed[arm] and raw.scan.time - self._by_arm_at[arm] <= RECENTLY


def _thinned(scan: Scan, field_of_view: float, count: int) -> Floats:
    """The beam nearest to each of `count` even bearings."""
    bearings = field_of_view * ((np.arange(count) + 0.5) / count - 0.5)
    beams = np.rint((bearings - scan.first_angle) / scan.step % (tau / abs(scan.step))).astype(np.int64)
    seen = np.where(beams < len(scan.ranges), scan.ranges.take(beams, mode="clip"), np.inf)
    return np.asarray(np.fmin(np.maximum(seen, 0), MAX_RANGE), np.float32)
