"""The telescopic arm as one of the supervisor's parts, and what it and the base ask of each other.

How far the arm may go, by the raw scan alone, whatever the tracker thinks.
"""

from math import atan2, inf, isfinite

import numpy as np
from numpy.typing import NDArray

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.telescope import Telescope
from asobi.hardware.safety.wheeled_drive import Driving, Outlook
from asobi.rigs.darumasan import ARM_OUT, CAREFUL_SPEED, CAREFUL_TURN_RATE, SHORTEST_EXTENSION, TIP_RADIUS, DarumasanRig

# All assumed.
DEEPEST = 0.2  # m beyond the nearest return in line, which leaves room for a player who bends back
LANE = 2 * TIP_RADIUS  # m to each side of the arm's line, within which a return is in line
HEAD_LANE = 0.12  # m, likewise for narrow things: a head is wider than its neck, and a turn takes time to stop
UNKNOWN_SHARE = 0.25  # of the beams along the arm that may have no reading
NARROWEST_TORSO = 0.2  # m. An adult's head is as long as this, and a child of 1.1 m is wider.
JUMP = 0.12  # m between neighbouring returns, from which they are of two things
NOSE = 0.1  # m by which something may be nearer at the arm's height than at the lidar's
END_POINTS = 3  # that are averaged at each end of a thing, against the noise

UNKNOWN = "the lidar has no reading along the arm"
NARROW = "what is before the arm is too narrow to be a torso"
TOO_DEEP = f"the arm would go over {DEEPEST} m into what is before it"


def permit_reach(asked: float, outlook: Outlook, rig: DarumasanRig) -> tuple[float, str]:
    """The extension that is allowed, and why, if it is less."""
    now = outlook.now
    scan = outlook.scan
    then = outlook.then
    arm = rig.arm
    turn = then.facing / now.facing
    lidar = (then.position - now.position) / now.facing + turn * rig.lidar.position
    rays = turn * np.exp(1j * scan.angles)
    # From the robot's right to its left, even where the seam of an all-round scan is ahead.
    ahead = np.flatnonzero(rays.real > 0)
    ahead = ahead[np.argsort(rays.imag[ahead], kind="stable")]
    rays = rays[ahead]
    ranges = scan.ranges[ahead]
    corners = [complex(x, y) - lidar for x in (arm.x, arm.x + arm.max_extension) for y in (-LANE, LANE)]
    edges = [atan2(corner.imag, corner.real) for corner in corners]
    along = (min(edges) <= np.angle(rays)) & (np.angle(rays) <= max(edges))
    if not along.any() or np.isnan(ranges[along]).mean() > UNKNOWN_SHARE:
        return 0.0, UNKNOWN
    known = ~np.isnan(ranges)
    points = lidar + rays[known] * np.minimum(ranges[known], rig.lidar.max_range)
    gaps = points.real - arm.x
    aside = np.abs(points.imag)
    things = np.cumsum(np.abs(np.diff(points, prepend=points[0])) > JUMP)
    nearest = float(gaps[aside <= LANE].min(initial=np.inf))
    # What is beside and behind the nearest thing in line is a player's own arm, as a rule.
    at_risk = (aside <= LANE) | ((aside <= HEAD_LANE) & (gaps < nearest))
    for thing in set(things[at_risk & (gaps < arm.max_extension + NOSE)].tolist()):
        if _width(points[things == thing]) < NARROWEST_TORSO:
            return 0.0, NARROW
    deepest = max(nearest + DEEPEST, 0.0)
    return (asked, "") if asked <= deepest else (deepest, TOO_DEEP)


def _width(points: NDArray[np.complex128]) -> float:
    return float(abs(points[:END_POINTS].mean() - points[-END_POINTS:].mean()))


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
        self._arm = arm
        self._driving = driving
        self._rig = rig
        self._clock = clock
        self._contact = contact
        self.state = arm.read()
        self.speed = arm.speed
        """m/s that the arm can do, which may be less than the rig's."""
        self.ready = False
        """Whether it has been homed and in since the robot was last started."""
        self.sent = 0.0
        self.held_back = ""
        self._called_in_at = inf
        self._doubt = ""
        driving.restraint = self._restrain

    def read(self) -> None:
        self.state = self._arm.read()

    def enable(self) -> None:
        self.ready = False
        self._called_in_at = inf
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
        arm = self._rig.arm
        now = self._clock.now()
        self._called_in_at = min(self._called_in_at, now) if called_in else inf
        if now - self._called_in_at > DRAWING_IN * arm.max_extension / self.speed:
            raise Fault("arm", f"it is stuck at {self.state.extension:.2f} m, and does not come in")

    def _restrain(self, command: tuple[float, float]) -> tuple[tuple[float, float], str]:
        allowed = command
        reason = ""
        if not self.ready:
            allowed = (0.0, 0.0)
            reason = NOT_IN
        elif (
            self._doubt in (NARROW, UNKNOWN, NO_CONTACT) and self.state.extension > ARM_OUT
        ):  # or a turn would swing it there
            allowed = (0.0, 0.0)
            reason = OUT
        elif self.sent or self.state.extension > ARM_OUT:
            turn_rate = min(max(command[1], -CAREFUL_TURN_RATE), CAREFUL_TURN_RATE)
            allowed = (min(command[0], CAREFUL_SPEED), turn_rate)
            reason = OUT
        return allowed, reason if allowed != command else ""
