"""A table of invented people for `Tag-v0` to train on.

The paper's player never pauses or changes speed, so a policy trained on them alone cuts too close to real people.
A third of these walk as that player does. The rest start, stop, swerve and sway. Nothing here is fitted to a recording.
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.files import replacing
from asobi.envs.tag.paper_task import LEG_X, LEG_Y, LEGS

PEOPLE = 6000
TICK = 0.1  # s

Walk = tuple[NDArray[np.float64], NDArray[np.complex128]]


def steady(random: np.random.Generator) -> Walk:
    legs = random.uniform(*LEG_X, LEGS) + 1j * random.uniform(*LEG_Y, LEGS)
    return np.append(0, np.abs(legs).cumsum()) / random.uniform(0.4, 0.8), np.append(0, legs.cumsum())


def restless(random: np.random.Generator) -> Walk:
    """Spells of one velocity each, eased into one another. Each person has their own temper."""
    pace = random.uniform(0.4, 0.8)
    spell = random.uniform(0.8, 4)
    idleness = random.uniform(0, 0.5)
    swerve = random.uniform(0.1, 2)
    easing = random.uniform(0.1, 0.8)
    sway = random.uniform(0, 0.02)
    times = np.arange(0, random.uniform(4, 20), TICK)
    heading = 0.0
    wish = 0j
    velocity = 0j
    until = 0.0
    velocities = []
    for time in times:
        if time >= until:
            heading = heading + random.normal(0, swerve)
            until = time + spell * random.uniform(0.3, 1.7)
            wish = 0j if random.random() < idleness else pace * random.uniform(0.4, 1.7) * np.exp(1j * heading)
        velocity += (wish - velocity) * TICK / easing
        velocities.append(velocity)
    swaying = random.normal(0, sway, len(times)) + 1j * random.normal(0, sway, len(times))
    return times, np.cumsum(velocities) * TICK + swaying


def write(path: Path) -> None:
    random = np.random.default_rng(0)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(("t", "id", "x", "y"))
        for person in range(PEOPLE):
            walk = steady(random) if person % 3 == 0 else restless(random)
            table.writerows((f"{t:.4f}", person, f"{p.real:.4f}", f"{p.imag:.4f}") for t, p in zip(*walk, strict=True))
