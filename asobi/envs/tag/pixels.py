"""Tag's `observation="pixels"`: the lidar's returns, drawn from above, with the robot in the middle and facing up.

The image holds only what the robot sensed, so it is the same in all three worlds.
"""

from math import floor

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.layout import ImageLayout
from asobi.core.records import Floats, Indices, Rows
from asobi.envs.tag.layouts import MAX_RANGE
from asobi.envs.tag.state import Sensed, Settings
from asobi.envs.task import Image
from asobi.physics.geometry import Point

SIDE = 48  # pixels
PIXEL_SIZE = 0.2  # m
# The brightness of one point. Points that fall on the same pixel add up.
RETURN_BRIGHTNESS = 128
ARM_BRIGHTNESS = 32
TOUCHED_ARM_BRIGHTNESS = 255
ARM_POINTS = 4  # on each side

LAYOUT = ImageLayout(
    SIDE, SIDE, f"the scan from above, at {PIXEL_SIZE} m a pixel; the robot's arms light up once they have felt a touch"
)


@kernel
def _draw_point(image: Image, point: Point, brightness: float) -> None:
    """Share a point's brightness among the four nearest pixels, so that the image shows its place within a pixel."""
    down = (SIDE - 1) / 2 - point.real / PIXEL_SIZE
    across = (SIDE - 1) / 2 - point.imag / PIXEL_SIZE
    top = floor(down)
    left = floor(across)
    for row in range(max(top, 0), min(top + 2, SIDE)):
        for column in range(max(left, 0), min(left + 2, SIDE)):
            share = (1 - abs(down - row)) * (1 - abs(across - column))
            image[row, column, 0] = min(image[row, column, 0] + int(brightness * share + 0.5), 255)


@kernel
def draw_scans(
    rows: Indices,
    sensed: Rows[Sensed],
    ranges: Floats,
    directions: NDArray[np.complex128],
    settings: Rows[Settings],
    images: Image,
) -> None:
    """Draw the image of each of `rows`. `directions` has each beam's unit vector in the robot's frame."""
    for row in rows:
        image = images[row]
        for down in range(SIDE):
            for across in range(SIDE):
                image[down, across, 0] = 0
        for beam in range(len(directions)):
            if ranges[row, beam] < MAX_RANGE:
                _draw_point(image, directions[beam] * ranges[row, beam], RETURN_BRIGHTNESS)
        brightness = TOUCHED_ARM_BRIGHTNESS if sensed[row].touched else ARM_BRIGHTNESS
        for index in range(-ARM_POINTS, ARM_POINTS + 1):
            _draw_point(image, 1j * settings[0].arm_reach * index / ARM_POINTS, brightness)
