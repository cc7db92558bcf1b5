"""Servos that have to move fast under a low cap on their torque.

A servo can cap only its duty, and its motor gives stall torque x (duty - speed / free speed). So a fixed cap of 7 % of
the torque is also one of 7 % of the speed. Here the cap follows the speed, a tick behind. That has a price:

- A joint gathers speed over some ticks, and sheds it likewise, as if it were heavy.
- One that is stopped dead pushes with all the duty of its speed, for up to two ticks. Only `max_speed` bounds that.
- If the program dies, that duty stands. So the goal is never far ahead, and the joint stops there.
"""

import math
from collections.abc import Sequence

from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.servos import Servos
from asobi.hardware.devices.dynamixel.tables import RATED_VOLTAGE, Table2
from asobi.hardware.devices.interface import JointGoal

_LOWEST_VOLTAGE = 11.1  # V, the least for which ROBOTIS gives figures; a lower reading raises the duty no further
_LEAD_TICKS = 2  # of travel by which the goal is ahead, so that a late tick does not slow the joint; assumed


class _Pace:
    """One joint's, from an `enable` on."""

    def __init__(self, joint: ServoJoint, period: float) -> None:
        self._joint = joint
        self._period = period
        self._angle = joint.state.angle
        self._time = joint.stamp.asked

    def next_goal(self, goal: JointGoal, max_speed: float, volts: float) -> JointGoal:
        model = self._joint.model
        speed = self._speed()
        if not goal.max_torque > 0 or math.isnan(goal.angle):
            return goal
        way = goal.angle - self._angle
        onwards = max(speed if way > 0 else -speed, 0.0)
        torque = max(min(goal.max_torque + model.back_emf * onwards, model.back_emf * max_speed), goal.max_torque)
        saturating_error = 1 / (model.table.DUTY_PER_GAIN * model.p_gain)  # rad
        lead = saturating_error + _LEAD_TICKS * self._period * min(max_speed, model.free_speed)
        return JointGoal(self._angle + min(max(way, -lead), lead), torque * RATED_VOLTAGE / volts)

    def _speed(self) -> float:
        """Since the last goal, and 0 with no report since. The manual does not say how stale Present Speed is."""
        angle = self._joint.state.angle
        time = self._joint.stamp.asked
        speed = (angle - self._angle) / max(time - self._time, self._period)
        self._angle = angle
        self._time = time
        return speed


class PacedServos(Servos):
    """They move only for as long as each tick has a `read` and then a `write`."""

    _watches_supply = True
    _paces: Sequence[_Pace] = ()
    _volts = _LOWEST_VOLTAGE  # the highest since `enable`, because a supply that has sagged can recover at any moment

    def enable(self) -> None:
        super().enable()
        self._paces = [_Pace(joint, self._period) for joint in self._joints]
        self._volts = _LOWEST_VOLTAGE

    def write(self, goals: Sequence[JointGoal], max_speed: float = math.inf) -> None:
        """`max_speed`, in rad/s, lowers the speed that the cap allows for."""
        if self._paces:
            speed = min(max_speed, self._max_speed)
            self._volts = max(self._volts, self._joints[0].voltage)
            pairs = zip(self._paces, goals, strict=True)
            super().write([pace.next_goal(goal, speed, self._volts) for pace, goal in pairs])
        elif self._fault:
            raise self._fault

    def _tick_time(self) -> float:
        """In 2.0 firmware a cap that changes takes a write of its own."""
        servos = len(self._by_table.get(Table2, []))
        return super()._tick_time() + (self._bus.write_time(Table2.output_cap, servos) if servos else 0.0)
