"""Simulates the goalie's dives with no ball, the two falls that its paper compares them with, and getting up."""

from contextlib import closing, suppress
from math import cos, pi, sin, sqrt
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.integrate import solve_ivp

import asobi
from asobi.core.seeds import evaluation_seeds
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.engine import Engine
from asobi.envs.goalie.get_up import LIMP_TIME, get_up, go_limp, is_standing
from asobi.envs.goalie.motion_table import make_motions, play_moves, scenarios_without_shot
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.state import HEAD, LEFT, RIGHT, TICK
from asobi.evaluation.evaluate import make_batch_env, play_episodes
from asobi.physics.vectors import GRAVITY
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframes

ENV = "asobi/GoalieDive-v0"
NEWEST_ENV = "asobi/GoalieDive-v1"
ENGINES: dict[str, type[Engine]] = {"MuJoCo": MujocoEngine, "PyBullet": BulletEngine}
HEIGHT = 0.6  # m, from the paper
LEAN = 0.1  # rad, from the paper
SPRING = 12.8  # N, from the paper
TICKS = 180
Curve = tuple[Any, Any]  # times in seconds, and heights in metres


def pendulum(lean: float) -> Curve:
    """Return the times and heights of an inverted pendulum that falls from `lean` rad: the paper's equations 1 to 4."""

    def lands(_: float, state: Any) -> Any:
        return state[0]

    lands.terminal = True  # type: ignore[attr-defined]
    swing = solve_ivp(
        lambda _, state: (state[1], -GRAVITY / HEIGHT * cos(state[0])),
        (0, 5),
        (pi / 2 - lean, 0),
        events=lands,
        max_step=0.005,
    )
    return swing.t, [HEIGHT * sin(angle) for angle in swing.y[0]]


def free_fall() -> Curve:
    """Return the times and heights of a free fall from `HEIGHT`."""
    times = np.linspace(0, sqrt(2 * HEIGHT / GRAVITY))
    return times, HEIGHT - GRAVITY * times**2 / 2


def dives(rig: GoalieRig, keyframes: Keyframes, engine: type[Engine], robots: int) -> tuple[Any, Curve]:
    """Dive to both sides with each of `robots` randomised robots.

    Returns a `Fall` for each robot and side, and the height of the top of the first robot's head until it lands.
    """
    env: Any = gym.make_vec(ENV, robots, rig=rig)
    env.reset(seed=evaluation_seeds(0, robots).start)
    motion_table = env.batch.task.motion_table
    scenarios = scenarios_without_shot(rig, 2 * robots)
    scenarios["randomization"] = env.batch.task.scenarios["randomization"].repeat(2)
    scene = motion_table.scene(engine, 2 * robots)
    motions = make_motions(keyframes, motion_table.body)
    scene.reset(np.arange(2 * robots), scenarios)
    head = np.equal(scene.body.shape_parts(), HEAD)
    crown = np.argsort(scene.posed_body(0).boxes()[head][..., 2].ravel())[-4:]
    heights = []
    for _ in range(TICKS):
        if not scene.truth["fall"]["landing_time"][0]:
            heights.append(scene.posed_body(0).boxes()[head][..., 2].ravel()[crown].mean())
        play_moves(scene, motions, [LEFT, RIGHT] * robots, 1)
    scene.engine.close()
    scene.truth["fall"]["landing_time"][scene.truth["fall"]["landing_time"] == 0] = np.inf
    return scene.truth["fall"].reshape(robots, 2), (TICK * np.arange(len(heights)), heights)


def get_up_after_dives(policy: str, backend: str, seeds: range, **options: Any) -> Array:
    """Play shots in `fast` or `bullet`. Return the seconds in which each robot that dived got up, or infinity."""
    with closing(make_batch_env(NEWEST_ENV, len(seeds), backend, options)) as env:
        play_episodes(env, asobi.load_policy(policy, env), seeds)
        batch: Any = env.batch
        scene = batch.world.scene
        dived = scene.truth["fall"]["side"] != 0
        go_limp(scene)
        return np.asarray(get_up(scene, batch.task.motion_table, batch.task.motion_table.keyframes)[dived])


class _NeedsHelpError(Exception):
    """The robot asks the operator to stand it up."""


def get_up_on_emulated_robot(policy: str, seeds: range, **options: Any) -> Array:
    """The same through the emulated bus. The time is from the operator's word until the robot is in its halt pose."""

    def give_up() -> None:
        raise _NeedsHelpError

    seconds = []
    with closing(make_batch_env(NEWEST_ENV, 1, "robot", {"emulate": True, **options})) as env:
        batch: Any = env.batch
        robot = batch.world.robot
        scene = batch.world.emulation.simulated_robot.scene
        for seed in seeds:
            play_episodes(env, asobi.load_policy(policy, env), range(seed, seed + 1))
            if not scene.truth["fall"]["side"][0]:
                continue
            robot.clock.sleep(LIMP_TIME)
            start = robot.clock.now()
            with suppress(_NeedsHelpError):
                robot.get_ready(give_up)
            seconds.append(robot.clock.now() - start if is_standing(scene, batch.task.motion_table)[0] else np.inf)
    return np.array(seconds)
