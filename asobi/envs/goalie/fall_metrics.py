"""Measuring a fall: its side, its landing, its impact and the load on the gears. Both engines use this code."""

from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.envs.goalie.state import ARMS, DIVE_TILT_COSINE, HEAD, TICK, TRUNK, Fall, PerJoint, PhysicsState, RigidBody
from asobi.physics.humanoid import JOINTS
from asobi.physics.servo import Gearing

AVERAGING_TICKS = 3  # forces are averaged, because a shorter peak says more about the engine than about the robot
LANDING_DURATION = 0.3  # s from the first contact, during which the gears' load counts
STEADY_ANGULAR_SPEED = 0.3  # rad/s, below which the trunk counts as steady


class LoadSample(Record):
    floor_force: float  # N on the arms, the trunk and the head together
    gear_torques: PerJoint  # N m


class FallHistory(Record):
    """What the measurements need to remember from earlier ticks."""

    steady_time: float  # s for which the trunk has been steady
    previous_speeds: PerJoint  # rad/s, one tick ago
    samples: Annotated[Rows[LoadSample], AVERAGING_TICKS]  # a ring buffer


@kernel
def up_vector(body: RigidBody) -> tuple[float, float, float]:
    """The world's up direction, in the body's own frame."""
    w = body.quaternion[0]
    x = body.quaternion[1]
    y = body.quaternion[2]
    z = body.quaternion[3]
    return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)


@kernel
def own_z_axis(body: RigidBody) -> tuple[float, float, float]:
    """The body's own z axis, in the world's frame."""
    w = body.quaternion[0]
    x = body.quaternion[1]
    y = body.quaternion[2]
    z = body.quaternion[3]
    return 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)


@kernel
def _update_impact(fall: Fall, history: FallHistory) -> None:
    mean_force = 0.0
    for index in range(AVERAGING_TICKS):
        mean_force += history.samples[index].floor_force / AVERAGING_TICKS
    fall.impact = max(fall.impact, mean_force)


@kernel
def _update_gear_load(fall: Fall, history: FallHistory) -> None:
    for joint in range(JOINTS):
        mean_torque = 0.0
        for index in range(AVERAGING_TICKS):
            mean_torque += history.samples[index].gear_torques[joint] / AVERAGING_TICKS
        fall.gear_load += abs(mean_torque) * TICK / LANDING_DURATION
        fall.gear_peak = max(fall.gear_peak, abs(mean_torque))


@kernel
def _update_settled(fall: Fall, history: FallHistory, trunk: RigidBody, time: float) -> None:
    steady = trunk.spin[0] ** 2 + trunk.spin[1] ** 2 < STEADY_ANGULAR_SPEED**2
    history.steady_time = history.steady_time + TICK if steady else 0.0
    if fall.landing_time:
        fall.settled = time >= fall.landing_time + LANDING_DURATION
    elif fall.side:  # a dive may come to rest on the legs alone
        fall.settled = history.steady_time >= LANDING_DURATION
    else:
        fall.settled = steady


@kernel
def measure_fall(
    fall: Fall,
    history: FallHistory,
    state: PhysicsState,
    motor_torques: Rows[float],
    gearings: Rows[Gearing],
    limp: bool,
    tick: int,
) -> None:
    """Update `fall` after the tick of number `tick`, which led to `state`. `limp` says that the servos were off."""
    trunk = state.trunk
    forces = state.floor_forces
    time = (tick + 1) * TICK

    sample = history.samples[tick % AVERAGING_TICKS]
    sample.floor_force = forces[ARMS] + forces[TRUNK] + forces[HEAD]
    for joint in range(JOINTS):
        # The gears carry the part of the motor's torque that does not go into accelerating its own rotor.
        acceleration = (state.speeds[joint] - history.previous_speeds[joint]) / TICK
        sample.gear_torques[joint] = motor_torques[joint] - gearings[joint].armature * acceleration
        history.previous_speeds[joint] = state.speeds[joint]

    if not fall.side and (up_vector(trunk)[2] < DIVE_TILT_COSINE or forces[TRUNK] or forces[HEAD]):
        fall.side = 1 if own_z_axis(trunk)[1] > 0 else -1
    if fall.side and sample.floor_force and not fall.landing_time:
        fall.landing_time = time
        fall.arm_first = not forces[TRUNK] and not forces[HEAD]
        fall.relaxed = limp
    fall.head_contact |= forces[HEAD] > 0 or state.head_on_post

    _update_impact(fall, history)
    if fall.landing_time > 0 and time < fall.landing_time + LANDING_DURATION - TICK / 2:
        _update_gear_load(fall, history)
    _update_settled(fall, history, trunk, time)
