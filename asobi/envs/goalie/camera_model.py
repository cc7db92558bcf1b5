"""The simulated head camera, which renders the field and a ball by casting a ray through each pixel.

The colours, the light and the noise are all assumed. There is no motion blur, rolling shutter or compression.
"""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import unknown_name_error
from asobi.core.records import Floats
from asobi.envs.goalie.field_texture import TEXEL_SIZE, TEXTURE_ORIGIN, TURF_BGR, field_texture
from asobi.envs.rendering.camera_noise import CameraNoise
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens, Pose, pixel_rays

# The colour of each kind of ball, and that of its patches.
BALL_BGR = {"white": ((235, 235, 235), (35, 35, 35)), "orange": ((20, 110, 245), (15, 85, 205))}
BACKDROP_BGR = (170, 175, 180)

_LIGHT_DIRECTION = np.array([-0.3, 0.2, 0.93], np.float32)  # towards the light, in the field's frame
_AMBIENT_LIGHT = 0.65  # the share of full brightness where the light only grazes the ball
_SHADOW_DEPTH = 0.5  # the share of the light that is lost directly under the ball
_SHADOW_RADIUS = 1.3  # in ball radii
_SHADOW_WINDOW = 1.7  # in ball radii: the ball and its shadow are drawn within this distance of its centre

# A football has a pentagon at each end of an icosahedron's six axes. Each is drawn as a round patch of the same area.
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_ICOSAHEDRON_AXES = np.array([np.roll([0, sign, _GOLDEN_RATIO], shift) for sign in (1, -1) for shift in range(3)])
_PATCH_AXES = _ICOSAHEDRON_AXES / np.hypot(1, _GOLDEN_RATIO)
_PATCH_ANGLE = 0.31  # rad from a patch's centre to its edge

_MAX_BACKGROUND_SHIFT = 0.1  # pixels by which the cached background may be out of date
_WINDOW_STRIDE = 8  # pixels between the rays that find the ball's part of the frame
_HORIZON_SLOPE = -1e-3  # a flatter ray would meet the floor about a kilometre away, where texel indices overflow


@lru_cache(maxsize=4)
def _pixel_rays(lens: Lens) -> Floats:
    """The unit direction of each pixel in the camera's frame, with the shape (height, width, 3)."""
    pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1)
    return pixel_rays(pixels, lens).astype(np.float32)


def _transform_rays(directions: Floats, matrix: NDArray[np.float64]) -> Floats:
    """Multiply each direction by `matrix`. The result has the shape (3, height, width), for which NumPy is faster."""
    return (matrix.astype(np.float32) @ directions.reshape(-1, 3).T).reshape(-1, *directions.shape[:2])


class CameraRenderer:
    """Renders the frames of one episode.

    `seed` determines the exposure, the colour cast and the pixel noise, and `noise` scales the pixel noise.
    """

    def __init__(
        self, lens: Lens, ball_radius: float, ball: Literal["white", "orange"], noise: float, seed: int
    ) -> None:
        if ball not in BALL_BGR:
            raise unknown_name_error("ball", ball, BALL_BGR)
        self._lens = lens
        self._ball_radius = ball_radius
        self._sensor = CameraNoise(noise, seed)
        self._ball_colours = (self._sensor.gains * BALL_BGR[ball]).astype(np.float32)
        self._cached_background: tuple[Pose, Image] | None = None

    def frame(self, pose: Pose, ball_position: ArrayLike, ball_rotation: ArrayLike) -> Image:
        """Render a new BGR frame from `pose`. The ball's centre and its 3 x 3 rotation are in the field's frame."""
        image = self._background(pose).copy()
        self._draw_ball(image, pose, np.asarray(ball_position, float), np.asarray(ball_rotation, float))
        return self._sensor.add_noise(image)

    def _background(self, pose: Pose) -> Image:
        """The frame without the ball. It is rendered again only if the camera has moved."""
        cached = self._cached_background
        if cached is None or self._pixel_shift(cached[0], pose) > _MAX_BACKGROUND_SHIFT:
            cached = self._cached_background = pose.copy(), self._render_background(pose)
        return cached[1]

    def _pixel_shift(self, old_pose: Pose, pose: Pose) -> float:
        """Roughly how many pixels the floor shifts between two poses. No floor is nearer than the camera's height."""
        change = abs(pose - old_pose)
        height = max(pose[2, 3], TEXEL_SIZE)
        return float(self._lens.fx * (change[:3, :3].max() + change[:3, 3].max() / height))

    def _render_background(self, pose: Pose) -> Image:
        x, y, height = pose[:3, 3]
        # This homography takes a ray's direction to the texel at which it meets the floor.
        to_floor = [[-height, 0, x - TEXTURE_ORIGIN.real], [0, -height, y - TEXTURE_ORIGIN.imag], [0, 0, TEXEL_SIZE]]
        to_texels = np.array(to_floor) / TEXEL_SIZE
        column, row, slope = _transform_rays(_pixel_rays(self._lens), to_texels @ pose[:3, :3])
        above_horizon = slope > _HORIZON_SLOPE
        slope[above_horizon] = _HORIZON_SLOPE
        image = cv2.remap(field_texture(), column / slope, row / slope, cv2.INTER_LINEAR, borderValue=TURF_BGR)
        if above_horizon.any():
            backdrop_row = np.array([BACKDROP_BGR] * self._lens.width, np.uint8)
            cv2.copyTo(np.tile(backdrop_row, (self._lens.height, 1, 1)), above_horizon.view(np.uint8), image)
        return np.asarray(cv2.transform(image, np.diag(self._sensor.gains)), np.uint8)

    def _window_around(self, direction: NDArray[np.float64], angle: float) -> tuple[slice, slice] | None:
        """The rows and columns of every ray within `angle` of a direction in the camera's frame, if there are any."""
        coarse_rays = _pixel_rays(self._lens)[::_WINDOW_STRIDE, ::_WINDOW_STRIDE]
        inside = coarse_rays @ direction > np.cos(angle + 1.5 * _WINDOW_STRIDE / self._lens.fx)
        left, top, width, height = (_WINDOW_STRIDE * value for value in cv2.boundingRect(inside.view(np.uint8)))
        return (slice(top, top + height), slice(left, left + width)) if width else None

    def _draw_ball(
        self, image: Image, pose: Pose, position: NDArray[np.float64], rotation: NDArray[np.float64]
    ) -> None:
        offset = position - pose[:3, 3]
        distance = float(np.linalg.norm(offset))
        if distance <= self._ball_radius:
            return
        angular_radius = float(np.arcsin(self._ball_radius / distance))
        window = self._window_around(offset @ pose[:3, :3] / distance, _SHADOW_WINDOW * angular_radius)
        if window is None:
            return
        directions = _transform_rays(_pixel_rays(self._lens)[window], pose[:3, :3])
        floor_light = self._floor_light(directions, offset, float(pose[2, 3]))
        ball, coverage = self._shade_ball(directions, offset, rotation, self._lens.fx * angular_radius)
        image[window] = cv2.convertScaleAbs(ball + image[window] * cv2.merge([floor_light * (1 - coverage)] * 3))

    def _floor_light(self, directions: Floats, offset: NDArray[np.float64], camera_height: float) -> Floats:
        """For each ray, the share of the light that the ball's shadow leaves. `offset` is from camera to ball."""
        to_floor = camera_height / np.maximum(-directions[2], 1e-6)
        squared_distance = sum((to_floor * directions[axis] - float(offset[axis])) ** 2 for axis in (0, 1))
        shadow = np.maximum(1 - squared_distance / (_SHADOW_RADIUS * self._ball_radius) ** 2, 0)
        return np.asarray(1 - _SHADOW_DEPTH * shadow)

    def _shade_ball(
        self, directions: Floats, offset: NDArray[np.float64], rotation: NDArray[np.float64], pixel_radius: float
    ) -> tuple[Floats, Floats]:
        """For each ray, the ball's colour multiplied by the share of the pixel that it covers, and that share."""
        centre = (offset / self._ball_radius).astype(np.float32)[:, None, None]  # lengths here are in ball radii
        along_ray = (directions * centre).sum(axis=0)
        nearest_point = directions * along_ray - centre  # of each ray, from the ball's centre
        miss_distance = np.sqrt((nearest_point * nearest_point).sum(axis=0))
        coverage = np.clip((1 - miss_distance) * pixel_radius + 0.5, 0, 1)
        facing = np.sqrt(np.maximum(1 - miss_distance * miss_distance, 0))  # the cosine of the angle of incidence
        normals = (nearest_point / np.maximum(miss_distance, 1) - directions * facing).reshape(3, -1)

        patch_axes = (_PATCH_AXES @ rotation.T).astype(np.float32)
        patch_cosine = abs(patch_axes @ normals).max(axis=0).reshape(coverage.shape)
        angle_inside_patch = (patch_cosine - float(np.cos(_PATCH_ANGLE))) / _PATCH_ANGLE
        patch_share = np.clip(angle_inside_patch * pixel_radius * np.maximum(facing, 0.3) + 0.5, 0, 1)

        diffuse = (_LIGHT_DIRECTION @ normals).reshape(coverage.shape)
        light = coverage * (_AMBIENT_LIGHT + (1 - _AMBIENT_LIGHT) * diffuse)
        channels = [light * (plain + patch_share * (patch - plain)) for plain, patch in self._ball_colours.T]
        return np.asarray(cv2.merge(channels)), coverage
