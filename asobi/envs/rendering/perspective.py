"""A perspective view of triangle meshes on a floor, with their shadows."""

from collections.abc import Sequence
from functools import cache
from math import cos, sin, tau
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import ConvexHull

from asobi.core.records import Indices
from asobi.envs.rendering.canvas import Canvas
from asobi.envs.rendering.rasteriser import rasterise
from asobi.envs.rendering.style import Colour
from asobi.physics.geometry import Point

Array = NDArray[np.float64]

VIEW_DISTANCE = 5.0  # m from the viewpoint to its target
NEAR_PLANE = 0.5  # m from the viewpoint. A mesh that comes nearer is not drawn.
LIGHT_DIRECTION = np.array([0.62, -0.3, 0.725])  # a unit vector towards the light
AMBIENT_LIGHT = 0.55  # the share of full brightness on a face that is turned away from the light
SHADOW_DEPTH = 0.3  # the share of the light that a shadow takes away
SUPERSAMPLING = 2  # samples along each side of a pixel, which smooth the edges
ROUND_SEGMENTS = 20  # around a cylinder or a sphere


class Mesh(NamedTuple):
    vertices: Array  # m, a row for each
    triangles: Indices  # three rows of `vertices` for each
    colour: Colour = (255, 255, 255)


@cache
def unit_mesh(shape: str) -> Mesh:
    """The "box", the "cylinder" along z, or the "sphere" that spans from -1 to 1 along each axis."""
    around = np.linspace(0, tau, ROUND_SEGMENTS, endpoint=False)
    if shape == "box":
        points = [(x, y, z) for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0)]
    elif shape == "cylinder":
        points = [(cos(angle), sin(angle), z) for angle in around for z in (-1.0, 1.0)]
    else:
        latitudes = np.linspace(-tau / 4, tau / 4, ROUND_SEGMENTS // 2 + 1)
        points = [(cos(angle) * cos(up), sin(angle) * cos(up), sin(up)) for angle in around for up in latitudes]
    return Mesh(np.array(points), ConvexHull(points).simplices.astype(np.int64))


def solid(shape: str, centre: ArrayLike, half_size: ArrayLike, colour: Colour) -> Mesh:
    """A `unit_mesh` that is stretched and moved. Lengths are in m."""
    unit = unit_mesh(shape)
    return Mesh(unit.vertices * np.asarray(half_size) + np.asarray(centre), unit.triangles, colour)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh of all of them, in the colour of the first."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(triangles), meshes[0].colour)


class Perspective:
    """A view of the floor z = 0, and of what stands on it.

    Args:
        target: The point in the middle of the view, in m.
        width: The width of the view at the target, in m.
        azimuth: The direction from the target to the viewpoint, in rad to the left of x.
        elevation: The angle of that direction above the floor, in rad.
        size: The picture's width and height, in pixels.
    """

    def __init__(
        self, target: ArrayLike, width: float, azimuth: float, elevation: float, size: tuple[int, int]
    ) -> None:
        back = np.array([cos(elevation) * cos(azimuth), cos(elevation) * sin(azimuth), sin(elevation)])
        right = np.array([-sin(azimuth), cos(azimuth), 0])
        self._viewpoint = np.asarray(target) + VIEW_DISTANCE * back
        self._axes = np.array([-back, right, np.cross(back, right)])  # forward, right and up
        self.canvas = Canvas([0j], width / 2, *size)

    def depth(self, points: ArrayLike) -> Array:
        """How far each point is in front of the viewpoint, in m."""
        return np.asarray((np.asarray(points) - self._viewpoint) @ self._axes[0])

    def project(self, points: ArrayLike) -> NDArray[np.complex128]:
        """Where each point appears on the canvas."""
        local = (np.asarray(points) - self._viewpoint) @ self._axes.T
        return np.asarray(VIEW_DISTANCE * (local[..., 1] + 1j * local[..., 2]) / np.maximum(local[..., 0], NEAR_PLANE))

    def paint_floor(self, low: Point, high: Point, colour: Colour) -> None:
        """Paint the rectangle on the floor that has these opposite corners."""
        corners = [(low.real, low.imag), (high.real, low.imag), (high.real, high.imag), (low.real, high.imag)]
        self.canvas.fill(self.project([(*corner, 0) for corner in corners]), colour)

    def draw(self, meshes: Sequence[Mesh]) -> None:
        """Draw the meshes and their shadows over what has been painted."""
        meshes = [mesh for mesh in meshes if self.depth(mesh.vertices).min() > NEAR_PLANE]
        vertices, triangles, _ = joined(meshes)
        height, width, _ = self.canvas.image.shape
        image = self.canvas.image.repeat(SUPERSAMPLING, axis=0).repeat(SUPERSAMPLING, axis=1)

        on_floor = vertices - vertices[:, 2:] * LIGHT_DIRECTION / LIGHT_DIRECTION[2]
        in_shadow = self._nearest_triangles(on_floor, triangles) >= 0
        image[in_shadow] = image[in_shadow] * (1 - SHADOW_DEPTH)

        nearest = self._nearest_triangles(vertices, triangles)
        visible, at_pixel = np.unique(nearest[nearest >= 0], return_inverse=True)
        mesh_ends = np.cumsum([len(mesh.triangles) for mesh in meshes])
        colours = np.array([mesh.colour for mesh in meshes])[np.searchsorted(mesh_ends, visible, "right")]
        image[nearest >= 0] = (colours * self._brightness(vertices[triangles[visible]])[:, None])[at_pixel]
        self.canvas.image[:] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)

    def _nearest_triangles(self, vertices: Array, triangles: Indices) -> Indices:
        """For each sample of the picture, the index of the triangle that it shows, or -1."""
        shape = SUPERSAMPLING * np.array(self.canvas.image.shape[:2])
        points = np.column_stack([SUPERSAMPLING * self.canvas.to_pixels(self.project(vertices)), self.depth(vertices)])
        nearest = np.full(shape, -1)
        rasterise(points, triangles, np.full(shape, np.inf), nearest)
        return nearest

    def _brightness(self, corners: Array) -> Array:
        """For each triangle, the share of full brightness on the side that faces the viewpoint."""
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facing = np.sign(((self._viewpoint - corners[:, 0]) * normals).sum(axis=1))
        cosines = facing * (normals @ LIGHT_DIRECTION) / np.linalg.norm(normals, axis=1)
        return np.asarray(AMBIENT_LIGHT + (1 - AMBIENT_LIGHT) * np.maximum(cosines, 0))
