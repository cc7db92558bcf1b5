"""Plays each policy against the measured balls that are kept for scoring, and times the planner.

python -m benchmarks.pingpong_returns DATA
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import asobi
from asobi.envs.pingpong.measured_balls import legal_mask
from asobi.evaluation.tables import markdown_table
from tests.support.pingpong_data import ace_balls, deepmind_balls, write_balls

ENV = "asobi/PingPong-v0"
POLICIES = ("planner", "tuned", "learned")
CONDITIONS: dict[str, dict[str, Any]] = {
    "": {},
    ", `contact_noise`": {"contact_noise": True},
    ", no spin estimated": {"estimate_spin": False},
}
MIN_EPISODES = 3000  # a small set is played several times, with other air, targets and noise


def cell(policy: str, balls: Path, count: int, options: dict[str, Any]) -> str:
    played = asobi.evaluate(ENV, policy, count * -(-MIN_EPISODES // count), balls=balls, **options).episodes
    return f"{100 * played['returned'].mean():.1f} %, {100 * np.nanmedian(played['landing_error']):.1f} cm"


def plan_times(episodes: int = 200) -> str:
    """Time `predict` for one environment in the steps in which a ball is due, in turn with a step of CartPole."""
    env: Any = gym.make(ENV)
    peer = gym.make("CartPole-v1")
    planner = asobi.load_policy("planner", env)
    due = env.unwrapped.batch.task.observation_layout.index("meeting.due")
    times = []
    for seed in range(episodes):
        (observation, _) = env.reset(seed=seed)
        ended = False
        _ = peer.reset(seed=seed)
        while not ended:
            start = time.perf_counter()
            action = planner.predict(observation, deterministic=True)[0]
            planned = time.perf_counter()
            fell = peer.step(0)[2]
            stepped = time.perf_counter()
            if observation[due]:
                times.append((planned - start, stepped - planned))
            if fell:
                peer.reset()
            observation, _, ended, _, _ = env.step(action)
    (median, peers), (slow, _) = 1e6 * np.percentile(times, (50, 99), axis=0)
    return f"A plan: {median:.0f} µs, or {median / peers:.1f} steps of CartPole; {slow:.0f} µs at the 99th percentile"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fitting", action="store_true", help="play the other halves, as is right while developing")
    data = parser.parse_args().data
    scoring = not parser.parse_args().fitting
    sets = {f"DeepMind's {kind}": deepmind_balls(data, kind, scoring) for kind in ("rallies", "serves")}
    rows = [["returned, median landing error", "legal balls", *POLICIES]]
    with tempfile.TemporaryDirectory() as folder:
        for name, states in (sets | {"Ace's players": ace_balls(data, scoring)}).items():
            balls = write_balls(Path(folder, "balls.csv"), states)
            count = int(legal_mask(states).sum())
            for words, options in CONDITIONS.items():
                cells = [cell(policy, balls, count, options) for policy in POLICIES]
                rows.append([name + words, "" if words else f"{count:,} of {len(states):,}", *cells])
    print(markdown_table(rows), plan_times(), sep="\n\n")


if __name__ == "__main__":
    main()
