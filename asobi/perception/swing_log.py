"""Writing a session's skeletons and swings as they come, in the table that docs/skill.md describes."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asobi.core.errors import AsobiError
from asobi.core.files import GrowingFile
from asobi.perception.skeletons import JOINTS
from asobi.perception.skill import checked_skeleton
from asobi.perception.strokes import KINDS

RESULTS = ("start", "end", "kind", "speed", "landing_error")
_JOINT_COLUMNS = tuple(f"{joint}_{name}" for joint in JOINTS for name in (*"xyz", "confidence"))
_SKELETON = "%.4f,%d" + ",nan" * len(RESULTS) + ",%.3f,%.3f,%.3f,%.2f" * len(JOINTS)


class SwingLog:
    """A new file. Each row goes to the system in one piece as it comes, and each swing goes on to the disk."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._latest: dict[int, float] = {}
        self._file = GrowingFile(self.path)
        self._file.write(",".join(["t", "stream", *RESULTS, *_JOINT_COLUMNS]) + "\n")

    def see(self, stream: int, stamp: float, positions: ArrayLike, confidences: ArrayLike) -> None:
        """A skeleton that is no newer than its stream's last is a repeat, and is left out."""
        joints, stamp = np.column_stack(checked_skeleton(positions, confidences)), round(stamp, 4)
        if not stamp > self._latest.get(stream, -np.inf):
            return
        self._latest[stream] = stamp
        joints[~np.isfinite(joints).all(axis=1) | (joints[:, 3] < 0)] = 0
        self._file.write(_SKELETON % (stamp, stream, *joints.ravel().tolist()) + "\n")

    def swing(self, start: float, end: float, forehand: bool, speed: float, landing_error: float) -> None:
        """A ball of `speed` m/s, whose return landed `landing_error` metres from the target, or inf for a miss."""
        if not (start < end and speed > 0 and landing_error >= 0):
            raise AsobiError("a swing needs an end after its start, a speed, and a landing error, which may be inf")
        result = f"{start:.4f},{end:.4f},{KINDS[not forehand]},{speed:.3f},{landing_error:.3f}"
        self._file.write(f"{end:.4f},nan,{result}" + ",nan" * len(_JOINT_COLUMNS) + "\n")
        self._file.sync()

    def close(self) -> None:
        self._file.close()
