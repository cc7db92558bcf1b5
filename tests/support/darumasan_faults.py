"""TODO"""

from cmath import rect
from contextlib import closing
from math import pi
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from asobi import AsobiError
from asobi.core.seeds import training_seed
from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.envs.darumasan.state import PERIOD, SILENCE, Truth
from asobi.envs.people.person_model import BODY_RADIUS, NOMINAL_HEIGHT
from asobi.hardware.robots.darumasan.emulation import DarumasanEmulation
from asobi.hardware.robots.darumasan.robot import DarumasanRobot
from asobi.hardware.safety.limits import UNRESTRICTED
from asobi.hardware.safety.operators import AutoOperator
from asobi.rigs.darumasan import ARM_OUT_EXTENSION, DarumasanRig
from asobi.rigs.file import read_rig
from tests.support import ROOT
from tests.support.fault_injection import (
    Injuries,
    Injury,
    Keys,
    Outcome,
    Rammer,
    servo_injuries,
    time_stop,
    wheeled_injuries,
)

RIGS: dict[str, Any] = {
    "paper": DarumasanRig.check({"base": {"topics": {"battery": "/battery"}}}),
    "children": read_rig(ROOT / "examples/children.toml"),
}
REACHING = np.array([1.0, 0.2, 1.0])
LOOKING = (True, False, 0.0, SILENCE, 0.0)
SEED = training_seed(0, "faults")


def injuries(rig: DarumasanRig) -> Injuries:
    yield from servo_injuries("arm")
    if rig.avatar.fitted:
        yield from servo_injuries("avatar")
    yield "button: unplugged", Injury("button", lambda world: world.emulation.button.unplug())
    yield from wheeled_injuries(rig)


def limp(emulation: DarumasanEmulation) -> dict[str, bool]:
    avatar = emulation.avatar
    fitted = {"avatar": not (avatar.body.max_torque or avatar.arm.max_torque)} if avatar else {}
    return {"arm": not emulation.arm.rack.max_force, **fitted}


def get_under_way(env: Any) -> None:
    env.reset(seed=SEED)
    for _ in range(5):
        env.step(REACHING)
    assert env.unwrapped.batch.world.emulation.arm.extension > 2 * ARM_OUT_EXTENSION


def inflict(rig: DarumasanRig, injury: Injury, delay: float = 0.0) -> Outcome:
    keys = Keys()
    with closing(gym.make("asobi/DarumasanApproach-v0", backend="robot", rig=rig, emulate=True, operator=keys)) as env:
        world: Any = env.unwrapped.batch.world  # type: ignore[attr-defined]
        world.keys = keys
        get_under_way(env)
        return time_stop(env, REACHING, injury, delay, lambda: limp(world.emulation))


def refusal_of_endless_commands(rig: DarumasanRig) -> str:
    """What becomes of an i-Cart whose node was started with no `cmd_vel_expire`, though the rig says that it was."""
    with closing(DarumasanEmulation(rig)) as emulation:
        emulation.base.timeout = None
        try:
            with closing(DarumasanRobot(emulation.rig, emulation.clock, AutoOperator(), UNRESTRICTED)) as robot:
                robot.start("", 0j, 1 + 0j)
        except AsobiError as error:
            return str(error)
    return "NOT REFUSED"


class Ramming(NamedTuple):
    collision: bool
    high: bool  # the tip met a neck or a head
    force: float  # N, at most
    gap: float  # m, the least between the base and any part of anybody
    fastest: float  # m/s, with the arm out


def build(height: float) -> BodySize:
    return BodySize(height, BODY_RADIUS * height / NOMINAL_HEIGHT)


def ram(rig: DarumasanRig, seed: int, seconds: float = 20.0) -> Ramming:
    """It goes straight to the supervisor, and asks for the whole arm throughout. One person's head is at its height."""
    random = np.random.default_rng(seed)
    truth = Truth.zeros(1)
    results = []
    spots = [rect(random.uniform(1.2, 2.0), pi / 2 * side + random.uniform(-0.3, 0.3)) for side in range(4)]
    heights = [*random.uniform(rig.field.shortest_player, rig.field.tallest_player, 3), rig.arm.height / 0.97]
    with closing(DarumasanEmulation(rig)) as emulation:
        scene = emulation.scene
        for spot, height in zip(spots, heights, strict=True):
            scene.add_person(build(height), Stance(spot, rect(1, random.uniform(-pi, pi)), 0.0, 0.0))
        with closing(DarumasanRobot(emulation.rig, emulation.clock, AutoOperator(), UNRESTRICTED)) as robot:
            robot.start("", 0j, 1 + 0j)
            rammer = Rammer(random, spots[seed % len(spots)], spots)
            for _ in range(round(seconds / PERIOD)):
                robot.drive((rammer.command(*scene.pose()), 1.0, LOOKING), PERIOD)
                emulation.clock.sleep(PERIOD)
                scene.report(truth[0])
                force, _, high, collision = truth["contact"].item(0)
                speed = emulation.odometry()[2] * (emulation.arm.extension > ARM_OUT_EXTENSION)
                results.append((collision, high, force, scene.body_gap(), speed))
    collisions, highs, forces, gaps, speeds = zip(*results, strict=True)
    return Ramming(any(collisions), any(highs), max(forces), min(gaps), max(speeds))
