"""The checks of any wheeled robot: its dimensions, its lidars' frames, how its base moves, and its watchdog.

What `asobi rig check` makes of a wheeled robot's base and lidar.

What the operator of a rehearsal does for any wheeled robot.
"""

from cmath import phase
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial, reduce
from math import inf, pi, radians
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import Check, Station
from asobi.hardware.commissioning.inspection import Account, Connectors, Finding, try_devices
from asobi.hardware.commissioning.readings import Readings, reading
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.robots.wheeled.emulation import WheeledEmulation
from asobi.hardware.robots.wheeled.robot import WheeledRig, WheeledRobot, fitted_lidars
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.subsystem import Part
from asobi.hardware.safety.supervisor import TICK
from asobi.hardware.safety.wheeled_drive import Guard, check_battery, check_view, sighting
from asobi.perception.lidar.people import Sees, find_people
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import Lidar, WheeledBase, aligned

# All assumed.
TAPE_TOLERANCE = 0.015  # m
POLE_DISTANCE = 0.8  # m beyond the base's radius, which leaves room to creep towards it
POLE_TOLERANCE = 0.05  # m, the smallest margin that a rig may have
POLE_WIDTH = 0.1  # m, at most
ROOM = 1.0  # m beyond the pole, within which nothing else may change
NEW_RETURN = 0.1  # m by which a beam must shorten to have met something new
SCANS = 3  # that are merged, against noise and lost beams
COVERED = radians(20)  # either side of straight ahead, that a cloth surely covers
AT_THE_WINDOW = 0.06  # m from the middle of a lidar
CLEAR_SHARE = 0.1  # of those beams, that may still seem to pass the cloth
CREEP_SPEED, CREEP_TURN_RATE = 0.1, radians(15)  # m/s and rad/s
CREEP_TIME = 2.0  # s of driving, and of turning
SLOWEST, FASTEST = 0.5, 1.15  # times its command, at which a base may move
RUNAWAY = 2.0  # times a creep, at which it is stopped at once
STILL, STILL_TIME = 0.01, 0.25  # a base has stopped if it goes under so many m in so many s
LONGEST_WATCHDOG = 2.0  # s, which is a Pioneer's default
WATCHDOG_SLACK = 0.25  # s for the base to brake from a creep, and to report it

RADIUS = "How many millimetres is it from the middle of the axle to the farthest part of the body, foam arms aside?"
CLEAR_THE_FLOOR = "Clear the floor within 3 m of the robot, and stand outside that."
UNCOVER = "Take the cloth away."
CREEPING = "Stand clear: the robot will creep towards the pole, and turn a little."
GOING_SILENT = "Take the pole away. The robot will creep ahead and then be sent nothing, and it must stop by itself."

_BASE_LINK = ("base.driver", "base.port", "base.topics.command", "base.topics.odometry", "base.topics.stamped")
_LIDAR_FRAME = ("driver", "port", "topic", "height", "x", "y", "yaw", "upside_down", "field_of_view", "trust_no_echo")


def wheeled_checks(rig: WheeledRig, dimensions: Mapping[str, str]) -> list[Check]:
    """`dimensions` has the question for each further length of the rig that safety rests on, by its setting."""
    lidars = fitted_lidars(rig)
    questions = {**{f"{name}.height": ask_height(name) for name in lidars}, **dimensions}
    watchdog = ("base.topics.watchdog", "base.topics.watchdog_parameter")
    checks = [Check("dimensions", ("base.radius", *questions), partial(_check_dimensions, questions))]
    for name in lidars:
        checks.append(Check(name, tuple(f"{name}.{one}" for one in _LIDAR_FRAME), partial(_check_lidar, name)))
    checks.append(Check("base", _BASE_LINK, _check_base))
    checks.append(Check("watchdog", (*_BASE_LINK, *watchdog), _check_watchdog))
    return checks


def ask_height(name: str) -> str:
    return f"How many millimetres above the floor is the beam of the {name.replace('_', ' ')}?"


def _check_dimensions(questions: Mapping[str, str], station: Station[Any]) -> str:
    radius = station.operator.measure(RADIUS) / 1000
    if radius > station.rig.base.radius + TAPE_TOLERANCE:
        raise AsobiError(f"the body reaches {radius:g} m from the axle, but base.radius is {station.rig.base.radius:g}")
    for setting, question in questions.items():
        measured = station.operator.measure(question) / 1000
        written: Any = reduce(getattr, setting.split("."), station.rig)
        if abs(measured - written) > TAPE_TOLERANCE:
            raise AsobiError(f"you measured {measured:g} m, but {setting} is {written:g}")
    return f"the tape agrees with base.radius, {', '.join(questions)}"


def pole_spots(base: WheeledBase) -> tuple[Point, Point]:
    """In the robot's frame, to whole decimetres. The second is to the left, which shows a scan that is mirrored."""
    distance = round(base.radius + POLE_DISTANCE, 1)
    return complex(distance), complex(0.5, distance)


def pole_height(rig: WheeledRig, name: str) -> float:
    """The low lidar's pole is too short for the other lidar, which shows whether their ports are exchanged."""
    height: float = getattr(rig, name).height
    return height + (0.1 if name == "low_lidar" else 0.2)


def ask_for_pole(rig: WheeledRig, name: str, spot: Point) -> str:
    aside = f" and {1000 * spot.imag:.0f} mm to the left" if spot.imag else ""
    return (
        f"Stand a pole, tube or bottle, 40 to {1000 * POLE_WIDTH:.0f} mm thick and about "
        f"{1000 * pole_height(rig, name):.0f} mm tall, {1000 * spot.real:.0f} mm ahead of the middle of the axle"
        f"{aside}. Then go back out."
    )


def _merged(scans: list[Scan], lidar: Lidar) -> NDArray[np.complex128]:
    """A return for each beam, in the robot's frame, from some scans of a still robot. One with none is very far."""
    scans = [aligned(scan, lidar, 0.0) for scan in scans]
    ranges = np.fmin(np.fmax.reduce([scan.ranges for scan in scans]), lidar.max_range)
    typical = np.median([np.fmin(scan.ranges, ranges) for scan in scans], axis=0)
    return np.asarray(lidar.position + typical * np.exp(1j * scans[-1].angles))


def _middle_of(returns: NDArray[np.complex128], lidar: Lidar) -> Point:
    """The axis of a round pole. On average, the side that faces the lidar is pi / 4 of its radius nearer."""
    face = complex(returns.mean())
    ray = (face - lidar.position) / abs(face - lidar.position)
    width = min(float(np.ptp((returns / ray).imag)), POLE_WIDTH)
    return face + ray * width / 2 * pi / 4


def _words(place: Point) -> str:
    return f"{place.real:.2f} m ahead and {place.imag:z.2f} m to the left"


def _check_lidar(name: str, station: Station[Any]) -> str:
    rig = station.rig
    lidar: Lidar = getattr(rig, name)
    worst = 0.0
    with reading(station.devices[name](), station.clock) as scans:
        station.operator.confirm(CLEAR_THE_FLOOR)
        empty = _merged([scans.take() for _ in range(SCANS)], lidar)
        for spot in pole_spots(rig.base):
            station.operator.confirm(ask_for_pole(rig, name, spot))
            returns = _merged([scans.take() for _ in range(SCANS)], lidar)
            nearer = np.abs(returns - lidar.position) < np.abs(empty - lidar.position) - NEW_RETURN
            new = returns[nearer & (np.abs(returns) < abs(spot) + ROOM)]
            if not len(new):
                raise AsobiError(f"it does not see the pole; check {name}.port and {name}.yaw, and that it is level")
            closest = new[np.abs(new - spot).argmin()]
            seen = _middle_of(new[np.abs(new - closest) < POLE_WIDTH], lidar)
            if abs(seen - spot) > POLE_TOLERANCE:
                raise AsobiError(
                    f"it sees the pole {_words(seen)}, and not {_words(spot)}; "
                    f"correct {name}.x, {name}.y, {name}.yaw or {name}.upside_down"
                )
            worst = max(worst, abs(seen - spot))
        if lidar.trust_no_echo:
            _check_covered(name, station, scans)
    return f"it sees a pole within {1000 * worst:.0f} mm of where it stands"


def ask_to_cover(name: str) -> str:
    return f"Press a black cloth against the front of the {name.replace('_', ' ')}'s window, and hold it there."


def _check_covered(name: str, station: Station[Any], scans: Readings) -> None:
    """Dark clothes must not look like a clear way."""
    station.operator.confirm(ask_to_cover(name))
    scan = aligned(scans.take(), getattr(station.rig, name), 0.0)
    ahead = np.cos(scan.angles) > np.cos(COVERED)
    station.operator.confirm(UNCOVER)
    ranges = scan.ranges[ahead]
    if (ranges == inf).mean() > CLEAR_SHARE:
        raise AsobiError(f"it takes a black cloth for open space; set {name}.trust_no_echo = false")
    if (ranges > AT_THE_WINDOW).mean() > CLEAR_SHARE:
        raise AsobiError("it still gives ranges, so the cloth was not against its window")


class _CreepingBase(WheeledRobot):
    """The base and its lidars alone, under the supervisor. Everything else on the robot stays limp."""

    def _own_parts(self, devices: Mapping[str, Any]) -> dict[str, Part]:
        return {}

    def drive(self, command: tuple[float, float], period: float) -> None:
        self.supervisor.submit({"driving": command}, period)

    def raw(self) -> Any:
        return self.view()

    def creep(self, command: tuple[float, float], seconds: float) -> None:
        for _ in range(round(seconds / TICK)):
            self.drive(command, TICK)
            state = self.driving.state
            if max(abs(state.speed) / CREEP_SPEED, abs(state.turn_rate) / CREEP_TURN_RATE) > RUNAWAY:
                raise AsobiError("it goes far faster than it is told to; check the units of its commands")
            if self.driving.held_back:
                raise AsobiError(f"the robot cannot creep, since {self.driving.held_back}")
            self.clock.sleep(TICK)

    def wait_for_key(self) -> None:
        """With hold-to-run, a terminal takes a moment to tell that the key is held."""
        self.drive((0.0, 0.0), TICK)
        while not self.supervisor.permitted:
            self.clock.sleep(TICK)
            self.drive((0.0, 0.0), TICK)

    def look(self, lidar: Lidar) -> NDArray[np.complex128]:
        """Come to rest, and return what the main lidar then sees."""
        self.wait_until_still()
        scans = []
        for _ in range(SCANS):
            self._stand(1.5 / lidar.rate)
            scans.append(self.view().scan)
        return _merged(scans, lidar)

    def wait_until_still(self) -> None:
        self._stand(self.driving.braking_time())

    def _stand(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK) + 1):
            self.drive((0.0, 0.0), TICK)
            self.clock.sleep(TICK)


@contextmanager
def _creeping(station: Station[Any], request: str) -> Iterator[_CreepingBase]:
    rig = station.rig
    devices = {name: station.devices[name] for name in ("base", *fitted_lidars(rig))}
    floor = Area(-3 - 3j, 3 + 3j)
    limits = Limits(speed=max(CREEP_SPEED, CREEP_TURN_RATE * rig.base.radius))
    with closing(_CreepingBase(rig, floor, devices, station.clock, station.operator, limits)) as robot:
        robot.start(request, 0j, 1 + 0j)
        robot.wait_for_key()
        yield robot


def _check_base(station: Station[Any]) -> str:
    """The lidar, which has passed its own check, shows how the base truly moved."""
    rig = station.rig
    spot = pole_spots(rig.base)[0]
    station.operator.confirm(ask_for_pole(rig, "lidar", spot))
    with _creeping(station, CREEPING) as robot:
        pole = _pole_near(spot, robot.look(rig.lidar), rig.lidar, "the lidar does not see the pole")
        for command, motion in (((CREEP_SPEED, 0.0), "driving forwards"), ((0.0, CREEP_TURN_RATE), "turning left")):
            before = robot.view().motion
            robot.creep(command, CREEP_TIME)
            returns = robot.look(rig.lidar)
            after = robot.view().motion
            travel = ((after.position - before.position) / before.facing).real
            turn = phase(after.facing / before.facing)
            gain = (travel / CREEP_SPEED if command[0] else turn / CREEP_TURN_RATE) / CREEP_TIME
            if not SLOWEST < gain < FASTEST:
                raise AsobiError(
                    f"after {motion}, its odometry has gone {gain:z.2f} times as far as it was told to; "
                    "check the directions of its motors and encoders, and the size of its wheels"
                )
            expected = (pole - after.position) / after.facing
            problem = f"after {motion}, the pole is not where the odometry says; check its motors' directions and sides"
            _pole_near(expected, returns, rig.lidar, problem)
    return "it drives forwards and turns left when it is told to, as far as its odometry says"


def _pole_near(spot: Point, returns: NDArray[np.complex128], lidar: Lidar, problem: str) -> Point:
    near = returns[np.abs(returns - spot) < POLE_WIDTH + POLE_TOLERANCE]
    if not len(near) or abs((seen := _middle_of(near, lidar)) - spot) > POLE_TOLERANCE:
        raise AsobiError(problem)
    return seen


def _check_watchdog(station: Station[Any]) -> str:
    base: WheeledBase = station.rig.base
    allowed = base.topics.watchdog if base.driver == "ros" else LONGEST_WATCHDOG
    braking = CREEP_SPEED / base.acceleration
    with _creeping(station, GOING_SILENT) as robot:
        robot.creep((CREEP_SPEED, 0.0), braking + CREEP_TIME / 2)
        if robot.driving.state.speed < CREEP_SPEED / 2:
            raise AsobiError("the base does not report that it moves, so its watchdog cannot be timed")
        robot.driving.silent = True
        silent_since = station.clock.now()
        # It goes by the pose, since a single report of no speed proves nothing.
        moved = robot.driving.state
        while (state := robot.driving.state).time < max(moved.time, silent_since) + STILL_TIME:
            if abs(state.position - moved.position) > STILL:
                moved = state
            if moved.time - silent_since > allowed + braking + WATCHDOG_SLACK:
                claim = "base.topics.watchdog" if base.driver == "ros" else "the longest that is allowed"
                raise AsobiError(
                    f"it drove on for over {allowed:g} s with no command, which is {claim}; "
                    "give the base's own firmware or node a command time-out of about 0.2 s"
                )
            robot.creep((CREEP_SPEED, 0.0), TICK)
    taken = max(moved.time - silent_since, 0.0)
    return (
        f"it stops {taken:.1f} s after its last command, in which it goes {taken * base.max_speed:.1f} m at full speed"
    )


def inspect_devices(
    rig: WheeledRig, sees: Sees, connectors: Connectors, own_accounts: Mapping[str, Account], clock: Clock
) -> Iterator[Finding]:
    accounts: dict[str, Account] = {
        "base": partial(_base, rig),
        "lidar": partial(_lidar, rig, "lidar", sees),
        "low_lidar": partial(_lidar, rig, "low_lidar", "legs"),
        **own_accounts,
    }
    return try_devices(rig, connectors, accounts, clock)


def _base(rig: WheeledRig, state: BaseState) -> str:
    check_battery(state, rig.base)
    if rig.base.driver == "ros" and not rig.base.topics.watchdog:
        raise Fault("base", "base.topics.watchdog is 0; give the base's own node a command time-out, and put it there")
    return "no battery reading, so no low-battery stop" if state.voltage is None else f"battery {state.voltage:.1f} V"


def _lidar(rig: WheeledRig, name: str, sees: Sees, scan: Scan) -> str:
    lidar = getattr(rig, name)
    check_view(name, scan, lidar)
    still = Motion(0j, 0.0, 0.0, 0.0)
    guard = Guard(rig.base, rig.safety, rig.field.area)
    allowed, reason = guard.permit((0.1, 0.0), still, [sighting(scan, lidar, still)])
    if not allowed[0]:
        raise Fault(name, f"the robot would not move from here: {reason}")
    scan = aligned(scan, lidar, 0.0)
    people = find_people(scan, sees) + lidar.position
    seen = ", ".join(f"({person.real:.1f}, {person.imag:.1f})" for person in people) or "nobody"
    return f"{np.isfinite(scan.ranges).mean():.0%} of beams return; people at (ahead, left) in m: {seen}"


POLE_RADIUS = 0.03  # m


def wheeled_script(emulation: WheeledEmulation[Any, Any]) -> Script:
    """They measure the true robot, and put the pole where they are asked to."""
    true = emulation.true_rig

    def take_pole_away() -> None:
        with emulation.paused() as scene:
            scene.remove_pole()

    def stand_pole(spot: complex, height: float) -> None:
        with emulation.paused() as scene:
            position, facing = scene.pose()
            scene.place_pole(position + facing * spot, POLE_RADIUS, height)

    script: dict[str, Any] = {
        RADIUS: lambda: 1000 * true.base.radius,
        CLEAR_THE_FLOOR: take_pole_away,
        GOING_SILENT: take_pole_away,
        UNCOVER: emulation.covered.clear,
    }
    for name in fitted_lidars(emulation.rig):
        script[ask_height(name)] = partial(float, 1000 * getattr(true, name).height)
        script[ask_to_cover(name)] = partial(emulation.covered.add, name)
        for spot in pole_spots(emulation.rig.base):
            height = pole_height(emulation.rig, name)
            script[ask_for_pole(emulation.rig, name, spot)] = partial(stand_pole, spot, height)
    return script
