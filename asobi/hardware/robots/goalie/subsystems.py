"""The goalie's servo bus as a subsystem of the supervisor, with the limits that the joints are held to."""

from math import inf
from typing import NamedTuple

import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.get_up import UPRIGHT_COSINE
from asobi.envs.goalie.state import DIVE_TILT_COSINE, JOINT_PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.dynamixel.opencr import up_vector
from asobi.hardware.devices.interface import Fault, JointGoal, TrunkState
from asobi.hardware.safety.subsystem import Subsystem
from asobi.physics.humanoid import JOINTS
from asobi.rigs.goalie import Bus

# All assumed.
SLOW_SPEED = 0.5  # rad/s, at which the joints turn while people may have their hands on the robot
MAX_VOLTAGE_DIP = 0.1  # s for which a dive's current may pull the battery below its limit
TAKEOVER_DELAY = 0.045  # s without a reading by the main loop, after which the supervisor's ticks take over the bus


class JointCommand(NamedTuple):
    """The joints' goals, and how fast to approach them. A command with an infinite speed is part of a *move*."""

    goals: Array  # rad, by role
    speed: float = SLOW_SPEED  # rad/s of the joint that has the farthest to go
    limp: bool = False


def check_battery(trunk: TrunkState, rig: Bus) -> None:
    """Raise `Fault` if the battery's voltage is under the rig's limit."""
    if trunk.voltage < rig.low_battery:
        raise Fault("bus", f"the battery is at {trunk.voltage:.1f} V, under the rig's {rig.low_battery:g} V")


class Limbs(Subsystem[JointCommand]):
    """The servos and the IMU. `angles`, `speeds` and `goals` are indexed by role.

    The bus has time for one read and one write in a period. So the supervisor's ticks leave it alone for as long as
    the main loop keeps calling `request_reading`.

    With a `speed_cap` in m/s, no joint turns so fast that the end of a limb as long as the robot would exceed the cap.
    """

    held_back = False
    """Whether the last command was ignored, because the hold-to-run key was not held."""

    def __init__(self, servos: Humanoid, body: Body, clock: Clock, speed_cap: float = inf) -> None:
        self.servos = servos
        self._body = body
        self._clock = clock
        self._max_speed = speed_cap / body.height  # rad/s
        self._dofs = [dof for dof in body.names if dof < JOINTS]  # the index of each servo's role
        self._signs = body.signs[self._dofs]
        self._rest_angles = body.rest_angles[self._dofs]
        self.angles = np.zeros(JOINTS)
        self.speeds = np.zeros(JOINTS)
        self.goals = np.zeros(JOINTS)
        self.limp = True
        self._requested_at = -inf
        self._written_at = -inf
        self._voltage_good_at = clock.now()
        self._reading_requested = False
        self._write_is_due = False  # a tick has read the bus by itself, so it must also repeat the last command
        self._last_command: JointCommand | None = None
        self._in_move = False
        self._move_refused = False
        self._knocked_over = False

    @property
    def up(self) -> Array:
        """The world's up direction, as a unit vector in the trunk's frame."""
        return np.array(up_vector(self.servos.trunk.roll, self.servos.trunk.pitch))

    @property
    def upright(self) -> bool:
        return bool(self.up[2] > UPRIGHT_COSINE)

    @property
    def may_stand(self) -> bool:
        """A robot that was knocked over stays limp until it is stopped and started, even if it is upright again."""
        return self.upright and not self._knocked_over

    def request_reading(self) -> None:
        """Make the next `read` use the bus."""
        self._requested_at = self._clock.now()
        self._reading_requested = True

    def read(self) -> None:
        started = self._clock.now()
        requested = self._reading_requested
        self._reading_requested = False
        if not requested and started < self._requested_at + TAKEOVER_DELAY:
            return
        self.joints = self.servos.read()
        self.read_duration = self._clock.now() - started
        self._write_is_due = not requested
        angles = np.zeros(JOINTS)
        speeds = np.zeros(JOINTS)
        angles[self._dofs] = self._signs * ([joint.angle for joint in self.joints] - self._rest_angles)
        speeds[self._dofs] = self._signs * [joint.speed for joint in self.joints]
        # The main loop reads these without a lock, so they are replaced only by complete arrays.
        self.angles = angles
        self.speeds = speeds
        if self.servos.trunk.voltage >= self._body.rig.bus.low_battery:
            self._voltage_good_at = started
        elif started > self._voltage_good_at + MAX_VOLTAGE_DIP:
            check_battery(self.servos.trunk, self._body.rig.bus)

    def enable(self) -> None:
        self.servos.enable()
        check_battery(self.servos.trunk, self._body.rig.bus)
        self.request_reading()

    def act(self, command: JointCommand | None, permitted: bool) -> None:
        if command is None or (command is self._last_command and not self._write_is_due):
            return
        self._last_command = command
        self._write_is_due = False
        is_move = command.speed == inf
        if is_move and self._in_move and not permitted:
            raise Fault("operator", "let go of the hold-to-run key during a move")
        self._move_refused = is_move and (self._move_refused or not permitted)  # a move is never joined halfway
        self.held_back = self._move_refused or not permitted
        self._in_move = is_move and not self._move_refused
        now = self._clock.now()
        if not self.held_back:
            self.goals = self._next_goals(command, now)
            self.limp = command.limp
        should_be_standing = not (self._in_move or self.limp)
        if should_be_standing and self.up[2] < DIVE_TILT_COSINE:
            self._knocked_over = True
        if self._knocked_over:
            self.limp = True
        angles = self._rest_angles + self._signs * self.goals[self._dofs]
        self._written_at = now
        self.servos.write([JointGoal(angle, 0.0 if self.limp else inf) for angle in angles.tolist()])

    def stop(self) -> None:
        self.limp = True
        self._in_move = False
        self._move_refused = False
        self._knocked_over = False
        self.servos.stop()

    def _next_goals(self, command: JointCommand, now: float) -> Array:
        """Step straight towards the command's goals, within the joints' limits and as far as the speed allows."""
        start = self.angles if self.limp else self.goals
        remaining = command.goals.clip(*self._body.limits.T) - start
        speed = min(command.speed, self._max_speed)
        max_step = inf if speed == inf else speed * min(now - self._written_at, 2 * JOINT_PERIOD)
        fraction = min(max_step / max(np.abs(remaining).max(), 1e-9), 1.0)
        goals: Array = start + remaining * fraction
        return goals
