"""What the searches for torsos and for legs both give."""

from asobi.core.records import Record
from asobi.physics.geometry import Point

CLEAR = 0.2  # m in front of its neighbour at which an outline stands clear; fitted to the RobAIR recording 16-55-12


class Body(Record):
    centre: Point  # m, in the lidar's frame
    sure: bool  # if not, it is enough to go on following a person, but not to find one
    shapely: bool  # whether it looks like a torso, wherever it stands
    clear: bool  # whether it stands clear at both ends, and so is no part of a wall
    first: int  # its rightmost spot; the background may show between this and the last
    last: int  # its leftmost spot
