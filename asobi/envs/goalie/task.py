"""The two goalie tasks. They share the shots, the belief and the rules, and differ in what an action is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.layout import Buffer, Choice, Layout
from asobi.core.random_streams import Key, Stream, normal_pair, open_stream, uniform, vary
from asobi.core.records import Floats, Indices, Rows, clear
from asobi.envs.goalie import rules
from asobi.envs.goalie.engine import GRIP
from asobi.envs.goalie.layouts import Action, Observation, Watch, mirrored
from asobi.envs.goalie.motion_table import guarded_by, rehearse
from asobi.envs.goalie.observations import Belief, watch, watch_and_feel
from asobi.envs.goalie.options import DiveOptions, DiveWeights, GoalieOptions
from asobi.envs.goalie.scenario import Shooting, draw_shot
from asobi.envs.goalie.scene import LONGEST_DELAY
from asobi.envs.goalie.sensor_model import AIM_ERROR
from asobi.envs.goalie.state import (
    BODY_STREAM,
    FRAME_PERIOD,
    JOINT_PERIOD,
    MOVES,
    SHOT_STREAM,
    TICK,
    Build,
    Command,
    Report,
    Scenario,
    Sensed,
    Settings,
    Truth,
)
from asobi.envs.task import Image
from asobi.physics.humanoid import ROLES

# The spreads between episodes, all assumed.
PAYLOAD = 0.11  # of the robot's mass, at most: the OP3's manual gives that much more than its links add up to
STRENGTH = 0.08
GRIP_SPREAD = 0.2
DELAY_SPREAD = 0.01  # s

_DIVE_METRICS = ("dive_time", "reach", "impact", "gear_load", "gear_peak", "cleared")


@kernel
def _draw_build(build: Build, stream: Stream, settings: Settings) -> None:
    scale = settings.randomize
    build.payload = uniform(stream, 0.0, scale * PAYLOAD * settings.mass)
    build.strength = vary(stream, 1.0, scale * STRENGTH)
    build.grip = vary(stream, GRIP, scale * GRIP_SPREAD)
    delay = settings.servo_delay + scale * uniform(stream, -DELAY_SPREAD, DELAY_SPREAD)
    build.delay = min(max(round(delay / TICK), 0), LONGEST_DELAY - 1)
    build.aim = settings.noise * AIM_ERROR * normal_pair(stream)


@kernel
def _draw(
    rows: Indices,
    keys: Rows[Key],
    settings: Rows[Settings],
    shooting: Rows[Shooting],
    streams: Rows[Stream],
    scenarios: Rows[Scenario],
) -> None:
    for row in rows:
        open_stream(streams[0], keys[row], SHOT_STREAM)
        draw_shot(scenarios[row].shot, streams[0], shooting[0])
        open_stream(streams[0], keys[row], BODY_STREAM)
        _draw_build(scenarios[row].build, streams[0], settings[0])


class Keeping:
    """See `asobi.envs.task.Task`."""

    control_period: float
    observation_layout: Layout
    mirrored = staticmethod(mirrored)

    def __init__(self, size: int, options: GoalieOptions) -> None:
        self.size = size
        self.options = options
        self.rig = options.rig
        self.radius = options.ball_diameter / 2
        self.half_goal = options.goal_width / 2
        self.latency = self.rig.camera.latency + options.latency
        self.rehearsal = rehearsal = rehearse(self.rig, self.radius)
        body = rehearsal.body
        values = options.model_dump()
        self.limits = {"height": round(body.height, 3), "mass": round(body.mass, 2)}
        spans = {
            name: {"low": values[name][0], "high": values[name][1]}
            for name in ("distance", "speed", "aim", "deceleration")
        }
        self.shooting = Shooting.one(**spans, half_goal=self.half_goal, radius=self.radius)
        self.settings = Settings.one(
            **values | {"reward_weights": dict.fromkeys(DiveWeights.model_fields, 0.0) | values["reward_weights"]},
            radius=self.radius,
            half_goal=self.half_goal,
            guarded=guarded_by(rehearsal.blocked),
            mass=body.mass,
            servo_delay=self.rig.body.servo_delay,
            blur=max(options.noise, 0.5) * self.rig.camera.pixel_error / self.rig.camera.focal_length[1],
            eye_height=rehearsal.camera[2, 3] - self.radius,
            halt=rehearsal.halt,
            low=body.limits[:, 0],
            high=body.limits[:, 1],
        )
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.scenarios = Scenario.zeros(size)
        self.commands = Command.zeros(size)
        self.all_reports = Report.zeros(size)
        self.beliefs = Belief.zeros(size)
        self.referees = rules.Referee.zeros(size)
        self._stream = Stream.zeros(1)  # scratch, since kernels allocate nothing
        self._repeater = Repeater()

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        _draw(rows, keys, self.settings, self.shooting, self._stream, self.scenarios)
        clear(rows, self.beliefs, self.referees, self.commands)
        rules.begin(rows, self.all_reports)
        return self.scenarios

    def score(self, truth: Rows[Truth]) -> None:
        self._repeater.call(
            rules.score, truth, self.scenarios, self.settings, self.beliefs, self.referees, self.all_reports
        )

    def draw(self, row: int, truth: Any, state: Any = None) -> Image:
        """The robot is drawn in a `State`, or without one, in its halt pose."""
        from asobi.envs.goalie.render_2d import picture  # OpenCV loads only when a picture is wanted

        return picture(self, row, truth[row], self.rehearsal.start if state is None else state)


class DecisionTask(Keeping):
    control_period = FRAME_PERIOD
    observation_layout = Layout(Watch)
    action_layout = Choice(MOVES)
    sparse_metrics = ("save",)
    _reported = Report.dtype[[name for name in Report.hints() if name.removeprefix("reward_") not in _DIVE_METRICS]]

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, GoalieOptions.check(options))

    @property
    def reports(self) -> Rows[Report]:
        reports: Any = self.all_reports
        return reports.view(self._reported)  # type: ignore[no-any-return]

    def command(self, actions: Floats) -> Rows[Command]:
        self._repeater.call(rules.choose_moves, actions, self.beliefs, self.commands)
        return self.commands

    def labels(self) -> Floats:
        """For `--algo supervised`."""
        table = np.zeros((self.size, len(MOVES) - 1), np.float32)
        rules.gains(self.scenarios, self.settings, self.beliefs, self.rehearsal.blocked, self.rehearsal.falls, table)
        return table

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        self._repeater.call(watch, rows, sensed, self.settings, self.beliefs, self.observations.records)


class DiveTask(Keeping):
    control_period = JOINT_PERIOD
    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    sparse_metrics = ("save", *_DIVE_METRICS)

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, DiveOptions.check(options))
        self.reports = self.all_reports
        for end in ("low", "halt", "high"):  # which give an action its meaning
            self.limits |= {
                f"{role}_{end}": round(one, 4) for role, one in zip(ROLES, self.settings[end][0].tolist(), strict=True)
            }

    def command(self, actions: Floats) -> Rows[Command]:
        self._repeater.call(rules.set_goals, actions, self.settings, self.beliefs, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        self._repeater.call(watch_and_feel, rows, sensed, self.settings, self.beliefs, self.observations.records)
