"""Tracking a football of known size from frame to frame of a calibrated camera. All thresholds are assumed."""

from collections.abc import Iterator
from math import asin, log, log2

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.perception.camera.frames import BgrImage, checked_image
from asobi.perception.camera.lens import Lens, Pose, intersect_plane, pixel_rays
from asobi.perception.football.detector import search_pyramid_level
from asobi.perception.football.ellipse_fit import EllipseFit, fit_ellipse
from asobi.perception.football.field_segmentation import Circle, TurfColour, find_turf_colour, propose_circles

_WINDOW_RADII = 4.0  # to each side of the last detection; a ball of 0.14 m at 4 m/s moves two radii in a frame
_SEARCH_RADIUS = 4.0  # px; that window is halved in size while its ball stays at least this large
_PROPOSALS = 3  # for each foreground threshold
# These bound the logarithm of the ratio between the apparent size and the size that the range implies.
_PROPOSAL_SIZE_TOLERANCE = log(1.8)
_ELLIPSE_SIZE_TOLERANCE = log(1.35)
_TILT_ERROR = 0.02  # rad of error in the head's pose, which widens both tolerances for a distant ball
_MIN_COMPLETENESS = 0.5  # of an ellipse, for a detection
# The search is skipped if the ellipse at the predicted position is this complete, and this near to the prediction.
_SKIP_SEARCH_COMPLETENESS = 0.7
_SKIP_SEARCH_DISTANCE = 0.3  # radii
_MAX_CONE_RESIDUAL = 0.06  # radii, r.m.s., by which an edge may differ from a sphere's


class BallTracker:
    """Finds a ball of `ball_radius` metres in the successive frames of one camera."""

    def __init__(self, lens: Lens, ball_radius: float) -> None:
        if not ball_radius > 0:
            raise AsobiError(f"a ball's radius is above zero, not {ball_radius!r}")
        self._lens = lens
        self._radius = ball_radius
        self._last: Circle | None = None  # the detection in the last frame
        self._displacement = 0j  # px between the last two detections
        self._turf: TurfColour | None = None

    def see(self, image: BgrImage, pose: Pose) -> complex | None:
        """Take in the next BGR frame, and the camera's pose when it was taken.

        Returns:
            The point x + iy (m) of the floor under the ball's centre, or None. A ball that is high in the air is not
            found, because its size does not suit its position.
        """
        image = checked_image(image)
        if image.shape[:2] != (self._lens.height, self._lens.width):
            raise AsobiError(
                f"the frame is {image.shape[1]} x {image.shape[0]}, "
                f"but the lens was calibrated at {self._lens.width} x {self._lens.height}"
            )
        for ellipse in self._candidates(image, pose):
            position = self._floor_position(ellipse, pose)
            if position is not None:
                self._displacement = ellipse.circle.centre - self._last.centre if self._last else 0j
                self._last = ellipse.circle
                return position
        self._last = None
        return None

    def _candidates(self, image: BgrImage, pose: Pose) -> Iterator[EllipseFit]:
        """Yield ellipses, the cheapest first: at the predicted position, and then at proposals of a plausible size."""
        if self._last and self._turf:
            predicted = Circle(self._last.centre + self._displacement, self._last.radius)
            ellipse = fit_ellipse(image, self._turf, predicted)
            if (
                ellipse
                and ellipse.completeness > _SKIP_SEARCH_COMPLETENESS
                and abs(ellipse.circle.centre - predicted.centre) < _SKIP_SEARCH_DISTANCE * predicted.radius
            ):
                yield ellipse
        for turf, proposal in self._proposals(image):
            ray = pixel_rays((proposal.centre.real, proposal.centre.imag), self._lens)
            angular_radius = proposal.radius / self._lens.fx * ray[0]
            if self._has_plausible_size(ray, angular_radius, pose, _PROPOSAL_SIZE_TOLERANCE):
                ellipse = fit_ellipse(image, turf, proposal)
                if ellipse:
                    yield ellipse

    def _proposals(self, image: BgrImage) -> Iterator[tuple[TurfColour, Circle]]:
        """Yield the proposals near the last detection. Then measure the turf again, and search the whole frame."""
        if self._last and self._turf:
            centre, radius = self._last
            reach = _WINDOW_RADII * radius
            left = max(int(centre.real - reach), 0)
            top = max(int(centre.imag - reach), 0)
            window = image[top : int(centre.imag + reach), left : int(centre.real + reach)]
            pyramid_level = max(int(log2(radius / _SEARCH_RADIUS)), 0)
            for proposal in propose_circles(window, self._turf, pyramid_level, _PROPOSALS):
                yield self._turf, Circle(proposal.centre + complex(left, top), proposal.radius)
        self._turf = find_turf_colour(image)
        if self._turf:
            for proposal in propose_circles(image, self._turf, search_pyramid_level(image), 2 * _PROPOSALS):
                yield self._turf, proposal

    def _has_plausible_size(
        self, ray: NDArray[np.float64], angular_radius: float, pose: Pose, tolerance: float
    ) -> bool:
        """Whether a ball on the floor along `ray` would have about this angular radius (rad)."""
        downward = -float(pose[2, :3] @ ray)
        drop = pose[2, 3] - self._radius
        if not 0 < self._radius * downward < drop:
            return False
        expected = asin(self._radius * downward / drop)
        return abs(log(angular_radius / expected)) < tolerance + _TILT_ERROR / max(downward, 0.05)

    def _floor_position(self, ellipse: EllipseFit, pose: Pose) -> complex | None:
        """Return the position of the ball that has this ellipse, or None if it is not a ball on the floor.

        The rays that touch a sphere form a cone around its centre. The ellipse's own centre is not on that cone's axis.
        """
        edge_rays = pixel_rays(ellipse.inliers.view(float).reshape(-1, 2), self._lens)
        axis = np.linalg.solve(edge_rays.T @ edge_rays, edge_rays.sum(axis=0))
        axis /= np.linalg.norm(axis)
        angles = np.arccos(np.minimum(edge_rays @ axis, 1))
        angular_radius = float(angles.mean())
        is_round = ellipse.completeness > _MIN_COMPLETENESS and angles.std() < _MAX_CONE_RESIDUAL * angular_radius
        if is_round and self._has_plausible_size(axis, angular_radius, pose, _ELLIPSE_SIZE_TOLERANCE):
            return intersect_plane(axis, pose, self._radius)
        return None
