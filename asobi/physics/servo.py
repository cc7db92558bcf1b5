"""A position servo: a geared motor whose PWM duty is proportional to the error, and whose back EMF opposes motion."""

from math import tau
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record
from asobi.physics.geometry import clamp

SUPPLY_VOLTAGE = 11.1  # V, from three LiPo cells
STEP_RATE = 150  # Hz at which a simulation computes the servos' torques
RPM = tau / 60  # rad/s in one revolution per minute


class MotorSpec(NamedTuple):
    """The constants of one model of servo."""

    stall_torque: float  # N m
    free_speed: float  # rad/s with no load
    gain: float  # the duty for each radian of error, at the factory setting
    armature: float  # kg m², the rotor's inertia reflected through the gears to the joint
    friction: float  # N m

    @property
    def least_armature(self) -> float:
        """The armature in kg m² below which a joint with no load might never come to rest, when stepped at `STEP_RATE`.

        Torques are explicit, so a step h is stable while 2 damping h + stiffness h² < 4 armature. Near rest,
        `friction_torque` adds a damping of armature / h, which takes half of the right side.
        """
        damping = self.stall_torque / self.free_speed
        stiffness = self.gain * self.stall_torque
        return damping / STEP_RATE + stiffness / (2 * STEP_RATE**2)


# The torques and speeds are ROBOTIS's, at SUPPLY_VOLTAGE. The XM430's armature and friction are from MuJoCo Menagerie,
# the MX-64's and the MX-106's are from Rhoban's bam, and the MX-28's are assumed. Those of the XM540 and the XH540 are
# assumed too: the MX-106's armature times the square of the ratio of their gear ratios, and its friction times that
# ratio. The gear ratios are 225 for the MX-106, 152.3 for a W150, and 272.5 for a W270.
_MX_28 = MotorSpec(stall_torque=2.3, free_speed=50 * RPM, gain=5.06, armature=0.005, friction=0.04)
_MX_64 = MotorSpec(stall_torque=5.5, free_speed=58 * RPM, gain=5.06, armature=0.012, friction=0.09)
_MX_106 = MotorSpec(stall_torque=8.0, free_speed=41 * RPM, gain=5.06, armature=0.0266, friction=0.10)
MOTORS = {
    "MX-28": _MX_28,
    "MX-64": _MX_64,
    "MX-106": _MX_106,
    "MX-28(2.0)": _MX_28._replace(gain=4.89),
    "MX-64(2.0)": _MX_64._replace(gain=4.89),
    "MX-106(2.0)": _MX_106._replace(gain=4.89),
    "XM430-W350": MotorSpec(stall_torque=3.8, free_speed=43 * RPM, gain=4.60, armature=0.045, friction=0.03),
    "XM540-W150": MotorSpec(stall_torque=6.9, free_speed=50 * RPM, gain=4.60, armature=0.0122, friction=0.07),
    "XM540-W270": MotorSpec(stall_torque=10.0, free_speed=28 * RPM, gain=4.60, armature=0.039, friction=0.12),
    "XH540-W150": MotorSpec(stall_torque=6.6, free_speed=66 * RPM, gain=4.60, armature=0.0122, friction=0.07),
    "XH540-W270": MotorSpec(stall_torque=9.2, free_speed=36 * RPM, gain=4.60, armature=0.039, friction=0.12),
}


class JointDrive(Record):
    """A joint's position command. It also models a preloaded spring, with the preload as `max_torque`."""

    goal: float  # rad
    stiffness: float  # N m/rad
    max_torque: float  # N m at rest; at 0 the motor is switched off, and does not even brake


class Gearing(Record):
    """The passive dynamics that a motor and its gears add to a joint."""

    damping: float  # N m s/rad while the motor is on: its stall torque divided by its free speed
    armature: float  # kg m²
    friction: float  # N m


@kernel
def motor_torque(drive: JointDrive, gearing: Gearing, angle: float, speed: float) -> float:
    """The motor's torque in N m, when the joint is at `angle` radians and turns at `speed` rad/s."""
    if not drive.max_torque:
        return 0.0
    torque_at_rest = clamp(drive.stiffness * (drive.goal - angle), -drive.max_torque, drive.max_torque)
    return torque_at_rest - gearing.damping * speed


@kernel
def friction_torque(gearing: Gearing, speed: float, period: float) -> float:
    """The dry friction in N m. It is limited so that it cannot reverse the joint within `period` seconds."""
    return -clamp(gearing.armature * speed / period, -gearing.friction, gearing.friction)
