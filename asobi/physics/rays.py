"""Where a ray in the plane meets things. Each ray has a unit direction, and each result is in metres."""

from math import copysign, inf, sqrt

from asobi.core.kernel import kernel
from asobi.physics.plane import Point, cross, dot


@kernel
def ray_to_circle(ray: Point, centre: Point, radius: float) -> float:
    """From the origin to a circle's near side; infinite for a miss."""
    along, aside = dot(ray, centre), cross(ray, centre)
    if along <= 0.0 or abs(aside) >= radius:
        return inf
    return max(along - sqrt(radius * radius - aside * aside), 0.0)


@kernel
def ray_to_walls(ray: Point, origin: Point, half_width: float) -> float:
    """From inside a square, centred on zero, to its edge."""
    across = (copysign(half_width, ray.real) - origin.real) / ray.real
    along = (copysign(half_width, ray.imag) - origin.imag) / ray.imag
    return min(across, along)
