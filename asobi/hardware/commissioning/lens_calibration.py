"""A camera's lens, from a flat pattern that somebody moves about in front of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.safety.operators import Operator
from asobi.perception.camera.boards import Corners
from asobi.perception.camera.lens import Lens

# All assumed.
INTERVAL, PATIENCE = 0.5, 180.0  # s between looks, and for all of them
NEW = 0.04  # of the frame's width, by which a view's corners are from those of each other view
WORST_ERROR = 1.0  # pixels, r.m.s.
WORST_DOUBT = 0.01  # of the focal length, one standard deviation


class Pattern(NamedTuple):
    name: str
    views: int
    find: Callable[[Any], Corners | None]  # in a grey picture


def show_it(pattern: Pattern, camera: str) -> str:
    return (
        f"Show {camera} a flat {pattern.name}. Pause in the middle and in each corner of its view, "
        "with the board tilted another way each time."
    )


def calibrate_lens(pattern: Pattern, look: Callable[[], Any], clock: Clock, operator: Operator) -> tuple[Lens, float]:
    """Returns the r.m.s. error in pixels too. `look` gives the newest picture."""
    views: list[Corners] = []
    deadline = clock.now() + PATIENCE
    while len(views) < pattern.views:
        if clock.now() > deadline:
            raise AsobiError(f"in {PATIENCE:g} s the {pattern.name} was seen in {len(views)} of {pattern.views} poses")
        clock.sleep(INTERVAL)
        height, width = (grey := cv2.cvtColor(look(), cv2.COLOR_BGR2GRAY)).shape
        if (found := pattern.find(grey)) and all(_shift(view, found) > NEW * width for view in views):
            views.append(found)
            operator.announce(f"View {len(views)} of {pattern.views}.")
    return fit_lens(views, width, height)


def _shift(before: Corners, now: Corners) -> float:
    """Pixels, on average. The two need not show the same corners."""
    return float(np.linalg.norm(before.pixels_of(now.places) - now.pixels, axis=1).mean())


def fit_lens(views: list[Corners], width: int, height: int) -> tuple[Lens, float]:
    places = [np.pad(view.places, ((0, 0), (0, 1))).astype(np.float32) for view in views]
    pixels = [view.pixels.astype(np.float32) for view in views]
    error, matrix, distortion, _, _, doubts, *_ = cv2.calibrateCameraExtended(
        places, pixels, (width, height), np.eye(3), np.zeros(5), flags=cv2.CALIB_FIX_K3
    )
    if not error < WORST_ERROR:
        raise AsobiError(f"no lens fits the board within {error:.1f} pixels; keep it flat, and pause in each pose")
    if not doubts.ravel()[0] < WORST_DOUBT * matrix[0, 0]:
        raise AsobiError("those views leave the focal length in doubt; tilt the board more, and bring it closer")
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return Lens(width, height, fx, fy, cx, cy, tuple(distortion.ravel()[:5].tolist())), float(error)


def lens_settings(lens: Lens) -> dict[str, Any]:
    return {
        "focal_length": [round(lens.fx, 2), round(lens.fy, 2)],
        "centre": [round(lens.cx, 2), round(lens.cy, 2)],
        "distortion": [round(one, 5) for one in lens.distortion],
    }
