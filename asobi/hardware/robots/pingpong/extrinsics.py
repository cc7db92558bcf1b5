"""Calibrating the cameras with a ChArUco board: their poses, the offset between their clocks, and their lenses.

The `calibrate_` functions have the operator show the board, and the `fit_` functions compute the settings from what the
cameras saw. The racket is not connected.
"""

from collections.abc import Mapping
from itertools import product
from math import dist
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.optimize import OptimizeResult, least_squares
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.lens_calibration import Pattern, ask_to_show, calibrate_lens, lens_settings
from asobi.hardware.devices.camera import Camera
from asobi.hardware.robot import Calibration
from asobi.hardware.safety.operators import Operator
from asobi.perception.camera.boards import CHARUCO_SQUARES, BoardCorners, Points, find_charuco
from asobi.perception.camera.lens import pixel_rays
from asobi.physics.table_tennis.ball import TABLE_HALF_LENGTH, TABLE_HALF_WIDTH
from asobi.rigs.pingpong import Board, FixedCamera, PingPongRig

TABLE_CORNERS = {
    "left corner of the robot's end": (-1, -1),
    "right corner of the robot's end": (1, -1),
    "left corner of the player's end": (-1, 1),
    "right corner of the player's end": (1, 1),
}
"""The signs of the x and the y of each corner."""

CHARUCO = Pattern("ChArUco board", 24, find_charuco)
WAVE_THE_BOARD = (
    "Hold the board up to left and right at once, and keep moving it up and down by 0.3 m, about once a second."
)

# All assumed.
WALKING_TIME = 5.0  # s from the operator's key until the board must be moving
WAVING_TIME = 4.0  # s
CAPTURE_PERIOD = 0.08  # s between the frames that are kept
AVERAGED_FRAMES = 4  # of a still board, against noise
MAX_RMS_ERROR = 1.5  # pixels
MAX_POSITION_CHANGE = 1.0  # m; the rig must already place a camera to within this
MAX_CLOCK_OFFSET = 0.15  # s between the cameras
MAX_OFFSET_STD = 0.001  # s, the standard deviation of the fitted offset
MIN_BOARD_SIGHTINGS = 15  # of the moving board, by each camera

BoardSightings = list[tuple[float, BoardCorners]]
"""The stamp of each frame in which the board was found, and its corners in that frame."""


class CameraSession(NamedTuple):
    """The connected cameras that are to be calibrated, and what a calibration needs beside them."""

    rig: PingPongRig
    cameras: Mapping[str, Camera]
    clock: Clock
    operator: Operator


def ask_to_lay_board(corner: str) -> str:
    return (
        f"Lay the board in the {corner}, as the robot sees it: flush with both edges of the table, "
        "with a long side along the end line. Then stand out of the cameras' way."
    )


def board_middle(board: Board, corner: str) -> Points:
    """The middle of the board's face, in metres in the table's frame, while it lies in a `corner`."""
    from_middle = np.array([TABLE_HALF_WIDTH, TABLE_HALF_LENGTH]) - board.square * np.divide(CHARUCO_SQUARES, 2)
    x, y = from_middle * TABLE_CORNERS[corner]
    return np.array([x, y, board.thickness])


def calibrate_intrinsics(session: CameraSession) -> Calibration:
    """Calibrate the lens of the session's only camera."""
    _, cameras, clock, operator = session
    ((name, camera),) = cameras.items()
    operator.confirm(ask_to_show(CHARUCO, name))
    lens, rms_error = calibrate_lens(CHARUCO, lambda: camera.read().image, clock, operator)
    return {"rms_pixels": round(rms_error, 3)}, {name: lens_settings(lens)}


def calibrate_poses(session: CameraSession) -> Calibration:
    """Find each camera's `position` and `turned`, from the board as it lies in each corner of the table."""
    rig, cameras, clock, operator = session
    views: dict[str, dict[str, BoardCorners]] = {name: {} for name in cameras}
    for corner in TABLE_CORNERS:
        operator.confirm(ask_to_lay_board(corner))
        clock.sleep(max(getattr(rig, name).latency for name in cameras))
        for name, frames in _capture(session, AVERAGED_FRAMES * CAPTURE_PERIOD).items():
            mean_image = np.mean([grey for _, grey in frames], axis=0).round().astype(np.uint8)
            if found := find_charuco(mean_image):
                views[name][corner] = found
        seen_by = [name for name in cameras if corner in views[name]]
        operator.announce(f"Seen by {', '.join(seen_by) or 'no camera'}.")
    measured = {}
    settings = {}
    for name in cameras:
        errors, pose = fit_pose(name, getattr(rig, name), rig.board, views[name])
        measured.update(errors)
        settings.update(pose)
    return measured, settings


def calibrate_clock_offset(session: CameraSession) -> Calibration:
    """Find how much later one stereo camera's stamps are than the other's, from a board that moves up and down."""
    session.operator.confirm(f"{WAVE_THE_BOARD} You have {WALKING_TIME:g} s to get there.")
    session.clock.sleep(WALKING_TIME)
    captured = _capture(session, WAVING_TIME)
    session.operator.announce("You can stop.")
    sightings: dict[str, BoardSightings] = {name: [] for name in captured}
    for name, frames in captured.items():
        for stamp, grey in frames:
            if found := find_charuco(grey):
                sightings[name].append((stamp, found))
    return fit_clock_offset(session.rig, sightings["left"], sightings["right"])


def _capture(session: CameraSession, seconds: float) -> dict[str, list[tuple[float, cv2.typing.MatLike]]]:
    """Each camera's stamps and grey images. Searching them for the board now would delay the stamps."""
    images: dict[str, dict[float, cv2.typing.MatLike]] = {name: {} for name in session.cameras}
    for _ in range(round(seconds / CAPTURE_PERIOD)):
        session.clock.sleep(CAPTURE_PERIOD)
        for name, camera in session.cameras.items():
            frame = camera.read()
            images[name][frame.time] = cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY)
    return {name: list(by_stamp.items()) for name, by_stamp in images.items()}


def fit_pose(name: str, camera: FixedCamera, board: Board, views: Mapping[str, BoardCorners]) -> Calibration:
    """Fit a camera's pose to its `views` of the board, by table corner. The board may lie either way round in each."""
    if len(views) < 2:
        raise AsobiError(
            f"{name} saw the board in {len(views)} of the table's corners, and needs two; "
            "calibrate its lens first, light the table well, and keep the board's print from shining"
        )
    seen_rays = pixel_rays(np.vstack([view.pixels for view in views.values()]), camera.lens)

    def fit(signs: tuple[int, ...]) -> OptimizeResult:
        """Fit the position and the Euler angles. A view's sign is -1 if the board is taken to be turned round."""
        points_by_view = []
        for (corner, view), sign in zip(views.items(), signs, strict=True):
            in_squares = np.pad(view.board_points * (1, -1), ((0, 0), (0, 1)))  # the padding is z = 0
            points_by_view.append(board_middle(board, corner) + sign * board.square * in_squares)
        points = np.vstack(points_by_view)

        def residuals(pose: NDArray[np.float64]) -> NDArray[np.float64]:
            in_camera = Rotation.from_euler("xyz", pose[3:], degrees=True).apply(points - pose[:3], inverse=True)
            rays = in_camera / np.linalg.norm(in_camera, axis=1, keepdims=True)
            return np.ravel(rays - seen_rays) * camera.lens.fx

        return least_squares(residuals, [*camera.position, *camera.turned], max_nfev=50)

    fits = [fit(signs) for signs in product((1, -1), repeat=len(views))]
    best = min(fits, key=lambda result: result.cost)
    rms_error = float(np.sqrt(2 * best.cost / len(seen_rays)))
    if not rms_error < MAX_RMS_ERROR:
        raise AsobiError(
            f"no place for {name} fits the board within {rms_error:.1f} pixels; calibrate its lens first, "
            "check board.square, and lay the board flat in the corner that is asked for"
        )
    position = best.x[:3]
    moved = dist(position, camera.position)
    if moved > MAX_POSITION_CHANGE:
        raise AsobiError(
            f"{name} seems to be {moved:.1f} m from {name}.position; give that to within {MAX_POSITION_CHANGE:g} m, "
            "and take left and right as the robot sees them"
        )
    turned = (best.x[3:] + 180) % 360 - 180
    settings = {"position": position.round(4).tolist(), "turned": turned.round(3).tolist()}
    return {f"{name}_rms_pixels": round(rms_error, 3), f"{name}_moved": round(moved, 4)}, {name: settings}


def fit_clock_offset(rig: PingPongRig, left: BoardSightings, right: BoardSightings) -> Calibration:
    """Fit the offset between the cameras' stamps, which already allow for the rig's latencies.

    The result adds the offset to the `latency` of the camera whose stamps are later.
    """
    if min(len(left), len(right)) < MIN_BOARD_SIGHTINGS:
        raise AsobiError(
            f"left saw the board {len(left)} times and right {len(right)} times, and each needs {MIN_BOARD_SIGHTINGS}; "
            "hold it where both can see it, and move it more slowly"
        )
    left_stamps = np.array([stamp for stamp, _ in left])
    right_stamps = np.array([stamp for stamp, _ in right])
    right_elevation = CubicSpline(right_stamps, _elevations(rig, rig.right, right))
    left_elevations = _elevations(rig, rig.left, left)
    usable = (left_stamps > right_stamps[0] + MAX_CLOCK_OFFSET) & (left_stamps < right_stamps[-1] - MAX_CLOCK_OFFSET)

    def residuals(unknowns: NDArray[np.float64]) -> NDArray[np.float64]:
        offset, aim_error = unknowns  # the second takes up any error in the cameras' aim
        angles = right_elevation(left_stamps[usable] + offset) + aim_error - left_elevations[usable]
        return np.asarray(angles * rig.left.lens.fy)

    right_late_by = np.inf
    offset_std = np.inf
    if usable.sum() >= MIN_BOARD_SIGHTINGS / 2:
        fit = least_squares(residuals, (0.0, 0.0), loss="soft_l1")
        speeds = right_elevation(left_stamps[usable], 1) * rig.left.lens.fy  # pixels a second
        right_late_by = fit.x[0]
        offset_std = np.std(fit.fun) / (np.std(speeds) * np.sqrt(len(speeds)) + 1e-9)
    if not (offset_std < MAX_OFFSET_STD and abs(right_late_by) < MAX_CLOCK_OFFSET):
        raise AsobiError(
            "the board's motion leaves the offset in doubt; calibrate the table first, "
            "and move the board up and down by 0.3 m, about once a second"
        )
    later = "right" if right_late_by > 0 else "left"
    settings = {later: {"latency": round(getattr(rig, later).latency + abs(float(right_late_by)), 4)}}
    return {"right_late_by": round(float(right_late_by), 4), "doubt": round(float(offset_std), 5)}, settings


def _elevations(rig: PingPongRig, camera: FixedCamera, sightings: BoardSightings) -> NDArray[np.float64]:
    """The angle of the board's middle about the line between the cameras. At any moment it is the same for both."""
    pixels = [corners.board_to_pixels([(0, 0)])[0] for _, corners in sightings]
    directions = pixel_rays(pixels, camera.lens) @ camera.pose[:3, :3].T
    baseline = np.subtract(rig.right.position, rig.left.position)
    along_baseline = baseline / np.linalg.norm(baseline)
    up = np.cross(along_baseline, rig.left.pose[:3, 0])
    forwards = np.cross(up, along_baseline)
    return np.asarray(np.arctan2(directions @ up, directions @ forwards))
