"""Estimating a racket's pose from the round markers on its face, by PnP (the FORPHEUS paper, section 2.1)."""

from itertools import combinations, permutations
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.perception.camera.frames import BgrImage, checked_frame
from asobi.perception.camera.lens import CameraModel, undistort
from asobi.perception.table_tennis.ball_detector import FARTHEST_POINT, MIN_DISTANCE
from asobi.perception.table_tennis.blobs import Blob, measure_blob
from asobi.perception.table_tennis.colour_mask import COLOUR_RANGES, MaskSettings, foreground_boxes
from asobi.physics.vectors import Vec

Points = NDArray[np.complex128]

# These are all assumed.
_MIN_MARKERS = 7  # the ball may hide the others
_PRIOR_NORMAL = (0.0, -1.0, 0.0)  # a player's racket faces the robot
_PRIOR_NORMAL_STD = 0.35  # rad
_MIN_PIXEL_STD = 0.05  # px, of a marker's centre
_MAX_PIXEL_STD = 0.6  # px; a pose with a larger reprojection error is rejected
_NOISE = 30.0  # grey levels, summed over the channels; a darker pixel has no reliable colour
_AREA_TOLERANCE = 0.25  # the fraction by which a marker's area may differ from the others', unless it is partly hidden
_MATCH_TOLERANCE = 0.3  # marker diameters between a marker and where an affine map puts it
_TRIANGLES_TRIED = 4  # of markers, the largest first, from which the affine map is made

_OPENCV_TO_CAMERA = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # from right, down, forward to forward, left, up


class RacketPose(NamedTuple):
    position: Vec  # m in the table's frame, of the origin of the markers' layout
    normal: Vec  # out of the face that has the markers


def _signed_areas(triangles: Points) -> NDArray[np.float64]:
    """Return twice the area of each triangle. It is positive if the corners run anticlockwise in the complex plane."""
    return np.asarray(((triangles[:, 1] - triangles[:, 0]).conj() * (triangles[:, 2] - triangles[:, 0])).imag)


def _homogeneous(points: Points) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag, np.ones(len(points))])


class RacketPoseEstimator:
    """Finds the pose of a racket in single frames of one fixed camera.

    Args:
        camera: The camera.
        layout: Each marker's position on the racket's face, in metres to the right and up as the camera sees it.
        diameter: A marker's diameter, in metres.
        colour: The markers' colour, which is a key of `COLOUR_RANGES`.
    """

    def __init__(self, camera: CameraModel, layout: ArrayLike, diameter: float, colour: str) -> None:
        self._camera = camera
        self._diameter = diameter
        self._mask_settings = MaskSettings(COLOUR_RANGES[colour], 0.0, _NOISE)  # a gain of 0 is a black background
        self._layout: Points = np.asarray(layout, float) @ np.array([1, 1j])
        self._layout_span = float(np.abs(self._layout[:, None] - self._layout).max())
        triangles = self._layout[list(permutations(range(len(self._layout)), 3))]
        self._layout_triangles = triangles[_signed_areas(triangles) > diameter**2]
        max_distance = np.linalg.norm(camera.pose[:3, 3] - FARTHEST_POINT)
        self._stride = max(int(camera.lens.fx * diameter / 2 / max_distance), 1)

    def find(self, image: BgrImage) -> RacketPose | None:
        """Return the racket's pose in a BGR frame, or None unless enough markers are visible and fit the layout."""
        lens = self._camera.lens
        pixels = self._largest_cluster(self._find_blobs(checked_frame(image, lens)))
        if len(pixels) < _MIN_MARKERS:
            return None
        correspondences = self._match_to_layout(undistort(pixels, lens).conj())  # y now points up, as in the layout
        return None if correspondences is None else self._solve_pnp(*correspondences)

    def _find_blobs(self, image: BgrImage) -> list[Blob]:
        whole_frame = (0, 0, image.shape[1], image.shape[0])
        max_width = self._camera.lens.fx * self._diameter / MIN_DISTANCE + 4 * self._stride
        blobs = []
        for box in foreground_boxes(image, image, self._mask_settings, whole_frame, self._stride, dilate=False):
            left, top, right, bottom = box
            if min(right - left, bottom - top) < max_width:
                blobs.append(measure_blob(image, image, self._mask_settings, box))
        return [blob for blob in blobs if blob.fill]

    def _largest_cluster(self, blobs: list[Blob]) -> Points:
        """Return the centres of the largest set of blobs that have similar areas, and could be on one racket."""
        if not blobs:
            return np.empty(0, complex)
        centres = np.array([blob.centre for blob in blobs])
        radii = np.array([blob.major for blob in blobs])
        areas = np.array([blob.fill * blob.minor * blob.major for blob in blobs])
        near = np.abs(centres[:, None] - centres) < (2.5 * self._layout_span / self._diameter) * radii[:, None]
        neighbours = near & (np.abs(areas / areas[:, None] - 1) < _AREA_TOLERANCE)
        return np.asarray(centres[neighbours[neighbours.sum(axis=1).argmax()]])

    def _match_to_layout(self, detected: Points) -> tuple[Points, Points] | None:
        """Find which marker each point of the normalised image plane shows, by the affine map that fits best.

        The rotations of a symmetric layout fit equally well, but they all give the same position and normal.

        Returns:
            The matched points of the layout and of `detected`, or None if there are too few.
        """
        tolerance = _MATCH_TOLERANCE * self._diameter
        triangles = detected[list(combinations(range(len(detected)), 3))]
        areas = _signed_areas(triangles)
        for index in np.argsort(-np.abs(areas), kind="stable")[:_TRIANGLES_TRIED]:
            corners = triangles[index] if areas[index] > 0 else triangles[index][::-1]
            barycentric = _homogeneous(detected) @ np.linalg.pinv(_homogeneous(corners))
            on_face = self._layout_triangles @ barycentric.T  # (triangle of the layout, detected point)
            distances = np.abs(on_face[..., None] - self._layout)
            errors = np.minimum(distances.min(axis=2), tolerance)
            best = errors.sum(axis=1).argmin()
            inliers = errors[best] < tolerance
            markers = distances[best].argmin(axis=1)[inliers]
            if len(set(markers)) >= _MIN_MARKERS:
                return self._layout[markers], detected[inliers]
        return None

    def _solve_pnp(self, layout: Points, detected: Points) -> RacketPose | None:
        """Return the most probable pose, or None if it fits badly.

        A flat target fits two poses, which are tilted opposite ways. Where their errors are similar, the prior decides.
        """
        lens, pose, _ = self._camera
        object_points = _homogeneous(layout) * (1, 1, 0)
        image_points = _homogeneous(detected.conj())[:, :2] * lens.fx
        intrinsics = np.diag([lens.fx, lens.fx, 1])
        no_distortion = np.zeros(4)
        _, rotations, translations, _ = cv2.solvePnPGeneric(
            object_points, image_points, intrinsics, no_distortion, flags=cv2.SOLVEPNP_IPPE
        )
        opencv_to_table = pose[:3, :3] @ _OPENCV_TO_CAMERA
        squared_errors = []
        solutions = []
        for rough_rotation, rough_translation in zip(rotations, translations, strict=True):
            rotation, translation = cv2.solvePnPRefineLM(
                object_points, image_points, intrinsics, no_distortion, rough_rotation, rough_translation
            )
            projected = cv2.projectPoints(object_points, rotation, translation, intrinsics, no_distortion)[0][:, 0]
            squared_errors.append(float(np.sum((projected - image_points) ** 2)))
            position = pose[:3, 3] + opencv_to_table @ translation.ravel()
            normal = opencv_to_table @ cv2.Rodrigues(rotation)[0][:, 2]
            solutions.append(RacketPose(Vec(*position.tolist()), Vec(*normal.tolist())))

        degrees_of_freedom = 2 * len(detected) - 6
        variance = min(squared_errors, default=np.inf) / degrees_of_freedom
        if not variance < _MAX_PIXEL_STD**2:
            return None
        normals = [solution.normal for solution in solutions]
        prior_errors = np.linalg.norm(np.subtract(normals, _PRIOR_NORMAL), axis=1) / _PRIOR_NORMAL_STD
        costs = np.divide(squared_errors, max(variance, _MIN_PIXEL_STD**2)) + prior_errors**2
        return solutions[int(np.argmin(costs))]
