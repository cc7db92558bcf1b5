"""Running a policy over a robot's recording."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from asobi.core.errors import needs_extra
from asobi.core.policy import Policy
from asobi.hardware.workbench import workshop
from asobi.train.evaluation import make_batch_env
from asobi.train.tables import markdown_table


class Replay:
    """A `recording`, and the `env` that it was made in."""

    def __init__(self, path: Path) -> None:
        with needs_extra("record"):
            from asobi.hardware.recording import Recording

        self.recording = Recording(path)
        header = self.recording.header
        self.env = make_batch_env(header.get("env", ""), 1, "fast", header.get("options", {}))
        self._replayer = resolve_name(workshop(self.env.batch.entry.game).REPLAYER)(self.env.batch.task)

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
