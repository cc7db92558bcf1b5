"""The simulated head camera: the field and a ball, drawn by casting a ray through each pixel.

Colours, light and noise are all assumed. There is no motion blur, rolling shutter or compression.

A picture of the KidSize field from above, for the simulated camera to look at.
"""

from functools import cache, lru_cache
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import unknown
from asobi.envs.rendering.camera_noise import Sensor
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens, Pose, rays

# m, from team NimbRo's model of the KidSize field of about 2013
LENGTH = 6.0
WIDTH = 4.0
GOAL_AREA = 0.6, 2.2
PENALTY_MARK = 1.8
# m, assumed
LINE = 0.05
MARK_RADIUS = 0.05
CIRCLE_RADIUS = 0.6

TURF, PAINT = (35, 115, 55), (205, 220, 210)  # BGR, assumed
CELL = 0.005  # m
CORNER = complex(-1.0, -3.0)  # m, the centre of the first cell; x runs along a row
_CELLS = 1200, 1600
_GRAIN = {2: 0.12, 10: 0.06, 80: 0.04}  # cells across a tuft, a clump and a worn patch: s.d. of brightness, assumed
_FORESHORTENING = 1 / (454 * 0.44)  # m of floor in a pixel at 1 m, for the OP3's focal length and eye height


def _lines() -> Image:
    rows, columns = np.ogrid[: _CELLS[0], : _CELLS[1]]
    across = abs(CORNER.imag + CELL * rows).astype(np.float32)
    along = abs(CORNER.real + CELL * columns - LENGTH / 2).astype(np.float32)  # both halves at once
    away = np.minimum.reduce(
        np.broadcast_arrays(
            abs(np.maximum(along - LENGTH / 2, across - WIDTH / 2)),
            abs(np.maximum(abs(along - (LENGTH - GOAL_AREA[0]) / 2) - GOAL_AREA[0] / 2, across - GOAL_AREA[1] / 2)),
            np.maximum(along, across - WIDTH / 2),
            abs(np.hypot(along, across) - CIRCLE_RADIUS),
            np.hypot(along - (LENGTH / 2 - PENALTY_MARK), across) - MARK_RADIUS + LINE / 2,
        )
    )
    return np.clip((LINE / 2 - away) / CELL + 0.5, 0, 1)  # type: ignore[no-any-return]


@cache
def field_picture() -> Image:
    """Blurred along the field by as much as a pixel covers from the goal, or far lines would break into dashes."""
    random = np.random.default_rng(0)
    (rows, columns) = _CELLS
    grain = np.ones(_CELLS, np.float32)
    for size, spread in _GRAIN.items():
        coarse = random.standard_normal((rows // size, columns // size), np.float32)
        grain += spread * cv2.resize(coarse, (columns, rows))
    index = np.arange(columns)
    half = (_FORESHORTENING * (CORNER.real + CELL * index) ** 2 / CELL / 2).astype(int)
    first = np.maximum(index - half, 0)
    last = np.minimum(index + half + 1, columns)
    sums = np.cumsum(np.pad([grain, _lines()], ((0, 0), (0, 0), (1, 0))), axis=2)
    grain, paint = (sums[..., last] - sums[..., first]) / (last - first).astype(np.float32)
    channels = [grain * turf * (1 - paint) + white * paint for turf, white in zip(TURF, PAINT, strict=True)]
    return np.asarray(cv2.convertScaleAbs(cv2.merge(channels)), np.uint8)


Floats = NDArray[Any]

BALLS = {"white": ((235, 235, 235), (35, 35, 35)), "orange": ((20, 110, 245), (15, 85, 205))}  # BGR: skin, patches
BACKDROP = (170, 175, 180)  # BGR

_LAMP = np.array([-0.3, 0.2, 0.93], np.float32)  # towards the light, in the field's frame
_AMBIENT = 0.65  # of full light, where the lamp grazes the ball
_SHADOW, _SHADOW_WIDTH = 0.5, 1.3  # the share of light lost under the ball, and the radii over which it returns
_GOLDEN = (1 + 5**0.5) / 2
# A football has a pentagon at each end of an icosahedron's six axes.
_PATCH_AXES = np.array([np.roll([0, side, _GOLDEN], turn) for side in (1, -1) for turn in range(3)]) / np.hypot(
    1, _GOLDEN
)
_PATCH_ANGLE = 0.31  # rad, of the cap with a pentagon's area
_STILL = 0.1  # px that the background may be out of date
_COARSE = 8  # px between the rays that look for the ball's part of the frame


@lru_cache(maxsize=4)
def _rays(lens: Lens) -> Floats:
    return rays(np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1), lens).astype(np.float32)


def _planes(directions: Floats, matrix: Floats) -> Floats:
    """`matrix` times each direction, with the components first, where numpy is quick."""
    return (matrix.astype(np.float32) @ directions.reshape(-1, 3).T).reshape(-1, *directions.shape[:2])


class View:
    """One episode's camera. `seed` draws the exposure, the colour cast and the noise, and `noise` scales the last."""

    def __init__(
        self, lens: Lens, ball_radius: float, ball: Literal["white", "orange"], noise: float, seed: int
    ) -> None:
        if ball not in BALLS:
            raise unknown("ball", ball, BALLS)
        self._lens = lens
        self._radius = ball_radius
        self._sensor = Sensor(noise, seed)
        self._colours = (self._sensor.gains * BALLS[ball]).astype(np.float32)
        self._kept: tuple[Pose, Image] | None = None

    def frame(self, pose: Pose, ball_position: ArrayLike, ball_rotation: ArrayLike) -> Image:
        """A new BGR picture. The ball's centre and its 3 x 3 rotation are in the field's frame."""
        if self._kept is None or self._moved(self._kept[0], pose) > _STILL:
            self._kept = pose.copy(), self._background(pose)
        image = self._kept[1].copy()
        self._draw_ball(image, pose, np.asarray(ball_position, float), np.asarray(ball_rotation, float))
        return self._sensor.add_noise(image)

    def _moved(self, before: Pose, pose: Pose) -> float:
        """About how many pixels the floor has shifted; none of it is nearer than the camera's height."""
        change = abs(pose - before)
        return float(self._lens.fx * (change[:3, :3].max() + change[:3, 3].max() / max(pose[2, 3], CELL)))

    def _background(self, pose: Pose) -> Image:
        (x, y, height) = pose[:3, 3]
        directions = _rays(self._lens)
        to_cells = np.array([[-height, 0, x - CORNER.real], [0, -height, y - CORNER.imag], [0, 0, CELL]]) / CELL
        column, row, rise = _planes(directions, to_cells @ pose[:3, :3])
        sky = rise > -1e-3  # a kilometre or so away, beyond which the cells' numbers would overflow
        rise[sky] = -1e-3
        image = cv2.remap(field_picture(), column / rise, row / rise, cv2.INTER_LINEAR, borderValue=TURF)
        if sky.any():
            cv2.copyTo(
                np.tile(np.array([BACKDROP] * sky.shape[1], np.uint8), (len(sky), 1, 1)), sky.view(np.uint8), image
            )
        return np.asarray(cv2.transform(image, np.diag(self._sensor.gains)), np.uint8)

    def _window(self, towards: Floats, angle: float) -> tuple[slice, slice] | None:
        """The part of the frame that holds every ray within `angle` of a direction in the camera's frame."""
        near = _rays(self._lens)[::_COARSE, ::_COARSE] @ towards > np.cos(angle + 1.5 * _COARSE / self._lens.fx)
        left, top, width, height = (_COARSE * value for value in cv2.boundingRect(near.view(np.uint8)))
        return (slice(top, top + height), slice(left, left + width)) if width else None

    def _draw_ball(self, image: Image, pose: Pose, position: Floats, rotation: Floats) -> None:
        offset = position - pose[:3, 3]
        distance = float(np.linalg.norm(offset))
        radius = self._radius
        if distance <= radius:
            return
        size = float(np.arcsin(radius / distance))
        window = self._window(offset @ pose[:3, :3] / distance, 1.7 * size)
        if window is None:
            return
        directions = _planes(_rays(self._lens)[window], pose[:3, :3])
        to_floor = float(pose[2, 3]) / np.maximum(-directions[2], 1e-6)
        aside = sum((to_floor * directions[axis] - float(offset[axis])) ** 2 for axis in (0, 1))
        light = 1 - _SHADOW * np.maximum(1 - aside / (_SHADOW_WIDTH * radius) ** 2, 0)

        centre = (offset / radius).astype(np.float32)[:, None, None]  # in radii, from here on
        along = (directions * centre).sum(axis=0)
        closest = directions * along - centre
        miss = np.sqrt((closest * closest).sum(axis=0))
        sharpness = self._lens.fx * size  # px in a radius
        cover = np.clip((1 - miss) * sharpness + 0.5, 0, 1)
        facing = np.sqrt(np.maximum(1 - miss * miss, 0))
        normals = (closest / np.maximum(miss, 1) - directions * facing).reshape(3, -1)
        to_patch = abs((_PATCH_AXES @ rotation.T).astype(np.float32) @ normals).max(axis=0).reshape(miss.shape)
        depth = (to_patch - float(np.cos(_PATCH_ANGLE))) / _PATCH_ANGLE
        patch = np.clip(depth * sharpness * np.maximum(facing, 0.3) + 0.5, 0, 1)
        lit = cover * (_AMBIENT + (1 - _AMBIENT) * (_LAMP @ normals).reshape(miss.shape))
        ball = cv2.merge([lit * (skin + patch * (dark - skin)) for skin, dark in self._colours.T])
        image[window] = cv2.convertScaleAbs(ball + image[window] * cv2.merge([light * (1 - cover)] * 3))
