"""The hand-coded goalie that the shipped `learned` dives imitate before PPO takes over, and the dive's oracle.

    asobi eval GoalieDive-v1 asobi.train.shipped.goalie:Teacher

It plays the dive of the usual goal's `tuned`. For a far shot that leaves time, it has a longer dive, or in a wide goal
a leap. It decides from the forecast and has no memory, so a feed-forward network can copy it.
"""

from pathlib import Path
from typing import NamedTuple, cast

import gymnasium as gym
import numpy as np

import asobi
from asobi.baselines.goalie import KeyframeSave
from asobi.core.layout import Buffer
from asobi.core.records import Flags, Floats
from asobi.core.registry import SHIPPED_POLICIES
from asobi.envs.batch import Batch
from asobi.envs.env import GameEnv
from asobi.envs.goalie.layouts import GO_COLUMN, MAX_OFFSET, MAX_TIME
from asobi.envs.goalie.task import DiveTask


class FarMotion(NamedTuple):
    keyframes: Path
    min_offset: float  # m from the middle of the goal to the contact point
    allowance: float  # a factor on `MAX_ARRIVAL` and `MAX_DOUBT`, since it is slower than the dive, and covers more


DIVE_FILE = SHIPPED_POLICIES / "GoalieDive-v1-tuned.safetensors"
LONG_DIVE = FarMotion(Path(__file__).with_name("long_dive.toml"), min_offset=0.5, allowance=1.25)
LEAP = FarMotion(Path(__file__).with_name("leap.toml"), min_offset=0.6, allowance=1.5)
MIN_LEAP_GOAL = 2.0  # m wide. In a narrower goal a leap would end at the post.
MIN_LONG_DIVE_GOAL = 1.4  # m wide, for the same reason
MIN_FAR_TIME = 0.9  # s from the decision until the ball arrives
SQUAT_WITHIN = 0.22  # m from the middle of the goal to the contact point

# The teacher moves once the forecast is within all of these.
MAX_ARRIVAL = 1.0  # s
MAX_DOUBT = 0.05  # m
POST_MARGIN = 0.025  # m inside the post
MAX_CONTACT = 1.15  # m from the middle, which no motion reaches
# `go` is the smallest margin to those limits, in these units. So it changes smoothly, and is easier to imitate.
TIME_SCALE = 0.2  # s
DISTANCE_SCALE = 0.04  # m


class Teacher:
    """A policy for GoalieDive. See `asobi.Policy`."""

    def __init__(self, env: gym.Env[Floats, Floats], dive_file: Path = DIVE_FILE) -> None:
        task = cast(DiveTask, cast(GameEnv, env.unwrapped).batch.task)
        tuned = cast(KeyframeSave, asobi.load_policy(dive_file, env))
        dive_parameters = dict(tuned.parameters) | {"p_min": SQUAT_WITHIN}
        self._dive = asobi.load_policy("keyframes", env, **dive_parameters)
        self._far = LEAP if task.options.goal_width >= MIN_LEAP_GOAL else LONG_DIVE
        if task.options.goal_width < MIN_LONG_DIVE_GOAL:
            self._far = self._far._replace(min_offset=np.inf)
        body = task.rig.body.model_copy(update={"keyframes": str(self._far.keyframes)})
        far_env = gym.make("asobi/GoalieDive-v1", rig=task.rig.model_copy(update={"body": body}))
        self._far_dive = asobi.load_policy("keyframes", far_env)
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
        far_action, _ = self._far_dive.predict(as_if_decided)
        dive_action, _ = self._dive.predict(as_if_decided)
        is_far = (offset > self._far.min_offset) & (arrival + since_decision > MIN_FAR_TIME)
        action = np.where(is_far[..., None], far_action, dive_action)

        allowance = np.where(is_far, self._far.allowance, 1.0)
        margins = [
            (allowance * MAX_ARRIVAL - arrival) / TIME_SCALE,
            (allowance * MAX_DOUBT - doubt) / DISTANCE_SCALE,
            (self._max_contact - offset) / DISTANCE_SCALE,
        ]
        action[..., GO_COLUMN] = np.min(margins, axis=0).clip(-1, 1)
        return action, None


class DiveOracle:
    """The teacher, with the truth about the shot in place of the forecast. See `asobi.baselines.oracles`."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        tuned = batch.entry.policy_files(dict(batch.task.options))["tuned"]
        self._teacher = Teacher(GameEnv(batch.entry.id, **batch.changed_options), tuned)

    def predict(
        self, observation: Floats, state: None = None, episode_start: Flags | None = None, deterministic: bool = True
    ) -> tuple[Floats, None]:
        """See `asobi.Policy`."""
        task = cast(DiveTask, self._batch.task)
        shots = task.scenarios["shot"]
        time = self._batch.world.truth["time"]
        informed = Buffer(task.observation_layout, np.array(observation, np.float32, ndmin=2))
        forecast = informed.records["forecast"]
        forecast["contact"] = np.where(shots["on_goal"] & (time >= shots["wait"]), shots["crossing"], MAX_OFFSET)
        forecast["arrival"] = np.minimum(shots["arrival"] - time, MAX_TIME)
        forecast["doubt"] = 0
        return self._teacher.predict(informed.flat.reshape(observation.shape))
