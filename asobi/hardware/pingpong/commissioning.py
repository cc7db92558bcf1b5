"""The checks that the ping-pong robot must pass, and what it may then do."""

from contextlib import ExitStack, closing
from math import degrees, dist, radians

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.envs.pingpong.state import STEREO
from asobi.hardware.commissioning import STOP_KEY, Check, Plan, Results, Station
from asobi.hardware.limits import REDUCED_SPEED, Limits
from asobi.hardware.pingpong import cameras, racket_frame
from asobi.hardware.pingpong.robot import PingPongRobot
from asobi.hardware.readings import reading
from asobi.rigs.pingpong import PingPongRig

# All assumed.
CAMERA_SHIFT, CAMERA_TURN = 0.02, 0.5  # m and degrees by which a camera may be from where the rig has it
YAW = radians(30)

OPEN_THE_GUARD = "Open the guard, and leave it open."
CLOSE_THE_GUARD = "Close the guard."
FACES_RIGHT = "Has the racket's face turned towards the robot's right?"


def _limits(rig: PingPongRig, results: Results) -> Limits:
    """The robot senses nobody, so something else must tell it that they are clear."""
    if rig.guard.fitted or rig.safety.hold_to_run:
        return Limits()
    reason = f"The rig has neither a guard nor safety.hold_to_run, so the racket keeps to {REDUCED_SPEED} m/s."
    return Limits(speed=REDUCED_SPEED, reasons=(reason,))


def _check_guard(station: Station[PingPongRig]) -> str:
    with reading(station.devices["guard"](), station.clock) as guard:
        station.operator.confirm(OPEN_THE_GUARD)
        if guard.take():
            raise AsobiError("it says that it is closed while it is open; guard.topic must be true only when closed")
        station.operator.confirm(CLOSE_THE_GUARD)
        if not guard.take():
            raise AsobiError("it says that it is open while it is closed")
    return "it tells open from closed"


def _check_cameras(station: Station[PingPongRig]) -> str:
    rig = station.rig
    with ExitStack() as exits:
        devices = {name: exits.enter_context(closing(station.devices[name]())) for name in STEREO}
        _, places = cameras.find_places(cameras.Sitting(rig, devices, station.clock, station.operator))
    for name, place in places.items():
        camera = getattr(rig, name)
        shift = dist(place["position"], camera.position)
        found, written = (Rotation.from_euler("xyz", one, degrees=True) for one in (place["turned"], camera.turned))
        turn = degrees((found.inv() * written).magnitude())
        if shift > CAMERA_SHIFT or turn > CAMERA_TURN:
            raise AsobiError(
                f"{name} is {shift:.2f} m and {turn:.1f}° from {name}.position and {name}.turned; "
                "run: asobi rig calibrate RIG table"
            )
    return "both see the table where the rig has it"


def _check_racket(station: Station[PingPongRig]) -> str:
    rig = station.rig
    with closing(racket_frame.creeping_robot(rig, station.devices, station.clock, station.operator)) as robot:
        told, seen = racket_frame.watched_tour(rig, robot)
        _check_yaw(station, robot)
    misses = racket_frame.misses(told, seen, np.r_[np.zeros(6), rig.racket.delay])
    error = float(np.median(np.linalg.norm(misses, axis=1)))
    sag = max(float(np.median(misses[:, 2])), 0.0)
    if error > racket_frame.WORST_FIT or sag > rig.racket.z[0] - rig.racket.radius:
        raise AsobiError(
            f"it is {1000 * error:.0f} mm from where it is sent, and {1000 * sag:.0f} mm lower; "
            "run: asobi rig calibrate RIG racket, and raise racket.z by any error that remains"
        )
    return f"it goes to within {1000 * error:.1f} mm of where it is sent"


def _check_yaw(station: Station[PingPongRig], robot: PingPongRobot) -> None:
    """The ball hardly moves as the racket tilts, so the cameras cannot show this."""
    robot.start("The racket will turn its face to one side.")
    robot.go_to(robot.swinging.racket._replace(yaw=min(YAW, radians(station.rig.racket.max_tilt)), pitch=0.0))
    robot.supervisor.rest()
    if not station.operator.agrees(FACES_RIGHT):
        raise AsobiError("its controller must turn the face to the right for a positive yaw")


def _checks(rig: PingPongRig) -> list[Check]:
    frame = (f"racket.{name}" for name in ("port", "command", "feedback", "origin", "turned", "delay", "radius", "z"))
    checks = [STOP_KEY]
    if rig.guard.fitted:
        checks.append(Check("guard", ("guard",), _check_guard))
    checks.append(Check("cameras", STEREO, _check_cameras))
    checks.append(Check("racket", (*frame, *STEREO), _check_racket))
    return checks


PLAN = Plan(_checks, _limits)
