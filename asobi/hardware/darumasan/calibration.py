"""Finding the arm's travel for a turn, and its bias: the paper's section 6.3."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asobi.core.errors import AsobiError
from asobi.hardware.darumasan.robot import DarumasanRobot
from asobi.rigs.darumasan import SHORTEST_EXTENSION, Arm

# All assumed.
GOALS = 6  # from the shortest extension to the longest
SETTLING = 0.5  # s
WORST = 0.015  # m r.m.s., three times the paper's, from which the readings are not trusted


class Fit(NamedTuple):
    """Each in metres."""

    travel_per_turn: float
    bias: float
    rms_error_before: float
    rms_error: float


def calibrate_arm(arm: Arm, robot: DarumasanRobot, ruler: Callable[[], float]) -> Fit:
    """`ruler` says how many metres the tip is out. The arm is limp while it is asked."""
    goals, turns, readings = np.linspace(SHORTEST_EXTENSION, arm.max_extension, GOALS), [], []
    for goal in goals.tolist():
        robot.start(f"The arm will go out by about {1000 * goal:.0f} mm. Stand clear of it.", 0j, 1 + 0j)
        robot.hold(goal, goal / robot.arm.speed + SETTLING)
        if robot.arm.held_back:
            raise AsobiError(f"the arm cannot go out, since {robot.arm.held_back}")
        robot.rest()
        turns.append((robot.arm.state.extension + arm.bias) / arm.travel_per_turn)
        readings.append(ruler())
    robot.start("The arm will be drawn in.", 0j, 1 + 0j)
    slope, intercept = np.polyfit(turns, readings, 1)
    before, after = (np.std(readings - line, mean=0) for line in (goals, slope * np.array(turns) + intercept))
    fit = Fit(*(round(float(value), 4) for value in (slope, -intercept, before, after)))
    _check(fit)
    return fit


def _check(fit: Fit) -> None:
    if fit.travel_per_turn < 0:
        raise AsobiError("the arm came in when it was sent out; change arm.servo.sign")
    if fit.rms_error > WORST:
        raise AsobiError(f"the readings are {1000 * fit.rms_error:.0f} mm off a line; one is wrong, or the rack slips")
    try:
        Arm.check({"travel_per_turn": fit.travel_per_turn, "bias": fit.bias}, "setting")
    except AsobiError as error:
        raise AsobiError(f"{error}; give millimetres, from where the tip is with the arm drawn in") from error
