"""The pose of a racket from the round markers on its face, by PnP (the FORPHEUS paper, 2.1)."""

from itertools import combinations, permutations
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.perception.camera.lens import Eye, undistorted
from asobi.perception.football.field_segmentation import Pixels
from asobi.perception.table_tennis.ball_detector import FARTHEST, NEAREST, Blob, fitting, measure
from asobi.perception.table_tennis.colour_mask import PAINTS, Look, boxes
from asobi.physics.vectors import Vec

# All assumed.
FEWEST = 7  # markers; the ball may hide the others
FACING, FACING_SPREAD = (0.0, -1.0, 0.0), 0.35  # a racket faces the robot, give or take so many rad
PIXEL_ERROR, WORST_FIT = 0.05, 0.6  # px, of a marker's centre: at the least, and at the most
_NOISE = 30.0  # levels in all, below which a pixel has no colour to speak of
_ALIKE = 0.25  # the share by which a marker's area may differ from its neighbours', unless it is partly hidden
_ASTRAY = 0.3  # marker diameters from where an affine map puts it
_TRIANGLES = 4  # of markers, the largest first, that are tried for the map
_FROM_OPENCV = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])

Points = NDArray[np.complex128]


class RacketPose(NamedTuple):
    position: Vec  # m in the table's frame, of the layout's origin
    normal: Vec  # out of the marked face


def _areas(corners: Points) -> Any:
    """Twice each triangle's, and positive if it runs from the real axis towards the imaginary one."""
    return ((corners[:, 1] - corners[:, 0]).conj() * (corners[:, 2] - corners[:, 0])).imag


def _plane(points: Points) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag, np.ones(len(points))])


class MarkerFinder:
    """`layout` has each marker's place on the face, in metres to the right and up as the camera sees it."""

    def __init__(self, eye: Eye, layout: ArrayLike, diameter: float, colour: str) -> None:
        self._eye = eye
        self._diameter = diameter
        self._look = Look(PAINTS[colour], 0.0, _NOISE)  # as if the empty scene were black
        self._layout: Points = np.asarray(layout, float) @ np.array([1, 1j])
        self._span = float(np.abs(self._layout[:, None] - self._layout).max())
        triangles = self._layout[list(permutations(range(len(self._layout)), 3))]
        self._triangles = triangles[_areas(triangles) > diameter**2]
        self._step = max(int(eye.lens.fx * diameter / 2 / np.linalg.norm(eye.pose[:3, 3] - FARTHEST)), 1)

    def find(self, image: Pixels) -> RacketPose | None:
        """From a BGR frame; None unless enough markers are seen, and lie as the layout has them."""
        pixels = self._group(self._blobs(fitting(image, self._eye.lens)))
        if len(pixels) < FEWEST:
            return None
        matched = self._match(undistorted(pixels, self._eye.lens).conj())
        return None if matched is None else self._solve(*matched)

    def _blobs(self, image: Pixels) -> list[Blob]:
        scene = (image, image, self._look)
        whole = (0, 0, image.shape[1], image.shape[0])
        widest = self._eye.lens.fx * self._diameter / NEAREST + 4 * self._step
        found = boxes(*scene, whole, self._step, join=False)
        blobs = [measure(*scene, box) for box in found if min(box[2] - box[0], box[3] - box[1]) < widest]
        return [blob for blob in blobs if blob.fill]

    def _group(self, blobs: list[Blob]) -> Points:
        """The centres of the most blobs that are alike, and near enough to be on one racket."""
        if not blobs:
            return np.empty(0, complex)
        centres, majors, areas = map(
            np.array, zip(*((one.centre, one.major, one.fill * one.minor * one.major) for one in blobs), strict=True)
        )
        near = np.abs(centres[:, None] - centres) < (2.5 * self._span / self._diameter) * majors[:, None]
        alike = near & (np.abs(areas / areas[:, None] - 1) < _ALIKE)
        return np.asarray(centres[alike[alike.sum(axis=1).argmax()]])

    def _match(self, seen: Points) -> tuple[Points, Points] | None:
        """Places of the layout, and the points of the unit image plane that show them, by the best affine map.

        Turns of a symmetric layout fit equally well, and give one position and one normal.
        """
        triangles = seen[list(combinations(range(len(seen)), 3))]
        areas = _areas(triangles)
        for index in np.argsort(-np.abs(areas), kind="stable")[:_TRIANGLES]:
            corners = triangles[index][:: 1 if areas[index] > 0 else -1]
            on_face = self._triangles @ (_plane(seen) @ np.linalg.pinv(_plane(corners))).T
            misses = np.abs(on_face[..., None] - self._layout)
            nearest = np.minimum(misses.min(axis=2), _ASTRAY * self._diameter)
            best = nearest.sum(axis=1).argmin()
            fits = nearest[best] < _ASTRAY * self._diameter
            if len(set(markers := misses[best].argmin(axis=1)[fits])) >= FEWEST:
                return self._layout[markers], seen[fits]
        return None

    def _solve(self, layout: Points, seen: Points) -> RacketPose | None:
        """A flat target fits two poses, tilted either way. Where the fit cannot tell, how rackets face does."""
        lens, pose, _ = self._eye
        problem: tuple[Any, Any, Any, None] = (
            _plane(layout) * (1, 1, 0),
            _plane(seen.conj())[:, :2] * lens.fx,
            np.diag([lens.fx, lens.fx, 1]),
            None,
        )
        _, turns, shifts, _ = cv2.solvePnPGeneric(*problem, flags=cv2.SOLVEPNP_IPPE)
        to_table = pose[:3, :3] @ _FROM_OPENCV
        misfits = []
        poses = []
        for first in zip(turns, shifts, strict=True):
            turn, shift = cv2.solvePnPRefineLM(*problem, first[0], first[1])
            misses = cv2.projectPoints(problem[0], turn, shift, *problem[2:])[0][:, 0] - problem[1]
            misfits.append(float(np.sum(misses**2)))
            position = pose[:3, 3] + to_table @ shift.ravel()
            normal = to_table @ cv2.Rodrigues(turn)[0][:, 2]
            poses.append(RacketPose(Vec(*position.tolist()), Vec(*normal.tolist())))
        variance = min(misfits, default=np.inf) / (2 * len(seen) - 6)
        if not variance < WORST_FIT**2:
            return None
        leans = np.linalg.norm(np.subtract([one.normal for one in poses], FACING), axis=1) / FACING_SPREAD
        return poses[int(np.argmin(np.divide(misfits, max(variance, PIXEL_ERROR**2)) + leans**2))]
