"""All of the calls that draw with PyBullet. Pictures have a simulation of their own, so that they disturb no game."""

from collections.abc import Sequence
from functools import cache
from math import ceil, tau
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from asobi.core.records import Flags
from asobi.envs.bullet.client import Client, pybullet
from asobi.envs.bullet.engine import UPRIGHT, Quaternion, Vector
from asobi.envs.rendering.canvas import PAPER, SIZE, Colour
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens, Pose
from asobi.physics.geometry import Area

FLOOR: Colour = (226, 220, 206)
SEAM: Colour = (200, 193, 178)
OVERSAMPLING = 1.5
VIEW_ANGLE = 36  # degrees
SUN = (-2.0, -3.0, 6.0)
_LIGHT = {"lightDirection": SUN, "lightAmbientCoeff": 0.62, "lightDiffuseCoeff": 0.45, "lightSpecularCoeff": 0}
_NEAR, _FAR = 0.2, 20.0  # m, between which a photograph shows things
_TO_OPENGL = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])
_AROUND = 20  # faces of a turned shape
_SUBPIXEL_BITS = 4


class Studio:
    """Bodies are made of one shape each, whose `centre` is in the frame in which the body is placed."""

    def __init__(self) -> None:
        self._client = Client(draws=True)

    def clear(self) -> None:
        self._client.resetSimulation()

    def box(self, size: Vector, centre: Vector, colour: Colour) -> int:
        return self._body(pybullet.GEOM_BOX, colour, halfExtents=np.divide(size, 2), visualFramePosition=centre)

    def turned(
        self,
        profile: Sequence[tuple[float, float]],
        colour: Colour,
        centre: Vector = (0, 0, 0),
        scale: Vector = (1, 1, 1),
        tilt: Quaternion = UPRIGHT,
    ) -> int:
        """What a lathe makes of a profile of (radius, z), from the bottom up. A point given twice is a sharp edge."""
        frame = {"meshScale": scale, "visualFramePosition": centre, "visualFrameOrientation": tilt}
        return self._body(pybullet.GEOM_MESH, colour, **_lathe(tuple(profile)), **frame)

    def place(self, body: int, position: Vector, turned: Quaternion) -> None:
        self._client.resetBasePositionAndOrientation(body, position, turned)

    def shoot(self, eye: Vector, target: Vector, floor: Area) -> Image:
        """The floor, with a seam at each whole metre, is painted flat: PyBullet takes seconds over long triangles."""
        view = self._client.computeViewMatrix(eye, target, (0, 0, 1))
        projection = self._client.computeProjectionMatrixFOV(VIEW_ANGLE, 1, 0.5, 80)
        self._camera = np.reshape(view, (4, 4)) @ np.reshape(projection, (4, 4))
        size = round(SIZE * OVERSAMPLING)
        image = np.full((size, size, 3), PAPER, np.uint8)
        xs, ys = (np.r_[low, np.arange(ceil(low), high), high] for low, high in np.reshape(floor, (2, 1)).view(float).T)
        corners, in_front = self._project(np.add.outer(xs, 1j * ys).ravel(), 0.0, size)
        grid = np.arange(len(corners)).reshape(len(xs), len(ys))
        tiles = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=-1).reshape(-1, 4)
        outlines = list(corners[tiles[in_front[tiles].all(axis=1)]])
        for outline in outlines:
            cv2.fillConvexPoly(image, outline, FLOOR, cv2.LINE_8, _SUBPIXEL_BITS)
        cv2.polylines(image, outlines, True, SEAM, 1, cv2.LINE_AA, _SUBPIXEL_BITS)

        _, _, colours, _, bodies = self._client.getCameraImage(size, size, view, projection, **_LIGHT)
        covered = np.reshape(bodies, (size, size)) >= 0
        image[covered] = np.asarray(colours, np.uint8).reshape(size, size, 4)[covered, :3]
        return np.asarray(cv2.resize(image, (SIZE, SIZE), interpolation=cv2.INTER_AREA), np.uint8)

    def photograph(self, lens: Lens, pose: Pose) -> tuple[Image, NDArray[np.float32]]:
        """RGB as through a lens without its distortion, and each pixel's depth in metres: infinite where no body is."""
        width = lens.width
        height = lens.height
        span = _FAR - _NEAR
        projection = [  # PyBullet samples each pixel at its lower left corner
            [2 * lens.fx / width, 0, 1 - 2 * lens.cx / width, 0],
            [0, 2 * lens.fy / height, 2 * (lens.cy + 1) / height - 1, 0],
            [0, 0, -(_FAR + _NEAR) / span, -2 * _FAR * _NEAR / span],
            [0, 0, -1, 0],
        ]
        matrices = (np.ravel(np.array(one), "F") for one in (_TO_OPENGL @ np.linalg.inv(pose), projection))
        _, _, colours, buffer, bodies = self._client.getCameraImage(width, height, *matrices, **_LIGHT)
        depth: Any = _FAR * _NEAR / (_FAR - span * np.asarray(buffer, np.float32))
        depth[np.asarray(bodies) < 0] = np.inf
        return np.asarray(colours, np.uint8).reshape(height, width, 4)[..., :3].copy(), depth.reshape(height, width)

    def mark(self, image: Image, points: NDArray[Any], height: float, radius: float, colour: Colour, line: int) -> None:
        """Draw circles of so many pixels on the last shot, over points of the scene. A `line` of -1 fills them."""
        pixels, in_front = self._project(points, height, SIZE)
        for pixel in pixels[in_front].tolist():
            cv2.circle(image, pixel, round(radius * 2**_SUBPIXEL_BITS), colour, line, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _project(self, points: NDArray[Any], height: float, size: int) -> tuple[NDArray[np.int32], Flags]:
        """Each point's place in a picture, and whether it is in front of the camera."""
        seen = np.column_stack([points.real, points.imag, np.full((len(points), 2), (height, 1))]) @ self._camera
        shares = 0.5 + seen[:, :2] / np.maximum(seen[:, 3:], 0.5) * (0.5, -0.5)
        return (shares * size * 2**_SUBPIXEL_BITS).astype(np.int32), seen[:, 3] > 0.5

    def _body(self, kind: int, colour: Colour, **shape: Any) -> int:
        look = self._client.createVisualShape(kind, rgbaColor=[*np.divide(colour, 255), 1], **shape)
        return int(self._client.createMultiBody(0, -1, look, useMaximalCoordinates=True))


@cache
def _lathe(profile: tuple[tuple[float, float], ...]) -> dict[str, list[Any]]:
    """PyBullet never lets go of these lists, so what differs from episode to episode must differ by its scale alone."""
    radii, heights = np.transpose(profile)
    angles = np.linspace(0, tau, _AROUND, endpoint=False)
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)

    def swept(outwards: NDArray[Any], upwards: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([np.kron(outwards[:, None], ring), np.repeat(upwards, _AROUND)])

    normals = swept(np.gradient(heights), -np.gradient(radii))
    return {
        "vertices": swept(radii, heights).tolist(),
        "normals": (normals / np.linalg.norm(normals, axis=1, keepdims=True)).tolist(),
        "uvs": [(0, 0)] * len(normals),
        "indices": [
            (level + up) * _AROUND + (spoke + on) % _AROUND
            for level in range(len(profile) - 1)
            for spoke in range(_AROUND)
            for up, on in ((0, 0), (0, 1), (1, 1), (0, 0), (1, 1), (1, 0))
        ],
    }


def drum(radius: float, height: float) -> list[tuple[float, float]]:
    """The profile of a cylinder round the origin."""
    low = (radius, -height / 2)
    high = (radius, height / 2)
    return [(0, low[1]), low, low, high, high, (0, high[1])]


def pill(radius: float, length: float) -> list[tuple[float, float]]:
    """The profile of a capsule round the origin; a ball if it is no longer than it is wide."""
    cap = [
        (radius * np.cos(angle), length / 2 - radius + radius * np.sin(angle)) for angle in np.linspace(0, tau / 4, 5)
    ]
    return [(across, -up) for across, up in reversed(cap)] + cap
