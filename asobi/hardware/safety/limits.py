"""What the supervisor allows a robot in one run. The rig says what the robot can do, and this may only be less."""

from dataclasses import dataclass, replace
from math import inf
from typing import Self

REDUCED_SPEED = 0.25  # m/s, for a robot that cannot see who is near it; the reduced speed of ISO 10218-1


@dataclass(frozen=True)
class Limits:
    """They act on commands, so an action keeps its meaning, and every policy runs under them."""

    speed: float = inf
    """The cap in m/s. Each robot turns it into caps on its own base, joints or racket."""
    contact: bool = False
    """Whether a wheeled robot may touch people."""
    confirmation: str = ""
    """What the operator must confirm at each start, beside the robot's own request."""
    reasons: tuple[str, ...] = ()
    """Sentences that tell the operator why the robot is held back, and how to lift that."""

    def capped(self, speed: float) -> Self:
        """The same limits, with a cap of at most `speed` m/s."""
        return replace(self, speed=min(self.speed, speed))


UNRESTRICTED = Limits(contact=True)
"""For an emulated robot whose devices and people are just what its rig says."""
