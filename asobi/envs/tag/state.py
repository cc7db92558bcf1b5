"""What tag's task and its worlds hand each other.

The fixed facts of tag. "The paper" is "Development of a Play-Tag Robot with Human–Robot Contact".
"""

from math import radians
from typing import Annotated, NamedTuple

import numpy as np

from asobi.core.records import Floats, Record, Rows
from asobi.envs.people.gait import Person
from asobi.envs.task import Outcome
from asobi.perception.lidar.tracking import Detection
from asobi.physics.geometry import Pose
from asobi.physics.wheeled import Base, Motors

# The paper's robot, section 5.2.1. The rest of it is the default rig.
SCAN_PERIOD = 0.025  # s
ARMS = ("left", "right")
SIDES = (1, -1)  # of each arm, along y

# The paper's rules, section 5.1.
SHORT_OF_TIP = 0.02  # m by which its reach, 0.8 m between centres, is less than its robot's arms'
ARM_SPREAD = radians(10)  # either side of straight abeam
STOP_DISTANCE = 0.5  # m between centres

# Ours.
MAX_PEOPLE = 3  # who play, and whom the robot follows
GETAWAY_TIME = 2.0  # s after a touch with nobody within STOP_DISTANCE
SIGHT = 15.0  # m within which a player is observed
BEAMS = 108  # one every 2.5° of the paper's lidar, so that a body at 9 m still stops one

# The purposes of an episode's random streams. Each arena player has their own, from PLAYER_STREAM up.
SCENARIO_STREAM, CONSTANTS_STREAM, SENSOR_STREAM, PLAYER_STREAM = range(4)


class Weights(Record):
    touch: float
    success: float
    emergency_stop: float
    time: float
    approach: float


class Sight(Record):
    """What the lidar and the search for people can do. Errors are at `noise=1`."""

    field_of_view: float  # rad
    edge_of_view: float  # the cosine of half of it
    farthest: float  # m at which a person is found
    centre_error: float  # m, standard deviation along each axis ...
    centre_error_growth: float  # ... and its rise with each metre of range
    dropout: float  # the chance that a person in plain view is missed in one scan
    max_range: float  # m
    range_error: float  # m, standard deviation


class Settings(Record):
    """The nominal constants and options, for kernels. See `options.py`."""

    period: float
    max_speed: float
    max_turn_rate: float
    acceleration: float
    turn_acceleration: float
    noise: float
    latency: float
    randomize: float
    half_field: float  # m from the centre to each wall; infinite without walls
    wall_margin: float  # m from a wall at which the robot is braked to a halt
    arm_tip: float  # m from the centre
    reach: float  # m between centres, in the paper's rule for a touch
    touch_by_contact: bool  # and not by that rule
    sight: Sight
    max_players: int
    detection_range: float  # infinite where the robot does not wait
    detection_angle: float
    reward_weights: Weights


class Scenario(Record):
    """How an episode starts."""

    robot: Pose
    motors: Motors
    count: int
    players: Annotated[Rows[Person], MAX_PEOPLE]
    duration: float  # s until it runs out if nobody is touched


class Truth(Record):
    time: float  # s
    robot: Base
    count: int
    players: Annotated[Rows[Person], MAX_PEOPLE]
    nearest: float  # m to the nearest player now
    clearance: float  # m, the least distance to anybody during the last step
    touched_at: float  # s, of the first touch; infinite before it


class Sensed(Record):
    time: float  # s
    odometry: Base
    touched: bool  # an arm has felt a touch
    scan_time: float  # s, when the newest scan was made
    scan_pose: Pose  # the odometry at that time
    detections: Annotated[Rows[Detection], MAX_PEOPLE]  # in the robot's frame at that time, in no useful order


class Senses(NamedTuple):
    """A world's `sensed`."""

    records: Rows[Sensed]
    ranges: Floats  # m, (batch, beams) from right to left; no beams unless the task observes them


def blank_senses(size: int, beams: int) -> Senses:
    return Senses(Sensed.zeros(size), np.zeros((size, beams), np.float32))


class Report(Outcome):
    success: bool
    touch: bool
    emergency_stop: bool
    time_to_touch: float  # s
    min_distance: float  # m
    reward_touch: float
    reward_success: float
    reward_emergency_stop: float
    reward_time: float
    reward_approach: float
