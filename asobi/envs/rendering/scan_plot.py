"""A lidar's view from above: its returns, and the people followed in them, with their ids and trails."""

from cmath import rect
from collections import deque
from collections.abc import Sequence

import numpy as np

from asobi.envs.rendering.canvas import BAR, INK, PAPER, SIZE, Canvas, Colour, arc, text_bar
from asobi.envs.task import Image
from asobi.perception.lidar.multi_tracker import LidarPose, Person
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point

GRID: Colour = (230, 228, 222)
LIDAR: Colour = (0, 114, 178)
PEOPLE: tuple[Colour, ...] = ((230, 140, 0), (190, 100, 155), (0, 150, 100), (205, 45, 45), (130, 100, 60))
NEAREST_EDGE, FARTHEST_EDGE = 5.0, 10.0  # m from the lidar to the edge of the picture
BODY = 0.22  # m, the radius that a person is drawn with
TRAIL = 4.0  # s
DIGIT = 14  # pixels, the width of one at most


class ScanPicture:
    """The lidar stays in the middle, looking right, and the picture takes in most of the `first` scan."""

    def __init__(self, first: Scan) -> None:
        reach = np.percentile(np.append(first.ranges[np.isfinite(first.ranges)], 0.0), 95)
        self._canvas = Canvas([0j], float(np.clip(reach + 0.5, NEAREST_EDGE, FARTHEST_EDGE)))
        self._canvas.grid(GRID)
        self._canvas.fill(np.array([0.2, -0.1 + 0.12j, -0.1 - 0.12j]), LIDAR)
        self._ground = self._canvas.image.copy()
        self._start = first.time
        self._past: deque[tuple[float, dict[int, Point]]] = deque()

    def draw(self, scan: Scan, pose: LidarPose, people: Sequence[Person]) -> Image:
        canvas = self._canvas
        canvas.image[:] = self._ground
        self._past.append((scan.time, {person.id: person.position for person in people}))
        while self._past[0][0] < scan.time - TRAIL:
            self._past.popleft()
        for person in people:
            colour = PEOPLE[(person.id - 1) % len(PEOPLE)]
            trail = np.array([places[person.id] for _, places in self._past if person.id in places])
            canvas.line((trail - complex(pose[0], pose[1])) / rect(1.0, pose[2]), colour, 2)
            canvas.line(person.local + arc(BODY), colour)
            if person.seen:
                canvas.fill(person.local + arc(BODY), colour, opacity=0.45)
            self._label(str(person.id), person.local, colour)
        returned = np.isfinite(scan.ranges)
        for row, column in map(self._pixel, scan.ranges[returned] * np.exp(1j * scan.angles[returned])):
            if min(row, column) > 0:
                canvas.image[row - 1 : row + 1, column - 1 : column + 1] = INK
        status = f"{scan.time - self._start:.1f} s   people: {len(people)}   grid: 1 m"
        return np.vstack([canvas.image, text_bar(status, SIZE, PAPER, INK)])

    def _pixel(self, point: Point) -> tuple[int, int]:
        share = point / (2 * self._canvas.half_width)
        return round((0.5 - share.imag) * SIZE), round((0.5 + share.real) * SIZE)

    def _label(self, text: str, point: Point, colour: Colour) -> None:
        row, column = self._pixel(point)
        if row >= BAR and column >= 0:
            label = text_bar(text, 20 + DIGIT * len(text), colour, (255, 255, 255))
            under = self._canvas.image[row - BAR : row, column : column + label.shape[1]]
            np.minimum(under, label[: under.shape[0], : under.shape[1]], out=under)
