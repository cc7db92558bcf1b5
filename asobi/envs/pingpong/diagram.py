"""The table from above and from the side, with the robot's end on the left, to draw on in the table's frame."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asobi.envs.canvas import INK, PAPER, Canvas, Colour, arc, hull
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
