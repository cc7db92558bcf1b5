"""Parts of the line that the operator gets each second."""

from cmath import phase
from collections.abc import Iterable
from math import degrees

from asobi.physics.geometry import Point


def places(people: Iterable[Point]) -> str:
    return ", ".join(f"{abs(one):.1f} m at {degrees(phase(one)):+.0f}°" for one in people) or "none in view"


def speeds(speed: float, turn_rate: float) -> str:
    return f"{speed:.2f} m/s, {degrees(turn_rate):+.0f}°/s"
