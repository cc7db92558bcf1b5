"""For the emulated `rig` commands: cameras with known errors, and somebody who shows them the board and the ball."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import cos, radians, sin, tau
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.options import merged
from asobi.envs.pingpong.scene import backdrop
from asobi.envs.pingpong.state import CAMERAS
from asobi.envs.rendering.camera_noise import Sensor
from asobi.envs.task import Image
from asobi.hardware.lenses import INTERVAL, show_it
from asobi.hardware.pingpong import commissioning, racket_frame
from asobi.hardware.pingpong.cameras import CHARUCO, WALK, WAVE_IT
from asobi.hardware.pingpong.emulation import Emulation
from asobi.hardware.pingpong.survey import CORNERS, board_middle, lay_it
from asobi.hardware.scripted_operator import Script
from asobi.perception.camera.boards import SQUARES, charuco_picture
from asobi.perception.camera.lens import project
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import FixedCamera, PingPongRig

Placed = tuple[float, float, float, float, float, float]
"""The board's middle in metres, and the rotation vector from lying on the table with its top towards the player."""

# By how much an emulated camera differs from its rig, in what is being calibrated.
LENS_ERRORS = {"focal_length": (25.0, 25.0), "centre": (8.0, -6.0), "distortion": (0.03, 0, 0, 0, 0)}
PLACE_ERRORS = {"position": (0.05, -0.08, 0.06), "turned": (1.0, -1.5, 2.0)}
LATENCY_ERROR = 0.007  # s, of right

_SQUARE, _FINE = 48, 3  # pixels in the board's own picture; and rays to a pixel each way, for a board that is far off
_FILLS, _TILT, _STRAY = 0.45, 0.5, 0.6  # of the view's height; rad; of the way from the middle to the edge
_HELD, _SWING = (0.0, -1.0, 0.5), 0.15  # m, where it is waved and how far either way
_FACING = Rotation.from_matrix([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])  # a camera, in its frame


def miscalibrated(rig: PingPongRig, part: str) -> PingPongRig:
    parts: dict[str, Any] = {
        "table": dict.fromkeys(CAMERAS, PLACE_ERRORS),
        "clock": {"right": {"latency": LATENCY_ERROR}},
    }
    settings = rig.model_dump()
    for name, errors in parts.get(part, {part: LENS_ERRORS}).items():
        wrong = {setting: np.add(settings[name][setting], error).tolist() for setting, error in errors.items()}
        settings = merged(settings, {name: wrong})
    return PingPongRig.check(settings)


@lru_cache(maxsize=len(CAMERAS))
def picture(camera: FixedCamera, square: float, placed: Placed) -> Image:
    """With no noise. Nothing hides the board."""
    image, directions, _ = backdrop(camera)
    middle, turn, half = np.array(placed[:3]), Rotation.from_rotvec(placed[3:]).as_matrix(), np.divide(SQUARES, 2)
    outline = [middle + square * turn[:, :2] @ (half * (x, y)) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    pixels = np.array([project(point, camera.lens, camera.pose)[0] for point in outline])
    box = np.s_[
        tuple(slice(max(int(one.min()) - 3, 0), max(int(one.max()) + 4, 0)) for one in (pixels.imag, pixels.real))
    ]
    image = image.copy()
    if not (patch := image[box]).size:
        return image
    fine = _FINE if np.ptp(pixels.imag) < SQUARES[1] * _SQUARE else 1
    eye, ways = (camera.position - middle) @ turn / square, directions[box] @ turn.astype(np.float32)
    places = (eye[:2] - eye[2] * ways[..., :2] / ways[..., 2:]) * (1, -1) + half
    where = cv2.resize((_SQUARE * places - 0.5).astype(np.float32), None, fx=fine, fy=fine)
    ink = cv2.blur(cv2.convertScaleAbs(charuco_picture(_SQUARE), alpha=0.7, beta=25), (3, 3))
    drawn = cv2.resize(patch, None, fx=fine, fy=fine, interpolation=cv2.INTER_NEAREST)
    cv2.remap(cv2.merge([ink] * 3), where, None, cv2.INTER_LINEAR, drawn, cv2.BORDER_TRANSPARENT)
    image[box] = cv2.resize(drawn, patch.shape[1::-1], interpolation=cv2.INTER_AREA)
    return image


class Assistant:
    """`rig` is the true one."""

    def __init__(self, rig: PingPongRig, emulation: Emulation) -> None:
        self._rig, self._emulation, self._sensor = rig, emulation, Sensor(1.0, seed=0)

    def script(self) -> Script:
        emulation = self._emulation
        return {
            **{lay_it(corner): partial(self._lay, corner) for corner in CORNERS},
            **{show_it(CHARUCO, name): partial(self._show, self._posed) for name in CAMERAS},
            WAVE_IT: partial(self._show, _waved, WALK),
            racket_frame.FACE_UP: self._turn_racket_up,
            racket_frame.FIX_THE_BALL: partial(emulation.hold, racket_frame.ball_on),
            commissioning.OPEN_THE_GUARD: partial(setattr, emulation.guard, "closed", False),
            commissioning.CLOSE_THE_GUARD: partial(setattr, emulation.guard, "closed", True),
            commissioning.FACES_RIGHT: lambda: emulation.racket(emulation.clock.now()).yaw > 0,
        }

    def _lay(self, corner: str) -> None:
        x, y, z = board_middle(self._rig.board, corner).tolist()
        self._show(lambda camera, time: (x, y, z, 0.0, 0.0, tau / 2 * (x > 0)))

    def _turn_racket_up(self) -> None:
        bat = self._rig.racket
        middle = Vec(*np.mean([bat.x, bat.y, bat.z], axis=1).tolist())
        self._emulation.put_racket(Racket(middle, ZERO, 0.0, radians(bat.max_tilt)))
        self._emulation.hold(lambda racket: None)

    def _show(self, place: Callable[[FixedCamera, float], Placed], wait: float = 0.0) -> None:
        start = self._emulation.clock.now() + 0.9 * wait

        def shows(name: str, time: float) -> Image | None:
            camera = getattr(self._rig, name)
            if wait and time < start:
                return None
            return self._sensor.add_noise(picture(camera, self._rig.board.square, place(camera, time)).copy())

        self._emulation.shows = shows

    def _posed(self, camera: FixedCamera, time: float) -> Placed:
        pose, lens = int(time / INTERVAL), camera.lens
        away = SQUARES[1] * self._rig.board.square * lens.fy / (_FILLS * lens.height)
        stray = _STRAY * (0.4, 1.0, 0.8)[pose % 3] / 2
        own = away * np.array([1, stray * lens.width / lens.fx * cos(pose), stray * lens.height / lens.fy * sin(pose)])
        tilt = Rotation.from_rotvec((_TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose), 0))
        turn = Rotation.from_matrix(camera.pose[:3, :3]) * _FACING * tilt
        return (*(camera.position + camera.pose[:3, :3] @ own).tolist(), *turn.as_rotvec().tolist())


def _waved(camera: FixedCamera, time: float) -> Placed:
    x, y, z = _HELD
    return x, y, z + _SWING * sin(tau * time), tau / 4, 0.0, 0.0
