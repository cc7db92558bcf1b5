"""The checks that a goalie must pass. It stays limp until its joints and its IMU have passed, and then only stands."""

from contextlib import closing
from functools import partial
from math import cos, degrees, radians

from asobi.core.errors import AsobiError
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.task import DecisionTask
from asobi.hardware.commissioning.checks import STOP_KEY, Check, CheckContext
from asobi.hardware.commissioning.joint_checks import HandMove, changes_between, check_moved, check_zero
from asobi.hardware.commissioning.polling import poll_device
from asobi.hardware.robots.goalie.calibration import (
    ASK_DIAMETER,
    HOLD_REST_POSE,
    check_ball_measurements,
    direction_to,
    locate_ball,
)
from asobi.hardware.robots.goalie.robot import GoalieRobot
from asobi.physics.humanoid import JOINT_ROLES
from asobi.rigs.goalie import GoalieRig

# All assumed.
HAND_MOVE_ANGLE = radians(25)  # by which the operator turns each joint
LEAN_ANGLE = radians(20)  # by which the operator leans the robot
OFFSET_TOLERANCE = radians(5)
BALL_SPOTS = (1.5 + 0j, 1.0 + 0.45j)  # m from the mark. The second reveals a camera that is rolled, or too far forward.
POSITION_TOLERANCE = 0.1  # m on the floor, which is about a degree of an OP3's pitch
DIRECTION_TOLERANCE = radians(2)  # between the lines of sight to the spot and to where the ball is seen

LAY_IT_DOWN = "Lay the limp robot on its back, with its limbs straight."
LEAN_REQUESTS = {
    "pitch": f"Hold the limp robot still, and leaning forwards by about {degrees(LEAN_ANGLE):.0f}°.",
    "roll": f"Hold the limp robot still, and leaning to its own right by about {degrees(LEAN_ANGLE):.0f}°.",
}

# Each of these moves is in the positive direction of its role. See `physics.humanoid.LIMB_AXES`.
_MOVE_REQUESTS = {
    "shoulder_pitch": "Swing its {side} arm forwards at the shoulder",
    "shoulder_roll": "Swing its {side} arm outwards at the shoulder",
    "elbow": "Bend its {side} elbow, so that the forearm goes outwards or forwards,",
    "hip_yaw": "Twist its {side} leg at the hip, so that the toes turn outwards,",
    "hip_roll": "Swing its {side} leg outwards at the hip",
    "hip_pitch": "Swing its {side} thigh forwards at the hip",
    "knee": "Bend its {side} knee",
    "ankle_pitch": "Lift the toes of its {side} foot",
    "ankle_roll": "Lift the outer edge of its {side} foot",
    "head_pan": "Turn its head to its own left",
    "head_tilt": "Tilt its head up",
}


def goalie_checks(rig: GoalieRig) -> list[Check]:
    """All of the checks, in an order in which they are safe to run."""
    return [*checks_before_standing(rig), Check("camera", ("camera", "urdf", "joints"), _check_camera)]


def checks_before_standing(rig: GoalieRig) -> list[Check]:
    """The checks that a goalie must pass before any joint has torque."""
    checks = [STOP_KEY]
    for role in rig.joints.present:
        settings = (f"joints.{role}.{name}" for name in ("name", "id", "sign", "rest"))
        checks.append(Check(role, ("bus.port", "urdf", *settings), partial(_check_joint, role)))
    checks.append(Check("offsets", ("bus.port", "joints"), _check_offsets))
    checks.append(Check("IMU", ("bus.port", "bus.tilt_signs"), _check_imu))
    return checks


def ask_to_move(role: str) -> str:
    """The request that the operator turn one joint by hand."""
    side, _, joint = role.partition("_")
    request = _MOVE_REQUESTS[role if role in _MOVE_REQUESTS else joint].format(side=side)
    return f"{request} by about {degrees(HAND_MOVE_ANGLE):.0f}°, with no other joint moving, and hold it there."


def ask_for_ball(spot: complex) -> str:
    """The request that the operator put the ball on a `spot`, in metres from the robot's mark."""
    aside = f"{1000 * spot.imag:.0f} mm to its left" if spot.imag else "straight ahead"
    return (
        f"Put the ball {1000 * spot.real:.0f} mm out from the robot and {aside}. The robot must be square on its mark."
    )


def _hand_moves(rig: GoalieRig) -> list[HandMove]:
    """A move for each joint that the robot has."""
    signs = Body(rig).signs  # from each role's direction to the URDF's
    return [
        HandMove(f"joints.{role}", ask_to_move(role), signs[JOINT_ROLES.index(role)] * HAND_MOVE_ANGLE)
        for role in rig.joints.present
    ]


def _check_joint(role: str, context: CheckContext[GoalieRig]) -> str:
    moves = _hand_moves(context.rig)
    index = list(context.rig.joints.present).index(role)
    if index == 0:
        context.operator.confirm(LAY_IT_DOWN)
    with poll_device(context.devices["bus"](), context.clock) as joints:
        before = joints.next_reading()
        context.operator.confirm(moves[index].request)
        check_moved(moves, index, changes_between(before, joints.next_reading()), proved=range(index))
    return "its servo has the right id and sign"


def _check_offsets(context: CheckContext[GoalieRig]) -> str:
    with poll_device(context.devices["bus"](), context.clock) as joints:
        context.operator.confirm(HOLD_REST_POSE)
        states = joints.next_reading()
    present = context.rig.joints.present
    errors = {role: state.angle - radians(present[role].rest) for role, state in zip(present, states, strict=True)}
    worst_role = max(errors, key=lambda role: abs(errors[role]))
    try:
        check_zero(f"joints.{worst_role}", errors[worst_role], OFFSET_TOLERANCE)
    except AsobiError as error:
        raise AsobiError(f"{error}, or run: asobi rig calibrate RIG offsets") from error
    return f"every joint reads within {abs(degrees(errors[worst_role])):.1f}° of its rest pose"


def _check_imu(context: CheckContext[GoalieRig]) -> str:
    with closing(context.devices["bus"]()) as bus:
        for axis, request in LEAN_REQUESTS.items():
            context.operator.confirm(request)
            bus.check_tilt()
            lean = getattr(bus.trunk, axis)
            if lean < LEAN_ANGLE / 2:
                raise AsobiError(f"it gives a {axis} of {degrees(lean):z.0f}°; check bus.tilt_signs and its mounting")
    return "its roll and pitch have the right signs"


def _check_camera(context: CheckContext[GoalieRig]) -> str:
    rig = context.rig
    radius = context.operator.measure(ASK_DIAMETER) / 2000  # from a diameter in mm to a radius in m
    check_ball_measurements(BALL_SPOTS[0].real, radius)
    motion_table = DecisionTask(1, {"rig": rig}).motion_table
    worst_error = 0.0
    with closing(GoalieRobot(rig, motion_table, context.devices, context.clock, context.operator)) as robot:
        for spot in BALL_SPOTS:
            robot.get_ready()
            robot.confirm_shot(ask_for_ball(spot))
            seen, _ = locate_ball(robot, rig.camera.lens, radius)
            pose = robot.camera_filter.pose()
            cosine = direction_to(seen, radius, pose) @ direction_to(spot, radius, pose)
            if abs(seen - spot) > POSITION_TOLERANCE or cosine < cos(DIRECTION_TOLERANCE):
                raise AsobiError(
                    f"it sees the ball {seen.real:.2f} m out and {seen.imag:z.2f} m to the left; correct camera.link, "
                    "camera.position and camera.turned, or run: asobi rig calibrate RIG camera"
                )
            worst_error = max(worst_error, abs(seen - spot))
    return f"it sees a ball within {1000 * worst_error:.0f} mm of where it lies"
