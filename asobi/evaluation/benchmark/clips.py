"""A small looping animation of the benchmark's first episode, with some policies side by side."""

from collections.abc import Callable, Mapping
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
from asobi.evaluation.video import END_PAUSE, Captured, each_tick
from asobi.policies.loading import load_policy_to_play_here

MAX_FRAMES = 50
PANEL_WIDTH = 300  # pixels for each policy
WEBP_QUALITY = 45  # out of 100
MIN_DURATION = 3.0  # s; a shorter episode is slowed down
MAX_DURATION = 8.0  # s; a longer episode is sped up


def render_clip(env_id: str, policies: Mapping[str, str], options: Mapping[str, Any], seed: int, backend: str) -> bytes:
    """Render the first episode that `evaluate` plays with `seed`, and return it as an animated WebP image.

    `policies` maps each panel's caption to a name that `load_policy` takes.
    """
    with closing(make_batch_env(env_id, 1, backend, options, "rgb_array")) as env:
        # Drawing costs far more than playing, so a first pass finds how few of the ticks need to be drawn.
        most_ticks = max(max(_play_first_episode(env, name, seed, lambda ticks: ticks)) for name in policies.values())
        ticks_per_frame = ceil(most_ticks / MAX_FRAMES)

        def draw(ticks: int) -> Image | None:
            return None if ticks % ticks_per_frame else env.batch.draw(0)

        panels = []
        for caption, name in policies.items():
            *images, _ = _play_first_episode(env, name, seed, draw)
            shown = [*(image for image in images if image is not None), env.batch.draw(0)]
            panels.append([captioned(_resize(image), caption) for image in shown])
        duration = float(np.clip(most_ticks * env.batch.task.control_period, MIN_DURATION, MAX_DURATION))
    return _encode_webp(panels, duration)


def _play_first_episode(
    env: GameVectorEnv, policy_name: str, seed: int, capture: Callable[[int], Captured]
) -> list[Captured]:
    policy = load_policy_to_play_here(policy_name, env, seed)
    return list(each_tick(env, policy, evaluation_seeds(seed, 1).start, capture))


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
