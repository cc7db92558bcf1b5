"""From the robot's raw data to what the task calls `sensed`: the same on the robot and in a replay."""

from typing import Any, NamedTuple

from asobi.envs.goalie.body import Array
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens
from asobi.perception.football.tracker import BallFollower


class Exposure(NamedTuple):
    stamp: float  # s since the episode began
    image: Image
    pose: Array


class Raw(NamedTuple):
    """What the devices said in a step."""

    time: float  # s since the episode began
    up: Array
    spin: Array
    angles: Array
    speeds: Array
    exposure: Exposure | None  # if there is a new one, and it is wanted


class Onboard:
    """One episode's perception. `sightings` are times and places."""

    def __init__(self, lens: Lens, ball_radius: float) -> None:
        self._follower = BallFollower(lens, ball_radius)
        self.sightings: list[tuple[float, complex]] = []
        self.ball: complex | None = None
        """In the step's own frame, if it had one."""
        self._newest: tuple[float, complex | None] = -1.0e9, None

    def see(self, exposure: Exposure | None) -> None:
        self.ball = None
        if exposure:
            self.note(exposure.stamp, self._follower.see(exposure.image, exposure.pose))

    def note(self, stamp: float, ball: complex | None) -> None:
        """Take in what was found in the frame of that time."""
        self.ball = ball
        self._newest = stamp, ball
        if ball is not None:
            self.sightings.append((stamp, ball))

    def report(self, raw: Raw, sensed: Any) -> None:
        """Fill a batch of one `Sensed`."""
        stamp, ball = self._newest
        sensed[0] = raw.time, ball is not None, stamp, ball or 0j, raw.up, raw.spin, raw.angles, raw.speeds
