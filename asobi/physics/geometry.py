"""Geometry in the ground plane. A point is a complex number x + iy, which compiles to two registers.

Multiplying by a unit point turns by its angle. In a body's own frame x is forward and y is to the left.

Where a ray in the plane meets things. Each ray has a unit direction, and each result is in metres.
"""

from math import atan2, copysign, cos, inf, sin, sqrt
from typing import NamedTuple

from asobi.core.kernel import kernel
from asobi.core.records import Record

Point = complex


class Pose(Record):
    position: Point  # m
    facing: Point  # a unit vector


class Area(NamedTuple):
    """A rectangle along the axes, by two corners."""

    low: Point
    high: Point

    def holds(self, point: Point) -> bool:
        return self.low.real <= point.real <= self.high.real and self.low.imag <= point.imag <= self.high.imag


@kernel
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def dot(a: Point, b: Point) -> float:
    return a.real * b.real + a.imag * b.imag


@kernel
def cross(a: Point, b: Point) -> float:
    """Positive when `b` points to the left of `a`."""
    return a.real * b.imag - a.imag * b.real


@kernel
def norm(point: Point) -> float:
    return sqrt(dot(point, point))


@kernel
def unit(point: Point) -> Point:
    """The direction of `point`; along x for the origin."""
    length = norm(point)
    return complex(point.real / length, point.imag / length) if length > 0.0 else 1.0 + 0.0j


@kernel
def bearing(point: Point) -> float:
    """Radians from the x axis, anticlockwise."""
    return atan2(point.imag, point.real)


@kernel
def direction(angle: float) -> Point:
    return complex(cos(angle), sin(angle))


@kernel
def rotate(point: Point, angle: float) -> Point:
    return point * direction(angle)


@kernel
def to_local(pose: Pose, point: Point) -> Point:
    return (point - pose.position) * pose.facing.conjugate()


@kernel
def to_world(pose: Pose, point: Point) -> Point:
    return pose.position + point * pose.facing


@kernel
def closest_approach(start: Point, end: Point) -> float:
    """The least distance from the origin to the segment."""
    along = end - start
    share = clamp(-dot(start, along) / max(dot(along, along), 1e-18), 0.0, 1.0)
    return norm(start + along * share)


@kernel
def ray_to_circle(ray: Point, centre: Point, radius: float) -> float:
    """From the origin to a circle's near side; infinite for a miss."""
    along = dot(ray, centre)
    aside = cross(ray, centre)
    if along <= 0.0 or abs(aside) >= radius:
        return inf
    return max(along - sqrt(radius * radius - aside * aside), 0.0)


@kernel
def ray_to_walls(ray: Point, origin: Point, half_width: float) -> float:
    """From inside a square, centred on zero, to its edge."""
    across = (copysign(half_width, ray.real) - origin.real) / ray.real
    along = (copysign(half_width, ray.imag) - origin.imag) / ray.imag
    return min(across, along)
