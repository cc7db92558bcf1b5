import numpy as np
import pytest

from asobi.physics.wheeled import Base, Motors, Twist, drive


def driven(speed, turn_rate, acceleration, period, steps):
    base = Base.zeros(1)[0]
    base["pose"]["facing"] = 1
    motors = Motors.one(acceleration=acceleration, turn_acceleration=1e9, gain=1)[0]
    for _ in range(steps):
        drive(base, Twist.one(speed=speed, turn_rate=turn_rate)[0], motors, period)
    return base


@pytest.mark.parametrize("steps", [4, 20, 80])
def test_a_base_loses_v_squared_over_2a_to_its_ramp_at_any_period(steps):
    assert driven(0.75, 0, 1.0, 2 / steps, steps)["pose"]["position"] == pytest.approx(0.75 * 2 - 0.75**2 / 2)


def test_a_base_turns_on_a_circle_of_speed_over_turn_rate():
    pose = driven(0.5, 1.0, 1e9, np.pi / 30, 30)["pose"]
    assert pose["position"] == pytest.approx(1j, abs=1e-3)
    assert pose["facing"] == pytest.approx(-1)
