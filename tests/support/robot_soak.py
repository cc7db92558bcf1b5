"""Plays on an emulated robot for a long time, and injects faults at random times.

The baseline and random actions play alternate episodes. After each fault, its cause is repaired if a person could
repair it, and the robot plays on. If it refuses, the program starts again. The devices' commands are checked every 10
ms.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from math import dist, inf, radians
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import asobi
from asobi.core.seeds import training_seed
from asobi.physics.vectors import ZERO
from tests.support import darumasan_faults, goalie_faults, pingpong_faults, tag_faults
from tests.support.env_soak import random_actions, within
from tests.support.fault_injection import FakeOperator, InjectedFault, NamedFaults
from tests.support.memory import resident_megabytes
from tests.support.pingpong_rigs import low_resolution_rig

PROBE_PERIOD = 0.01  # s
SETTLING_TIME = 0.3  # s allowed from latching a fault to the safe state, including the racket's braking
DETECTION_TIMEOUT = 2.0  # s after which a fault counts as unnoticed
SERVO_STEP = radians(0.1)
FAULT_ATTRIBUTES = ("trouble", "frozen", "restamps", "stop_switch", "bumped", "voltage", "jammed")


def _base_in_limits(world: Any) -> bool:
    (speed, turn_rate) = world.emulation.base.command
    base = world.emulation.rig.base
    return within(np.array([speed, abs(turn_rate)]), 0, np.array([base.max_speed, radians(base.max_turn_rate)]))


def _tag_is_safe(world: Any) -> bool:
    return not any(world.emulation.base.command) and all(arm.limp for arm in world.emulation.scene.arms)


def _darumasan_is_safe(world: Any) -> bool:
    return not any(world.emulation.base.command) and all(darumasan_faults.limp_by_bus(world.emulation).values())


def _joints_in_limits(world: Any) -> bool:
    drives = world.emulation.simulated_robot.drives
    settings = world._task.settings[0]
    held = drives["max_torque"] > 0
    return within(drives["goal"][held], settings["low"][held] - SERVO_STEP, settings["high"][held] + SERVO_STEP)


def _racket_speed(world: Any) -> float:
    return dist(world.emulation.racket(world.robot.clock.now()).velocity, ZERO)


def _racket_in_limits(world: Any) -> bool:
    racket = world.emulation.rig.racket
    place = np.array(world.emulation.racket(world.robot.clock.now()).position)
    return (
        within(place, *np.transpose([racket.x, racket.y, racket.z])) and _racket_speed(world) <= racket.max_speed + 1e-6
    )


class Game(NamedTuple):
    """The environment, rig, faults and safety checks of one robot."""

    env_id: str
    rig: Any
    fault_cases: Callable[[Any], NamedFaults]
    in_limits: Callable[[Any], bool]
    is_safe: Callable[[Any], bool]


GAMES = {
    "tag": Game("TagArena-v0", tag_faults.RIGS["paper"], tag_faults.fault_cases, _base_in_limits, _tag_is_safe),
    "darumasan": Game(
        "Darumasan-v0",
        darumasan_faults.RIGS["paper"],
        darumasan_faults.fault_cases,
        _base_in_limits,
        _darumasan_is_safe,
    ),
    "goalie": Game(
        "GoalieDive-v0",
        {},
        goalie_faults.fault_cases,
        _joints_in_limits,
        lambda world: world.emulation.simulated_robot.limp,
    ),
    "pingpong": Game(
        "PingPong-v0",
        low_resolution_rig(60),
        pingpong_faults.fault_cases,
        _racket_in_limits,
        lambda world: _racket_speed(world) < 1e-9,
    ),
}


def _find_emulators(holder: Any, seen: dict[int, Any]) -> dict[int, Any]:
    """Add every emulator that is reachable from `holder` to `seen`, by its `id`, and return `seen`."""
    for part in holder.values() if isinstance(holder, dict) else vars(holder).values():
        if isinstance(part, dict):
            _find_emulators(part, seen)
        elif ".emulators." in type(part).__module__ and hasattr(part, "__dict__") and id(part) not in seen:
            seen[id(part)] = part
            _find_emulators(part, seen)
    return seen


class ProgramRun:
    """One run of the robot's program, with its emulators. It adds its events to `counts`."""

    def __init__(self, game: Game, random: np.random.Generator, counts: Counter[str]) -> None:
        self._game = game
        self._random = random
        self._counts = counts
        keys = FakeOperator()
        self.env: Any = gym.make(f"asobi/{game.env_id}", backend="robot", emulate=True, rig=game.rig, operator=keys)
        self._world = world = self.env.get_wrapper_attr("batch").world
        world.keys = keys
        self.clock = world.robot.clock
        parts = _find_emulators(world.emulation, {}).values()
        self._healthy_values = [
            (part, name, getattr(part, name)) for part in parts for name in FAULT_ATTRIBUTES if hasattr(part, name)
        ]
        self._healthy_values.append((keys, "stop", False))
        self._stop_unreachable = False
        self._last_healthy_time = 0.0
        self.clock.every(PROBE_PERIOD, self._probe)

    def _probe(self) -> None:
        if not self._world.robot.supervisor.fault:
            self._last_healthy_time = self.clock.now()
        overdue = self.clock.now() > self._last_healthy_time + SETTLING_TIME and not self._stop_unreachable
        self._counts["outside the limits"] += not self._game.in_limits(self._world)
        self._counts["not safe after a fault"] += overdue and not self._game.is_safe(self._world)

    def _steps(self) -> Iterator[None]:
        """Play for ever, and yield after each step that does not end an episode."""
        env = self.env
        baseline = asobi.load_policy("baseline", self.env)
        random_batches = random_actions(env.action_space, 2, self._random)
        while True:
            observation = env.reset(seed=int(self._random.integers(2**52)))[0]
            state = None
            ended = False
            self._counts["episodes"] += 1
            while not ended:
                action, state = baseline.predict(observation, state)
                action = action if self._counts["episodes"] % 2 else next(random_batches)[1]
                observation, reward, terminated, truncated, _ = env.step(action)
                self._counts["NaN"] += not np.isfinite([*observation, reward]).all()
                ended = terminated or truncated
                if not ended:
                    yield

    def play_until_fault(self, name: str, fault: InjectedFault, after: float) -> bool:
        """Play for `after` seconds, inject the fault, and repair it once it has had its effect.

        Returns whether the robot played at all.
        """
        due = self.clock.now() + after
        onset = inf
        played = False
        try:
            for _ in self._steps():
                played = True
                if self.clock.now() > onset + DETECTION_TIMEOUT:
                    self._counts[f"unnoticed: {name}"] += 1
                    break
                if self.clock.now() > due and onset == inf:
                    self.clock.sleep(self._random.uniform(0, PROBE_PERIOD))
                    onset = self.clock.now()
                    self._stop_unreachable = bool(fault.unreachable_device)
                    self._counts["faults"] += 1
                    fault.inject(self._world)
        except asobi.AsobiError as error:
            if onset < inf and str(error).startswith(tuple(fault.source.split("|"))):
                self._counts["stopped and named"] += 1
            elif played:
                self._counts[f"{'after ' + name if onset < inf else 'with no fault'}: {error}"] += 1
        self.clock.sleep(2 * SETTLING_TIME)
        for owner, attribute, value in self._healthy_values:
            setattr(owner, attribute, value)
        self.clock.sleep(1.0)
        return played


def soak(name: str, seconds: float, interval: float = 30.0) -> tuple[Counter[str], float]:
    """Play for `seconds`, with a fault every `interval` seconds on average.

    Returns the counts of events, and the MB by which the process grew after the first tenth of the time.
    """
    game = GAMES[name]
    random = np.random.default_rng(training_seed(0, f"soak {name}"))
    fault_cases = list(game.fault_cases(game.rig))
    counts = Counter[str]()
    passed = 0.0
    before = 0.0
    size = 0.0
    while passed < seconds:
        run = ProgramRun(game, random, counts)
        playing = True
        counts["starts"] += 1
        with closing(run.env):
            while playing and passed + run.clock.now() < seconds:
                playing = run.play_until_fault(
                    *fault_cases[random.integers(len(fault_cases))], random.exponential(interval)
                )
                size = resident_megabytes()  # which also frees earlier runs, as the end of a program would
                if not before and passed + run.clock.now() > seconds / 10:
                    before = size
        passed += run.clock.now()
    return counts, size - before  # both sizes are with a run open, since closing one could hide a leak


COLUMNS = "episodes", "starts", "faults", "stopped and named", "NaN", "outside the limits", "not safe after a fault"
