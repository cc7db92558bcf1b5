"""The telescopic arm as a subsystem, and the limits that the arm and the base put on each other.

How far the arm may go is decided from the raw scan alone, whatever the tracker believes. The arm may be out only while
the base is slow, and the base is slowed while the arm is out.
"""

from math import atan2, inf, isfinite

import numpy as np
from numpy.typing import NDArray

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.telescopic_arm import TelescopicArm
from asobi.hardware.safety.protective_stop import DriveCommand
from asobi.hardware.safety.subsystem import Subsystem
from asobi.hardware.safety.wheeled_drive import Surroundings, WheeledDrive
from asobi.rigs.darumasan import (
    ARM_OUT_EXTENSION,
    ARM_OUT_MAX_SPEED,
    ARM_OUT_MAX_TURN_RATE,
    SHORTEST_EXTENSION,
    TIP_RADIUS,
    DarumasanRig,
)

# All assumed.
MAX_DEPTH = 0.2  # m beyond the nearest return in line, which leaves room for a player who bends back
LANE = 2 * TIP_RADIUS  # m to each side of the arm's line, within which a return is in line
HEAD_LANE = 0.12  # m, the same for narrow objects: a head is wider than its neck, and a turn takes time to stop
MAX_UNKNOWN_SHARE = 0.25  # of the beams along the arm that may have no reading
NARROWEST_TORSO = 0.2  # m. An adult's head is as long as this, and a child of 1.1 m is wider.
OBJECT_GAP = 0.12  # m between neighbouring returns, from which they belong to two objects
PROTRUSION = 0.1  # m by which something, such as a nose, may be nearer at the arm's height than at the lidar's
END_POINTS = 3  # how many returns are averaged at each end of an object, against the noise
SPEED_TOLERANCE = (
    1.2  # times the careful speeds, up to which the arm may be out. The task drives at them, and overshoots.
)
MAX_SCAN_AGE = 0.1  # s after which the base's `surroundings` no longer count
STUCK_FACTOR = 2.0  # times as long as drawing in should take, after which an arm that is still out is stuck

# Why the arm is held back.
NO_READING = "the lidar has no reading along the arm"
TOO_NARROW = "what is before the arm is too narrow to be a torso"
TOO_DEEP = f"the arm would go over {MAX_DEPTH} m into what is before it"
NO_CONTACT = "the robot may touch nobody"
TOO_FAST = "the base is too fast for the arm to be out"
# Why the base is held back.
NOT_IN = "the arm is not yet homed and in"
IS_OUT = "the arm is out"


class ArmDrive(Subsystem[float]):
    """The arm. Its command is an extension in metres. With no command, it is homed if need be, and drawn in.

    Without `contact`, it stays in whatever it is told. It installs itself as the `command_filter` of `base`.
    """

    def __init__(
        self, arm: TelescopicArm, base: WheeledDrive, rig: DarumasanRig, clock: Clock, *, contact: bool
    ) -> None:
        self._arm = arm
        self._base = base
        self._rig = rig
        self._clock = clock
        self._contact = contact
        self.state = arm.read()
        self.speed = arm.speed
        """The m/s that the arm can do, which may be less than the rig's."""
        self.ready = False
        """Whether the arm has been homed and in since the robot was last started."""
        self.sent = 0.0
        """The last extension that was allowed."""
        self.held_back = ""
        """Why `sent` is less than what was requested, or "" if it is not."""
        self._called_in_at = inf  # s on the clock, since when an arm that is out has been told to come in
        self._limit_reason = ""  # like `held_back`, but also set while the arm is coming in
        base.command_filter = self._filter_base_command

    def read(self) -> None:
        self.state = self._arm.read()

    def enable(self) -> None:
        self.ready = False
        self._called_in_at = inf
        self._arm.enable()

    def act(self, command: float | None, permitted: bool) -> None:
        if command and not isfinite(command):
            raise Fault("policy", f"its extension {command} is not finite")
        is_in = self.state.homed and self.state.extension < ARM_OUT_EXTENSION
        self.ready |= is_in
        wanted = command if command and permitted and self.ready else 0.0
        going_out = wanted >= SHORTEST_EXTENSION
        if going_out or (self.ready and not is_in):
            self.sent, self._limit_reason = self._permit(wanted)
        else:
            self.sent = 0.0
            self._limit_reason = ""
        self.held_back = self._limit_reason if going_out else ""
        # Homing waits for the hold-to-run key, but an arm that is out must come in without it.
        may_move = permitted or self.ready
        self._arm.write(self.sent if may_move else None)
        self._check_not_stuck(called_in=self.state.homed and not is_in and not self.sent and may_move)

    def stop(self) -> None:
        self._arm.stop()
        self.sent = 0.0

    def _permit(self, requested: float) -> tuple[float, str]:
        """The extension that is allowed, and the reason if it is less."""
        if not self._contact:
            return 0.0, NO_CONTACT
        surroundings = self._base.surroundings
        if not surroundings or self._clock.now() - surroundings.time > MAX_SCAN_AGE:
            return 0.0, ""
        motion = surroundings.motion
        if (
            motion.speed > SPEED_TOLERANCE * ARM_OUT_MAX_SPEED
            or abs(motion.turn_rate) > SPEED_TOLERANCE * ARM_OUT_MAX_TURN_RATE
        ):
            return 0.0, TOO_FAST
        allowed, reason = permit_reach(min(requested, self._rig.arm.max_extension), surroundings, self._rig)
        return (allowed if allowed >= SHORTEST_EXTENSION else 0.0), reason

    def _check_not_stuck(self, *, called_in: bool) -> None:
        now = self._clock.now()
        self._called_in_at = min(self._called_in_at, now) if called_in else inf
        if now - self._called_in_at > STUCK_FACTOR * self._rig.arm.max_extension / self.speed:
            raise Fault("arm", f"it is stuck at {self.state.extension:.2f} m, and does not come in")

    def _filter_base_command(self, command: DriveCommand) -> tuple[DriveCommand, str]:
        allowed = command
        reason = ""
        if not self.ready:
            allowed = (0.0, 0.0)
            reason = NOT_IN
        elif self._limit_reason in (TOO_NARROW, NO_READING, NO_CONTACT) and self.state.extension > ARM_OUT_EXTENSION:
            # Even a turn could swing the arm into what it must not touch.
            allowed = (0.0, 0.0)
            reason = IS_OUT
        elif self.sent or self.state.extension > ARM_OUT_EXTENSION:
            speed, turn_rate = command
            allowed = (
                min(speed, ARM_OUT_MAX_SPEED),
                min(max(turn_rate, -ARM_OUT_MAX_TURN_RATE), ARM_OUT_MAX_TURN_RATE),
            )
            reason = IS_OUT
        return allowed, (reason if allowed != command else "")


def permit_reach(requested: float, surroundings: Surroundings, rig: DarumasanRig) -> tuple[float, str]:
    """The extension in metres that the scan allows, and the reason if it is less than `requested`.

    The arm stays in unless the lidar sees along it, and everything that it could meet is as wide as a torso.
    """
    motion = surroundings.motion
    scan = surroundings.scan
    scan_motion = surroundings.scan_motion
    arm = rig.arm

    # The lidar's position and its rays at the time of the scan, in the robot's present frame.
    rotation = scan_motion.facing / motion.facing
    lidar = (scan_motion.position - motion.position) / motion.facing + rotation * rig.lidar.position
    rays = rotation * np.exp(1j * scan.angles)
    # The beams ahead, from the robot's right to its left, even where the seam of an all-round scan is among them.
    ahead = np.flatnonzero(rays.real > 0)
    ahead = ahead[np.argsort(rays.imag[ahead], kind="stable")]
    rays = rays[ahead]
    ranges = scan.ranges[ahead]

    lane_corners = [complex(x, y) - lidar for x in (arm.x, arm.x + arm.max_extension) for y in (-LANE, LANE)]
    corner_angles = [atan2(corner.imag, corner.real) for corner in lane_corners]
    along_arm = (min(corner_angles) <= np.angle(rays)) & (np.angle(rays) <= max(corner_angles))
    if not along_arm.any() or np.isnan(ranges[along_arm]).mean() > MAX_UNKNOWN_SHARE:
        return 0.0, NO_READING

    known = ~np.isnan(ranges)
    points = lidar + rays[known] * np.minimum(ranges[known], rig.lidar.max_range)
    gaps = points.real - arm.x  # ahead of the tip when the arm is in
    offsets = np.abs(points.imag)  # from the arm's line
    object_ids = np.cumsum(np.abs(np.diff(points, prepend=points[0])) > OBJECT_GAP)
    nearest = float(gaps[offsets <= LANE].min(initial=np.inf))
    # What is beside and behind the nearest object in line is usually a player's own arm, so it is left out.
    at_risk = (offsets <= LANE) | ((offsets <= HEAD_LANE) & (gaps < nearest))
    within_reach = gaps < arm.max_extension + PROTRUSION
    for object_id in set(object_ids[at_risk & within_reach].tolist()):
        if _width(points[object_ids == object_id]) < NARROWEST_TORSO:
            return 0.0, TOO_NARROW

    deepest = max(nearest + MAX_DEPTH, 0.0)
    return (requested, "") if requested <= deepest else (deepest, TOO_DEEP)


def _width(points: NDArray[np.complex128]) -> float:
    """The metres between the two ends of an object's returns."""
    return float(abs(points[:END_POINTS].mean() - points[-END_POINTS:].mean()))
