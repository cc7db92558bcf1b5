"""What ping-pong's emulated `asobi rig` commands need: cameras with known errors, and an operator's actions."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import cos, radians, sin, tau

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from asobi.core.options import merged
from asobi.envs.pingpong.render_3d import camera_background
from asobi.envs.pingpong.state import CAMERAS
from asobi.envs.rendering.camera_noise import CameraNoise
from asobi.envs.task import Image
from asobi.hardware.commissioning.lens_calibration import VIEW_INTERVAL, ask_to_show
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.robots.pingpong.commissioning import CLOSE_THE_GUARD, FACES_RIGHT, OPEN_THE_GUARD
from asobi.hardware.robots.pingpong.emulation import PingPongEmulation
from asobi.hardware.robots.pingpong.extrinsics import (
    CHARUCO,
    TABLE_CORNERS,
    WALKING_TIME,
    WAVE_THE_BOARD,
    ask_to_lay_board,
    board_middle,
)
from asobi.hardware.robots.pingpong.racket_calibration import FIX_THE_BALL, TURN_FACE_UP, fixed_ball_position
from asobi.perception.camera.boards import CHARUCO_SQUARES, charuco_image
from asobi.perception.camera.lens import project
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import FixedCamera, PingPongRig

# By how much an emulated camera differs from its rig, in what is being calibrated.
LENS_ERRORS = {"focal_length": (25.0, 25.0), "centre": (8.0, -6.0), "distortion": (0.03, 0, 0, 0, 0)}
POSE_ERRORS = {"position": (0.05, -0.08, 0.06), "turned": (1.0, -1.5, 2.0)}
LATENCY_ERROR = 0.007  # s, of the right camera

# How the board is drawn.
_SQUARE_PIXELS = 48  # the side of a square in the board's texture
_SUPERSAMPLING = 3  # rays to a pixel in each direction, for a board that is far off

# How the board is held for the calibration of a lens.
_HEIGHT_FRACTION = 0.45  # of the view's height that it fills
_TILT = 0.5  # rad
_TILT_STEP = 2.4  # rad by which the tilt's axis turns from one view to the next
_OFF_CENTRE = 0.6  # of the way from the middle of the view to its edge, at most
_OFF_CENTRE_FACTORS = (0.4, 1.0, 0.8)  # for one view after another
_FACING_CAMERA = Rotation.from_matrix([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])  # in that camera's frame

# How it is waved for the calibration of the clocks.
_WAVING_CENTRE = (0.0, -1.0, 0.5)  # m
_WAVING_AMPLITUDE = 0.15  # m

BoardPose = tuple[float, float, float, float, float, float]
"""The board's middle in metres, and the rotation vector from lying on the table with its top towards the player."""


def miscalibrated(rig: PingPongRig, part: str) -> PingPongRig:
    """The rig with known errors in the `part` to calibrate, which is `table`, `clock` or a camera's name."""
    errors_by_camera: Mapping[str, Mapping[str, ArrayLike]]
    if part == "table":
        errors_by_camera = dict.fromkeys(CAMERAS, POSE_ERRORS)
    elif part == "clock":
        errors_by_camera = {"right": {"latency": LATENCY_ERROR}}
    else:
        errors_by_camera = {part: LENS_ERRORS}
    settings = rig.model_dump()
    for name, errors in errors_by_camera.items():
        changes = {setting: np.add(settings[name][setting], error).tolist() for setting, error in errors.items()}
        settings = merged(settings, {name: changes})
    return PingPongRig.check(settings)


class EmulatedOperator:
    """Shows the cameras a board and a ball, and works the guard, as the checks and calibrations ask."""

    def __init__(self, true_rig: PingPongRig, emulation: PingPongEmulation) -> None:
        self._rig = true_rig
        self._emulation = emulation
        self._noise = CameraNoise(1.0, seed=0)

    def script(self) -> Script:
        emulation = self._emulation
        return {
            **{ask_to_lay_board(corner): partial(self._lay_board, corner) for corner in TABLE_CORNERS},
            **{ask_to_show(CHARUCO, name): partial(self._show_board, self._pose_for_lens) for name in CAMERAS},
            WAVE_THE_BOARD: partial(self._show_board, _waving_pose, WALKING_TIME),
            TURN_FACE_UP: self._turn_racket_up,
            FIX_THE_BALL: partial(emulation.show_racket, fixed_ball_position),
            OPEN_THE_GUARD: partial(setattr, emulation.guard, "closed", False),
            CLOSE_THE_GUARD: partial(setattr, emulation.guard, "closed", True),
            FACES_RIGHT: lambda: emulation.racket(emulation.clock.now()).yaw > 0,
        }

    def _lay_board(self, corner: str) -> None:
        """Lay the board in a corner. On the right it lies the other way round, which the fit must allow for."""
        x, y, z = board_middle(self._rig.board, corner).tolist()
        turn = tau / 2 if x > 0 else 0.0
        self._show_board(lambda camera, time: (x, y, z, 0.0, 0.0, turn))

    def _turn_racket_up(self) -> None:
        settings = self._rig.racket
        middle = Vec(*np.mean([settings.x, settings.y, settings.z], axis=1).tolist())
        self._emulation.place_racket(Racket(middle, ZERO, 0.0, radians(settings.max_tilt)))
        self._emulation.show_racket(lambda racket: None)

    def _show_board(self, pose_at: Callable[[FixedCamera, float], BoardPose], wait: float = 0.0) -> None:
        """Show each camera the board in `pose_at(camera, time)`, from a little before `wait` seconds have passed."""
        start = self._emulation.clock.now() + 0.9 * wait

        def render_frame(name: str, time: float) -> Image | None:
            camera = getattr(self._rig, name)
            if wait and time < start:
                return None
            image = render_board(camera, self._rig.board.square, pose_at(camera, time))
            return self._noise.add_noise(image.copy())

        self._emulation.render_frame = render_frame

    def _pose_for_lens(self, camera: FixedCamera, time: float) -> BoardPose:
        """A pose in front of the camera, which changes every `VIEW_INTERVAL`."""
        view = int(time / VIEW_INTERVAL)
        lens = camera.lens
        distance = CHARUCO_SQUARES[1] * self._rig.board.square * lens.fy / (_HEIGHT_FRACTION * lens.height)
        off_centre = _OFF_CENTRE * _OFF_CENTRE_FACTORS[view % len(_OFF_CENTRE_FACTORS)] / 2
        sideways = off_centre * lens.width / lens.fx * cos(view)
        upwards = off_centre * lens.height / lens.fy * sin(view)
        middle = camera.position + camera.pose[:3, :3] @ (distance * np.array([1, sideways, upwards]))
        tilt = Rotation.from_rotvec((_TILT * sin(_TILT_STEP * view), _TILT * cos(_TILT_STEP * view), 0))
        rotation = Rotation.from_matrix(camera.pose[:3, :3]) * _FACING_CAMERA * tilt
        return (*middle.tolist(), *rotation.as_rotvec().tolist())


def _waving_pose(camera: FixedCamera, time: float) -> BoardPose:
    """The board is upright, and goes up and down once a second."""
    x, y, z = _WAVING_CENTRE
    return x, y, z + _WAVING_AMPLITUDE * sin(tau * time), tau / 4, 0.0, 0.0


@lru_cache(maxsize=len(CAMERAS))
def render_board(camera: FixedCamera, square: float, pose: BoardPose) -> Image:
    """The camera's image of a board whose squares are `square` metres wide. It has no noise, and nothing hides it."""
    background, rays, _ = camera_background(camera)
    middle = np.array(pose[:3])
    rotation = Rotation.from_rotvec(pose[3:]).as_matrix()
    half_size = np.divide(CHARUCO_SQUARES, 2)  # in squares
    outline = [middle + square * rotation[:, :2] @ (half_size * (x, y)) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    pixels = np.array([project(point, camera.lens, camera.pose)[0] for point in outline])
    box = _padded_range(pixels.imag), _padded_range(pixels.real)
    image = background.copy()
    patch = image[box]
    if not patch.size:
        return image

    # Trace each pixel's ray to the board, in the board's frame and in units of a square.
    origin = (camera.position - middle) @ rotation / square
    directions = rays[box] @ rotation.astype(np.float32)
    on_board = (origin[:2] - origin[2] * directions[..., :2] / directions[..., 2:]) * (1, -1) + half_size

    scale = _SUPERSAMPLING if np.ptp(pixels.imag) < CHARUCO_SQUARES[1] * _SQUARE_PIXELS else 1
    texture_map = cv2.resize((_SQUARE_PIXELS * on_board - 0.5).astype(np.float32), None, fx=scale, fy=scale)
    texture = cv2.blur(cv2.convertScaleAbs(charuco_image(_SQUARE_PIXELS), alpha=0.7, beta=25), (3, 3))
    enlarged = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    cv2.remap(cv2.merge([texture] * 3), texture_map, None, cv2.INTER_LINEAR, enlarged, cv2.BORDER_TRANSPARENT)
    height, width, _ = patch.shape
    image[box] = cv2.resize(enlarged, (width, height), interpolation=cv2.INTER_AREA)
    return image


def _padded_range(coordinates: NDArray[np.float64]) -> slice:
    """The rows or the columns that hold these pixel coordinates, and three more on each side."""
    return slice(max(int(coordinates.min()) - 3, 0), max(int(coordinates.max()) + 4, 0))
