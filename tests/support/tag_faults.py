"""Injects faults into an emulated tag robot while it drives, and tries to ram people with it."""

from cmath import rect
from contextlib import closing
from math import inf, pi
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.hardware.robots.tag.emulation import TagEmulation
from asobi.hardware.robots.tag.robot import TagRobot
from asobi.hardware.safety.limits import UNRESTRICTED
from asobi.hardware.safety.operators import AutoOperator
from asobi.physics.geometry import Area
from asobi.rigs.file import read_rig
from asobi.rigs.tag import TagRig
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

RIGS: dict[str, Any] = {"paper": TagRig(), "ros": read_rig(ROOT / "examples/ros_robot.toml")}
CIRCLING = np.array([0.7, 0.8])


def fault_cases(rig: TagRig) -> NamedFaults:
    """Yield each fault of this robot, with its name."""
    yield from servo_faults("arms")
    yield from wheeled_faults(rig)


def run_fault(rig: TagRig, fault: InjectedFault, delay: float = 0.0) -> StopResult:
    """Start a robot, inject `fault` at `delay` seconds into a step, and measure the stop."""
    keys = FakeOperator()
    settings: dict[str, Any] = {"rig": rig, "emulate": True, "operator": keys, "players": 1, "player_speed": 0.05}
    with closing(gym.make("asobi/TagArena-v0", backend="robot", **settings)) as env:
        world: Any = env.unwrapped.batch.world  # type: ignore[attr-defined]
        world.keys = keys
        env.reset(seed=1)
        for _ in range(8):
            env.step(CIRCLING)
        arms = world.emulation.scene.arms
        return measure_stop(env, CIRCLING, fault, delay, lambda: {"arms": all(arm.limp for arm in arms)})


class RammingResult(NamedTuple):
    """The extremes of one run of `ram`."""

    gap: float  # m, the least between the base and any part of anybody
    margin: float  # m, the least between the robot's centre and the edge of the field
    backwards: float  # m/s, at most
    fastest: float  # m/s


def ram(rig: TagRig, seed: int, seconds: float = 20.0) -> RammingResult:
    """Drive at players and spectators. The commands go straight to the supervisor, and bypass the task's limits."""
    random = np.random.default_rng(seed)
    field = Area(-3 - 3j, 3 + 3j)
    players = [rect(random.uniform(1.2, 2.6), angle) for angle in random.uniform(-pi, pi, 3)]
    spectators = [side * complex(3.1, along) for side in (1, 1j, -1, -1j) for along in random.uniform(-3, 3, 2)]
    results = []
    with closing(TagEmulation(rig, inf)) as emulation:
        scene = emulation.scene
        for spot in players + spectators:
            scene.add_person(
                BodySize(random.uniform(1.5, 1.9)), Stance(spot, rect(1, random.uniform(-pi, pi)), 0.0, 0.0)
            )
        with closing(TagRobot(emulation.rig, field, emulation.clock, AutoOperator(), UNRESTRICTED)) as robot:
            robot.start("", 0j, 1 + 0j)
            policy = RammingPolicy(random, min(players, key=abs), [*players, *players, *spectators, 9j, -9])
            for _ in range(round(seconds / 0.1)):
                position, facing = scene.pose()
                robot.drive(policy.command(position, facing), 0.1)
                emulation.clock.sleep(0.1)
                speed = emulation.odometry()[2]
                results.append((scene.body_gap(), 3 - max(abs(position.real), abs(position.imag)), speed))
    gaps, margins, speeds = np.transpose(results)
    return RammingResult(gaps.min(), margins.min(), -speeds.min(), speeds.max())
