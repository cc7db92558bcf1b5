"""A person's body where a level plane cuts it: an ellipse for the torso, and one for each arm."""

from math import inf, sqrt

from asobi.core.kernel import kernel
from asobi.envs.people.gait import ARM_LENGTH, ARM_RADIUS, ARM_SIDE, BODY_RADIUS, HALF_DEPTH, HALF_WIDTH, Body
from asobi.physics.geometry import Point, cross, dot, norm, unit
from asobi.rigs.parts import SHOULDER, WAIST

Ellipse = tuple[Point, Point, float, float]
"""Its centre, the direction of one axis, and half its length along and across that."""


@kernel
def girth(body: Body) -> float:
    return body.radius / BODY_RADIUS


@kernel
def shoulder_height(body: Body) -> float:
    return body.height * (WAIST + (SHOULDER - WAIST) / sqrt(1.0 + body.bend**2))


@kernel
def torso_at(body: Body, height: float) -> Ellipse:
    depth = HALF_DEPTH * girth(body)
    above = height - WAIST * body.height
    if body.bend == 0.0 or above <= 0.0:
        return body.position, body.facing, depth, HALF_WIDTH * girth(body)
    slanted = depth * sqrt(1.0 + body.bend**2)
    return (
        body.position - body.facing * (body.bend * above + slanted - depth),
        body.facing,
        slanted,
        HALF_WIDTH * girth(body),
    )


@kernel
def arm_at(body: Body, arm: int, height: float) -> Ellipse:
    """Of somebody upright. It has no size if the hand is above the plane."""
    slope = body.arms[arm]
    drop = SHOULDER * body.height - height
    radius = ARM_RADIUS * girth(body)
    stretch = sqrt(1.0 + dot(slope, slope))
    centre = body.position + body.facing * (complex(0.0, (1 - 2 * arm) * ARM_SIDE * girth(body)) + slope * drop)
    if drop * stretch > ARM_LENGTH * body.height:
        radius = 0.0
    return centre, body.facing * unit(slope), radius * stretch, radius


@kernel
def squashed(point: Point, ellipse: Ellipse) -> Point:
    """In the frame in which the ellipse is a unit circle."""
    _, axis, along, across = ellipse
    return complex(dot(axis, point) / along, cross(axis, point) / across)


@kernel
def ray_to_unit_circle(ray: Point, centre: Point) -> float:
    """In lengths of `ray`, to the near side; infinite for a miss."""
    square = dot(ray, ray)
    aside = cross(ray, centre)
    inside = square - aside * aside
    return (dot(ray, centre) - sqrt(inside)) / square if inside > 0.0 and dot(ray, centre) > 0.0 else inf


@kernel
def ray_to_ellipse(origin: Point, ray: Point, ellipse: Ellipse) -> float:
    return ray_to_unit_circle(squashed(ray, ellipse), squashed(ellipse[0] - origin, ellipse))


@kernel
def is_hidden_by(eye: Point, person: Point, other: Point, half_width: float) -> bool:
    """Whether the line from the eye to the person's centre passes through the other."""
    line = person - eye
    to_other = other - eye
    return 0.0 < dot(line, to_other) < dot(line, line) and abs(cross(line, to_other)) < half_width * norm(line)


@kernel
def breadth(body: Body) -> float:
    """Half the width, with the arms hanging."""
    return (ARM_SIDE + ARM_RADIUS) * girth(body)
