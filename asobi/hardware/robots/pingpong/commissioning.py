"""The checks that the ping-pong robot must pass, and what it may then do.

What the `rig` and `replay` commands do for ping-pong.

For the emulated `rig` commands: cameras with known errors, and somebody who shows them the board and the ball.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from math import cos, degrees, dist, radians, sin, tau
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError, unknown
from asobi.core.options import merged
from asobi.envs.pingpong.perception import Onboard
from asobi.envs.pingpong.scene import backdrop
from asobi.envs.pingpong.state import CAMERAS, STEREO
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.rendering.camera_noise import Sensor
from asobi.envs.task import Image
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import STOP_KEY, Check, Plan, Results, Station
from asobi.hardware.commissioning.inspection import Account, Finding, require_addresses, try_devices
from asobi.hardware.commissioning.lens_calibration import INTERVAL, show_it
from asobi.hardware.commissioning.readings import reading
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.workbench import Calibration, Workbench
from asobi.hardware.robots.pingpong import extrinsics, racket_calibration
from asobi.hardware.robots.pingpong.emulation import Emulation
from asobi.hardware.robots.pingpong.extrinsics import CHARUCO, CORNERS, WALK, WAVE_IT, board_middle, lay_it
from asobi.hardware.robots.pingpong.robot import PingPongRobot, check_addresses, connectors
from asobi.hardware.robots.pingpong.subsystems import check_start, words
from asobi.hardware.robots.pingpong.trajectory import Waypoint
from asobi.hardware.robots.pingpong.warm_up import warm_up
from asobi.hardware.robots.rally.player_sensors import inspect_senses
from asobi.hardware.safety.limits import REDUCED_SPEED, Limits
from asobi.perception.camera.boards import SQUARES, charuco_picture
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


def _limits(rig: PingPongRig, results: Results) -> Limits:
    """The robot senses nobody, so something else must tell it that they are clear."""
    if rig.guard.fitted or rig.safety.hold_to_run:
        return Limits()
    reason = f"The rig has neither a guard nor safety.hold_to_run, so the racket keeps to {REDUCED_SPEED} m/s."
    return Limits(speed=REDUCED_SPEED, reasons=(reason,))


def _check_guard(station: Station[PingPongRig]) -> str:
    with reading(station.devices["guard"](), station.clock) as guard:
        station.operator.confirm(OPEN_THE_GUARD)
        if guard.take():
            raise AsobiError("it says that it is closed while it is open; guard.topic must be true only when closed")
        station.operator.confirm(CLOSE_THE_GUARD)
        if not guard.take():
            raise AsobiError("it says that it is open while it is closed")
    return "it tells open from closed"


def _check_cameras(station: Station[PingPongRig]) -> str:
    rig = station.rig
    with ExitStack() as exits:
        devices = {name: exits.enter_context(closing(station.devices[name]())) for name in STEREO}
        _, places = extrinsics.find_places(extrinsics.Sitting(rig, devices, station.clock, station.operator))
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


def _check_racket(station: Station[PingPongRig]) -> str:
    rig = station.rig
    with closing(racket_calibration.creeping_robot(rig, station.devices, station.clock, station.operator)) as robot:
        told, seen = racket_calibration.watched_tour(rig, robot)
        _check_yaw(station, robot)
    misses = racket_calibration.misses(told, seen, np.r_[np.zeros(6), rig.racket.delay])
    error = float(np.median(np.linalg.norm(misses, axis=1)))
    sag = max(float(np.median(misses[:, 2])), 0.0)
    if error > racket_calibration.WORST_FIT or sag > rig.racket.z[0] - rig.racket.radius:
        raise AsobiError(
            f"it is {1000 * error:.0f} mm from where it is sent, and {1000 * sag:.0f} mm lower; "
            "run: asobi rig calibrate RIG racket, and raise racket.z by any error that remains"
        )
    return f"it goes to within {1000 * error:.1f} mm of where it is sent"


def _check_yaw(station: Station[PingPongRig], robot: PingPongRobot) -> None:
    """The ball hardly moves as the racket tilts, so the cameras cannot show this."""
    robot.start("The racket will turn its face to one side.")
    robot.go_to(robot.swinging.racket._replace(yaw=min(YAW, radians(station.rig.racket.max_tilt)), pitch=0.0))
    robot.supervisor.rest()
    if not station.operator.agrees(FACES_RIGHT):
        raise AsobiError("its controller must turn the face to the right for a positive yaw")


def _checks(rig: PingPongRig) -> list[Check]:
    frame = (f"racket.{name}" for name in ("port", "command", "feedback", "origin", "turned", "delay", "radius", "z"))
    checks = [STOP_KEY]
    if rig.guard.fitted:
        checks.append(Check("guard", ("guard",), _check_guard))
    checks.append(Check("cameras", STEREO, _check_cameras))
    checks.append(Check("racket", (*frame, *STEREO), _check_racket))
    return checks


PLAN = Plan(_checks, _limits)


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
    middle = np.array(placed[:3])
    turn = Rotation.from_rotvec(placed[3:]).as_matrix()
    half = np.divide(SQUARES, 2)
    outline = [middle + square * turn[:, :2] @ (half * (x, y)) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    pixels = np.array([project(point, camera.lens, camera.pose)[0] for point in outline])
    box = np.s_[
        tuple(slice(max(int(one.min()) - 3, 0), max(int(one.max()) + 4, 0)) for one in (pixels.imag, pixels.real))
    ]
    image = image.copy()
    if not (patch := image[box]).size:
        return image
    fine = _FINE if np.ptp(pixels.imag) < SQUARES[1] * _SQUARE else 1
    eye = (camera.position - middle) @ turn / square
    ways = directions[box] @ turn.astype(np.float32)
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
        self._rig = rig
        self._emulation = emulation
        self._sensor = Sensor(1.0, seed=0)

    def script(self) -> Script:
        emulation = self._emulation
        return {
            **{lay_it(corner): partial(self._lay, corner) for corner in CORNERS},
            **{show_it(CHARUCO, name): partial(self._show, self._posed) for name in CAMERAS},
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
        pose = int(time / INTERVAL)
        lens = camera.lens
        away = SQUARES[1] * self._rig.board.square * lens.fy / (_FILLS * lens.height)
        stray = _STRAY * (0.4, 1.0, 0.8)[pose % 3] / 2
        own = away * np.array([1, stray * lens.width / lens.fx * cos(pose), stray * lens.height / lens.fy * sin(pose)])
        tilt = Rotation.from_rotvec((_TILT * sin(2.4 * pose), _TILT * cos(2.4 * pose), 0))
        turn = Rotation.from_matrix(camera.pose[:3, :3]) * _FACING * tilt
        return (*(camera.position + camera.pose[:3, :3] @ own).tolist(), *turn.as_rotvec().tolist())


def _waved(camera: FixedCamera, time: float) -> Placed:
    x, y, z = _HELD
    return x, y, z + _SWING * sin(tau * time), tau / 4, 0.0, 0.0


REPLAYER = "asobi.hardware.robots.pingpong.recording:PingPongReplayer"


def _task(rig: PingPongRig) -> ReturnTask:
    return ReturnTask(1, {"rig": rig})


def _guard(closed: bool) -> str:
    return "it is closed" if closed else "it is open"


def inspect(rig: PingPongRig, clock: Clock, emulation: Emulation | None = None) -> Iterator[Finding]:
    def racket(reading: Waypoint) -> str:
        check_start(reading[1], rig.racket)
        return f"it is at {words(reading[1])}"

    def camera(frame: Any) -> str:
        return f"its mean brightness is {frame.image.mean():.0f} of 255"

    devices = connectors(rig, clock, emulation.cameras if emulation else None)
    if not rig.player.source:
        del devices["player"]
    accounts: dict[str, Account] = {"racket": racket, "guard": _guard, **dict.fromkeys(CAMERAS, camera)}
    yield from try_devices(rig, devices, accounts, clock)
    if not rig.player.source:
        yield Finding("player", True, "the rig gives no player.source, so there will be no hint of the spin")


def check(rig: PingPongRig, emulated: PingPongRig | None) -> list[Finding]:
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        if emulation:
            emulation.hold(racket_calibration.ball_on)
        findings = list(inspect(bench.rig, bench.clock, emulation))
        if emulation:
            emulation.clear()
        return findings + inspect_senses(bench, emulated is not None)


@contextmanager
def open_station(rig: PingPongRig, emulated: PingPongRig | None) -> Iterator[Station[PingPongRig]]:
    if not emulated:
        check_addresses(rig)
    warm_up(_task(rig), emulated=False)
    Onboard(rig)  # which compiles the stereo
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        script = Assistant(emulated, emulation).script() if emulated and emulation else None
        devices = connectors(bench.rig, bench.clock, emulation.cameras if emulation else None)
        inspection = partial(inspect, bench.rig, bench.clock, emulation)
        yield Station(bench.rig, devices, bench.clock, bench.technician(script), inspection)


def calibrate_racket(rig: PingPongRig, emulate: bool) -> Calibration:
    """It only creeps, so it needs no commissioning. An emulated robot has the errors in `racket_frame` to find."""
    with open_station(rig, racket_calibration.miscalibrated(rig) if emulate else None) as station:
        robot = racket_calibration.creeping_robot(station.rig, station.devices, station.clock, station.operator)
        with closing(robot):
            return racket_calibration.find_frame(rig, robot)


WITH_BOARD = {
    **{name: (extrinsics.find_lens, (name,)) for name in CAMERAS},
    "table": (extrinsics.find_places, CAMERAS),
    "clock": (extrinsics.find_offset, STEREO),
}
"""How each part is found, and through which cameras."""


def calibrate(rig: PingPongRig, part: str, emulate: bool) -> Calibration:
    if part == "racket":
        return calibrate_racket(rig, emulate)
    if part not in WITH_BOARD:
        raise unknown("part", part, [*WITH_BOARD, "racket"])
    find, names = WITH_BOARD[part]
    if not emulate:
        names = STEREO if part == "table" and not rig.player.source else names
        require_addresses(rig, *names)
    truly = miscalibrated(rig, part) if emulate else rig
    with Workbench(rig, emulation := Emulation(_task(truly), believed=rig) if emulate else None) as bench:
        operator = bench.technician(Assistant(truly, emulation).script() if emulation else None)
        devices = connectors(bench.rig, bench.clock, emulation.cameras if emulation else None)
        return find(
            extrinsics.Sitting(rig, {name: bench.keep(devices[name]()) for name in names}, bench.clock, operator)
        )
