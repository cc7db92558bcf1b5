"""A lidar in a world of ellipses and walls, in plain NumPy, and people of many builds to put in it."""

import numpy as np

from asobi.perception import Scan, find_people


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
        radius = 0.06 * limb
        offset = complex(0.25 * swing, 0.09 * spread)
        trunk = []
    return trunk + [(centre + side * offset * np.exp(1j * heading), 0.0, radius, radius) for side in (1, -1)]


def anyone(sees, centre, random):
    """A person of any build, facing anywhere, who stands or is anywhere in a stride."""
    swing = np.sin(random.uniform(0, 2 * np.pi)) * (random.random() < 0.75)
    return person(sees, centre, random.uniform(0, 2 * np.pi), swing, random)


def lone_trial(sees, nearest, farthest, random, **lidar):
    """A scan of one person at such a distance, in the room if they fit or else on open ground, and their centre."""
    walls = ROOM if farthest <= 5 and random.random() < 0.7 else ()
    while True:
        at = complex(*random.uniform(-3.6, 3.6, 2))
        angle = random.uniform(0, 2 * np.pi)
        centre = at + random.uniform(nearest, farthest) * np.exp(1j * angle)
        if not walls or max(abs(centre.real), abs(centre.imag)) < 3.5:
            heading = angle + random.uniform(-1.5, 1.5)
            scan = cast(anyone(sees, centre, random), walls, at=at, heading=heading, random=random, **lidar)
            return scan, [(centre - at) * np.exp(-1j * heading)]


def wall_trial(sees, random):
    """Someone whose centre is 0.2 m from a wall, and who faces anywhere."""
    while True:
        at = complex(*random.uniform(-3.6, 3.6, 2))
        centre = complex(3.8, random.uniform(-3.5, 3.5))
        if 0.6 < abs(centre - at) < 5:
            return cast(anyone(sees, centre, random), ROOM, at=at, random=random), [centre - at]


def row_trial(sees, count, random):
    """People shoulder to shoulder, 0.56 m apart, who face the lidar to within 35 degrees."""
    middle = random.uniform(1.5, 5)
    heading = random.uniform(-0.6, 0.6)
    centres = middle + 0.56j * np.exp(1j * heading) * (np.arange(count) - (count - 1) / 2)
    shapes = [shape for centre in centres for shape in person(sees, centre, heading, 0.0, random)]
    return cast(shapes, random=random), centres


def empty_trial(random, pilasters=False, **lidar):
    """The room with nobody in it; half the time from 0.4 m off a wall, unless there are pilasters along two walls."""
    at = complex(random.choice([3.6, random.uniform(-3.6, 3.6)]), random.uniform(-3.6, 3.6))
    walls = list(ROOM)
    if pilasters:
        at *= 0.8
        for centre in np.add.outer([-4, 4], [-2.5j, 0, 2.5j]).flat:
            walls += box(random.uniform(0.1, 0.4), random.uniform(0.1, 0.5), centre)
    return cast((), walls, at=at, heading=random.uniform(0, 2 * np.pi), random=random, **lidar), []


def score(trials, sees):
    """The share of people with nobody found within 0.3 m, the errors for the rest, and the false people per scan."""
    errors = []
    false = 0
    for scan, centres in trials:
        distances = abs(find_people(scan, sees)[:, None] - np.array(centres, complex))
        errors += list(distances.min(axis=0, initial=np.inf))
        false += max(len(distances) - np.sum(distances.min(axis=0, initial=np.inf) < 0.3), 0)
    errors = np.array(errors)
    return np.sum(errors >= 0.3) / max(len(errors), 1), errors[errors < 0.3], false / len(trials)


def cast(shapes=(), walls=(), *, at=0j, heading=0.0, step=0.25, view=270, reach=30.0, random=None, time=0.0):
    """The scan from a pose; `step` and `view` are in degrees. With `random`, 15 mm of noise and 0.5 % of beams lost."""
    angles = np.radians(step * np.arange(round(view / abs(step)) + (view < 360)) - np.sign(step) * view / 2)
    rays = np.exp(1j * (angles + heading))
    ranges = np.full(len(angles), np.inf)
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
