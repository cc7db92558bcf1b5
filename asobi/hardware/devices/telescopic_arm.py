"""The driver of darumasan's telescopic arm: a rack and pinion, which a Dynamixel servo drives over several turns.

The safe state is limp, so that anybody can push the arm in. The servo counts its turns only while it has power, so the
arm is first homed against its inner stop. The servo cannot tell the two stops apart. With the wrong `arm.servo.sign`
the arm therefore homes outwards, and the driver does not notice.

Lengths are along the rack, and grow outwards.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import CompensatedServos
from asobi.hardware.devices.dynamixel.tables import MODELS, STEPS_PER_TURN, Model
from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.rigs.darumasan import SHORTEST_EXTENSION, Arm

_DEVICE_NAME = "arm"
_GEAR_FRICTION = 0.09  # N m in an MX-64; measured by Rhoban's bam
# A rack that is suddenly blocked may push with this many newtons. The paper takes a limit of 110 N from ISO/TS 15066,
# and this leaves 2 % for the steps in which a servo reads its supply voltage.
_PEAK_FORCE = 108.0

# All of the following are assumed.
_INNER_TOLERANCE = 0.005  # m that the rack may read below its zero
_OUTER_TOLERANCE = 0.02  # m that the rack may read beyond its full travel
_BIAS_RAMP = 0.005  # m of the rack's travel over which the rig's bias comes in
_HOMING_FORCE = 5.0  # N that are left for the rack after the gears' friction
_HOMING_REACH = 1.3  # times the full travel, because an arm that is not yet calibrated may exceed it
_HOMING_SPEED = 0.1  # m/s
# The homing goal is at most this many metres ahead of the rack. That is enough for the full force, and it is as far as
# the rack goes on if the program dies.
_HOMING_LEAD = 0.01
_STALL_DISTANCE = 0.001  # m; the rack has stalled if it stays within this for `_STALL_TIME`
_STALL_TIME = 0.5  # s
# A stalled rack is sent this many metres back out. If it does not go half of that, it was jammed or slow to start.
_BACK_OFF = 4 * _STALL_DISTANCE


@dataclass(frozen=True)
class ArmState:
    extension: float  # m; until the arm is homed, this is the largest possible extension
    homed: bool


class TelescopicArm:
    """The telescopic arm. `period` is the seconds between reads. A fault persists until the next `enable`."""

    def __init__(self, rig: Arm, period: float, clock: Clock) -> None:
        self._rig = rig
        self._period = period
        self._clock = clock
        self._radius = rig.travel_per_turn / math.tau  # m, of the pinion; R in the paper's equation 2
        self._full_travel = rig.max_extension + rig.bias  # m of the rack
        model = next(model for model in MODELS.values() if model.name == rig.servo.model)
        self._check_turn_count(model)
        # When the rack is blocked, the PWM duty that its speed needed becomes force before any program can lower it.
        speed_at_peak_force = _PEAK_FORCE * self._radius**2 / model.back_emf
        self.speed = min(rig.speed, speed_at_peak_force, model.no_load_speed * self._radius)
        """The highest speed in m/s. It is the rig's, unless the peak force or the servo allows less."""
        self._servos = CompensatedServos(
            _DEVICE_NAME,
            rig,
            {"its servo": rig.servo},
            period,
            clock,
            max_speed=self.speed / self._radius,
            multi_turn=True,
        )
        self.description = f"{self._servos.description}; multi-turn, {rig.travel_per_turn:g} m a turn"
        if self.speed < rig.speed:
            self.description += (
                f", which within {_PEAK_FORCE:g} N and the servo's speed gives only {self.speed:.2f} "
                f"of the rig's {rig.speed:g} m/s"
            )
        self._position = 0.0  # m of the rack, from the servo's own zero
        self._home: float | None = None  # the position of the inner stop, once the arm is homed
        self._homing: _Homing | None = None
        self._driven_at: float | None = None  # the time of the last goal; None while limp
        self._enabled = False
        self._fault: Fault | None = None

    @property
    def confirmed_limp(self) -> bool:
        """Whether the servo confirmed to `close` that its torque is off."""
        return self._servos.confirmed_limp

    def read(self) -> ArmState:
        with self._limp_on_fault():
            (joint,) = self._servos.read()
            self._position = joint.angle * self._radius
            if self._home is None:
                return ArmState(self._rig.max_extension, homed=False)
            travel = self._position - self._home
            if not -_INNER_TOLERANCE <= travel <= self._full_travel + _OUTER_TOLERANCE:
                self._home = None
                raise Fault(
                    _DEVICE_NAME,
                    f"it reads {travel:.3f} m, outside its travel; it has slipped, or was held as it homed",
                )
            bias = self._rig.bias * min(max(travel / _BIAS_RAMP, 0.0), 1.0)
            return ArmState(max(travel - bias, 0.0), homed=True)

    def enable(self) -> None:
        """Make the arm ready for goals, but leave it limp. It stays homed only if the servo has never lost power."""
        self.stop()
        home = self._home
        self._home = None  # in case the next line raises
        self._servos.enable()
        self._home = home if self._servos.kept_power else None
        self._enabled = True
        self._fault = None

    def write(self, extension: float | None) -> None:
        """Go to `extension` in metres, or go limp for `None`. Until homed, any number only continues the homing."""
        with self._limp_on_fault():
            if extension is not None and math.isnan(extension):
                raise Fault(_DEVICE_NAME, "it was given a goal that is not a number")
            if not self._enabled:
                return
            if extension is None:
                self._homing = None
                self._driven_at = None
                self._servos.write([JointGoal(self._position / self._radius, 0.0)])
                return
            if self._driven_at is None:  # a servo that has restarted since the last read has lost its limits
                self.read()
            # A silent servo may be restarting, and would then receive a goal that is wrong by whole turns.
            if self._servos.all_replied:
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
        if self._home is None:
            self._homing = self._homing or _Homing(self._position, _HOMING_REACH * self._full_travel, self.speed)
            goal = self._homing.step(self._position, elapsed)
            speed = self._homing.speed
            force = min(_HOMING_FORCE + _GEAR_FRICTION / self._radius, rig.max_force)
            self._home = self._homing.home
        else:
            travel = min(extension, rig.max_extension) + rig.bias if extension >= SHORTEST_EXTENSION else 0.0
            goal = self._home + travel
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

    def _check_turn_count(self, model: Model) -> None:
        """Raise `Fault` if the servo cannot count enough turns.

        Its count starts anywhere within the first turn, with the arm anywhere along its travel.
        """
        needed = _HOMING_REACH * self._full_travel / self._rig.travel_per_turn
        available = model.table.MULTI_TURN_LIMIT / STEPS_PER_TURN - 1
        if needed > available:
            raise Fault(
                _DEVICE_NAME,
                f"homing may take {needed:.1f} turns, but an {model.name} can be relied on to count {available:.0f}; "
                "fit a larger pinion, or a servo with 2.0 firmware",
            )


class _Homing:
    """One attempt to find the inner stop, a tick at a time. The rack retracts until it stalls, and then backs off.

    The attempt begins at the position `start`, and fails after retracting by `max_travel`. `max_speed` is in m/s.
    """

    home: float | None = None
    """The position of the stop, once it is confirmed."""

    def __init__(self, start: float, max_travel: float, max_speed: float) -> None:
        self.speed = min(_HOMING_SPEED, max_speed)
        self._start = start
        self._max_travel = max_travel
        self._goal = start
        self._rest_position = start  # where the rack was when it was last seen to move
        self._rest_time = 0.0  # s since then
        self._stalled = False

    def step(self, position: float, elapsed: float) -> float:
        """Return the next goal, given the rack's position after `elapsed` more seconds of being driven."""
        self._rest_time += elapsed
        return self._back_off(position) if self._stalled else self._retract(position, elapsed)

    def _retract(self, position: float, elapsed: float) -> float:
        if self._start - position > self._max_travel:
            raise Fault(
                _DEVICE_NAME,
                f"homing met no stop in {self._max_travel:.2f} m; check that the pinion grips, and arm.travel_per_turn",
            )
        if abs(position - self._rest_position) > _STALL_DISTANCE:
            self._rest_position = position
            self._rest_time = 0.0
        elif self._rest_time >= _STALL_TIME:
            self._rest_position = position
            self._rest_time = 0.0
            self._stalled = True
        self._goal = min(max(self._goal - self.speed * elapsed, position - _HOMING_LEAD), position)
        return self._goal

    def _back_off(self, position: float) -> float:
        if position - self._rest_position >= _BACK_OFF / 2:
            self.home = self._rest_position
            return self.home
        # The servo's own target first has to come back by the lead.
        if self._rest_time >= _STALL_TIME + _HOMING_LEAD / self.speed:
            raise Fault(
                _DEVICE_NAME, "homing moved it neither in nor out; it is jammed, or too stiff for its force cap"
            )
        return self._rest_position + _BACK_OFF
