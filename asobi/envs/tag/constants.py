"""The fixed facts of tag. "The paper" is "Development of a Play-Tag Robot with Human–Robot Contact"."""

from math import radians

# The paper's robot, section 5.2.1.
MAX_SPEED = 0.75  # m/s
MAX_TURN_RATE = radians(110)  # rad/s
FIELD_OF_VIEW = radians(270)
SCAN_PERIOD = 0.025  # s

# The paper's rules, section 5.1.
REACH = 0.8  # m between centres
ARM_SPREAD = radians(10)  # either side of straight abeam
STOP_DISTANCE = 0.5  # m between centres

# Ours.
GETAWAY_TIME = 2.0  # s after a touch with nobody within STOP_DISTANCE
FIELD_SIZE = 8.0  # m, the arena's side
WALL_MARGIN = 0.4  # m from a wall at which the robot is braked to a halt
ROBOT_RADIUS = 0.3  # m, about half the body's length
SIGHT = 15.0  # m within which the lidar makes out a person
BEAMS = 108  # one every 2.5°, so that a body at 9 m still stops one

# The purposes of an episode's random streams. Each arena player has their own, from PLAYER_STREAM up.
SCENARIO_STREAM, CONSTANTS_STREAM, SENSOR_STREAM, PLAYER_STREAM = range(4)
