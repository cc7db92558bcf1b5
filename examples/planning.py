"""Planning with saved states, by the cross-entropy method: `python examples/planning.py [--episodes N] [--seed N]`.

Before each move, the episode's state is copied into a whole batch, in which each environment tries a plan of its own.

The planner knows what no robot would. The state holds where everybody really is, also behind the robot, what each
player means to do, this episode's motors, and the random streams. So it sees the very future that will happen. Its
result shows what the game allows, and does not compare with a policy's.
"""

import argparse
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import asobi

ENV = "asobi/TagArena-v0"
PLANS = 128  # that are tried at once
ELITES = 12  # the best plans, to which the next ones are fitted
ITERATIONS = 2
MOVES = 9  # in a plan
HOLD = 4  # steps for which each move is held
FIRST_STD = 0.8
DISCOUNT = 0.99  # so that a plan does not put its touch off for ever

Plan = NDArray[np.float64]


class Planner:
    def __init__(self, seed: int) -> None:
        self._envs: Any = gym.make_vec(ENV, PLANS)
        self._random = np.random.default_rng(seed)
        self._best: Plan = np.zeros((MOVES, 2))

    def next_move(self, state: Any) -> Plan:
        """Improve what is left of the last plan, and return its first move."""
        mean = self._best
        std = np.full_like(mean, FIRST_STD)
        for _ in range(ITERATIONS):
            plans = self._random.normal(mean, std, (PLANS, MOVES, 2)).clip(-1, 1)
            plans[0] = self._best
            elites = plans[np.argsort(-self._returns(state, plans))[:ELITES]]
            self._best = elites[0]
            mean = elites.mean(axis=0)
            std = elites.std(axis=0)
        move: Plan = self._best[0]
        self._best = np.vstack([self._best[1:], self._best[-1]])
        return move

    def _returns(self, state: Any, plans: Plan) -> NDArray[np.float64]:
        """Each plan's discounted reward, minus its cost."""
        self._envs.set_state(state)
        returns = np.zeros(PLANS)
        playing = np.ones(PLANS, bool)
        for step in range(MOVES * HOLD):
            _, rewards, terminated, truncated, info = self._envs.step(plans[:, step // HOLD])
            returns += DISCOUNT**step * playing * (rewards - info.get("cost", 0))
            playing &= ~(terminated | truncated)
        return returns


def succeeds(env: Any, seed: int) -> bool:
    planner = Planner(seed)
    env.reset(seed=seed)
    while True:
        move = planner.next_move(env.unwrapped.get_state())
        for _ in range(HOLD):
            _, _, terminated, truncated, info = env.step(move)
            if terminated or truncated:
                return bool(info["success"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tuned = asobi.evaluate(ENV, "tuned", arguments.episodes, seed=arguments.seed).episodes
    env = gym.make(ENV)
    planned = [succeeds(env, seed) for seed in tuned["seed"].tolist()]
    print(f"success on the same episodes: planner {np.mean(planned):.1%}, tuned {tuned['success'].mean():.1%}")


if __name__ == "__main__":
    main()
