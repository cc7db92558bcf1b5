"""The arms, and their reflex (section 5.2.1 of the paper): held out until their load passes a threshold, then limp."""

from collections.abc import Sequence
from math import inf

from asobi.core.kernel import kernel
from asobi.envs.tag.state import SIDES
from asobi.physics.geometry import Point, norm
from asobi.rigs.tag import Arms

# All assumed.
LIMP_TIME = 0.3  # s before an arm that has met something other than a player comes out again
HOME = 0.06  # rad from straight out
SETTLING = 0.05  # s at home before its load is believed, since a servo's load reading includes its own motion


@kernel
def from_arm(offset: Point, reach: float) -> float:
    """Metres from a point in the robot's frame to the nearer arm, when both are straight out."""
    return norm(complex(offset.real, max(abs(offset.imag) - reach, 0.0)))


class Reflex:
    """Call `tick` once a scan period. A joint's state is its angle and its torque."""

    def __init__(self, rig: Arms) -> None:
        self._rig = rig
        self._limp_until = [-inf] * len(SIDES)
        self._home_since = [inf] * len(SIDES)
        self._pressed = [False] * len(SIDES)
        self._released = False

    def tick(self, time: float, joints: Sequence[tuple[float, float]]) -> list[float]:
        """The torque with which each arm may now pull towards straight out."""
        for arm, (angle, torque) in enumerate(joints):
            if time < self._limp_until[arm] or self._released:
                continue
            if time < self._home_since[arm] + SETTLING:
                self._home_since[arm] = min(self._home_since[arm], time) if abs(angle) < HOME else inf
            elif abs(torque) >= self._rig.touch_threshold:
                self._pressed[arm] = True
                self._limp_until[arm] = time + LIMP_TIME
                self._home_since[arm] = inf
        return [0.0 if time < until or self._released else self._rig.max_torque for until in self._limp_until]

    def give_way(self, time: float) -> None:
        """Have both arms go limp for a moment, with nothing felt."""
        self._limp_until = [time + LIMP_TIME] * len(SIDES)
        self._home_since = [inf] * len(SIDES)

    def take_presses(self) -> tuple[bool, ...]:
        """Which arms have met something since the last call."""
        pressed = self._pressed
        self._pressed = [False] * len(SIDES)
        return tuple(pressed)

    def release(self) -> None:
        """After a touch, both arms stay limp."""
        self._released = True
