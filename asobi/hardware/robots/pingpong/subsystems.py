"""The racket and its guard as the supervisor's subsystems, with the limits that the racket is held to."""

from math import degrees, hypot, inf, isfinite, radians
from typing import TYPE_CHECKING, NamedTuple

from asobi.envs.pingpong.state import CONTROL_PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.robots.pingpong.trajectory import Course, braking
from asobi.hardware.safety.subsystem import ReadOnlySubsystem, Subsystem
from asobi.physics.table_tennis.racket import Racket, step_racket
from asobi.physics.vectors import Vec
from asobi.rigs.pingpong import MAX_RACKET_DELAY, RacketSettings

if TYPE_CHECKING:
    from asobi.hardware.devices.ros import RosRacket
    from asobi.hardware.devices.ros.switches import RosInterlock

# All assumed.
LEAD = 0.01  # s by which a step is commanded ahead of its start: for the policy to answer, and the message to arrive
TRANSIT = 0.005  # s of that for the message, which is a round trip of the network
LAG = MAX_RACKET_DELAY + 0.02  # s by which the racket may trail its course
TILT_ERROR = radians(10)
FAR_OUT = 0.5  # m outside the workspace, from where the way in is not known to be clear


class Order(NamedTuple):
    """What the racket is to have one period after `start`, as far as its limits allow."""

    start: float  # s on the clock
    velocity: Vec
    yaw: float
    pitch: float


def check_start(racket: Racket, rig: RacketSettings) -> None:
    position = racket.position
    ends = (rig.x, rig.y, rig.z)
    outside = max(max(low - place, place - high) for place, (low, high) in zip(position, ends, strict=True))
    if outside > FAR_OUT or position.z < rig.radius:
        raise Fault(
            "racket",
            f"it is at {words(racket)}, too far from its workspace or too low; "
            "move it there with its own controls, or correct racket.origin and the units of its messages",
        )


def words(racket: Racket) -> str:
    place = ", ".join(f"{part:z.3f}" for part in racket.position)
    return f"({place}) m with yaw {degrees(racket.yaw):z.0f}° and pitch {degrees(racket.pitch):z.0f}°"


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
        self._device.read()  # it may have been open until just now
        self.opened = not self._device.read()
        if self.opened:
            raise GuardOpened("guard", "it is open")


class RacketDrive(Subsystem[Order]):
    """Each order is sent once, with the braking that is to follow it. So the safe state is to send nothing.

    With a `speed_cap` in m/s, the racket's middle goes no faster than that, nor does its rim about the middle.
    """

    course: Course | None = None
    """From the first `enable` on."""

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
        self._reach = rig.reach()
        self._clock = clock
        self._reach["max_speed"] = min(rig.max_speed, speed_cap)
        self._reach["tilt_rate"] = min(radians(rig.tilt_rate), speed_cap / rig.radius)
        self._interlock = interlock
        self._answered: Order | None = None
        self.late = self.held_back = 0
        """Counts of the orders before which it had begun to brake, and of those that the key or the guard held back."""
        self.read()

    @property
    def guard_was_opened(self) -> bool:
        return self._interlock is not None and self._interlock.opened

    def read(self) -> None:
        time, self.racket = self._device.read()
        if self.course:
            *place, yaw, pitch = self.course.stray(self.racket, time - LAG, time + TRANSIT)
            if hypot(*place) > self._rig.following_error or max(yaw, pitch) > TILT_ERROR:
                raise Fault(
                    "racket",
                    f"it is {hypot(*place):.2f} m and {degrees(max(yaw, pitch)):.0f}° off its course; it is blocked "
                    f"or switched off, it ignores {self._rig.command}, or its feedback is frozen",
                )

    def enable(self) -> None:
        time, racket = self._device.read()
        if not self.course or time > self.course.end + LAG:  # else it may still be braking
            check_start(racket, self._rig)
            self.course = Course(time, racket)

    def act(self, command: Order | None, permitted: bool) -> None:
        order = command
        if order is None or order is self._answered or not self.course:
            return
        self._answered, now = order, self._clock.now()
        if not isfinite(order.start + hypot(*order.velocity) + order.yaw + order.pitch):
            raise Fault("policy", f"its command {order[1:]} is not finite")
        if not permitted or self.guard_was_opened:
            self.held_back += 1
            return
        start = min(max(order.start, now + TRANSIT), now + LEAD + CONTROL_PERIOD)
        self.late += start > order.start
        first = self.course.at(start)
        second = step_racket(first, order.velocity, order.yaw, order.pitch, self._reach[0], CONTROL_PERIOD)
        waypoints = [
            (start, first),
            (start + CONTROL_PERIOD, second),
            *braking(start + CONTROL_PERIOD, second, self._rig.acceleration),
        ]
        self._device.send(waypoints)
        self.course.turn_to(waypoints)

    def stop(self) -> None:
        pass
