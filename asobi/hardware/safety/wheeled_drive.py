"""A wheeled base with its lidars, as one of the supervisor's parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf, isfinite, radians
from typing import Any, NamedTuple, cast

import numpy as np

from asobi.core.errors import AsobiError, imported, needs_extra
from asobi.hardware.clock import Clock
from asobi.hardware.devices.hokuyo import Hokuyo
from asobi.hardware.devices.interface import BaseDevice, BaseState, Fault, LidarDevice
from asobi.hardware.devices.pioneer import Pioneer
from asobi.hardware.safety import protective_stop
from asobi.hardware.safety.dead_reckoning import Reckoning
from asobi.hardware.safety.supervisor import TICK
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import Lidar, Ros, Safety, WheeledBase, aligned

TOO_CLOSE = np.float32(0.02)  # m, at which a thing is put that is too close to measure
REASONS = {
    protective_stop.FREE: "",
    protective_stop.BLOCKED: "something is in the way",
    protective_stop.BOUNDARY: "the edge of the field is near",
    protective_stop.BLIND: "a lidar has no reading for part of the way ahead",
}


def own_driver(device: str, rig: WheeledBase | Lidar) -> Any:
    """The user's class that the rig names. It is made as ours are, from its section of the rig and the clock."""
    try:
        return imported("driver", rig.driver)
    except AsobiError as error:
        raise Fault(device, str(error)) from error


def connect_base(rig: WheeledBase, ros: Ros, clock: Clock) -> BaseDevice:
    if rig.driver == "arcos":
        return Pioneer(rig, clock)
    if rig.driver != "ros":
        return cast(BaseDevice, own_driver("base", rig)(rig, clock))
    with needs_extra("ros"):
        from asobi.hardware.devices.ros import RosBase
    return RosBase(rig, ros, clock)


def connect_lidar(rig: Lidar, ros: Ros, clock: Clock) -> LidarDevice:
    if rig.driver == "scip":
        return Hokuyo(rig, clock)
    if rig.driver != "ros":
        return cast(LidarDevice, own_driver("lidar", rig)(rig, clock))
    with needs_extra("ros"):
        from asobi.hardware.devices.ros import RosLidar
    return RosLidar(rig, ros, clock)


class LowLidarDevice:
    """Any lidar's driver, with faults that name the low lidar."""

    def __init__(self, rig: Lidar, ros: Ros, clock: Clock) -> None:
        with self._naming_itself():
            self._lidar = connect_lidar(rig, ros, clock)
        self.description = self._lidar.description

    def read(self) -> Scan:
        with self._naming_itself():
            return self._lidar.read()

    def close(self) -> None:
        self._lidar.close()

    @staticmethod
    @contextmanager
    def _naming_itself() -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            raise Fault("low_lidar", fault.args[1]) from fault


@contextmanager
def kept_fresh(lidars: Iterable[LidarDevice], clock: Clock) -> Iterator[None]:
    """Read lidars during a long wait. Scans that are not read fill the port's buffer, and the new ones are lost."""

    def read() -> None:
        for lidar in lidars:
            with suppress(Fault):
                lidar.read()

    stop_reading = clock.every(TICK, read)
    try:
        yield
    finally:
        stop_reading()


class Sighting(NamedTuple):
    """One lidar's newest scan, and where it was made."""

    scan: Scan  # aligned
    then: Motion  # of the robot, at the time of the scan
    mount: Point  # m, of the lidar on the robot


def sighting(scan: Scan, lidar: Lidar, then: Motion) -> Sighting:
    """What the protective stop makes of a scan as the lidar gave it. What is too close is a return at the lidar."""
    ranges = np.maximum(scan.ranges, TOO_CLOSE)
    if not lidar.trust_no_echo:
        ranges[ranges == inf] = np.nan
    return Sighting(aligned(replace(scan, ranges=ranges), lidar, then.turn_rate), then, lidar.position)


class Guard:
    """`guard.permit`, with its records. With a `speed_cap` in m/s, no point of the base goes faster than that."""

    def __init__(self, base: WheeledBase, safety: Safety, field: Area, speed_cap: float = inf) -> None:
        self._base = base
        self._speed_cap = speed_cap
        self._bounds = protective_stop.Bounds.one(
            max_speed=min(base.max_speed, speed_cap),
            max_turn_rate=radians(base.max_turn_rate),
            radius=base.radius,
            keep_away=base.radius + safety.margin,
            open_space=safety.open_space,
            brakes={name: protective_stop.BRAKING * value for name, value in base.motors.items()} | {"gain": 1},
            **field._asdict(),
        )
        self._case = protective_stop.Case.zeros(1)
        self._sweep = protective_stop.Sweep.zeros(1)

    def permit(
        self, asked: tuple[float, float], now: Motion, sightings: Sequence[Sighting]
    ) -> tuple[tuple[float, float], str]:
        """The speed and turn rate that every lidar allows, and why, if they are less than those `asked` for."""
        robot = (max(now.speed, 0.0), now.turn_rate, (now.position, now.facing))
        still = (0.0, 0.0)
        self._case[0] = (robot, self._capped(*asked), 0, False, still, protective_stop.FREE, still, robot)
        points = np.empty(sum(len(one.scan.ranges) for one in sightings), np.complex128)
        for scan, then, mount in sightings:
            self._sweep[0] = ((then.position + then.facing * mount, then.facing), scan.first_angle, scan.step)
            protective_stop.gather(self._case, self._bounds, self._sweep, scan.ranges, points)
        protective_stop.permit(self._case, self._bounds, points)
        return self._case["allowed"].item(0), REASONS[self._case["reason"].item(0)]

    def _capped(self, speed: float, turn_rate: float) -> tuple[float, float]:
        """Both are scaled alike, so that the robot takes the same path, only more slowly."""
        speed = min(max(speed, 0.0), self._base.max_speed)
        most = radians(self._base.max_turn_rate)
        turn_rate = min(max(turn_rate, -most), most)
        rim_speed = speed + abs(turn_rate) * self._base.radius
        share = self._speed_cap / rim_speed if rim_speed > self._speed_cap else 1.0
        return share * speed, share * turn_rate


class Outlook(NamedTuple):
    """What a command was checked against."""

    time: float  # s
    now: Motion
    scan: Scan  # aligned
    then: Motion  # at the time of the scan


Restraint = Callable[[tuple[float, float]], tuple[tuple[float, float], str]]
"""Given a speed and a turn rate, it returns those that it allows, and why if they are less."""


class Driving:
    """A `Part` whose command is a speed and a turn rate.

    `devices` and `lidars` go by the rig's sections. The protective stop uses every lidar, and the game only "lidar".
    """

    silent = False
    """While this is set and the last command is still allowed, the base is sent nothing, which tests its watchdog."""

    def __init__(
        self, devices: Mapping[str, Any], base: WheeledBase, lidars: Mapping[str, Lidar], guard: Guard, clock: Clock
    ) -> None:
        self._base: BaseDevice = devices["base"]
        self._lidars: dict[str, LidarDevice] = {name: devices[name] for name in lidars}
        self._base_rig = base
        self._lidar_rigs = lidars
        self._guard = guard
        self._clock = clock
        self.state: BaseState = self._base.read()
        """The base's own last report."""
        self._reckoning = Reckoning(self._base_rig, self.state)
        self._scans = {name: lidar.read() for name, lidar in self._lidars.items()}
        self._scan_motion: Motion | None = None
        self.sent = (0.0, 0.0)
        self.held_back = ""
        self.restraint: Restraint = lambda command: (command, "")
        """What another part asks of the base. The guard has the last word."""
        self.outlook: Outlook | None = None
        """The last one, which another part may read without this one's lock."""

    @property
    def scan(self) -> Scan:
        """The newest of the lidar that the game uses, as it gave it."""
        return self._scans["lidar"]

    def read(self) -> None:
        # All are read even if one is at fault, so that the others' reports do not pile up.
        faults = []
        scans = {}
        try:
            self.state = self._base.read()
        except Fault as fault:
            faults.append(fault)
        for name, lidar in self._lidars.items():
            try:
                scans[name] = lidar.read()
            except Fault as fault:
                faults.append(fault)
        if faults:
            raise faults[-1]
        check_battery(self.state, self._base_rig)
        self._reckoning.reported(self.state)
        self._scans = scans
        self._scan_motion = None

    def enable(self) -> None:
        for name, rig in self._lidar_rigs.items():
            check_view(name, self._scans[name], rig)
        with kept_fresh(self._lidars.values(), self._clock):
            self._base.enable()

    def act(self, command: tuple[float, float] | None, permitted: bool) -> None:
        before = self.sent
        self.sent = (0.0, 0.0)
        self.held_back = "" if permitted else "the hold-to-run key is not held"
        if command and permitted:
            if not all(map(isfinite, command)):
                raise Fault("policy", f"its command {command} is not finite")
            time = self._clock.now()
            sightings = {name: self._sighting(name) for name in self._lidars}
            self.outlook = Outlook(time, self.motion(time), sightings["lidar"].scan, sightings["lidar"].then)
            command, restrained = self.restraint(command)
            self.sent, guarded = self._guard.permit(command, self.outlook.now, list(sightings.values()))
            self.held_back = guarded or restrained
        if self.silent and self.sent == before and any(before):
            return
        self._base.drive(*self.sent)
        self._reckoning.commanded(self._clock.now(), *self.sent)

    def _sighting(self, name: str) -> Sighting:
        scan = self._scans[name]
        rig = self._lidar_rigs[name]
        then = self.scan_motion() if name == "lidar" else self.motion(scan.time)
        return sighting(scan, rig, then)

    def stop(self) -> None:
        self._base.stop()
        self.sent = (0.0, 0.0)
        self._reckoning.commanded(self._clock.now(), *self.sent)

    def braking_time(self) -> float:
        """Seconds after `stop` in which the base comes to rest, by what it last reported, with some to spare."""
        state = self.state
        rig = self._base_rig
        ramps = abs(state.speed) / rig.acceleration, abs(state.turn_rate) / radians(rig.turn_acceleration)
        return max(ramps) / protective_stop.BRAKING + 2 * protective_stop.REACTION

    def place(self, position: Point, facing: Point) -> None:
        self._reckoning.place(position, facing)
        self._scan_motion = None

    def scan_motion(self) -> Motion:
        self._scan_motion = self._scan_motion or self.motion(self.scan.time)
        return self._scan_motion

    def motion(self, time: float) -> Motion:
        return self._reckoning.at(time)


def check_battery(state: BaseState, rig: WheeledBase) -> None:
    if state.voltage is not None and state.voltage < rig.low_battery:
        raise Fault("base", f"its battery is at {state.voltage:.1f} V, under low_battery = {rig.low_battery:g}")


def check_view(name: str, scan: Scan, rig: Lidar) -> None:
    """Refuse a lidar that, as it is mounted, has no beams in part of the view that the rig claims."""
    lit = aligned(replace(scan, ranges=np.ones_like(scan.ranges)), rig, 0.0)
    covered = np.degrees(abs(scan.step)) * np.isfinite(lit.ranges).sum()
    if covered < rig.field_of_view - 2 * max(rig.resolution, 1.0):
        raise Fault(name, f"at yaw = {rig.yaw:g} it covers {covered:.0f}° of field_of_view = {rig.field_of_view:g}")
