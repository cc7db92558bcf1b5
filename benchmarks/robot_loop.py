"""How long the robot's own software takes, and how fast `bullet` steps.

    python benchmarks/robot_loop.py [--goalie]

The loop is timed from a whole scan waiting on the port to the base's command written to its port: reading and decoding,
odometry, finding and tracking people, the policy, the limits and the supervisor's guard. The emulators' work is left
out, and so is the time on the wires. Gymnasium's CartPole is timed after each row, as a measure of the machine.

With --goalie it times the goalie's whole step instead: the frame, the bus's packets, the policy and the supervisor.
"""

import argparse
import os
import time
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from speed import PEER, timer

import asobi
from asobi.core.seeds import practice_seed
from asobi.train.tables import markdown_table

STEPS = 1500
ENV_IDS = ("asobi/Tag-v0", "asobi/TagArena-v0")


def play(env: Any, policy: asobi.Policy, steps: int) -> None:
    observation, state = env.reset(seed=0)[0], None
    for _ in range(steps):
        action, state = policy.predict(observation, state)
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation, state = env.reset()[0], None


def loop_times(env_id: str, policy_name: str) -> Any:
    """Seconds for each step."""
    with closing(gym.make(env_id, backend="robot", emulate=True)) as env:
        world: Any = env.unwrapped.batch.world  # type: ignore[attr-defined]
        robot, emulation, times = world.robot, world.emulation, []
        raw, drive, referee, start = robot.raw, robot.drive, world._referee, [0.0]

        def timed_raw() -> Any:
            # The supervisor's tick has read the port, so run the devices alone until there is a new scan on it.
            emulation.clock._move_to(emulation.clock.now() + 1 / emulation.rig.lidar.rate)
            start[0] = time.perf_counter()
            return raw()

        def timed_drive(*arguments: Any) -> None:
            drive(*arguments)
            times.append(time.perf_counter() - start[0])

        def untimed_referee() -> None:
            began = time.perf_counter()
            referee()
            start[0] += time.perf_counter() - began

        robot.raw, robot.drive, world._referee = timed_raw, timed_drive, untimed_referee
        play(env, asobi.load_policy(policy_name, env), STEPS)
    return np.array(times[1:])  # the first compiles the policy


def goalie_times(env_id: str, shots: int = 6) -> Any:
    """Seconds of the processor for each step."""
    with closing(gym.make(env_id, backend="robot", emulate=True)) as env:
        clock: Any = env.unwrapped.batch.world.robot.clock  # type: ignore[attr-defined]
        policy, advance, emulating, times = asobi.load_policy("baseline", env), clock._advance, [0.0], []

        def untimed_advance(now: float) -> None:
            began = time.process_time()
            advance(now)
            emulating[0] += time.process_time() - began

        clock._advance = untimed_advance
        for shot in range(shots):
            observation, state, ended = env.reset(seed=practice_seed(0, "dev") + shot)[0], None, False
            while not ended:
                start = time.process_time() - emulating[0]
                action, state = policy.predict(observation, state)
                observation, _, ended, _, _ = env.step(action)
                times.append(time.process_time() - emulating[0] - start)
    return np.array(times[1:])


def steps_a_second(env_id: str) -> float:
    with closing(gym.make(env_id, backend="bullet")) as env:
        policy = asobi.load_policy("learned", env)
        play(env, policy, 10)
        start = time.perf_counter()
        play(env, policy, 2 * STEPS)
        return 2 * STEPS / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goalie", action="store_true")
    if parser.parse_args().goalie:
        rows = [["the goalie's step", "median", "99th percentile"]]
        for env_id in ("asobi/Goalie-v0", "asobi/GoalieDive-v0"):
            rows.append([env_id, *(f"{1000 * one:.1f} ms" for one in np.percentile(goalie_times(env_id), (50, 99)))])
        print(markdown_table(rows))
        return
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peer = timer(PEER, None, {})
    rows = [["scan in to command out", "median", "99th percentile", "median, in CartPole steps"]]
    for env_id in ENV_IDS:
        for policy in ("go-round", "learned"):
            median, worst = np.percentile(loop_times(env_id, policy), (50, 99))
            cells = [f"{1000 * median:.2f} ms", f"{1000 * worst:.2f} ms", f"{median * peer():.0f}"]
            rows.append([f"{env_id}, {policy}", *cells])
    print(markdown_table(rows), end="\n\n")
    rows = [["`bullet`, with resets and `learned`", "steps a second", "ratio to CartPole"]]
    for env_id in ENV_IDS:
        speed = steps_a_second(env_id)
        rows.append([env_id, f"{speed:.0f}", f"{speed / peer():.4f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
