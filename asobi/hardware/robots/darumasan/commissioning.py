"""The checks that the darumasan robot must pass, and what the operator of a rehearsal does for them.

Finding the arm's travel for a turn, and its bias: the paper's section 6.3.

What the `rig` and `replay` commands do for darumasan.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from math import degrees, radians, tau
from typing import NamedTuple

import numpy as np

from asobi.core.errors import AsobiError, unknown
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import KEY_TIME, STOP_KEY, Check, Plan, Station, wait_for
from asobi.hardware.commissioning.inspection import Account, Finding
from asobi.hardware.commissioning.joint_checks import HandMove, check_moved, check_servos
from asobi.hardware.commissioning.readings import reading
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.workbench import Calibration, Workbench
from asobi.hardware.devices.avatar import AvatarState
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.devices.voice import Voice
from asobi.hardware.robots.darumasan.emulation import Emulation
from asobi.hardware.robots.darumasan.robot import DarumasanRobot, check_ports, connectors
from asobi.hardware.robots.wheeled.commissioning import inspect_devices, wheeled_checks, wheeled_script
from asobi.hardware.robots.wheeled.limits import CLOSED_FIELD, limits_for_contact, wheeled_limits
from asobi.hardware.robots.wheeled.warm_up import warm_up_guard
from asobi.hardware.safety.limits import UNRESTRICTED
from asobi.hardware.safety.supervisor import TICK
from asobi.rigs.darumasan import SHORTEST_EXTENSION, Arm, DarumasanRig

PULL = 0.18  # m, which every arm can go out by
SMALLEST_TURN = tau * PULL  # rad, of a servo with the largest pinion that a rig may have
TRAVEL_TOLERANCE = 0.02  # of travel_per_turn. The cap on a blocked rack's force rests on it, with that much to spare.

DIMENSIONS = {
    "arm.height": "How many millimetres above the floor is the tip of the arm?",
    "arm.x": "How many millimetres ahead of the axle is the tip of the arm, when it is pushed right in?",
}
PUSH_IN = "Push the limp arm right in, by its rack."
PULL_OUT = f"Pull the rack out by about {1000 * PULL:.0f} mm."
HOW_FAR = "By how many millimetres has the rack moved?"
AVATAR_AT_ZERO = "Turn the limp avatar to face the robot's left, with its arm hanging down."
AVATAR_MOVES = [
    HandMove("avatar.body", "Turn the avatar to face straight ahead.", radians(-90)),
    HandMove("avatar.arm", "Raise the avatar's arm until it is level, and hold it there.", radians(90)),
]
PRESS_BUTTON = "After Enter, press the button with which a player tags the robot."


def _check_arm(station: Station[DarumasanRig]) -> str:
    """Both ends of the rack feel alike to the servo, so homing cannot find a wrong sign. A hand can."""
    arm = station.rig.arm
    servos = Servos("arm", arm, {"its servo": arm.servo}, TICK, station.clock, multi_turn=True)
    with closing(servos):
        servos.enable()  # so that it counts its turns; it stays limp, since it is given no goal
        with reading(servos, station.clock) as readings:
            station.operator.confirm(PUSH_IN)
            (before,) = readings.take()
            station.operator.confirm(PULL_OUT)
            (after,) = readings.take()
            travel = station.operator.measure(HOW_FAR) / 1000
            station.operator.confirm(PUSH_IN)
    turned = after.angle - before.angle
    check_moved([HandMove("arm.servo", PULL_OUT, SMALLEST_TURN)], 0, [turned])
    travel_per_turn = travel * tau / turned
    if abs(travel_per_turn / arm.travel_per_turn - 1) > TRAVEL_TOLERANCE:
        raise AsobiError(f"the rack goes {travel_per_turn:.3f} m for a turn of its servo; correct arm.travel_per_turn")
    return f"its servo counts up as it goes out, by a turn for {travel_per_turn:.3f} m"


def _check_avatar(station: Station[DarumasanRig]) -> str:
    avatar = station.rig.avatar
    servos = Servos("avatar", avatar, {"body": avatar.body, "pointing arm": avatar.arm}, TICK, station.clock)
    return check_servos(station, servos, AVATAR_AT_ZERO, AVATAR_MOVES)


def _check_button(station: Station[DarumasanRig]) -> str:
    with closing(station.devices["button"]()) as button:
        station.operator.confirm(PRESS_BUTTON)
        if not wait_for(button.read, station.clock, KEY_TIME):
            raise AsobiError(f"no press came in {KEY_TIME:g} s; check button.port and button.topic")
    return "a press is heard"


def _checks(rig: DarumasanRig) -> list[Check]:
    checks = [STOP_KEY, Check("arm", ("arm.port", "arm.servo", "arm.travel_per_turn"), _check_arm)]
    if rig.avatar.fitted:
        checks.append(Check("avatar", ("avatar.port", "avatar.body", "avatar.arm"), _check_avatar))
    checks.append(Check("button", ("button.driver", "button.port", "button.topic"), _check_button))
    return [*checks, *wheeled_checks(rig, DIMENSIONS)]


PLAN = Plan(_checks, wheeled_limits, CLOSED_FIELD)


def operator_script(emulation: Emulation) -> Script:
    def turn_avatar(**angles: float) -> None:
        with emulation.paused():
            for joint, angle in angles.items():
                getattr(emulation.avatar, joint).angle = angle

    arm = emulation.true_rig.arm
    body_move, arm_move = AVATAR_MOVES
    return {
        **wheeled_script(emulation),
        DIMENSIONS["arm.height"]: lambda: 1000 * arm.height,
        DIMENSIONS["arm.x"]: lambda: 1000 * arm.x,
        PUSH_IN: partial(emulation.arm.rack.place, 0.0),
        PULL_OUT: partial(emulation.arm.rack.place, PULL),
        HOW_FAR: lambda: 1000 * (PULL + arm.bias),
        AVATAR_AT_ZERO: partial(turn_avatar, body=0.0, arm=0.0),
        body_move.request: partial(turn_avatar, body=body_move.angle),
        arm_move.request: partial(turn_avatar, arm=arm_move.angle),
        PRESS_BUTTON: emulation.button.press,
    }


# All assumed.
GOALS = 6  # from the shortest extension to the longest
SETTLING = 0.5  # s
WORST = 0.015  # m r.m.s., three times the paper's, from which the readings are not trusted


class Fit(NamedTuple):
    """Each in metres."""

    travel_per_turn: float
    bias: float
    rms_error_before: float
    rms_error: float


def calibrate_arm(arm: Arm, robot: DarumasanRobot, ruler: Callable[[], float]) -> Fit:
    """`ruler` says how many metres the tip is out. The arm is limp while it is asked."""
    goals = np.linspace(SHORTEST_EXTENSION, arm.max_extension, GOALS)
    turns = []
    readings = []
    for goal in goals.tolist():
        robot.start(f"The arm will go out by about {1000 * goal:.0f} mm. Stand clear of it.", 0j, 1 + 0j)
        robot.hold(goal, goal / robot.arm.speed + SETTLING)
        if robot.arm.held_back:
            raise AsobiError(f"the arm cannot go out, since {robot.arm.held_back}")
        robot.rest()
        turns.append((robot.arm.state.extension + arm.bias) / arm.travel_per_turn)
        readings.append(ruler())
    robot.start("The arm will be drawn in.", 0j, 1 + 0j)
    slope, intercept = np.polyfit(turns, readings, 1)
    before, after = (np.std(readings - line, mean=0) for line in (goals, slope * np.array(turns) + intercept))
    fit = Fit(*(round(float(value), 4) for value in (slope, -intercept, before, after)))
    _check(fit)
    return fit


def _check(fit: Fit) -> None:
    if fit.travel_per_turn < 0:
        raise AsobiError("the arm came in when it was sent out; change arm.servo.sign")
    if fit.rms_error > WORST:
        raise AsobiError(f"the readings are {1000 * fit.rms_error:.0f} mm off a line; one is wrong, or the rack slips")
    try:
        Arm.check({"travel_per_turn": fit.travel_per_turn, "bias": fit.bias}, "setting")
    except AsobiError as error:
        raise AsobiError(f"{error}; give millimetres, from where the tip is with the arm drawn in") from error


REPLAYER = "asobi.hardware.robots.darumasan.recording:DarumasanReplayer"
RULER = "How many millimetres has the tip come out?"


def _avatar(state: AvatarState) -> str:
    return f"it faces {degrees(state.heading):+.0f}° from straight ahead, its arm raised {degrees(state.raised):+.0f}°"


_ACCOUNTS: dict[str, Account] = {
    "arm": lambda state: "it is homed when the robot is started",
    "avatar": _avatar,
    "button": lambda pressed: "a dry run shows whether a press is heard",
}


def inspect(rig: DarumasanRig, clock: Clock) -> Iterator[Finding]:
    devices = {name: make for name, make in connectors(rig, clock).items() if name != "avatar" or rig.avatar.fitted}
    yield from inspect_devices(rig, "torsos", devices, _ACCOUNTS, clock)
    try:
        with closing(Voice(rig.avatar.voice)) as voice:
            yield Finding("voice", True, voice.description)
    except AsobiError as error:
        yield Finding("voice", False, str(error).removeprefix("voice: "))


def check(rig: DarumasanRig, emulated: DarumasanRig | None) -> list[Finding]:
    warm_up_guard(rig)
    with Workbench(rig, Emulation(emulated, believed=rig) if emulated else None) as bench:
        return list(inspect(bench.rig, bench.clock))


@contextmanager
def open_station(rig: DarumasanRig, emulated: DarumasanRig | None) -> Iterator[Station[DarumasanRig]]:
    if not emulated:
        check_ports(rig)
    warm_up_guard(rig)
    with Workbench(rig, emulation := Emulation(emulated, believed=rig) if emulated else None) as bench:
        operator = bench.technician(operator_script(emulation) if emulation else None)
        devices = connectors(bench.rig, bench.clock)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock))


def calibrate(rig: DarumasanRig, part: str, emulate: bool) -> Calibration:
    if part != "arm":
        raise unknown("part", part, ["arm"])
    if not emulate:
        check_ports(rig)
    limits = UNRESTRICTED if emulate else limits_for_contact(rig, PLAN.checks(rig))
    warm_up_guard(rig)
    with Workbench(rig, emulation := Emulation(rig) if emulate else None) as bench:
        operator = bench.operator()
        robot = bench.keep(DarumasanRobot(bench.rig, bench.clock, operator, limits))
        fit = calibrate_arm(
            rig.arm, robot, lambda: emulation.arm.extension if emulation else operator.measure(RULER) / 1000
        )
    measured = {"rms_error_before": fit.rms_error_before, "rms_error": fit.rms_error}
    return measured, {"arm": {"travel_per_turn": fit.travel_per_turn, "bias": fit.bias}}
