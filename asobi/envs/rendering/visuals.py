"""What people, a wheeled base and a scan look like."""

from math import inf, sqrt

import numpy as np

from asobi.envs.bullet.engine import AWAY, UPRIGHT, Quaternion, orientation
from asobi.envs.bullet.human_figures import ARMS, LIMBS, Build, Stance
from asobi.envs.bullet.wheeled_base import DECK, WHEEL_RADIUS, WHEEL_TRACK
from asobi.envs.people.gait import ARM_RADIUS, ARM_SIDE, HALF_DEPTH, HALF_WIDTH, MODEL_HEIGHT
from asobi.envs.rendering.canvas import Colour
from asobi.envs.rendering.renderer import Studio, drum, pill
from asobi.envs.task import Image
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import CROTCH, HIP, SHOULDER, WAIST, Lidar, WheeledBase, aligned

SHADOW: Colour = (192, 186, 172)
SKIN: Colour = (226, 182, 150)
DARK: Colour = (48, 50, 58)
TROUSERS: Colour = (66, 78, 104)
METAL: Colour = (176, 182, 190)
PIONEER: Colour = (200, 44, 40)
HOKUYO: Colour = (244, 130, 32)
YOKE = SHOULDER - 0.012  # of the height
OPEN_FLOOR = 14  # m round the middle of the picture
SIDEWAYS: Quaternion = (sqrt(0.5), 0, 0, sqrt(0.5))  # lays a turned shape along y


class Prop:
    """Bodies that move over the floor as one."""

    def __init__(self, studio: Studio, bodies: list[int]) -> None:
        self._studio = studio
        self._bodies = bodies

    def add(self, body: int) -> None:
        self._bodies.append(body)

    def place(self, position: Point, facing: Point) -> None:
        for body in self._bodies:
            self._studio.place(body, (position.real, position.imag, 0), orientation(facing))

    def hide(self) -> None:
        for body in self._bodies:
            self._studio.place(body, AWAY, UPRIGHT)


def open_floor(middle: Point) -> Area:
    return Area(middle - OPEN_FLOOR * (1 + 1j), middle + OPEN_FLOOR * (1 + 1j))


def mark_scan(
    studio: Studio,
    image: Image,
    lidar: Lidar,
    scan: Scan,
    then: Motion,
    people: list[Point],
    colours: tuple[Colour, Colour],
    from_y: float = -inf,
) -> None:
    """Dot the returns that lie beyond `from_y`, and ring the `people`, who are in the robot's frame."""
    scan = aligned(scan, lidar, then.turn_rate)
    seen = np.isfinite(scan.ranges)
    returns = lidar.position + scan.ranges[seen] * np.exp(1j * scan.angles[seen])
    returns, centres = (then.position + then.facing * points for points in (returns, np.array(people, complex)))
    studio.mark(image, returns[returns.imag >= from_y], lidar.height, 0.8, colours[0], -1)
    studio.mark(image, centres, lidar.height, 6, colours[1], 2)


def lidar_parts(studio: Studio, lidar: Lidar) -> list[int]:
    return [
        studio.box((0.07, 0.07, 0.05), (lidar.x, lidar.y, lidar.height - 0.045), DARK),
        studio.turned(drum(0.032, 0.05), HOKUYO, (lidar.x, lidar.y, lidar.height)),
    ]


def shadow(studio: Studio, depth: float, width: float, ahead: float = 0.0) -> int:
    return studio.turned(drum(1, 0.012), SHADOW, (ahead, 0, 0), (depth, width, 1))


def wheeled_base(studio: Studio, rig: WheeledBase, lidar: Lidar, mast_height: float) -> Prop:
    half = rig.width / 2
    middle = rig.width / 2 - rig.radius
    long = (0.8 * rig.radius, 0.8 * half, 1.0)
    wheels = [(0, side * (WHEEL_TRACK * half + 0.02), WHEEL_RADIUS) for side in (1, -1)]
    mast = lidar.x - 0.07
    top = max(mast_height, lidar.height)
    bodies = [
        shadow(studio, rig.radius, 1.25 * half, middle / 2),
        studio.turned(drum(1, DECK - 0.08), PIONEER, (middle / 2, 0, DECK / 2 + 0.02), long),
        studio.turned(drum(1.12, 0.02), DARK, (middle / 2, 0, DECK - 0.01), long),
        *(studio.turned(drum(WHEEL_RADIUS, 0.05), DARK, wheel, tilt=SIDEWAYS) for wheel in wheels),
        *(studio.turned(drum(0.055, 0.056), (240, 200, 40), wheel, tilt=SIDEWAYS) for wheel in wheels),
        studio.box((0.04, 0.04, top - DECK), (mast, 0, (top + DECK) / 2), METAL),
        studio.turned(drum(0.04, 0.05), (240, 200, 40), (mast, 0, top + 0.025)),
        studio.turned(drum(0.03, 0.03), PIONEER, (mast, 0, top + 0.065)),  # the stop switch
        *lidar_parts(studio, lidar),
    ]
    return Prop(studio, bodies)


class Person:
    def __init__(self, studio: Studio, build: Build, shirt: Colour, bends: bool = False) -> None:
        """Somebody who `bends` has a shirt in two parts, which meet at the waist, and shoulders for raised arms."""
        self._studio = studio
        self._build = build
        tall = build.height / MODEL_HEIGHT
        section = (HALF_DEPTH / HALF_WIDTH * build.girth, build.girth, tall)
        hips = [(0, CROTCH - 0.01), (0.8, CROTCH), (1, CROTCH + 0.03), (1, HIP + 0.02)]
        chest = [(1, HIP + 0.02), (1, 0.7), (1.08, SHOULDER - 0.03), (0.95, SHOULDER), (0.3, SHOULDER + 0.02)]

        def trunk(profile: list[tuple[float, float]], colour: Colour) -> int:
            return studio.turned(
                [(HALF_WIDTH * wide, MODEL_HEIGHT * up) for wide, up in profile], colour, scale=section
            )

        self._hips = Prop(studio, [shadow(studio, 0.22, 0.3), trunk(hips, TROUSERS)])
        if bends:
            self._hips.add(trunk([chest[0], (1, WAIST), (1, WAIST), (0, WAIST)], shirt))
            chest[:1] = [(0, WAIST), (1, WAIST), (1, WAIST)]
        self._chest = [
            trunk(chest, shirt),
            studio.turned(drum(0.045, 0.14), SKIN, (0, 0, (SHOULDER + 0.04) * build.height)),
            studio.turned(pill(0.09, 0.21), SKIN, (0.01, 0, build.height - 0.115)),
            studio.turned(pill(0.095, 0.19), DARK, (-0.014, 0, build.height - 0.09)),
        ]
        if bends:
            yoke = pill(ARM_RADIUS, 2 * (ARM_SIDE + ARM_RADIUS))
            self._chest.append(studio.turned(yoke, shirt, (0, 0, YOKE * build.height), (build.girth,) * 3, SIDEWAYS))
        self._limbs = {
            limb: studio.turned(
                pill(limb.radius, limb.length * MODEL_HEIGHT),
                shirt if limb in ARMS else TROUSERS,
                scale=(build.girth, build.girth, tall),
            )
            for limb in LIMBS
        }

    def place(self, stance: Stance) -> None:
        self._hips.place(stance.position, stance.facing)
        for body in self._chest:
            self._studio.place(body, *self._build.on_chest(stance, 0.0))
        for limb, body in self._limbs.items():
            self._studio.place(body, *self._build.limb_pose(limb, stance))
