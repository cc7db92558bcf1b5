"""The goalie's perception, which turns the devices' raw data into `Sensed`. The robot and a replay both use it."""

from typing import NamedTuple

from asobi.core.records import Rows
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.state import NO_FRAME_YET, Sensed
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens, Pose
from asobi.perception.football.tracker import BallTracker


class Exposure(NamedTuple):
    """One camera frame, with when and from where it was taken."""

    stamp: float  # s since the episode began
    image: Image
    pose: Pose  # the camera's, in the field's frame


class RawData(NamedTuple):
    """The devices' readings in one step."""

    time: float  # s since the episode began
    up: Array  # the world's up direction, as a unit vector in the trunk's frame
    spin: Array  # rad/s, from the gyro
    angles: Array  # rad, by role
    speeds: Array  # rad/s, by role
    exposure: Exposure | None  # None if there is no new frame, or if the robot has stopped looking


class Perception:
    """Finds the ball in the frames of one episode."""

    def __init__(self, lens: Lens, ball_radius: float) -> None:
        self._tracker = BallTracker(lens, ball_radius)
        self.sightings: list[tuple[float, complex]] = []
        """The time, in s, and the position, in m, of every detection so far."""
        self.ball: complex | None = None
        """The ball's position in this step's frame. It is None if the step had no frame, or the frame had no ball."""
        self._newest_stamp = NO_FRAME_YET
        self._newest_ball: complex | None = None

    def process_frame(self, exposure: Exposure | None) -> None:
        """Look for the ball in this step's frame, if it has one."""
        self.ball = None
        if exposure:
            self.add_detection(exposure.stamp, self._tracker.see(exposure.image, exposure.pose))

    def add_detection(self, stamp: float, ball: complex | None) -> None:
        """Record the result for the frame exposed at `stamp`: the ball's position, or None if it was not found."""
        self.ball = ball
        self._newest_stamp = stamp
        self._newest_ball = ball
        if ball is not None:
            self.sightings.append((stamp, ball))

    def fill_sensed(self, raw: RawData, sensed: Rows[Sensed]) -> None:
        """Fill `sensed`, a batch of one, from the readings and the newest frame's result."""
        ball = self._newest_ball
        sensed[0] = raw.time, ball is not None, self._newest_stamp, ball or 0j, raw.up, raw.spin, raw.angles, raw.speeds
