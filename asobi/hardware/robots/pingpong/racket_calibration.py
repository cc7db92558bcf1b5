"""Finding the robot's frame and its delay, from a ball that is fixed to the racket's face."""

from functools import partial
from math import dist, radians
from typing import Any

import numpy as np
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

FACE_UP = (
    "With the robot's own controls, bring the racket into its workspace, 0.3 m or more above the table, "
    "with its face up. Take every ball away, stand out of the cameras' way, and close any guard."
)
FIX_THE_BALL = "Fix a ball to the middle of the racket's face, stand clear, and close any guard: it will move slowly."

# All assumed.
WARY = 0.25  # m that the tour keeps above the workspace's floor, since the frame is not known yet
INSET = 0.1  # m that it keeps from the other sides
TOUR = (0.7, 0.5, 0.3)  # m, its size at most
SMALLEST = 0.15  # m
GLANCE = 0.4  # s for which the cameras look at a still scene
LOST = 0.2  # s for which the ball may go unseen
LOWEST = 0.2  # m above the table, under which the tour ends
LARGEST_OFFSET = 0.15  # m between where the racket is seen at first and where the rig has it
# It may then be so many m from its course, which covers the longest delay, and so much more for each m of travel.
STRAY = 0.06
SLANT = 0.1
WORST_FIT = 0.015  # m, the median
EARLY = 0.003  # s by which a delay may come out under zero

# By how much the emulated robot differs from its rig.
ORIGIN_ERROR, TURN_ERROR, DELAY_ERROR = (0.04, -0.06, -0.03), (1.0, -1.5, 2.0), 0.015  # m, degrees and s

_CORNERS = np.array([(-1, -1, 1), (1, -1, -1), (1, 1, 1), (-1, 1, -1), (-1, -1, 1)])


def miscalibrated(rig: PingPongRig) -> PingPongRig:
    bat = rig.racket
    origin = np.add(bat.origin, ORIGIN_ERROR).tolist()
    turned = np.add(bat.turned, TURN_ERROR).tolist()
    errors = {"origin": origin, "turned": turned, "delay": min(bat.delay + DELAY_ERROR, MAX_RACKET_DELAY)}
    return PingPongRig.check(merged(rig.model_dump(), {"racket": errors}))


def ball_on(racket: Racket) -> Vec:
    return racket.position + BALL_RADIUS * face_normal(racket.yaw, racket.pitch)


def tour(bat: RacketSettings) -> list[Racket]:
    """The face is turned up, or it would hide the ball from cameras behind it."""
    low, high = np.transpose([bat.x, bat.y, bat.z]) + np.array([(INSET, INSET, WARY), (-INSET,) * 3])
    if min(high - low) < SMALLEST:
        spans = f"{2 * INSET + SMALLEST:g} m in x and y, and {WARY + INSET + SMALLEST:g} m in z"
        raise AsobiError(f"the workspace is too small to calibrate in, well clear of the table; it must span {spans}")
    corners = (low + high) / 2 + _CORNERS * np.minimum(high - low, TOUR) / 2
    return [Racket(Vec(*corner), ZERO, 0.0, radians(bat.max_tilt)) for corner in corners.tolist()]


def creeping_robot(rig: PingPongRig, devices: Connectors, clock: Clock, operator: Operator) -> PingPongRobot:
    needed = {name: connect for name, connect in devices.items() if name != "player"}
    return PingPongRobot(rig, needed, clock, operator, Limits(speed=REDUCED_SPEED))


class _Watch:
    """Follows the ball on the racket, and raises `AsobiError` as soon as it is not where the rig's frame has it.

    Each row of `told` and `seen` is a time and a place of the ball: as it was commanded, and as the cameras saw it.
    """

    def __init__(self, rig: PingPongRig, robot: PingPongRobot) -> None:
        self._robot = robot
        self._stereo = StereoTracker([rig.left.camera_model, rig.right.camera_model], rig.ball.colour, slow=True)
        self._began = robot.clock.now()
        self.told: list[tuple[float, ...]] = []
        self.seen: list[tuple[float, ...]] = []

    def stand_and_look(self, within: tuple[Vec, float] | None = None) -> None:
        """Use the frames of the next moment, and none from before it."""
        since = self._robot.clock.now()
        while self._robot.clock.now() < since + GLANCE:
            self._robot.supervisor.extend_deadline()
            self._robot.clock.sleep(CONTROL_PERIOD)
            self._take_frames(since, within)

    def find_ball(self) -> None:
        """Before the racket has been sent anything."""
        believed = ball_on(self._robot.racket_drive.racket)
        self.seen.clear()
        self.stand_and_look((believed, LARGEST_OFFSET))
        if not self.seen:
            self.stand_and_look()
            if not self.seen:
                raise AsobiError("the ball is not seen; both cameras must see it on the racket, and must be calibrated")
            error = ", ".join(f"{part:+z.2f}" for part in np.subtract(self.seen[-1][1:], believed))
            raise AsobiError(
                f"the ball is ({error}) m from where the rig has the racket; correct racket.origin or racket.turned"
            )
        self._start = believed
        self._offset = Vec(*self.seen[-1][1:]) - believed
        self._last_seen = self._robot.clock.now()
        self.follow()

    def follow(self) -> None:
        course = self._robot.racket_drive.course
        now = self._robot.clock.now()
        assert course
        sent = ball_on(course.at(now))
        self.told.append((now - self._began, *sent))
        count = len(self.seen)
        self._take_frames(self._began, (sent + self._offset, STRAY + SLANT * dist(sent, self._start)))
        if len(self.seen) > count:
            self._last_seen = now
        if (height := self.seen[-1][3]) < LOWEST:
            raise AsobiError(f"the ball is only {height:.2f} m above the table; raise the racket")
        if now - self._last_seen > LOST:
            raise AsobiError(
                "the ball is not seen where the racket is sent; check racket.turned, the directions and the units "
                "of the robot's axes, and that both cameras see the ball all the way"
            )

    def _take_frames(self, since: float, within: tuple[Vec, float] | None) -> None:
        for name, frame in self._robot.frames():
            if frame.time >= since:
                fixes = self._stereo.see(STEREO_CAMERAS.index(name), frame.time - self._began, frame.image, within)
                self.seen.extend((stamp, *place) for stamp, place in fixes)


def watched_tour(rig: PingPongRig, robot: PingPongRobot) -> tuple[Any, Any]:
    """Creep round the `tour`, and return the rows of `_Watch.told` and `_Watch.seen`.

    The frame may be wrong, so nothing is sent until the cameras agree with it, and the tour ends when they do not.
    """
    corners = tour(rig.racket)
    robot.operator.confirm(FACE_UP)
    robot.clock.sleep(GLANCE)  # for its feedback to show where it now is
    robot.supervisor.resume()
    watch = _Watch(rig, robot)
    watch.stand_and_look()  # at the scene with no ball in it
    robot.start(FIX_THE_BALL)
    try:
        watch.find_ball()
        here = robot.racket_drive.racket.position  # it rises before it goes anywhere else
        height = min(max(here.z, corners[0].position.z), rig.racket.z[1])
        x, y = np.clip(here[:2], *np.transpose([rig.racket.x, rig.racket.y])).tolist()
        for corner in (corners[0]._replace(position=Vec(x, y, height)), *corners):
            robot.go_to(corner, watch.follow)
    finally:
        robot.supervisor.rest()
    return np.array(watch.told), np.array(watch.seen)


def find_frame(rig: PingPongRig, robot: PingPongRobot) -> Calibration:
    return fit_frame(rig.racket, *watched_tour(rig, robot))


def misses(told: Any, seen: Any, correction: Any) -> Any:
    """From each sighting to where the ball was sent. The `correction` is a shift, a rotation vector and a delay."""
    earlier = np.transpose([np.interp(seen[:, 0] - correction[6], told[:, 0], axis) for axis in told.T[1:]])
    return Rotation.from_rotvec(correction[3:6]).apply(earlier) + correction[:3] - seen[:, 1:]


def fit_frame(bat: RacketSettings, told: Any, seen: Any) -> Calibration:
    """Each row is a time and a place of the ball: as it was commanded through the rig's frame, and as it was seen."""
    start = np.r_[np.zeros(6), bat.delay]
    errors = partial(misses, told, seen)
    best = least_squares(lambda guess: errors(guess).ravel(), start, loss="soft_l1", f_scale=WORST_FIT / 3).x
    before, after = (float(np.median(np.linalg.norm(errors(guess), axis=1))) for guess in (start, best))
    if after > WORST_FIT:
        raise AsobiError(
            f"no frame fits: the ball is still {1000 * after:.0f} mm from where the racket was sent; "
            "check the directions and the units of the robot's axes, and calibrate the cameras"
        )
    if not -EARLY < best[6] < MAX_RACKET_DELAY:
        raise AsobiError(
            f"the racket seems to lag by {best[6]:.3f} s, which is not between 0 and {MAX_RACKET_DELAY:g}; "
            f"{'lower' if best[6] < 0 else 'raise'} left.latency and right.latency by the difference"
        )
    turn = Rotation.from_rotvec(best[3:6])
    turned = (turn * Rotation.from_euler("xyz", bat.turned, degrees=True)).as_euler("xyz", degrees=True)
    settings = {
        "origin": (turn.apply(bat.origin) + best[:3]).round(4).tolist(),
        "turned": turned.round(2).tolist(),
        "delay": round(max(float(best[6]), 0.0), 4),
    }
    return {"sightings": len(seen), "error_before": round(before, 4), "error": round(after, 4)}, {"racket": settings}
