"""What the spin filter knows of a ball: position, velocity and spin, and the drag as a share of the nominal one."""

from math import sqrt
from typing import Annotated, Any

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.table_tennis.ball import NOMINAL, Ball, Materials
from asobi.physics.vectors import Triple, Vec

POSITION, VELOCITY, SPIN, DRAG, STATES = 0, 3, 6, 9, 10


class Track(Record):
    """All zeros has seen nothing."""

    sightings: int  # of this flight
    spins: bool  # it estimates the spin that the ball was struck with, and does not take it for zero
    strikes: int  # of them in a row that did not fit
    began: float  # s, the stamp of its first
    fitted: float  # s, the stamp of its last
    time: float  # s, of the estimate
    bounces: int  # on the near half
    landed: int  # the half on which it last bounced, or 0
    landing: Triple  # m, where it did
    state: Annotated[Rows[float], STATES]
    covariance: Annotated[Rows[float], STATES * STATES]
    scratch: Annotated[Rows[float], (STATES + 1) * STATES]


@kernel
def part_of(values: Any, start: int) -> Vec:
    return Vec(values[start], values[start + 1], values[start + 2])


@kernel
def _set_part(values: Any, start: int, part: Vec) -> None:
    values[start], values[start + 1], values[start + 2] = part


@kernel
def estimate(track: Track) -> Ball:
    return Ball(part_of(track.state, POSITION), part_of(track.state, VELOCITY), part_of(track.state, SPIN))


@kernel
def put_ball(values: Any, start: int, ball: Ball) -> None:
    _set_part(values, start + POSITION, ball.position)
    _set_part(values, start + VELOCITY, ball.velocity)
    _set_part(values, start + SPIN, ball.spin)


@kernel
def air(drag: float) -> Materials:
    """The nominal materials, with this share of their drag."""
    return Materials(drag * NOMINAL.drag, NOMINAL[1], NOMINAL[2], NOMINAL[3], NOMINAL[4], NOMINAL[5])


@kernel
def believed(track: Track) -> Materials:
    return air(track.state[DRAG])


@kernel
def doubt(track: Track, part: int) -> float:
    """The standard deviation of one component of the `POSITION`, `VELOCITY` or `SPIN`, on average."""
    diagonal = part * (STATES + 1)
    covariance, step = track.covariance, STATES + 1
    return sqrt(abs(covariance[diagonal] + covariance[diagonal + step] + covariance[diagonal + 2 * step]) / 3)


@kernel
def widen(track: Track, part: int, variance: float) -> None:
    for index in range(part, part + 3):
        track.covariance[index * (STATES + 1)] += variance
