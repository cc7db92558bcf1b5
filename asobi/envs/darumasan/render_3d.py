"""A darumasan scene in perspective, with the lidar's returns and the people that the robot finds in them.

What the darumasan robot looks like: an i-Cart with a mast, the lidar, the telescopic arm and the avatar.
"""

from cmath import rect
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from asobi.envs.bullet.engine import Quaternion
from asobi.envs.bullet.wheeled_base import DECK, WHEEL_RADIUS
from asobi.envs.darumasan.bullet import Gesture, Scene
from asobi.envs.darumasan.perception import Raw
from asobi.envs.darumasan.render_2d import BAD, GOOD, PEOPLE, ROBOT
from asobi.envs.darumasan.state import OBSERVER
from asobi.envs.rendering.canvas import PAPER
from asobi.envs.rendering.renderer import Studio, drum, pill
from asobi.envs.rendering.visuals import DARK, METAL, SIDEWAYS, Person, Prop, lidar_parts, mark_scan, open_floor, shadow
from asobi.envs.task import Image
from asobi.physics.geometry import Point
from asobi.rigs.darumasan import TIP_RADIUS, DarumasanRig

FORWARDS: Quaternion = (0, sqrt(0.5), 0, sqrt(0.5))  # lays a turned shape along x
MAST = -0.04  # m ahead of the axle


class Robot:
    def __init__(self, studio: Studio, rig: DarumasanRig) -> None:
        half = rig.base.width / 2
        arm = rig.arm
        shelf = rig.arm.height + 0.05
        length = arm.max_extension / 2 + 0.1
        tip = arm.x - 2 * TIP_RADIUS
        wheels = [(0, side * (half - 0.02), WHEEL_RADIUS) for side in (1, -1)]
        reach = rig.lidar.x - MAST
        self._body = Prop(
            studio,
            [
                shadow(studio, rig.base.radius, 1.25 * half, -0.04),
                studio.box((0.34, 2 * half - 0.1, 0.13), (-0.06, 0, 0.14), ROBOT),
                studio.box((0.38, 2 * half, 0.015), (-0.06, 0, DECK - 0.025), METAL),
                *(studio.turned(drum(WHEEL_RADIUS, 0.04), DARK, wheel, tilt=SIDEWAYS) for wheel in wheels),
                studio.turned(pill(0.04, 0.08), DARK, (-0.19, 0, 0.04)),
                studio.box((0.04, 0.04, shelf - DECK + 0.02), (MAST, 0, (shelf + DECK - 0.02) / 2), METAL),
                studio.box((abs(reach), 0.05, 0.01), (MAST + reach / 2, 0, rig.lidar.height - 0.075), METAL),
                *lidar_parts(studio, rig.lidar),
                studio.box((tip - MAST - 0.02, 0.055, 0.055), ((tip + MAST - 0.02) / 2, 0, arm.height), DARK),
                studio.turned(drum(0.1, 0.015), METAL, (MAST, 0, shelf)),
            ],
        )
        stages = [
            studio.box((length, across, across), (tip - length / 2 - back, 0, arm.height), colour)
            for across, back, colour in ((0.04, 0.01, ROBOT), (0.025, 0.0, METAL))
        ]
        hand = studio.turned(pill(0.025, 0.05), BAD, (arm.x - 0.025, 0, arm.height))
        self._stages = Prop(studio, stages[:1]), Prop(studio, [stages[1], hand])
        self._avatar = Prop(
            studio,
            [
                studio.turned(pill(0.06, 0.17), PAPER, (0, 0, shelf + 0.08)),
                studio.turned(pill(0.07, 0.14), PAPER, (0, 0, shelf + 0.22)),
                studio.turned(pill(0.07, 0.14), ROBOT, (-0.015, 0, shelf + 0.228)),
                *(studio.turned(pill(0.014, 0.028), DARK, (0.058, side, shelf + 0.225)) for side in (0.03, -0.03)),
                studio.turned(pill(0.018, 0.12), ROBOT, (0, 0.075, shelf + 0.09)),
            ],
        )
        self._right_arms = (
            Prop(studio, [studio.turned(pill(0.018, 0.12), ROBOT, (0, -0.075, shelf + 0.09))]),
            Prop(studio, [studio.turned(pill(0.018, 0.2), ROBOT, (0.08, -0.075, shelf + 0.135), tilt=FORWARDS)]),
        )

    def place(self, position: Point, facing: Point, extension: float, gesture: Gesture) -> None:
        self._body.place(position, facing)
        for stage, share in zip(self._stages, (0.5, 1.0), strict=True):
            stage.place(position + facing * share * max(extension, 0.0), facing)
        seat = position + facing * MAST
        turned = facing if gesture.looking else -facing
        if gesture.pointing:
            turned = facing * rect(1.0, gesture.bearing)
        self._avatar.place(seat, turned)
        self._right_arms[gesture.pointing].place(seat, turned)
        self._right_arms[not gesture.pointing].hide()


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
        stances = scene.stances()
        (position, facing) = scene.pose()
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
