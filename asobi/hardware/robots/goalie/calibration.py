"""Calibrating the goalie: the servos' offsets, the camera's aim on the head, and the noise of the ball's position."""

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

# What the operator is asked.
HOLD_REST_POSE = (
    "Hold the limp robot in its rest pose: legs straight, feet flat and parallel, arms hanging, head level."
)
PUT_BALL_AHEAD = "See that the robot is on its mark and square to the field. Put the ball {:g} mm straight ahead of it."
ASK_DIAMETER = "How many millimetres is the ball across?"

# All assumed.
JOINT_READINGS = 25  # how many are averaged for an offset
MAX_JOINT_MOTION = 1.0  # degrees by which a joint that is held still may move
MAX_OFFSET_CHANGE = 30.0  # degrees; a larger change means that a limb is in the wrong pose
BALL_FRAMES = 30  # so many frames give a standard deviation to within 13 %
MAX_PIXEL_SPREAD = 2.0  # pixels, one standard deviation; more means that the ball rolls, or that it is something else
MAX_AIM_CHANGE = 10.0  # degrees
BALL_DISTANCE_RANGE = (0.8, 4.0)  # m
BALL_DIAMETER_RANGE = (0.1, 0.25)  # m


class Aim(NamedTuple):
    """The result of `calibrate_aim`."""

    turned: list[float]  # degrees, the new `camera.turned`
    pixel_error: float  # the new `camera.pixel_error`
    error_before: float  # m by which the ball was misplaced with the old aim


def calibrate_offsets(rig: GoalieRig, servos: JointsDevice, clock: Clock, operator: Operator) -> Calibration:
    """Find each joint's `offset`, in degrees, while the operator holds the limp robot in its rest pose."""
    operator.confirm(HOLD_REST_POSE)
    readings = []
    for _ in range(JOINT_READINGS):
        clock.sleep(JOINT_PERIOD)
        readings.append([degrees(joint.angle) for joint in servos.read()])
    offsets = {}
    largest_change = 0.0
    for (role, joint), angles in zip(rig.joints.present.items(), np.transpose(readings), strict=True):
        change = joint.sign * (float(angles.mean()) - joint.rest)
        if np.ptp(angles) > MAX_JOINT_MOTION:
            raise AsobiError(f"{role} moved by {np.ptp(angles):.1f}° while it was read; hold the robot still")
        if abs(change) > MAX_OFFSET_CHANGE:
            raise AsobiError(
                f"{role} is {abs(change):.0f}° from its rest pose; if it was held there, "
                f"put offset = {joint.offset + change:.0f} into the rig by hand, and calibrate again"
            )
        offsets[role] = {"offset": round(joint.offset + change, 2)}
        largest_change = max(largest_change, abs(change))
    return {"largest_change": round(largest_change, 2)}, {"joints": offsets}


def check_ball_measurements(distance: float, ball_radius: float) -> None:
    """Raise `AsobiError` unless the operator's measurements of the ball, in metres, are plausible."""
    measurements = ("distance", distance, BALL_DISTANCE_RANGE), ("diameter", 2 * ball_radius, BALL_DIAMETER_RANGE)
    for name, value, (low, high) in measurements:
        if not low <= value <= high:
            raise AsobiError(f"the ball's {name} must be {1000 * low:g} to {1000 * high:g} mm, not {1000 * value:g}")


def calibrate_aim(robot: GoalieRobot, lens: Lens, distance: float, ball_radius: float) -> Aim:
    """Find the camera's aim from a ball `distance` metres straight ahead. The robot must be in its halt pose."""
    robot.confirm_shot(PUT_BALL_AHEAD.format(1000 * distance))
    seen_position, spread = locate_ball(robot, lens, ball_radius)
    pose = robot.camera_filter.pose()
    seen_direction = direction_to(seen_position, ball_radius, pose)
    true_direction = direction_to(complex(distance), ball_radius, pose)

    def correction(pitch_and_yaw: Array) -> Rotation:
        """A turn about the camera's own axes. On an optical frame, the mount's roll and yaw would be the same turn."""
        return Rotation.from_euler("xyz", [0.0, *pitch_and_yaw])

    angles = least_squares(lambda guess: correction(guess).apply(seen_direction) - true_direction, np.zeros(2)).x
    change = degrees(np.abs(angles).max())
    if change > MAX_AIM_CHANGE:
        raise AsobiError(
            f"the ball is {change:.0f}° from where its spot should be seen; check the spot and the offsets"
        )
    pixel_error = max(round(spread, 2), Camera().pixel_error)
    mount = Rotation.from_euler("xyz", robot.body.rig.camera.turned, degrees=True) * correction(angles)
    turned = mount.as_euler("xyz", degrees=True).round(2).tolist()
    return Aim(turned, pixel_error, abs(seen_position - distance))


def locate_ball(robot: GoalieRobot, lens: Lens, ball_radius: float) -> tuple[complex, float]:
    """Watch a still ball. Return its position in metres, and the standard deviation of its centre in pixels.

    The standard deviation is the horizontal or the vertical one, whichever is larger.
    """
    tracker = BallTracker(lens, ball_radius)
    stamps = set[float]()
    positions = []
    centres = []
    while len(stamps) < BALL_FRAMES:
        robot.hold_halt_pose()
        frame = robot.read_frame()
        if frame.time in stamps:  # the bus is faster than the camera
            continue
        stamps.add(frame.time)
        pose = robot.camera_filter.pose()
        position = tracker.see(frame.image, pose)
        if position is not None:
            positions.append(position)
            centres.append(to_pixel(position, lens, pose, ball_radius))
    robot.stand_by()
    if len(positions) < BALL_FRAMES / 2:
        raise AsobiError(
            f"the ball was found in {len(positions)} of {BALL_FRAMES} frames; check the light and camera.turned"
        )
    spread = float(np.array(centres).std(axis=0, ddof=1).max())
    if spread > MAX_PIXEL_SPREAD:
        raise AsobiError(f"the ball strays by {spread:.1f} pixels; it and the robot must be still, with no other ball")
    return complex(np.median(np.real(positions)), np.median(np.imag(positions))), spread


def direction_to(position: complex, height: float, pose: Array) -> Array:
    """The unit vector towards a point `height` metres above `position`, in the frame of a camera with this `pose`."""
    offset = ((position.real, position.imag, height) - pose[:3, 3]) @ pose[:3, :3]
    return np.asarray(offset / np.linalg.norm(offset))
