"""The training loop of PPO and SAC, which Stable-Baselines3 runs."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from asobi.core.errors import AsobiError
from asobi.core.seeds import training_seed
from asobi.envs.batch import Batch
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import POLICY_FILE, write_policy
from asobi.policies.loading import load_policy
from asobi.train.algorithms import imitation
from asobi.train.algorithms.sb3_learner import Learner
from asobi.train.checkpoint import CHECKPOINT_FILE, DIVERGED, Checkpoint, Curve, Progress, write_checkpoint
from asobi.train.learning_curve import TensorBoardWriter
from asobi.train.recipes import RewardRecipe
from asobi.train.run import Run
from asobi.train.sb3_vec_env import TrainingVecEnv

NEVER = 2**62  # the interval of SB3's own logging, since the callback logs at each point of the curve instead
CURVE_POINTS = 100
MIN_EPISODES = 50  # that each point of the curve is the mean of
CHECKPOINT_INTERVAL = 20.0  # s
# After imitation, the actor is frozen while the critic catches up: for this share of the run, up to so many steps.
WARM_UP_SHARE = 0.05
MAX_WARM_UP_STEPS = 300_000


def train_sb3(run: Run, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None) -> Curve:
    """The `Trainer` of PPO and SAC. A new run with `init` starts by imitating that policy."""
    recipe = run.recipe
    assert isinstance(recipe, RewardRecipe)
    env = make_batch_env(run.env, recipe.envs, "fast", run.options)
    teacher = load_policy(run.init, env) if run.init and not checkpoint else None
    steps_taken = checkpoint.learner["steps"] if checkpoint else 0
    seed = training_seed(run.seed, f"train from {steps_taken}")
    learner = Learner(TrainingVecEnv(env), recipe, seed % 2**32, imitates=run.init is not None)
    learner.env.seed(seed)
    callback = _TrainingCallback(learner, env.batch, run, folder, checkpoint.curve if checkpoint else [], progress)
    if checkpoint:
        learner.restore(checkpoint.learner)
    elif teacher:
        imitation_env = make_batch_env(run.env, imitation.ENVS, "fast", run.options)
        imitation.imitate(learner, teacher, imitation_env, training_seed(run.seed, "imitate"))
    # An imitated actor was fitted to one normalisation of the observations, so that must not change.
    learner.env.training = run.init is None
    logger = Logger(None, [TensorBoardWriter(folder / "tensorboard")])
    learner.model.set_logger(logger)
    try:
        if steps_taken < recipe.steps:
            learner.model.learn(recipe.steps - steps_taken, callback, log_interval=NEVER, reset_num_timesteps=False)
    except KeyboardInterrupt:
        callback.save()
        raise
    finally:
        logger.close()
    callback.add_curve_point()
    callback.save()
    return callback.curve


class _TrainingCallback(BaseCallback):
    """Keeps the learning curve, the logs and the files up to date between updates, and ends the critic's warm-up."""

    def __init__(
        self, learner: Learner, batch: Batch, run: Run, folder: Path, curve: Curve, progress: Progress | None
    ) -> None:
        super().__init__()
        self.curve = curve
        self._learner = learner
        self._batch = batch
        self._run = run
        self._folder = folder
        self._progress = progress
        self._recent_episodes: dict[str, list[float]] = defaultdict(list)
        """The return and each metric of the episodes that have ended since the curve's last point."""
        self._started_at = time.monotonic() - (curve[-1]["seconds"] if curve else 0)
        self._saved_at = -np.inf

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]):
            info = self.locals["infos"][row]
            self._recent_episodes["return"].append(info["episode"]["r"])
            for name in self._batch.metric_names:
                if name in info:
                    self._recent_episodes[name].append(info[name])
        return True

    def _on_rollout_start(self) -> None:
        self._check_finite()
        steps = self.model.num_timesteps
        total_steps = self._learner.recipe.steps
        warming_up = self._run.init is not None and steps < min(WARM_UP_SHARE * total_steps, MAX_WARM_UP_STEPS)
        self._learner.actor.requires_grad_(not warming_up)
        next_point = (self.curve[-1]["steps"] if self.curve else 0) + total_steps / CURVE_POINTS
        if steps >= next_point and len(self._recent_episodes["return"]) >= MIN_EPISODES:
            self.add_curve_point()
            for name, value in self.curve[-1].items():
                self.logger.record(f"time/{name}" if name in ("steps", "seconds") else f"episode/{name}", value)
            self.logger.dump(steps)
        if time.monotonic() > self._saved_at + CHECKPOINT_INTERVAL:
            self.save()
        if self._progress:
            self._progress(steps, self.curve[-1]["success"] if self.curve else None)

    def add_curve_point(self) -> None:
        """Add the means of the recent episodes to the curve, if any episode has ended since its last point."""
        if self._recent_episodes["return"]:
            means = {name: float(np.mean(values)) for name, values in self._recent_episodes.items()}
            seconds = time.monotonic() - self._started_at
            self.curve.append({"steps": self._learner.model.num_timesteps, "seconds": seconds, **means})
            self._recent_episodes.clear()

    def _check_finite(self) -> None:
        if not all(weights.isfinite().all() for weights in self._learner.actor[-1].parameters()):
            raise AsobiError(DIVERGED)

    def save(self) -> None:
        """Write the checkpoint and the policy file, unless training has diverged."""
        self._check_finite()
        write_checkpoint(self._folder / CHECKPOINT_FILE, Checkpoint(self._run, self._learner.state(), self.curve))
        summary = self._run.summary(self._learner.model.num_timesteps)
        write_policy(self._folder / POLICY_FILE, self._learner.network(), self._batch, self._run.command, summary)
        self._saved_at = time.monotonic()
