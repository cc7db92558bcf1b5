"""A base on two driven wheels and a caster, with the odometry that its wheels give."""

from cmath import phase, rect
from collections.abc import Sequence
from functools import partial
from typing import Any

from asobi.envs.bullet.engine import FLOOR, TIME_STEP, WALL, Engine, Link
from asobi.physics.geometry import Point
from asobi.rigs.parts import WheeledBase

WHEEL_RADIUS = 0.0975  # m, the Pioneer 3-DX's
DECK = 0.24  # m, the height of its top plate
# Assumed.
WHEEL_TRACK = 0.8  # of the width
WHEEL_MASS, CASTER_MASS, ROOT_MASS = 0.6, 0.2, 1.0  # kg
CASTER_RADIUS = 0.04  # m
CASTER_BEHIND, WEIGHT_BEHIND = 0.75, 0.25  # of the radius
WHEEL_TORQUE = 0.4  # N m for each kg of robot
GEARED_INERTIA = 0.002  # kg m² of a wheel and its motor, likewise; with none, the solver leaves speeds 4 % off

WHEELS = (0, 1)
BODY = 3
OWN_LINKS = 4


class Chassis:
    """A `Wheels` for the emulators. `extras` are the robot's other links, which are numbered from `OWN_LINKS`."""

    def __init__(self, engine: Engine, rig: WheeledBase, extras: Sequence[Link], start: Any, motors: Any) -> None:
        """`start` is a row of `Pose`, and `motors` one of `Motors`."""
        self._engine = engine
        self._half_track = WHEEL_TRACK * rig.width / 2
        self._torque = WHEEL_TORQUE * rig.mass
        self._acceleration, self._turn_acceleration, self._gain = motors.item()
        self._wanted = self._speeds = (0.0, 0.0)
        self._position, facing = start.item()
        self._heading = phase(facing)
        self._wheel_angles = (0.0, 0.0)

        # A ball touches the floor at one point, so the wheel turns without scrubbing.
        ball = engine.sphere(WHEEL_RADIUS)
        inertia = (0.002, GEARED_INERTIA * rig.mass, 0.002)
        wheel = partial(Link, ball, WHEEL_MASS, axis=(0, 1, 0), meets=FLOOR, friction=1.0, inertia=inertia)
        caster = (-CASTER_BEHIND * rig.radius, 0, CASTER_RADIUS - WHEEL_RADIUS)
        depth = DECK - WHEEL_RADIUS
        hull = engine.oval((2 * rig.radius, rig.width, depth), (0, 0, depth / 2))
        weight = (-WEIGHT_BEHIND * rig.radius, 0, depth / 2)
        rest = rig.mass - ROOT_MASS - 2 * WHEEL_MASS - CASTER_MASS - sum(link.mass for link in extras)
        links = [
            *(wheel((0, side * self._half_track, 0)) for side in (1, -1)),
            Link(engine.sphere(CASTER_RADIUS), CASTER_MASS, caster, meets=FLOOR),
            Link(hull, rest, (0, 0, 0), weight, meets=WALL),
            *extras,
        ]
        self.body = engine.add_robot(ROOT_MASS, links, (self._position.real, self._position.imag, WHEEL_RADIUS), facing)

    def drive(self, speed: float, turn_rate: float) -> None:
        self._wanted = (self._gain * speed, self._gain * turn_rate)

    @property
    def idle(self) -> bool:
        """Whether the wheels are held still, and are to stay so."""
        return self._speeds == self._wanted == (0.0, 0.0)

    def power(self) -> None:
        """Before each step of the engine: bring the wheels towards the wanted speeds, as the base's firmware does."""
        speed, turn_rate = self._speeds
        speed = _towards(speed, self._wanted[0], self._acceleration * TIME_STEP)
        turn_rate = _towards(turn_rate, self._wanted[1], self._turn_acceleration * TIME_STEP)
        self._speeds = (speed, turn_rate)
        rims = (speed - turn_rate * self._half_track, speed + turn_rate * self._half_track)
        self._engine.spin(self.body, WHEELS, (rims[0] / WHEEL_RADIUS, rims[1] / WHEEL_RADIUS), self._torque)

    def odometry(self) -> tuple[Point, float, float, float]:
        """It counts along one arc from the last call, so it must be called often."""
        (left, left_speed, _), (right, right_speed, _) = (self._engine.joint(self.body, wheel) for wheel in WHEELS)
        distance, turn = self._motion(left - self._wheel_angles[0], right - self._wheel_angles[1])
        self._wheel_angles = (left, right)
        self._position += rect(distance, self._heading + turn / 2)
        self._heading += turn
        return self._position, self._heading, *self._motion(left_speed, right_speed)

    def _motion(self, left: float, right: float) -> tuple[float, float]:
        return WHEEL_RADIUS * (left + right) / 2, WHEEL_RADIUS * (right - left) / (2 * self._half_track)


def _towards(value: float, target: float, most: float) -> float:
    return value + min(max(target - value, -most), most)
