"""What the goalie's emulated `asobi rig` commands need: a robot with known errors, and an operator's actions."""

from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import cycle
from math import cos, sin

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from asobi.core.options import merged
from asobi.core.random_streams import Key
from asobi.envs.goalie.motion_table import scenarios_without_shot
from asobi.envs.task import Image
from asobi.hardware.commissioning.lens_calibration import VIEW_INTERVAL
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.robots.goalie.calibration import ASK_DIAMETER, HOLD_REST_POSE
from asobi.hardware.robots.goalie.commissioning import (
    BALL_SPOTS,
    HAND_MOVE_ANGLE,
    LAY_IT_DOWN,
    LEAN_ANGLE,
    LEAN_REQUESTS,
    ask_for_ball,
    ask_to_move,
)
from asobi.hardware.robots.goalie.emulation import GoalieEmulation
from asobi.hardware.robots.goalie.robot import STAND_IT_UP
from asobi.perception.camera.boards import CHESSBOARD_CORNERS
from asobi.perception.camera.lens import pixel_rays
from asobi.physics.humanoid import JOINT_ROLES, JOINTS
from asobi.rigs.goalie import GoalieRig

BALL_DISTANCE = 1.5  # m out from the goal line, where the emulated operator puts the ball

# By how much the emulated robot differs from its rig.
OFFSET_ERRORS = (2.0, -3.0, 1.0)  # degrees, for one joint after another
FOCAL_LENGTH_FACTOR = 1.03
CENTRE_ERROR = (4.0, -3.0)  # pixels
K1_ERROR = 0.05  # of the first radial distortion coefficient
AIM_ERROR = (0.0, 1.2, -0.8)  # degrees of roll, pitch and yaw

# How the chessboard is drawn and held.
_SQUARE_PIXELS = 32  # the side of a square in the board's texture
_HEIGHT_FRACTION = 0.5  # of the view's height that the board fills
_TILT = 0.5  # rad
_TILT_STEP = 2.4  # rad by which the tilt's axis turns from one view to the next
_OFF_CENTRE = 0.4  # of the way from the middle of the view to its edge


def miscalibrated(rig: GoalieRig, part: str) -> GoalieRig:
    """The rig with known errors in the `part` to calibrate, which is `camera` or `offsets`."""
    changes: Mapping[str, object]
    if part == "camera":
        camera = rig.camera
        settings = {
            "focal_length": np.multiply(camera.focal_length, FOCAL_LENGTH_FACTOR),
            "centre": np.add(camera.centre, CENTRE_ERROR),
            "distortion": np.add(camera.distortion, (K1_ERROR, 0, 0, 0, 0)),
            "turned": np.add(camera.turned, AIM_ERROR),
        }
        changes = {"camera": {name: values.tolist() for name, values in settings.items()}}
    else:
        joints = zip(rig.joints.present.items(), cycle(OFFSET_ERRORS))
        changes = {"joints": {role: {"offset": joint.offset + error} for (role, joint), error in joints}}
    return GoalieRig.check(merged(rig.model_dump(), changes))


def place_ball(emulation: GoalieEmulation, spot: complex) -> None:
    """Show the camera a still ball on a `spot`, in metres from the robot's mark."""
    scenarios = scenarios_without_shot(emulation.rig, 1)
    scenarios["shot"]["start"] = spot
    emulation.load_scenario(scenarios, Key.zeros(1)[0])
    emulation.show_scene()


def goalie_script(emulation: GoalieEmulation, ball_radius: float) -> Script:
    """What the operator of a rehearsal does for `goalie_checks`.

    Each joint is moved by its role, as it is by a person who knows nothing of the servos' ids and signs.
    """

    def move(role: str) -> None:
        with emulation.paused():
            emulation.simulated_robot.state["angles"][JOINT_ROLES.index(role)] += HAND_MOVE_ANGLE

    def lean(axis: str) -> None:
        with emulation.paused():
            rotation = Rotation.from_euler(axis, LEAN_ANGLE)
            emulation.simulated_robot.state["trunk"]["quaternion"] = rotation.as_quat(scalar_first=True)

    def hold_straight() -> None:
        emulation.stand_up(np.zeros(JOINTS))
        with emulation.paused():
            emulation.simulated_robot.state["trunk"]["quaternion"] = (1, 0, 0, 0)

    return {
        **{ask_to_move(role): partial(move, role) for role in JOINT_ROLES},
        **{ask_for_ball(spot): partial(place_ball, emulation, spot) for spot in BALL_SPOTS},
        LAY_IT_DOWN: hold_straight,
        HOLD_REST_POSE: hold_straight,
        LEAN_REQUESTS["pitch"]: partial(lean, "y"),
        LEAN_REQUESTS["roll"]: partial(lean, "x"),
        ASK_DIAMETER: lambda: 2000 * ball_radius,
        STAND_IT_UP: emulation.stand_up,
    }


def show_chessboard(emulation: GoalieEmulation) -> None:
    """Show the camera a chessboard, in a new pose every `VIEW_INTERVAL`."""
    lens = emulation.simulated_robot.scene.body.rig.camera.lens
    columns, rows = np.add(CHESSBOARD_CORNERS, 1).tolist()
    texture = _chessboard_texture(columns, rows)
    texture_height, texture_width = texture.shape
    pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1)
    rays = pixel_rays(pixels, lens)
    distance = rows * lens.fy / (_HEIGHT_FRACTION * lens.height)  # in squares

    @lru_cache(maxsize=1)
    def render(view: int) -> Image:
        """Trace each pixel's ray to the board, in the board's frame. Its x axis is the board's normal."""
        sideways = _OFF_CENTRE * lens.width / lens.fx * cos(view) / 2
        upwards = _OFF_CENTRE * lens.height / lens.fy * sin(view) / 2
        tilt = Rotation.from_rotvec((0, _TILT * sin(_TILT_STEP * view), _TILT * cos(_TILT_STEP * view))).as_matrix()
        camera_x, camera_y, camera_z = -distance * np.array([1, sideways, upwards]) @ tilt
        ray_x, ray_y, ray_z = np.moveaxis(rays @ tilt, -1, 0)
        column = (texture_width / 2 - _SQUARE_PIXELS * (camera_y - camera_x * ray_y / ray_x)).astype(np.float32)
        row = (texture_height / 2 - _SQUARE_PIXELS * (camera_z - camera_x * ray_z / ray_x)).astype(np.float32)
        grey = cv2.remap(texture, column, row, cv2.INTER_LINEAR, borderValue=(128,))
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)

    emulation.render_frame = lambda time: render(int(time / VIEW_INTERVAL))


def _chessboard_texture(columns: int, rows: int) -> NDArray[np.uint8]:
    """A slightly blurred grey image of a board with so many squares, and a white border that is one square wide."""
    is_white = np.pad(np.indices([rows, columns]).sum(axis=0) % 2, 1, constant_values=1)
    brightness = (30 + 200 * is_white).astype(np.uint8)
    return np.asarray(cv2.blur(brightness.repeat(_SQUARE_PIXELS, 0).repeat(_SQUARE_PIXELS, 1), (5, 5)), np.uint8)
