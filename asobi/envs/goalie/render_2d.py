"""The goalie's picture: the goal from in front, the robot from close by, the shot from above, and how it stands.

Drawing boxes and a ball on a floor, in perspective. Nearer things are painted over farther ones.
"""

from collections.abc import Sequence
from functools import partial
from math import cos, sin
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.envs.goalie.body import Array
from asobi.envs.goalie.camera_model import LINE, PENALTY_MARK
from asobi.envs.goalie.state import ARMS, GOAL_AREA, HEAD, HOLD, LEGS, MOVES, TRUNK
from asobi.envs.goalie.task import Keeping
from asobi.envs.rendering.canvas import INK, PAPER, SIZE, Canvas, Colour, arc, hull, text_bar
from asobi.envs.task import Image
from asobi.physics.geometry import Point

DISTANCE = 5.0  # m from the eye to what it looks at
NEAREST = 0.5  # m from the eye, within which a ball is not drawn
LAMP = np.array([0.62, -0.3, 0.725])  # a unit vector towards the light
AMBIENT, SHADOW = 0.6, 0.3  # of full light: what a face has that is turned away, and what a shadow takes
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


class Ball(NamedTuple):
    centre: Array  # m
    radius: float  # m
    colour: Colour


class Perspective:
    """A view of `target`, at which it is `span` metres wide. The eye is `bearing` to the left of x, and `rise` up."""

    def __init__(self, target: ArrayLike, span: float, bearing: float, rise: float, size: tuple[int, int]) -> None:
        back = np.array([cos(rise) * cos(bearing), cos(rise) * sin(bearing), sin(rise)])
        right = np.array([-sin(bearing), cos(bearing), 0])
        self._eye = np.asarray(target) + DISTANCE * back
        self._axes = np.array([-back, right, np.cross(back, right)])
        self.canvas = Canvas([0j], span / 2, *size)

    def depth(self, points: ArrayLike) -> Any:
        return (np.asarray(points) - self._eye) @ self._axes[0]

    def project(self, points: ArrayLike) -> NDArray[np.complex128]:
        seen = (np.asarray(points) - self._eye) @ self._axes.T
        return np.asarray(DISTANCE * (seen[..., 1] + 1j * seen[..., 2]) / np.maximum(seen[..., 0], NEAREST))

    def paint_floor(self, low: complex, high: complex, colour: Colour) -> None:
        """A rectangle, by two opposite corners."""
        corners = [(low.real, low.imag), (high.real, low.imag), (high.real, high.imag), (low.real, high.imag)]
        self.canvas.fill(self.project([(*corner, 0) for corner in corners]), colour)

    def draw(self, boxes: Array, colours: Sequence[Colour], ball: Ball) -> None:
        """`boxes` have eight corners each, in the order of `Body.boxes`."""
        faces = boxes[:, _FACES]
        centres = boxes.mean(axis=1)
        normals = faces.mean(axis=2) - centres[:, None]
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        shadows = list(faces[normals @ LAMP > 0])
        outlines = self.project(faces)
        light = AMBIENT + (1 - AMBIENT) * np.maximum(normals @ LAMP, 0)
        facing = ((self._eye - faces[:, :, 0]) * normals).sum(axis=2) > 0
        things = [
            (depth, partial(self._draw_box, outlines[box, facing[box]], light[box, facing[box]], colours[box]))
            for box, depth in enumerate(self.depth(centres))
        ]
        if self.depth(ball.centre) > NEAREST:
            rim = arc(ball.radius)
            shadows.append(ball.centre + np.column_stack([rim.real, rim.imag, 0 * rim.real]))
            things.append((self.depth(ball.centre), partial(self._draw_ball, ball)))
        self._shade(shadows)
        for _, draw in sorted(things, key=lambda thing: -thing[0]):
            draw()

    def _shade(self, outlines: list[Array]) -> None:
        """All at once, so that shadows are no darker where they overlap."""
        lit = self.canvas.image.copy()
        for outline in outlines:
            self.canvas.fill(self.project(outline - outline[:, 2:] * LAMP / LAMP[2]), INK)
        self.canvas.blend(lit, 1 - SHADOW)

    def _draw_box(self, outlines: NDArray[np.complex128], light: Array, colour: Colour) -> None:
        for outline, share in zip(outlines, light, strict=True):
            self.canvas.fill(outline, _dimmed(colour, share))

    def _draw_ball(self, ball: Ball) -> None:
        centre = self.project(ball.centre)
        radius = ball.radius * DISTANCE / self.depth(ball.centre)
        lit_side = complex(*self._axes[1:] @ LAMP) * radius
        for shrunk in np.linspace(0, 0.5, 6):
            light = AMBIENT + (1 - AMBIENT) * (2 * shrunk) ** 0.5
            self.canvas.fill(centre + shrunk * lit_side * 0.8 + arc((1 - shrunk) * radius), _dimmed(ball.colour, light))


def box(low: ArrayLike, high: ArrayLike) -> Array:
    """The corners of an upright box."""
    return np.where(list(np.ndindex(2, 2, 2)), high, low).astype(float)


def _dimmed(colour: Colour, share: float) -> Colour:
    red, green, blue = (round(share * level) for level in colour)
    return red, green, blue


TURF: tuple[Colour, Colour] = ((92, 158, 92), (84, 148, 86))
PAINT: Colour = (238, 243, 236)
PARTS: dict[int, Colour] = {ARMS: (255, 200, 40), TRUNK: (20, 125, 205), HEAD: (225, 232, 242), LEGS: (110, 175, 235)}
BALLS: dict[str, Colour] = {"white": (255, 255, 255), "orange": (255, 120, 25)}
FORECAST: Colour = (255, 225, 90)
GOOD: Colour = (0, 150, 100)
BAD: Colour = (205, 45, 45)
PLAYING: Colour = (110, 114, 122)

LOWER = 220  # pixels, the height of the two lower panels, and the width of the plan
STRIPE, SIDELINE = 0.5, 4.0  # m: a mown stripe's width, and how far to either side the turf is drawn
POST = 0.04  # m thick. The goal is only for show: neither engine has it


def picture(task: Keeping, row: int, truth: Any, state: Any) -> Image:
    """`truth` is one row of its record, and `state` a `State`."""
    body = task.rehearsal.body
    trunk = state["trunk"]
    body.pose(state["angles"], trunk["position"], trunk["turn"])
    robot = body.boxes()
    colours = [PARTS[part] for part in body.box_parts()]
    # A rehearsed state has no shot in it, so only the ball's height comes from there.
    centre = np.array([truth["ball"].real, truth["ball"].imag, state["ball"]["position"][2]])
    ball = Ball(centre, task.radius, BALLS[task.options.ball])
    bar = 1.25 * body.height
    span = max(2.3 * task.half_goal, 3.2 * body.height)
    wide = Perspective((0, 0, bar / 2 - 0.06 * span), span, 0, 0.26, (SIZE, SIZE - LOWER))
    middle = (robot.min(axis=(0, 1)) + robot.max(axis=(0, 1))) / 2
    close = Perspective(middle, 1.75 * body.height, -0.6, 0.3, (SIZE - LOWER, LOWER))
    for view in (wide, close):
        _mow_and_mark(view)
    goal = _goal(task.half_goal, bar)
    wide.draw(np.concatenate([robot, goal]), colours + [PAINT] * len(goal), ball)
    close.draw(robot, colours, ball)
    lower = np.hstack([close.canvas.image, _plan(task, row, truth["ball"], robot, colours)])
    lower[:2] = PAPER
    lower[:, -LOWER - 1 : -LOWER + 1] = PAPER
    text, ground = _status(task, row, truth)
    return np.vstack([wide.canvas.image, lower, text_bar(f"{truth['time']:.2f} s   {text}", SIZE, PAPER, ground)])


def _lines() -> list[tuple[Point, Point]]:
    """The ends of the goal line, of the goal area's sides, and of the penalty mark."""
    left = GOAL_AREA
    right = GOAL_AREA.conjugate()
    sides = [(1j * right.imag, right), (right, left), (1j * left.imag, left)]
    return [(-1j * SIDELINE, 1j * SIDELINE), *sides, (PENALTY_MARK, PENALTY_MARK)]


def _mow_and_mark(view: Perspective) -> None:
    view.canvas.paint(TURF[0])
    for x in np.arange(-4.5, 2, 2 * STRIPE):
        view.paint_floor(complex(x, -SIDELINE), complex(x + STRIPE, SIDELINE), TURF[1])
    for low, high in _lines():
        view.paint_floor(low - LINE * (0.5 + 0.5j), high + LINE * (0.5 + 0.5j), PAINT)


def _goal(half: float, height: float) -> Any:
    posts = [box((-POST, y, 0), (0, y + POST, height)) for y in (-half - POST, half)]
    return np.array([*posts, box((-POST, -half - POST, height), (0, half + POST, height + POST))])


def _plan(task: Any, row: int, ball: Point, robot: Any, colours: list[Colour]) -> Image:
    """With the goal at the top, as in the view from in front. The shot's line is dark, and the forecast yellow."""

    def turned(points: Any) -> Any:
        return -1j * np.asarray(points)

    shot = task.scenarios[row]["shot"]
    forecast = task.observations.records[row]["forecast"]
    posts = task.half_goal * np.array([1j, -1j])
    canvas = Canvas(turned([*1.3 * posts, -0.1, shot["start"], shot["start"].conjugate()]), 0.25, LOWER, LOWER)
    canvas.paint(TURF[0])
    for ends in _lines():
        canvas.line(turned(ends), PAINT)
    canvas.fill(turned([*posts, *posts[::-1] - 0.15]), PAINT, opacity=0.6)
    for index in np.argsort(robot[:, :, 2].mean(axis=1), kind="stable"):
        canvas.fill(turned(hull(robot[index, :, 0] + 1j * robot[index, :, 1])), colours[index])
    canvas.line(turned([shot["start"], 1j * shot["crossing"]]), INK)
    if forecast["doubt"] < 1 and forecast["x"] > 0:
        contact = 1j * (forecast["contact"] + 2 * forecast["doubt"] * np.array([-1, 1]))
        canvas.fill(turned([complex(forecast["x"], forecast["y"]), *contact]), FORECAST, opacity=0.7)
        canvas.line(turned(contact), FORECAST, 3)
    canvas.fill(turned(ball + arc(task.radius)), BALLS[task.options.ball])
    return canvas.image


def _status(task: Any, row: int, truth: Any) -> tuple[str, Colour]:
    command = task.commands[row]
    report = task.all_reports[row]
    goal = task.referees[row]["goal"]
    words = [MOVES[command["move"]] if command["move"] != HOLD else "decided" if command["moving"] else "holding"]
    if goal or report["terminated"]:
        words.append("goal" if goal else "saved" if report["save"] == 1 else "not on goal")
    elif truth["touched"]:
        words.append("ball touched")
    words += [name.replace("_", " ") for name in ("needless_dive", "head_contact") if report[name]]
    return ", ".join(words), (GOOD if report["success"] else BAD) if report["terminated"] else PLAYING
