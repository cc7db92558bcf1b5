"""Ping-pong's diagram: the table from above and from the side, with the robot's end on the left.

An episode's diagram shows the ball, the racket in its workspace, the predicted hitting point and the target.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.records import Rows
from asobi.envs.pingpong.state import IN_PLAY, TARGET_RADIUS, Report, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.rendering.canvas import Canvas, arc, convex_hull, text_bar
from asobi.envs.rendering.style import DARK_GREY, OFF_WHITE, Colour
from asobi.envs.task import Image
from asobi.physics.table_tennis.ball import NET_HALF_WIDTH, NET_HEIGHT, TABLE_HALF_LENGTH, TABLE_HALF_WIDTH
from asobi.physics.table_tennis.racket import StoredRacket

WIDTH = 720  # pixels
TOP_VIEW_HEIGHT = 352  # pixels
SIDE_VIEW_HEIGHT = 208  # pixels
MARGIN = 0.06  # m around what is shown
TABLE_THICKNESS = 0.03  # m
NORMAL_LENGTH = 0.12  # m, the length of the line that shows which way the racket faces
PLAYER_POSITION = (0.0, 2.1, -0.1)  # m. The diagram always includes this point.

TABLE_COLOUR: Colour = (196, 218, 240)
TABLE_EDGE_COLOUR: Colour = (70, 110, 165)
BALL_COLOUR: Colour = (245, 115, 15)
PREDICTION_COLOUR: Colour = (130, 70, 190)
RACKET_COLOUR: Colour = (205, 45, 45)
WORKSPACE_COLOUR: Colour = (150, 154, 162)
SUCCESS_COLOUR: Colour = (0, 150, 100)
FAILURE_COLOUR = RACKET_COLOUR
IN_PLAY_COLOUR: Colour = (110, 114, 122)


def _box_corners(low: ArrayLike, high: ArrayLike) -> NDArray[np.float64]:
    """Return the eight corners of the box between two opposite corners, as an array of shape (8, 3)."""
    return np.stack(np.meshgrid(*np.transpose([low, high])), axis=-1).reshape(-1, 3)


def _project(points: ArrayLike) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Return points in space as they lie in the top view, and as they lie in the side view."""
    x, y, z = np.reshape(points, (-1, 3)).T
    return y - 1j * x, y + 1j * z


class Diagram:
    """The top view and the side view of the table. Each method takes points in the table's frame, and draws in both."""

    def __init__(self, points_to_include: ArrayLike) -> None:
        """Draw the table, at one scale for both views, at which `points_to_include` fit in too."""
        table = _box_corners(
            (-TABLE_HALF_WIDTH, -TABLE_HALF_LENGTH, -TABLE_THICKNESS), (TABLE_HALF_WIDTH, TABLE_HALF_LENGTH, 0)
        )
        net = _box_corners((-NET_HALF_WIDTH, 0, 0), (NET_HALF_WIDTH, 0, NET_HEIGHT))
        top_points, side_points = _project(np.vstack([table, net, points_to_include]))
        self._views = [
            Canvas(top_points.tolist(), MARGIN, WIDTH, TOP_VIEW_HEIGHT),
            Canvas(side_points.tolist(), MARGIN, WIDTH, SIDE_VIEW_HEIGHT),
        ]
        half_width = max(view.half_width for view in self._views) + MARGIN
        for view in self._views:
            view.half_width = half_width
        self._metres_per_pixel = 2 * half_width / WIDTH
        self.solid(table, TABLE_COLOUR, TABLE_EDGE_COLOUR)
        self.line([(0, -TABLE_HALF_LENGTH, 0), (0, TABLE_HALF_LENGTH, 0)], TABLE_EDGE_COLOUR)
        self.solid(net, DARK_GREY, DARK_GREY, 2)

    def line(self, points: ArrayLike, colour: Colour, width: int = 1) -> None:
        """Draw a line through the points, `width` pixels wide."""
        for view, projected in zip(self._views, _project(points), strict=True):
            view.line(projected, colour, width)

    def solid(
        self, points: ArrayLike, colour: Colour, edge_colour: Colour, edge_width: int = 1, opacity: float = 1.0
    ) -> None:
        """Fill and outline the convex hull of the points."""
        for view, projected in zip(self._views, _project(points), strict=True):
            outline = convex_hull(projected)
            view.fill(outline, colour, opacity)
            view.line([*outline, outline[0]], edge_colour, edge_width)

    def dots(self, points: ArrayLike, colour: Colour, radius: float, hollow: bool = False) -> None:
        """Draw a dot at each point, with a `radius` in pixels."""
        circle = arc(radius * self._metres_per_pixel)
        for view, projected in zip(self._views, _project(points), strict=True):
            for centre in projected:
                if hollow:
                    view.line(centre + circle, colour, 2)
                else:
                    view.fill(centre + circle, colour)

    @property
    def image(self) -> Image:
        """The top view above the side view, with a grey line between them."""
        image = np.vstack([view.image for view in self._views])
        image[TOP_VIEW_HEIGHT] = np.add(OFF_WHITE, -50)
        return image


def render(task: ReturnTask, row: int, truths: Rows[Truth]) -> Image:
    """Draw one environment of the batch, with a status line below it."""
    status, background = _status(row, task.reports, truths)
    status_bar = text_bar(f"{truths['time'][row]:.2f} s   {status}", WIDTH, OFF_WHITE, background)
    return np.vstack([episode_diagram(task, row, truths[row]).image, status_bar])


def episode_diagram(task: ReturnTask, row: int, truth: Truth) -> Diagram:
    """Return the diagram of one environment of the batch. `truth` is one NumPy row of `Truth`."""
    workspace = _box_corners(task.reach["low"].item(0), task.reach["high"].item(0))
    diagram = Diagram([*workspace, PLAYER_POSITION])
    diagram.solid(workspace, WORKSPACE_COLOUR, WORKSPACE_COLOUR, opacity=0.12)

    target = task.scenarios["target"][row]
    _draw_target(diagram, target["x"], target["y"])
    hitting_point = task.observations.records["meeting"][row]
    if hitting_point["due"] and not truth["hit"]:
        diagram.dots(hitting_point["position"], PREDICTION_COLOUR, 7, hollow=True)
    _draw_racket(diagram, truth["racket"], task.reach["radius"][0])
    if truth["hit"] and truth["ball_status"] != IN_PLAY:
        diagram.dots(truth["landing"]["position"].item(), DARK_GREY, 7, hollow=True)
    diagram.dots(truth["ball"]["position"].item(), BALL_COLOUR, 4)
    return diagram


def _draw_target(diagram: Diagram, x: float, y: float) -> None:
    centre = (x, y, 0.0)
    circle = arc(TARGET_RADIUS)
    rim = centre + np.column_stack([circle.real, circle.imag, np.zeros(len(circle))])
    diagram.solid(rim, SUCCESS_COLOUR, SUCCESS_COLOUR, 2, opacity=0.25)
    diagram.dots(centre, SUCCESS_COLOUR, 2)


def _draw_racket(diagram: Diagram, racket: StoredRacket, radius: float) -> None:
    """`racket` is one NumPy row of `StoredRacket`."""
    centre = np.array(racket["position"].item())
    yaw = racket["yaw"]
    pitch = racket["pitch"]
    normal = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    horizontal_axis = np.array([np.cos(yaw), -np.sin(yaw), 0])
    upward_axis = np.cross(horizontal_axis, normal)
    circle = arc(radius)
    rim = centre + np.outer(circle.real, horizontal_axis) + np.outer(circle.imag, upward_axis)
    diagram.line([centre, centre + NORMAL_LENGTH * normal], DARK_GREY)
    diagram.solid(rim, RACKET_COLOUR, RACKET_COLOUR, 2)


def _status(row: int, reports: Rows[Report], truths: Rows[Truth]) -> tuple[str, Colour]:
    """Return the text of the status line, and the colour behind it."""
    touched_racket = truths["hit"][row]
    if not reports["terminated"][row]:
        if touched_racket:
            return "hit", IN_PLAY_COLOUR
        if truths["bounces"][row]:
            return "bounced", IN_PLAY_COLOUR
        return "coming", IN_PLAY_COLOUR
    if reports["returned"][row]:
        colour = SUCCESS_COLOUR if reports["success"][row] else FAILURE_COLOUR
        return f"returned, {100 * reports['landing_error'][row]:.0f} cm from the spot", colour
    if reports["hit"][row]:
        return "hit, but not returned", FAILURE_COLOUR
    if touched_racket:
        return "volleyed", FAILURE_COLOUR
    return "missed", FAILURE_COLOUR
