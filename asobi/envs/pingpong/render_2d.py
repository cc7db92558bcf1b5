"""Ping-pong's picture: the ball, the racket in its reach, where the filter would meet them, and the target.

The table from above and from the side, with the robot's end on the left, to draw on in the table's frame.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asobi.envs.pingpong.state import IN_PLAY, ON_TARGET
from asobi.envs.rendering.canvas import INK, PAPER, Canvas, Colour, arc, hull, text_bar
from asobi.envs.task import Image
from asobi.physics.table_tennis.ball import HALF_LENGTH, HALF_WIDTH, NET_HALF_WIDTH, NET_HEIGHT

WIDTH, ABOVE, SIDE = 720, 352, 208  # pixels: of both views, and the height of each
MARGIN = 0.06  # m
THICKNESS = 0.03  # m, of the table's top
TOP: Colour = (196, 218, 240)
EDGE: Colour = (70, 110, 165)
BALL: Colour = (245, 115, 15)
FORECAST: Colour = (130, 70, 190)


def box(low: ArrayLike, high: ArrayLike) -> Any:
    """Its eight corners."""
    return np.stack(np.meshgrid(*np.transpose([low, high])), axis=-1).reshape(-1, 3)


_TABLE = box((-HALF_WIDTH, -HALF_LENGTH, -THICKNESS), (HALF_WIDTH, HALF_LENGTH, 0))
_NET = box((-NET_HALF_WIDTH, 0, 0), (NET_HALF_WIDTH, 0, NET_HEIGHT))


def _flat(points: ArrayLike) -> tuple[Any, Any]:
    x, y, z = np.reshape(points, (-1, 3)).T
    return y - 1j * x, y + 1j * z


class Diagram:
    def __init__(self, shown: ArrayLike) -> None:
        """It takes in the table and the points that are `shown`, at one scale."""
        flat = _flat(np.vstack([_TABLE, _NET, shown]))
        self._views = [Canvas(one, MARGIN, WIDTH, height) for one, height in zip(flat, (ABOVE, SIDE), strict=True)]
        half_width = max(view.half_width for view in self._views) + MARGIN
        for view in self._views:
            view.half_width = half_width
        self._pixel = 2 * half_width / WIDTH
        self.solid(_TABLE, TOP, EDGE)
        self.line([(0, -HALF_LENGTH, 0), (0, HALF_LENGTH, 0)], EDGE)
        self.solid(_NET, INK, INK, 2)

    def line(self, points: ArrayLike, colour: Colour, width: int = 1) -> None:
        for view, flat in zip(self._views, _flat(points), strict=True):
            view.line(flat, colour, width)

    def solid(self, points: ArrayLike, colour: Colour, edge: Colour, width: int = 1, opacity: float = 1.0) -> None:
        """A convex one."""
        for view, flat in zip(self._views, _flat(points), strict=True):
            view.fill(outline := hull(flat), colour, opacity)
            view.line([*outline, outline[0]], edge, width)

    def dots(self, points: ArrayLike, colour: Colour, pixels: float, hollow: bool = False) -> None:
        circle = arc(pixels * self._pixel)
        for view, flat in zip(self._views, _flat(points), strict=True):
            for centre in flat:
                view.line(centre + circle, colour, 2) if hollow else view.fill(centre + circle, colour)

    @property
    def image(self) -> Image:
        image = np.vstack([view.image for view in self._views])
        image[ABOVE] = np.add(PAPER, -50)
        return image


RUBBER: Colour = (205, 45, 45)
REACH: Colour = (150, 154, 162)
GOOD: Colour = (0, 150, 100)
PLAYING: Colour = (110, 114, 122)
PLAYER = (0.0, 2.1, -0.1)  # m, a point that the picture takes in
POINTER = 0.12  # m, of the line that shows which way the racket faces


def picture(task: Any, row: int, truth: Any) -> Image:
    """`truth` is one row of its record."""
    text, ground = _status(task.reports[row], truth)
    return np.vstack([scene(task, row, truth).image, text_bar(f"{truth['time']:.2f} s   {text}", WIDTH, PAPER, ground)])


def scene(task: Any, row: int, truth: Any) -> Diagram:
    reach = task.reach[0]
    target = task.scenarios[row]["target"]
    travel = box(reach["low"].item(), reach["high"].item())
    diagram = Diagram([*travel, PLAYER])
    diagram.solid(travel, REACH, REACH, opacity=0.12)
    spot = (target["x"], target["y"], 0.0)
    circle = arc(ON_TARGET)
    diagram.solid(spot + np.column_stack([circle.real, circle.imag, 0 * circle.real]), GOOD, GOOD, 2, opacity=0.25)
    diagram.dots(spot, GOOD, 2)
    if (meeting := task.observations.records[row]["meeting"])["due"] and not truth["hit"]:
        diagram.dots(meeting["position"], FORECAST, 7, hollow=True)
    _racket(diagram, truth["racket"], reach["radius"])
    if truth["hit"] and truth["fate"] != IN_PLAY:
        diagram.dots(truth["landing"]["position"].item(), INK, 7, hollow=True)
    diagram.dots(truth["ball"]["position"].item(), BALL, 4)
    return diagram


def _racket(diagram: Diagram, racket: Any, radius: float) -> None:
    middle = np.array(racket["position"].item())
    yaw = racket["yaw"]
    pitch = racket["pitch"]
    rim = arc(radius)
    level = np.array([np.cos(yaw), -np.sin(yaw), 0])
    normal = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    diagram.line([middle, middle + POINTER * normal], INK)
    diagram.solid(middle + np.outer(rim.real, level) + np.outer(rim.imag, np.cross(level, normal)), RUBBER, RUBBER, 2)


def _status(report: Any, truth: Any) -> tuple[str, Colour]:
    if not report["terminated"]:
        return "hit" if truth["hit"] else "bounced" if truth["bounces"] else "coming", PLAYING
    if report["returned"]:
        return f"returned, {100 * report['landing_error']:.0f} cm from the spot", GOOD if report["success"] else RUBBER
    return "hit, but not returned" if report["hit"] else "volleyed" if truth["hit"] else "missed", RUBBER
