"""What the supervisor allows a robot in one run. The rig says what the robot can do, and these limits only lower it."""

from dataclasses import dataclass, replace
from math import inf
from typing import Self

REDUCED_SPEED = 0.25  # m/s, for a robot that cannot see who is near it; the reduced speed of ISO 10218-1


@dataclass(frozen=True)
class Limits:
    """Limits on a robot's commands. They do not change what an action means, so every policy can run under them."""

    speed: float = inf
    """The speed cap in m/s. Each robot turns it into caps on its own base, joints or racket."""
    contact: bool = False
    """Whether a wheeled robot may touch people."""
    confirmation: str = ""
    """What the operator must confirm at each start, in addition to the robot's own request."""
    reasons: tuple[str, ...] = ()
    """Sentences that tell the operator why the robot is limited, and how to lift each limit."""

    def capped(self, speed: float) -> Self:
        """The same limits, with a speed cap of at most `speed` m/s."""
        return replace(self, speed=min(self.speed, speed))


UNRESTRICTED = Limits(contact=True)
"""The limits of an emulated robot whose devices and people are exactly what its rig says."""
