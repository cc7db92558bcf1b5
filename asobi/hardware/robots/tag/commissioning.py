"""The checks that the tag robot must pass, and what the operator of a rehearsal does for them.

Finding the touch threshold: between the arms' load while the robot swings about, and that of a push.

What the `rig` and `replay` commands do for tag.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import degrees, radians
from typing import NamedTuple

from asobi.core.errors import AsobiError, unknown
from asobi.envs.bullet.human_figures import Build, Stance
from asobi.envs.people.gait import HALF_DEPTH
from asobi.envs.tag.state import ARMS, SIDES
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import STOP_KEY, Check, Plan, Station
from asobi.hardware.commissioning.inspection import Finding
from asobi.hardware.commissioning.joint_checks import HandMove, check_servos
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.workbench import Calibration, Workbench
from asobi.hardware.devices.interface import JointState
from asobi.hardware.robots.tag.emulation import Emulation
from asobi.hardware.robots.tag.robot import TagRobot, check_ports, connectors
from asobi.hardware.robots.wheeled.commissioning import inspect_devices, wheeled_checks, wheeled_script
from asobi.hardware.robots.wheeled.limits import CLOSED_FIELD, limits_for_contact, wheeled_limits
from asobi.hardware.robots.wheeled.warm_up import warm_up_guard
from asobi.hardware.safety.limits import UNRESTRICTED
from asobi.hardware.safety.supervisor import TICK
from asobi.rigs.tag import TagRig

DIMENSIONS = {
    "arms.height": "How many millimetres above the floor is the middle of each arm?",
    "arms.reach": "How many millimetres is it from the middle of the robot to the tip of an arm that is straight out?",
}
STRAIGHT_OUT = "Turn both limp arms straight out sideways."
FOLDS = [
    HandMove(f"arms.{name}", f"Fold the robot's {name} arm until it points straight ahead.", -side * radians(80))
    for name, side in zip(ARMS, SIDES, strict=True)
]


def _check_arms(station: Station[TagRig]) -> str:
    return check_servos(station, station.devices["arms"](), STRAIGHT_OUT, FOLDS)


def _checks(rig: TagRig) -> list[Check]:
    arms = Check("arms", ("arms.port", "arms.left", "arms.right"), _check_arms)
    return [STOP_KEY, arms, *wheeled_checks(rig, DIMENSIONS)]


PLAN = Plan(_checks, wheeled_limits, CLOSED_FIELD)


def operator_script(emulation: Emulation) -> Script:
    def turn(arm: int, angle: float) -> None:
        with emulation.paused() as scene:
            scene.arms[arm].turn_by_hand(angle)

    def straighten() -> None:
        for arm in range(len(ARMS)):
            turn(arm, 0.0)

    arms = emulation.true_rig.arms
    return {
        **wheeled_script(emulation),
        DIMENSIONS["arms.height"]: lambda: 1000 * arms.height,
        DIMENSIONS["arms.reach"]: lambda: 1000 * arms.reach,
        STRAIGHT_OUT: straighten,
        **{fold.request: partial(turn, arm, fold.angle) for arm, fold in enumerate(FOLDS)},
    }


# All assumed.
SETTLING = 1.5  # s for the arms to come out
SWINGS, SWING_TIME = 4, 1.0  # turns on the spot, this way and that, and the seconds of each
PUSH_TIME = 5.0  # s
SPARE = 2.0  # the least factor between the threshold and the free load
ABOVE_FREE = 0.25  # of the way from the free load to the weaker push


class Loads(NamedTuple):
    """Each in N m."""

    free: float
    left: float
    right: float
    touch_threshold: float


def calibrate_touch(rig: TagRig, robot: TagRobot, push: Callable[[int], None]) -> Loads:
    """`push` is told of each arm when it is due to be pushed, for an emulation to do it."""
    robot.arms.feeling = False
    robot.start("The robot will turn on the spot with its arms out. Stand clear.", 0j, 1 + 0j)
    list(_loads(robot, 0.0, SETTLING))
    turn_rates = [radians(rig.base.max_turn_rate) * (-1) ** swing for swing in range(SWINGS)] + [0.0]
    free = max(max(loads) for turn_rate in turn_rates for loads in _loads(robot, turn_rate, SWING_TIME))
    pushes = []
    for arm, name in enumerate(ARMS):
        robot.start(f"In the {PUSH_TIME:g} s after the arms come out, push the {name} one aside, gently.", 0j, 1 + 0j)
        list(_loads(robot, 0.0, SETTLING))
        push(arm)
        peaks = [max(column) for column in zip(*_loads(robot, 0.0, PUSH_TIME), strict=True)]
        if peaks[1 - arm] > SPARE * max(peaks[arm], free):
            raise AsobiError(f"the other arm felt the push on the {name} one; swap arms.left and arms.right in the rig")
        pushes.append(peaks[arm])
    threshold = max(SPARE * free, free + ABOVE_FREE * (min(*pushes, rig.arms.max_torque) - free))
    if threshold >= 0.8 * min(*pushes, rig.arms.max_torque):
        raise AsobiError(
            f"a push ({min(pushes):.2f} N m at the weaker arm) cannot be told from the robot's own motion "
            f"({free:.2f} N m); push farther, or raise arms.max_torque"
        )
    return Loads(*(round(value, 3) for value in (free, *pushes, threshold)))


def _loads(robot: TagRobot, turn_rate: float, duration: float) -> Iterator[list[float]]:
    for _ in range(round(duration / TICK)):
        robot.drive((0.0, turn_rate), TICK)
        robot.clock.sleep(TICK)
        if robot.driving.held_back and turn_rate and not robot.driving.sent[1]:
            raise AsobiError(f"the robot cannot turn: {robot.driving.held_back}")
        yield [abs(joint.torque) for joint in robot.arms.joints]


def lean_on(emulation: Emulation, arm: int) -> None:
    """Stand somebody against an emulated arm."""
    with emulation.paused() as scene:
        position, facing = scene.pose()
        spot = position + facing * complex(HALF_DEPTH - 0.01, SIDES[arm] * (scene.rig.arms.reach - 0.1))
        scene.add_person(Build(scene.rig.field.shortest_player), Stance(spot, -facing, 0.0, 0.0))


REPLAYER = "asobi.hardware.robots.tag.recording:TagReplayer"


def _emulation(rig: TagRig, emulated: TagRig | None) -> Emulation | None:
    return Emulation(emulated, emulated.field.arena / 2, believed=rig) if emulated else None


def inspect(rig: TagRig, clock: Clock) -> Iterator[Finding]:
    return inspect_devices(rig, rig.lidar_sees, connectors(rig, clock), {"arms": _arms}, clock)


def _arms(joints: list[JointState]) -> str:
    return f"the arms are {' and '.join(f'{degrees(joint.angle):+.0f}°' for joint in joints)} from straight out"


def check(rig: TagRig, emulated: TagRig | None) -> list[Finding]:
    warm_up_guard(rig)
    with Workbench(rig, _emulation(rig, emulated)) as bench:
        return list(inspect(bench.rig, bench.clock))


@contextmanager
def open_station(rig: TagRig, emulated: TagRig | None) -> Iterator[Station[TagRig]]:
    if not emulated:
        check_ports(rig)
    warm_up_guard(rig)
    with Workbench(rig, emulation := _emulation(rig, emulated)) as bench:
        operator = bench.technician(operator_script(emulation) if emulation else None)
        devices = connectors(bench.rig, bench.clock)
        yield Station(bench.rig, devices, bench.clock, operator, partial(inspect, bench.rig, bench.clock))


def calibrate(rig: TagRig, part: str, emulate: bool) -> Calibration:
    if part != "touch":
        raise unknown("part", part, ["touch"])
    if not emulate:
        check_ports(rig)
    limits = UNRESTRICTED if emulate else limits_for_contact(rig, PLAN.checks(rig))
    warm_up_guard(rig)
    with Workbench(rig, emulation := _emulation(rig, rig if emulate else None)) as bench:
        robot = bench.keep(TagRobot(bench.rig, rig.field.area, bench.clock, bench.operator(), limits))
        loads = calibrate_touch(rig, robot, partial(lean_on, emulation) if emulation else lambda arm: None)
    measured = {f"{name}_load": getattr(loads, name) for name in ("free", "left", "right")}
    return measured, {"arms": {"touch_threshold": loads.touch_threshold}}
