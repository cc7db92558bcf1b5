"""A goalie's policy inside a team's own software, which brings its own vision and drivers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy, act, checked_action
from asobi.core.random_streams import Key
from asobi.core.registry import find_entry
from asobi.envs.env import GameEnv
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.layouts import FAR
from asobi.envs.goalie.motion_table import Rehearsal
from asobi.envs.goalie.state import HOLD, MOVES, RIGHT, Sensed
from asobi.physics.humanoid import JOINTS, play
from asobi.policies.loading import PolicyName, load_policy

STALE = 0.25  # s after its exposure, from which a sighting is of a ball that has been lost; assumed
_UNIT = 0.1  # by which the length of `up` may differ from 1


def goals_for(rehearsal: Rehearsal, command: Any, since: float) -> tuple[Array, bool]:
    """The goals by role for a row of `Command`, so long after the decision, and whether the joints are limp."""
    if command["moving"] and command["move"] == HOLD:
        return command["goals"].copy(), bool(command["limp"])
    goals: Any = np.zeros(JOINTS)
    return goals, play(rehearsal.motions[command["move"]], since, bool(command["move"] == RIGHT), goals)


def by_name(body: Body, angles: Array) -> dict[str, float]:
    """Angles by role, as the URDF names and counts them."""
    own = (body.rests[:JOINTS] + body.signs[:JOINTS] * angles).tolist()
    return {name: own[slot] for slot, name in body.names.items() if slot < JOINTS}


class Save(NamedTuple):
    """What to do until the next step."""

    decided: bool
    """Until then the goals are the halt pose."""
    move: str | None
    """`hold`, `squat`, `dive left` or `dive right`; None in GoalieDive, whose policies give only goals."""
    goals: dict[str, float]
    """rad, by the URDF's names. In Goalie they play the rig's keyframes for the move."""
    limp: bool
    """Whether every servo is to be switched off."""


class Keeper:
    """Runs any goalie policy on your own estimates. It talks to no device, and has no supervisor.

    `env_id`, `policy` and `options`, such as `rig`, are as for `evaluate`. Put the robot into `halt`, call `step` every
    `period` seconds, and `reset` before the next shot.
    """

    def __init__(self, env_id: str, policy: Policy | PolicyName, **options: Any) -> None:
        if (entry := find_entry(env_id)).game.name != "goalie":
            raise AsobiError(f"a Keeper plays the goalie's environments, and {entry.id} is {entry.game.name}'s")
        env = GameEnv(entry.id, "fast", **options)
        self._task = cast(Any, env.batch.task)
        self._policy = policy if isinstance(policy, Policy) else load_policy(policy, env)
        self._body = self._task.rehearsal.body
        self._rows = np.arange(1)
        self.period: float = self._task.control_period
        self.halt = by_name(self._body, self._task.rehearsal.halt)
        self.reset()
        self.step(0.0, None, self.halt, self.halt, (0, 0, 1), (0, 0, 0))  # compiles, which a shot could not wait for
        self.reset()

    def reset(self) -> None:
        """Forget the ball and the decision."""
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed: Any = Sensed.zeros(1)
        self._state: Any = None
        self._start: float | None = None

    def step(
        self,
        time: float,
        ball: tuple[float, float, float] | None,
        angles: Mapping[str, float] | None = None,
        speeds: Mapping[str, float] | None = None,
        up: Sequence[float] | None = None,
        spin: Sequence[float] | None = None,
    ) -> Save:
        """`time` is in seconds on any clock. Goalie needs nothing after `ball`, and GoalieDive all of it.

        `ball` is `(exposure's time, x, y)` from the newest frame, or None if it is not in that frame. x is metres out
        from the middle of the goal line, and y to the left. `angles` and `speeds` are in rad and rad/s, by the URDF's
        names. `up` is the vertical as a unit vector, and `spin` the gyro's rad/s, both in the URDF's root link.
        """
        task = self._task
        sensed = self._sensed.copy()
        starts = self._start is None
        start = time if self._start is None else self._start
        if not (_is_number(time) and (starts or time - start > sensed["time"][0])):
            raise AsobiError(f"time must increase from step to step, and {time} does not")
        sensed["time"] = time - start
        sensed["seen"] = False
        if ball is not None:
            stamp, x, y = _vector("ball", ball)
            if stamp > time or abs(complex(x, y)) > 2 * FAR:
                raise AsobiError(f"ball is (exposure's time, x, y), in metres and no later than {time}, not {ball}")
            sensed["seen"] = time - stamp < STALE
            sensed["stamp"] = stamp - start
            sensed["ball"] = complex(x, y)
        if task.action_layout.shape:
            signs = self._body.signs[:JOINTS]
            rests = self._body.rests[:JOINTS]
            sensed["angles"] = signs * (self._by_role("angles", angles) - rests)
            sensed["speeds"] = signs * self._by_role("speeds", speeds)
            sensed["up"] = _vector("up", up)
            sensed["spin"] = _vector("spin", spin)
            if abs(np.linalg.norm(sensed["up"]) - 1) > _UNIT or np.abs(sensed["angles"]).max() > 2 * np.pi:
                raise AsobiError("up must be a unit vector, and angles in radians")
        self._sensed[:] = sensed
        self._start = start
        task.observe(self._rows, self._sensed)
        actions, self._state = act(self._policy, task.observations.flat.copy(), self._state, np.array([starts]))
        command = task.command(checked_action(actions, task.action_layout))[0]
        goals, limp = goals_for(task.rehearsal, command, time - start - task.beliefs["decided_at"].item(0))
        move = None if task.action_layout.shape else MOVES[command["move"]]
        return Save(bool(command["moving"]), move, by_name(self._body, goals), limp)

    def _by_role(self, kind: str, values: Mapping[str, float] | None) -> Array:
        found = np.zeros(JOINTS)
        for slot, name in self._body.names.items():
            if slot < JOINTS:
                if not _is_number(value := values.get(name) if isinstance(values, Mapping) else None):
                    raise AsobiError(f"{kind} has no finite value for the joint {name}")
                found[slot] = value
        return found


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and isfinite(value)


def _vector(name: str, values: Sequence[float] | None) -> Array:
    with suppress(TypeError, ValueError):
        if (vector := np.array(values, float)).shape == (3,) and np.isfinite(vector).all():
            return vector
    raise AsobiError(f"{name} must be three finite numbers, not {values}")
