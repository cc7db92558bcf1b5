"""A kicked ball on a level floor.

The ball slides until its spin matches its speed, and then rolls. Each of the two phases has a constant deceleration.
"""

from math import inf, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Record


class Kick(Record):
    speed: float  # m/s, as the ball leaves the foot
    roll_speed_ratio: float  # the fraction of that speed which is left when the ball starts to roll
    sliding: float  # m/s², the deceleration while it slides
    rolling: float  # m/s², the deceleration while it rolls


@kernel
def _sliding_phase(kick: Kick) -> tuple[float, float, float]:
    """The duration and the length of the slide, and the ball's speed at the end of it."""
    roll_speed = kick.roll_speed_ratio * kick.speed
    duration = (kick.speed - roll_speed) / kick.sliding
    distance = duration * (kick.speed + roll_speed) / 2
    return duration, distance, roll_speed


@kernel
def distance_and_speed_at(kick: Kick, time: float) -> tuple[float, float]:
    """The metres that the ball has covered, and its speed in m/s, `time` seconds after the kick."""
    if time < 0:
        return 0.0, 0.0
    slide_time, slide_distance, roll_speed = _sliding_phase(kick)
    if time < slide_time:
        return time * (kick.speed - kick.sliding * time / 2), kick.speed - kick.sliding * time
    roll_time = min(time - slide_time, roll_speed / kick.rolling)
    distance = slide_distance + roll_time * (roll_speed - kick.rolling * roll_time / 2)
    speed = max(roll_speed - kick.rolling * (time - slide_time), 0.0)
    return distance, speed


@kernel
def time_to_cover_decelerating(distance: float, speed: float, deceleration: float) -> float:
    """The seconds in which a ball that starts at `speed` covers `distance`, or infinity if it stops short."""
    final_speed_squared = speed * speed - 2 * deceleration * distance
    return 2 * distance / (speed + sqrt(final_speed_squared)) if final_speed_squared > 0 else inf


@kernel
def time_to_cover(kick: Kick, distance: float) -> float:
    """The seconds from the kick until the ball has covered `distance` metres, or infinity if it stops short."""
    slide_time, slide_distance, roll_speed = _sliding_phase(kick)
    if distance < slide_distance:
        return time_to_cover_decelerating(distance, kick.speed, kick.sliding)
    return slide_time + time_to_cover_decelerating(distance - slide_distance, roll_speed, kick.rolling)
