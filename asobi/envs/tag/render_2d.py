"""Tag from above: the robot with its touch zones and stop circle, the players, and their trails."""

from math import inf, pi, radians
from typing import Any

import numpy as np

from asobi.envs.rendering.canvas import INK, PAPER, SIZE, Canvas, Colour, arc, text_bar
from asobi.envs.tag.options import TagOptions
from asobi.envs.tag.state import ARM_SPREAD, SHORT_OF_TIP, STOP_DISTANCE
from asobi.envs.task import Image
from asobi.physics.geometry import Point

GRID: Colour = (230, 228, 222)
ROBOT: Colour = (0, 114, 178)
PLAYERS: tuple[Colour, ...] = ((230, 140, 0), (190, 100, 155), (130, 100, 60))
TOUCH: Colour = (0, 150, 100)
STOP: Colour = (205, 45, 45)
MARGIN = 2.4  # m round a path: enough for the robot to circle its end and leave
WALL_MARGIN = 0.25  # m


class Picture:
    """Draws one episode. The trails join the moments that were drawn, so an episode that nobody watches keeps none."""

    def __init__(self, outline: list[Point], half_field: float, options: TagOptions) -> None:
        self._rig = options.rig
        self._by_contact = options.touch == "contact"
        self._canvas = Canvas(outline, MARGIN if half_field == inf else WALL_MARGIN)
        self._canvas.grid(GRID)
        if half_field < inf:
            self._canvas.line(half_field * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j]), INK, 3)
        self._ground = self._canvas.image.copy()
        self._trails: dict[float, list[Point]] = {}

    def draw(self, truth: Any) -> Image:
        """`truth` is one row of its record."""
        canvas = self._canvas
        robot = truth["robot"]["pose"]
        players = truth["players"][: truth["count"]]
        canvas.image[:] = self._ground
        self._trails[truth["time"]] = [robot["position"], *players["position"]]
        for trail, colour in zip(np.transpose(list(self._trails.values())), (ROBOT, *PLAYERS), strict=False):
            canvas.line(trail, colour, 2)
        self._draw_robot(robot["position"], robot["facing"])
        for player, colour in zip(players, PLAYERS, strict=False):
            # The rules go by centres, so the body is pale and the centre is marked.
            canvas.fill(player["position"] + arc(player["radius"]), colour, opacity=0.55)
            canvas.line(player["position"] + player["facing"] * np.array([0, player["radius"]]), INK)
            canvas.fill(player["position"] + arc(0.05), INK)
        return canvas.image

    def _draw_robot(self, position: Point, facing: Point) -> None:
        canvas = self._canvas
        edge_of_view = radians(self._rig.lidar.field_of_view) / 2
        reach = self._rig.arms.reach - SHORT_OF_TIP
        blind = arc(2 * reach, edge_of_view, 2 * pi - edge_of_view)
        canvas.fill(position + facing * np.append(blind, 0), INK, opacity=0.07)
        canvas.fill(position + arc(STOP_DISTANCE), STOP, opacity=0.1)
        canvas.line(position + arc(STOP_DISTANCE), STOP)
        zone = np.append(arc(reach, -ARM_SPREAD, ARM_SPREAD), arc(STOP_DISTANCE, ARM_SPREAD, -ARM_SPREAD))
        for side in () if self._by_contact else (1j, -1j):
            canvas.fill(position + facing * side * zone, TOUCH, opacity=0.6)
        canvas.line(position + facing * reach * np.array([1j, -1j]), *((TOUCH, 4) if self._by_contact else (ROBOT, 2)))
        body = np.array([1, 0.45 + 0.65j, -0.8 + 0.65j, -0.8 - 0.65j, 0.45 - 0.65j])
        canvas.fill(position + facing * self._rig.base.radius * body, ROBOT)


def status_bar(time: float, report: Any, waiting: bool) -> Image:
    status, ground = _status(report, waiting)
    return text_bar(f"{time:.1f} s   {status}", SIZE, PAPER, ground)


def _status(report: Any, waiting: bool) -> tuple[str, Colour]:
    touch = f"touched at {report['time_to_touch']:.1f} s"
    if report["emergency_stop"]:
        return f"{touch}, then an emergency stop" if report["touch"] else "emergency stop", STOP
    if report["success"]:
        return f"success: {touch} and got clear", TOUCH
    if report["touch"]:
        return touch, ROBOT
    return "waiting for a player" if waiting else "chasing", (110, 114, 122)
