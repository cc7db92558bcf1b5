"""The goalie's dry run. As in the paper, it lifts an arm in place of a dive, and logs the shots for `fit separator`."""

from collections.abc import Sequence
from contextlib import closing
from math import radians
from pathlib import Path
from statistics import fmean

from asobi.core.files import AppendOnlyFile, first_free_path
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.hardware.robots.goalie.subsystems import JointCommand
from asobi.physics.humanoid import JOINT_ROLES

# All assumed.
DIVE_LIFT = radians(70)  # by which one arm rises from the halt pose to show a dive
SQUAT_LIFT = radians(20)  # by which both rise to show a squat
LIFT_SPEED = 1.5  # rad/s, at which an arm hardly shakes the camera
CLASSIFYING_TIME = 0.3  # s after the decision, in which a policy's goals show its move
MIN_KNEE_DIFFERENCE = radians(10)  # in a dive, one knee is bent this much more than the other, on average in that time

_ARM_LIFTS = {HOLD: (0.0, 0.0), SQUAT: (SQUAT_LIFT, SQUAT_LIFT), LEFT: (DIVE_LIFT, 0.0), RIGHT: (0.0, DIVE_LIFT)}
"""For each move, the lift of the left arm and of the right arm."""
DEFAULT_SHOT_LOG = Path("shots.csv")
_LEFT_KNEE = JOINT_ROLES.index("left_knee")
_RIGHT_KNEE = JOINT_ROLES.index("right_knee")


def arm_signal(motion_table: MotionTable, move: int) -> JointCommand:
    """The command for the halt pose, with the arms lifted to show `move`."""
    joint = "shoulder_roll" if "left_shoulder_roll" in motion_table.body.rig.joints.present else "shoulder_pitch"
    shoulders = [JOINT_ROLES.index(f"{side}_{joint}") for side in ("left", "right")]
    goals = motion_table.halt.copy()
    goals[shoulders] += _ARM_LIFTS[move]
    return JointCommand(goals, LIFT_SPEED)


class MoveClassifier:
    """Finds the `move` that a policy's joint goals amount to. A robot falls over the leg that it shortens."""

    def __init__(self) -> None:
        self.move = HOLD
        self._knee_differences: list[float] = []

    def update(self, elapsed: float, goals: Array) -> None:
        """Add the goals of `elapsed` seconds after the decision. Once there is a `move`, it does not change."""
        if self.move != HOLD:
            return
        self._knee_differences.append(goals[_LEFT_KNEE] - goals[_RIGHT_KNEE])
        if elapsed >= CLASSIFYING_TIME:
            difference = fmean(self._knee_differences)
            if abs(difference) < MIN_KNEE_DIFFERENCE:
                self.move = SQUAT
            else:
                self.move = LEFT if difference > 0 else RIGHT


class ShotLog:
    """A CSV file with the columns `shot, t, x, y`. It is created at the first shot, and never replaces another file."""

    def __init__(self, path: Path | None) -> None:
        self._given_path = path
        self.path = path or first_free_path(DEFAULT_SHOT_LOG)
        self.shots = 0

    def add(self, sightings: Sequence[tuple[float, complex]]) -> None:
        """Write one shot. Each sighting is a time in seconds and the ball's position in metres."""
        rows = [f"{self.shots + 1},{time:z.4f},{ball.real:z.4f},{ball.imag:z.4f}\n" for time, ball in sightings]
        if self.shots:
            bytes_to_keep = self.path.stat().st_size
        else:
            # Another run may have taken the name since the start.
            self.path = self._given_path or first_free_path(DEFAULT_SHOT_LOG)
            rows.insert(0, "shot,t,x,y\n")
            bytes_to_keep = None
        with closing(AppendOnlyFile(self.path, keep=bytes_to_keep)) as file:
            file.write("".join(rows))
        self.shots += 1
