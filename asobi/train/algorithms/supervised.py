"""The training loop of `--algo supervised`, which learns from what the simulator knows and not from reward."""

import time
from pathlib import Path

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.seeds import training_seed
from asobi.envs.task import HasLabels, HasPrivilegedObservations
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env, play_episodes
from asobi.evaluation.statistics import estimate_mean
from asobi.policies.file import POLICY_FILE, write_policy
from asobi.train.algorithms.privileged_dagger import PrivilegedDagger
from asobi.train.algorithms.supervised_learners import OptimalStopping, SlotClassifier, SupervisedLearner
from asobi.train.checkpoint import CHECKPOINT_FILE, DIVERGED, Checkpoint, Curve, Progress, write_checkpoint
from asobi.train.recipes import SupervisedRecipe
from asobi.train.run import Run

CURVE_POINTS = 40
VALIDATION_EPISODES = 512


def make_learner(env: GameVectorEnv, recipe: SupervisedRecipe, seed: int) -> SupervisedLearner:
    """The learner that suits what the task can tell, and its kind of action."""
    task = env.batch.task
    continuous = bool(task.action_layout.shape)
    if isinstance(task, HasPrivilegedObservations):
        return PrivilegedDagger(env, task, recipe, seed)
    if not isinstance(task, HasLabels):
        raise AsobiError(f"{env.batch.entry.name} has no labels to learn from; use --algo ppo or sac")
    if continuous:
        return SlotClassifier(env, task, recipe, seed)
    return OptimalStopping(env, task, recipe, seed)


def train_supervised(
    run: Run, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None, device: str
) -> Curve:
    """The `Trainer` of `supervised`. For each point of the curve, it evaluates the policy on the same 512 episodes."""
    recipe = run.recipe
    assert isinstance(recipe, SupervisedRecipe)
    if device != "cpu":
        raise AsobiError("--device is for ppo and sac")
    env = make_batch_env(run.env, recipe.envs, "fast", run.options)
    validation_env = make_batch_env(run.env, VALIDATION_EPISODES, "fast", run.options)
    first_seed = training_seed(run.seed, "test")
    validation_seeds = range(first_seed, first_seed + VALIDATION_EPISODES)
    steps_taken = checkpoint.learner["steps"] if checkpoint else 0
    learner = make_learner(env, recipe, training_seed(run.seed, f"train from {steps_taken}"))
    curve = checkpoint.curve if checkpoint else []
    if checkpoint:
        learner.restore(checkpoint.learner)
        write_policy(folder / POLICY_FILE, learner.network(), env.batch, run.command, run.summary(learner.steps))
    started_at = time.monotonic() - (curve[-1]["seconds"] if curve else 0)
    while learner.steps < recipe.steps:
        next_point = min(learner.steps + recipe.steps / CURVE_POINTS, recipe.steps)
        while learner.steps < next_point:
            learner.train_round()
        network = learner.network()
        if not all(np.isfinite(array).all() for array in network.arrays.values()):
            raise AsobiError(DIVERGED)
        episodes = play_episodes(validation_env, network, validation_seeds)
        estimates = {name: estimate_mean(values).mean for name, values in episodes.items() if name != "seed"}
        means = {name: mean for name, mean in estimates.items() if mean is not None}
        curve.append(means | {"steps": learner.steps, "seconds": time.monotonic() - started_at})
        write_checkpoint(folder / CHECKPOINT_FILE, Checkpoint(run, learner.state(), curve))
        write_policy(folder / POLICY_FILE, network, env.batch, run.command, run.summary(learner.steps))
        if progress:
            progress(learner.steps, means["success"])
    return curve
