"""Balls and discs, drawn into a patch of a camera's frame by casting a ray through each pixel."""

from math import sqrt
from typing import Any, NamedTuple

from asobi.core.kernel import kernel
from asobi.perception.table_tennis.colour_mask import Box
from asobi.physics.geometry import clamp
from asobi.physics.vectors import Vec, dot, norm

_LAMP = Vec(-0.3, -0.4, 0.87)  # towards the light, in the table's frame; assumed, as is ...
_AMBIENT = 0.68  # ... the share of full light where the lamp grazes a surface
_MOST_MOMENTS = 9  # of an exposure, that are averaged for blur


class Sprite(NamedTuple):
    """Plain numbers, which a kernel takes in quickly. It is a ball if the normal is zero."""

    x: float  # m from the camera, along the table's axes
    y: float
    z: float
    normal_x: float
    normal_y: float
    normal_z: float
    sweep_x: float  # m that it moves during the exposure
    sweep_y: float
    sweep_z: float
    blue: float
    green: float
    red: float
    radius: float  # m


@kernel
def _meet(ray: Vec, centre: Vec, normal: Vec, radius: float, focal: float) -> tuple[float, float]:
    """The share of a pixel that it covers, and the share of full light that falls there."""
    if dot(normal, normal):
        slope = dot(ray, normal)
        distance = dot(centre, normal) / slope
        offset = distance * ray - centre
        out = norm(offset) + 1e-9
        pixel = distance / focal * sqrt(1 + (dot(offset, ray) / (out * slope)) ** 2)  # m of its face, outwards
        cover = clamp((radius - out) / pixel + 0.5, 0.0, 1.0) if distance > 0 and out < 2 * radius else 0.0
        return cover, _AMBIENT + (1 - _AMBIENT) * abs(dot(normal, _LAMP))
    distance = dot(ray, centre)
    offset = 1 / radius * (distance * ray - centre)
    out = norm(offset)
    cover = clamp((1 - out) * radius * focal / distance + 0.5, 0.0, 1.0)
    facing = dot(offset, _LAMP) / max(out, 1.0) - sqrt(max(1 - out * out, 0.0)) * dot(ray, _LAMP)
    return cover, _AMBIENT + (1 - _AMBIENT) * facing


@kernel
def paint(image: Any, rays: Any, clear: Any, box: Box, sprite: Sprite, focal: float, draws: Any, scale: float) -> None:
    """Wherever nothing is nearer. What it covers loses its noise, and gets that of a `Sensor`'s `draws`."""
    centre, normal = Vec(sprite.x, sprite.y, sprite.z), Vec(sprite.normal_x, sprite.normal_y, sprite.normal_z)
    sweep, colour = Vec(sprite.sweep_x, sprite.sweep_y, sprite.sweep_z), (sprite.blue, sprite.green, sprite.red)
    moments, front = min(int(norm(sweep) * focal / norm(centre)) + 1, _MOST_MOMENTS), norm(centre) - sprite.radius
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            ray, cover, light = Vec(1.0 * rays[y, x, 0], 1.0 * rays[y, x, 1], 1.0 * rays[y, x, 2]), 0.0, 0.0
            for moment in range(moments if clear[y, x] > front else 0):
                share, lit = _meet(ray, centre + ((moment + 0.5) / moments - 0.5) * sweep, normal, sprite.radius, focal)
                cover, light = cover + share / moments, light + share * lit / moments
            if cover > 0:
                grain = scale * sqrt(cover * (2 - cover))
                for channel in range(3):
                    level = (1 - cover) * image[y, x, channel] + light * colour[channel]
                    image[y, x, channel] = clamp(level + grain * (draws[y, x, channel] - 128.0) + 0.5, 0.0, 255.0)
