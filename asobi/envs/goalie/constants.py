"""The goalie's constants. The field's origin is the middle of the goal line: x out into the field, y to the left."""

from math import cos, radians

from asobi.physics.humanoid import JOINTS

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
