"""Stable-Baselines3 as its own docs use it, and then the model as a policy file that a robot can run.

python examples/plain_sb3.py [--env ENV] [--steps N] [--out DIR]
asobi rig new tag > tag.toml
asobi deploy tag.toml runs/sb3/policy.safetensors --emulate
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

import asobi

# One set of settings serves every environment.
SETTINGS: dict[str, Any] = {
    "learning_rate": LinearSchedule(1.2e-3, 0, 1),
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 5,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "policy_kwargs": {"log_std_init": -1.3, "activation_fn": torch.nn.ReLU},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="TagArena-v0")
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    arguments = parser.parse_args()
    model_file, statistics, policy = (arguments.out / n for n in ("model.zip", "statistics.pkl", "policy.safetensors"))
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists; remove it, or choose another")
    torch.set_num_threads(1)  # a second one only slows so small a network

    envs = VecNormalize(asobi.make_sb3_vec(arguments.env, num_envs=1024))
    model = PPO("MlpPolicy", envs, seed=0, **SETTINGS)
    model.learn(arguments.steps)
    arguments.out.mkdir(parents=True)
    model.save(model_file)
    envs.save(str(statistics))

    command = ["export", model_file, policy, "--env", arguments.env, "--vecnormalize", statistics]
    subprocess.run([sys.executable, "-m", "asobi", *command], check=True)
    print(f"success: {asobi.evaluate(arguments.env, policy).metrics['success'].mean:.1%}")


if __name__ == "__main__":
    main()
