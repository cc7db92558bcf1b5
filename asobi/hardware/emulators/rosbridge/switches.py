"""A button's node, behind a bridge of its own.

The node of a guard's interlock.
"""

from collections import deque
from collections.abc import Iterator

from asobi.hardware.emulators.rosbridge.messages import Dialect
from asobi.hardware.emulators.rosbridge.nodes import Node, Publication, Wanted
from asobi.hardware.emulators.rosbridge.server import RosbridgeEmulator
from asobi.rigs.darumasan import Button
from asobi.rigs.parts import Ros

RATE = 50  # Hz; assumed


class ButtonNode(Node):
    """It repeats its state, unless the rig expects no such thing."""

    down = False
    """Whether the button is being held."""

    def __init__(self, dialect: Dialect, rig: Button) -> None:
        super().__init__(dialect, RATE, rig.topic, {rig.topic: dialect.kind("std_msgs", "Bool")})
        self._repeats = bool(rig.timeout)
        self.changes: deque[bool] = deque()

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        changed = bool(self.changes)
        if changed:
            self.down = self.changes.popleft()
        if (changed or self._repeats) and wanted(self._topic):
            yield self._topic, {"data": self.down}, now


class RosButtonEmulator(RosbridgeEmulator):
    def __init__(self, rig: Button, ros: Ros) -> None:
        self.node = ButtonNode(Dialect(ros.version), rig)
        super().__init__(ros, None, None, self.node)

    def press(self) -> None:
        self.node.changes.extend((True, False))


class InterlockNode(Node):
    closed = True
    """Whether the guard is closed."""

    def __init__(self, dialect: Dialect, topic: str) -> None:
        super().__init__(dialect, RATE, topic, {topic: dialect.kind("std_msgs", "Bool")})

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if wanted(self._topic):
            yield self._topic, {"data": self.closed}, now
