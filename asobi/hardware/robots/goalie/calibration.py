"""Finding the servos' offsets, where the camera points on the head, and how steadily it sees."""

from math import degrees
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from asobi.core.errors import AsobiError
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.state import JOINT_PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import JointsDevice
from asobi.hardware.robot import Calibration
from asobi.hardware.robots.goalie.robot import GoalieRobot
from asobi.hardware.safety.operators import Operator
from asobi.perception.camera.lens import Lens, to_pixel
from asobi.perception.football.tracker import BallTracker
from asobi.rigs.goalie import Camera, GoalieRig

AT_REST = "Hold the limp robot in its rest pose: legs straight, feet flat and parallel, arms hanging, head level."
ON_THE_SPOT = "See that the robot is on its mark and square to the field. Put the ball {:g} mm straight ahead of it."
CALIPERS = "How many millimetres is the ball across?"

# All assumed.
READINGS = 25
FRAMES = 30  # which give a standard deviation to 13 %
STILL_BALL = 2.0  # pixels, one standard deviation; more is a ball that rolls, or another thing taken for it
STILL = 1.0  # degrees by which a held joint may move
LARGEST_OFFSET = 30.0  # degrees by which one may change; more is a limb in the wrong pose
LARGEST_TURN = 10.0  # degrees by which the camera's aim may
SPOTS, DIAMETERS = (0.8, 4.0), (0.1, 0.25)  # m


class Aim(NamedTuple):
    turned: list[float]
    pixel_error: float
    miss: float  # m by which the ball was misplaced before


def find_offsets(rig: GoalieRig, servos: JointsDevice, clock: Clock, operator: Operator) -> Calibration:
    """The servos stay limp."""
    operator.confirm(AT_REST)
    readings = []
    for _ in range(READINGS):
        clock.sleep(JOINT_PERIOD)
        readings.append([degrees(joint.angle) for joint in servos.read()])
    offsets = {}
    largest = 0.0
    for (role, joint), angles in zip(rig.joints.present.items(), np.transpose(readings), strict=True):
        change = joint.sign * (float(angles.mean()) - joint.rest)
        if np.ptp(angles) > STILL:
            raise AsobiError(f"{role} moved by {np.ptp(angles):.1f}° while it was read; hold the robot still")
        if abs(change) > LARGEST_OFFSET:
            raise AsobiError(
                f"{role} is {abs(change):.0f}° from its rest pose; if it was held there, "
                f"put offset = {joint.offset + change:.0f} into the rig by hand, and calibrate again"
            )
        offsets[role] = {"offset": round(joint.offset + change, 2)}
        largest = max(largest, abs(change))
    return {"largest_change": round(largest, 2)}, {"joints": offsets}


def check_spot(distance: float, ball_radius: float) -> None:
    for name, value, (low, high) in (("distance", distance, SPOTS), ("diameter", 2 * ball_radius, DIAMETERS)):
        if not low <= value <= high:
            raise AsobiError(f"the ball's {name} must be {1000 * low:g} to {1000 * high:g} mm, not {1000 * value:g}")


def find_aim(robot: GoalieRobot, lens: Lens, distance: float, ball_radius: float) -> Aim:
    """The robot is in its halt pose."""
    robot.take_guard(ON_THE_SPOT.format(1000 * distance))
    found, spread = locate_ball(robot, lens, ball_radius)
    pose = robot.gaze.camera()
    sighted, true = (direction_to(place, ball_radius, pose) for place in (found, complex(distance)))

    def correction(pitch_and_yaw: Array) -> Rotation:
        """About the camera's own axes, since on an optical frame the mount's roll and yaw are the same turn."""
        return Rotation.from_euler("xyz", [0.0, *pitch_and_yaw])

    angles = least_squares(lambda guess: correction(guess).apply(sighted) - true, np.zeros(2)).x
    if (turn := degrees(np.abs(angles).max())) > LARGEST_TURN:
        raise AsobiError(f"the ball is {turn:.0f}° from where its spot should be seen; check the spot and the offsets")
    pixel_error = max(round(spread, 2), Camera().pixel_error)
    mount = Rotation.from_euler("xyz", robot.body.rig.camera.turned, degrees=True) * correction(angles)
    return Aim(mount.as_euler("xyz", degrees=True).round(2).tolist(), pixel_error, abs(found - distance))


def locate_ball(robot: GoalieRobot, lens: Lens, ball_radius: float) -> tuple[complex, float]:
    """A still ball's place, and the standard deviation of its centre in pixels: across or down, whichever is larger."""
    follower = BallTracker(lens, ball_radius)
    stamps = set[float]()
    places = []
    centres = []
    while len(stamps) < FRAMES:
        robot.keep_guard()
        if (frame := robot.look()).time not in stamps:  # the bus is faster than the camera
            stamps.add(frame.time)
            if (place := follower.see(frame.image, pose := robot.gaze.camera())) is not None:
                places.append(place)
                centres.append(to_pixel(place, lens, pose, ball_radius))
    robot.stand_by()
    if len(places) < FRAMES / 2:
        raise AsobiError(f"the ball was found in {len(places)} of {FRAMES} frames; check the light and camera.turned")
    if (spread := float(np.array(centres).std(axis=0, ddof=1).max())) > STILL_BALL:
        raise AsobiError(f"the ball strays by {spread:.1f} pixels; it and the robot must be still, with no other ball")
    return complex(np.median(np.real(places)), np.median(np.imag(places))), spread


def direction_to(place: complex, height: float, pose: Array) -> Array:
    """In the camera's frame."""
    way = ((place.real, place.imag, height) - pose[:3, 3]) @ pose[:3, :3]
    return np.asarray(way / np.linalg.norm(way))
