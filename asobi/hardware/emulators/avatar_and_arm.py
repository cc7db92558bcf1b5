"""The emulators of darumasan's avatar and telescopic arm, on simple joints that need no physics engine."""

import math
from random import Random

from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.hardware.emulators.dynamixel.servo import RPM
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.rigs.darumasan import Arm, AvatarSettings
from asobi.rigs.parts import Servo

_GEAR_FRICTION = 0.015  # of the stall torque, as Rhoban's bam finds for an MX-64; assumed for the others
_MAX_TIME_STEP = 0.002  # s, well under the 30 ms in which a servo closes in on its target

# The rack's figures are all assumed.
_OVERTRAVEL = 0.01  # m from the rig's longest extension to the outer stop
_RACK_FRICTION = 0.5  # N, besides the servo's own
_SHORTFALL_RAMP = 0.005  # m of the rack's travel over which the tip's shortfall comes in


class MasslessJoint:
    """A `Joint` without mass, between hard stops at the angles `low` and `high`. Advance it after the servo's bus.

    Its motor gives stall torque x (duty - speed / no-load speed). `max_torque` is the cap on the duty, expressed as the
    torque at rest, so it also caps the speed.
    """

    load = 0.0
    """The external torque in N m, positive towards a smaller angle."""

    def __init__(self, servo: Servo, low: float = -math.inf, high: float = math.inf) -> None:
        model = MODELS[servo.model]
        self.low = low
        self.high = high
        self.friction = _GEAR_FRICTION * model.stall_torque  # N m
        self._no_load_speed = model.no_load_rpm * RPM
        self._back_emf = model.stall_torque / self._no_load_speed  # N m s/rad
        self.angle = 0.0
        self.max_torque = 0.0
        self._target = 0.0
        self._stiffness = 0.0
        self._speed = 0.0
        self._now: float | None = None

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        self._target = angle
        self._stiffness = stiffness
        self.max_torque = max_torque

    def state(self) -> tuple[float, float, float]:
        torque = self._torque_at_rest() - self._back_emf * self._speed if self.max_torque else 0.0
        return self.angle, self._speed, torque

    def advance(self, now: float) -> None:
        elapsed = 0.0 if self._now is None else now - self._now
        self._now = now
        steps = math.ceil(elapsed / _MAX_TIME_STEP)
        for _ in range(steps):
            speed = self._speed_without_stops()
            angle = self.angle + speed * elapsed / steps
            self.angle = min(max(angle, self.low), self.high)
            self._speed = speed if self.angle == angle else 0.0
            if not self._speed:
                break

    def _torque_at_rest(self) -> float:
        return min(max(self._stiffness * (self._target - self.angle), -self.max_torque), self.max_torque)

    def _speed_without_stops(self) -> float:
        torque = self._torque_at_rest() - self.load
        if abs(torque) <= self.friction:
            return 0.0
        if not self.max_torque:  # no current flows to brake the joint, and it has no mass, so the speed is arbitrary
            return math.copysign(self._no_load_speed, torque)
        return (torque - math.copysign(self.friction, torque)) / self._back_emf


class AvatarEmulator(ServoBusEmulator):
    """The avatar's two servos, on joints that turn freely. It starts facing the robot's left, with its arm down."""

    def __init__(self, rig: AvatarSettings) -> None:
        self.body = MasslessJoint(rig.body)
        self.arm = MasslessJoint(rig.arm)
        super().__init__(rig, [(rig.body, self.body), (rig.arm, self.arm)])

    @property
    def heading(self) -> float:
        """The body's angle from straight ahead, in radians."""
        return self.body.angle + math.pi / 2

    def advance(self, now: float) -> None:
        super().advance(now)
        self.body.advance(now)
        self.arm.advance(now)


class Rack(MasslessJoint):
    """The rack and pinion of the telescopic arm. The joint's angle is the pinion's.

    Args:
        rig: The rig's section for the arm.
        seed: The seed from which the pinion's angle at the inner stop is sampled.
        extension: The extension at the start, in metres. By default it is sampled too.
        travel_per_turn: The true travel in metres, if it differs from the rig's.
        shortfall: The metres by which the tip falls short of the rack's travel. By default it is the rig's `bias`.
    """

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
        self._inner_stop = random.uniform(-math.pi, math.pi)  # rad
        super().__init__(rig.servo, low=self._inner_stop, high=self._angle_at(rig.max_extension + _OVERTRAVEL))
        self.friction += _RACK_FRICTION * self.radius
        self.place(random.uniform(0.2, 0.8) * rig.max_extension if extension is None else extension)

    @property
    def extension(self) -> float:
        """The tip's true extension in metres, when nothing touches it."""
        travel = max(self.angle - self._inner_stop, 0.0) * self.radius
        return max(travel - self._shortfall * min(travel / _SHORTFALL_RAMP, 1.0), 0.0)

    @property
    def max_force(self) -> float:
        """The force in N with which the servo would drive the rack if it were blocked now. At 0 the rack is limp."""
        return self.max_torque / self.radius

    @property
    def force(self) -> float:
        """The force in N with which the motor drives the rack outwards, before friction."""
        _, _, torque = self.state()
        return torque / self.radius

    def push(self, force: float) -> None:
        """Press the rack inwards with `force` N from now on."""
        self.load = force * self.radius

    def place(self, extension: float) -> None:
        """Move the rack to `extension`, as if by hand."""
        self.angle = min(max(self._angle_at(extension), self.low), self.high) if extension > 0 else self.low

    def _angle_at(self, extension: float) -> float:
        return self._inner_stop + (extension + self._shortfall) / self.radius


class TelescopicArmEmulator(ServoBusEmulator):
    """The telescopic arm's servo, on its rack. Faults can also be injected through `servo` and `wire`."""

    def __init__(self, rig: Arm, rack: Rack | None = None) -> None:
        self.rack = rack or Rack(rig)
        super().__init__(rig, [(rig.servo, self.rack)])
        self.servo = self.servos[rig.servo.id]

    @property
    def extension(self) -> float:
        """The tip's true extension in metres."""
        return self.rack.extension

    def brown_out(self, seconds: float) -> None:
        """Cut the servo's power for `seconds`, so that it loses its count of turns."""
        self.servo.brown_out(seconds)

    def advance(self, now: float) -> None:
        super().advance(now)
        self.rack.advance(now)
