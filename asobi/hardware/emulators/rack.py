"""The telescopic arm: its rack, and the servo that drives it."""

import math
from random import Random

from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.hardware.emulators.joint import FreeJoint
from asobi.rigs.darumasan import Arm

# All assumed.
OVERTRAVEL = 0.01  # m from the rig's longest extension to the outer stop
FRICTION = 0.5  # N, besides the servo's own
TAKE_UP = 0.005  # m of the rack's travel over which the tip's shortfall comes in


class Rack(FreeJoint):
    """What is not given is the rig's, or for `extension` and the pinion's angle is drawn from `seed`."""

    def __init__(
        self,
        rig: Arm,
        seed: int = 0,
        *,
        extension: float | None = None,
        travel_per_turn: float | None = None,
        shortfall: float | None = None,
    ) -> None:
        random = Random(seed)
        self.radius = (travel_per_turn or rig.travel_per_turn) / math.tau
        self._shortfall = rig.bias if shortfall is None else shortfall
        self._seated = random.uniform(-math.pi, math.pi)
        super().__init__(rig.servo, low=self._seated, high=self._angle_at(rig.max_extension + OVERTRAVEL))
        self.friction += FRICTION * self.radius
        self.place(random.uniform(0.2, 0.8) * rig.max_extension if extension is None else extension)

    @property
    def extension(self) -> float:
        """m that the tip is truly out, with nothing touching it."""
        travel = max(self.angle - self._seated, 0.0) * self.radius
        return max(travel - self._shortfall * min(travel / TAKE_UP, 1.0), 0.0)

    @property
    def max_force(self) -> float:
        """N with which the servo would drive it, were it stopped dead now. At 0 it is limp."""
        return self.max_torque / self.radius

    @property
    def force(self) -> float:
        """N with which the motor drives it outwards, before friction."""
        return self.state()[2] / self.radius

    def push(self, force: float) -> None:
        """Press the rack inwards with `force` N from now on."""
        self.load = force * self.radius

    def place(self, extension: float) -> None:
        """Move it there by hand."""
        self.angle = min(max(self._angle_at(extension), self.low), self.high) if extension > 0 else self.low

    def _angle_at(self, extension: float) -> float:
        return self._seated + (extension + self._shortfall) / self.radius


class TelescopeEmulator(ServoBusEmulator):
    """`servo` and `wire` have the handles for other faults."""

    def __init__(self, rig: Arm, rack: Rack | None = None) -> None:
        self.rack = rack or Rack(rig)
        super().__init__(rig, [(rig.servo, self.rack)])
        self.servo = self.servos[rig.servo.id]

    @property
    def extension(self) -> float:
        return self.rack.extension

    def brown_out(self, seconds: float) -> None:
        """Cut the servo's power for that long. It forgets its turns."""
        self.servo.brown_out(seconds)

    def advance(self, now: float) -> None:
        super().advance(now)
        self.rack.advance(now)
