"""The checks that a goalie must pass. It stays limp until its joints and its IMU are proved, and then only stands.

For the emulated `rig` commands, this also has a robot with known errors, and somebody who moves it and shows it things.
"""

from contextlib import closing
from functools import lru_cache, partial
from itertools import cycle
from math import cos, degrees, radians, sin
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.motion_table import scenarios_without_shot
from asobi.envs.goalie.task import DecisionTask
from asobi.envs.task import Image
from asobi.hardware.commissioning.checks import STOP_KEY, Check, CheckContext
from asobi.hardware.commissioning.joint_checks import HandMove, changes_between, check_moved, check_zero
from asobi.hardware.commissioning.lens_calibration import (
    VIEW_INTERVAL,
)
from asobi.hardware.commissioning.polling import poll_device
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.robots.goalie.calibration import AT_REST, CALIPERS, check_spot, direction_to, locate_ball
from asobi.hardware.robots.goalie.emulation import GoalieEmulation
from asobi.hardware.robots.goalie.robot import STAND_IT_UP, GoalieRobot
from asobi.perception.camera.boards import CHESSBOARD_CORNERS
from asobi.perception.camera.lens import pixel_rays
from asobi.physics.humanoid import JOINT_ROLES, JOINTS
from asobi.rigs.goalie import GoalieRig

# All assumed.
MOVE = radians(25)  # of each joint, by hand
LEAN = radians(20)
OFFSET_TOLERANCE = radians(5)
SPOTS = (1.5 + 0j, 1.0 + 0.45j)  # m from the mark. The second shows a camera that is rolled, or too far forward.
SPOT_TOLERANCE = 0.1  # m on the floor, which is about a degree of an OP3's pitch
SIGHT_TOLERANCE = radians(2)  # between the lines of sight to the spot and to where the ball is seen

LAY_IT_DOWN = "Lay the limp robot on its back, with its limbs straight."
LEANS = {
    "pitch": f"Hold the limp robot still, and leaning forwards by about {degrees(LEAN):.0f}°.",
    "roll": f"Hold the limp robot still, and leaning to its own right by about {degrees(LEAN):.0f}°.",
}

# In the positive direction of each role. See `physics.humanoid.LIMB_AXES`.
_MOVES = {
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


def ask_to_move(role: str) -> str:
    side, _, part = role.partition("_")
    words = _MOVES[role if role in _MOVES else part].format(side=side)
    return f"{words} by about {degrees(MOVE):.0f}°, with no other joint moving, and hold it there."


def ask_for_ball(spot: complex) -> str:
    aside = f"{1000 * spot.imag:.0f} mm to its left" if spot.imag else "straight ahead"
    return (
        f"Put the ball {1000 * spot.real:.0f} mm out from the robot and {aside}. The robot must be square on its mark."
    )


def _check_joint(role: str, context: CheckContext[GoalieRig]) -> str:
    roles = list(context.rig.joints.present)
    signs = Body(context.rig).signs  # from each role's direction to the URDF's
    moves = [HandMove(f"joints.{one}", ask_to_move(one), signs[JOINT_ROLES.index(one)] * MOVE) for one in roles]
    index = roles.index(role)
    if index == 0:
        context.operator.confirm(LAY_IT_DOWN)
    with poll_device(context.devices["bus"](), context.clock) as joints:
        before = joints.next_reading()
        context.operator.confirm(moves[index].request)
        check_moved(moves, index, changes_between(before, joints.next_reading()), proved=range(index))
    return "its servo has the right id and sign"


def _check_offsets(context: CheckContext[GoalieRig]) -> str:
    with poll_device(context.devices["bus"](), context.clock) as joints:
        context.operator.confirm(AT_REST)
        states = joints.next_reading()
    present = context.rig.joints.present
    errors = {role: state.angle - radians(present[role].rest) for role, state in zip(present, states, strict=True)}
    worst = max(errors, key=lambda role: abs(errors[role]))
    try:
        check_zero(f"joints.{worst}", errors[worst], OFFSET_TOLERANCE)
    except AsobiError as error:
        raise AsobiError(f"{error}, or run: asobi rig calibrate RIG offsets") from error
    return f"every joint reads within {abs(degrees(errors[worst])):.1f}° of its rest pose"


def _check_imu(context: CheckContext[GoalieRig]) -> str:
    with closing(context.devices["bus"]()) as bus:
        for angle, request in LEANS.items():
            context.operator.confirm(request)
            bus.check_tilt()
            if (lean := getattr(bus.trunk, angle)) < LEAN / 2:
                raise AsobiError(f"it gives a {angle} of {degrees(lean):z.0f}°; check bus.tilt_signs and its mounting")
    return "its roll and pitch have the right signs"


def _check_camera(context: CheckContext[GoalieRig]) -> str:
    rig = context.rig
    radius = context.operator.measure(CALIPERS) / 2000
    check_spot(SPOTS[0].real, radius)
    rehearsal = DecisionTask(1, {"rig": rig}).motion_table
    worst = 0.0
    with closing(GoalieRobot(rig, rehearsal, context.devices, context.clock, context.operator)) as robot:
        for spot in SPOTS:
            robot.get_ready()
            robot.take_guard(ask_for_ball(spot))
            seen, _ = locate_ball(robot, rig.camera.lens, radius)
            sighted, true = (direction_to(place, radius, robot.gaze.camera()) for place in (seen, spot))
            if abs(seen - spot) > SPOT_TOLERANCE or sighted @ true < cos(SIGHT_TOLERANCE):
                raise AsobiError(
                    f"it sees the ball {seen.real:.2f} m out and {seen.imag:z.2f} m to the left; correct camera.link, "
                    "camera.position and camera.turned, or run: asobi rig calibrate RIG camera"
                )
            worst = max(worst, abs(seen - spot))
    return f"it sees a ball within {1000 * worst:.0f} mm of where it lies"


def checks_before_standing(rig: GoalieRig) -> list[Check]:
    """Those that a goalie must pass before any joint has torque."""
    checks = [STOP_KEY]
    for role in rig.joints.present:
        settings = (f"joints.{role}.{name}" for name in ("name", "id", "sign", "rest"))
        checks.append(Check(role, ("bus.port", "urdf", *settings), partial(_check_joint, role)))
    checks.append(Check("offsets", ("bus.port", "joints"), _check_offsets))
    checks.append(Check("IMU", ("bus.port", "bus.tilt_signs"), _check_imu))
    return checks


def goalie_checks(rig: GoalieRig) -> list[Check]:
    return [*checks_before_standing(rig), Check("camera", ("camera", "urdf", "joints"), _check_camera)]


SPOT = 1.5  # m out from the goal line, for the ball
# By how much the emulated robot differs from its rig.
OFFSET_ERRORS = (2.0, -3.0, 1.0)  # degrees, for one joint after another
FOCAL_ERROR, CENTRE_ERROR, K1_ERROR = 1.03, (4.0, -3.0), 0.05  # a factor, pixels, and k1
AIM_ERROR = (0.0, 1.2, -0.8)  # degrees of roll, pitch and yaw

_SQUARE = 32  # pixels in the board's own picture
_FILLS, _TILT, _STRAY = 0.5, 0.5, 0.4  # of the view's height; rad; of the way from the middle to the edge


def miscalibrated(rig: GoalieRig, part: str) -> GoalieRig:
    camera = rig.camera
    joints = zip(rig.joints.present.items(), cycle(OFFSET_ERRORS))
    errors: dict[str, Any] = {"joints": {role: {"offset": joint.offset + error} for (role, joint), error in joints}}
    if part == "camera":
        lens = {
            "focal_length": np.multiply(camera.focal_length, FOCAL_ERROR),
            "centre": np.add(camera.centre, CENTRE_ERROR),
            "distortion": np.add(camera.distortion, (K1_ERROR, 0, 0, 0, 0)),
            "turned": np.add(camera.turned, AIM_ERROR),
        }
        errors = {"camera": {name: values.tolist() for name, values in lens.items()}}
    return GoalieRig.check(merged(rig.model_dump(), errors))


def place_ball(emulation: GoalieEmulation, spot: complex) -> None:
    scenarios = scenarios_without_shot(emulation.rig, 1)
    scenarios["shot"]["start"] = spot
    emulation.load_scenario(scenarios, Key.zeros(1)[0])
    emulation.watch()


def goalie_script(emulation: GoalieEmulation, ball_radius: float) -> Script:
    """For commissioning. Each joint is moved by its role, as a person does who knows nothing of ids and signs."""

    def move(role: str) -> None:
        with emulation.paused():
            emulation.simulated_robot.state["angles"][JOINT_ROLES.index(role)] += MOVE

    def lean(axis: str) -> None:
        with emulation.paused():
            turn = Rotation.from_euler(axis, LEAN)
            emulation.simulated_robot.state["trunk"]["quaternion"] = turn.as_quat(scalar_first=True)

    def hold_straight() -> None:
        emulation.stand_up(np.zeros(JOINTS))
        with emulation.paused():
            emulation.simulated_robot.state["trunk"]["quaternion"] = (1, 0, 0, 0)

    return {
        **{ask_to_move(role): partial(move, role) for role in JOINT_ROLES},
        **{ask_for_ball(spot): partial(place_ball, emulation, spot) for spot in SPOTS},
        LAY_IT_DOWN: hold_straight,
        AT_REST: hold_straight,
        LEANS["pitch"]: partial(lean, "y"),
        LEANS["roll"]: partial(lean, "x"),
        CALIPERS: lambda: 2000 * ball_radius,
        STAND_IT_UP: emulation.stand_up,
    }


def wave_board(emulation: GoalieEmulation) -> None:
    lens = emulation.simulated_robot.scene.body.rig.camera.lens
    squares = np.add(CHESSBOARD_CORNERS, 1)
    directions = pixel_rays(np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1), lens)
    chequers = np.pad(np.indices(squares[::-1].tolist()).sum(axis=0) % 2, 1, constant_values=1)
    board = cv2.blur((30 + 200 * chequers).astype(np.uint8).repeat(_SQUARE, 0).repeat(_SQUARE, 1), (5, 5))
    away = squares[1] * lens.fy / (_FILLS * lens.height)  # in squares

    @lru_cache(maxsize=1)
    def picture(pose: int) -> Image:
        stray = _STRAY * lens.width / lens.fx * cos(pose) / 2, _STRAY * lens.height / lens.fy * sin(pose) / 2
        turn = Rotation.from_rotvec((0, _TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose))).as_matrix()
        eye = -away * np.array([1, *stray]) @ turn
        (depth, *across) = np.moveaxis(directions @ turn, -1, 0)
        column, row = (
            (size / 2 - _SQUARE * (start - eye[0] * way / depth)).astype(np.float32)
            for size, start, way in zip(board.shape[::-1], eye[1:], across, strict=True)
        )
        grey = cv2.remap(board, column, row, cv2.INTER_LINEAR, borderValue=(128,))
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)

    emulation.shows = lambda time: picture(int(time / VIEW_INTERVAL))
