"""A table of invented people for `Tag-v0` to train on.

The paper's player never pauses or changes speed, so a policy trained on them alone passes too close to real people.
A third of these walk as that player does. The rest start, stop, swerve and sway. Nothing here is fitted to a recording.
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asobi.core.files import replacing_atomically
from asobi.envs.tag.paper_task import LEG_COUNT, LEG_DX, LEG_DY

PEOPLE = 6000
PERIOD = 0.1  # s between samples

Track = tuple[NDArray[np.float64], NDArray[np.complex128]]
"""Times in s, and positions in m."""


def steady_walk(random: np.random.Generator) -> Track:
    """Straight legs at one speed, as in the paper."""
    legs = random.uniform(*LEG_DX, LEG_COUNT) + 1j * random.uniform(*LEG_DY, LEG_COUNT)
    times = np.append(0, np.abs(legs).cumsum()) / random.uniform(0.4, 0.8)
    return times, np.append(0, legs.cumsum())


def restless_walk(random: np.random.Generator) -> Track:
    """A walk whose target velocity changes from time to time. Each person gets their own habits."""
    usual_speed = random.uniform(0.4, 0.8)  # m/s
    usual_duration = random.uniform(0.8, 4)  # s for which one target velocity holds
    pause_probability = random.uniform(0, 0.5)
    turn_std = random.uniform(0.1, 2)  # rad
    time_constant = random.uniform(0.1, 0.8)  # s
    sway_std = random.uniform(0, 0.02)  # m
    times = np.arange(0, random.uniform(4, 20), PERIOD)
    heading = 0.0
    target = 0j
    velocity = 0j
    next_change = 0.0
    velocities = []
    for time in times:
        if time >= next_change:
            heading += random.normal(0, turn_std)
            next_change = time + usual_duration * random.uniform(0.3, 1.7)
            if random.random() < pause_probability:
                target = 0j
            else:
                target = usual_speed * random.uniform(0.4, 1.7) * np.exp(1j * heading)
        velocity += (target - velocity) * PERIOD / time_constant
        velocities.append(velocity)
    sway = random.normal(0, sway_std, len(times)) + 1j * random.normal(0, sway_std, len(times))
    return times, np.cumsum(velocities) * PERIOD + sway


def write(path: Path) -> None:
    """Write the table, which is the same every time."""
    random = np.random.default_rng(0)
    with replacing_atomically(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(("t", "id", "x", "y"))
        for person in range(PEOPLE):
            times, positions = steady_walk(random) if person % 3 == 0 else restless_walk(random)
            for time, position in zip(times, positions, strict=True):
                table.writerow((f"{time:.4f}", person, f"{position.real:.4f}", f"{position.imag:.4f}"))
