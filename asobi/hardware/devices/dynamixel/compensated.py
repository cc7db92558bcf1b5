"""Servos with back-EMF compensation, for joints that must move fast under a low torque limit.

A servo can cap only its PWM duty, and its motor gives stall torque x (duty - speed / no-load speed). So a fixed cap of
7 % of the torque also caps the speed at 7 %. Here the cap rises with the measured speed, one tick behind. As a result:

- A joint takes several ticks to speed up or slow down, as if it were heavy.
- A joint that is suddenly blocked pushes with all the duty of its speed, for up to two ticks. Only `max_speed` bounds
  that force.
- If the program dies, the servo keeps that duty. So the goal is never far ahead, and the joint stops there.
"""

import math
from collections.abc import Sequence

from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.servos import Servos
from asobi.hardware.devices.dynamixel.tables import RATED_VOLTAGE, ControlTable2
from asobi.hardware.devices.interface import JointGoal

_LOWEST_VOLTAGE = 11.1  # V, the least for which ROBOTIS gives figures; a lower reading raises the duty no further
_LEAD_TICKS = 2  # ticks of travel by which the goal is ahead, so that a late tick does not slow the joint; assumed


class _Compensator:
    """Adjusts one joint's goals for its back EMF. Each `enable` makes a new one."""

    def __init__(self, joint: ServoJoint, period: float) -> None:
        self._joint = joint
        self._period = period
        self._angle = joint.state.angle
        self._time = joint.times.requested_at

    def next_goal(self, goal: JointGoal, max_speed: float, voltage: float) -> JointGoal:
        """Return the goal to send: a little way towards `goal`, with its torque raised for the present speed."""
        model = self._joint.model
        speed = self._measure_speed()
        if not goal.max_torque > 0 or math.isnan(goal.angle):
            return goal
        error = goal.angle - self._angle
        speed_towards_goal = max(speed if error > 0 else -speed, 0.0)
        compensated = min(goal.max_torque + model.back_emf * speed_towards_goal, model.back_emf * max_speed)
        torque = max(compensated, goal.max_torque)
        saturating_error = 1 / (model.table.DUTY_PER_GAIN * model.p_gain)  # rad
        max_lead = saturating_error + _LEAD_TICKS * self._period * min(max_speed, model.no_load_speed)
        return JointGoal(self._angle + min(max(error, -max_lead), max_lead), torque * RATED_VOLTAGE / voltage)

    def _measure_speed(self) -> float:
        """Return the mean speed since the last goal, or 0 if no report has come since then.

        Present Speed is not used, because the manual does not say how stale it is.
        """
        angle = self._joint.state.angle
        time = self._joint.times.requested_at
        speed = (angle - self._angle) / max(time - self._time, self._period)
        self._angle = angle
        self._time = time
        return speed


class CompensatedServos(Servos):
    """Servos that move only for as long as each tick has a `read` and then a `write`."""

    _reads_voltage = True
    _compensators: Sequence[_Compensator] = ()
    # The highest voltage since `enable` is used, because a supply that has sagged can recover at any moment.
    _peak_voltage = _LOWEST_VOLTAGE

    def enable(self) -> None:
        super().enable()
        self._compensators = [_Compensator(joint, self._period) for joint in self._joints]
        self._peak_voltage = _LOWEST_VOLTAGE

    def write(self, goals: Sequence[JointGoal], max_speed: float = math.inf) -> None:
        """Send the goals. `max_speed`, in rad/s, lowers the speed up to which the back EMF is compensated."""
        if self._compensators:
            speed = min(max_speed, self._max_speed)
            self._peak_voltage = max(self._peak_voltage, self._joints[0].voltage)
            pairs = zip(self._compensators, goals, strict=True)
            super().write([compensator.next_goal(goal, speed, self._peak_voltage) for compensator, goal in pairs])
        elif self._fault:
            raise self._fault

    def _wire_time_per_tick(self) -> float:
        """In 2.0 firmware, a cap that changes needs a separate write."""
        servo_count = len(self._joints_by_table.get(ControlTable2, []))
        cap_write_time = self._bus.write_time(ControlTable2.output_cap, servo_count) if servo_count else 0.0
        return super()._wire_time_per_tick() + cap_write_time
