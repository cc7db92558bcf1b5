"""The goalie's constants, and the records that its task, its worlds and its physics engines exchange.

The field's origin is the middle of the goal line, with x out into the field and y to the left. The robot waits there in
its *halt pose*, the paper's name for a low crouch. Its *decision* is the moment at which it leaves that pose.
"""

from math import cos, radians
from typing import Annotated, cast

import numpy as np
from numpy.typing import NDArray

from asobi.core.records import Record, Rows
from asobi.envs.task import Outcome
from asobi.physics.geometry import Point
from asobi.physics.humanoid import JOINTS
from asobi.physics.rolling import Kick
from asobi.physics.servo import STEP_RATE

TICK = 1 / STEP_RATE  # s, the physics time step. Both periods below are a whole number of ticks.
FRAME_PERIOD = 1 / 30  # s between the frames of the paper's camera
JOINT_PERIOD = 1 / 50  # s between commands to the servos
FRAME_TICKS = round(FRAME_PERIOD / TICK)
JOINT_TICKS = round(JOINT_PERIOD / TICK)

MOVES = ("hold", "squat", "dive left", "dive right")
HOLD, SQUAT, LEFT, RIGHT = range(len(MOVES))

# The passive joints that model the fall protection of Dynaped, the paper's robot.
SPRING_JOINTS = ("left_strut", "right_strut", "spring_hip")
DOFS = JOINTS + len(SPRING_JOINTS)  # degrees of freedom: the servos in the order of `JOINT_ROLES`, and then the springs
ARMS, TRUNK, HEAD, LEGS = range(4)  # the parts of a body

DIVE_TILT_COSINE = cos(radians(45))  # the robot has dived once the cosine of its trunk's tilt is below this
BALL_DENSITY = 10.5  # kg for each m² of diameter squared: the league's simulator has 0.205 kg at 0.14 m
BALL_INERTIA_FACTOR = 2 / 3  # times m r², for a thin shell
NOMINAL_DECELERATION = 0.3  # m/s² of a rolling ball, as the controllers assume it; team B-Human's setting
GOAL_AREA_CORNER = complex(0.6, 1.1)  # m, the far left corner, in the KidSize league of the paper's time
POST_RADIUS = 0.05  # m, as the league's rules have it. A post stands on the goal line.
NO_FRAME_YET = -1.0e9  # s, the time stamp before the first frame arrives

SHOT_STREAM, BODY_STREAM, SENSOR_STREAM = range(3)  # the purposes of an episode's random streams

Vector = Annotated[Rows[float], 3]
PerJoint = Annotated[Rows[float], JOINTS]
PerDof = Annotated[Rows[float], DOFS]


class Rebound(Record):
    """How a shot comes off a post."""

    time: float  # s into the episode; 0 if the ball meets no post
    position: Point  # m, the ball's at that time
    velocity: Point  # m/s, with which it rolls on


class Shot(Record):
    """The ball's path, as long as the robot does not touch it."""

    start: Point  # m
    direction: Point  # a unit vector
    wait: float  # s for which the ball lies still before the kick
    kick: Kick
    crossing: float  # m, the y at which the straight path meets the goal line
    arrival: float  # s into the episode at which the ball's front reaches the line; infinite if it stops short
    on_goal: bool  # the ball would go in if nobody stopped it
    rebound: Rebound


class Randomization(Record):
    """How one episode's robot and floor differ from the nominal ones."""

    payload: float  # kg added to the trunk
    strength: float  # a factor on the servos' torques and free speeds, which stands for the battery's voltage
    floor_friction: float  # the coefficient of friction
    delay: int  # ticks before the servos act on a command
    camera_misalignment: complex  # rad from the camera's calibrated direction: real is down, and imaginary is left
    body_variation: float  # the option of that name. At 0 the robot has its rig's own links, joints and servos.
    body_seed: int  # from which `asobi.envs.goalie.variation` samples them


class Scenario(Record):
    shot: Shot
    randomization: Randomization


class Command(Record):
    moving: bool  # the decision has been made. Until then the robot keeps its halt pose.
    move: int  # an index into `MOVES`; Goalie only
    limp: bool  # every servo is switched off; GoalieDive only
    goals: PerJoint  # rad, the servos' target angles; GoalieDive only


class Sensed(Record):
    time: float  # s since the episode began
    seen: bool  # the ball is in the newest frame
    stamp: float  # s, when that frame was exposed
    ball: Point  # m
    up: Vector  # the world's up direction, as a unit vector in the trunk's frame
    spin: Vector  # rad/s, the trunk's angular velocity in its own frame
    angles: PerJoint  # rad
    speeds: PerJoint  # rad/s


class Fall(Record):
    """The measurements of a dive so far."""

    side: int  # 1 once the robot has dived to the left, -1 to the right, and 0 before
    landing_time: float  # s, when its upper body touched the floor in that dive; 0 before
    arm_first: bool  # an arm landed before the trunk and the head
    relaxed: bool  # the servos were off as it landed
    head_contact: bool  # the head has touched the floor or a post
    impact: float  # N, the peak force of the floor on the upper body
    gear_load: float  # N m through all of the gears together, on average over the landing
    gear_peak: float  # N m through any one servo's gears, at the worst moment of the landing
    reach: float  # m from the middle of the goal to the far end of the lying body
    settled: bool  # the robot has come down, or is steady on its feet


class Truth(Record):
    time: float  # s
    ball: Point  # m
    velocity: Point  # m/s, the ball's
    touched: bool  # the ball has touched the robot
    fall: Fall
    top: Vector  # m, a point on the trunk's vertical axis, at the height of the head's top. Only physics fills it.


class RigidBody(Record):
    """A free body, in MuJoCo's conventions."""

    position: Vector  # m
    quaternion: Annotated[Rows[float], 4]  # w, x, y, z
    velocity: Vector  # m/s
    spin: Vector  # rad/s, the angular velocity in the body's own frame


class PhysicsState(Record):
    """The robot and the ball, as a physics engine steps them."""

    trunk: RigidBody
    ball: RigidBody
    angles: PerDof  # rad, or m for a strut
    speeds: PerDof  # rad/s, or m/s
    torques: PerDof  # N m, or N, to apply during the next tick
    floor_forces: Vector  # N of the floor on `ARMS`, `TRUNK` and `HEAD` during the last tick
    head_on_post: bool  # the head and a post pressed on each other during the last tick
    ball_contact: bool  # the ball and the robot pressed on each other during the last tick


class Report(Outcome):
    """The metrics, the cost and the reward terms. docs/goalie.md defines them."""

    success: bool
    save: float
    needless_dive: bool
    wrong_side: bool
    head_contact: bool
    dive_time: float
    reach: float
    impact: float
    gear_load: float
    gear_peak: float
    cleared: float
    cost: float
    reward_goal: float
    reward_needless_dive: float
    reward_head_contact: float
    reward_dive: float
    reward_dive_time: float
    reward_impact: float
    reward_gear_load: float
    reward_gear_peak: float
    reward_stiff_landing: float
    reward_cleared: float
    reward_progress: float
    reward_down: float


class WeightsRecord(Record):
    """The option `reward_weights`. A term that an environment lacks has a weight of 0."""

    goal: float
    needless_dive: float
    head_contact: float
    dive: float
    dive_time: float
    impact: float
    gear_load: float
    gear_peak: float
    stiff_landing: float
    cleared: float
    progress: float
    down: float


class Settings(Record):
    """The options as kernels read them, and the robot's nominal figures."""

    ball_radius: float  # m
    goal_half_width: float  # m
    covered_half_width: float  # m either side of the middle that standing or squatting covers
    linger: float  # s
    noise: float
    randomize: float
    body_variation: float
    post_y: float  # m from the middle of the goal to the axis of each post; 0 if there are no posts
    mass: float  # kg, the robot's
    servo_delay: float  # s
    angular_error: float  # rad, the standard deviation that the Kalman filter expects of a sighting
    camera_height: float  # m above the ball's centre
    low: PerJoint  # rad, the joints' lower limits
    halt: PerJoint  # rad, their angles in the halt pose
    high: PerJoint  # rad, their upper limits
    reward_weights: WeightsRecord


def as_rows(array: NDArray[np.float64]) -> Rows[float]:
    """The same array, typed as a kernel's argument."""
    return cast("Rows[float]", array)
