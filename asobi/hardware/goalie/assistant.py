"""For the emulated `rig` commands: a robot with known errors, and somebody who moves it and shows it things."""

from functools import lru_cache, partial
from itertools import cycle
from math import cos, sin
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.envs.goalie.motion_table import no_shot
from asobi.envs.task import Image
from asobi.hardware.goalie import commissioning
from asobi.hardware.goalie.calibration import AT_REST, CALIPERS
from asobi.hardware.goalie.emulation import Emulation
from asobi.hardware.goalie.robot import STAND_IT_UP
from asobi.hardware.lenses import INTERVAL
from asobi.hardware.scripted_operator import Script
from asobi.perception.camera.boards import CHESS_CORNERS
from asobi.perception.camera.lens import rays
from asobi.physics.humanoid import JOINTS, ROLES
from asobi.rigs.goalie import GoalieRig

SPOT = 1.5  # m out from the goal line, for the ball
# By how much the emulated robot differs from its rig.
OFFSET_ERRORS = (2.0, -3.0, 1.0)  # degrees, for one joint after another
FOCAL_ERROR, CENTRE_ERROR, K1_ERROR = 1.03, (4.0, -3.0), 0.05  # a factor, pixels, and k1
AIM_ERROR = (0.0, 1.2, -0.8)  # degrees of roll, pitch and yaw

_SQUARE = 32  # pixels in the board's own picture
_FILLS, _TILT, _STRAY = 0.5, 0.5, 0.4  # of the view's height; rad; of the way from the middle to the edge


def miscalibrated(rig: GoalieRig, part: str) -> GoalieRig:
    camera, joints = rig.camera, zip(rig.joints.present.items(), cycle(OFFSET_ERRORS))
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


def place_ball(emulation: Emulation, spot: complex) -> None:
    scenarios = no_shot(emulation.rig, 1)
    scenarios["shot"]["start"] = spot
    emulation.stage(scenarios, Key.zeros(1)[0])
    emulation.watch()


def operator_script(emulation: Emulation, ball_radius: float) -> Script:
    """For commissioning. Each joint is moved by its role, as a person does who knows nothing of ids and signs."""

    def move(role: str) -> None:
        with emulation.paused():
            emulation.puppet.state["angles"][ROLES.index(role)] += commissioning.MOVE

    def lean(axis: str) -> None:
        with emulation.paused():
            turn = Rotation.from_euler(axis, commissioning.LEAN)
            emulation.puppet.state["trunk"]["turn"] = turn.as_quat(scalar_first=True)

    def hold_straight() -> None:
        emulation.stand_up(np.zeros(JOINTS))
        with emulation.paused():
            emulation.puppet.state["trunk"]["turn"] = (1, 0, 0, 0)

    return {
        **{commissioning.ask_to_move(role): partial(move, role) for role in ROLES},
        **{commissioning.ask_for_ball(spot): partial(place_ball, emulation, spot) for spot in commissioning.SPOTS},
        commissioning.LAY_IT_DOWN: hold_straight,
        AT_REST: hold_straight,
        commissioning.LEANS["pitch"]: partial(lean, "y"),
        commissioning.LEANS["roll"]: partial(lean, "x"),
        CALIPERS: lambda: 2000 * ball_radius,
        STAND_IT_UP: emulation.stand_up,
    }


def wave_board(emulation: Emulation) -> None:
    lens, squares = emulation.puppet.scene.body.rig.camera.lens, np.add(CHESS_CORNERS, 1)
    directions = rays(np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1), lens)
    chequers = np.pad(np.indices(squares[::-1].tolist()).sum(axis=0) % 2, 1, constant_values=1)
    board = cv2.blur((30 + 200 * chequers).astype(np.uint8).repeat(_SQUARE, 0).repeat(_SQUARE, 1), (5, 5))
    away = squares[1] * lens.fy / (_FILLS * lens.height)  # in squares

    @lru_cache(maxsize=1)
    def picture(pose: int) -> Image:
        stray = _STRAY * lens.width / lens.fx * cos(pose) / 2, _STRAY * lens.height / lens.fy * sin(pose) / 2
        turn = Rotation.from_rotvec((0, _TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose))).as_matrix()
        eye, (depth, *across) = -away * np.array([1, *stray]) @ turn, np.moveaxis(directions @ turn, -1, 0)
        column, row = (
            (size / 2 - _SQUARE * (start - eye[0] * way / depth)).astype(np.float32)
            for size, start, way in zip(board.shape[::-1], eye[1:], across, strict=True)
        )
        grey = cv2.remap(board, column, row, cv2.INTER_LINEAR, borderValue=(128,))
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)

    emulation.shows = lambda time: picture(int(time / INTERVAL))
