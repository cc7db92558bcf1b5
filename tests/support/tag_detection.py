"""Measures tag's perception, touch and odometry in PyBullet, on seeds that evaluation does not use."""

from math import cos, inf, radians
from typing import Any

import numpy as np

from asobi.core.seeds import training_seed
from asobi.envs.tag.arms import distance_to_arm
from asobi.evaluation.evaluate import make_batch_env
from asobi.physics.geometry import ray_to_circle
from asobi.policies.loading import load_policy

MATCH_RADIUS = 0.4  # m from a player within which a detection is theirs


def _is_visible(index: int, offsets: Any, radii: Any, edge_of_view: float) -> bool:
    """Apply the fast world's rule: the player's centre is in the field of view, and is behind nobody."""
    distance = abs(offsets[index])
    ray = offsets[index] / abs(offsets[index])
    others = (ray_to_circle(ray, offsets[other], radii[other]) for other in range(len(offsets)) if other != index)
    return bool(ray.real >= edge_of_view and min(others, default=inf) >= distance)


def measure(options: dict[str, Any], episodes: int) -> tuple[Any, float, Any, Any]:
    """Play episodes of `TagArena-v0` with `go-round`.

    Returns the range and error of each sighting, the false people per scan, the overlap at each touch, and the
    odometry's drift in each episode. Lengths are in metres.
    """
    env = make_batch_env("TagArena-v0", 1, "bullet", options)
    task: Any = env.batch.task
    world: Any = env.batch.world
    policy = load_policy("go-round", env)
    edge_of_view = cos(radians(task.rig.lidar.field_of_view) / 2)
    sightings = []
    false = []
    overlaps = []
    drifts = []
    for episode in range(episodes):
        observation = env.reset(seed=training_seed(0, "sensor") + episode)[0]
        state = None
        ended = False
        scene = _log_player_offsets(world.episodes[0].scene)
        while not ended:
            action, state = policy.predict(observation, state)
            observation, _, terminated, truncated, _ = env.step(action)
            ended = bool(terminated[0] or truncated[0])
            offsets = scene.offsets_at.get(world.episodes[0].captures[0].scan.time, [])
            found = np.array(world.episodes[0].perception.players)
            radii = world.truth["players"]["radius"][0]
            for index, offset in enumerate(offsets):
                if _is_visible(index, offsets, radii, edge_of_view):
                    sightings.append((abs(offset), np.abs(found - offset).min(initial=inf)))
            if len(offsets):
                false.append(sum(np.abs(offsets - detection).min() > MATCH_RADIUS for detection in found))
        if scene.touched_at < inf:
            gaps = [
                distance_to_arm(offset, task.rig.arms.reach)
                for offset in scene.offsets_at[min(scene.offsets_at, key=lambda t: abs(t - scene.touched_at))]
            ]
            overlaps.append(radii[np.argmin(gaps)] - min(gaps))
        drifts.append(abs(scene.chassis.odometry()[0] - scene.pose()[0]))
    env.close()
    return np.array(sightings), float(np.mean(false)), np.array(overlaps), np.array(drifts)


def _log_player_offsets(scene: Any) -> Any:
    """Make the scene record the players' positions in the robot's frame, at each physics step."""
    scene.offsets_at = {}
    advance = scene.advance

    def advance_and_note(time: float) -> None:
        advance(time)
        position, facing = scene.pose()
        scene.offsets_at[scene.time] = np.array([(stance.position - position) / facing for stance in scene.stances()])

    scene.advance = advance_and_note
    return scene
