"""What a run of PPO or SAC keeps up to date while it trains: its learning curve, its logs and its files."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.records import Indices, as_bytes
from asobi.envs.batch import Batch
from asobi.policies.file import POLICY_FILE, write_policy
from asobi.policies.network import Network
from asobi.train.checkpoint import CHECKPOINT_FILE, DIVERGED, Checkpoint, LearnerState, Progress, write_checkpoint
from asobi.train.learning_curve import TensorBoardWriter
from asobi.train.run import Run

CURVE_POINTS = 100
MIN_EPISODES = 50  # that each point of the curve is the mean of
CHECKPOINT_INTERVAL = 20.0  # s


class Learner(Protocol):
    @property
    def steps(self) -> int: ...
    def network(self) -> Network: ...
    def state(self) -> LearnerState: ...
    def has_diverged(self) -> bool: ...


class Monitor:
    """Call `add_episodes` when some end, and `report` between updates, all inside `watching`."""

    def __init__(
        self,
        run: Run,
        folder: Path,
        batch: Batch,
        learner: Learner,
        checkpoint: Checkpoint | None,
        progress: Progress | None,
    ) -> None:
        self.curve = checkpoint.curve if checkpoint else []
        self._run = run
        self._steps_between_points = run.recipe.steps / CURVE_POINTS
        self._folder = folder
        self._batch = batch
        self._learner = learner
        self._progress = progress
        # These are of the episodes that have ended since the curve's last point.
        self._returns: list[NDArray[np.float64]] = []
        self._costs: list[NDArray[np.float64]] = []
        self._reports: list[NDArray[np.uint8]] = []  # as bytes, which NumPy copies many times faster than records
        self._started_at = time.monotonic() - (self.curve[-1]["seconds"] if self.curve else 0)
        self._saved_at = -np.inf

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Open the log. Write the files when the block ends, also if Ctrl-C ends it."""
        self._log = TensorBoardWriter(self._folder / "tensorboard")
        with closing(self._log):
            try:
                yield
            except KeyboardInterrupt:
                self._save()
                raise
            self._add_curve_point({})
            self._save()

    def add_episodes(
        self, batch: Batch, rows: Indices, returns: NDArray[np.float64], costs: NDArray[np.float64]
    ) -> None:
        """Note the episodes that have just ended in `rows`, before those are reset. Any thread may call this."""
        self._returns.append(returns)
        self._costs.append(costs)
        self._reports.append(as_bytes(batch.task.reports)[rows])

    def report(self, losses: Mapping[str, float]) -> None:
        """Add a point to the curve and write the files, if either is due. `losses` go to TensorBoard."""
        steps = self._learner.steps
        next_point = (self.curve[-1]["steps"] if self.curve else 0) + self._steps_between_points
        if steps >= next_point and sum(map(len, self._returns)) >= MIN_EPISODES:
            self._add_curve_point(losses)
        if time.monotonic() > self._saved_at + CHECKPOINT_INTERVAL or self._learner.has_diverged():
            self._save()
        if self._progress:
            self._progress(steps, self.curve[-1]["success"] if self.curve else None)

    def _add_curve_point(self, losses: Mapping[str, float]) -> None:
        if not self._returns:
            return
        reports = np.concatenate(self._reports).view(self._batch.task.reports.dtype)[:, 0]
        means = {"return": float(np.concatenate(self._returns).mean())}
        if self._batch.has_cost:
            means["cost"] = float(np.concatenate(self._costs).mean())
        for name in self._batch.metric_names:
            known = reports[name][~np.isnan(reports[name])]
            if len(known):
                means[name] = float(known.mean())
        times = {"steps": self._learner.steps, "seconds": time.monotonic() - self._started_at}
        self.curve.append(times | means)
        for group, values in (("time", times), ("episode", means), ("train", losses)):
            self._log.write({f"{group}/{name}": value for name, value in values.items()}, self._learner.steps)
        self._returns.clear()
        self._costs.clear()
        self._reports.clear()

    def _save(self) -> None:
        """Write the checkpoint and the policy file. If training has diverged, raise `AsobiError` instead."""
        learner = self._learner
        if learner.has_diverged():
            raise AsobiError(DIVERGED)
        write_checkpoint(self._folder / CHECKPOINT_FILE, Checkpoint(self._run, learner.state(), self.curve))
        summary = self._run.summary(learner.steps)
        write_policy(self._folder / POLICY_FILE, learner.network(), self._batch, self._run.command, summary)
        self._saved_at = time.monotonic()
