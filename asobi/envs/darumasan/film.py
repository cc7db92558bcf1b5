"""A darumasan scene in perspective, with the lidar's returns and the people that the robot finds in them."""

import numpy as np
from numpy.typing import NDArray

from asobi.envs.darumasan.constants import OBSERVER
from asobi.envs.darumasan.looks import Robot
from asobi.envs.darumasan.onboard import Raw
from asobi.envs.darumasan.picture import BAD, GOOD, PEOPLE
from asobi.envs.darumasan.scene import Scene
from asobi.envs.scene.looks import Person, mark_scan, open_floor
from asobi.envs.scene.studio import Studio
from asobi.envs.task import Image
from asobi.physics.geometry import Point

VIEW = np.array([-0.42, -0.76, 0.5])  # towards the camera, which is behind the robot's right shoulder
CLOSE_VIEW = np.array([-0.1, -0.96, 0.26])  # from the side, where the arm and a bend show
CLOSE, APART = 1.0, 2.2  # m from the robot to a player: the camera has closed in on the two, or takes in everybody
SET_OUT = (0.6, 1.4)  # m from the observer's spot, over which that comes into force
MARGIN = 0.75  # m round those who are framed
NEAREST_VIEW, PULL_BACK = 4.2, 3.0  # m from the camera, and how many for each metre from the middle of the picture


class Film:
    def __init__(self) -> None:
        self._studio = Studio()
        self._scene: Scene | None = None

    def draw(self, scene: Scene, raw: Raw, people: list[Point]) -> Image:
        """`people` are those found in the scan of `raw`, in the robot's frame."""
        if scene is not self._scene:
            self._build(scene)
        stances, (position, facing) = scene.stances(), scene.pose()
        self._robot.place(position, facing, scene.arm.tip, scene.gesture)
        for person, stance in zip(self._people, stances, strict=True):
            person.place(stance)
        middle, eye = _framing(position, [stance.position for stance in stances])
        tallest = max((figure.build.height for figure in scene.figures), default=scene.rig.arm.height)
        target = np.array([middle.real, middle.imag, tallest / 2])
        image = self._studio.shoot(tuple(target + eye), tuple(target), open_floor(middle))
        then = raw.scan_motion._replace(position=raw.scan_motion.position + scene.start)
        mark_scan(self._studio, image, scene.rig.lidar, raw.scan, then, people, (BAD, GOOD))
        return image

    def _build(self, scene: Scene) -> None:
        self._scene = scene
        self._studio.clear()
        self._robot = Robot(self._studio, scene.rig)
        shirts = [*PEOPLE, *[PEOPLE[OBSERVER]] * len(scene.figures)]
        self._people = [
            Person(self._studio, one.build, shirt, bends=True)
            for one, shirt in zip(scene.figures, shirts, strict=False)
        ]


def _framing(robot: Point, people: list[Point]) -> tuple[Point, NDArray[np.float64]]:
    """Where the camera looks, and from where relative to that. It closes in as the robot nears a player."""
    points = np.array([robot, *people])
    middle = complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    radius = float(np.abs(points - middle).max())
    nearest = min(people[OBSERVER + 1 :], key=lambda player: abs(player - robot), default=robot + APART)
    share = float(np.interp(abs(nearest - robot), (CLOSE, APART), (1, 0)) * np.interp(abs(robot), SET_OUT, (0, 1)))
    share = share * share * (3 - 2 * share)
    middle += ((robot + nearest) / 2 - middle) * share
    distance = max(NEAREST_VIEW, PULL_BACK * (radius * (1 - share) + MARGIN))
    return middle, distance * (VIEW + (CLOSE_VIEW - VIEW) * share)
