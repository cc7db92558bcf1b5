"""TODO"""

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
from asobi.hardware.robots.darumasan import emulation as darumasan
from asobi.hardware.robots.darumasan.robot import DarumasanRobot
from asobi.hardware.robots.tag import emulation as tag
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
RAMMING, SPINNING, PASSING = 5.0, 4.0, 5.0  # s, one after another
CROUCH = 0.6  # of their height
TOUCH = 0.002  # m
PARTS = ("pelvis", "chest", "neck", "head", "arm", "arm", "leg", "leg")  # in the order of a figure's solids
WAIST_TO_SHOULDER = {"chest", "arm"}


class Posture(NamedTuple):
    facing: complex
    bend: float = 0.0
    share: float = 1.0  # of their height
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
    "crouching": Posture(-1, share=CROUCH),
    "close behind it": Posture(1, spot=-0.6 + 0j),
}


class Meeting(NamedTuple):
    gap: float  # m, the least between the person and the body, taken as a cylinder up to the arms
    arm_gap: float  # m, the least between the person and an arm
    touched: set[str]  # by an arm
    fastest: float  # m/s


def limits_of(rig: Any, *, closed: bool) -> Limits:
    """Those of a real robot that has passed its checks."""
    results = Results(rig)
    if closed:
        results.add(CLOSED_FIELD, "declared")
    return wheeled_limits(rig, results)


def _ramming(time: float, spot: complex, position: complex, facing: complex) -> tuple[float, float]:
    """Straight at the person; then round and round, to swing the arms; then as close past them as it can get."""
    aim = phase((spot - position) / facing)
    if time < RAMMING:
        return 5.0, 20 * aim
    if time < RAMMING + SPINNING:
        return 0.0, 20.0
    return 5.0, 20 * (aim - asin(min(0.65 / abs(spot - position), 1.0)))


def meet(
    rig: Any, limits: Limits, height: float, posture: Posture, seconds: float = RAMMING + SPINNING + PASSING
) -> Meeting:
    """The commands go straight to the supervisor, past the task's limits. Darumasan's ask for the whole arm."""
    is_tag = rig.game == "tag"
    emulation: Any = tag.TagEmulation(rig, inf) if is_tag else darumasan.DarumasanEmulation(rig)
    with closing(emulation):
        scene = emulation.scene
        engine = emulation.scene.engine
        clock = emulation.clock
        stance = Stance(posture.spot, posture.facing * rect(1, pi / 40), 0.0, 0.0, posture.bend, (0j, 0j))
        scene.add_person(BodySize(posture.share * height, BODY_RADIUS * height / NOMINAL_HEIGHT), stance)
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
                twist = _ramming(time, posture.spot, *scene.pose())
                reach = 1.0 if time > RAMMING / 2 else 0.0  # with the arm out, the base would be slowed
                robot.drive(twist if is_tag else (twist, reach, (True, False, 0.0, SILENCE, 0.0)), PERIOD)
                clock.sleep(PERIOD)
                position = scene.pose()[0]
                engine.place(body, (position.real, position.imag, top / 2), UPRIGHT)
                person.place_collision_bodies(stance)
                gaps.append(min(engine.distance_between(body, -1, solid) for solid in person.collision_bodies))
                arm_gaps.append(
                    [
                        min(engine.distance_between(scene.chassis.body, arm, one) for arm in arms)
                        for one in person.collision_bodies
                    ]
                )
                speeds.append(emulation.odometry()[2])
    nearest = np.min(arm_gaps, axis=0)
    touched = {part for part, gap in zip(PARTS, nearest, strict=True) if gap < TOUCH}
    return Meeting(min(gaps), nearest.min(), touched, max(speeds))
