"""Draws rally.png: a moment of one of `learned`'s episodes."""

from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym

import asobi
from asobi.core.seeds import training_seed

env: Any = gym.make("asobi/PingPongRally-v0", render_mode="rgb_array")
policy = asobi.load_policy("learned", env)
(observation, _) = env.reset(seed=training_seed(0, "picture"))
for _ in range(100):
    observation, *_ = env.step(policy.predict(observation, deterministic=True)[0])
cv2.imwrite(str(Path(__file__).with_name("rally.png")), env.render()[..., ::-1])
