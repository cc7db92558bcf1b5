"""The checks that the ping-pong robot must pass, and the limits under which it may then play."""

from contextlib import ExitStack, closing
from math import degrees, dist, radians

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.envs.pingpong.state import STEREO_CAMERAS
from asobi.hardware.commissioning.checks import STOP_KEY, Check, CheckContext, Results
from asobi.hardware.commissioning.polling import poll_device
from asobi.hardware.robots.pingpong import extrinsics, racket_calibration
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.safety.limits import REDUCED_SPEED, Limits
from asobi.rigs.pingpong import FixedCamera, PingPongRig

# All assumed.
MAX_CAMERA_SHIFT = 0.02  # m by which a camera may be from where the rig has it
MAX_CAMERA_TURN = 0.5  # degrees by which it may be turned from there
TEST_YAW = radians(30)  # to which the racket turns, to show the sign of its yaw

# What the operator is asked.
OPEN_THE_GUARD = "Open the guard, and leave it open."
CLOSE_THE_GUARD = "Close the guard."
FACES_RIGHT = "Has the racket's face turned towards the robot's right?"

_RACKET_SETTINGS = ("port", "command", "feedback", "origin", "turned", "delay", "radius", "z")
"""The racket's check must be run again if one of these changes."""


def pingpong_checks(rig: PingPongRig) -> list[Check]:
    """The checks, in an order in which they are safe to run."""
    checks = [STOP_KEY]
    if rig.guard.fitted:
        checks.append(Check("guard", ("guard",), _check_guard))
    checks.append(Check("cameras", STEREO_CAMERAS, _check_cameras))
    racket_settings = [f"racket.{name}" for name in _RACKET_SETTINGS]
    checks.append(Check("racket", (*racket_settings, *STEREO_CAMERAS), _check_racket))
    return checks


def pingpong_limits(rig: PingPongRig, results: Results) -> Limits:
    """The robot cannot sense people. So it has its full speed only if a guard or a held key says that all are clear."""
    if rig.guard.fitted or rig.safety.hold_to_run:
        return Limits()
    reason = f"The rig has neither a guard nor safety.hold_to_run, so the racket keeps to {REDUCED_SPEED} m/s."
    return Limits(speed=REDUCED_SPEED, reasons=(reason,))


def _check_guard(context: CheckContext[PingPongRig]) -> str:
    with poll_device(context.devices["guard"](), context.clock) as guard:
        context.operator.confirm(OPEN_THE_GUARD)
        if guard.next_reading():
            raise AsobiError("it says that it is closed while it is open; guard.topic must be true only when closed")
        context.operator.confirm(CLOSE_THE_GUARD)
        if not guard.next_reading():
            raise AsobiError("it says that it is open while it is closed")
    return "it tells open from closed"


def _check_cameras(context: CheckContext[PingPongRig]) -> str:
    rig = context.rig
    with ExitStack() as exits:
        cameras = {name: exits.enter_context(closing(context.devices[name]())) for name in STEREO_CAMERAS}
        _, poses = extrinsics.calibrate_poses(extrinsics.CameraSession(rig, cameras, context.clock, context.operator))
    for name, pose in poses.items():
        camera: FixedCamera = getattr(rig, name)
        shift = dist(pose["position"], camera.position)
        measured = Rotation.from_euler("xyz", pose["turned"], degrees=True)
        in_rig = Rotation.from_euler("xyz", camera.turned, degrees=True)
        turn = degrees((measured.inv() * in_rig).magnitude())
        if shift > MAX_CAMERA_SHIFT or turn > MAX_CAMERA_TURN:
            raise AsobiError(
                f"{name} is {shift:.2f} m and {turn:.1f}° from {name}.position and {name}.turned; "
                "run: asobi rig calibrate RIG table"
            )
    return "both see the table where the rig has it"


def _check_racket(context: CheckContext[PingPongRig]) -> str:
    rig = context.rig
    with closing(racket_calibration.connect_slow_robot(rig, context.devices, context.clock, context.operator)) as robot:
        commanded, seen = racket_calibration.run_calibration_path(rig, robot)
        _check_yaw(context, robot)
    errors = racket_calibration.position_errors(commanded, seen, racket_calibration.no_correction(rig.racket))
    error = float(np.median(np.linalg.norm(errors, axis=1)))
    sag = max(float(np.median(errors[:, 2])), 0.0)
    table_clearance = rig.racket.z[0] - rig.racket.radius
    if error > racket_calibration.MAX_MEDIAN_ERROR or sag > table_clearance:
        raise AsobiError(
            f"it is {1000 * error:.0f} mm from where it is sent, and {1000 * sag:.0f} mm lower; "
            "run: asobi rig calibrate RIG racket, and raise racket.z by any error that remains"
        )
    return f"it goes to within {1000 * error:.1f} mm of where it is sent"


def _check_yaw(context: CheckContext[PingPongRig], robot: PingPongRobot) -> None:
    """Ask the operator which way the racket turns. The cameras cannot tell, since the ball hardly moves."""
    robot.start("The racket will turn its face to one side.")
    yaw = min(TEST_YAW, radians(context.rig.racket.max_tilt))
    robot.go_to(robot.racket_drive.racket._replace(yaw=yaw, pitch=0.0))
    robot.supervisor.rest()
    if not context.operator.agrees(FACES_RIGHT):
        raise AsobiError("its controller must turn the face to the right for a positive yaw")
