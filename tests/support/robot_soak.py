"""TODO"""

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
from tests.support.fault_injection import Injuries, Injury, Keys
from tests.support.memory import resident

PROBE = 0.01  # s
SETTLING = 0.3  # s from a fault's latching to the safe state, which for the racket includes its braking
NOTICE = 2.0  # s for which a fault is left in place
SERVO_STEP = radians(0.1)
MENDABLE = ("trouble", "frozen", "restamps", "stop_switch", "bumped", "voltage", "jammed")


def _base_in_limits(world: Any) -> bool:
    (speed, turn_rate) = world.emulation.base.command
    base = world.emulation.rig.base
    return within(np.array([speed, abs(turn_rate)]), 0, np.array([base.max_speed, radians(base.max_turn_rate)]))


def _tag_is_safe(world: Any) -> bool:
    return not any(world.emulation.base.command) and all(arm.limp for arm in world.emulation.scene.arms)


def _darumasan_is_safe(world: Any) -> bool:
    return not any(world.emulation.base.command) and all(darumasan_faults.limp(world.emulation).values())


def _joints_in_limits(world: Any) -> bool:
    drives = world.emulation.simulated_robot.drives
    settings = world._task.settings[0]
    held = drives["max_torque"] > 0
    return within(drives["goal"][held], settings["low"][held] - SERVO_STEP, settings["high"][held] + SERVO_STEP)


def _racket_speed(world: Any) -> float:
    return dist(world.emulation.racket(world.robot.clock.now()).velocity, ZERO)


def _racket_in_limits(world: Any) -> bool:
    bat = world.emulation.rig.racket
    place = np.array(world.emulation.racket(world.robot.clock.now()).position)
    return within(place, *np.transpose([bat.x, bat.y, bat.z])) and _racket_speed(world) <= bat.max_speed + 1e-6


class Game(NamedTuple):
    env_id: str
    rig: Any
    injuries: Callable[[Any], Injuries]
    in_limits: Callable[[Any], bool]
    is_safe: Callable[[Any], bool]


GAMES = {
    "tag": Game("TagArena-v0", tag_faults.RIGS["paper"], tag_faults.injuries, _base_in_limits, _tag_is_safe),
    "darumasan": Game(
        "Darumasan-v0", darumasan_faults.RIGS["paper"], darumasan_faults.injuries, _base_in_limits, _darumasan_is_safe
    ),
    "goalie": Game(
        "GoalieDive-v0",
        {},
        goalie_faults.injuries,
        _joints_in_limits,
        lambda world: world.emulation.simulated_robot.limp,
    ),
    "pingpong": Game(
        "PingPong-v0",
        pingpong_faults.coarse(60),
        pingpong_faults.injuries,
        _racket_in_limits,
        lambda world: _racket_speed(world) < 1e-9,
    ),
}


def _emulators(holder: Any, seen: dict[int, Any]) -> dict[int, Any]:
    for part in holder.values() if isinstance(holder, dict) else vars(holder).values():
        if isinstance(part, dict):
            _emulators(part, seen)
        elif ".emulators." in type(part).__module__ and hasattr(part, "__dict__") and id(part) not in seen:
            seen[id(part)] = part
            _emulators(part, seen)
    return seen


class Sitting:
    """One run of the program, with its emulators. It adds to `counts`."""

    def __init__(self, game: Game, random: np.random.Generator, counts: Counter[str]) -> None:
        self._game = game
        self._random = random
        self._counts = counts
        keys = Keys()
        self.env: Any = gym.make(f"asobi/{game.env_id}", backend="robot", emulate=True, rig=game.rig, operator=keys)
        self._world = world = self.env.get_wrapper_attr("batch").world
        world.keys = keys
        self.clock = world.robot.clock
        parts = _emulators(world.emulation, {}).values()
        self._health = [(one, name, getattr(one, name)) for one in parts for name in MENDABLE if hasattr(one, name)]
        self._health.append((keys, "stop", False))
        self._silenced = False
        self._sound_at = 0.0
        self.clock.every(PROBE, self._probe)

    def _probe(self) -> None:
        if not self._world.robot.supervisor.fault:
            self._sound_at = self.clock.now()
        overdue = self.clock.now() > self._sound_at + SETTLING and not self._silenced
        self._counts["outside the limits"] += not self._game.in_limits(self._world)
        self._counts["not safe after a fault"] += overdue and not self._game.is_safe(self._world)

    def _steps(self) -> Iterator[None]:
        """It yields after each, for ever."""
        env = self.env
        baseline = asobi.load_policy("baseline", self.env)
        wild = random_actions(env.action_space, 2, self._random)
        while True:
            observation = env.reset(seed=int(self._random.integers(2**52)))[0]
            state = None
            ended = False
            self._counts["episodes"] += 1
            while not ended:
                action, state = baseline.predict(observation, state)
                action = action if self._counts["episodes"] % 2 else next(wild)[1]
                observation, reward, terminated, truncated, _ = env.step(action)
                self._counts["NaN"] += not np.isfinite([*observation, reward]).all()
                if not (ended := terminated or truncated):
                    yield

    def suffer(self, name: str, injury: Injury, after: float) -> bool:
        """Play, until a fault that begins `after` some seconds has had its effect. Returns whether it played at all."""
        due = self.clock.now() + after
        onset = inf
        played = False
        try:
            for _ in self._steps():
                played = True
                if self.clock.now() > onset + NOTICE:
                    self._counts[f"unnoticed: {name}"] += 1
                    break
                if self.clock.now() > due and onset == inf:
                    self.clock.sleep(self._random.uniform(0, PROBE))
                    onset = self.clock.now()
                    self._silenced = bool(injury.silences)
                    self._counts["faults"] += 1
                    injury.inflict(self._world)
        except asobi.AsobiError as error:
            if onset < inf and str(error).startswith(tuple(injury.source.split("|"))):
                self._counts["stopped and named"] += 1
            elif played:
                self._counts[f"{'after ' + name if onset < inf else 'with no fault'}: {error}"] += 1
        self.clock.sleep(2 * SETTLING)
        for owner, attribute, value in self._health:
            setattr(owner, attribute, value)
        self.clock.sleep(1.0)
        return played


def soak(name: str, seconds: float, interval: float = 30.0) -> tuple[Counter[str], float]:
    """The counts, and the MB by which the process grew after the first tenth."""
    game = GAMES[name]
    random = np.random.default_rng(training_seed(0, f"soak {name}"))
    injuries = list(game.injuries(game.rig))
    counts = Counter[str]()
    passed = before = size = 0.0
    while passed < seconds:
        sitting = Sitting(game, random, counts)
        playing = True
        counts["starts"] += 1
        with closing(sitting.env):
            while playing and passed + sitting.clock.now() < seconds:
                playing = sitting.suffer(*injuries[random.integers(len(injuries))], random.exponential(interval))
                size = resident()  # which also frees earlier sittings, as the end of a program would
                before = before or size * (passed + sitting.clock.now() > seconds / 10)
        passed += sitting.clock.now()
    return counts, size - before  # both with a sitting open: closing one frees enough to hide a leak


COLUMNS = "episodes", "starts", "faults", "stopped and named", "NaN", "outside the limits", "not safe after a fault"
