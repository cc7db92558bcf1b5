"""From the robot's raw data to what the task calls `sensed`: the same in PyBullet, on the robot and in a replay."""

from cmath import phase, rect
from dataclasses import dataclass
from math import atan2, ceil, inf
from typing import Any

import numpy as np

from asobi.core.records import Floats, Rows
from asobi.envs.darumasan.state import MAX_PEOPLE
from asobi.envs.people.gait import MODEL_HEIGHT, WIDTH_SPREAD
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.template_matching import Template, match_people, templates
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.darumasan import OBSERVER_HEIGHT, DarumasanRig
from asobi.rigs.parts import CROTCH, aligned

FRONT_POINTS = 3  # the paper's
OWN = 0.35  # m from a person's centre within which a return is theirs; assumed

_NOBODY = (False, 0j)
_OUTWARDS = np.array(sorted(range(-40, 41), key=abs), float)  # beams from the one in line with a centre


@dataclass(frozen=True)
class Raw:
    """What the robot has in hand at the end of a step. Times are from the start of the episode."""

    time: float  # s
    motion: Motion
    scan: Scan  # the newest, as the lidar gave it
    scan_motion: Motion  # at the time of the scan
    extension: float  # m, by the servo's position
    button: bool  # pressed since the last step


class Onboard:
    """Senses for one episode. Anybody outside the `field` is a spectator."""

    def __init__(self, rig: DarumasanRig, field: Area) -> None:
        self._rig = rig
        self._field = field
        self._shapes = _shapes(rig)
        self._scan_time = -inf
        self._bearings = np.radians(rig.lidar.resolution * np.arange(rig.lidar.beams) - rig.lidar.field_of_view / 2)
        self.people: list[Point] = []
        """Everybody in the last scan, nearest first, spectators too, in the robot's frame."""
        self.players: list[Point] = []
        """The nearest few of them who are in the field, among whom may be the observer."""

    def sense(self, raw: Raw, sensed: Any, ranges: Floats) -> None:
        """Fill a row of `Sensed`, and the `ranges` if the task wants any."""
        lidar = self._rig.lidar
        now = raw.motion
        then = raw.scan_motion
        scan = aligned(raw.scan, lidar, then.turn_rate)
        mount = lidar.position
        facing = then.facing
        fresh = scan.time > self._scan_time
        self._scan_time = scan.time
        if fresh:
            self.people = sorted((person + mount for person in match_people(scan, self._shapes).tolist()), key=abs)
            self.players = [one for one in self.people if self._field.holds(then.position + facing * one)][:MAX_PEOPLE]
        players = self.players if fresh else []  # the tracker must not have a scan twice
        front = _front(scan, players[0] - mount) if players else None
        sensed["time"] = raw.time
        sensed["odometry"] = (now.speed, now.turn_rate, (now.position, now.facing))
        sensed["extension"] = raw.extension
        sensed["button"] = raw.button
        sensed["scan_time"] = scan.time
        sensed["scan_pose"] = (then.position, facing)
        sensed["detections"] = [(True, player) for player in players] + [_NOBODY] * (MAX_PEOPLE - len(players))
        sensed["front"] = _NOBODY if front is None else (True, front + mount)
        if len(ranges):
            beams = scan.beams_at(self._bearings)
            ranges[:] = np.where(beams < len(scan.ranges), scan.ranges.take(beams, mode="clip"), np.nan)


def _shapes(rig: DarumasanRig) -> Rows[Template]:
    """Of the players and the observer, whom a lidar for children sees at the thighs."""
    thighs = rig.lidar.height < CROTCH * OBSERVER_HEIGHT
    heights = [rig.field.shortest_player, rig.field.tallest_player] + [OBSERVER_HEIGHT] * (not thighs)
    smallest = min(heights) * (1 - WIDTH_SPREAD)
    largest = max(heights) * (1 + WIDTH_SPREAD)
    return templates(smallest / MODEL_HEIGHT, largest / MODEL_HEIGHT, thighs)


def _front(scan: Scan, centre: Point) -> Point | None:
    """The paper's three-point range: the mean of a person's own returns that are most in line with the centre."""
    count = ceil(atan2(OWN, abs(centre)) / abs(scan.step))
    beams = scan.beams_at(phase(centre) + scan.step * _OUTWARDS[: 2 * count + 1])
    own: list[Point] = []
    for beam in beams[beams < len(scan.ranges)].tolist():
        distance = float(scan.ranges[beam])
        if distance < inf and abs((point := rect(distance, scan.first_angle + scan.step * beam)) - centre) < OWN:
            own.append(point)
            if len(own) == FRONT_POINTS:
                return sum(own) / FRONT_POINTS
    return None
