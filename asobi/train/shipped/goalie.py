"""The hand-coded goalie that the shipped `learned` dives imitate before PPO takes over.

    asobi eval GoalieDive-v1 asobi.train.shipped.goalie:Teacher

It plays the dive that `tuned` has for the usual goal, and in a wide goal a leap for the far shots. It decides from
the forecast and has no memory, so a feed-forward network can copy it.
"""

from pathlib import Path
from typing import cast

import gymnasium as gym
import numpy as np

import asobi
from asobi.baselines.goalie import KeyframeSave
from asobi.core.records import Flags, Floats
from asobi.core.registry import SHIPPED_POLICIES
from asobi.envs.env import GameEnv
from asobi.envs.goalie.layouts import GO_COLUMN
from asobi.envs.goalie.task import DiveTask

DIVE_FILE = SHIPPED_POLICIES / "GoalieDive-v1-tuned.safetensors"
LEAP_KEYFRAMES = Path(__file__).with_name("leap.toml")

# The choice of motion.
SQUAT_WITHIN = 0.22  # m from the middle of the goal to the contact point
LEAP_BEYOND = 0.6  # m
MIN_LEAP_TIME = 0.9  # s from the decision until the ball arrives
MIN_LEAP_GOAL = 2.0  # m wide. In a narrower goal a leap would end at the post.

# The teacher moves once the forecast is within all of these.
MAX_ARRIVAL = 1.0  # s
MAX_DOUBT = 0.05  # m
LEAP_ALLOWANCE = 1.5  # a factor on those two for a leap, which is slower and longer
POST_MARGIN = 0.025  # m inside the post
MAX_CONTACT = 1.15  # m from the middle, which no motion reaches
# `go` is the smallest margin to those limits, in these units. So it changes smoothly, and is easier to imitate.
TIME_SCALE = 0.2  # s
DISTANCE_SCALE = 0.04  # m


class Teacher:
    """A policy for GoalieDive. See `asobi.Policy`."""

    def __init__(self, env: gym.Env[Floats, Floats]) -> None:
        task = cast(DiveTask, cast(GameEnv, env.unwrapped).batch.task)
        tuned = cast(KeyframeSave, asobi.load_policy(DIVE_FILE, env))
        dive_parameters = dict(tuned.parameters) | {"p_min": SQUAT_WITHIN}
        self._dive = asobi.load_policy("keyframes", env, **dive_parameters)
        body = task.rig.body.model_copy(update={"keyframes": str(LEAP_KEYFRAMES)})
        leap_env = gym.make("asobi/GoalieDive-v1", rig=task.rig.model_copy(update={"body": body}))
        self._leap = asobi.load_policy("keyframes", leap_env)
        self._may_leap = task.options.goal_width >= MIN_LEAP_GOAL
        self._max_contact = min(task.goal_half_width - POST_MARGIN, MAX_CONTACT)

    def predict(
        self, observation: Floats, state: None = None, episode_start: Flags | None = None, deterministic: bool = True
    ) -> tuple[Floats, None]:
        column = DiveTask.observation_layout.index
        offset = np.abs(observation[..., column("forecast.contact")])
        doubt = observation[..., column("forecast.doubt")]
        arrival = observation[..., column("forecast.arrival")]
        since_decision = observation[..., column("decision.since")]

        # When `keyframes` is shown that the decision has been made, it chooses its motion from the forecast.
        as_if_decided = np.array(observation)
        as_if_decided[..., column("decision.made")] = 1
        leap_action, _ = self._leap.predict(as_if_decided)
        dive_action, _ = self._dive.predict(as_if_decided)
        should_leap = self._may_leap & (offset > LEAP_BEYOND) & (arrival + since_decision > MIN_LEAP_TIME)
        action = np.where(should_leap[..., None], leap_action, dive_action)

        allowance = np.where(should_leap, LEAP_ALLOWANCE, 1.0)
        margins = [
            (allowance * MAX_ARRIVAL - arrival) / TIME_SCALE,
            (allowance * MAX_DOUBT - doubt) / DISTANCE_SCALE,
            (self._max_contact - offset) / DISTANCE_SCALE,
        ]
        action[..., GO_COLUMN] = np.min(margins, axis=0).clip(-1, 1)
        return action, None
