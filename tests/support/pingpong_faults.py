"""Injects faults into an emulated ping-pong robot while its racket is at full speed, and times its braking."""

from contextlib import closing
from functools import partial
from math import dist, inf
from typing import Any

import gymnasium as gym
import numpy as np

from asobi import AsobiError
from asobi.core.seeds import training_seed
from asobi.physics.vectors import ZERO
from tests.support.fault_injection import FakeOperator, InjectedFault, NamedFaults, StopResult, program_faults

DEADLINE = 0.25  # s
DELAY_SCALE = 0.25  # scales the benchmark's delays, so that they span one tick of the supervisor
SEED = training_seed(0, "faults")
TOWARDS_EDGE = np.array([1.0, 0.3, -0.3, 0.8, 0.8])  # an action: to the table's right edge, at full speed
PROBE_PERIOD = 0.002  # s


def _set_on_node(name: str, value: object, world: Any) -> None:
    setattr(world.emulation.node, name, value)


def _freeze_with_fresh_stamps(world: Any) -> None:
    world.emulation.node.frozen = world.emulation.node.restamps = True


def _break_camera(name: str, trouble: str, world: Any) -> None:
    world.emulation.cameras[name].trouble = trouble


def fault_cases(rig: Any = None) -> NamedFaults:
    """Yield each fault of this robot, with its name."""
    for trouble in ("lost", "corrupt", "late", "partial"):
        yield f"racket: {trouble} feedback", InjectedFault("racket", partial(_set_on_node, "trouble", trouble))
    yield "racket: frozen feedback", InjectedFault("racket", partial(_set_on_node, "frozen", True))
    yield "racket: frozen feedback with fresh stamps", InjectedFault("racket", _freeze_with_fresh_stamps)
    yield "racket: jammed", InjectedFault("racket", lambda world: world.emulation.node.jam(world.robot.clock.now()))
    yield "the bridge drops its connections", InjectedFault("racket", lambda world: world.emulation.bridge.unplug())
    for name, trouble in (("left", "stalled"), ("right", "frozen"), ("left", "unplugged"), ("right", "wrong size")):
        yield f"{name} camera: {trouble}", InjectedFault(name, partial(_break_camera, name, trouble))
    yield from program_faults()


def measure_stop(env: Any, fault: InjectedFault, delay: float = 0.0) -> StopResult:
    """Inject `fault` at `delay` seconds into a step, and measure the stop. `env` is from `make_robot_env`.

    Every trajectory message ends by braking, so the racket counts as stopped when the stream of messages ends.
    """
    world = env.unwrapped.batch.world
    emulation = world.emulation
    clock = world.robot.clock
    racket = world.emulation.rig.racket
    env.reset(seed=SEED)
    for _ in range(8):
        env.step(TOWARDS_EDGE)
    assert dist(emulation.racket(clock.now()).velocity, ZERO) > racket.max_speed / 2
    clock.sleep(0.0 if fault.source == "policy" else delay)
    onset = clock.now()
    stops = []
    places = []
    message = ""

    def probe() -> None:
        places.append(emulation.racket(clock.now()).position)
        if world.robot.supervisor.fault:
            stops.append(clock.now())

    end_probe = clock.every(PROBE_PERIOD, probe)
    fault.inject(world)
    try:
        for _ in range(30):
            env.step(TOWARDS_EDGE)
    except AsobiError as error:
        message = str(error)
    clock.sleep(0.2)
    end_probe()
    low, high = np.transpose([racket.x, racket.y, racket.z])
    inside = bool(((low <= places) & (places <= high)).all())
    return StopResult(message, min(stops, default=inf) - onset, DEADLINE, inside and places[-1] == places[-5], True)


def make_robot_env(rig: Any, **options: Any) -> Any:
    """Return `PingPong-v0` on an emulated robot. Its world has a `FakeOperator` as its `keys`."""
    keys = FakeOperator()
    env = gym.make("asobi/PingPong-v0", backend="robot", emulate=True, rig=rig, operator=keys, **options)
    env.unwrapped.batch.world.keys = keys  # type: ignore[attr-defined]
    return env


def run_fault(rig: Any, fault: InjectedFault, delay: float) -> StopResult:
    """Start a robot, inject `fault` at `delay` seconds into a step, and measure the stop."""
    with closing(make_robot_env(rig)) as env:
        outcome = measure_stop(env, fault, DELAY_SCALE * delay)
    assert outcome.message.startswith(fault.source), outcome.message
    return outcome
