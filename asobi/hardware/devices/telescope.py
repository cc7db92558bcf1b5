"""The telescopic arm: a rack, which a Dynamixel servo drives over several turns.

The safe state is limp, so that anybody can push the arm in. The servo counts its turns for as long as it has power.
Both ends of the rack feel alike to it, so with the wrong `arm.servo.sign` it homes outwards and cannot tell.

Finding the inner stop of a rack, a tick at a time. Lengths are along the rack, and grow outwards.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import PacedServos
from asobi.hardware.devices.dynamixel.tables import MODELS, TURN, Model
from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.rigs.darumasan import SHORTEST_EXTENSION, Arm

# All assumed.
SPEED = 0.1  # m/s
LEAD = 0.01  # m by which the goal may be ahead: enough for the whole force, and all that a dead program leaves to go
STILL = 0.001  # m within which the rack must stay ...
STALL_TIME = 0.5  # ... for this many s of pulling
# m that it is then sent out. It has to go half of that in the same time, or it was only jammed or slow to start.
LIFT = 4 * STILL


class Homing:
    """One attempt, from `start`. It gives up after drawing in by `farthest`. The rack can do `max_speed`, in m/s."""

    zero: float | None = None
    """Where the stop is, once that is certain."""

    def __init__(self, device: str, start: float, farthest: float, max_speed: float) -> None:
        self.speed = min(SPEED, max_speed)
        self._device = device
        self._start = start
        self._farthest = farthest
        self._goal = self._resting_at = start
        self._waited = 0.0
        self._stalled = False

    def step(self, position: float, elapsed: float) -> float:
        """The next goal, given where the rack is after `elapsed` more seconds of being driven."""
        self._waited += elapsed
        return self._lift(position) if self._stalled else self._draw_in(position, elapsed)

    def _draw_in(self, position: float, elapsed: float) -> float:
        if self._start - position > self._farthest:
            raise Fault(
                self._device,
                f"homing met no stop in {self._farthest:.2f} m; check that the pinion grips, and arm.travel_per_turn",
            )
        if abs(position - self._resting_at) > STILL:
            self._resting_at = position
            self._waited = 0.0
        elif self._waited >= STALL_TIME:
            self._resting_at = position
            self._waited = 0.0
            self._stalled = True
        self._goal = min(max(self._goal - self.speed * elapsed, position - LEAD), position)
        return self._goal

    def _lift(self, position: float) -> float:
        if position - self._resting_at >= LIFT / 2:
            self.zero = self._resting_at
            return self.zero
        if self._waited >= STALL_TIME + LEAD / self.speed:  # the servo's own target first has to come back by the lead
            raise Fault(
                self._device, "homing moved it neither in nor out; it is jammed, or too stiff for its force cap"
            )
        return self._resting_at + LIFT


NAME = "arm"
GEAR_FRICTION = 0.09  # N m in an MX-64; measured by Rhoban's bam
# N with which a rack that is stopped dead may push. The paper takes a limit of 110 N from ISO/TS 15066, and this leaves
# 2 % for the steps in which a servo reads its supply.
PEAK_FORCE = 108.0

# All assumed.
HOMING_FORCE = 5.0  # N that are left for the rack after the gears' friction
HOMING_REACH = 1.3  # times the full travel, which an arm that is not yet calibrated may exceed
BELOW_ZERO, BEYOND_FULL = 0.005, 0.02  # m that the rack may read outside its travel
SEATED = 0.005  # m of the rack's travel over which the bias comes in


@dataclass(frozen=True)
class ArmState:
    extension: float  # m; until it is homed, the most that it could be
    homed: bool


class Telescope:
    """`period` is the seconds between reads. A fault stands until the next `enable`."""

    def __init__(self, rig: Arm, period: float, clock: Clock) -> None:
        self._rig = rig
        self._period = period
        self._clock = clock
        self._radius = rig.travel_per_turn / math.tau  # R in the paper's equation 2
        self._full = rig.max_extension + rig.bias  # m of the rack
        model = next(model for model in MODELS.values() if model.name == rig.servo.model)
        self._check_turns(model)
        # The duty that a speed takes becomes force when the rack is blocked, before any program could lower it.
        self.speed = min(rig.speed, PEAK_FORCE * self._radius**2 / model.back_emf, model.free_speed * self._radius)
        """m/s at most: the rig's, unless `PEAK_FORCE` or the servo allows less."""
        self._servos = PacedServos(
            NAME, rig, {"its servo": rig.servo}, period, clock, max_speed=self.speed / self._radius, multi_turn=True
        )
        self.description = f"{self._servos.description}; multi-turn, {rig.travel_per_turn:g} m a turn"
        if self.speed < rig.speed:
            self.description += (
                f", which within {PEAK_FORCE:g} N and the servo's speed gives only {self.speed:.2f} "
                f"of the rig's {rig.speed:g} m/s"
            )
        self._position = 0.0  # m of the rack, from wherever the servo counts
        self._zero: float | None = None
        self._homing: Homing | None = None
        self._driven_at: float | None = None  # None while limp
        self._enabled = False
        self._fault: Fault | None = None

    @property
    def released(self) -> bool:
        """Whether `close` heard from the servo that its torque is off."""
        return self._servos.released

    def read(self) -> ArmState:
        with self._limp_on_fault():
            (joint,) = self._servos.read()
            self._position = joint.angle * self._radius
            if self._zero is None:
                return ArmState(self._rig.max_extension, homed=False)
            travel = self._position - self._zero
            if not -BELOW_ZERO <= travel <= self._full + BEYOND_FULL:
                self._zero = None
                raise Fault(
                    NAME, f"it reads {travel:.3f} m, outside its travel; it has slipped, or was held as it homed"
                )
            return ArmState(max(travel - self._rig.bias * min(max(travel / SEATED, 0.0), 1.0), 0.0), homed=True)

    def enable(self) -> None:
        """Make it ready for goals, still limp. It stays homed only if the servo has had power all along."""
        self.stop()
        zero = self._zero
        self._zero = None
        self._servos.enable()
        self._zero = zero if self._servos.kept_power else None
        self._enabled = True
        self._fault = None

    def write(self, extension: float | None) -> None:
        """Go to `extension`, or limp for `None`. Until it is homed, any number only takes the homing a step on."""
        with self._limp_on_fault():
            if extension is not None and math.isnan(extension):
                raise Fault(NAME, "it was given a goal that is not a number")
            if not self._enabled:
                return
            if extension is None:
                self._homing = self._driven_at = None
                self._servos.write([JointGoal(self._position / self._radius, 0.0)])
                return
            if self._driven_at is None:  # a servo that has restarted since the last read has no caps
                self.read()
            if self._servos.heard:  # a silent one may be restarting, and would wake to a goal that is turns out
                self._drive(extension)

    def stop(self) -> None:
        """Go limp at once, until the next `enable`. Never raises."""
        self._enabled = False
        self._homing = None
        self._driven_at = None
        self._servos.stop()

    def close(self) -> None:
        self._enabled = False
        self._servos.close()

    def _drive(self, extension: float) -> None:
        rig = self._rig
        now = self._clock.now()
        elapsed = 0.0 if self._driven_at is None else min(now - self._driven_at, 2 * self._period)
        self._driven_at = now
        if self._zero is None:
            self._homing = self._homing or Homing(NAME, self._position, HOMING_REACH * self._full, self.speed)
            goal = self._homing.step(self._position, elapsed)
            speed = self._homing.speed
            force = min(HOMING_FORCE + GEAR_FRICTION / self._radius, rig.max_force)
            self._zero = self._homing.zero
        else:
            travel = min(extension, rig.max_extension) + rig.bias if extension >= SHORTEST_EXTENSION else 0.0
            goal = self._zero + travel
            speed = self.speed
            force = rig.max_force
        self._servos.write([JointGoal(goal / self._radius, force * self._radius)], speed / self._radius)

    @contextmanager
    def _limp_on_fault(self) -> Iterator[None]:
        if self._fault:
            raise self._fault
        try:
            yield
        except Fault as fault:
            self._fault = fault
            self.stop()
            raise

    def _check_turns(self, model: Model) -> None:
        """The count starts anywhere within the first turn, with the arm anywhere along its travel."""
        needed = HOMING_REACH * self._full / self._rig.travel_per_turn
        counted = model.table.FARTHEST / TURN - 1
        if needed > counted:
            raise Fault(
                NAME,
                f"homing may take {needed:.1f} turns, but an {model.name} can be relied on to count {counted:.0f}; "
                "fit a larger pinion, or a servo with 2.0 firmware",
            )
