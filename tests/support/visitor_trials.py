"""Drives an emulated wheeled robot at one person of a given height and posture, and measures how near it gets."""

from cmath import phase, rect
from contextlib import closing
from math import asin, inf, pi
from typing import Any, NamedTuple

import numpy as np

from asobi.envs.bullet.engine import UPRIGHT
from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.envs.bullet.wheeled_base import BASE_LINK_COUNT
from asobi.envs.darumasan.state import SILENCE
from asobi.envs.people.person_model import BODY_RADIUS, NOMINAL_HEIGHT
from asobi.hardware.commissioning.checks import Results
from asobi.hardware.robots.darumasan.emulation import DarumasanEmulation
from asobi.hardware.robots.darumasan.robot import DarumasanRobot
from asobi.hardware.robots.tag.emulation import TagEmulation
from asobi.hardware.robots.tag.robot import TagRobot
from asobi.hardware.robots.wheeled.limits import CLOSED_FIELD, wheeled_limits
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import AutoOperator
from asobi.rigs.darumasan import DarumasanRig
from asobi.rigs.file import read_rig
from asobi.rigs.parts import STEEPEST_BEND
from asobi.rigs.tag import TagRig
from tests.support import ROOT

RIGS: dict[str, Any] = {
    "tag": TagRig.template(),
    "darumasan": DarumasanRig.template(),
    **{path.stem: read_rig(path) for path in sorted((ROOT / "examples").glob("*.toml"))},
}
PERIOD = 0.05  # s
RAM_SECONDS = 5.0
SPIN_SECONDS = 4.0
PASS_SECONDS = 5.0
CROUCH = 0.6  # a crouching height, as a fraction of the standing one
TOUCH_GAP = 0.002  # m
BODY_PARTS = ("pelvis", "chest", "neck", "head", "arm", "arm", "leg", "leg")  # in the order of a figure's solids
WAIST_TO_SHOULDER = {"chest", "arm"}


class Posture(NamedTuple):
    """How and where the person stands."""

    facing: complex
    bend: float = 0.0
    height_fraction: float = 1.0
    spot: complex = 2.5 + 0j  # m; this leaves the robot room to reach full speed


POSTURES = {
    "facing": Posture(-1),
    "facing away": Posture(1),
    "side-on": Posture(1j),
    "bending back": Posture(-1, STEEPEST_BEND),
}
VISITORS_POSTURES = {
    **POSTURES,
    "bending towards it": Posture(1, STEEPEST_BEND),
    "crouching": Posture(-1, height_fraction=CROUCH),
    "close behind it": Posture(1, spot=-0.6 + 0j),
}


class TrialResult(NamedTuple):
    """The extremes of one trial."""

    gap: float  # m, the least between the person and the body, taken as a cylinder up to the arms
    arm_gap: float  # m, the least between the person and an arm
    touched: set[str]  # the body parts that an arm touched
    fastest: float  # m/s


def commissioned_limits(rig: Any, *, closed: bool) -> Limits:
    """Return the limits of a real robot that has passed its checks, in a closed or an open field."""
    results = Results(rig)
    if closed:
        results.add(CLOSED_FIELD, "declared")
    return wheeled_limits(rig, results)


def _ramming_command(time: float, spot: complex, position: complex, facing: complex) -> tuple[float, float]:
    """Return the speed and turn rate. The robot rams the person, spins to swing its arms, and passes close."""
    aim = phase((spot - position) / facing)
    if time < RAM_SECONDS:
        return 5.0, 20 * aim
    if time < RAM_SECONDS + SPIN_SECONDS:
        return 0.0, 20.0
    return 5.0, 20 * (aim - asin(min(0.65 / abs(spot - position), 1.0)))


def run_trial(
    rig: Any,
    limits: Limits,
    height: float,
    posture: Posture,
    seconds: float = RAM_SECONDS + SPIN_SECONDS + PASS_SECONDS,
) -> TrialResult:
    """Drive at a person of `height` metres. Darumasan's robot also extends its arm fully.

    The commands go straight to the supervisor, and bypass the task's limits.
    """
    is_tag = rig.game == "tag"
    emulation: Any = TagEmulation(rig, inf) if is_tag else DarumasanEmulation(rig)
    with closing(emulation):
        scene = emulation.scene
        engine = emulation.scene.engine
        clock = emulation.clock
        stance = Stance(posture.spot, posture.facing * rect(1, pi / 40), 0.0, 0.0, posture.bend, (0j, 0j))
        scene.add_person(BodySize(posture.height_fraction * height, BODY_RADIUS * height / NOMINAL_HEIGHT), stance)
        person = scene.figures[0]
        top = (rig.arms if is_tag else rig.arm).height
        body = engine.add_static_body(engine.elliptic_cylinder((2 * rig.base.radius, 2 * rig.base.radius, top)), 0)
        arms = (BASE_LINK_COUNT, BASE_LINK_COUNT + 1) if is_tag else (BASE_LINK_COUNT + 2,)
        robot: Any = (
            TagRobot(emulation.rig, rig.field.area, clock, AutoOperator(), limits)
            if is_tag
            else DarumasanRobot(emulation.rig, clock, AutoOperator(), limits)
        )
        gaps = []
        arm_gaps = []
        speeds = []
        with closing(robot):
            robot.start("", 0j, 1 + 0j)
            for time in np.arange(0, seconds, PERIOD).tolist():
                twist = _ramming_command(time, posture.spot, *scene.pose())
                reach = 1.0 if time > RAM_SECONDS / 2 else 0.0  # with the arm out, the base would be slowed
                robot.drive(twist if is_tag else (twist, reach, (True, False, 0.0, SILENCE, 0.0)), PERIOD)
                clock.sleep(PERIOD)
                position = scene.pose()[0]
                engine.place(body, (position.real, position.imag, top / 2), UPRIGHT)
                person.place_collision_bodies(stance)
                gaps.append(min(engine.distance_between(body, -1, solid) for solid in person.collision_bodies))
                arm_gaps.append(
                    [
                        min(engine.distance_between(scene.chassis.body, arm, solid) for arm in arms)
                        for solid in person.collision_bodies
                    ]
                )
                speeds.append(emulation.odometry()[2])
    nearest = np.min(arm_gaps, axis=0)
    touched = {part for part, gap in zip(BODY_PARTS, nearest, strict=True) if gap < TOUCH_GAP}
    return TrialResult(min(gaps), nearest.min(), touched, max(speeds))
