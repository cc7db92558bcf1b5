"""TODO"""

from contextlib import closing
from functools import partial
from math import dist, inf
from typing import Any

import gymnasium as gym
import numpy as np

from asobi import AsobiError
from asobi.core.seeds import training_seed
from asobi.physics.vectors import ZERO
from tests.support.fault_injection import Injuries, Injury, Keys, Outcome, program_injuries

DEADLINE = 0.25  # s
SPAN = 0.25  # of the shared onsets, so that they are spread over one of the supervisor's ticks
SEED = training_seed(0, "faults")
DIVE = np.array([1.0, 0.3, -0.3, 0.8, 0.8])  # for the table's right edge, at full speed
PROBE = 0.002  # s


def _node(name: str, value: object, world: Any) -> None:
    setattr(world.emulation.node, name, value)


def _freeze_unseen(world: Any) -> None:
    world.emulation.node.frozen = world.emulation.node.restamps = True


def _camera(name: str, trouble: str, world: Any) -> None:
    world.emulation.cameras[name].trouble = trouble


def injuries(rig: Any = None) -> Injuries:
    for trouble in ("lost", "corrupt", "late", "partial"):
        yield f"racket: {trouble} feedback", Injury("racket", partial(_node, "trouble", trouble))
    yield "racket: frozen feedback", Injury("racket", partial(_node, "frozen", True))
    yield "racket: frozen feedback with fresh stamps", Injury("racket", _freeze_unseen)
    yield "racket: jammed", Injury("racket", lambda world: world.emulation.node.jam(world.robot.clock.now()))
    yield "the bridge drops its connections", Injury("racket", lambda world: world.emulation.bridge.unplug())
    for name, trouble in (("left", "stalled"), ("right", "frozen"), ("left", "unplugged"), ("right", "wrong size")):
        yield f"{name} camera: {trouble}", Injury(name, partial(_camera, name, trouble))
    yield from program_injuries()


def time_stop(env: Any, injury: Injury, delay: float = 0.0) -> Outcome:
    """`env` has `Keys` as its world's `keys`. The stop is the end of the stream, since each message ends in braking."""
    world = env.unwrapped.batch.world
    emulation = world.emulation
    clock = world.robot.clock
    bat = world.emulation.rig.racket
    env.reset(seed=SEED)
    for _ in range(8):
        env.step(DIVE)
    assert dist(emulation.racket(clock.now()).velocity, ZERO) > bat.max_speed / 2
    clock.sleep(0.0 if injury.source == "policy" else delay)
    onset = clock.now()
    stops = []
    places = []
    message = ""

    def probe() -> None:
        places.append(emulation.racket(clock.now()).position)
        if world.robot.supervisor.fault:
            stops.append(clock.now())

    end_probe = clock.every(PROBE, probe)
    injury.inflict(world)
    try:
        for _ in range(30):
            env.step(DIVE)
    except AsobiError as error:
        message = str(error)
    clock.sleep(0.2)
    end_probe()
    low, high = np.transpose([bat.x, bat.y, bat.z])
    inside = bool(((low <= places) & (places <= high)).all())
    return Outcome(message, min(stops, default=inf) - onset, DEADLINE, inside and places[-1] == places[-5], True)


def make(rig: Any, **options: Any) -> Any:
    env = gym.make("asobi/PingPong-v0", backend="robot", emulate=True, rig=rig, operator=(keys := Keys()), **options)
    env.unwrapped.batch.world.keys = keys  # type: ignore[attr-defined]
    return env


def inflict(rig: Any, injury: Injury, delay: float) -> Outcome:
    with closing(make(rig)) as env:
        outcome = time_stop(env, injury, SPAN * delay)
    assert outcome.message.startswith(injury.source), outcome.message
    return outcome
