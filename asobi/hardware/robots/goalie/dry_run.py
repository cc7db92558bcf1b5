"""A dry run: an arm is lifted in place of a dive, as in the paper, and the shots are logged for the separator."""

from collections.abc import Sequence
from contextlib import closing
from itertools import count
from math import radians
from pathlib import Path
from statistics import fmean

from asobi.core.files import AppendOnlyFile
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.hardware.robots.goalie.subsystems import Order
from asobi.physics.humanoid import JOINT_ROLES

# All assumed.
HIGH, LOW = radians(70), radians(20)  # by which an arm rises from the halt pose
LIFTING = 1.5  # rad/s, at which an arm hardly shakes the camera
TAKE_OFF = 0.3  # s of a policy's goals that show its side
LOPSIDED = radians(10)  # by which one knee is bent more than the other in that time, on average, in a dive

_LIFTS = {HOLD: (0.0, 0.0), SQUAT: (LOW, LOW), LEFT: (HIGH, 0.0), RIGHT: (0.0, HIGH)}
_KNEES = JOINT_ROLES.index("left_knee"), JOINT_ROLES.index("right_knee")


def signal(motion_table: MotionTable, move: int) -> Order:
    """The halt pose, with the arms showing a move."""
    joint = "shoulder_roll" if "left_shoulder_roll" in motion_table.body.rig.joints.present else "shoulder_pitch"
    goals = motion_table.halt.copy()
    goals[[JOINT_ROLES.index(f"{side}_{joint}") for side in ("left", "right")]] += _LIFTS[move]
    return Order(goals, LIFTING)


class Intention:
    """The move that a policy's goals amount to: a robot falls over the leg that it shortens."""

    def __init__(self) -> None:
        self.move = HOLD
        self._differences: list[float] = []

    def take_in(self, since: float, goals: Array) -> None:
        if self.move == HOLD:
            self._differences.append(goals[_KNEES[0]] - goals[_KNEES[1]])
            if since >= TAKE_OFF:
                mean = fmean(self._differences)
                self.move = SQUAT if abs(mean) < LOPSIDED else LEFT if mean > 0 else RIGHT


class ShotLog:
    """A table of `shot, t, x, y`. The file is made at the first shot, and is never one that was there before."""

    def __init__(self, path: Path | None) -> None:
        self._given = path
        self.path = path or _free_name()
        self.shots = 0

    def add(self, sightings: Sequence[tuple[float, complex]]) -> None:
        rows = [f"{self.shots + 1},{time:z.4f},{at.real:z.4f},{at.imag:z.4f}\n" for time, at in sightings]
        if not self.shots:
            self.path = self._given or _free_name()  # another run may have taken the name since the start
            rows.insert(0, "shot,t,x,y\n")
        with closing(AppendOnlyFile(self.path, keep=self.path.stat().st_size if self.shots else None)) as file:
            file.write("".join(rows))
        self.shots += 1


def _free_name() -> Path:
    names = (Path("shots.csv" if number == 1 else f"shots-{number}.csv") for number in count(1))
    return next(name for name in names if not name.exists())
