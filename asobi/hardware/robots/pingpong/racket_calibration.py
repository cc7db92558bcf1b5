"""Calibrating the robot's frame and its delay. The cameras watch a ball that is fixed to the racket as it moves."""

from functools import partial
from math import dist, radians

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.core.options import merged
from asobi.envs.pingpong.state import CONTROL_PERIOD, STEREO_CAMERAS
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.robot import Calibration
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.safety.limits import REDUCED_SPEED, Limits
from asobi.hardware.safety.operators import Operator
from asobi.perception.table_tennis.stereo import StereoTracker
from asobi.physics.table_tennis.ball import BALL_RADIUS
from asobi.physics.table_tennis.racket import Racket, face_normal
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.pingpong import MAX_RACKET_DELAY, PingPongRig, RacketSettings

# What the operator is asked to confirm.
TURN_FACE_UP = (
    "With the robot's own controls, bring the racket into its workspace, 0.3 m or more above the table, "
    "with its face up. Take every ball away, stand out of the cameras' way, and close any guard."
)
FIX_THE_BALL = "Fix a ball to the middle of the racket's face, stand clear, and close any guard: it will move slowly."

# All assumed. The path is the one that the racket takes during the calibration.
FLOOR_MARGIN = 0.25  # m that the path keeps above the workspace's floor, since the frame is not known yet
SIDE_MARGIN = 0.1  # m that it keeps from the workspace's other sides
MAX_PATH_SIZE = (0.7, 0.5, 0.3)  # m in x, y and z
MIN_PATH_SIZE = 0.15  # m in each
STILL_TIME = 0.4  # s for which the cameras watch a still scene
MAX_UNSEEN_TIME = 0.2  # s for which the ball may go unseen
MIN_HEIGHT = 0.2  # m above the table, under which the racket is stopped
MAX_START_OFFSET = 0.15  # m between where the ball is first seen and where the rig has it
SEARCH_RADIUS = 0.06  # m by which the ball may then be off its path, which covers the longest delay
SEARCH_RADIUS_GROWTH = 0.1  # m more for each metre from the start
MAX_MEDIAN_ERROR = 0.015  # m
DELAY_TOLERANCE = 0.003  # s by which the fitted delay may be under zero

# By how much the emulated robot differs from its rig.
ORIGIN_ERROR = (0.04, -0.06, -0.03)  # m
TURN_ERROR = (1.0, -1.5, 2.0)  # degrees
DELAY_ERROR = 0.015  # s

_PATH_SIGNS = np.array([(-1, -1, 1), (1, -1, -1), (1, 1, 1), (-1, 1, -1), (-1, -1, 1)])  # the corners of a box

BallTrace = NDArray[np.float64]
"""Each row is a time in seconds, and the ball's x, y and z in metres."""


def miscalibrated(rig: PingPongRig) -> PingPongRig:
    """The rig with known errors in the racket's frame and delay."""
    racket = rig.racket
    changes = {
        "origin": np.add(racket.origin, ORIGIN_ERROR).tolist(),
        "turned": np.add(racket.turned, TURN_ERROR).tolist(),
        "delay": min(racket.delay + DELAY_ERROR, MAX_RACKET_DELAY),
    }
    return PingPongRig.check(merged(rig.model_dump(), {"racket": changes}))


def fixed_ball_position(racket: Racket) -> Vec:
    """The centre of a ball that is fixed to the middle of the racket's face."""
    return racket.position + BALL_RADIUS * face_normal(racket.yaw, racket.pitch)


def calibration_path(settings: RacketSettings) -> list[Racket]:
    """The poses that the racket visits. Its face is turned up, or it would hide the ball from cameras behind it."""
    margins = np.array([(SIDE_MARGIN, SIDE_MARGIN, FLOOR_MARGIN), (-SIDE_MARGIN, -SIDE_MARGIN, -SIDE_MARGIN)])
    low, high = np.transpose([settings.x, settings.y, settings.z]) + margins
    if min(high - low) < MIN_PATH_SIZE:
        min_width = 2 * SIDE_MARGIN + MIN_PATH_SIZE
        min_height = FLOOR_MARGIN + SIDE_MARGIN + MIN_PATH_SIZE
        raise AsobiError(
            "the workspace is too small to calibrate in, well clear of the table; "
            f"it must span {min_width:g} m in x and y, and {min_height:g} m in z"
        )
    corners = (low + high) / 2 + _PATH_SIGNS * np.minimum(high - low, MAX_PATH_SIZE) / 2
    return [Racket(Vec(*corner), ZERO, 0.0, radians(settings.max_tilt)) for corner in corners.tolist()]


def connect_slow_robot(rig: PingPongRig, devices: Connectors, clock: Clock, operator: Operator) -> PingPongRobot:
    """Connect a robot that keeps to `REDUCED_SPEED`, without the player's camera."""
    needed = {name: connect for name, connect in devices.items() if name != "player"}
    return PingPongRobot(rig, needed, clock, operator, Limits(speed=REDUCED_SPEED))


class _BallMonitor:
    """Follows the ball on the racket, and raises `AsobiError` as soon as it is not where the rig's frame has it.

    `commanded` and `seen` gather the rows of two `BallTrace`s: where the ball was sent, and where the cameras saw it.
    """

    def __init__(self, rig: PingPongRig, robot: PingPongRobot) -> None:
        self._robot = robot
        self._stereo = StereoTracker([rig.left.camera_model, rig.right.camera_model], rig.ball.colour, slow=True)
        self._started = robot.clock.now()
        self.commanded: list[tuple[float, ...]] = []
        self.seen: list[tuple[float, ...]] = []

    def watch_still_scene(self, within: tuple[Vec, float] | None = None) -> None:
        """Process the frames of the next `STILL_TIME`, and none from before. `within` is a sphere to search."""
        since = self._robot.clock.now()
        while self._robot.clock.now() < since + STILL_TIME:
            self._robot.supervisor.extend_deadline()
            self._robot.clock.sleep(CONTROL_PERIOD)
            self._process_frames(since, within)

    def find_ball(self) -> None:
        """Find the ball near where the rig has it. Call this before the racket has been sent anything."""
        expected = fixed_ball_position(self._robot.racket_drive.racket)
        self.seen.clear()
        self.watch_still_scene((expected, MAX_START_OFFSET))
        if not self.seen:
            self.watch_still_scene()  # search everywhere, to tell the operator what is wrong
            if not self.seen:
                raise AsobiError("the ball is not seen; both cameras must see it on the racket, and must be calibrated")
            error = ", ".join(f"{coordinate:+z.2f}" for coordinate in np.subtract(self.seen[-1][1:], expected))
            raise AsobiError(
                f"the ball is ({error}) m from where the rig has the racket; correct racket.origin or racket.turned"
            )
        self._start_position = expected
        self._start_offset = Vec(*self.seen[-1][1:]) - expected
        self._last_seen = self._robot.clock.now()
        self.follow()

    def follow(self) -> None:
        """Look for the ball near where it is now being sent. Call this in each step of the racket's motion."""
        trajectory = self._robot.racket_drive.trajectory
        now = self._robot.clock.now()
        assert trajectory
        commanded = fixed_ball_position(trajectory.at(now))
        self.commanded.append((now - self._started, *commanded))
        sightings_before = len(self.seen)
        radius = SEARCH_RADIUS + SEARCH_RADIUS_GROWTH * dist(commanded, self._start_position)
        self._process_frames(self._started, (commanded + self._start_offset, radius))
        if len(self.seen) > sightings_before:
            self._last_seen = now
        *_, height = self.seen[-1]
        if height < MIN_HEIGHT:
            raise AsobiError(f"the ball is only {height:.2f} m above the table; raise the racket")
        if now - self._last_seen > MAX_UNSEEN_TIME:
            raise AsobiError(
                "the ball is not seen where the racket is sent; check racket.turned, the directions and the units "
                "of the robot's axes, and that both cameras see the ball all the way"
            )

    def _process_frames(self, since: float, within: tuple[Vec, float] | None) -> None:
        for name, frame in self._robot.new_frames():
            if frame.time >= since:
                camera_index = STEREO_CAMERAS.index(name)
                sightings = self._stereo.see(camera_index, frame.time - self._started, frame.image, within)
                self.seen.extend((stamp, *position) for stamp, position in sightings)


def run_calibration_path(rig: PingPongRig, robot: PingPongRobot) -> tuple[BallTrace, BallTrace]:
    """Move slowly along the `calibration_path`. Return where the ball was commanded to be, and where it was seen.

    The rig's frame may be wrong. So nothing is sent until the cameras agree with it, and the racket stops when they
    no longer do.
    """
    path = calibration_path(rig.racket)
    robot.operator.confirm(TURN_FACE_UP)
    robot.clock.sleep(STILL_TIME)  # for the racket's feedback to show where it now is
    robot.supervisor.resume()
    monitor = _BallMonitor(rig, robot)
    monitor.watch_still_scene()  # the scene has no ball in it yet
    robot.start(FIX_THE_BALL)
    try:
        monitor.find_ball()
        # The racket rises before it goes anywhere else.
        position = robot.racket_drive.racket.position
        height = min(max(position.z, path[0].position.z), rig.racket.z[1])
        low, high = np.transpose([rig.racket.x, rig.racket.y])
        x, y = np.clip(position[:2], low, high).tolist()
        raised = path[0]._replace(position=Vec(x, y, height))
        for goal in (raised, *path):
            robot.go_to(goal, monitor.follow)
    finally:
        robot.supervisor.rest()
    return np.array(monitor.commanded), np.array(monitor.seen)


def calibrate_frame(rig: PingPongRig, robot: PingPongRobot) -> Calibration:
    """Find the racket's `origin`, `turned` and `delay`."""
    commanded, seen = run_calibration_path(rig, robot)
    return fit_frame(rig.racket, commanded, seen)


def no_correction(settings: RacketSettings) -> NDArray[np.float64]:
    """The correction for `position_errors` that leaves the rig's frame and delay as they are."""
    return np.append(np.zeros(6), settings.delay)


def position_errors(commanded: BallTrace, seen: BallTrace, correction: NDArray[np.float64]) -> NDArray[np.float64]:
    """The vector in metres from each sighting to where the ball was commanded to be.

    The `correction` is applied to the commands. Its seven numbers are a shift, a rotation vector and a delay.
    """
    shift = correction[:3]
    rotation = Rotation.from_rotvec(correction[3:6])
    command_times = seen[:, 0] - correction[6]
    delayed = np.transpose([np.interp(command_times, commanded[:, 0], axis) for axis in commanded.T[1:]])
    return np.asarray(rotation.apply(delayed) + shift - seen[:, 1:])


def fit_frame(settings: RacketSettings, commanded: BallTrace, seen: BallTrace) -> Calibration:
    """Fit the frame and the delay to the ball as it was `commanded` through the rig's frame, and as it was `seen`."""
    errors = partial(position_errors, commanded, seen)
    start = no_correction(settings)
    best = least_squares(lambda guess: errors(guess).ravel(), start, loss="soft_l1", f_scale=MAX_MEDIAN_ERROR / 3).x
    error_before = float(np.median(np.linalg.norm(errors(start), axis=1)))
    error_after = float(np.median(np.linalg.norm(errors(best), axis=1)))
    if error_after > MAX_MEDIAN_ERROR:
        raise AsobiError(
            f"no frame fits: the ball is still {1000 * error_after:.0f} mm from where the racket was sent; "
            "check the directions and the units of the robot's axes, and calibrate the cameras"
        )
    delay = float(best[6])
    if not -DELAY_TOLERANCE < delay < MAX_RACKET_DELAY:
        raise AsobiError(
            f"the racket seems to lag by {delay:.3f} s, which is not between 0 and {MAX_RACKET_DELAY:g}; "
            f"{'lower' if delay < 0 else 'raise'} left.latency and right.latency by the difference"
        )
    shift = best[:3]
    rotation = Rotation.from_rotvec(best[3:6])
    turned = (rotation * Rotation.from_euler("xyz", settings.turned, degrees=True)).as_euler("xyz", degrees=True)
    changes = {
        "origin": (rotation.apply(settings.origin) + shift).round(4).tolist(),
        "turned": turned.round(2).tolist(),
        "delay": round(max(delay, 0.0), 4),
    }
    measured = {"sightings": len(seen), "error_before": round(error_before, 4), "error": round(error_after, 4)}
    return measured, {"racket": changes}
