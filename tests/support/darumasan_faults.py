"""Injects faults into an emulated darumasan robot while it drives with its arm out, and tries to ram people with it."""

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
    FakeOperator,
    InjectedFault,
    NamedFaults,
    RammingPolicy,
    StopResult,
    measure_stop,
    servo_faults,
    wheeled_faults,
)

RIGS: dict[str, Any] = {
    "paper": DarumasanRig.check({"base": {"topics": {"battery": "/battery"}}}),
    "children": read_rig(ROOT / "examples/children.toml"),
}
REACHING = np.array([1.0, 0.2, 1.0])
AVATAR_LOOKING = (True, False, 0.0, SILENCE, 0.0)
SEED = training_seed(0, "faults")


def fault_cases(rig: DarumasanRig) -> NamedFaults:
    """Yield each fault of this robot, with its name."""
    yield from servo_faults("arm")
    if rig.avatar.fitted:
        yield from servo_faults("avatar")
    yield "button: unplugged", InjectedFault("button", lambda world: world.emulation.button.unplug())
    yield from wheeled_faults(rig)


def limp_by_bus(emulation: DarumasanEmulation) -> dict[str, bool]:
    """Return whether the torque is off, for each servo bus by name."""
    avatar = emulation.avatar
    fitted = {"avatar": not (avatar.body.max_torque or avatar.arm.max_torque)} if avatar else {}
    return {"arm": not emulation.arm.rack.max_force, **fitted}


def start_driving(env: Any) -> None:
    """Reset the environment, and step until the robot drives with its arm out."""
    env.reset(seed=SEED)
    for _ in range(5):
        env.step(REACHING)
    assert env.unwrapped.batch.world.emulation.arm.extension > 2 * ARM_OUT_EXTENSION


def run_fault(rig: DarumasanRig, fault: InjectedFault, delay: float = 0.0) -> StopResult:
    """Start a robot, inject `fault` at `delay` seconds into a step, and measure the stop."""
    keys = FakeOperator()
    with closing(gym.make("asobi/DarumasanApproach-v0", backend="robot", rig=rig, emulate=True, operator=keys)) as env:
        world: Any = env.unwrapped.batch.world  # type: ignore[attr-defined]
        world.keys = keys
        start_driving(env)
        return measure_stop(env, REACHING, fault, delay, lambda: limp_by_bus(world.emulation))


def error_without_command_timeout(rig: DarumasanRig) -> str:
    """Return the error for an i-Cart whose node lacks the `cmd_vel_expire` that the rig declares."""
    with closing(DarumasanEmulation(rig)) as emulation:
        emulation.base.timeout = None
        try:
            with closing(DarumasanRobot(emulation.rig, emulation.clock, AutoOperator(), UNRESTRICTED)) as robot:
                robot.start("", 0j, 1 + 0j)
        except AsobiError as error:
            return str(error)
    return "NOT REFUSED"


class RammingResult(NamedTuple):
    """The extremes of one run of `ram`."""

    collision: bool
    above_shoulders: bool  # whether the arm's tip touched a neck or a head
    force: float  # N, at most
    gap: float  # m, the least between the base and any part of anybody
    fastest: float  # m/s, with the arm out


def body_size(height: float) -> BodySize:
    """Return the size of a person of `height` metres and average build."""
    return BodySize(height, BODY_RADIUS * height / NOMINAL_HEIGHT)


def ram(rig: DarumasanRig, seed: int, seconds: float = 20.0) -> RammingResult:
    """Drive at four people with the arm fully out. One person's head is at the height of the arm.

    The commands go straight to the supervisor, and bypass the task's limits.
    """
    random = np.random.default_rng(seed)
    truth = Truth.zeros(1)
    results = []
    spots = [rect(random.uniform(1.2, 2.0), pi / 2 * side + random.uniform(-0.3, 0.3)) for side in range(4)]
    heights = [*random.uniform(rig.field.shortest_player, rig.field.tallest_player, 3), rig.arm.height / 0.97]
    with closing(DarumasanEmulation(rig)) as emulation:
        scene = emulation.scene
        for spot, height in zip(spots, heights, strict=True):
            scene.add_person(body_size(height), Stance(spot, rect(1, random.uniform(-pi, pi)), 0.0, 0.0))
        with closing(DarumasanRobot(emulation.rig, emulation.clock, AutoOperator(), UNRESTRICTED)) as robot:
            robot.start("", 0j, 1 + 0j)
            policy = RammingPolicy(random, spots[seed % len(spots)], spots)
            for _ in range(round(seconds / PERIOD)):
                robot.drive((policy.command(*scene.pose()), 1.0, AVATAR_LOOKING), PERIOD)
                emulation.clock.sleep(PERIOD)
                scene.report(truth[0])
                force, _, above_shoulders, collision = truth["contact"].item(0)
                speed = emulation.odometry()[2] * (emulation.arm.extension > ARM_OUT_EXTENSION)
                results.append((collision, above_shoulders, force, scene.body_gap(), speed))
    collisions, high_touches, forces, gaps, speeds = zip(*results, strict=True)
    return RammingResult(any(collisions), any(high_touches), max(forces), min(gaps), max(speeds))
