"""Training a policy into a folder, in a way that survives a kill."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from asobi.core.errors import AsobiError
from asobi.core.files import check_new
from asobi.core.registry import GeneratedFile, find_entry
from asobi.core.seeds import practice_seed
from asobi.envs.input_files import input_files, write_input_files
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.file import POLICY_FILE, write_policy
from asobi.policies.loading import load_policy
from asobi.train.algorithms import imitation
from asobi.train.algorithms.sb3_learner import Learner
from asobi.train.algorithms.supervised import supervise
from asobi.train.checkpoint import (
    CHECKPOINT_FILE,
    DIVERGED,
    Checkpoint,
    Curve,
    Progress,
    read_checkpoint,
    write_checkpoint,
)
from asobi.train.learning_curve import CURVE_FILES, EventLog, write_curve
from asobi.train.recipes import RewardRecipe, SupervisedRecipe
from asobi.train.run import Run
from asobi.train.sb3_vec_env import TrainingVecEnv

NEVER = 2**62  # as the interval of SB3's own logging, which the curve's points replace
CURVE_POINTS = 100
MIN_EPISODES = 50  # behind each point of the curve
CHECKPOINT_INTERVAL = 20.0  # s
WARM_UP_SHARE = 0.05  # of the steps, during which an imitated actor is held still while its critic catches up ...
MAX_WARM_UP = 300_000  # ... up to this many


def prepare(
    folder: Path,
    env_id: str,
    algo: str | None,
    seed: int | None,
    init: str | None,
    parameters: dict[str, Any],
    options: dict[str, Any],
    *,
    resume: bool,
) -> Run:
    """The run to carry out in `folder`: a new one, or with `resume` the one that is there, which may be lengthened."""
    if not (folder / CHECKPOINT_FILE).exists():
        check_holds_no_results(folder)
        return Run.plan(env_id, algo or "ppo", seed or 0, init, parameters, options)
    if not resume:
        raise AsobiError(f"{folder} already holds a run; add --resume to carry on with it, or choose another --out")
    checkpoint = read_checkpoint(folder / CHECKPOINT_FILE)
    options = _generated_files_of_format_1(checkpoint.run, folder) | options
    run = checkpoint.run.resumed(folder, env_id, algo, seed, init, parameters, options)
    if run.recipe.steps < min(checkpoint.learner["steps"], checkpoint.run.recipe.steps):
        raise AsobiError(f"the run in {folder} has taken {checkpoint.learner['steps']} steps; --steps cannot be fewer")
    return run


def _generated_files_of_format_1(run: Run, folder: Path) -> dict[str, str]:
    """A run in format 1 kept its recipe's generated files in its own folder, and not among its input files."""
    options = {}
    for stage in find_entry(run.env).recipe:
        for name, value in stage.options.items():
            if isinstance(value, GeneratedFile) and str(run.options.get(name)).endswith(value.name):
                path = folder / value.name
                if path.is_file() and not path.is_symlink():
                    options[name] = str(path)
    return options


def check_holds_no_results(folder: Path) -> None:
    """Refuse a folder in which a new run would replace something."""
    if (folder / POLICY_FILE).exists():
        raise AsobiError(f"{folder} holds a policy, and no checkpoint to resume from; choose another --out")
    for name in CURVE_FILES:
        check_new(folder / name)


def train(run: Run, folder: Path, progress: Progress | None = None) -> Path:
    """Carry out `run` in `folder`, from its checkpoint if it has one, and return the policy file.

    The caller holds the folder's lock.
    """
    write_input_files(folder, input_files(run.env, run.options))
    checkpoint = read_checkpoint(folder / CHECKPOINT_FILE) if (folder / CHECKPOINT_FILE).exists() else None
    if isinstance(recipe := run.recipe, SupervisedRecipe):
        curve = supervise(run, recipe, folder, checkpoint, progress)
    else:
        assert isinstance(recipe, RewardRecipe)
        curve = _reinforce(run, recipe, folder, checkpoint, progress)
    write_curve(folder, curve, f"{find_entry(run.env).name}, {run.algo.upper()}, seed {run.seed}")
    return folder / POLICY_FILE


def _reinforce(
    run: Run, recipe: RewardRecipe, folder: Path, checkpoint: Checkpoint | None, progress: Progress | None
) -> Curve:
    env = make_batch_env(run.env, recipe.envs, "fast", run.options)
    teacher = load_policy(run.init, env) if run.init and not checkpoint else None
    steps = checkpoint.learner["steps"] if checkpoint else 0
    seed = practice_seed(run.seed, f"train from {steps}")
    learner = Learner(TrainingVecEnv(env), recipe, seed % 2**32, imitates=run.init is not None)
    learner.env.seed(seed)
    bookkeeper = _Bookkeeper(learner, run, folder, checkpoint.curve if checkpoint else [], progress)
    if checkpoint:
        learner.restore(checkpoint.learner)
    elif teacher:
        lessons = make_batch_env(run.env, imitation.ENVS, "fast", run.options)
        imitation.imitate(learner, teacher, lessons, practice_seed(run.seed, "imitate"))
    # An imitated actor is fitted to one normalisation, so that must stay.
    learner.env.training = run.init is None
    log = Logger(None, [EventLog(folder / "tensorboard")])
    learner.model.set_logger(log)
    try:
        if steps < recipe.steps:
            learner.model.learn(recipe.steps - steps, bookkeeper, log_interval=NEVER, reset_num_timesteps=False)
    except KeyboardInterrupt:
        bookkeeper.save()
        raise
    finally:
        log.close()
    bookkeeper.add_point()
    bookkeeper.save()
    return bookkeeper.curve


class _Bookkeeper(BaseCallback):
    """Between updates: keeps the curve, the logs and the files up to date, and ends the critic's warm-up."""

    def __init__(self, learner: Learner, run: Run, folder: Path, curve: Curve, progress: Progress | None) -> None:
        super().__init__()
        self.curve = curve
        self._learner = learner
        self._run = run
        self._folder = folder
        self._progress = progress
        self._batch = learner.env.get_attr("batch", 0)[0]
        self._recent: dict[str, list[float]] = defaultdict(list)
        self._started = time.monotonic() - (curve[-1]["seconds"] if curve else 0)
        self._saved = -np.inf

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]):
            info = self.locals["infos"][row]
            self._recent["return"].append(info["episode"]["r"])
            for name in self._batch.metric_names:
                if name in info:
                    self._recent[name].append(info[name])
        return True

    def _on_rollout_start(self) -> None:
        self._check_sound()
        steps = self.model.num_timesteps
        budget = self._learner.recipe.steps
        warming_up = self._run.init is not None and steps < min(WARM_UP_SHARE * budget, MAX_WARM_UP)
        self._learner.actor.requires_grad_(not warming_up)
        due = steps >= (self.curve[-1]["steps"] if self.curve else 0) + budget / CURVE_POINTS
        if due and len(self._recent["return"]) >= MIN_EPISODES:
            self.add_point()
            for name, value in self.curve[-1].items():
                self.logger.record(f"time/{name}" if name in ("steps", "seconds") else f"episode/{name}", value)
            self.logger.dump(steps)
        if time.monotonic() > self._saved + CHECKPOINT_INTERVAL:
            self.save()
        if self._progress:
            self._progress(steps, self.curve[-1]["success"] if self.curve else None)

    def add_point(self) -> None:
        """Close the curve's present point, if any episode has ended since the last."""
        if self._recent["return"]:
            means = {name: float(np.mean(values)) for name, values in self._recent.items()}
            steps = self._learner.model.num_timesteps
            seconds = time.monotonic() - self._started
            self.curve.append({"steps": steps, "seconds": seconds, **means})
            self._recent.clear()

    def _check_sound(self) -> None:
        if not all(weights.isfinite().all() for weights in self._learner.actor[-1].parameters()):
            raise AsobiError(DIVERGED)

    def save(self) -> None:
        self._check_sound()
        write_checkpoint(self._folder / CHECKPOINT_FILE, Checkpoint(self._run, self._learner.state(), self.curve))
        so_far = self._run.after(self._learner.model.num_timesteps)
        write_policy(self._folder / POLICY_FILE, self._learner.network(), self._batch, self._run.command, so_far)
        self._saved = time.monotonic()
