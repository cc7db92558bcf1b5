"""`Keeper` runs a goalie policy inside a team's own software, which brings its own vision and drivers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy
from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.core.registry import find_entry
from asobi.envs.env import GameEnv
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.layouts import MAX_DISTANCE
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import HOLD, MOVES, RIGHT, Command, Sensed, as_rows
from asobi.envs.goalie.task import DiveTask, GoalieTask
from asobi.envs.pacing import PacedPolicy
from asobi.physics.humanoid import JOINTS, interpolate_keyframes
from asobi.policies.loading import PolicyName, load_policy

MAX_SIGHTING_AGE = 0.25  # s after its exposure. An older sighting means that the ball has been lost; assumed.
_UNIT_LENGTH_TOLERANCE = 0.1  # by which the length of `up` may differ from 1


def goals_for_command(table: MotionTable, command: Command, since: float) -> tuple[Array, bool]:
    """Return the joints' goals, in rad and by role, `since` seconds after the decision, and whether they are limp."""
    if command["moving"] and command["move"] == HOLD:  # GoalieDive's policy gives the goals itself
        return command["goals"].copy(), bool(command["limp"])
    goals = np.zeros(JOINTS)
    limp = interpolate_keyframes(table.motions[command["move"]], since, bool(command["move"] == RIGHT), as_rows(goals))
    return goals, limp


def to_urdf_angles(body: Body, angles: Array) -> dict[str, float]:
    """Convert angles by role to the URDF's joint names, zeros and directions. All are in rad."""
    urdf_angles = (body.rest_angles[:JOINTS] + body.signs[:JOINTS] * angles).tolist()
    return {name: urdf_angles[dof] for dof, name in body.names.items() if dof < JOINTS}


class Save(NamedTuple):
    """What the robot should do until the next step."""

    decided: bool
    """Whether the policy has decided to move. Until it has, the goals are the halt pose."""
    move: str | None
    """`hold`, `squat`, `dive left` or `dive right`. It is None in GoalieDive, whose policies give only goals."""
    goals: dict[str, float]
    """Target angles in rad, by the URDF's joint names. In Goalie they follow the rig's keyframes for the move."""
    limp: bool
    """Whether every servo should be switched off."""


class Keeper:
    """Runs any goalie policy on your own estimates. It talks to no device, and has no supervisor.

    `env_id`, `policy` and `options`, such as `rig`, are as for `evaluate`. Put the robot into the pose `halt`, call
    `step` every `period` seconds, and call `reset` before the next shot.
    """

    def __init__(self, env_id: str, policy: Policy | PolicyName, **options: Any) -> None:
        entry = find_entry(env_id)
        if entry.game.name != "goalie":
            raise AsobiError(f"a Keeper plays the goalie's environments, and {entry.id} is {entry.game.name}'s")
        env = GameEnv(entry.id, "fast", **options)
        self._task = cast(GoalieTask, env.batch.task)
        self._policy = policy if isinstance(policy, Policy) else load_policy(policy, env)
        self._controls_joints = isinstance(self._task, DiveTask)
        self._body = self._task.motion_table.body
        self._rows = np.arange(1)
        self.period: float = self._task.control_period
        self.halt = to_urdf_angles(self._body, self._task.motion_table.halt)
        # The first step compiles the kernels, which a real shot could not wait for.
        self.reset()
        self.step(0.0, None, self.halt, self.halt, (0, 0, 1), (0, 0, 0))
        self.reset()

    def reset(self) -> None:
        """Forget the ball and the decision."""
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed = Sensed.zeros(1)
        self._paced_policy = PacedPolicy(self._policy, self._task)
        self._start_time: float | None = None

    def step(
        self,
        time: float,
        ball: tuple[float, float, float] | None,
        angles: Mapping[str, float] | None = None,
        speeds: Mapping[str, float] | None = None,
        up: Sequence[float] | None = None,
        spin: Sequence[float] | None = None,
    ) -> Save:
        """Run the policy for one step. Goalie needs only `time` and `ball`, and GoalieDive needs every argument.

        Args:
            time: The time now, in s on any clock.
            ball: `(exposure's time, x, y)` from the newest frame, or None if the ball is not in that frame. x is in
                metres out from the middle of the goal line, and y is to the left.
            angles: The joints' angles in rad, by the URDF's names.
            speeds: The joints' velocities in rad/s, by the URDF's names.
            up: The world's up direction, as a unit vector in the frame of the URDF's root link.
            spin: The gyro's angular velocity in rad/s, in the same frame.
        """
        task = self._task
        is_first_step = self._start_time is None
        start_time = time if self._start_time is None else self._start_time
        if not (_is_finite_number(time) and (is_first_step or time - start_time > self._sensed["time"][0])):
            raise AsobiError(f"time must increase from step to step, and {time} does not")

        # The readings go into a copy first, so that a step that is refused changes nothing.
        sensed = self._sensed.copy()
        sensed["time"] = time - start_time
        _fill_ball(sensed, ball, time, start_time)
        if self._controls_joints:
            self._fill_body(sensed, angles, speeds, up, spin)
        self._sensed[:] = sensed
        self._start_time = start_time

        task.observe(self._rows, self._sensed)
        commands = task.command(self._paced_policy.action())
        since_decision = time - start_time - task.estimates["decided_at"].item(0)
        goals, limp = goals_for_command(task.motion_table, commands[0], since_decision)
        move = None if self._controls_joints else MOVES[commands["move"][0]]
        return Save(bool(commands["moving"][0]), move, to_urdf_angles(self._body, goals), limp)

    def _fill_body(
        self,
        sensed: Rows[Sensed],
        angles: Mapping[str, float] | None,
        speeds: Mapping[str, float] | None,
        up: Sequence[float] | None,
        spin: Sequence[float] | None,
    ) -> None:
        signs = self._body.signs[:JOINTS]
        sensed["angles"] = signs * (self._in_role_order("angles", angles) - self._body.rest_angles[:JOINTS])
        sensed["speeds"] = signs * self._in_role_order("speeds", speeds)
        sensed["up"] = _checked_vector("up", up)
        sensed["spin"] = _checked_vector("spin", spin)
        if abs(np.linalg.norm(sensed["up"]) - 1) > _UNIT_LENGTH_TOLERANCE or np.abs(sensed["angles"]).max() > 2 * np.pi:
            raise AsobiError("up must be a unit vector, and angles in radians")

    def _in_role_order(self, argument: str, values: Mapping[str, float] | None) -> Array:
        """Turn values by joint name into an array by role. `argument` names them in an error."""
        by_role = np.zeros(JOINTS)
        for dof, name in self._body.names.items():
            if dof < JOINTS:
                value = values.get(name) if isinstance(values, Mapping) else None
                if not _is_finite_number(value):
                    raise AsobiError(f"{argument} has no finite value for the joint {name}")
                by_role[dof] = value
        return by_role


def _fill_ball(sensed: Rows[Sensed], ball: tuple[float, float, float] | None, time: float, start_time: float) -> None:
    if ball is None:
        sensed["seen"] = False
        return
    stamp, x, y = _checked_vector("ball", ball)
    if stamp > time or abs(complex(x, y)) > 2 * MAX_DISTANCE:
        raise AsobiError(f"ball is (exposure's time, x, y), in metres and no later than {time}, not {ball}")
    sensed["seen"] = time - stamp < MAX_SIGHTING_AGE
    sensed["stamp"] = stamp - start_time
    sensed["ball"] = complex(x, y)


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and isfinite(value)


def _checked_vector(argument: str, values: Sequence[float] | None) -> Array:
    with suppress(TypeError, ValueError):
        vector = np.array(values, float)
        if vector.shape == (3,) and np.isfinite(vector).all():
            return vector
    raise AsobiError(f"{argument} must be three finite numbers, not {values}")
