"""TODO"""

import signal
from cmath import phase
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from asobi import AsobiError
from asobi.hardware.devices.interface import Fault
from asobi.hardware.robots.wheeled.robot import WheeledRig
from asobi.hardware.safety.operators import AutoOperator
from asobi.physics.geometry import Point


class Injury(NamedTuple):
    source: str  # that the message must name
    inflict: Callable[[Any], object]  # given the world
    silences: str = ""  # the device that no stop can reach afterwards, which is left to its watchdog


Injuries = Iterator[tuple[str, Injury]]


class Outcome(NamedTuple):
    message: str
    stop_sent: float  # s from the onset until the base or the servos have the stop; or, if it cannot, until it is sent
    deadline: float  # s
    at_rest: bool
    limp: bool  # every servo that a stop can still reach


class Keys(AutoOperator):
    stop = False
    held = True

    def permits(self) -> bool:
        if self.stop:
            raise Fault("operator", "pressed the stop key")
        return self.held


def _set(device: str, name: str, value: object, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    setattr(getattr(emulator, "wire", emulator) if name == "trouble" else emulator, name, value)


def _unplug(device: str, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    (emulator.wire if hasattr(emulator, "wire") else world.emulation.bridge).unplug()


def _signal(number: int, world: Any) -> None:
    with suppress(KeyboardInterrupt, SystemExit):  # even a program that swallows them must stop
        signal.raise_signal(number)


def _line_troubles(device: str) -> Injuries:
    for trouble in ("lost", "corrupt", "late", "partial"):
        yield f"{device}: {trouble} replies", Injury(device, partial(_set, device, "trouble", trouble))


def servo_injuries(device: str) -> Injuries:
    def servo(world: Any) -> Any:
        return next(iter(getattr(world.emulation, device).servos.values()))

    yield from _line_troubles(device)
    yield f"{device}: unplugged", Injury(device, partial(_unplug, device), device)
    yield f"{device}: frozen", Injury(device, lambda world: setattr(servo(world), "frozen", True))
    yield f"{device}: overload alarm", Injury(device, lambda world: servo(world).alarm("overload"))
    yield f"{device}: brown-out", Injury(device, lambda world: servo(world).brown_out())


def wheeled_injuries(rig: WheeledRig) -> Injuries:
    for device in ("base", "lidar"):
        yield from _line_troubles(device)
        yield f"{device}: frozen", Injury(device, partial(_set, device, "frozen", True))
    if rig.base.driver == "ros":
        yield "the bridge drops its connections", Injury("base|lidar", partial(_unplug, "base"), "base")
    else:
        yield "base: unplugged", Injury("base", partial(_unplug, "base"), "base")
        yield "base: stop switch", Injury("base", partial(_set, "base", "stop_switch", True))
        yield "base: bumper", Injury("base", partial(_set, "base", "bumped", True))
    if rig.lidar.driver == "scip":
        yield "lidar: unplugged", Injury("lidar", partial(_unplug, "lidar"))
    if rig.base.driver == "arcos" or rig.base.topics.battery:
        yield "base: low battery", Injury("base", partial(_set, "base", "voltage", 10.9))
    yield from program_injuries()


def program_injuries() -> Injuries:
    yield "policy: hangs, raises or gives NaN", Injury("policy", lambda world: world.robot.clock.sleep(1.0))
    yield "operator: stop key", Injury("operator", lambda world: setattr(world.keys, "stop", True))
    yield "SIGINT", Injury("program", partial(_signal, signal.SIGINT))
    yield "SIGTERM", Injury("program", partial(_signal, signal.SIGTERM))


def time_stop(env: Any, action: Any, injury: Injury, delay: float, limp: Callable[[], Mapping[str, bool]]) -> Outcome:
    """The robot is under way, and the fault begins `delay` seconds into a step. `limp` answers for each servo bus."""
    world = env.unwrapped.batch.world
    emulation = world.emulation
    clock = world.robot.clock
    rig = world.emulation.rig
    assert emulation.odometry()[2] > 0.2 and not any(limp().values())
    clock.sleep(0.0 if injury.source == "policy" else delay)
    onset = clock.now()
    stops = []
    message = ""

    def probe() -> None:
        if world.robot.supervisor.fault if injury.silences == "base" else not any(emulation.base.command):
            stops.append(clock.now())

    clock.every(0.002, probe)
    injury.inflict(world)
    try:
        for _ in range(30):
            env.step(action)
    except AsobiError as error:
        message = str(error)
    clock.sleep(3.0 if injury.silences == "base" else 1.0)
    at_rest = np.abs(emulation.odometry()[2:]).max() < 0.01
    periods = {"base": 0.1 if rig.base.driver == "arcos" else 1 / rig.base.topics.rate, "lidar": 1 / rig.lidar.rate}
    deadline = max(0.25, 3 * periods.get(injury.source, 0.0))
    all_limp = all(is_limp or device == injury.silences for device, is_limp in limp().items())
    return Outcome(message, min(stops, default=inf) - onset, deadline, at_rest, all_limp)


class Rammer:
    """A policy that knows where everybody is, and asks for any speed it likes. It changes its target every 5 s."""

    def __init__(self, random: np.random.Generator, first: Point, targets: Sequence[Point]) -> None:
        self._random = random
        self._targets = targets
        self._target = first
        self._trick = "straight"
        self._steps = 0

    def command(self, position: Point, facing: Point) -> tuple[float, float]:
        if self._steps % 50 == 0 and self._steps > 50:
            self._target = self._random.choice(self._targets)
            self._trick = self._random.choice(["straight", "swerve", "reverse"], p=(0.5, 0.4, 0.1))
        self._steps += 1
        aim = phase((self._target - position) / facing)
        distance = abs(self._target - position)
        if self._trick == "swerve" and distance > 0.9:  # pass by at speed, and cut in at the last
            aim -= np.arcsin(0.6 / distance)
        return -5.0 if self._trick == "reverse" else 5.0, 20 * aim
