"""Measures how well darumasan's robot detects people in PyBullet, by posture.

An error is measured from the middle of the body, in the lidar's plane. A miss has no detection within 0.25 m.
"""

from cmath import rect
from contextlib import closing
from math import pi, radians, tan
from typing import Any

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.seeds import training_seed
from asobi.envs.bullet.engine import Engine
from asobi.envs.darumasan.body_geometry import half_breadth, torso_at
from asobi.envs.darumasan.bullet import Scene
from asobi.envs.darumasan.perception import Perception, RawData
from asobi.envs.darumasan.state import Scenario, allocate_sensed
from asobi.envs.people.person_model import BODY_RADIUS, NOMINAL_HEIGHT, TORSO_HALF_WIDTH, WIDTH_SPREAD
from asobi.physics.geometry import Area
from asobi.rigs.darumasan import OBSERVER_HEIGHT, DarumasanRig
from asobi.rigs.parts import STEEPEST_BEND

CHILDREN = {"lidar": {"height": 0.72}, "arm": {"height": 0.8}, "field": {"shortest_player": 1.1, "tallest_player": 1.5}}
POSTURES = ("facing", "away", "any way", "bent back", "arms aside", "arms forward", "half hidden", "observer")
NEAREST = 0.45  # m
FARTHEST = 7.0  # m
MATCH_RADIUS = 0.25  # m
HIGHEST_ARM = radians(65)
EVERYWHERE = Area(-20 - 20j, 20 + 20j)


def _place_person(body: Any, position: complex, height: float, random: np.random.Generator) -> None:
    body["position"] = position
    body["height"] = height
    body["facing"] = -position / abs(position) * rect(1, random.uniform(-0.3, 0.3))
    body["radius"] = BODY_RADIUS * height / NOMINAL_HEIGHT * (1 + random.uniform(-WIDTH_SPREAD, WIDTH_SPREAD))


def _sample_scenario(rig: DarumasanRig, posture: str, random: np.random.Generator) -> Any:
    """Return a random scenario whose first person has the posture."""
    scenario: Any = Scenario.zeros(1)[0]
    scenario["robot"]["facing"] = 1
    scenario["count"] = 1
    (body, other) = scenario["people"][:2]
    heights = (rig.field.shortest_player, rig.field.tallest_player)
    place = rect(random.uniform(2.0 if posture == "half hidden" else NEAREST, FARTHEST), random.uniform(-1, 1))
    _place_person(body, place, OBSERVER_HEIGHT if posture == "observer" else random.uniform(*heights), random)
    if posture == "away":
        body["facing"] *= -1
    elif posture in ("any way", "observer"):
        body["facing"] = rect(1, random.uniform(-pi, pi))
    elif posture == "bent back":
        body["bend"] = random.uniform(0.3, STEEPEST_BEND)
    elif posture.startswith("arms"):
        slopes = [tan(random.uniform(0, HIGHEST_ARM)) for _ in range(2)]
        body["arms"] = np.multiply(slopes, (1j, -1j) if posture == "arms aside" else 1)
    elif posture == "half hidden":  # the edge of the other's arm falls between the middle and the side of the torso
        line = place - rig.lidar.position
        share = random.uniform(0.7, abs(line) - 0.8) / abs(line)
        _place_person(other, rig.lidar.position + line * share, random.uniform(*heights), random)
        aside = half_breadth(other) + share * TORSO_HALF_WIDTH * body["radius"] / BODY_RADIUS * random.uniform(0, 1)
        other["position"] += random.choice([1j, -1j]) * line / abs(line) * aside
        scenario["count"] = 2
    return scenario


def measure(rig: DarumasanRig, posture: str, scans: int) -> dict[str, float]:
    """Return the fractions of scans with a miss and with an extra person, and the errors in metres."""
    random = np.random.default_rng(training_seed(0, "dev"))
    errors = []
    extra = 0
    keys = Key.zeros(scans)
    (sensed, ranges) = allocate_sensed(1, 0)
    keys["episode"] = np.arange(scans)
    with closing(Engine()) as engine:
        for key in keys:
            scenario = _sample_scenario(rig, posture, random)
            perception = Perception(rig, EVERYWHERE)
            scene = Scene(engine, rig, scenario, key, 1.0)
            perception.sense(
                RawData(0.0, scene.motion(), scene.scan(), scene.motion(), 0.0, False), sensed[0], ranges[0]
            )
            centres = [torso_at(body, rig.lidar.height)[0] for body in scenario["people"][: scenario["count"]]]
            gaps = np.abs(np.subtract.outer(centres, perception.people)).reshape(len(centres), -1)
            errors.append(gaps[0].min(initial=np.inf))
            extra += gaps.shape[1] > (gaps < MATCH_RADIUS).any(axis=1).sum()
    found = np.array([error for error in errors if error < MATCH_RADIUS])
    rms = np.sqrt(np.mean(found**2))
    worst = np.percentile(found, 95)
    return {"missed": 1 - len(found) / scans, "extra": extra / scans, "rms": float(rms), "95 %": float(worst)}
