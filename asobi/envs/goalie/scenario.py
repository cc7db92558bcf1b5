"""Drawing shots, and where their balls are."""

from cmath import rect
from math import copysign, isfinite

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, uniform
from asobi.core.records import Record
from asobi.envs.goalie.state import Shot
from asobi.physics.geometry import Point, norm
from asobi.physics.rolling import rolled, time_to_cover

# All assumed.
BEARING = 0.44  # rad either side of straight ahead, so that the ball starts in the camera's view
WAIT = (0.2, 0.6)  # s before the kick
KEEPS = (0.6, 0.8)  # a shell that is kicked with no spin keeps 0.6 of its speed, and the real kicks about 0.7
SLIDING = (2.5, 4.5)  # m/s²


class Span(Record):
    low: float
    high: float


class Shooting(Record):
    distance: Span  # m
    speed: Span  # m/s
    deceleration: Span  # m/s², rolling
    aim: Span  # half widths from the middle of the goal
    half_goal: float  # m
    radius: float  # m, of the ball


@kernel
def draw_shot(shot: Shot, stream: Stream, shooting: Shooting) -> None:
    distance = uniform(stream, shooting.distance.low, shooting.distance.high)
    shot.start = rect(distance, uniform(stream, -BEARING, BEARING))
    side = uniform(stream, -1.0, 1.0)
    aim = shooting.aim
    shot.crossing = copysign(aim.low + abs(side) * (aim.high - aim.low), side) * shooting.half_goal
    path = complex(0, shot.crossing) - shot.start
    shot.direction = path / norm(path)
    shot.wait = uniform(stream, *WAIT)
    kick = shot.kick
    kick.speed = uniform(stream, shooting.speed.low, shooting.speed.high)
    kick.keeps = uniform(stream, *KEEPS)
    kick.sliding = uniform(stream, *SLIDING)
    kick.rolling = uniform(stream, shooting.deceleration.low, shooting.deceleration.high)
    shot.arrival = shot.wait + time_to_cover(kick, norm(path) + shooting.radius / shot.direction.real)
    wholly_over = norm(path) - shooting.radius / shot.direction.real
    shot.on_goal = abs(shot.crossing) < shooting.half_goal and isfinite(time_to_cover(kick, wholly_over))


@kernel
def ball_at(shot: Shot, time: float) -> tuple[Point, Point]:
    """The position and the velocity of a ball that nothing has touched, `time` seconds into the episode."""
    distance, speed = rolled(shot.kick, time - shot.wait)
    return shot.start + distance * shot.direction, speed * shot.direction
