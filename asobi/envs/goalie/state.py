"""What the goalie's task and its worlds exchange.

The goalie's constants. The field's origin is the middle of the goal line: x out into the field, y to the left.
"""

from math import cos, radians
from typing import Annotated

from asobi.core.records import Record, Rows
from asobi.envs.task import Outcome
from asobi.physics.geometry import Point
from asobi.physics.humanoid import JOINTS
from asobi.physics.rolling import Kick

TICK = 1 / 150  # s in a step of the physics, of which both periods are whole numbers
FRAME_PERIOD = 1 / 30  # s, the paper's camera
JOINT_PERIOD = 1 / 50  # s
JOINT_TICKS = round(JOINT_PERIOD / TICK)

MOVES = ("hold", "squat", "dive left", "dive right")
HOLD, SQUAT, LEFT, RIGHT = range(len(MOVES))

SPRINGS = ("left_strut", "right_strut", "spring_hip")  # the joints that Dynaped's protections add
SLOTS = JOINTS + len(SPRINGS)
ARMS, TRUNK, HEAD, LEGS = range(4)  # the parts of a body

DOWN = cos(radians(45))  # a trunk that is less upright than this has dived
BALL_DENSITY = 10.5  # kg for each m² of diameter: the league's simulator has 0.205 kg at 0.14 m
BALL_INERTIA = 2 / 3  # of m r², for a shell
ROLLING = 0.3  # m/s², which controllers assume; team B-Human's setting
GOAL_AREA = complex(0.6, 1.1)  # m, its far left corner, in the KidSize league of the paper's time

SHOT_STREAM, BODY_STREAM, SENSOR_STREAM = range(3)


Vector = Annotated[Rows[float], 3]
PerJoint = Annotated[Rows[float], JOINTS]
PerSlot = Annotated[Rows[float], SLOTS]


class Shot(Record):
    start: Point  # m
    direction: Point  # a unit vector
    wait: float  # s for which the ball lies still
    kick: Kick
    crossing: float  # m, the y at which its line meets the goal line
    arrival: float  # s into the episode when its front does; infinite if it stops short
    on_goal: bool  # it would go in if nobody stopped it


class Build(Record):
    """How the robot and the floor differ from their nominal selves."""

    payload: float  # kg more in the trunk
    strength: float  # a factor on the servos' torques and free speeds, as the battery's voltage is
    grip: float  # the floor's coefficient of friction
    delay: int  # ticks before the servos act on a command
    aim: complex  # rad by which the camera is turned from where it is thought to look: down, and to the left


class Scenario(Record):
    shot: Shot
    build: Build


class Command(Record):
    """The robot keeps its halt pose until it is `moving`."""

    moving: bool
    move: int  # in Goalie, one of MOVES
    limp: bool  # in GoalieDive
    goals: PerJoint  # rad, in GoalieDive


class Sensed(Record):
    time: float  # s since the episode began
    seen: bool  # in the newest frame
    stamp: float  # s, when that frame was exposed
    ball: Point  # m
    up: Vector  # a unit vector, in the trunk's frame
    spin: Vector  # rad/s, in the trunk's frame
    angles: PerJoint  # rad
    speeds: PerJoint  # rad/s


class Fall(Record):
    side: int  # 1 once it has dived to the left, and -1 to the right
    landed: float  # s, when its upper body met the floor in that dive; 0 before
    arm_first: bool
    relaxed: bool  # as it landed
    head_contact: bool
    impact: float  # N
    gear_load: float  # N m through all of its gears together, on average over the landing
    gear_peak: float  # N m through any one servo's, at the worst moment of the landing
    reach: float  # m
    settled: bool  # it has come down, or is steady on its feet


class Truth(Record):
    time: float  # s
    ball: Point  # m
    velocity: Point  # m/s
    touched: bool  # the ball has met the robot
    fall: Fall


class Rigid(Record):
    """A free body, as MuJoCo holds it."""

    position: Vector  # m
    turn: Annotated[Rows[float], 4]  # a quaternion: w, x, y, z
    velocity: Vector  # m/s
    spin: Vector  # rad/s, in its own frame


class State(Record):
    """What an engine steps. Joints go by role, and then come the protections' springs."""

    trunk: Rigid
    ball: Rigid
    angles: PerSlot  # rad, or m
    speeds: PerSlot
    torques: PerSlot  # on the joints, during the next step
    floor: Vector  # N with which the floor bore the arms, the trunk and the head, in the last step
    kicked: bool  # the ball and the robot pressed on each other in the last step


class Report(Outcome):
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
    reward_goal: float
    reward_needless_dive: float
    reward_head_contact: float
    reward_dive: float
    reward_dive_time: float
    reward_impact: float
    reward_gear_load: float
    reward_cleared: float


class Weights(Record):
    goal: float
    needless_dive: float
    head_contact: float
    dive: float
    dive_time: float
    impact: float
    gear_load: float
    cleared: float


class Settings(Record):
    """The options as kernels read them, and the robot's nominal figures."""

    radius: float  # m, of the ball
    half_goal: float  # m
    guarded: float  # m either side of the middle that standing or squatting covers
    linger: float  # s
    noise: float
    randomize: float
    mass: float  # kg
    servo_delay: float  # s
    blur: float  # rad, the error that the filter expects of a sighting
    eye_height: float  # m of the camera above the ball's centre
    low: PerJoint  # rad
    halt: PerJoint
    high: PerJoint
    reward_weights: Weights
