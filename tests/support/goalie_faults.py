"""Injects faults into an emulated goalie, on guard and at the start of a dive, and times how soon its torque is off."""

from contextlib import closing
from functools import partial
from math import inf
from typing import Any

import gymnasium as gym

from asobi import AsobiError
from asobi.core.seeds import training_seed
from asobi.envs.goalie.state import HOLD, LEFT
from tests.support.fault_injection import (
    FakeOperator,
    InjectedFault,
    NamedFaults,
    StopResult,
    program_faults,
    servo_faults,
)

MOVES = {"on guard": HOLD, "diving": LEFT}
DEADLINE = 0.25  # s
DELAY_SCALE = 1 / 3  # scales the benchmark's delays, which would otherwise span three of the goalie's steps
SEED = training_seed(0, "faults")


def _break_camera(trouble: str, world: Any) -> None:
    world.emulation.camera.trouble = trouble


def fault_cases(move: int = HOLD) -> NamedFaults:
    """Yield each fault of this robot, with its name."""
    yield from servo_faults("bus")
    yield "bus: frozen IMU", InjectedFault("bus", lambda world: setattr(world.emulation.bus.board, "frozen", True))
    yield "bus: the OpenCR's brown-out", InjectedFault("bus", lambda world: world.emulation.bus.board.brown_out())
    yield "bus: Reset button", InjectedFault("bus", lambda world: world.emulation.bus.board.press("reset"))
    yield "bus: low battery", InjectedFault("bus", lambda world: setattr(world.emulation.bus.board, "voltage", 10.0))
    for trouble in ("stalled", "frozen", "unplugged", "wrong size"):
        yield f"camera: {trouble}", InjectedFault("camera", partial(_break_camera, trouble))
    yield from program_faults()


def measure_going_limp(env: Any, move: int, fault: InjectedFault, delay: float = 0.0) -> StopResult:
    """Inject `fault` at `delay` seconds into a step, and measure how soon every servo is limp.

    `env` is a `Goalie-v0` whose world has a `FakeOperator` as its `keys`.
    """
    world = env.unwrapped.batch.world
    simulated_robot = world.emulation.simulated_robot
    clock = world.robot.clock
    env.reset(seed=SEED)
    env.step(move)
    assert simulated_robot.drives["max_torque"].all()
    clock.sleep(0.0 if fault.source == "policy" else delay)
    onset = clock.now()
    stops = []
    message = ""

    def probe() -> None:
        if world.robot.supervisor.fault and (fault.unreachable_device or simulated_robot.limp):
            stops.append(clock.now())

    end_probe = clock.every(0.002, probe)
    fault.inject(world)
    try:
        for _ in range(10):
            env.step(move)
    except AsobiError as error:
        message = str(error)
    clock.sleep(0.05)
    end_probe()
    return StopResult(
        message,
        min(stops, default=inf) - onset,
        DEADLINE,
        True,
        simulated_robot.limp or bool(fault.unreachable_device),
    )


def run_fault(move: int, fault: InjectedFault, delay: float) -> StopResult:
    """Start a robot, inject `fault` at `delay` seconds into a step, and measure the stop."""
    keys = FakeOperator()
    with closing(gym.make("asobi/Goalie-v0", backend="robot", emulate=True, operator=keys)) as env:
        env.unwrapped.batch.world.keys = keys  # type: ignore[attr-defined]
        outcome = measure_going_limp(env, move, fault, DELAY_SCALE * delay)
    assert outcome.message.startswith(fault.source), outcome.message
    return outcome
