"""Ray-casts lidar scans of ellipses and walls in plain NumPy, and makes people of many builds out of ellipses."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.perception import Scan, find_people
from asobi.perception.lidar.people import Sees

Wall = tuple[complex, complex]  # its two ends
Ellipse = tuple[complex, float, float, float]  # centre, heading, half depth and half width
Trial = tuple[Scan, list[complex]]  # a scan, and the true centres of its people in the lidar's frame


def box(half_x: float, half_y: float, centre: complex = 0j) -> list[Wall]:
    """Return the four walls of a rectangle."""
    corners = [centre + complex(x * half_x, y * half_y) for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]]
    return list(zip(corners, np.roll(corners, 1), strict=True))


ROOM = box(4, 4)


def person(
    sees: Sees, centre: complex, heading: float = 0.0, swing: float = 0.0, random: np.random.Generator | None = None
) -> list[Ellipse]:
    """Return the ellipses of a person's torso and arms, or legs. With `random`, the size and each proportion vary."""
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


def random_person(sees: Sees, centre: complex, random: np.random.Generator) -> list[Ellipse]:
    """Return a person of random build and heading, who stands or is at a random point of a stride."""
    swing = np.sin(random.uniform(0, 2 * np.pi)) * (random.random() < 0.75)
    return person(sees, centre, random.uniform(0, 2 * np.pi), swing, random)


def lone_trial(sees: Sees, nearest: float, farthest: float, random: np.random.Generator, **lidar: Any) -> Trial:
    """Scan one person at a distance within the bounds, in the room if they fit or else on open ground."""
    walls = ROOM if farthest <= 5 and random.random() < 0.7 else ()
    while True:
        at = complex(*random.uniform(-3.6, 3.6, 2))
        angle = random.uniform(0, 2 * np.pi)
        centre = at + random.uniform(nearest, farthest) * np.exp(1j * angle)
        if not walls or max(abs(centre.real), abs(centre.imag)) < 3.5:
            heading = angle + random.uniform(-1.5, 1.5)
            scan = cast(random_person(sees, centre, random), walls, at=at, heading=heading, random=random, **lidar)
            return scan, [(centre - at) * np.exp(-1j * heading)]


def wall_trial(sees: Sees, random: np.random.Generator) -> Trial:
    """Scan one person whose centre is 0.2 m from a wall."""
    while True:
        at = complex(*random.uniform(-3.6, 3.6, 2))
        centre = complex(3.8, random.uniform(-3.5, 3.5))
        if 0.6 < abs(centre - at) < 5:
            return cast(random_person(sees, centre, random), ROOM, at=at, random=random), [centre - at]


def row_trial(sees: Sees, count: int, random: np.random.Generator) -> Trial:
    """Scan people who stand shoulder to shoulder, 0.56 m apart, and face the lidar to within 35 degrees."""
    middle = random.uniform(1.5, 5)
    heading = random.uniform(-0.6, 0.6)
    centres = middle + 0.56j * np.exp(1j * heading) * (np.arange(count) - (count - 1) / 2)
    shapes = [shape for centre in centres for shape in person(sees, centre, heading, 0.0, random)]
    return cast(shapes, random=random), list(centres)


def empty_trial(random: np.random.Generator, pilasters: bool = False, **lidar: Any) -> Trial:
    """Scan the empty room. Half of the scans are from 0.4 m off a wall, unless two walls have pilasters."""
    at = complex(random.choice([3.6, random.uniform(-3.6, 3.6)]), random.uniform(-3.6, 3.6))
    walls = list(ROOM)
    if pilasters:
        at *= 0.8
        for centre in np.add.outer([-4, 4], [-2.5j, 0, 2.5j]).flat:
            walls += box(random.uniform(0.1, 0.4), random.uniform(0.1, 0.5), centre)
    return cast((), walls, at=at, heading=random.uniform(0, 2 * np.pi), random=random, **lidar), []


def score(trials: Sequence[Trial], sees: Sees) -> tuple[float, NDArray[np.float64], float]:
    """Return the fraction of people not found within 0.3 m, the errors for the rest, and the false people per scan."""
    nearest: list[float] = []
    false = 0
    for scan, centres in trials:
        distances = abs(find_people(scan, sees)[:, None] - np.array(centres, complex))
        nearest += list(distances.min(axis=0, initial=np.inf))
        false += max(len(distances) - np.sum(distances.min(axis=0, initial=np.inf) < 0.3), 0)
    errors = np.array(nearest)
    return np.sum(errors >= 0.3) / max(len(errors), 1), errors[errors < 0.3], false / len(trials)


def cast(
    shapes: Iterable[Ellipse] = (),
    walls: Iterable[Wall] = (),
    *,
    at: complex = 0j,
    heading: float = 0.0,
    step: float = 0.25,
    view: float = 270,
    reach: float = 30.0,
    random: np.random.Generator | None = None,
    time: float = 0.0,
) -> Scan:
    """Return the scan from the pose `at`, `heading`. `step` and `view` are in degrees.

    With `random`, the ranges have 15 mm of noise and 0.5 % of the beams are lost.
    """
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
        for first_end, second_end in walls:
            hit = ((first_end - at) / (second_end - first_end)).imag / (rays / (second_end - first_end)).imag
            share = ((at + hit * rays - first_end) / (second_end - first_end)).real
            ranges = np.where((hit > 0) & (abs(share - 0.5) <= 0.5 + 1e-9), np.minimum(hit, ranges), ranges)
    ranges[ranges > reach] = np.inf
    if random:
        ranges += random.normal(0, 0.015, len(ranges))
        ranges[random.random(len(ranges)) < 0.005] = np.nan
    return Scan(time, angles[0], np.radians(step), ranges.astype(np.float32))
