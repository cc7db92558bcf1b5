"""A small looping picture of the benchmark's first episode, with some policies side by side."""

from collections.abc import Mapping
from contextlib import closing
from math import ceil
from typing import Any

import cv2
import numpy as np

from asobi.core.policy import act
from asobi.core.seeds import evaluation_seeds
from asobi.envs.rendering.canvas import captioned
from asobi.envs.task import Image
from asobi.envs.vector import GameVectorEnv
from asobi.evaluation.evaluate import make_batch_env
from asobi.policies.loading import load_seeded

FRAMES, WIDTH, QUALITY = 50, 300, 45  # at most; pixels for each policy; of 100
SHORTEST, LONGEST, HOLD = 3.0, 8.0, 1.0  # s to which an episode is slowed or sped, and for which its end stays


def clip(
    env_id: str, policies: Mapping[str, tuple[str, int]], options: Mapping[str, Any], seed: int, backend: str
) -> bytes:
    """Animated WebP. `policies` has each one's title, what `load_policy` takes, and the steps of its episode."""
    steps = max(steps for _, steps in policies.values())
    stride = ceil(steps / FRAMES)
    films = []
    for title, (policy, _) in policies.items():
        with closing(make_batch_env(env_id, 1, backend, options, "rgb_array")) as env:
            films.append([captioned(_shrunk(image), title) for image in _film(env, policy, seed, stride)])
            seconds = np.clip(steps * env.batch.task.control_period, SHORTEST, LONGEST)
    count = max(map(len, films))
    animation = cv2.Animation()
    animation.frames = [
        np.hstack([film[min(at, len(film) - 1)] for film in films])[..., ::-1].copy() for at in range(count)
    ]
    animation.durations = [round(1000 * seconds / count)] * (count - 1) + [round(1000 * HOLD)]
    return bytes(cv2.imencodeanimation(".webp", animation, [cv2.IMWRITE_WEBP_QUALITY, QUALITY])[1])


def _shrunk(image: Image) -> Image:
    size = WIDTH, round(WIDTH * image.shape[0] / image.shape[1])
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def _film(env: GameVectorEnv, name: str, seed: int, stride: int) -> list[Image]:
    policy = load_seeded(name, env, seed)
    state = None
    steps = 0
    ended = False
    env.reset(seed=evaluation_seeds(seed, 1).start)
    images = [env.batch.draw(0)]
    while not ended:
        actions, state = act(policy, env.batch.task.observations.flat.copy(), state, np.array([not steps]))
        _, terminated, truncated = env.advance(actions)
        steps = steps + 1
        ended = bool(terminated[0] or truncated[0])
        if ended or not steps % stride:
            images.append(env.batch.draw(0))
    return images
