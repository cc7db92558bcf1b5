"""The node of a guard's interlock."""

from collections.abc import Iterator

from asobi.hardware.emulators.rosbridge.messages import Dialect
from asobi.hardware.emulators.rosbridge.nodes import Node, Publication, Wanted

RATE = 50  # Hz; assumed


class InterlockNode(Node):
    closed = True
    """Whether the guard is closed."""

    def __init__(self, dialect: Dialect, topic: str) -> None:
        super().__init__(dialect, RATE, topic, {topic: dialect.kind("std_msgs", "Bool")})

    def _cycle(self, now: float, wanted: Wanted) -> Iterator[Publication]:
        if wanted(self._topic):
            yield self._topic, {"data": self.closed}, now
