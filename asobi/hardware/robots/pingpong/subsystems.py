"""The racket and its guard as the supervisor's subsystems, with the limits that the racket is held to."""

from math import degrees, hypot, inf, isfinite, radians
from typing import TYPE_CHECKING, NamedTuple

from asobi.envs.pingpong.state import CONTROL_PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.robots.pingpong.trajectory import Trajectory, braking_waypoints
from asobi.hardware.safety.subsystem import ReadOnlySubsystem, Subsystem
from asobi.physics.table_tennis.racket import Racket, step_racket
from asobi.physics.vectors import Vec
from asobi.rigs.pingpong import MAX_RACKET_DELAY, RacketSettings

if TYPE_CHECKING:  # these need the extra `ros`
    from asobi.hardware.devices.ros import RosRacket
    from asobi.hardware.devices.ros.switches import RosInterlock

# All assumed.
LEAD_TIME = 0.01  # s from a step's decision to its start, for the policy to answer and the message to arrive
TRANSIT_TIME = 0.005  # s of that time for the message, which is a round trip of the network
MAX_LAG = MAX_RACKET_DELAY + 0.02  # s by which the racket may trail its trajectory
MAX_TILT_ERROR = radians(10)
MAX_START_DISTANCE = 0.5  # m outside the workspace; from farther out, the way in is not known to be clear


class RacketCommand(NamedTuple):
    """The velocity and the tilts that the racket is to have one period after `start`, as far as its limits allow."""

    start: float  # s on the clock
    velocity: Vec  # m/s
    yaw: float  # rad
    pitch: float  # rad


def check_start_position(racket: Racket, rig: RacketSettings) -> None:
    """Raise `Fault` unless the racket is above the table, and near enough to its workspace to be driven into it."""
    position = racket.position
    ranges = (rig.x, rig.y, rig.z)
    outside = max(max(low - value, value - high) for value, (low, high) in zip(position, ranges, strict=True))
    if outside > MAX_START_DISTANCE or position.z < rig.radius:
        raise Fault(
            "racket",
            f"it is at {describe_pose(racket)}, too far from its workspace or too low; "
            "move it there with its own controls, or correct racket.origin and the units of its messages",
        )


def describe_pose(racket: Racket) -> str:
    position = ", ".join(f"{coordinate:z.3f}" for coordinate in racket.position)
    return f"({position}) m with yaw {degrees(racket.yaw):z.0f}° and pitch {degrees(racket.pitch):z.0f}°"


class GuardOpened(Fault):
    """The racket may not move until the guard is closed and the operator confirms."""


class Interlock(ReadOnlySubsystem):
    """The guard's signal. Once the guard has been opened, it counts as open until the robot is started again."""

    def __init__(self, device: "RosInterlock") -> None:
        self._device = device
        self.opened = False

    def read(self) -> None:
        if not self._device.read():
            self.opened = True

    def enable(self) -> None:
        self._device.read()  # this reading is discarded, since the guard may have been open until just now
        self.opened = not self._device.read()
        if self.opened:
            raise GuardOpened("guard", "it is open")


class RacketDrive(Subsystem[RacketCommand]):
    """Sends each command once, with the braking that is to follow it. So the safe state is to send nothing.

    With a `speed_cap` in m/s, the racket's middle goes no faster than that, nor does its rim about the middle.
    """

    trajectory: Trajectory | None = None
    """What the racket has been sent. It is `None` until the first `enable`."""
    racket: Racket
    """The racket's state, by its latest feedback."""

    def __init__(
        self,
        device: "RosRacket",
        rig: RacketSettings,
        clock: Clock,
        speed_cap: float = inf,
        interlock: Interlock | None = None,
    ) -> None:
        self._device = device
        self._rig = rig
        self._clock = clock
        self._limits = rig.reach()
        self._limits["max_speed"] = min(rig.max_speed, speed_cap)
        self._limits["tilt_rate"] = min(radians(rig.tilt_rate), speed_cap / rig.radius)
        self._interlock = interlock
        self._last_command: RacketCommand | None = None
        self.late_count = 0
        """How many commands came after the racket had begun to brake."""
        self.held_back_count = 0
        """How many commands were not sent, because of the hold-to-run key or the guard."""
        self.read()

    @property
    def guard_was_opened(self) -> bool:
        return self._interlock is not None and self._interlock.opened

    def read(self) -> None:
        time, self.racket = self._device.read()
        if self.trajectory:
            errors = self.trajectory.following_errors(self.racket, time - MAX_LAG, time + TRANSIT_TIME)
            *position_errors, yaw_error, pitch_error = errors
            distance = hypot(*position_errors)
            tilt_error = max(yaw_error, pitch_error)
            if distance > self._rig.following_error or tilt_error > MAX_TILT_ERROR:
                raise Fault(
                    "racket",
                    f"it is {distance:.2f} m and {degrees(tilt_error):.0f}° off its course; it is blocked "
                    f"or switched off, it ignores {self._rig.command}, or its feedback is frozen",
                )

    def enable(self) -> None:
        time, racket = self._device.read()
        if not self.trajectory or time > self.trajectory.end + MAX_LAG:  # before then it may still be braking
            check_start_position(racket, self._rig)
            self.trajectory = Trajectory(time, racket)

    def act(self, command: RacketCommand | None, permitted: bool) -> None:
        if command is None or command is self._last_command or not self.trajectory:
            return
        self._last_command = command
        now = self._clock.now()
        if not isfinite(command.start + hypot(*command.velocity) + command.yaw + command.pitch):
            raise Fault("policy", f"its command {command[1:]} is not finite")
        if not permitted or self.guard_was_opened:
            self.held_back_count += 1
            return
        start = min(max(command.start, now + TRANSIT_TIME), now + LEAD_TIME + CONTROL_PERIOD)
        if start > command.start:
            self.late_count += 1
        end = start + CONTROL_PERIOD
        at_start = self.trajectory.at(start)
        at_end = step_racket(at_start, command.velocity, command.yaw, command.pitch, self._limits[0], CONTROL_PERIOD)
        waypoints = [(start, at_start), (end, at_end), *braking_waypoints(end, at_end, self._rig.acceleration)]
        self._device.send(waypoints)
        self.trajectory.splice(waypoints)

    def stop(self) -> None:
        """Do nothing, since the racket has already been sent its braking."""
