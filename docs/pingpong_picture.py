"""Draws pingpong.png: the paths of the ball and the racket in one of `planner`'s episodes."""

from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym

import asobi
from asobi.core.seeds import training_seed
from asobi.envs.pingpong.render_2d import BALL_COLOUR, PREDICTION_COLOUR, RACKET_COLOUR, episode_diagram

env: Any = gym.make("asobi/PingPong-v0")
policy = asobi.load_policy("planner", env)
batch = env.unwrapped.batch
observation, _ = env.reset(seed=training_seed(0, "dev") + 1)
truths = [batch.world.truth[0].copy()]
state = None
ended = False
while not ended:
    action, state = policy.predict(observation, state, deterministic=True)
    observation, _, ended, _, _ = env.step(action)
    truths.append(batch.world.truth[0].copy())

hit = next(step for step, truth in enumerate(truths) if truth["hit"])
balls, rackets = ([truth[thing]["position"].item() for truth in truths] for thing in ("ball", "racket"))
shown = truths[-1].copy()
shown["racket"] = truths[hit]["racket"]
diagram = episode_diagram(batch.task, 0, shown)
diagram.line(rackets[: hit + 1], RACKET_COLOUR)
diagram.dots(balls[:hit:2], BALL_COLOUR, 2)
diagram.dots(balls[hit::2], PREDICTION_COLOUR, 2)
cv2.imwrite(str(Path(__file__).with_name("pingpong.png")), diagram.image[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 9])
