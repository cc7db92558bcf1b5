"""The pinhole model of a calibrated camera. It maps pixels to rays and to the floor, and points back to pixels.

The camera's frame has x along its view, y to the left and z up. A pose is the 4 x 4 matrix from that frame to the
field's. Pixels count right and down from the centre of the top left one, as OpenCV's do. The normalised image plane is
at a depth of 1, and has the same axes as the pixels.
"""

from dataclasses import dataclass
from math import isfinite, radians, tan
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError

Pose = NDArray[np.float64]
ImagePoints = TypeVar("ImagePoints", complex, NDArray[np.complex128])
"""One point x + iy, or an array of them."""

_MAX_ITERATIONS = 50  # to invert the distortion; a webcam's takes about five
_TOLERANCE = 1e-6  # focal lengths, which is about a two-thousandth of a pixel
_MIN_DEPTH = 1e-6  # m; this avoids dividing by zero


@dataclass(frozen=True)
class Lens:
    """A camera's intrinsics in pixels, as `cv2.calibrateCamera` gives them. `distortion` is k1, k2, p1, p2 and k3."""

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


class CameraModel(NamedTuple):
    """The intrinsics, pose and frame rate of a camera that does not move."""

    lens: Lens
    pose: Pose
    rate: float  # Hz


_C920_FOCAL_LENGTH = 180 / tan(radians(43.3) / 2)  # px, from the vertical field of view of mujoco_menagerie's OP3
C920 = Lens(640, 360, _C920_FOCAL_LENGTH, _C920_FOCAL_LENGTH, 319.5, 179.5)
"""The OP3's camera at 640 x 360. It is assumed to have no distortion."""


def _distortion(point: ImagePoints, lens: Lens) -> tuple[ImagePoints, ImagePoints]:
    """Return the radial factor and the tangential shift by which OpenCV's model moves a normalised point."""
    k1, k2, p1, p2, k3 = lens.distortion
    r2 = point.real**2 + point.imag**2
    tangential = complex(p2, p1)
    factor = cast(ImagePoints, 1 + r2 * (k1 + r2 * (k2 + r2 * k3)))
    shift: ImagePoints = 2 * tangential * r2 + tangential.conjugate() * point**2
    return factor, shift


def undistort(pixel: ImagePoints, lens: Lens) -> ImagePoints:
    """Map a pixel x + iy, or an array of them, to the undistorted point of the normalised image plane."""
    distorted: ImagePoints = 1j * (pixel.imag - lens.cy) / lens.fy
    distorted += (pixel.real - lens.cx) / lens.fx
    if not any(lens.distortion):
        return distorted
    point = distorted
    for _ in range(_MAX_ITERATIONS):
        previous = point
        factor, shift = _distortion(previous, lens)
        point = (distorted - shift) / factor
        change = abs(point - previous)
        largest_change = change if isinstance(change, float) else change.max()
        if largest_change < _TOLERANCE:
            break
    return point


def pixel_rays(pixels: ArrayLike, lens: Lens) -> NDArray[np.float64]:
    """Return the unit direction through each pixel, in the camera's frame. The last axis of `pixels` is (x, y)."""
    pixels = np.asarray(pixels, float)
    points = undistort(pixels[..., 0] + 1j * pixels[..., 1], lens)
    forward = 1 / np.hypot(1, np.abs(points))
    return np.stack([forward, -forward * points.real, -forward * points.imag], axis=-1)


def intersect_plane(ray: NDArray[np.float64], pose: Pose, height: float) -> complex | None:
    """Return the point x + iy (m) at which a ray of the camera's frame meets the field's plane z = `height`.

    The result is None unless the camera is above the plane and the ray points down.
    """
    x, y, z = pose[:3, :3] @ ray
    drop = pose[2, 3] - height
    if not z < 0 < drop:
        return None
    return complex(pose[0, 3] - x * drop / z, pose[1, 3] - y * drop / z)


def project(point: ArrayLike, lens: Lens, pose: Pose) -> tuple[complex, float]:
    """Return the pixel x + iy of a point of the field, and its depth (m), which is negative behind the camera."""
    forward, left, up = (np.subtract(point, pose[:3, 3]) @ pose[:3, :3]).tolist()
    undistorted: complex = complex(-left, -up) / max(forward, _MIN_DEPTH)
    factor, shift = _distortion(undistorted, lens)
    distorted = undistorted * factor + shift
    return complex(lens.cx + lens.fx * distorted.real, lens.cy + lens.fy * distorted.imag), forward


def to_pixel(position: complex, lens: Lens, pose: Pose, height: float) -> tuple[float, float] | None:
    """Return the pixel (x, y) of the point that is `height` metres above `position` on the floor.

    The pixel may lie outside the frame. The result is None for a point behind the camera.
    """
    pixel, depth = project((position.real, position.imag, height), lens, pose)
    return (pixel.real, pixel.imag) if depth > 0 else None
