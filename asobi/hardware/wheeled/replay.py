"""Replaying a wheeled robot's scans."""

from abc import abstractmethod
from collections.abc import Iterator
from statistics import fmean
from typing import Any, ClassVar

from asobi.hardware.recording import Recording
from asobi.hardware.replay import Replayer, paired
from asobi.hardware.wheeled.recording import read_steps
from asobi.hardware.wheeled.robot import View

_EVENTS = {"touched": "touch felt at", "button": "button pressed at"}
_UNITS = {"speed": "m/s", "turn_rate": "rad/s", "extension": "m"}


class ScanReplayer(Replayer):
    """`_begin` makes new `senses` and a new `onboard`."""

    kind: ClassVar[str]
    senses: Any
    onboard: Any

    @abstractmethod
    def _raw(self, view: View, step: Any) -> Any: ...

    @abstractmethod
    def _events(self, step: Any) -> dict[str, Any]:
        """What the game adds to a step's JSON."""

    def _steps(self, recording: Recording) -> Iterator[tuple[View, Any]]:
        return read_steps(recording, self.kind)

    def _observe(self, view: View, step: Any) -> dict[str, Any]:
        self.onboard.sense(self._raw(view, step), self.senses.records[0], self.senses.ranges[0])
        self._task.observe(self._rows, self.senses)
        people = [{"x": person.real, "y": person.imag} for person in self.onboard.people]
        return {"people": people, **self._events(step)}

    def summary(self, played: list[dict[str, Any]]) -> dict[str, str]:
        row, pairs = {"somebody in view": f"{fmean(bool(step['people']) for step in played):.0%}"}, paired(played)
        for event in filter(played[0].__contains__, _EVENTS):
            row[_EVENTS[event]] = next((f"{step['t']:.1f} s" for step in played if step[event]), "none")
        for name in pairs[0][0] if pairs else ():
            if name in _UNITS:
                difference = fmean(abs(ours[name] - theirs[name]) for ours, theirs in pairs)
                row[f"{name.replace('_', ' ')} differs by"] = f"{difference:.3f} {_UNITS[name]}"
            elif name == "says":
                row["words differ in"] = f"{sum(ours[name] != theirs[name] for ours, theirs in pairs)} steps"
        return row
