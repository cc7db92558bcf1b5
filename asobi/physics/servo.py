"""A position servo: a geared motor whose duty is proportional to the error, and whose back EMF opposes its speed."""

from math import tau
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.geometry import clamp


class Motor(NamedTuple):
    stall_torque: float  # N m
    free_speed: float  # rad/s
    gain: float  # duty for each radian of error, as it leaves the factory
    armature: float  # kg m², the rotor's inertia as the joint feels it
    friction: float  # N m


SUPPLY = 11.1  # V, of three LiPo cells
_RPM = tau / 60
# Torques and speeds are ROBOTIS's, at that supply. The XM430's armature and friction are MuJoCo Menagerie's, the
# MX-64's are from Rhoban's bam, and the MX-28's are assumed.
_MX_28 = Motor(2.3, 50 * _RPM, 5.06, 0.005, 0.04)
_MX_64 = Motor(5.5, 58 * _RPM, 5.06, 0.012, 0.09)
MOTORS = {
    "MX-28": _MX_28,
    "MX-64": _MX_64,
    "MX-28(2.0)": _MX_28._replace(gain=4.89),
    "MX-64(2.0)": _MX_64._replace(gain=4.89),
    "XM430-W350": Motor(3.8, 43 * _RPM, 4.60, 0.045, 0.03),
}


class Drive(Record):
    """What a joint is told. A preloaded spring is a drive too, whose `max_torque` is its preload."""

    goal: float  # rad
    stiffness: float  # N m/rad
    max_torque: float  # N m at rest; at 0 the motor is switched off, and does not even brake


class Gearing(Record):
    damping: float  # N m s/rad while the motor is on: its stall torque over its free speed
    armature: float  # kg m²
    friction: float  # N m


@kernel
def motor_torque(drive: Drive, gearing: Gearing, angle: float, speed: float) -> float:
    if not drive.max_torque:
        return 0.0
    return clamp(drive.stiffness * (drive.goal - angle), -drive.max_torque, drive.max_torque) - gearing.damping * speed


@kernel
def friction_torque(gearing: Gearing, speed: float, period: float) -> float:
    """Dry friction, but never so much that it turns the joint back within `period`."""
    return -clamp(gearing.armature * speed / period, -gearing.friction, gearing.friction)
