"""The checks that the darumasan robot must pass, and what the operator of a rehearsal does for them."""

from contextlib import closing
from functools import partial
from math import radians, tau

from asobi.core.errors import AsobiError
from asobi.hardware.commissioning import KEY_TIME, STOP_KEY, Check, Plan, Station, wait_for
from asobi.hardware.darumasan.emulation import Emulation
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.joint_checks import HandMove, check_moved, check_servos
from asobi.hardware.readings import reading
from asobi.hardware.scripted_operator import Script
from asobi.hardware.supervisor import TICK
from asobi.hardware.wheeled.assistant import wheeled_script
from asobi.hardware.wheeled.commissioning import wheeled_checks
from asobi.hardware.wheeled.limits import CLOSED_FIELD, wheeled_limits
from asobi.rigs.darumasan import DarumasanRig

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
