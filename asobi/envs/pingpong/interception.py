"""Where to meet a ball: the first half of section 2.3 of the paper."""

from math import inf, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.physics.table_tennis.ball import (
    HALF_LENGTH,
    HALF_WIDTH,
    RADIUS,
    Ball,
    Materials,
    acceleration,
    fly,
    next_landing,
    off_table,
)
from asobi.physics.table_tennis.racket import Reach

LATE = 0.06  # s for which a meeting that has passed is still given
NEAR_THE_EDGE = 0.4  # m beyond the table within which a forecast landing may yet be on it
_HOP = 0.1  # s, the longest step after the bounce


class Taste(NamedTuple):
    """The ball is met when it first falls that fast, or that low, or comes that near an end of the racket's travel."""

    fall: float  # m/s
    height: float  # m
    margin: float  # m


USUAL = Taste(0.7, 0.2, 0.15)
"""That of the observation's `meeting`."""


@kernel
def _until(gap: float, speed: float, push: float) -> float:
    """The time in which something that closes a gap at `speed`, and gains by `push`, does so. It may have already."""
    square = speed**2 + 2 * push * max(gap, 0.0)
    return 2 * gap / (speed + sqrt(square)) if speed > 0 and square > 0 else inf


@kernel
def _best_time(ball: Ball, materials: Materials, reach: Reach, taste: Taste) -> float:
    """For a ball that has bounced, as if its acceleration were constant."""
    (x, y, z), velocity, spin = ball
    push = acceleration(velocity, spin, materials)
    pull = max(-push.z, 2.0)
    top = velocity.z / pull
    summit = z + velocity.z * top / 2
    falling = top + min(taste.fall / pull, sqrt(2 * max(summit - taste.height, 0.0) / pull))
    back = _until(y - reach.low.y - taste.margin, -velocity.y, -push.y)
    right = _until(reach.high.x - taste.margin / 2 - x, velocity.x, push.x)
    left = _until(x - reach.low.x - taste.margin / 2, -velocity.x, -push.x)
    front = _until(y - reach.high.y + taste.margin / 2, -velocity.y, -push.y)
    under = top + sqrt(2 * max(summit - reach.high.z + taste.margin / 2, 0.0) / pull)
    last = top + sqrt(2 * max(summit - 2.5 * RADIUS, 0.0) / pull)
    wanted = min(max(falling, under), back, right, left)
    return max(wanted, min(front, last))


@kernel
def meet(ball: Ball, bounces: int, materials: Materials, reach: Reach, taste: Taste) -> tuple[Ball, float]:
    """The ball at the hitting point, and the time until then, which is infinite if there is none."""
    time = 0.0
    if ball.velocity.y >= 0 or bounces > 1:
        return ball, inf
    for _ in range(0 if bounces else 2):  # a serve bounces on the far half first
        ball, taken, _ = next_landing(ball, materials)
        time += taken
        near = abs(ball.position.x) < HALF_WIDTH + NEAR_THE_EDGE and abs(ball.position.y) < HALF_LENGTH + NEAR_THE_EDGE
        if not (near and taken > 0):
            return ball, inf
        ball = off_table(ball, materials)
        if ball.position.y < 0:
            break
    wait = _best_time(ball, materials, reach, taste)
    if not bounces:
        wait = max(wait, 0.02)
    if ball.velocity.y >= 0 or not -LATE < wait < 2:
        return ball, inf
    hops = 1 + int(abs(wait) / _HOP)
    for _ in range(hops):
        ball = fly(ball, wait / hops, materials)
    return ball, time + wait
