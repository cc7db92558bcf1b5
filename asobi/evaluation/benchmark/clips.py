"""A small looping animation of the benchmark's first episode, with some policies side by side."""

from collections.abc import Mapping
from contextlib import closing
from math import ceil
from typing import Any

import cv2
import numpy as np

from asobi.core.seeds import evaluation_seeds
from asobi.envs.rendering.canvas import captioned
from asobi.envs.task import Image
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.video import END_PAUSE, step_through_episode
from asobi.policies.loading import load_seeded_policy

MAX_FRAMES = 50
PANEL_WIDTH = 300  # pixels for each policy
WEBP_QUALITY = 45  # out of 100
MIN_DURATION = 3.0  # s; a shorter episode is slowed down
MAX_DURATION = 8.0  # s; a longer episode is sped up


def render_clip(
    env_id: str, policies: Mapping[str, tuple[str, int]], options: Mapping[str, Any], seed: int, backend: str
) -> bytes:
    """Render the first episode that `evaluate` plays with `seed`, and return it as an animated WebP image.

    `policies` maps each panel's caption to a name that `load_policy` takes, and the steps of that policy's episode.
    """
    longest_episode = max(steps for _, steps in policies.values())
    steps_per_frame = ceil(longest_episode / MAX_FRAMES)
    panels = []
    for caption, (policy, _) in policies.items():
        with closing(make_batch_env(env_id, 1, backend, options, "rgb_array")) as env:
            images = _render_first_episode(env, policy, seed, steps_per_frame)
            panels.append([captioned(_resize(image), caption) for image in images])
            duration = float(np.clip(longest_episode * env.batch.task.control_period, MIN_DURATION, MAX_DURATION))
    return _encode_webp(panels, duration)


def _render_first_episode(env: GameVectorEnv, policy_name: str, seed: int, steps_per_frame: int) -> list[Image]:
    policy = load_seeded_policy(policy_name, env, seed)
    episode_seed = evaluation_seeds(seed, 1).start
    images = []
    for step, ended in enumerate(step_through_episode(env, policy, episode_seed)):
        if ended or step % steps_per_frame == 0:
            images.append(env.batch.draw(0))
    return images


def _resize(image: Image) -> Image:
    height = round(PANEL_WIDTH * image.shape[0] / image.shape[1])
    return np.asarray(cv2.resize(image, (PANEL_WIDTH, height), interpolation=cv2.INTER_AREA), np.uint8)


def _encode_webp(panels: list[list[Image]], duration: float) -> bytes:
    """Put the panels side by side for `duration` seconds. A panel that runs out of images keeps its last one."""
    frame_count = max(len(images) for images in panels)
    frames = []
    for index in range(frame_count):
        frame = np.hstack([images[min(index, len(images) - 1)] for images in panels])
        frames.append(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    frame_milliseconds = round(1000 * duration / frame_count)
    animation = cv2.Animation()
    animation.frames = frames
    animation.durations = [frame_milliseconds] * (frame_count - 1) + [round(1000 * END_PAUSE)]
    _, encoded = cv2.imencodeanimation(".webp", animation, [cv2.IMWRITE_WEBP_QUALITY, WEBP_QUALITY])
    return bytes(encoded)
