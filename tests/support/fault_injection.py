"""Faults to inject into emulated robots, and the timing of a wheeled robot's stop, on the emulators' clock."""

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


class InjectedFault(NamedTuple):
    """One way in which a device or the program can fail."""

    source: str  # the device that the error message must name; "a|b" allows either
    inject: Callable[[Any], object]  # starts the fault, in the world that it is given
    unreachable_device: str = ""  # the device that no stop command can reach afterwards; its watchdog stops it


NamedFaults = Iterator[tuple[str, InjectedFault]]


class StopResult(NamedTuple):
    """How the robot stopped after a fault."""

    message: str  # of the error that the step raised
    stop_delay: float  # s from the onset until the stop command arrives, or is sent if it cannot arrive
    deadline: float  # s
    at_rest: bool
    limp: bool  # whether every reachable servo has its torque off


class FakeOperator(AutoOperator):
    """An operator whose stop key (`stop`) and hold-to-run key (`held`) are set by a test."""

    stop = False
    held = True

    def permits(self) -> bool:
        if self.stop:
            raise Fault("operator", "pressed the stop key")
        return self.held


class RecordingOperator(FakeOperator):
    """An operator who keeps what they were `asked` to confirm, and what they were `told`."""

    def __init__(self) -> None:
        self.asked: list[str] = []
        self.told: list[str] = []

    def confirm(self, request: str) -> None:
        self.asked.append(request)

    def announce(self, text: str) -> None:
        self.told.append(text)


def _set_on_emulator(device: str, name: str, value: object, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    setattr(getattr(emulator, "wire", emulator) if name == "trouble" else emulator, name, value)


def _unplug(device: str, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    (emulator.wire if hasattr(emulator, "wire") else world.emulation.bridge).unplug()


def _raise_signal(number: int, world: Any) -> None:
    with suppress(KeyboardInterrupt, SystemExit):  # even a program that swallows them must stop
        signal.raise_signal(number)


def _reply_faults(device: str) -> NamedFaults:
    for trouble in ("lost", "corrupt", "late", "partial"):
        yield (
            f"{device}: {trouble} replies",
            InjectedFault(device, partial(_set_on_emulator, device, "trouble", trouble)),
        )


def servo_faults(device: str) -> NamedFaults:
    """Yield the faults of the servo bus that is called `device`."""

    def servo(world: Any) -> Any:
        return next(iter(getattr(world.emulation, device).servos.values()))

    yield from _reply_faults(device)
    yield f"{device}: unplugged", InjectedFault(device, partial(_unplug, device), device)
    yield f"{device}: frozen", InjectedFault(device, lambda world: setattr(servo(world), "frozen", True))
    yield f"{device}: overload alarm", InjectedFault(device, lambda world: servo(world).alarm("overload"))
    yield f"{device}: brown-out", InjectedFault(device, lambda world: servo(world).brown_out())


def wheeled_faults(rig: WheeledRig) -> NamedFaults:
    """Yield the faults of the rig's base and lidar, and then those of the program."""
    for device in ("base", "lidar"):
        yield from _reply_faults(device)
        yield f"{device}: frozen", InjectedFault(device, partial(_set_on_emulator, device, "frozen", True))
    if rig.base.driver == "ros":
        yield "the bridge drops its connections", InjectedFault("base|lidar", partial(_unplug, "base"), "base")
    else:
        yield "base: unplugged", InjectedFault("base", partial(_unplug, "base"), "base")
        yield "base: stop switch", InjectedFault("base", partial(_set_on_emulator, "base", "stop_switch", True))
        yield "base: bumper", InjectedFault("base", partial(_set_on_emulator, "base", "bumped", True))
    if rig.lidar.driver != "ros":
        yield "lidar: unplugged", InjectedFault("lidar", partial(_unplug, "lidar"))
    if rig.base.driver == "arcos" or rig.base.topics.battery:
        yield "base: low battery", InjectedFault("base", partial(_set_on_emulator, "base", "voltage", 10.9))
    yield from program_faults()


def program_faults() -> NamedFaults:
    """Yield the faults that come from the policy, the operator and signals."""
    yield "policy: hangs, raises or gives NaN", InjectedFault("policy", lambda world: world.robot.clock.sleep(1.0))
    yield "operator: stop key", InjectedFault("operator", lambda world: setattr(world.keys, "stop", True))
    yield "SIGINT", InjectedFault("program", partial(_raise_signal, signal.SIGINT))
    yield "SIGTERM", InjectedFault("program", partial(_raise_signal, signal.SIGTERM))


def measure_stop(
    env: Any, action: Any, fault: InjectedFault, delay: float, limp: Callable[[], Mapping[str, bool]]
) -> StopResult:
    """Inject a fault into a wheeled robot that is moving, and measure its stop.

    Args:
        env: The environment, whose world has a `FakeOperator` as its `keys`.
        action: The action that every step takes.
        fault: The fault to inject.
        delay: The seconds into a step at which the fault begins.
        limp: Returns whether the torque is off, for each servo bus by name.
    """
    world = env.unwrapped.batch.world
    emulation = world.emulation
    clock = world.robot.clock
    rig = world.emulation.rig
    assert emulation.odometry()[2] > 0.2 and not any(limp().values())
    clock.sleep(0.0 if fault.source == "policy" else delay)
    onset = clock.now()
    base_unreachable = fault.unreachable_device == "base"
    stops = []
    message = ""

    def probe() -> None:
        stopped = world.robot.supervisor.fault if base_unreachable else not any(emulation.base.command)
        if stopped:
            stops.append(clock.now())

    clock.every(0.002, probe)
    fault.inject(world)
    try:
        for _ in range(30):
            env.step(action)
    except AsobiError as error:
        message = str(error)
    clock.sleep(3.0 if base_unreachable else 1.0)
    at_rest = np.abs(emulation.odometry()[2:]).max() < 0.01
    periods = {"base": 0.1 if rig.base.driver == "arcos" else 1 / rig.base.topics.rate, "lidar": 1 / rig.lidar.rate}
    deadline = max(0.25, 3 * periods.get(fault.source, 0.0))
    all_limp = all(is_limp or device == fault.unreachable_device for device, is_limp in limp().items())
    return StopResult(message, min(stops, default=inf) - onset, deadline, at_rest, all_limp)


class RammingPolicy:
    """Tries to hit people. It knows where everybody is, ignores speed limits, and changes target every 5 s."""

    def __init__(self, random: np.random.Generator, first: Point, targets: Sequence[Point]) -> None:
        self._random = random
        self._targets = targets
        self._target = first
        self._manoeuvre = "straight"
        self._steps = 0

    def command(self, position: Point, facing: Point) -> tuple[float, float]:
        """Return the speed in m/s and the turn rate in rad/s."""
        if self._steps % 50 == 0 and self._steps > 50:
            self._target = self._random.choice(self._targets)
            self._manoeuvre = self._random.choice(["straight", "swerve", "reverse"], p=(0.5, 0.4, 0.1))
        self._steps += 1
        aim = phase((self._target - position) / facing)
        distance = abs(self._target - position)
        if self._manoeuvre == "swerve" and distance > 0.9:  # pass by at speed, and turn in at the last moment
            aim -= np.arcsin(0.6 / distance)
        return -5.0 if self._manoeuvre == "reverse" else 5.0, 20 * aim
