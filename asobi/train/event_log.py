"""TensorBoard's log of a run.

TensorBoard's own writer reports a full disk with a traceback from another thread, and names its file for the host.
"""

import time
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from asobi.core.files import GrowingFile


class EventLog(KVWriter):
    """Writes Stable-Baselines3's logged numbers to a new event file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._file = GrowingFile(folder / f"events.out.tfevents.{time.time():.6f}")
        self._records = RecordWriter(self._file)
        self._add(file_version="brain.Event:2")

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        shown = {name: value for name, value in key_values.items() if "tensorboard" not in key_excluded[name]}
        values = [Summary.Value(tag=name, simple_value=float(value)) for name, value in shown.items()]
        self._add(step=step, summary=Summary(value=values))

    def close(self) -> None:
        self._file.close()

    def _add(self, **fields: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
