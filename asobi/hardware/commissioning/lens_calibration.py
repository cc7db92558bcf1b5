"""Calibrating a camera's lens, from a flat pattern that somebody moves about in front of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.safety.operators import Operator
from asobi.perception.camera.boards import BoardCorners
from asobi.perception.camera.lens import Lens

# All assumed.
VIEW_INTERVAL = 0.5  # s between the pictures that are searched for the pattern
TIMEOUT = 180.0  # s for all of the views
MIN_VIEW_SHIFT = 0.04  # of the frame's width, by which a new view's corners must differ from those of each other view
MAX_RMS_ERROR = 1.0  # pixels
MAX_FOCAL_DEVIATION = 0.01  # of the focal length, one standard deviation


class Pattern(NamedTuple):
    """A calibration board."""

    name: str
    views: int  # how many different views of it are needed
    find: Callable[[Any], BoardCorners | None]  # finds its corners in a grey OpenCV image


def ask_to_show(pattern: Pattern, camera: str) -> str:
    """The request to the operator, for the camera of this name."""
    return (
        f"Show {camera} a flat {pattern.name}. Pause in the middle and in each corner of its view, "
        "with the board tilted another way each time."
    )


def calibrate_lens(
    pattern: Pattern, read_image: Callable[[], NDArray[np.uint8]], clock: Clock, operator: Operator
) -> tuple[Lens, float]:
    """Collect views of the pattern, and return the lens that fits them and its r.m.s. error in pixels.

    `read_image` gives the camera's newest BGR image.
    """
    views: list[BoardCorners] = []
    deadline = clock.now() + TIMEOUT
    while len(views) < pattern.views:
        if clock.now() > deadline:
            raise AsobiError(f"in {TIMEOUT:g} s the {pattern.name} was seen in {len(views)} of {pattern.views} poses")
        clock.sleep(VIEW_INTERVAL)
        grey = cv2.cvtColor(read_image(), cv2.COLOR_BGR2GRAY)
        height, width = grey.shape
        corners = pattern.find(grey)
        if corners and all(_mean_shift(view, corners) > MIN_VIEW_SHIFT * width for view in views):
            views.append(corners)
            operator.announce(f"View {len(views)} of {pattern.views}.")
    return fit_lens(views, width, height)


def _mean_shift(earlier: BoardCorners, later: BoardCorners) -> float:
    """The mean distance in pixels between the corners of two views. The views need not show the same corners."""
    return float(np.linalg.norm(earlier.board_to_pixels(later.board_points) - later.pixels, axis=1).mean())


def fit_lens(views: list[BoardCorners], width: int, height: int) -> tuple[Lens, float]:
    """The lens that fits the views, and its r.m.s. error in pixels. Raises `AsobiError` if the fit is poor."""
    object_points = [np.pad(view.board_points, ((0, 0), (0, 1))).astype(np.float32) for view in views]
    image_points = [view.pixels.astype(np.float32) for view in views]
    error, matrix, distortion, _, _, deviations, *_ = cv2.calibrateCameraExtended(
        object_points, image_points, (width, height), np.eye(3), np.zeros(5), flags=cv2.CALIB_FIX_K3
    )
    # These comparisons are negated so that NaN fails them.
    if not error < MAX_RMS_ERROR:
        raise AsobiError(f"no lens fits the board within {error:.1f} pixels; keep it flat, and pause in each pose")
    if not deviations.ravel()[0] < MAX_FOCAL_DEVIATION * matrix[0, 0]:
        raise AsobiError("those views leave the focal length in doubt; tilt the board more, and bring it closer")
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return Lens(width, height, fx, fy, cx, cy, tuple(distortion.ravel()[:5].tolist())), float(error)


def lens_settings(lens: Lens) -> dict[str, object]:
    """The lens as the settings of a camera's section of the rig."""
    return {
        "focal_length": [round(lens.fx, 2), round(lens.fy, 2)],
        "centre": [round(lens.cx, 2), round(lens.cy, 2)],
        "distortion": [round(coefficient, 5) for coefficient in lens.distortion],
    }
