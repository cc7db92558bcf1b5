"""A calibrated camera: from pixels to rays and to the floor, and back.

The camera's frame has x along its view, y to the left and z up. A pose is the 4 x 4 matrix from that frame to the
field's. Pixels count right and down from the centre of the top left one, as OpenCV's do.
"""

from dataclasses import dataclass
from math import isfinite, radians, tan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError

Pose = NDArray[np.float64]

_MAX_ROUNDS = 50  # of undoing the distortion; a webcam's takes about five
_CLOSE_ENOUGH = 1e-6  # focal lengths, about a two-thousandth of a pixel


@dataclass(frozen=True)
class Lens:
    """What `cv2.calibrateCamera` gives, in pixels. `distortion` is its k1, k2, p1, p2 and k3."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        if len(self.distortion) != 5:
            raise AsobiError(f"a lens's distortion is k1, k2, p1, p2 and k3, not {len(self.distortion)} numbers")
        sizes = self.width, self.height, self.fx, self.fy
        if not all(map(isfinite, (*sizes, self.cx, self.cy, *self.distortion))) or min(sizes) <= 0:
            raise AsobiError(f"a lens needs finite numbers, and a size and focal lengths above zero, not {self}")


class Eye(NamedTuple):
    """A camera that does not move."""

    lens: Lens
    pose: Pose
    rate: float  # frames a second


_C920_FOCAL = 180 / tan(radians(43.3) / 2)  # px, from the vertical field in mujoco_menagerie's OP3
C920 = Lens(640, 360, _C920_FOCAL, _C920_FOCAL, 319.5, 179.5)
"""The OP3's camera at 640 x 360, taken to have no distortion."""


def _distortion(point: Any, lens: Lens) -> tuple[Any, Any]:
    """OpenCV's model, as the factor and the shift that move an ideal point x + iy of the unit image plane."""
    k1, k2, p1, p2, k3 = lens.distortion
    square = point.real**2 + point.imag**2
    tangential = complex(p2, p1)
    return 1 + square * (k1 + square * (k2 + square * k3)), 2 * tangential * square + tangential.conjugate() * point**2


def undistorted(pixel: Any, lens: Lens) -> Any:
    """The ideal point of the unit image plane that a pixel x + iy shows; or an array of them."""
    ideal = seen = (pixel.real - lens.cx) / lens.fx + 1j * (pixel.imag - lens.cy) / lens.fy
    for _ in range(_MAX_ROUNDS if any(lens.distortion) else 0):
        factor, shift = _distortion(ideal, lens)
        ideal, before = (seen - shift) / factor, ideal
        change = abs(ideal - before)
        if (change if isinstance(change, float) else change.max()) < _CLOSE_ENOUGH:
            break
    return ideal


def rays(pixels: ArrayLike, lens: Lens) -> NDArray[np.float64]:
    """The unit direction, in the camera's frame, through each pixel (x, y) of the last axis."""
    pixels = np.asarray(pixels, float)
    ideal = undistorted(pixels[..., 0] + 1j * pixels[..., 1], lens)
    forward = 1 / np.hypot(1, np.abs(ideal))
    return np.stack([forward, -forward * ideal.real, -forward * ideal.imag], axis=-1)


def meet_plane(ray: NDArray[np.float64], pose: Pose, height: float) -> complex | None:
    """Where a ray of the camera's frame meets the plane z = `height`; None unless it goes down to it."""
    x, y, z = pose[:3, :3] @ ray
    drop = pose[2, 3] - height
    if not z < 0 < drop:
        return None
    return complex(pose[0, 3] - x * drop / z, pose[1, 3] - y * drop / z)


def project(point: ArrayLike, lens: Lens, pose: Pose) -> tuple[complex, float]:
    """The pixel x + iy of a point of the field, and its depth along the view, which is negative behind the camera."""
    forward, left, up = (np.subtract(point, pose[:3, 3]) @ pose[:3, :3]).tolist()
    ideal = complex(-left, -up) / max(forward, _CLOSE_ENOUGH)
    factor, shift = _distortion(ideal, lens)
    seen = ideal * factor + shift
    return complex(lens.cx + lens.fx * seen.real, lens.cy + lens.fy * seen.imag), forward


def to_pixel(place: complex, lens: Lens, pose: Pose, height: float) -> tuple[float, float] | None:
    """Where a point at that `height` is seen, which may be outside the frame; None for one behind the camera."""
    pixel, depth = project((place.real, place.imag, height), lens, pose)
    return (pixel.real, pixel.imag) if depth > 0 else None
