"""A small round patch of one colour, measured to a part of a pixel.

Every threshold is assumed, and was chosen on drawn frames.
"""

from cmath import sqrt as complex_sqrt
from math import pi, sqrt
from typing import Any, NamedTuple

from asobi.core.kernel import kernel
from asobi.perception.paints import Box, Look, dullest, pixel_at, shows, vividness
from asobi.physics.geometry import clamp
from asobi.physics.vectors import ZERO, Vec, across, dot, norm, unit

_FAINT = 0.3  # of a blob's colour; where what is behind is nearer to it than this, the outline is guessed
_MARGIN = 0.1  # of cover, which is put down to noise
_SHADE = 0.5  # of a blob's mean contrast, which its darkest part still has
_RIM, _BEYOND = 1.5, 2.2  # px outside an outline: to which the next round looks, and which is surely clear of it
_ALIKE, _AS_WHITE = 0.55, 0.8  # of a blob's mean vividness, above which the paint round it is of a piece with it
_PIXEL_SPREAD = 1 / 6  # px², which the pixels' own size adds to a patch's
_ROUNDS = 2


class Blob(NamedTuple):
    """The ellipse that has a patch's moments."""

    centre: complex  # px
    axis: complex  # the direction of its length
    minor: float  # px, the half axes
    major: float
    fill: float  # the patch's area as a share of the ellipse's
    blend: float  # the share of the pixels round it that have its colour too


@kernel
def _ellipse(area: float, first: complex, second: complex, spread: float, blend: float) -> Blob:
    """From the sums of a patch's places, of their squares, and of their squared lengths."""
    if area < 2:  # a speck of noise
        return Blob(0j, 1 + 0j, 0.0, 0.0, 0.0, 0.0)
    centre = first / area
    spread, stretch = spread / area - abs(centre) ** 2 - _PIXEL_SPREAD, second / area - centre * centre + 1e-6
    minor, major = sqrt(2 * max(spread - abs(stretch), 0.1)), sqrt(2 * max(spread + abs(stretch), 0.1))
    return Blob(centre, complex_sqrt(stretch / abs(stretch)), minor, major, area / (pi * minor * major), blend)


@kernel
def _masked(image: Any, empty: Any, look: Look, box: Box) -> tuple[Blob, Vec]:
    """The vivid paint in a box, to the nearest pixel, and its mean colour."""
    least, area, first, second, spread, colour = dullest(image, empty, look, box), 0.0, 0j, 0j, 0.0, ZERO
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            pixel, place = pixel_at(image, x, y), complex(x, y)
            if vividness(pixel, look.paint) > least and shows(pixel, pixel_at(empty, x, y), look):
                area, first, second = area + 1, first + place, second + place * place
                spread, colour = spread + x * x + y * y, colour + pixel
    return _ellipse(area, first, second, spread, 0.0), 1 / max(area, 1.0) * colour


@kernel
def _behind(image: Any, empty: Any, look: Look, x: int, y: int, beyond: complex) -> Vec:
    """The empty scene at a pixel; or, where somebody has come or gone, the frame just `beyond` the outline."""
    column, row = min(max(round(beyond.real), 0), image.shape[1] - 1), min(max(round(beyond.imag), 0), len(image) - 1)
    now = pixel_at(image, column, row)
    return (
        look.gain * pixel_at(empty, x, y) if norm(now - look.gain * pixel_at(empty, column, row)) < look.noise else now
    )


@kernel
def _cover(pixel: Vec, behind: Vec, colour: Vec, noise: float, guess: float) -> float:
    """The share of a pixel that a blob of this mean colour covers, or the `guess` where that cannot be told."""
    apart, contrast = across(behind, unit(colour)), colour - behind
    if norm(apart) > noise:  # by hue and saturation, which shading leaves alone
        bare = dot(pixel, apart) / dot(apart, apart)
        painted = max(dot(pixel - bare * behind, colour) / dot(colour, colour), 1e-6)
        return clamp((painted / (painted + max(bare, 0.0)) - _MARGIN) / (1 - 2 * _MARGIN), 0.0, 1.0)
    if norm(contrast) > _FAINT * norm(colour):
        return clamp((dot(pixel - behind, contrast) / dot(contrast, contrast) - _MARGIN) / _SHADE, 0.0, 1.0)
    return guess


@kernel
def measure(image: Any, empty: Any, look: Look, box: Box) -> Blob:
    """The paint in a box, by how much of each pixel it covers. Its `fill` is 0 if there is none."""
    blob, colour = _masked(image, empty, look, box)
    least = (_ALIKE if look.paint.palest else _AS_WHITE) * vividness(colour, look.paint)
    for _ in range(_ROUNDS):
        area, first, second, spread, ring, alike = 0.0, 0j, 0j, 0.0, 0, 0
        for y in range(box[1], box[3] if blob.fill else 0):
            for x in range(box[0], box[2]):
                pixel, place = pixel_at(image, x, y), complex(x, y)
                offset = (place - blob.centre) * blob.axis.conjugate()
                inside = blob.minor - sqrt((offset.real * blob.minor / blob.major) ** 2 + offset.imag**2)
                if inside > -_RIM:
                    outwards = (place - blob.centre) * ((blob.minor + _BEYOND) / (blob.minor - inside + 1e-9))
                    behind = _behind(image, empty, look, x, y, blob.centre + outwards)
                    cover = _cover(pixel, behind, colour, look.noise, clamp(inside + 0.5, 0.0, 1.0))
                    area, first, second = area + cover, first + cover * place, second + cover * place * place
                    spread += cover * (x * x + y * y)
                elif inside > -2 * _RIM:
                    ring, alike = ring + 1, alike + (vividness(pixel, look.paint) > least and shows(pixel, ZERO, look))
        blob = _ellipse(area, first, second, spread, alike / max(ring, 1))
    return blob
