"""Where the cameras are, and how far apart their clocks are, from the ChArUco board.

The calibrations of the cameras, in which somebody shows them a board. The racket is not connected.
"""

from collections.abc import Mapping
from functools import reduce
from itertools import product
from math import dist
from operator import or_
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares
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

CORNERS = {
    f"{side} corner of {end}": (x, y)
    for (end, y), (side, x) in product((("the robot's end", -1), ("the player's end", 1)), (("left", -1), ("right", 1)))
}
"""Of the table, as the signs of their x and y."""

# All assumed.
WORST_FIT = 1.5  # pixels, r.m.s.
ROUGH = 1.0  # m, within which the rig must already place a camera
LONGEST_OFFSET, WORST_DOUBT = 0.15, 0.001  # s between the cameras, and one standard deviation of that
FEWEST = 15  # sightings of the moving board, by each camera

Sightings = list[tuple[float, BoardCorners]]


def lay_it(corner: str) -> str:
    return (
        f"Lay the board in the {corner}, as the robot sees it: flush with both edges of the table, "
        "with a long side along the end line. Then stand out of the cameras' way."
    )


def board_middle(board: Board, corner: str) -> Points:
    inset = np.array([TABLE_HALF_WIDTH, TABLE_HALF_LENGTH]) - board.square * np.divide(CHARUCO_SQUARES, 2)
    return np.array([*inset * CORNERS[corner], board.thickness])


def fit_place(name: str, camera: FixedCamera, board: Board, views: Mapping[str, BoardCorners]) -> Calibration:
    """`views` are by corner. The board may lie either way round in each."""
    if len(views) < 2:
        raise AsobiError(
            f"{name} saw the board in {len(views)} of the table's corners, and needs two; "
            "calibrate its lens first, light the table well, and keep the board's print from shining"
        )
    seen = pixel_rays(np.vstack([view.pixels for view in views.values()]), camera.lens)

    def fitted(ways: tuple[int, ...]) -> Any:
        places = np.vstack(
            [
                board_middle(board, corner) + way * board.square * np.pad(view.board_points * (1, -1), ((0, 0), (0, 1)))
                for (corner, view), way in zip(views.items(), ways, strict=True)
            ]
        )

        def misses(guess: Any) -> Any:
            own = Rotation.from_euler("xyz", guess[3:], degrees=True).apply(places - guess[:3], inverse=True)
            return np.ravel(own / np.linalg.norm(own, axis=1, keepdims=True) - seen) * camera.lens.fx

        return least_squares(misses, [*camera.position, *camera.turned], max_nfev=50)

    best = min(map(fitted, product((1, -1), repeat=len(views))), key=lambda fit: fit.cost)
    if not (error := float(np.sqrt(2 * best.cost / len(seen)))) < WORST_FIT:
        raise AsobiError(
            f"no place for {name} fits the board within {error:.1f} pixels; calibrate its lens first, "
            "check board.square, and lay the board flat in the corner that is asked for"
        )
    if (moved := dist(best.x[:3], camera.position)) > ROUGH:
        raise AsobiError(
            f"{name} seems to be {moved:.1f} m from {name}.position; give that to within {ROUGH:g} m, "
            "and take left and right as the robot sees them"
        )
    turned = (best.x[3:] + 180) % 360 - 180
    place = {"position": best.x[:3].round(4).tolist(), "turned": turned.round(3).tolist()}
    return {f"{name}_rms_pixels": round(error, 3), f"{name}_moved": round(moved, 4)}, {name: place}


def _elevations(rig: PingPongRig, camera: FixedCamera, sightings: Sightings) -> Points:
    """Of the board's middle, as an angle about the line between the cameras. At one moment it is the same for both."""
    pixels = [corners.board_to_pixels([(0, 0)])[0] for _, corners in sightings]
    directions = pixel_rays(pixels, camera.lens) @ camera.pose[:3, :3].T
    baseline = np.subtract(rig.right.position, rig.left.position)
    up = np.cross(baseline / np.linalg.norm(baseline), rig.left.pose[:3, 0])
    return np.asarray(np.arctan2(directions @ up, directions @ np.cross(up, baseline / np.linalg.norm(baseline))))


def fit_offset(rig: PingPongRig, left: Sightings, right: Sightings) -> Calibration:
    """The sightings have the stamps that the rig's latencies give."""
    if min(len(left), len(right)) < FEWEST:
        raise AsobiError(
            f"left saw the board {len(left)} times and right {len(right)} times, and each needs {FEWEST}; "
            "hold it where both can see it, and move it more slowly"
        )
    ours, theirs = (np.array([stamp for stamp, _ in one]) for one in (left, right))
    course = CubicSpline(theirs, _elevations(rig, rig.right, right))
    seen = _elevations(rig, rig.left, left)
    inside = (ours > theirs[0] + LONGEST_OFFSET) & (ours < theirs[-1] - LONGEST_OFFSET)

    def misses(guess: Any) -> Any:  # the second unknown takes up any error in the cameras' aim
        return (course(ours[inside] + guess[0]) + guess[1] - seen[inside]) * rig.left.lens.fy

    doubt = late = np.inf
    if inside.sum() >= FEWEST / 2:
        fit = least_squares(misses, (0.0, 0.0), loss="soft_l1")
        speeds = course(ours[inside], 1) * rig.left.lens.fy
        late = fit.x[0]
        doubt = np.std(fit.fun) / (np.std(speeds) * np.sqrt(len(speeds)) + 1e-9)
    if not (doubt < WORST_DOUBT and abs(late) < LONGEST_OFFSET):
        raise AsobiError(
            "the board's motion leaves the offset in doubt; calibrate the table first, "
            "and move the board up and down by 0.3 m, about once a second"
        )
    later = "right" if late > 0 else "left"
    settings = {later: {"latency": round(getattr(rig, later).latency + abs(float(late)), 4)}}
    return {"right_late_by": round(float(late), 4), "doubt": round(float(doubt), 5)}, settings


CHARUCO = Pattern("ChArUco board", 24, find_charuco)
WAVE_IT = "Hold the board up to left and right at once, and keep moving it up and down by 0.3 m, about once a second."

# All assumed.
WALK = 5.0  # s from the key until the board must be moving
WAVING, GLANCE = 4.0, 0.08  # s in all, and between the frames that are kept
STILLS = 4  # frames that are averaged, against noise


class CameraSession(NamedTuple):
    rig: PingPongRig
    cameras: Mapping[str, Camera]
    clock: Clock
    operator: Operator


def find_lens(session: CameraSession) -> Calibration:
    _, cameras, clock, operator = session
    ((name, camera),) = cameras.items()
    operator.confirm(ask_to_show(CHARUCO, name))
    lens, error = calibrate_lens(CHARUCO, lambda: camera.read().image, clock, operator)
    return {"rms_pixels": round(error, 3)}, {name: lens_settings(lens)}


def find_places(session: CameraSession) -> Calibration:
    rig, cameras, clock, operator = session
    views: dict[str, dict[str, BoardCorners]] = {name: {} for name in cameras}
    for corner in CORNERS:
        operator.confirm(lay_it(corner))
        clock.sleep(max(getattr(rig, name).latency for name in cameras))
        stills = _film(session, STILLS * GLANCE)
        for name, frames in stills.items():
            if found := find_charuco(np.mean([grey for _, grey in frames], axis=0).round().astype(np.uint8)):
                views[name][corner] = found
        operator.announce(f"Seen by {', '.join(name for name in cameras if corner in views[name]) or 'no camera'}.")
    errors, places = zip(
        *(fit_place(name, getattr(rig, name), rig.board, views[name]) for name in cameras), strict=True
    )
    return reduce(or_, errors), reduce(or_, places)


def find_offset(session: CameraSession) -> Calibration:
    session.operator.confirm(f"{WAVE_IT} You have {WALK:g} s to get there.")
    session.clock.sleep(WALK)
    films = _film(session, WAVING)
    session.operator.announce("You can stop.")
    seen: dict[str, Sightings] = {
        name: [(stamp, found) for stamp, grey in frames if (found := find_charuco(grey))]
        for name, frames in films.items()
    }
    return fit_offset(session.rig, **seen)


def _film(session: CameraSession, seconds: float) -> dict[str, list[tuple[float, cv2.typing.MatLike]]]:
    """Each camera's stamps and grey pictures. They are searched later, which would otherwise delay the stamps."""
    films: dict[str, dict[float, cv2.typing.MatLike]] = {name: {} for name in session.cameras}
    for _ in range(round(seconds / GLANCE)):
        session.clock.sleep(GLANCE)
        for name, camera in session.cameras.items():
            frame = camera.read()
            films[name][frame.time] = cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY)
    return {name: list(frames.items()) for name, frames in films.items()}
