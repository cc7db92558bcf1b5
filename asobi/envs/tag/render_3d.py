"""A tag scene in perspective, with the lidar's returns and the people that the robot finds in them."""

from cmath import rect
from math import inf

import numpy as np

from asobi.envs.rendering import visuals
from asobi.envs.rendering.canvas import Colour
from asobi.envs.rendering.renderer import Studio, pill
from asobi.envs.tag.bullet import WALL_THICKNESS, Scene
from asobi.envs.tag.perception import Raw
from asobi.envs.tag.render_2d import PLAYERS, ROBOT, STOP, TOUCH
from asobi.envs.tag.state import SIDES
from asobi.envs.task import Image
from asobi.physics.geometry import Area, Point
from asobi.rigs.tag import ARM_RADIUS

MAST_HEIGHT = 1.53  # m; with its stop switch the paper's robot is 1.6 m tall
WALL: Colour = (150, 166, 184)
SPECTATOR: Colour = (150, 150, 150)
LOW_WALL = 0.12  # m, to which the wall on the camera's side is cut down
VIEW = np.array([-0.1, -0.74, 0.66])  # towards the camera
NEAREST_VIEW = 6.5  # m


class Film:
    def __init__(self) -> None:
        self._studio = Studio()
        self._scene: Scene | None = None

    def draw(self, scene: Scene, raw: Raw, people: list[Point]) -> Image:
        """`people` are those found in the scan of `raw`, in the robot's frame."""
        if scene is not self._scene:
            self._build(scene)
        rig = scene.rig
        stances = scene.stances()
        (position, facing) = scene.pose()
        self._base.place(position, facing)
        for side, prop, arm in zip(SIDES, self._arms, scene.arms, strict=True):
            prop.place(position + facing * 1j * side * rig.base.width / 2, facing * rect(1.0, arm.state()[0]))
        for person, stance in zip(self._people, stances, strict=True):
            person.place(stance)
        middle, distance, floor = _framing(scene.half_field, [position, *(stance.position for stance in stances)])
        target = np.array([middle.real, middle.imag, 0.6])
        image = self._studio.shoot(tuple(target + distance * VIEW), tuple(target), floor)
        past_cut_wall = 0.15 - scene.half_field
        visuals.mark_scan(
            self._studio, image, rig.lidar, raw.scan, raw.scan_motion, people, (STOP, TOUCH), past_cut_wall
        )
        return image

    def _build(self, scene: Scene) -> None:
        studio = self._studio
        rig = scene.rig
        half = scene.half_field
        self._scene = scene
        studio.clear()
        if half < inf:
            middle = half + WALL_THICKNESS / 2
            length = 2 * (half + WALL_THICKNESS)
            height = rig.lidar.height + 0.2
            for side in (1, -1):
                studio.box((WALL_THICKNESS, length, height), (side * middle, 0, height / 2), WALL)
            studio.box((length, WALL_THICKNESS, height), (0, middle, height / 2), WALL)
            studio.box((length, WALL_THICKNESS, LOW_WALL), (0, -middle, LOW_WALL / 2), WALL)
        self._base = visuals.wheeled_base(studio, rig.base, rig.lidar, MAST_HEIGHT)
        self._base.add(studio.box((0.16, rig.base.width, 0.04), (-0.03, 0, rig.arms.height - 0.045), visuals.DARK))
        length = rig.arms.reach - rig.base.width / 2
        foam = pill(1.3 * ARM_RADIUS, length)
        self._arms = [
            visuals.Prop(
                studio, [studio.turned(foam, ROBOT, (0, side * length / 2, rig.arms.height), tilt=visuals.SIDEWAYS)]
            )
            for side in SIDES
        ]
        shirts = [*PLAYERS, *[SPECTATOR] * len(scene.figures)]
        self._people = [
            visuals.Person(studio, one.build, shirt) for one, shirt in zip(scene.figures, shirts, strict=False)
        ]


def _framing(half_field: float, points: list[Point]) -> tuple[Point, float, Area]:
    """Where the camera looks, from how far, and the floor: the whole arena, or on open ground where everybody is."""
    if half_field < inf:
        return (0.05 - 0.12j) * half_field, 4.3 * half_field, Area(-half_field * (1 + 1j), half_field * (1 + 1j))
    middle = complex(np.mean(points))
    distance = max(NEAREST_VIEW, 3.5 + 3 * max(abs(point - middle) for point in points))
    return middle, distance, visuals.open_floor(middle)
