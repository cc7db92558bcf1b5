"""Measures our PPO's speed beside Stable-Baselines3's, and the shortest training that passes `tuned`."""

import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import asobi
from asobi.core.registry import Entry, find_entry
from asobi.core.threads import available_threads
from asobi.train.algorithms.networks import ACTIVATIONS
from asobi.train.algorithms.ppo import LOG_STD, Ppo, make_envs
from asobi.train.recipes import PpoRecipe
from asobi.train.run import Run
from benchmarks import reference
from benchmarks.speed.stepping import Table, rounded

ARENA = "TagArena-v0"
ROUNDS = 5
ROLLOUTS = 8  # in each round
QUICK_STEPS = 2_000_000


def _sb3_ppo(recipe: PpoRecipe) -> PPO:
    return PPO(
        "MlpPolicy",
        VecNormalize(asobi.make_sb3_vec(ARENA, recipe.envs), norm_reward=False),
        n_steps=recipe.rollout,
        batch_size=recipe.batch_size,
        n_epochs=recipe.epochs,
        policy_kwargs={"net_arch": list(recipe.network), "activation_fn": ACTIVATIONS[recipe.activation]},
        device="cpu",
    )


def trainer_table(entries: list[Entry]) -> Table:
    """Yield each trainer's speed by the wall clock, with the arena's recipe. They take turns."""
    yield [f"PPO in `{ARENA}`", "steps a second", "ours ÷ this"]
    if find_entry(ARENA) not in entries:
        return
    recipe = Run.plan(ARENA).recipe
    assert isinstance(recipe, PpoRecipe)
    steps = ROLLOUTS * recipe.rollout * recipe.envs
    ours = Ppo(make_envs(ARENA, {}, recipe.envs), recipe, 0, LOG_STD)
    theirs = _sb3_ppo(recipe)

    def train_ours() -> None:
        for _ in range(ROLLOUTS):
            ours.update(ours.play(), 1.0)

    def train_theirs() -> None:
        theirs.learn(steps, reset_num_timesteps=False)

    cores = available_threads()
    trainers = {
        "ours": (train_ours, max(cores // 2, 1)),
        "Stable-Baselines3, torch on one thread": (train_theirs, 1),
        "Stable-Baselines3, torch on every core": (train_theirs, cores),
    }
    seconds = dict.fromkeys(trainers, 0.0)
    for round_number in range(ROUNDS + 1):
        for name, (train, torch_threads) in trainers.items():
            torch.set_num_threads(torch_threads)
            start = time.monotonic()
            train()
            if round_number:  # the first is a warm-up
                seconds[name] += time.monotonic() - start
    for name, taken in seconds.items():
        yield [name, f"{rounded(ROUNDS * steps / taken):,.0f}", f"{taken / seconds['ours']:.1f}"]


def quick_table(entries: list[Entry]) -> Table:
    yield [f"`{ARENA}`", "seconds", "success"]
    arena = find_entry(ARENA)
    if arena not in entries:
        return
    yield ["`tuned`", "", f"{100 * reference.means(arena, 'tuned')['success']:.1f} %"]
    for seed in reference.SEEDS:
        run = reference.train(arena, seed, "--steps", str(QUICK_STEPS), threads=available_threads())
        yield [f"seed {seed}", f"{run['seconds']}", f"{100 * run['success']:.1f} %"]
