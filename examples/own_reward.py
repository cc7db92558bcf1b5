"""A reward of your own, for a robot that spins less: `python examples/own_reward.py [--steps N]`.

The game's terms are reweighted by an option, and a wrapper adds a new one. It trains without that and with it.
`success` and the other metrics never depend on the reward, so the two can be compared.
"""

import argparse
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

import asobi

ENV = "Tag-v0"


class Calm(VecEnvWrapper):
    """Charges `weight` for each (rad/s)² of turning. The game's own terms and metrics are in `infos`."""

    def __init__(self, envs: VecEnv, weight: float) -> None:
        super().__init__(envs)
        self._weight = weight
        self._column = envs.get_attr("batch")[0].task.observation_layout.index("robot.turn_rate")
        self.turning: list[float] = []

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations: Any
        observations, rewards, dones, infos = self.venv.step_wait()
        turn_rates = observations[:, self._column].copy()
        for row in np.flatnonzero(dones):  # whose observation is already the next episode's
            turn_rates[row] = infos[row]["terminal_observation"][self._column]
        self.turning.append(np.abs(turn_rates).mean())
        return observations, rewards - self._weight * turn_rates**2, dones, infos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600_000)
    steps = parser.parse_args().steps
    torch.set_num_threads(1)  # a second one only slows so small a network

    for weight in (0.0, 0.02):
        envs = Calm(asobi.make_sb3_vec(ENV, num_envs=256, reward_weights={"approach": 0.3}), weight)
        model = PPO("MlpPolicy", envs, learning_rate=3e-3, n_steps=16, batch_size=1024, n_epochs=3, gamma=0.98, seed=0)
        success = asobi.evaluate(ENV, model.learn(steps), 200).metrics["success"].mean
        print(f"weight {weight}: success {success:.1%}, turning at {np.mean(envs.turning[-200:]):.2f} rad/s")


if __name__ == "__main__":
    main()
