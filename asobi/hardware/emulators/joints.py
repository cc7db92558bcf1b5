"""A joint that needs no scene.

The avatar's servos, on joints that turn freely.

The telescopic arm: its rack, and the servo that drives it.
"""

import math
from random import Random

from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.hardware.emulators.dynamixel.servo import RPM
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.rigs.darumasan import Arm, Figure
from asobi.rigs.parts import Servo

GEAR_FRICTION = 0.015  # of the stall torque, as Rhoban's bam finds for an MX-64; assumed for the others
_LONGEST_STEP = 0.002  # s, well under the 30 ms in which a servo closes in on its target


class FreeJoint:
    """A `Joint` without mass, between hard stops at `low` and `high`. Call `advance` after the servo's bus has had its.

    Its motor gives stall torque x (duty - speed / free speed). So `max_torque`, which is the cap on the duty as the
    torque that it gives at rest, caps the speed too.
    """

    load = 0.0
    """N m from outside, towards a smaller angle."""

    def __init__(self, servo: Servo, low: float = -math.inf, high: float = math.inf) -> None:
        model = MODELS[servo.model]
        self.low = low
        self.high = high
        self.friction = GEAR_FRICTION * model.stall_torque
        self._free_speed = model.free_speed * RPM
        self._back_emf = model.stall_torque / self._free_speed  # N m s/rad
        self.angle = self.max_torque = self._target = self._stiffness = self._speed = 0.0
        self._now: float | None = None

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        self._target = angle
        self._stiffness = stiffness
        self.max_torque = max_torque

    def state(self) -> tuple[float, float, float]:
        return self.angle, self._speed, self._pull() - self._back_emf * self._speed if self.max_torque else 0.0

    def advance(self, now: float) -> None:
        elapsed = 0.0 if self._now is None else now - self._now
        self._now = now
        steps = math.ceil(elapsed / _LONGEST_STEP)
        for _ in range(steps):
            speed = self._unhindered_speed()
            angle = self.angle + speed * elapsed / steps
            self.angle = min(max(angle, self.low), self.high)
            self._speed = speed if self.angle == angle else 0.0
            if not self._speed:
                break

    def _pull(self) -> float:
        return min(max(self._stiffness * (self._target - self.angle), -self.max_torque), self.max_torque)

    def _unhindered_speed(self) -> float:
        torque = self._pull() - self.load
        if abs(torque) <= self.friction:
            return 0.0
        if not self.max_torque:  # no current flows to brake it, and it has no mass, so any speed would do
            return math.copysign(self._free_speed, torque)
        return (torque - math.copysign(self.friction, torque)) / self._back_emf


class AvatarEmulator(ServoBusEmulator):
    """It starts facing the robot's left, with its arm down."""

    def __init__(self, rig: Figure) -> None:
        self.body = FreeJoint(rig.body)
        self.arm = FreeJoint(rig.arm)
        super().__init__(rig, [(rig.body, self.body), (rig.arm, self.arm)])

    @property
    def heading(self) -> float:
        """rad of the body from straight ahead."""
        return self.body.angle + math.pi / 2

    def advance(self, now: float) -> None:
        super().advance(now)
        self.body.advance(now)
        self.arm.advance(now)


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
