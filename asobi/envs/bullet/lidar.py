"""A 2D lidar by ray casts.

PyBullet takes over 1 ms for a whole sweep, so it gets only the beams that pass near somebody. The others can meet
nothing but the room's walls, which are found in closed form.
"""

from cmath import phase
from collections.abc import Sequence
from math import radians, tau
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices
from asobi.envs.bullet.engine import Engine
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point, cross, direction, dot, ray_to_walls
from asobi.rigs.parts import BEAM_DROPOUT, Lidar

Circle = tuple[Point, float]  # m, the centre and the radius


@kernel
def _aim(
    origin: Point,
    first_angle: float,
    step: float,
    half_room: float,
    max_range: float,
    people: NDArray[Any],
    extents: NDArray[Any],
    ranges: Floats,
    beams: Indices,
    ends: NDArray[Any],
) -> int:
    """Fill `ranges` as if nobody were there. List the `beams` that may meet somebody, with their `ends`, and count."""
    ray = direction(first_angle)
    turn = direction(step)
    count = 0
    for beam in range(len(ranges)):
        ranges[beam] = ray_to_walls(ray, origin, half_room)
        for index in range(len(people)):
            person = people[index] - origin
            extent = extents[index]
            if abs(cross(ray, person)) < extent and dot(ray, person) > -extent:
                end = origin + ray * max_range
                beams[count] = beam
                ends[count, 0] = end.real
                ends[count, 1] = end.imag
                count += 1
                break
        ray *= turn
    return count


class RayLidar:
    """The robot's turn during a sweep is modelled. Its travel, and people's, is not: about 1 cm at 40 Hz."""

    def __init__(self, engine: Engine, rig: Lidar, half_room: float, noise: float, random: np.random.Generator) -> None:
        """The room is a square round the origin, which may be infinite."""
        self._engine = engine
        self._rig = rig
        self._half_room = half_room
        self._noise = noise
        self._random = random
        self.height = rig.height
        self._sense = -1 if rig.upside_down else 1
        self._step = radians(rig.resolution)
        # A lidar that sees all round has its seam behind itself, however it is mounted. Any other is cut to the view.
        middle = 0.0 if rig.field_of_view == 360 else -self._sense * radians(rig.yaw)
        self._first_angle = middle - radians(rig.field_of_view) / 2
        self._beam_interval = self._step / (tau * rig.rate)
        self._beams = np.zeros(rig.beams, np.int64)
        self._starts, self._ends = np.full((2, rig.beams, 3), rig.height)

    def scan(self, time: float, position: Point, facing: Point, turn_rate: float, people: Sequence[Circle]) -> Scan:
        """A sweep from a robot that has this pose at the middle of it. All of the `people` is within those circles."""
        rig = self._rig
        origin = position + facing * self._rig.position
        skew = turn_rate * self._beam_interval
        first = phase(facing * rig.facing) + self._sense * self._first_angle - skew * (rig.beams - 1) / 2
        ranges = np.empty(rig.beams, np.float32)
        step = self._sense * self._step + skew
        circles = np.array([one[0] for one in people], complex), np.array([one[1] for one in people], float)
        count = _aim(origin, first, step, self._half_room, rig.max_range, *circles, ranges, self._beams, self._ends)
        if count:
            self._starts[:count, :2] = origin.real, origin.imag
            beams = self._beams[:count]
            shares = self._engine.cast(self._starts[:count], self._ends[:count])
            ranges[beams] = np.minimum(ranges[beams], shares * rig.max_range)
        ranges[ranges >= np.float32(rig.max_range)] = np.inf
        if self._noise:
            ranges += self._random.standard_normal(rig.beams, np.float32) * (rig.range_error * self._noise)
            ranges[self._random.random(rig.beams) < BEAM_DROPOUT * self._noise] = np.nan
        return Scan(time, self._first_angle, self._step, ranges, self._beam_interval)
