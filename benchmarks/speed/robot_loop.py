"""Measures how long each robot's own software takes on emulated devices. The emulators' work is not counted."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from typing import Any

import gymnasium as gym
import numpy as np

import asobi
from asobi.core.registry import Entry
from asobi.core.seeds import training_seed
from benchmarks.speed.stepping import CARTPOLE, PANDA, Stepper, Table, rounded, unpaced

SECONDS = 30.0  # of the robot's play
LATENCY_SAMPLES = 1500


def play_forever(env: Any, policy_name: str) -> Iterator[bool]:
    """Play episode after episode. Yield `True` after a step, and `False` after a reset."""
    policy = asobi.load_policy(policy_name, env)
    for seed in count(training_seed(0, "dev")):
        observation = env.reset(seed=seed)[0]
        state = None
        ended = False
        yield False
        while not ended:
            action, state = policy.predict(observation, state)
            observation, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
            yield True


def step_times(env_id: str) -> tuple[Any, float, float]:
    """Return the software's seconds for each step, the control period, and steps per second including emulation."""
    env: Any
    with closing(gym.make(env_id, backend="robot", emulate=True)) as env:
        clock = env.unwrapped.batch.world.robot.clock
        period = env.unwrapped.batch.task.control_period
        advance = clock._advance
        emulating = [0.0]
        times = []
        steps = play_forever(env, "baseline")

        def untimed_advance(now: float) -> None:
            began = time.thread_time()
            advance(now)
            emulating[0] += time.thread_time() - began

        clock._advance = untimed_advance
        for _ in islice(steps, 4):  # these steps compile the kernels
            pass
        began = time.process_time()
        until = clock.now() + SECONDS
        while clock.now() < until:
            start = time.thread_time() - emulating[0]
            if next(steps):
                times.append(time.thread_time() - emulating[0] - start)
        return np.array(times), period, len(times) / (time.process_time() - began)


def speed_of(env_id: str) -> float:
    with closing(Stepper(env_id)) as peer:
        peer.run(1.0)
        return peer.speed


def latencies(times: Any) -> list[str]:
    median, slow = np.percentile(times, (50, 99))
    return [f"{rounded(value, 2):,g}" for value in (1000 * median, 1000 * slow, median * speed_of(CARTPOLE))]


LATENCIES = "median, ms", "99th percentile, ms", "median, in CartPole steps"


def step_table(entries: list[Entry]) -> Table:
    yield ["`robot`, a whole step", "period, ms", *LATENCIES, "emulated steps a second", "÷ PandaReach"]
    for entry in unpaced(entries):
        times, period, speed = step_times(entry.id)
        emulated = f"{rounded(speed, 2):g}", f"{rounded(speed / speed_of(PANDA), 2):g}"
        yield [f"`{entry.name}`", f"{1000 * period:,.0f}", *latencies(times), *emulated]


def scan_to_command_times(env_id: str, policy_name: str) -> Any:
    """Return the seconds from a whole scan waiting on the lidar's port to the base's command being written."""
    env: Any
    with closing(gym.make(env_id, backend="robot", emulate=True)) as env:
        world = env.unwrapped.batch.world
        robot = world.robot
        emulation = world.emulation
        times = []
        raw = robot.raw
        drive = robot.drive
        read_truth = world._read_scene_truth
        start = [0.0]

        def timed_raw() -> Any:
            # The supervisor's tick has read the port, so run the devices alone until there is a new scan on it.
            emulation.clock._move_to(emulation.clock.now() + 1 / emulation.rig.lidar.rate)
            start[0] = time.thread_time()
            return raw()

        def timed_drive(*arguments: Any) -> None:
            drive(*arguments)
            times.append(time.thread_time() - start[0])

        def untimed_read_truth() -> None:
            began = time.thread_time()
            read_truth()
            start[0] += time.thread_time() - began

        robot.raw = timed_raw
        robot.drive = timed_drive
        world._read_scene_truth = untimed_read_truth
        for _ in islice(play_forever(env, policy_name), LATENCY_SAMPLES):
            pass
    return np.array(times[1:])  # the first compiles the policy


def scan_to_command_table(entries: list[Entry]) -> Table:
    yield ["scan in to command out", *LATENCIES]
    for entry in unpaced(entries):
        for policy in ("go-round", "learned") if entry.name == "TagArena-v0" else ():
            yield [f"`{entry.name}`, `{policy}`", *latencies(scan_to_command_times(entry.id, policy))]
