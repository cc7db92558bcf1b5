"""What darumasan's tasks and worlds hand each other.

The truth's frame has the observer's spot at its origin, and the field along x. The odometry's frame has the same axes,
and its origin where the robot stood when the episode began.

The fixed facts of darumasan.

"The paper" is "Realization of a Robot System That Plays 'Darumasan-Ga-Koronda' Game with Humans".
"""

from typing import Annotated, NamedTuple

import numpy as np

from asobi.core.records import Floats, Record, Rows
from asobi.envs.people.gait import Body
from asobi.perception.lidar.tracking import Detection
from asobi.physics.geometry import Point, Pose
from asobi.physics.wheeled import Base, Motors, Twist

# The paper's.
PERIOD = 0.1  # s between scans, and between updates of the arm
FREEZE_SCANS = 50  # after the first
THREE_STEPS = 4.0905  # m that the robot may drive towards a player

# Ours.
MAX_PLAYERS = 4
OBSERVER = 0  # the first of the people; the players follow
MAX_PEOPLE = MAX_PLAYERS + 1
LOOK_TIME = 1.0  # s from the end of the chant until the robot has turned and the freeze begins
LINE = 0.3  # m ahead of where the robot waits, behind which nobody is in play
FELT = 0.1  # N from which a player knows that they are touched
DRIVING = 0.02  # m/s above which meeting somebody is the robot's doing
HARD_STOP = 2000.0  # N/m of the arm once it is pushed all the way in

# How a game stands. A phase that runs its time gives way to the next.
GATHERING, CHANTING, LOOKING, JUDGING, CATCHING, RELEASING, STOPPING, APPROACHING, WINNING, OVER = range(10)

# What the robot says.
SILENCE, CHANT, OUT, TAGGED, STOP, WON = range(6)
WORDS = {CHANT: "Da-ru-ma-san ga ko-ron-da!", OUT: "Out!", TAGGED: "Run!", STOP: "Stop!", WON: "I win!"}

# The purposes of an episode's random streams. Each person has their own, from PERSON_STREAM up.
SCENARIO_STREAM, CONSTANTS_STREAM, SENSOR_STREAM, CHANT_STREAM, PERSON_STREAM = range(5)


class Scenario(Record):
    """How an episode starts."""

    robot: Pose
    motors: Motors
    arm_error: float  # m by which this arm, once out, goes farther than it reports
    count: int  # of the people, with the observer
    people: Annotated[Rows[Body], MAX_PEOPLE]


class Show(Record):
    """What the avatar does."""

    looking: bool  # at the players; else it has its back to them
    pointing: bool
    bearing: float  # rad from straight ahead, of whoever it points at
    says: int  # what it starts to say in this step
    seconds: float  # that a chant is to last


class Command(Record):
    twist: Twist
    extension: float  # m, the arm's goal
    show: Show


class Contact(Record):
    """What happened between the robot and the people during one step."""

    force: float  # N, the most with which the arm pushed anybody
    person: int  # whom it pushed with that force; -1 for nobody
    high: bool  # it met somebody's neck or head
    collision: bool  # the base, while it drove, met somebody's footprint


class Truth(Record):
    time: float  # s
    robot: Base
    extension: float  # m to which the servo has driven the arm; the tip is farther in while it pushes
    contact: Contact
    count: int
    people: Annotated[Rows[Body], MAX_PEOPLE]  # the task moves them, and ...
    button: bool  # ... says when one presses the button


class Sensed(Record):
    time: float  # s
    odometry: Base
    extension: float  # m, by the servo's position
    button: bool  # pressed since the last step
    scan_time: float  # s, when the newest scan was made
    scan_pose: Pose  # the odometry at that time
    detections: Annotated[Rows[Detection], MAX_PEOPLE]  # people in the field, in the robot's frame at that time
    front: Detection  # likewise: the mean of the three returns in line with the nearest one's centre


class Senses(NamedTuple):
    """A world's `sensed`."""

    records: Rows[Sensed]
    ranges: Floats
    """m, (batch, beams), as a `Scan` holds them. Beam k leaves the lidar at k × resolution - field_of_view / 2 from
    straight ahead. They count only while the robot judges, and a task that never does has no beams."""


def blank_senses(size: int, beams: int) -> Senses:
    return Senses(Sensed.zeros(size), np.full((size, beams), np.inf, np.float32))


class Sight(Record):
    """What the lidar and the search for people can do. Errors are at `noise=1`."""

    mount: Point  # m, in the robot's frame
    height: float  # m
    first_angle: float  # rad
    step: float  # rad between beams
    edge_of_view: float  # the cosine of half the field of view
    farthest: float  # m at which a person is found
    centre_error: float  # m, standard deviation along each axis ...
    centre_error_growth: float  # ... and its rise with each metre of range
    dropout: float  # the chance that a person in plain view is missed in one scan
    range_error: float  # m, standard deviation
    girth: float  # of a player of middling height; an adult's is 1


class Settings(Record):
    """The nominal constants and options, for kernels. See `options.py` and the rig."""

    max_speed: float
    max_turn_rate: float
    acceleration: float
    turn_acceleration: float
    radius: float  # m
    keep_away: float  # m
    arm_x: float  # m
    arm_height: float  # m
    arm_speed: float  # m/s
    max_extension: float  # m
    stiffness: float  # N/m
    call_distance: float  # m; 0 for a robot that touches its target
    low: Point  # m, the field's corners
    high: Point
    noise: float
    latency: float
    randomize: float
    sight: Sight
