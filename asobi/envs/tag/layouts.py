"""Tag's observations and its action. Directions are the robot's own: x forward, y to the left."""

from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Rows, Single
from asobi.envs.tag.state import BEAMS, GETAWAY_TIME, MAX_PEOPLE, SIGHT
from asobi.perception.lidar.tracking import MEMORY
from asobi.rigs.tag import LARGEST_ARENA

TOP_PLAYER_SPEED = 5.0  # m/s, at which an estimate is clipped
NEAREST = 2.5  # 1/m, at which nearness is clipped
MAX_RANGE = 12.0  # m, beyond the default arena's diagonal; also the reading of a beam that is lost


class Action(Record):
    speed: Annotated[Single, Quantity("", -1, 1, "of the top speed; below 0 it stops, as the lidar cannot see behind")]
    turn_rate: Annotated[Single, Quantity("", -1, 1, "of the top turn rate, anticlockwise")]


class Body(Record):
    speed: Annotated[Single, Quantity("m/s", 0, 3, "forward, by odometry")]
    turn_rate: Annotated[Single, Quantity("rad/s", -6, 6, "anticlockwise, by odometry")]
    touched: Annotated[Single, Quantity("", 0, 1, "1 once an arm has felt a touch")]
    since_touch: Annotated[Single, Quantity("s", 0, GETAWAY_TIME, "since it felt the touch; 0 before")]


class Sighting(Record):
    tracked: Annotated[Single, Quantity("", 0, 1, "1 if the slot holds a player, nearest first; else all is 0")]
    x: Annotated[Single, Quantity("m", -SIGHT, SIGHT, "ahead, predicted to the present")]
    y: Annotated[Single, Quantity("m", -SIGHT, SIGHT, "to the left")]
    vx: Annotated[Single, Quantity("m/s", -TOP_PLAYER_SPEED, TOP_PLAYER_SPEED, "over the ground, along x")]
    vy: Annotated[Single, Quantity("m/s", -TOP_PLAYER_SPEED, TOP_PLAYER_SPEED, "over the ground, along y")]
    distance: Annotated[Single, Quantity("m", 0, SIGHT, "between centres")]
    near_x: Annotated[
        Single, Quantity("1/m", -NEAREST, NEAREST, "x / distance²: large when close, 0 when far or absent")
    ]
    near_y: Annotated[Single, Quantity("1/m", -NEAREST, NEAREST, "y / distance²")]
    nearness: Annotated[Single, Quantity("1/m", 0, NEAREST, "1 / distance")]
    age: Annotated[Single, Quantity("s", 0, MEMORY, "since the scan that last saw them")]


class Wall(Record):
    distance: Annotated[Single, Quantity("m", 0, LARGEST_ARENA / 2, "to each of the two nearest walls, nearest first")]
    x: Annotated[Single, Quantity("", -1, 1, "the unit vector towards that wall, along x")]
    y: Annotated[Single, Quantity("", -1, 1, "and along y")]


class PaperObservation(Record):
    robot: Body
    players: Annotated[Rows[Sighting], 1]


class ArenaObservation(Record):
    robot: Body
    players: Annotated[Rows[Sighting], MAX_PEOPLE]
    walls: Annotated[Rows[Wall], 2]


Range = Annotated[Single, Quantity("m", 0, MAX_RANGE, "evenly over the view, right first; the maximum for a lost beam")]


class LidarObservation(Record):
    robot: Body
    ranges: Annotated[Rows[Range], BEAMS]
