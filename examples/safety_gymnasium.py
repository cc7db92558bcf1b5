"""Safety-Gymnasium's step of six values, which its trainers expect: `python examples/safety_gymnasium.py`.

    observation, reward, cost, terminated, truncated, info = env.step(action)

asobi's own step is Gymnasium's, with the cost in `info`. `asobi train --param cost_limit=X` needs no wrapper.
"""

from typing import Any

import gymnasium as gym

import asobi

EPISODES = 100


class SixValueStep(gym.Wrapper[Any, Any, Any, Any]):
    """Put this outside every other wrapper, since those expect five values."""

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, info["cost"], terminated, truncated, info


def main() -> None:
    env = SixValueStep(gym.make("asobi/TagArena-v0"))
    for name in ("baseline", "learned"):
        policy = asobi.load_policy(name, env)
        total_reward = 0.0
        total_cost = 0.0
        for seed in range(EPISODES):
            observation, _ = env.reset(seed=seed)
            state = None
            terminated = truncated = False
            while not (terminated or truncated):
                action, state = policy.predict(observation, state)
                observation, reward, cost, terminated, truncated, _ = env.step(action)
                total_reward += reward
                total_cost += cost
        print(f"{name}: return {total_reward / EPISODES:.2f}, cost {total_cost / EPISODES:.3f}")


if __name__ == "__main__":
    main()
