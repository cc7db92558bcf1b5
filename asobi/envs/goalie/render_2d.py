"""The goalie's diagram: the goal from in front, a close-up of the robot, the shot from above, and a status bar.

The first two are drawn in perspective by the painter's algorithm: nearer things are painted over farther ones.
"""

from collections.abc import Sequence
from functools import partial
from math import cos, sin
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.envs.goalie.body import Array
from asobi.envs.goalie.field_texture import LINE_WIDTH, PENALTY_MARK_DISTANCE
from asobi.envs.goalie.state import (
    ARMS,
    GOAL_AREA_CORNER,
    HEAD,
    HOLD,
    LEGS,
    MOVES,
    TRUNK,
    PhysicsState,
    Truth,
)
from asobi.envs.goalie.task import GoalieTask
from asobi.envs.rendering.canvas import Canvas, arc, convex_hull, text_bar
from asobi.envs.rendering.style import DARK_GREY, IMAGE_SIZE, OFF_WHITE, Colour
from asobi.envs.task import Image
from asobi.physics.geometry import Point

TURF_COLOUR: Colour = (92, 158, 92)
STRIPE_COLOUR: Colour = (84, 148, 86)
PAINT_COLOUR: Colour = (238, 243, 236)
PART_COLOURS: dict[int, Colour] = {
    ARMS: (255, 200, 40),
    TRUNK: (20, 125, 205),
    HEAD: (225, 232, 242),
    LEGS: (110, 175, 235),
}
BALL_COLOURS: dict[str, Colour] = {"white": (255, 255, 255), "orange": (255, 120, 25)}
FORECAST_COLOUR: Colour = (255, 225, 90)
SUCCESS_COLOUR: Colour = (0, 150, 100)
FAILURE_COLOUR: Colour = (205, 45, 45)
PLAYING_COLOUR: Colour = (110, 114, 122)

PANEL_SIZE = 220  # pixels: the height of the two lower panels, and the width of the top view
STRIPE_WIDTH = 0.5  # m, of a mown stripe
TURF_HALF_WIDTH = 4.0  # m
POST_THICKNESS = 0.04  # m. The goal is only drawn: neither engine has it.

VIEW_DISTANCE = 5.0  # m from the viewpoint to its target
NEAR_PLANE = 0.5  # m from the viewpoint. A nearer ball is not drawn.
LIGHT_DIRECTION = np.array([0.62, -0.3, 0.725])  # a unit vector towards the light
AMBIENT_LIGHT = 0.6  # the share of full brightness on a face that is turned away from the light
SHADOW_DEPTH = 0.3  # the share of the light that a shadow takes away

# The corners of each face of a box, as indices in the order of `Body.boxes`.
_BOX_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


class Ball(NamedTuple):
    centre: Array  # m
    radius: float  # m
    colour: Colour


class Perspective:
    """A perspective view of boxes and a ball on the floor.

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

    def draw(self, boxes: Array, colours: Sequence[Colour], ball: Ball) -> None:
        """Draw the boxes, the ball and their shadows. Each box has eight corners, in the order of `Body.boxes`."""
        faces = boxes[:, _BOX_FACES]
        centres = boxes.mean(axis=1)
        normals = faces.mean(axis=2) - centres[:, None]
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        shadow_casters = list(faces[normals @ LIGHT_DIRECTION > 0])
        outlines = self.project(faces)
        brightness = AMBIENT_LIGHT + (1 - AMBIENT_LIGHT) * np.maximum(normals @ LIGHT_DIRECTION, 0)
        visible = ((self._viewpoint - faces[:, :, 0]) * normals).sum(axis=2) > 0

        layers = []  # each has a depth, and a function that draws it
        for box, depth in enumerate(self.depth(centres)):
            draw_box = partial(self._draw_box, outlines[box, visible[box]], brightness[box, visible[box]], colours[box])
            layers.append((depth, draw_box))
        ball_depth = float(self.depth(ball.centre))
        if ball_depth > NEAR_PLANE:
            equator = arc(ball.radius)
            shadow_casters.append(ball.centre + np.column_stack([equator.real, equator.imag, np.zeros(len(equator))]))
            layers.append((ball_depth, partial(self._draw_ball, ball, ball_depth)))
        self._draw_shadows(shadow_casters)
        for _, draw_layer in sorted(layers, key=lambda layer: -layer[0]):
            draw_layer()

    def _draw_shadows(self, polygons: list[Array]) -> None:
        """Draw all of the shadows at once, so that they are no darker where they overlap."""
        without_shadows = self.canvas.image.copy()
        for polygon in polygons:
            on_floor = polygon - polygon[:, 2:] * LIGHT_DIRECTION / LIGHT_DIRECTION[2]
            self.canvas.fill(self.project(on_floor), DARK_GREY)
        self.canvas.blend(without_shadows, 1 - SHADOW_DEPTH)

    def _draw_box(self, outlines: NDArray[np.complex128], brightness: Array, colour: Colour) -> None:
        for outline, face_brightness in zip(outlines, brightness, strict=True):
            self.canvas.fill(outline, _dimmed(colour, face_brightness))

    def _draw_ball(self, ball: Ball, depth: float) -> None:
        """Draw discs that get smaller and brighter towards the light."""
        centre = self.project(ball.centre)
        radius = ball.radius * VIEW_DISTANCE / depth
        towards_light = complex(*self._axes[1:] @ LIGHT_DIRECTION) * radius
        for shrinkage in np.linspace(0, 0.5, 6):
            brightness = AMBIENT_LIGHT + (1 - AMBIENT_LIGHT) * (2 * shrinkage) ** 0.5
            disc = centre + shrinkage * towards_light * 0.8 + arc((1 - shrinkage) * radius)
            self.canvas.fill(disc, _dimmed(ball.colour, brightness))


def _dimmed(colour: Colour, brightness: float) -> Colour:
    red, green, blue = (round(brightness * level) for level in colour)
    return red, green, blue


def draw_diagram(task: GoalieTask, row: int, truth: Truth, state: PhysicsState) -> Image:
    """Draw one row of a task, with the robot in `state`."""
    body = task.motion_table.body
    body.set_state(state)
    robot = body.boxes()
    colours = [PART_COLOURS[part] for part in body.box_parts()]
    # A state from the motion table has no shot in it, so only the ball's height comes from the state.
    position = truth["ball"]
    centre = np.array([position.real, position.imag, state["ball"]["position"][2]])
    ball = Ball(centre, task.ball_radius, BALL_COLOURS[task.options.ball])

    front = _front_view(robot, colours, ball, body.height, task.goal_half_width)
    panels = np.hstack([_close_up(robot, colours, ball, body.height), _top_view(task, row, robot, colours, position)])
    panels[:2] = OFF_WHITE  # the lines between the views
    panels[:, -PANEL_SIZE - 1 : -PANEL_SIZE + 1] = OFF_WHITE
    text = f"{truth['time']:.2f} s   {_status_text(task, row, truth['touched'])}"
    return np.vstack([front, panels, text_bar(text, IMAGE_SIZE, OFF_WHITE, _status_colour(task, row))])


def _front_view(robot: Array, colours: list[Colour], ball: Ball, robot_height: float, goal_half_width: float) -> Image:
    goal_height = 1.25 * robot_height
    width = max(2.3 * goal_half_width, 3.2 * robot_height)
    target = (0, 0, goal_height / 2 - 0.06 * width)
    view = Perspective(target, width, azimuth=0, elevation=0.26, size=(IMAGE_SIZE, IMAGE_SIZE - PANEL_SIZE))
    _paint_field(view)
    goal = _goal_boxes(goal_half_width, goal_height)
    view.draw(np.concatenate([robot, goal]), colours + [PAINT_COLOUR] * len(goal), ball)
    return view.canvas.image


def _close_up(robot: Array, colours: list[Colour], ball: Ball, robot_height: float) -> Image:
    middle = (robot.min(axis=(0, 1)) + robot.max(axis=(0, 1))) / 2
    view = Perspective(
        middle, 1.75 * robot_height, azimuth=-0.6, elevation=0.3, size=(IMAGE_SIZE - PANEL_SIZE, PANEL_SIZE)
    )
    _paint_field(view)
    view.draw(robot, colours, ball)
    return view.canvas.image


def _top_view(task: GoalieTask, row: int, robot: Array, colours: list[Colour], ball: Point) -> Image:
    """The shot's line is dark. The forecast is a yellow wedge, two standard deviations to either side."""
    shot = task.scenarios["shot"][row]
    forecast = task.observations.records["forecast"][row]
    posts = task.goal_half_width * np.array([1j, -1j])
    in_view = [*1.3 * posts, -0.1, shot["start"], shot["start"].conjugate()]
    canvas = Canvas(list(_goal_at_top(in_view)), 0.25, PANEL_SIZE, PANEL_SIZE)
    canvas.paint(TURF_COLOUR)
    for ends in _markings():
        canvas.line(_goal_at_top(ends), PAINT_COLOUR)
    canvas.fill(_goal_at_top([*posts, *posts[::-1] - 0.15]), PAINT_COLOUR, opacity=0.6)
    lowest_first = np.argsort(robot[:, :, 2].mean(axis=1), kind="stable")
    for box in lowest_first:
        canvas.fill(_goal_at_top(convex_hull(robot[box, :, 0] + 1j * robot[box, :, 1])), colours[box])
    canvas.line(_goal_at_top([shot["start"], 1j * shot["crossing"]]), DARK_GREY)
    if forecast["doubt"] < 1 and forecast["x"] > 0:
        interval = 1j * (forecast["contact"] + 2 * forecast["doubt"] * np.array([-1, 1]))
        canvas.fill(_goal_at_top([complex(forecast["x"], forecast["y"]), *interval]), FORECAST_COLOUR, opacity=0.7)
        canvas.line(_goal_at_top(interval), FORECAST_COLOUR, 3)
    canvas.fill(_goal_at_top(ball + arc(task.ball_radius)), BALL_COLOURS[task.options.ball])
    return canvas.image


def _goal_at_top(points: ArrayLike) -> NDArray[np.complex128]:
    """Rotate points of the field so that the goal is at the top, as it is in the front view."""
    return np.asarray(-1j * np.asarray(points))


def _markings() -> list[tuple[Point, Point]]:
    """The two ends of the goal line, of each side of the goal area, and of the penalty mark."""
    left = GOAL_AREA_CORNER
    right = GOAL_AREA_CORNER.conjugate()
    goal_line = (-1j * TURF_HALF_WIDTH, 1j * TURF_HALF_WIDTH)
    goal_area = [(1j * right.imag, right), (right, left), (1j * left.imag, left)]
    return [goal_line, *goal_area, (PENALTY_MARK_DISTANCE, PENALTY_MARK_DISTANCE)]


def _paint_field(view: Perspective) -> None:
    view.canvas.paint(TURF_COLOUR)
    for x in np.arange(-4.5, 2, 2 * STRIPE_WIDTH):
        view.paint_floor(complex(x, -TURF_HALF_WIDTH), complex(x + STRIPE_WIDTH, TURF_HALF_WIDTH), STRIPE_COLOUR)
    half_line = LINE_WIDTH * (0.5 + 0.5j)
    for low, high in _markings():
        view.paint_floor(low - half_line, high + half_line, PAINT_COLOUR)


def _goal_boxes(half_width: float, height: float) -> Array:
    """The two posts and the crossbar."""
    thickness = POST_THICKNESS
    posts = [_box((-thickness, y, 0), (0, y + thickness, height)) for y in (-half_width - thickness, half_width)]
    crossbar = _box((-thickness, -half_width - thickness, height), (0, half_width + thickness, height + thickness))
    return np.array([*posts, crossbar])


def _box(low: ArrayLike, high: ArrayLike) -> Array:
    """The eight corners of the axis-aligned box that has these opposite corners."""
    return np.where(list(np.ndindex(2, 2, 2)), high, low).astype(float)


def _status_text(task: GoalieTask, row: int, ball_touched: bool) -> str:
    command = task.commands[row]
    report = task.all_reports[row]
    if command["move"] != HOLD:
        words = [MOVES[command["move"]]]
    elif command["moving"]:
        words = ["decided"]
    else:
        words = ["holding"]
    if task.referees["goal"][row]:
        words.append("goal")
    elif report["terminated"]:
        words.append("saved" if report["save"] == 1 else "not on goal")
    elif ball_touched:
        words.append("ball touched")
    words += [name.replace("_", " ") for name in ("needless_dive", "head_contact") if report[name]]
    return ", ".join(words)


def _status_colour(task: GoalieTask, row: int) -> Colour:
    report = task.all_reports[row]
    if not report["terminated"]:
        return PLAYING_COLOUR
    return SUCCESS_COLOUR if report["success"] else FAILURE_COLOUR
