"""A lidar in a world of ellipses and walls, in plain NumPy, and people of many builds to put in it."""

import numpy as np

from asobi.perception.scan import Scan


def box(half_x, half_y, centre=0j):
    corners = [centre + complex(x * half_x, y * half_y) for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]]
    return list(zip(corners, np.roll(corners, 1), strict=True))


ROOM = box(4, 4)


def person(sees, centre, heading=0.0, swing=0.0, random=None):
    """Ellipses, as (centre, heading, half depth, half width). With `random`, the size and each proportion vary."""
    size = random.uniform(0.85, 1.17) if random else 1.0
    depth, width, limb, spread = size * (random.uniform(0.85, 1.15, 4) if random else np.ones(4))
    if sees == "torsos":
        radius = 0.04 * limb
        offset = complex(0.12 * swing, 0.17 * width + radius + 0.01 * spread**8)
        trunk = [(centre, heading, 0.12 * depth, 0.17 * width)]
    else:
        radius, offset, trunk = 0.06 * limb, complex(0.25 * swing, 0.09 * spread), []
    return trunk + [(centre + side * offset * np.exp(1j * heading), 0.0, radius, radius) for side in (1, -1)]


def anyone(sees, centre, random):
    """A person of any build, facing anywhere, who stands or is anywhere in a stride."""
    swing = np.sin(random.uniform(0, 2 * np.pi)) * (random.random() < 0.75)
    return person(sees, centre, random.uniform(0, 2 * np.pi), swing, random)


def cast(shapes=(), walls=(), *, at=0j, heading=0.0, step=0.25, view=270, reach=30.0, random=None, time=0.0):
    """The scan from a pose; `step` and `view` are in degrees. With `random`, 15 mm of noise and 0.5 % of beams lost."""
    angles = np.radians(step * np.arange(round(view / abs(step)) + (view < 360)) - np.sign(step) * view / 2)
    rays, ranges = np.exp(1j * (angles + heading)), np.full(len(angles), np.inf)
    with np.errstate(invalid="ignore", divide="ignore"):
        for centre, turn, half_depth, half_width in shapes:
            start, along = (
                z.real / half_depth + 1j * z.imag / half_width
                for z in ((at - centre) * np.exp(-1j * turn), rays * np.exp(-1j * turn))
            )
            middle = -(start / along).real
            hit = middle - np.sqrt(middle**2 - (abs(start) ** 2 - 1) / abs(along) ** 2)
            ranges = np.where(hit > 0, np.minimum(hit, ranges), ranges)
        for one, other in walls:
            hit = ((one - at) / (other - one)).imag / (rays / (other - one)).imag
            share = ((at + hit * rays - one) / (other - one)).real
            ranges = np.where((hit > 0) & (abs(share - 0.5) <= 0.5 + 1e-9), np.minimum(hit, ranges), ranges)
    ranges[ranges > reach] = np.inf
    if random:
        ranges += random.normal(0, 0.015, len(ranges))
        ranges[random.random(len(ranges)) < 0.005] = np.nan
    return Scan(time, angles[0], np.radians(step), ranges.astype(np.float32))
