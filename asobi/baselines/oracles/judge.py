"""The judge's oracle."""

from typing import Any, cast

import numpy as np

from asobi.core.records import Flags, Floats
from asobi.envs.batch import Batch
from asobi.envs.darumasan.task import JudgeTask


class JudgeOracle:
    """Calls out the players whom the referee has ruled out. It errs only where the robot has no slot for one."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def predict(
        self, observation: Floats, state: Any = None, episode_start: Flags | None = None, deterministic: bool = True
    ) -> tuple[Floats, None]:
        """See `asobi.Policy`."""
        referees = cast(JudgeTask, self._batch.task).freeze_referees()
        players = referees["slot_players"]
        is_out = np.isfinite(np.take_along_axis(referees["rulings"]["out_at"], players, axis=1)) & (players >= 0)
        actions = np.where(is_out, 1, -1).astype(np.float32)
        return actions.reshape(*observation.shape[:-1], -1), None
