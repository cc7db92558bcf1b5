"""Learning from a referee's answers, with the curve and the files that any training run leaves."""

import time
from pathlib import Path

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.seeds import practice_seed
from asobi.envs.task import HasLabels, HasPrivilegedObservations
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env, play_episodes
from asobi.evaluation.statistics import estimate
from asobi.policies.file import POLICY_FILE, write_policy
from asobi.train.algorithms.privileged_dagger import Understudy
from asobi.train.algorithms.supervised_learners import Chooser, Judge, Pupil
from asobi.train.checkpoint import CHECKPOINT_FILE, DIVERGED, Checkpoint, Curve, Progress, write_checkpoint
from asobi.train.recipes import SupervisedRecipe
from asobi.train.run import Run

TESTS = 40
TEST_EPISODES = 512


def pupil_for(env: GameVectorEnv, recipe: SupervisedRecipe, seed: int) -> Pupil:
    task = env.batch.task
    if isinstance(task, HasPrivilegedObservations):
        return Understudy(env, recipe, seed)
    if not isinstance(task, HasLabels):
        raise AsobiError(f"{env.batch.entry.name} has no referee's answers to learn from; use --algo ppo or sac")
    return Judge(env, recipe, seed) if task.action_layout.shape else Chooser(env, recipe, seed)


def supervise(
    run: Run, recipe: SupervisedRecipe, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None
) -> Curve:
    """Each point of the curve is a test of its own."""
    env, tests = (make_batch_env(run.env, size, "fast", run.options) for size in (recipe.envs, TEST_EPISODES))
    pupil = pupil_for(
        env, recipe, practice_seed(run.seed, f"train from {checkpoint.learner['steps'] if checkpoint else 0}")
    )
    curve = checkpoint.curve if checkpoint else []
    first_test = practice_seed(run.seed, "test")
    if checkpoint:
        pupil.restore(checkpoint.learner)
        write_policy(folder / POLICY_FILE, pupil.network(), env.batch, run.command, run.after(pupil.steps))
    started = time.monotonic() - (curve[-1]["seconds"] if curve else 0)
    while pupil.steps < recipe.steps:
        due = min(pupil.steps + recipe.steps / TESTS, recipe.steps)
        while pupil.steps < due:
            pupil.lesson()
        network = pupil.network()
        if not all(np.isfinite(array).all() for array in network.arrays.values()):
            raise AsobiError(DIVERGED)
        played = play_episodes(tests, network, range(first_test, first_test + TEST_EPISODES))
        means = {name: mean for name, values in played.items() if (mean := estimate(values).mean) is not None}
        del means["seed"]
        curve.append(means | {"steps": pupil.steps, "seconds": time.monotonic() - started})
        write_checkpoint(folder / CHECKPOINT_FILE, Checkpoint(run, pupil.state(), curve))
        write_policy(folder / POLICY_FILE, network, env.batch, run.command, run.after(pupil.steps))
        if progress:
            progress(pupil.steps, means["success"])
    return curve
