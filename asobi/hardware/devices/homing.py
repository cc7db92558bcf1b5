"""Finding the inner stop of a rack, a tick at a time. Lengths are along the rack, and grow outwards."""

from asobi.hardware.devices.interface import Fault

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
        self._device, self._start, self._farthest = device, start, farthest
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
            self._resting_at, self._waited = position, 0.0
        elif self._waited >= STALL_TIME:
            self._resting_at, self._waited, self._stalled = position, 0.0, True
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
