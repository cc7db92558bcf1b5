"""TODO"""

from contextlib import closing
from functools import partial
from math import inf
from typing import Any

import gymnasium as gym

from asobi import AsobiError
from asobi.core.seeds import training_seed
from asobi.envs.goalie.state import HOLD, LEFT
from tests.support.fault_injection import Injuries, Injury, Keys, Outcome, program_injuries, servo_injuries

MOVES = {"on guard": HOLD, "diving": LEFT}
DEADLINE = 0.25  # s
SPAN = 1 / 3  # of the shared onsets, which are spread over three of the goalie's steps
SEED = training_seed(0, "faults")


def _camera(trouble: str, world: Any) -> None:
    world.emulation.camera.trouble = trouble


def injuries(move: int = HOLD) -> Injuries:
    yield from servo_injuries("bus")
    yield "bus: frozen IMU", Injury("bus", lambda world: setattr(world.emulation.bus.board, "frozen", True))
    yield "bus: the OpenCR's brown-out", Injury("bus", lambda world: world.emulation.bus.board.brown_out())
    yield "bus: Reset button", Injury("bus", lambda world: world.emulation.bus.board.press("reset"))
    yield "bus: low battery", Injury("bus", lambda world: setattr(world.emulation.bus.board, "voltage", 10.0))
    for trouble in ("stalled", "frozen", "unplugged", "wrong size"):
        yield f"camera: {trouble}", Injury("camera", partial(_camera, trouble))
    yield from program_injuries()


def time_limp(env: Any, move: int, injury: Injury, delay: float = 0.0) -> Outcome:
    """`env` is Goalie's, with `Keys` as its world's `keys`. The fault begins `delay` seconds into a step."""
    world = env.unwrapped.batch.world
    simulated_robot = world.emulation.simulated_robot
    clock = world.robot.clock
    env.reset(seed=SEED)
    env.step(move)
    assert simulated_robot.drives["max_torque"].all()
    clock.sleep(0.0 if injury.source == "policy" else delay)
    onset = clock.now()
    stops = []
    message = ""

    def probe() -> None:
        if world.robot.supervisor.fault and (injury.silences or simulated_robot.limp):
            stops.append(clock.now())

    end_probe = clock.every(0.002, probe)
    injury.inflict(world)
    try:
        for _ in range(10):
            env.step(move)
    except AsobiError as error:
        message = str(error)
    clock.sleep(0.05)
    end_probe()
    return Outcome(
        message, min(stops, default=inf) - onset, DEADLINE, True, simulated_robot.limp or bool(injury.silences)
    )


def inflict(move: int, injury: Injury, delay: float) -> Outcome:
    with closing(gym.make("asobi/Goalie-v0", backend="robot", emulate=True, operator=(keys := Keys()))) as env:
        env.unwrapped.batch.world.keys = keys  # type: ignore[attr-defined]
        outcome = time_limp(env, move, injury, SPAN * delay)
    assert outcome.message.startswith(injury.source), outcome.message
    return outcome
