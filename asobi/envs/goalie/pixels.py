"""Goalie's `observation="pixels"`: the view of the head's camera, with the field dark, the sky grey and the ball white.

The ball is drawn where the robot last detected it, with that detection's error and delay. So the image is the same in
all three worlds, and has none of a real frame's clutter.
"""

from math import ceil, floor, hypot

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.layout import ImageLayout
from asobi.core.records import Indices, Rows
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.layouts import GoalieObservation
from asobi.envs.task import Image
from asobi.physics.geometry import clamp
from asobi.rigs.goalie import Camera

HEIGHT = 36  # pixels, in the OP3's camera's ratio of 9 to 16
WIDTH = 64
FIELD_BRIGHTNESS = 40
SKY_BRIGHTNESS = 100
BALL_BRIGHTNESS = 255

LAYOUT = ImageLayout(HEIGHT, WIDTH, "the camera's view of the ball; frames after the decision show no ball")


@kernel
def _draw_ball(image: Image, ball: tuple[float, float, float], projection: Array, radii: tuple[float, float]) -> None:
    """Draw a disc with a soft edge. `radii` are its half height and half width at a depth of 1 m, in pixels."""
    x, y, z = ball
    depth = projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z + projection[2, 3]
    if depth <= 0:
        return
    down = (projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z + projection[0, 3]) / depth
    across = (projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z + projection[1, 3]) / depth
    half_height = radii[0] / depth
    half_width = radii[1] / depth
    for row in range(max(floor(down - half_height), 0), min(ceil(down + half_height) + 1, HEIGHT)):
        for column in range(max(floor(across - half_width), 0), min(ceil(across + half_width) + 1, WIDTH)):
            distance = hypot((row - down) * half_width / half_height, column - across)
            cover = clamp(half_width - distance + 0.5, 0.0, 1.0)
            image[row, column, 0] += int(cover * (BALL_BRIGHTNESS - image[row, column, 0]))


@kernel
def _draw_balls(
    rows: Indices,
    features: Rows[GoalieObservation],
    ball_radius: float,
    projection: Array,
    radii: tuple[float, float],
    images: Image,
) -> None:
    for row in rows:
        ball = features[row].ball
        if ball.seen:
            _draw_ball(images[row], (float(ball.x), float(ball.y), ball_radius), projection, radii)


class CameraView:
    """The view of a camera with the 4 x 4 `pose`, whose axes are forward, left and up."""

    def __init__(self, camera: Camera, pose: Array, ball_radius: float) -> None:
        fx, fy = camera.focal_length
        focal_down = fy * HEIGHT / camera.height
        focal_across = fx * WIDTH / camera.width
        # From the camera's frame to a pixel's row and column, each times the depth, and the depth.
        intrinsics = np.array([[(HEIGHT - 1) / 2, 0, -focal_down], [(WIDTH - 1) / 2, -focal_across, 0], [1, 0, 0]])
        self._projection = intrinsics @ np.linalg.inv(pose)[:3]
        self._ball_radius = ball_radius
        self._radii = (focal_down * ball_radius, focal_across * ball_radius)
        pixels = np.stack([*np.indices((HEIGHT, WIDTH)), np.ones((HEIGHT, WIDTH))], axis=-1)
        rays = pixels @ np.linalg.inv(self._projection[:, :3]).T
        self._background = np.where(rays[..., 2:] > 0, SKY_BRIGHTNESS, FIELD_BRIGHTNESS).astype(np.uint8)

    def draw(self, rows: Indices, features: Rows[GoalieObservation], images: Image) -> None:
        images[rows] = self._background
        _draw_balls(rows, features, self._ball_radius, self._projection, self._radii, images)
