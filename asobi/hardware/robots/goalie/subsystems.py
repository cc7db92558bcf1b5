"""The goalie's devices as the supervisor's subsystems, with the limits that they are held to."""

from math import cos, inf, radians
from typing import NamedTuple

import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.state import DIVE_TILT_COSINE, JOINT_PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.dynamixel.opencr import up_vector
from asobi.hardware.devices.interface import Fault, JointGoal, TrunkState
from asobi.hardware.safety.subsystem import Subsystem
from asobi.physics.humanoid import JOINTS
from asobi.rigs.goalie import Bus

# All assumed.
SLOW = 0.5  # rad/s, with people's hands on the robot
UPRIGHT = cos(radians(30))
SAG = 0.1  # s for which a dive's current may pull the battery below its limit
UNATTENDED = 0.045  # s without a reading, after which the supervisor's own ticks take over the bus


class Order(NamedTuple):
    goals: Array  # rad, by role
    speed: float = SLOW  # rad/s of the goal that has the farthest to go; infinite for a move
    limp: bool = False


def check_battery(trunk: TrunkState, rig: Bus) -> None:
    if trunk.voltage < rig.low_battery:
        raise Fault("bus", f"the battery is at {trunk.voltage:.1f} V, under the rig's {rig.low_battery:g} V")


class Limbs(Subsystem[Order]):
    """The servos and the IMU. Angles go by role.

    The bus has time for one read and one write in a period. So while the main loop calls `attend`, the supervisor's
    ticks leave it alone.

    With a `speed_cap` in m/s, no joint turns so fast that the end of a limb as long as the robot would pass that.
    """

    held_back = False
    """Whether the last order was passed over, for want of the hold-to-run key."""

    def __init__(self, servos: Humanoid, body: Body, clock: Clock, speed_cap: float = inf) -> None:
        self.servos = servos
        self._body = body
        self._clock = clock
        self._fastest = speed_cap / body.height  # rad/s
        self._slots = [slot for slot in body.names if slot < JOINTS]
        self._signs = body.signs[self._slots]
        self._rests = body.rest_angles[self._slots]
        self.angles, self.speeds, self.goals = np.zeros((3, JOINTS))
        self._attended = self._written = -inf
        self._charged = clock.now()
        self._wanted = self._unanswered = self._moving = self._refused = self._knocked_over = False
        self._answered: Order | None = None
        self.limp = True

    @property
    def up(self) -> Array:
        """The vertical, in the trunk's frame."""
        return np.array(up_vector(self.servos.trunk.roll, self.servos.trunk.pitch))

    @property
    def upright(self) -> bool:
        return bool(self.up[2] > UPRIGHT)

    @property
    def may_stand(self) -> bool:
        """One that has been knocked over stays limp until it is stopped and started, even if it is upright again."""
        return self.upright and not self._knocked_over

    def attend(self) -> None:
        """Have the next `read` go to the bus."""
        self._attended = self._clock.now()
        self._wanted = True

    def read(self) -> None:
        asked = self._clock.now()
        wanted = self._wanted
        self._wanted = False
        if not wanted and asked < self._attended + UNATTENDED:
            return
        self.joints = self.servos.read()
        self.read_time = self._clock.now() - asked
        self._unanswered = not wanted
        angles, speeds = np.zeros((2, JOINTS))
        angles[self._slots] = self._signs * ([joint.angle for joint in self.joints] - self._rests)
        speeds[self._slots] = self._signs * [joint.speed for joint in self.joints]
        self.angles, self.speeds = angles, speeds  # only once they are whole, since the main loop takes no lock
        if self.servos.trunk.voltage >= self._body.rig.bus.low_battery:
            self._charged = asked
        elif asked > self._charged + SAG:
            check_battery(self.servos.trunk, self._body.rig.bus)

    def enable(self) -> None:
        self.servos.enable()
        check_battery(self.servos.trunk, self._body.rig.bus)
        self.attend()

    def act(self, command: Order | None, permitted: bool) -> None:
        order = command
        if order is None or (order is self._answered and not self._unanswered):
            return
        self._answered = order
        self._unanswered = False
        is_move = order.speed == inf
        if is_move and self._moving and not permitted:
            raise Fault("operator", "let go of the hold-to-run key during a move")
        self._refused = is_move and (self._refused or not permitted)  # a move is never joined halfway
        self.held_back = self._refused or not permitted
        self._moving = is_move and not self._refused
        now = self._clock.now()
        start = self.angles if self.limp else self.goals
        if not self.held_back:
            way = order.goals.clip(*self._body.limits.T) - start
            speed = min(order.speed, self._fastest)
            farthest = inf if speed == inf else speed * min(now - self._written, 2 * JOINT_PERIOD)
            self.goals = start + way * min(farthest / max(np.abs(way).max(), 1e-9), 1.0)
            self.limp = order.limp
        self._knocked_over |= not (self._moving or self.limp) and self.up[2] < DIVE_TILT_COSINE
        self.limp |= self._knocked_over
        angles = self._rests + self._signs * self.goals[self._slots]
        self._written = now
        self.servos.write([JointGoal(angle, 0.0 if self.limp else inf) for angle in angles.tolist()])

    def stop(self) -> None:
        self.limp = True
        self._moving = False
        self._refused = False
        self._knocked_over = False
        self.servos.stop()
