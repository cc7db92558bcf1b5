"""Running a policy over a robot's recording, for `asobi replay`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asobi.core.errors import AsobiError, naming_file, needs_extra
from asobi.core.policy import Policy
from asobi.core.registry import find_entry
from asobi.envs.input_files import restored_options, write_input_files
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.tables import markdown_table
from asobi.hardware.robot import load_robot_type


class Replay:
    """An open `recording`, and a simulated `env` with the options that it was made with.

    The recording's attached files are kept in a temporary folder until `close`. `rig` gives the URDF and the keyframes
    to a recording in format 1, which holds no copy of them.
    """

    def __init__(self, path: Path, rig: Path | None = None) -> None:
        with needs_extra("record"):
            from asobi.hardware.recording.file import Recording

        self.recording = Recording(path)
        header = self.recording.header
        files = self.recording.files()
        with ExitStack() as exits, naming_file(path):
            folder = Path(exits.enter_context(TemporaryDirectory(prefix="asobi-")))
            write_input_files(folder, files)
            entry = find_entry(header["env"])
            if not (entry.recordable and entry.game.robot):
                raise AsobiError(f"no robot records {entry.name}")
            replayer_type = load_robot_type(entry.game.name).load_replayer()
            options = restored_options(entry.id, header["options"], folder, {"rig": str(rig) if rig else None})
            self.env = exits.enter_context(closing(make_batch_env(entry.id, 1, "fast", options)))
            self._replayer = replayer_type(self.env.batch.task)
            self._exits = exits.pop_all()

    def steps(self, policy: Policy | None) -> Iterator[dict[str, Any]]:
        """Yield what `asobi replay --json` prints for each step."""
        yield from self._replayer.play(self.recording, policy)

    def table(self, policy: Policy | None) -> str:
        """A Markdown table with a row for each episode. It compares the policy's commands with the recorded ones."""
        rows = []
        for episode, group in groupby(self.steps(policy), itemgetter("episode")):
            steps = list(group)
            seconds = steps[-1]["t"]
            rows.append({"episode": f"{episode + 1}", "seconds": f"{seconds:.1f}", **self._replayer.summary(steps)})
        headings = list(max(rows, key=len, default=["episode"]))
        cells = [[row.get(heading, "") for heading in headings] for row in rows]
        return markdown_table([headings, *cells])

    def close(self) -> None:
        """Close the environment, and delete the temporary folder."""
        self._exits.close()
