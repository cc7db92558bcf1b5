"""PPO (Schulman et al., 2017) in one file, on the vector environment: `python examples/ppo.py [ENV] [--steps N]`.

It is a start for an algorithm of your own. Whatever has `predict` can be given to `asobi.evaluate`. To enter the
agent that it saves in the benchmark: `asobi bench TagArena-v0 --policy ppo=examples.ppo:load`.
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers.utils import RunningMeanStd
from torch import Tensor, nn

import asobi

ENVS = 256
ROLLOUT = 16
EPOCHS = 2
BATCH = 1024
LEARNING_RATE = 3e-3
GAMMA = 0.98
LAMBDA = 0.9
CLIP = 0.2
SAVED = Path("runs/ppo-example.pt")


def layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


class Agent(nn.Module):
    def __init__(self, observed: int, actions: int) -> None:
        super().__init__()
        self.actor = layers(observed, actions)
        self.critic = layers(observed, 1)
        self.log_std = nn.Parameter(torch.full((actions,), -0.5))
        self.seen: Any = RunningMeanStd(shape=(observed,))  # type: ignore[no-untyped-call]

    def normalised(self, observations: Any) -> Tensor:
        return torch.tensor((observations - self.seen.mean) / np.sqrt(self.seen.var + 1e-8)).float().clamp(-10, 10)

    def value(self, inputs: Tensor) -> Any:
        return self.critic(inputs).squeeze(-1)

    def choices(self, inputs: Tensor) -> Any:
        return torch.distributions.Normal(self.actor(inputs), self.log_std.exp(), validate_args=False)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> Any:
        return self.actor(self.normalised(observation)).clamp(-1, 1).detach().numpy(), None


def load(env: Any) -> Agent:
    agent = Agent(*env.observation_space.shape, *env.action_space.shape)
    saved = torch.load(SAVED)
    agent.seen.mean = saved.pop("mean").numpy()
    agent.seen.var = saved.pop("var").numpy()
    agent.load_state_dict(saved)
    return agent


@torch.no_grad()
def play(agent: Agent, envs: Any, observations: Any) -> tuple[Any, list[Tensor]]:
    """The next observations; and the rollout's inputs, actions, log-probabilities, advantages and returns."""
    steps = []
    for _ in range(ROLLOUT):
        agent.seen.update(observations)
        inputs = agent.normalised(observations)
        actions = (choices := agent.choices(inputs)).sample()
        observations, rewards, terminated, truncated, info = envs.step(actions.clamp(-1, 1).numpy())
        # An episode that only ran out of time would have gone on, so its last observation keeps its value.
        following = observations.copy()
        ended = terminated | truncated
        for row in np.flatnonzero(ended):
            following[row] = info["final_obs"][row]
        values = agent.value(inputs)
        ahead = agent.value(agent.normalised(following)) * torch.tensor(~terminated)
        errors = torch.tensor(rewards).float() + GAMMA * ahead - values
        steps.append((inputs, actions, choices.log_prob(actions).sum(-1), values, errors, torch.tensor(~ended)))
    inputs, actions, likelihoods, values, advantages, going_on = map(torch.stack, zip(*steps, strict=True))
    for step in reversed(range(ROLLOUT - 1)):
        advantages[step] += GAMMA * LAMBDA * going_on[step] * advantages[step + 1]
    return observations, [one.flatten(0, 1) for one in (inputs, actions, likelihoods, advantages, values + advantages)]


def learn(agent: Agent, optimiser: torch.optim.Optimizer, rollout: list[Tensor]) -> None:
    for _ in range(EPOCHS):
        for rows in torch.randperm(ENVS * ROLLOUT).chunk(ENVS * ROLLOUT // BATCH):
            inputs, actions, likelihoods, advantages, returns = (one[rows] for one in rollout)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (agent.choices(inputs).log_prob(actions).sum(-1) - likelihoods).exp()
            gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
            optimiser.zero_grad()
            (0.5 * (agent.value(inputs) - returns).square().mean() - gain).backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="TagArena-v0", help="one with continuous actions")
    parser.add_argument("--steps", type=int, default=2_000_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # a second one only slows so small a network
    torch.manual_seed(0)

    envs: Any = gym.make_vec(f"asobi/{arguments.env}", ENVS, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
    agent = Agent(*envs.single_observation_space.shape, *envs.single_action_space.shape)
    optimiser = torch.optim.Adam(agent.parameters(), eps=1e-5, fused=True)
    print(f"success before: {asobi.evaluate(arguments.env, agent, 500).metrics['success'].mean:.1%}")
    observations, _ = envs.reset(seed=0)
    for done in range(0, arguments.steps, ENVS * ROLLOUT):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / arguments.steps)
        observations, rollout = play(agent, envs, observations)
        learn(agent, optimiser, rollout)
    SAVED.parent.mkdir(exist_ok=True)
    torch.save(agent.state_dict() | {"mean": torch.tensor(agent.seen.mean), "var": torch.tensor(agent.seen.var)}, SAVED)
    print(f"success after: {asobi.evaluate(arguments.env, agent, 500).metrics['success'].mean:.1%}")


if __name__ == "__main__":
    main()
