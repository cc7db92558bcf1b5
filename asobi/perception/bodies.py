"""What the searches for torsos and for legs both give."""

from asobi.core.records import Record
from asobi.physics.plane import Point


class Body(Record):
    centre: Point  # m, in the lidar's frame
    sure: bool  # if not, it is enough to keep following a person, but not to find one
    first: int  # its rightmost spot; the background may show between this and the last
    last: int  # its leftmost spot
