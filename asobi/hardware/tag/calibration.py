"""Finding the touch threshold: between the arms' load while the robot swings about, and that of a push."""

from collections.abc import Callable, Iterator
from math import radians
from typing import NamedTuple

from asobi.core.errors import AsobiError
from asobi.envs.bullet.human_figures import Build, Stance
from asobi.envs.people.gait import HALF_DEPTH
from asobi.envs.tag.state import ARMS, SIDES
from asobi.hardware.supervisor import TICK
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.tag.robot import TagRobot
from asobi.rigs.tag import TagRig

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
