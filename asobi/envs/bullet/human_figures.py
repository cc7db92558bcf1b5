"""A person's body: a torso, and arms and legs that swing as they walk. It is placed, and nothing can push it.

A person who can bend back and raise their arms, with a neck and a head. It is placed, and nothing can push it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import atan, cos, inf, sin, sqrt, tau
from typing import NamedTuple

from asobi.envs.bullet.engine import AWAY, PERSON, SEEN, UPRIGHT, Engine, Quaternion, Vector, orientation
from asobi.envs.bullet.lidar import Circle
from asobi.envs.people.gait import (
    ARM_LENGTH,
    ARM_RADIUS,
    ARM_SIDE,
    ARM_SWING,
    BODY_RADIUS,
    HALF_DEPTH,
    HALF_WIDTH,
    STRIDE,
)
from asobi.physics.geometry import Point
from asobi.rigs.parts import CROTCH, HIP, SHOULDER, WAIST

FULL_SWING = 1.0  # m/s from which the limbs swing all the way; assumed

BODY_EXTENT = 0.5  # m from the centre, beyond any limb that only swings

Placement = tuple[Vector, Quaternion]


class Limb(NamedTuple):
    side: float  # m to the left
    radius: float  # m
    top: float  # of the height
    length: float  # of the height
    swing: float  # rad; limbs of opposite signs swing opposite ways


ARMS = tuple(Limb(side * ARM_SIDE, ARM_RADIUS, SHOULDER, ARM_LENGTH, side * ARM_SWING) for side in (1, -1))
LEGS = tuple(Limb(side * 0.09, 0.06, HIP, HIP, -side * 0.39) for side in (1, -1))
LIMBS = (*ARMS, *LEGS)


class Stance(NamedTuple):
    position: Point  # m
    facing: Point
    speed: float  # m/s
    walked: float  # m so far, which sets the limbs' phase
    bend: float = 0.0  # as a `Body` has it, and likewise ...
    arms: tuple[Point, ...] = ()  # ... the left and the right, unless they only swing with the legs


@dataclass(frozen=True)
class Build:
    height: float  # m
    radius: float = BODY_RADIUS  # m

    @property
    def girth(self) -> float:
        return self.radius / BODY_RADIUS

    def on_chest(self, stance: Stance, up: float) -> Placement:
        """Where the bend takes the point of the body's axis that is `up` metres high when they stand straight."""
        angle = atan(stance.bend)
        depth = HALF_DEPTH * self.girth
        above = up - WAIST * self.height
        back = sin(angle)
        level = cos(angle)
        point = stance.position + stance.facing * (depth * (1 - level) - above * back)
        height = up - above * (1 - level) - depth * back
        return (point.real, point.imag, height), orientation(stance.facing, -angle)

    def limb_pose(self, limb: Limb, stance: Stance) -> Placement:
        """Of the limb's middle, with its length along z."""
        if stance.arms and limb in ARMS:
            return self._held_pose(limb, stance, stance.facing * stance.arms[limb.side < 0])
        angle = limb.swing * min(stance.speed / FULL_SWING, 1.0) * sin(tau * stance.walked / STRIDE)
        half = limb.length * self.height / 2
        middle = stance.position + stance.facing * complex(half * sin(angle), limb.side * self.girth)
        height = limb.top * self.height - half * cos(angle)
        return (middle.real, middle.imag, height), orientation(stance.facing, -angle)

    def _held_pose(self, arm: Limb, stance: Stance, slope: Point) -> Placement:
        (x, y, top), _ = self.on_chest(stance, arm.top * self.height)
        angle = atan(abs(slope))
        drop = arm.length * self.height / 2 * cos(angle)
        middle = complex(x, y) + 1j * stance.facing * arm.side * self.girth + slope * drop
        return (middle.real, middle.imag, top - drop), orientation(slope, -angle)


class Figure:
    """Somebody upright. It is there twice, as `solids` to touch and as skins to see, and each is placed apart."""

    def __init__(self, engine: Engine, build: Build, stance: Stance) -> None:
        self._engine = engine
        self.build = build
        torso = (2 * build.girth * HALF_DEPTH, 2 * build.girth * HALF_WIDTH, (SHOULDER - CROTCH) * build.height)
        solids = [engine.oval(torso)]
        skins = [engine.skin(torso)]
        for limb in LIMBS:
            radius = limb.radius * build.girth
            length = limb.length * build.height
            solids.append(engine.capsule(radius, length))
            skins.append(engine.skin((2 * radius, 2 * radius, length)))
        self.solids = [engine.add_fixture(shape, PERSON) for shape in solids]
        self._skins = [engine.add_fixture(shape, SEEN) for shape in skins]
        self.place_solids(stance)

    def place_solids(self, stance: Stance) -> None:
        self._place(self.solids, stance)
        self._solid = True

    def remove_solids(self) -> None:
        if self._solid:
            for body in self.solids:
                self._engine.place(body, AWAY, UPRIGHT)
        self._solid = False

    def place_skins(self, stance: Stance, height: float) -> list[Circle]:
        """Returns a circle round all that a lidar can see of them, at any `height`."""
        self._place(self._skins, stance)
        return [(stance.position, BODY_EXTENT)]

    def _place(self, bodies: list[int], stance: Stance) -> None:
        middle = (stance.position.real, stance.position.imag, (SHOULDER + CROTCH) / 2 * self.build.height)
        self._engine.place(bodies[0], middle, orientation(stance.facing))
        for body, limb in zip(bodies[1:], LIMBS, strict=True):
            self._engine.place(body, *self.build.limb_pose(limb, stance))


def between(before: Stance, after: Stance, share: float) -> Stance:
    if share >= 1:
        return after
    facing = before.facing * complex(after.facing / before.facing) ** share
    return Stance(
        before.position + (after.position - before.position) * share,
        facing,
        before.speed + (after.speed - before.speed) * share,
        before.walked + (after.walked - before.walked) * share,
        before.bend + (after.bend - before.bend) * share,
        tuple(old + (new - old) * share for old, new in zip(before.arms, after.arms, strict=True)),
    )


CHIN = 0.87  # of the height, after Drillis and Contini (1966)
NECK_RADIUS, HEAD_RADIUS = 0.055, 0.09  # m, for a person of BODY_RADIUS; assumed

# From the bottom up: half the depth and half the width in m, and the two ends as shares of the height.
_TRUNK = (
    (HALF_DEPTH, HALF_WIDTH, CROTCH, WAIST),
    (HALF_DEPTH, HALF_WIDTH, WAIST, SHOULDER),
    (NECK_RADIUS, NECK_RADIUS, SHOULDER, CHIN),
    (HEAD_RADIUS, HEAD_RADIUS, CHIN, 1.0),
)


class _Parts:
    """One body for each part of a person. Those that are not needed wait where nothing can meet them."""

    def __init__(self, engine: Engine, shapes: Sequence[int], sizes: Sequence[Vector], kind: int) -> None:
        self._engine = engine
        self._halves = [(max(depth, width) / 2, length / 2) for depth, width, length in sizes]
        self.bodies = [engine.add_fixture(shape, kind) for shape in shapes]
        self._present = set(self.bodies)
        self.place([], 0.0, 0.0)

    def place(self, poses: Sequence[Placement | None], height: float, margin: float) -> list[Circle]:
        """Place the parts that come within `margin` of a `height`, and return a circle round each."""
        circles = []
        present = set()
        for body, (radius, half), pose in zip(self.bodies, self._halves, poses, strict=False):
            if pose is None:
                continue
            middle, turned = pose
            upright = 1 - 2 * (turned[0] ** 2 + turned[1] ** 2)
            leant = sqrt(1 - upright * upright)
            if abs(middle[2] - height) <= half * upright + radius * leant + margin:
                self._engine.place(body, middle, turned)
                present.add(body)
                circles.append((complex(middle[0], middle[1]), radius + half * leant))
        for body in self._present - present:
            self._engine.place(body, AWAY, UPRIGHT)
        self._present = present
        return circles


class JointedFigure:
    """Like a `Figure`, it is there as `solids` and as skins. Of those, `high` are the neck and the head."""

    def __init__(self, engine: Engine, build: Build) -> None:
        self.build = build
        across = 2 * build.girth
        tall = build.height
        sizes = [(across * depth, across * width, tall * (top - bottom)) for depth, width, bottom, top in _TRUNK]
        sizes += [(across * limb.radius, across * limb.radius, tall * limb.length) for limb in LIMBS]
        self._solids = _Parts(engine, [engine.oval(size) for size in sizes], sizes, PERSON)
        self._skins = _Parts(engine, [engine.skin(size, closed=True) for size in sizes], sizes, SEEN)
        self.solids = self._solids.bodies
        self.high = self.solids[2 : len(_TRUNK)]
        self._seen: tuple[Stance, float] | None = None
        self._circles: list[Circle] = []

    def place_solids(self, stance: Stance, height: float = 0.0, margin: float = inf) -> None:
        """Only those within `margin` of a `height`."""
        self._solids.place(self._poses(stance, height, margin), height, margin)

    def remove_solids(self) -> None:
        self._solids.place([], 0.0, 0.0)

    def place_skins(self, stance: Stance, height: float) -> list[Circle]:
        """Only those that a lidar at `height` can see, which are within the circles."""
        if (stance, height) != self._seen:
            self._seen, self._circles = (
                (stance, height),
                self._skins.place(self._poses(stance, height, 0.0), height, 0.0),
            )
        return self._circles

    def _poses(self, stance: Stance, height: float, margin: float) -> list[Placement | None]:
        """None for a part that is plainly not within `margin` of the `height`, since poses are slow to work out."""
        build = self.build
        position = stance.position
        low = (height - margin) / build.height
        high = (height + margin) / build.height
        belly = (position.real, position.imag, (CROTCH + WAIST) / 2 * build.height)
        poses = [(belly, orientation(stance.facing)) if low <= WAIST else None]
        for *_, bottom, top in _TRUNK[1:]:
            poses.append(
                build.on_chest(stance, (bottom + top) / 2 * build.height) if stance.bend or high >= bottom else None
            )
        return poses + [build.limb_pose(limb, stance) if low <= limb.top + limb.radius else None for limb in LIMBS]
