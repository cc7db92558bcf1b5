"""The checks that the tag robot must pass, and what the operator of a rehearsal does for them."""

from functools import partial
from math import radians

from asobi.envs.tag.state import ARMS, SIDES
from asobi.hardware.commissioning import STOP_KEY, Check, Plan, Station
from asobi.hardware.joint_checks import HandMove, check_servos
from asobi.hardware.scripted_operator import Script
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.wheeled.assistant import wheeled_script
from asobi.hardware.wheeled.commissioning import wheeled_checks
from asobi.hardware.wheeled.limits import CLOSED_FIELD, wheeled_limits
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
