"""Running a policy over a robot's recording."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from asobi.core.errors import AsobiError, about, needs_extra
from asobi.core.policy import Policy
from asobi.core.registry import find_entry
from asobi.envs.input_files import restored_options, write_input_files
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.tables import markdown_table
from asobi.hardware.commissioning.workbench import workshop


class Replay:
    """A `recording`, and the `env` that it was made in. That needs the attached files until `close`."""

    def __init__(self, path: Path, rig: Path | None = None) -> None:
        """`rig` gives the URDF and the keyframes to a recording in format 1, which holds no copy of them."""
        with needs_extra("record"):
            from asobi.hardware.recording.file import Recording

        self.recording = Recording(path)
        files = self.recording.files()
        with ExitStack() as exits, about(path):
            folder = Path(exits.enter_context(TemporaryDirectory(prefix="asobi-")))
            write_input_files(folder, files)
            entry = find_entry(self.recording.header["env"])
            if not (entry.recordable and entry.game.robot):
                raise AsobiError(f"no robot records {entry.name}")
            options = restored_options(entry.id, self.recording.header["options"], folder, {"rig": rig and str(rig)})
            self.env = exits.enter_context(closing(make_batch_env(entry.id, 1, "fast", options)))
            self._replayer = resolve_name(workshop(entry.game.name).REPLAYER)(self.env.batch.task)
            self._exits = exits.pop_all()

    def close(self) -> None:
        self._exits.close()

    def steps(self, policy: Policy | None) -> Iterator[dict[str, Any]]:
        """What `asobi replay --json` prints for each."""
        yield from self._replayer.play(self.recording, policy)

    def table(self, policy: Policy | None) -> str:
        """A row for each episode, with the mean difference between the policy's commands and the recorded ones."""
        rows = []
        for episode, group in groupby(self.steps(policy), itemgetter("episode")):
            played = list(group)
            rows.append({"episode": f"{episode + 1}", "seconds": f"{played[-1]['t']:.1f}"})
            rows[-1] |= self._replayer.summary(played)
        headings = list(max(rows, key=len, default=["episode"]))
        return markdown_table([headings, *([row.get(heading, "") for heading in headings] for row in rows)])
