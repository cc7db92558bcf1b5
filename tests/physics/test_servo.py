"""The simulated servos, against ROBOTIS's e-Manual."""

from math import pi
from typing import get_args

import pytest

from asobi.physics.servo import MOTORS
from asobi.rigs.parts import ServoModel


def test_every_model_of_servo_can_be_simulated():
    assert set(MOTORS) == set(get_args(ServoModel))


@pytest.mark.parametrize(
    ("model", "stall_torque", "rpm"),
    [
        ("MX-106", 8.0, 41),
        ("MX-106(2.0)", 8.0, 41),
        ("XM540-W150", 6.9, 50),
        ("XM540-W270", 10.0, 28),
        ("XH540-W150", 6.6, 66),
        ("XH540-W270", 9.2, 36),
    ],
)
def test_a_servo_has_its_makers_figures_for_three_cells(model, stall_torque, rpm):
    motor = MOTORS[model]
    assert (motor.stall_torque, motor.free_speed) == pytest.approx((stall_torque, rpm * pi / 30))


@pytest.mark.parametrize("model", MOTORS)
def test_a_servos_damping_is_well_within_what_steps_at_150_hz_allow(model):
    """Explicit steps diverge once damping x period / inertia is over 2."""
    motor = MOTORS[model]
    assert motor.stall_torque / motor.free_speed / 150 / motor.armature < 0.75
