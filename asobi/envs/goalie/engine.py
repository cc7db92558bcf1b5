"""What the goalie asks of a physics engine, and the surfaces that both engines give its bodies.

Measuring a fall, in the same way in both engines.
"""

from typing import Annotated, Any, Protocol

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.state import ARMS, DOWN, HEAD, TICK, TRUNK, Fall, PerJoint, Rigid, State
from asobi.physics.humanoid import JOINTS
from asobi.physics.servo import Gearing

# All assumed.
GRIP = 0.8  # the coefficient of friction between the turf and the robot
BALL_GRIP = 0.35  # and between the ball and anything
BALL_RATE, BALL_DAMPING = 140.0, 0.2  # rad/s at which a pressed ball would ring, and of critical damping
PAD_DAMPING = 0.015  # s: a pad's damping over its stiffness


class Engine(Protocol):
    """Steps robots and their balls by one `TICK`. It knows no servo, but for the inertia of its rotor."""

    def __init__(self, body: Body, ball_radius: float, size: int) -> None: ...

    def place(self, row: int, state: Any, build: Any) -> None:
        """Start a row afresh from a `State`, with a `Build`."""

    def step(self, rows: Indices, states: Rows[State]) -> None:
        """Take each row's `ball` and `torques`, and bring the whole of its state up to date."""

    def close(self) -> None: ...


WINDOW = 3  # ticks over which forces are averaged: a shorter peak tells more of an engine than of a robot
LANDING = 0.3  # s from the first contact, in which the gears' load counts
STEADY = 0.3  # rad/s of the trunk


class Sample(Record):
    force: float  # N
    loads: PerJoint  # N m


class Gauges(Record):
    still: float  # s for which the trunk has been steady
    speeds: PerJoint  # rad/s, a tick ago
    samples: Annotated[Rows[Sample], WINDOW]


@kernel
def up_in(body: Rigid) -> tuple[float, float, float]:
    """The vertical, in the body's own frame."""
    w = body.turn[0]
    x = body.turn[1]
    y = body.turn[2]
    z = body.turn[3]
    return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)


@kernel
def _weigh(fall: Fall, gauges: Gauges, landing: bool) -> None:
    force = 0.0
    for index in range(WINDOW):
        force += gauges.samples[index].force / WINDOW
    fall.impact = max(fall.impact, force)
    for joint in range(JOINTS if landing else 0):
        load = 0.0
        for index in range(WINDOW):
            load += gauges.samples[index].loads[joint] / WINDOW
        fall.gear_load += abs(load) * TICK / LANDING
        fall.gear_peak = max(fall.gear_peak, abs(load))


@kernel
def gauge(
    fall: Fall, gauges: Gauges, state: State, motors: Rows[float], gearings: Rows[Gearing], limp: bool, tick: int
) -> None:
    """Take in the step that has just been made."""
    trunk = state.trunk
    floor = state.floor
    sample = gauges.samples[tick % WINDOW]
    time = (tick + 1) * TICK
    sample.force = floor[ARMS] + floor[TRUNK] + floor[HEAD]
    for joint in range(JOINTS):
        # The gears carry whatever of the motor's torque does not go into speeding up its own rotor.
        acceleration = (state.speeds[joint] - gauges.speeds[joint]) / TICK
        sample.loads[joint] = motors[joint] - gearings[joint].armature * acceleration
        gauges.speeds[joint] = state.speeds[joint]
    if not fall.side and (up_in(trunk)[2] < DOWN or floor[TRUNK] or floor[HEAD]):
        w = trunk.turn[0]
        x = trunk.turn[1]
        y = trunk.turn[2]
        z = trunk.turn[3]
        fall.side = 1 if y * z - w * x > 0 else -1
    if fall.side and sample.force and not fall.landed:
        fall.landed = time
        fall.arm_first = not floor[TRUNK] and not floor[HEAD]
        fall.relaxed = limp
    fall.head_contact |= floor[HEAD] > 0
    _weigh(fall, gauges, fall.landed > 0 and time < fall.landed + LANDING - TICK / 2)
    steady = trunk.spin[0] ** 2 + trunk.spin[1] ** 2 < STEADY**2
    gauges.still = gauges.still + TICK if steady else 0.0
    propped = steady and (not fall.side or gauges.still >= LANDING)  # a dive may come to rest on the legs alone
    fall.settled = time >= fall.landed + LANDING if fall.landed else propped
