"""The telescopic arm as one of the supervisor's parts, and what it and the base ask of each other."""

from math import inf, isfinite

from asobi.hardware.clock import Clock
from asobi.hardware.darumasan.reach import NARROW, UNKNOWN, permit_reach
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.telescope import Telescope
from asobi.hardware.driving import Driving
from asobi.rigs.darumasan import ARM_OUT, CAREFUL_SPEED, CAREFUL_TURN_RATE, SHORTEST_EXTENSION, DarumasanRig

# All assumed.
SLACK = 1.2  # times the careful speeds, up to which the arm may be out: the task drives at them, and motors overshoot
STALE = 0.1  # s after which the base's look at the scan no longer counts
DRAWING_IN = 2.0  # times as long as it should take, after which an arm that is still out is stuck

NOT_IN = "the arm is not yet homed and in"
OUT = "the arm is out"
NO_CONTACT = "the robot may touch nobody"
TOO_FAST = "the base is too fast for the arm to be out"


class Reaching:
    """A `Part` whose command is an extension. With none, it is homed if need be, and drawn in.

    Without `contact`, it stays in whatever it is told.
    """

    def __init__(self, arm: Telescope, driving: Driving, rig: DarumasanRig, clock: Clock, *, contact: bool) -> None:
        self._arm, self._driving, self._rig, self._clock = arm, driving, rig, clock
        self._contact = contact
        self.state = arm.read()
        self.speed = arm.speed
        """m/s that the arm can do, which may be less than the rig's."""
        self.ready = False
        """Whether it has been homed and in since the robot was last started."""
        self.sent, self.held_back = 0.0, ""
        self._called_in_at, self._doubt = inf, ""
        driving.restraint = self._restrain

    def read(self) -> None:
        self.state = self._arm.read()

    def enable(self) -> None:
        self.ready, self._called_in_at = False, inf
        self._arm.enable()

    def act(self, command: float | None, permitted: bool) -> None:
        if command and not isfinite(command):
            raise Fault("policy", f"its extension {command} is not finite")
        is_in = self.state.homed and self.state.extension < ARM_OUT
        self.ready |= is_in
        wanted = command if command and permitted and self.ready else 0.0
        going_out = wanted >= SHORTEST_EXTENSION
        self.sent, self._doubt = self._permit(wanted) if going_out or (self.ready and not is_in) else (0.0, "")
        self.held_back = self._doubt * going_out
        # Homing waits for the hold-to-run key, but an arm that is out must come in without it.
        self._arm.write(self.sent if permitted or self.ready else None)
        self._check_that_it_obeys(self.state.homed and not (is_in or self.sent) and (permitted or self.ready))

    def stop(self) -> None:
        self._arm.stop()
        self.sent = 0.0

    def _permit(self, asked: float) -> tuple[float, str]:
        if not self._contact:
            return 0.0, NO_CONTACT
        outlook = self._driving.outlook
        if not outlook or self._clock.now() - outlook.time > STALE:
            return 0.0, ""
        if outlook.now.speed > SLACK * CAREFUL_SPEED or abs(outlook.now.turn_rate) > SLACK * CAREFUL_TURN_RATE:
            return 0.0, TOO_FAST
        allowed, reason = permit_reach(min(asked, self._rig.arm.max_extension), outlook, self._rig)
        return allowed if allowed >= SHORTEST_EXTENSION else 0.0, reason

    def _check_that_it_obeys(self, called_in: bool) -> None:
        arm, now = self._rig.arm, self._clock.now()
        self._called_in_at = min(self._called_in_at, now) if called_in else inf
        if now - self._called_in_at > DRAWING_IN * arm.max_extension / self.speed:
            raise Fault("arm", f"it is stuck at {self.state.extension:.2f} m, and does not come in")

    def _restrain(self, command: tuple[float, float]) -> tuple[tuple[float, float], str]:
        allowed, reason = command, ""
        if not self.ready:
            allowed, reason = (0.0, 0.0), NOT_IN
        elif (
            self._doubt in (NARROW, UNKNOWN, NO_CONTACT) and self.state.extension > ARM_OUT
        ):  # or a turn would swing it there
            allowed, reason = (0.0, 0.0), OUT
        elif self.sent or self.state.extension > ARM_OUT:
            turn_rate = min(max(command[1], -CAREFUL_TURN_RATE), CAREFUL_TURN_RATE)
            allowed, reason = (min(command[0], CAREFUL_SPEED), turn_rate), OUT
        return allowed, reason if allowed != command else ""
