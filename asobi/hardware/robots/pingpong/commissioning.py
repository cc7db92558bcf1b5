"""The checks that the ping-pong robot must pass, and what it may then do.

For the emulated `rig` commands, it also has cameras with known errors, and somebody who shows them a board and ball.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from math import cos, degrees, dist, radians, sin, tau
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.envs.pingpong.render_3d import camera_background
from asobi.envs.pingpong.state import CAMERAS, STEREO_CAMERAS
from asobi.envs.rendering.camera_noise import CameraNoise
from asobi.envs.task import Image
from asobi.hardware.commissioning.checks import STOP_KEY, Check, CheckContext, Results
from asobi.hardware.commissioning.lens_calibration import VIEW_INTERVAL, ask_to_show
from asobi.hardware.commissioning.polling import poll_device
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.robots.pingpong import extrinsics, racket_calibration
from asobi.hardware.robots.pingpong.emulation import PingPongEmulation
from asobi.hardware.robots.pingpong.extrinsics import CHARUCO, CORNERS, WALK, WAVE_IT, board_middle, lay_it
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.safety.limits import REDUCED_SPEED, Limits
from asobi.perception.camera.boards import CHARUCO_SQUARES, charuco_image
from asobi.perception.camera.lens import project
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import FixedCamera, PingPongRig

# All assumed.
CAMERA_SHIFT, CAMERA_TURN = 0.02, 0.5  # m and degrees by which a camera may be from where the rig has it
YAW = radians(30)

OPEN_THE_GUARD = "Open the guard, and leave it open."
CLOSE_THE_GUARD = "Close the guard."
FACES_RIGHT = "Has the racket's face turned towards the robot's right?"


def pingpong_limits(rig: PingPongRig, results: Results) -> Limits:
    """The robot senses nobody, so something else must tell it that they are clear."""
    if rig.guard.fitted or rig.safety.hold_to_run:
        return Limits()
    reason = f"The rig has neither a guard nor safety.hold_to_run, so the racket keeps to {REDUCED_SPEED} m/s."
    return Limits(speed=REDUCED_SPEED, reasons=(reason,))


def _check_guard(context: CheckContext[PingPongRig]) -> str:
    with poll_device(context.devices["guard"](), context.clock) as guard:
        context.operator.confirm(OPEN_THE_GUARD)
        if guard.next_reading():
            raise AsobiError("it says that it is closed while it is open; guard.topic must be true only when closed")
        context.operator.confirm(CLOSE_THE_GUARD)
        if not guard.next_reading():
            raise AsobiError("it says that it is open while it is closed")
    return "it tells open from closed"


def _check_cameras(context: CheckContext[PingPongRig]) -> str:
    rig = context.rig
    with ExitStack() as exits:
        devices = {name: exits.enter_context(closing(context.devices[name]())) for name in STEREO_CAMERAS}
        _, places = extrinsics.find_places(extrinsics.CameraSession(rig, devices, context.clock, context.operator))
    for name, place in places.items():
        camera = getattr(rig, name)
        shift = dist(place["position"], camera.position)
        found, written = (Rotation.from_euler("xyz", one, degrees=True) for one in (place["turned"], camera.turned))
        turn = degrees((found.inv() * written).magnitude())
        if shift > CAMERA_SHIFT or turn > CAMERA_TURN:
            raise AsobiError(
                f"{name} is {shift:.2f} m and {turn:.1f}° from {name}.position and {name}.turned; "
                "run: asobi rig calibrate RIG table"
            )
    return "both see the table where the rig has it"


def _check_racket(context: CheckContext[PingPongRig]) -> str:
    rig = context.rig
    with closing(racket_calibration.creeping_robot(rig, context.devices, context.clock, context.operator)) as robot:
        told, seen = racket_calibration.watched_tour(rig, robot)
        _check_yaw(context, robot)
    misses = racket_calibration.misses(told, seen, np.r_[np.zeros(6), rig.racket.delay])
    error = float(np.median(np.linalg.norm(misses, axis=1)))
    sag = max(float(np.median(misses[:, 2])), 0.0)
    if error > racket_calibration.WORST_FIT or sag > rig.racket.z[0] - rig.racket.radius:
        raise AsobiError(
            f"it is {1000 * error:.0f} mm from where it is sent, and {1000 * sag:.0f} mm lower; "
            "run: asobi rig calibrate RIG racket, and raise racket.z by any error that remains"
        )
    return f"it goes to within {1000 * error:.1f} mm of where it is sent"


def _check_yaw(context: CheckContext[PingPongRig], robot: PingPongRobot) -> None:
    """The ball hardly moves as the racket tilts, so the cameras cannot show this."""
    robot.start("The racket will turn its face to one side.")
    robot.go_to(robot.racket_drive.racket._replace(yaw=min(YAW, radians(context.rig.racket.max_tilt)), pitch=0.0))
    robot.supervisor.rest()
    if not context.operator.agrees(FACES_RIGHT):
        raise AsobiError("its controller must turn the face to the right for a positive yaw")


def pingpong_checks(rig: PingPongRig) -> list[Check]:
    frame = (f"racket.{name}" for name in ("port", "command", "feedback", "origin", "turned", "delay", "radius", "z"))
    checks = [STOP_KEY]
    if rig.guard.fitted:
        checks.append(Check("guard", ("guard",), _check_guard))
    checks.append(Check("cameras", STEREO_CAMERAS, _check_cameras))
    checks.append(Check("racket", (*frame, *STEREO_CAMERAS), _check_racket))
    return checks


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
    image, directions, _ = camera_background(camera)
    middle = np.array(placed[:3])
    turn = Rotation.from_rotvec(placed[3:]).as_matrix()
    half = np.divide(CHARUCO_SQUARES, 2)
    outline = [middle + square * turn[:, :2] @ (half * (x, y)) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    pixels = np.array([project(point, camera.lens, camera.pose)[0] for point in outline])
    box = np.s_[
        tuple(slice(max(int(one.min()) - 3, 0), max(int(one.max()) + 4, 0)) for one in (pixels.imag, pixels.real))
    ]
    image = image.copy()
    if not (patch := image[box]).size:
        return image
    fine = _FINE if np.ptp(pixels.imag) < CHARUCO_SQUARES[1] * _SQUARE else 1
    eye = (camera.position - middle) @ turn / square
    ways = directions[box] @ turn.astype(np.float32)
    places = (eye[:2] - eye[2] * ways[..., :2] / ways[..., 2:]) * (1, -1) + half
    where = cv2.resize((_SQUARE * places - 0.5).astype(np.float32), None, fx=fine, fy=fine)
    ink = cv2.blur(cv2.convertScaleAbs(charuco_image(_SQUARE), alpha=0.7, beta=25), (3, 3))
    drawn = cv2.resize(patch, None, fx=fine, fy=fine, interpolation=cv2.INTER_NEAREST)
    cv2.remap(cv2.merge([ink] * 3), where, None, cv2.INTER_LINEAR, drawn, cv2.BORDER_TRANSPARENT)
    image[box] = cv2.resize(drawn, patch.shape[1::-1], interpolation=cv2.INTER_AREA)
    return image


class Assistant:
    """`rig` is the true one."""

    def __init__(self, rig: PingPongRig, emulation: PingPongEmulation) -> None:
        self._rig = rig
        self._emulation = emulation
        self._sensor = CameraNoise(1.0, seed=0)

    def script(self) -> Script:
        emulation = self._emulation
        return {
            **{lay_it(corner): partial(self._lay, corner) for corner in CORNERS},
            **{ask_to_show(CHARUCO, name): partial(self._show, self._posed) for name in CAMERAS},
            WAVE_IT: partial(self._show, _waved, WALK),
            racket_calibration.FACE_UP: self._turn_racket_up,
            racket_calibration.FIX_THE_BALL: partial(emulation.hold, racket_calibration.ball_on),
            OPEN_THE_GUARD: partial(setattr, emulation.guard, "closed", False),
            CLOSE_THE_GUARD: partial(setattr, emulation.guard, "closed", True),
            FACES_RIGHT: lambda: emulation.racket(emulation.clock.now()).yaw > 0,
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
        pose = int(time / VIEW_INTERVAL)
        lens = camera.lens
        away = CHARUCO_SQUARES[1] * self._rig.board.square * lens.fy / (_FILLS * lens.height)
        stray = _STRAY * (0.4, 1.0, 0.8)[pose % 3] / 2
        own = away * np.array([1, stray * lens.width / lens.fx * cos(pose), stray * lens.height / lens.fy * sin(pose)])
        tilt = Rotation.from_rotvec((_TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose), 0))
        turn = Rotation.from_matrix(camera.pose[:3, :3]) * _FACING * tilt
        return (*(camera.position + camera.pose[:3, :3] @ own).tolist(), *turn.as_rotvec().tolist())


def _waved(camera: FixedCamera, time: float) -> Placed:
    x, y, z = _HELD
    return x, y, z + _SWING * sin(tau * time), tau / 4, 0.0, 0.0
