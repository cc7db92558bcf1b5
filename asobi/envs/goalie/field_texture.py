"""A picture of the KidSize field from above, which the simulated camera uses as the floor's texture."""

from functools import cache

import cv2
import numpy as np

from asobi.core.records import Floats
from asobi.envs.task import Image

# In m, from team NimbRo's model of the KidSize field of about 2013.
FIELD_LENGTH = 6.0
FIELD_WIDTH = 4.0
GOAL_AREA_DEPTH = 0.6
GOAL_AREA_WIDTH = 2.2
PENALTY_MARK_DISTANCE = 1.8

# All are assumed.
LINE_WIDTH = 0.05  # m
PENALTY_MARK_RADIUS = 0.05  # m
CENTRE_CIRCLE_RADIUS = 0.6  # m
TURF_BGR = (35, 115, 55)
PAINT_BGR = (205, 220, 210)
# The turf's grain: the standard deviation of its brightness, by the size in texels of a tuft, a clump and a worn patch.
_GRAIN = {2: 0.12, 10: 0.06, 80: 0.04}

TEXEL_SIZE = 0.005  # m
TEXTURE_ORIGIN = complex(-1.0, -3.0)  # m, the centre of the first texel. x runs along a row.
_ROWS = 1200
_COLUMNS = 1600
_FORESHORTENING = 1 / (454 * 0.44)  # m of floor in one pixel at 1 m, for the OP3's focal length and camera height


def _paint_coverage() -> Floats:
    """For each texel, the share of it that the field's markings cover."""
    rows, columns = np.ogrid[:_ROWS, :_COLUMNS]
    # The field is symmetric, so these distances from its centre serve for all four quarters.
    across = abs(TEXTURE_ORIGIN.imag + TEXEL_SIZE * rows).astype(np.float32)
    along = abs(TEXTURE_ORIGIN.real + TEXEL_SIZE * columns - FIELD_LENGTH / 2).astype(np.float32)
    # These are the distances to the middle of each marking's line.
    boundary = abs(np.maximum(along - FIELD_LENGTH / 2, across - FIELD_WIDTH / 2))
    along_goal_area = abs(along - (FIELD_LENGTH - GOAL_AREA_DEPTH) / 2)
    goal_area = abs(np.maximum(along_goal_area - GOAL_AREA_DEPTH / 2, across - GOAL_AREA_WIDTH / 2))
    halfway_line = np.maximum(along, across - FIELD_WIDTH / 2)
    centre_circle = abs(np.hypot(along, across) - CENTRE_CIRCLE_RADIUS)
    along_penalty_mark = along - (FIELD_LENGTH / 2 - PENALTY_MARK_DISTANCE)
    penalty_mark = np.hypot(along_penalty_mark, across) - PENALTY_MARK_RADIUS + LINE_WIDTH / 2
    nearest = np.minimum.reduce(np.broadcast_arrays(boundary, goal_area, halfway_line, centre_circle, penalty_mark))
    return np.asarray(np.clip((LINE_WIDTH / 2 - nearest) / TEXEL_SIZE + 0.5, 0, 1))


def _turf_brightness() -> Floats:
    """For each texel, a random factor near 1. It is the same in every run."""
    random = np.random.default_rng(0)
    brightness = np.ones((_ROWS, _COLUMNS), np.float32)
    for size, deviation in _GRAIN.items():
        coarse = random.standard_normal((_ROWS // size, _COLUMNS // size), np.float32)
        brightness += deviation * cv2.resize(coarse, (_COLUMNS, _ROWS))
    return brightness


def _blur_along_field(layers: list[Floats]) -> Floats:
    """Average each layer along x, over as much floor as one pixel covers when the camera is in the goal."""
    columns = np.arange(_COLUMNS)
    distances = TEXTURE_ORIGIN.real + TEXEL_SIZE * columns
    half_widths = (_FORESHORTENING * distances**2 / TEXEL_SIZE / 2).astype(int)
    starts = np.maximum(columns - half_widths, 0)
    ends = np.minimum(columns + half_widths + 1, _COLUMNS)
    sums = np.cumsum(np.pad(layers, ((0, 0), (0, 0), (1, 0))), axis=2)
    return np.asarray((sums[..., ends] - sums[..., starts]) / (ends - starts).astype(np.float32))


@cache
def field_texture() -> Image:
    """The field in BGR. It is blurred with distance, since far lines would otherwise break into dashes."""
    brightness, coverage = _blur_along_field([_turf_brightness(), _paint_coverage()])
    channels = [
        brightness * turf * (1 - coverage) + paint * coverage for turf, paint in zip(TURF_BGR, PAINT_BGR, strict=True)
    ]
    return np.asarray(cv2.convertScaleAbs(cv2.merge(channels)), np.uint8)
