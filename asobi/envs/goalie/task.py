"""The two goalie tasks. They share the shots, the ball's filter and the rules, and differ in what an action is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from asobi.core.kernel import DispatchCache
from asobi.core.layout import Buffer, Choice, Layout
from asobi.core.random_streams import Key, Stream
from asobi.core.records import Flags, Floats, Indices, Rows, clear, rows_or_all
from asobi.envs.goalie import pixels, rules
from asobi.envs.goalie.layouts import FIRST_GOAL_COLUMN, DiveAction, DiveObservation, GoalieObservation, mirrored
from asobi.envs.goalie.motion_table import motion_table_for
from asobi.envs.goalie.observations import (
    Estimate,
    fill_needs_joint_goals,
    fill_needs_move,
    observe_dive,
    observe_goalie,
)
from asobi.envs.goalie.options import DecisionOptions, DiveOptions, DiveWeights, GoalieOptions
from asobi.envs.goalie.scenario import STRENGTH_SPREAD, ShotDistribution, sample_scenarios
from asobi.envs.goalie.state import (
    FRAME_PERIOD,
    JOINT_PERIOD,
    MOVES,
    POST_RADIUS,
    Command,
    PhysicsState,
    Report,
    Scenario,
    Sensed,
    Settings,
    Truth,
)
from asobi.envs.goalie.true_state import DecisionState, DiveState, fill_body_states, fill_shot_states
from asobi.envs.goalie.variation import robot_figures, robot_ranges
from asobi.envs.task import Image
from asobi.physics.humanoid import JOINT_ROLES

MIN_FILTER_NOISE = 0.5  # the Kalman filter expects at least this much of the option `noise`

_DIVE_METRICS = ("dive_time", "reach", "impact", "gear_load", "gear_peak", "cleared")
_DIVE_TERMS = (*_DIVE_METRICS, "stiff_landing", "progress", "down")
_DECISION_REPORT_FIELDS = [name for name in Report.hints() if name.removeprefix("reward_") not in _DIVE_TERMS]


class GoalieTask(ABC):
    """What the two tasks share. See `asobi.envs.task.Task`."""

    control_period: float
    observation_layout: Layout
    action_layout: Layout
    sparse_metrics: tuple[str, ...]
    mirrored = staticmethod(mirrored)

    def __init__(self, size: int, options: GoalieOptions) -> None:
        self.size = size
        self.options = options
        self.rig = options.rig
        self.ball_radius = options.ball_diameter / 2
        self.goal_half_width = options.goal_width / 2
        self.post_y = self.goal_half_width + POST_RADIUS if options.posts else 0.0
        self.pixel_error = max(self.rig.camera.pixel_error, options.pixel_error)
        self.latency = self.rig.camera.latency + options.latency
        self.motion_table = motion_table_for(self.rig, self.ball_radius)
        body = self.motion_table.body
        self.limits = {"height": round(body.height, 3), "mass": round(body.mass, 2)}
        self.shot_distribution = self._make_shot_distribution()
        self.settings = self._make_settings()
        self.features = self.observations = Buffer.zeros(self.observation_layout, size)
        self.scenarios = Scenario.zeros(size)
        self.commands = Command.zeros(size)
        self.all_reports = Report.zeros(size)  # with every field, although Goalie reports only some
        self.estimates = Estimate.zeros(size)
        self.referees = rules.Referee.zeros(size)
        self._streams = Stream.zeros(size)  # scratch space, since kernels allocate nothing
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        sample_scenarios(rows, keys, self.settings, self.shot_distribution, self._streams, self.scenarios)
        clear(rows, self.estimates, self.referees, self.commands)
        rules.reset_reports(rows, self.all_reports)
        return self.scenarios

    @property
    def figures(self) -> dict[str, float]:
        """See `asobi.envs.task.HasRobotRange`."""
        return robot_figures(self.motion_table.body) | self.limits

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """See `asobi.envs.task.HasRobotRange`."""
        scale = self.options.body_variation
        return robot_ranges(self.figures, scale, self.options.randomize * STRENGTH_SPREAD) if scale else {}

    def converted_actions(self, actions: Floats, limits: Mapping[str, float]) -> Floats:
        """A move means the same on every robot. See `asobi.envs.task.HasRobotRange`."""
        return actions

    @property
    @abstractmethod
    def reports(self) -> Rows[Report]: ...

    @abstractmethod
    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[Command]: ...

    @abstractmethod
    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None: ...

    def score(self, truth: Rows[Truth], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(
            rules.score, rows, truth, self.scenarios, self.settings, self.estimates, self.referees, self.all_reports
        )

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.features.flat, self.scenarios, self.commands, self.all_reports, self.estimates, self.referees]

    def draw(self, row: int, truth: Rows[Truth], state: PhysicsState | None = None) -> Image:
        """Draw one environment, with the robot in `state`. Without one, the robot is in its halt pose."""
        from asobi.envs.goalie.render_2d import draw_diagram  # OpenCV loads only when a picture is wanted

        return draw_diagram(self, row, truth[row], self.motion_table.start if state is None else state)

    def _make_shot_distribution(self) -> Rows[ShotDistribution]:
        intervals = {}
        for name in ("distance", "speed", "aim", "deceleration"):
            low, high = getattr(self.options, name)
            intervals[name] = {"low": low, "high": high}
        return ShotDistribution.one(**intervals, goal_half_width=self.goal_half_width, ball_radius=self.ball_radius)

    def _make_settings(self) -> Rows[Settings]:
        options = self.options
        camera = self.rig.camera
        table = self.motion_table
        zero_weights = dict.fromkeys(DiveWeights.model_fields, 0.0)
        return Settings.one(
            ball_radius=self.ball_radius,
            goal_half_width=self.goal_half_width,
            covered_half_width=table.covered_half_width,
            linger=options.linger,
            noise=options.noise,
            randomize=options.randomize,
            body_variation=options.body_variation,
            post_y=self.post_y,
            mass=table.body.mass,
            servo_delay=self.rig.body.servo_delay,
            angular_error=max(options.noise, MIN_FILTER_NOISE) * self.pixel_error / camera.focal_length[1],
            camera_height=table.camera_pose[2, 3] - self.ball_radius,
            low=table.body.limits[:, 0],
            halt=table.halt,
            high=table.body.limits[:, 1],
            reward_weights=zero_weights | options.reward_weights.model_dump(),
        )


class DecisionTask(GoalieTask):
    """Goalie: at each camera frame, the policy chooses one of `MOVES`."""

    control_period = FRAME_PERIOD
    observation_layout = Layout(GoalieObservation)
    action_layout = Choice(MOVES)
    state_layout = Layout(DecisionState)
    sparse_metrics: tuple[str, ...] = ("save",)
    _report_dtype = Report.dtype[_DECISION_REPORT_FIELDS]

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        checked = DecisionOptions.check(options)
        super().__init__(size, checked)
        if checked.observation == "pixels":
            self.observation_layout = pixels.LAYOUT
            self.observations = Buffer.zeros(pixels.LAYOUT, size)
            self._view = pixels.CameraView(self.rig.camera, self.motion_table.camera_pose, self.ball_radius)

    @property
    def reports(self) -> Rows[Report]:
        """The reports, without the fields that only GoalieDive has."""
        return cast("Rows[Report]", np.asarray(self.all_reports).view(self._report_dtype))

    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[Command]:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.command_moves, rows, actions, self.estimates, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        self._dispatch.call(observe_goalie, rows, sensed, self.settings, self.estimates, self.features.records)
        if self.observations is not self.features:
            self._view.draw(rows, self.features.records, self.observations.shaped)

    def fill_states(self, world: Any, states: Rows[DecisionState]) -> None:
        """See `asobi.envs.task.HasTrueState`."""
        fill_shot_states(world.truth, self.scenarios, self.estimates, states)
        states["move"] = self.commands["move"]

    def fill_needs_action(self, rows: Indices, needs_action: Flags) -> None:
        """The policy is asked from the kick until it decides. See `asobi.envs.task.HasIdleTicks`."""
        fill_needs_move(rows, self.features.records, needs_action)


class DiveTask(GoalieTask):
    """GoalieDive: the policy decides when to move, and then gives every joint its goal."""

    control_period = JOINT_PERIOD
    observation_layout = Layout(DiveObservation)
    action_layout = Layout(DiveAction)
    state_layout = Layout(DiveState)
    sparse_metrics: tuple[str, ...] = ("save", *_DIVE_METRICS)

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        super().__init__(size, DiveOptions.check(options))
        # These angles give an action its meaning, so a stored policy must agree with them.
        for kind in ("low", "halt", "high"):
            for role, angle in zip(JOINT_ROLES, self.settings[kind][0].tolist(), strict=True):
                self.limits[f"{role}_{kind}"] = round(angle, 4)

    @property
    def reports(self) -> Rows[Report]:
        return self.all_reports

    def converted_actions(self, actions: Floats, limits: Mapping[str, float]) -> Floats:
        """Goals that are the same angles, as far as this robot's joints turn. See `asobi.envs.task.HasRobotRange`."""
        settings = self.settings[0]
        goals = actions[..., FIRST_GOAL_COLUMN:]
        their_low, their_high = ([limits[f"{role}_{kind}"] for role in JOINT_ROLES] for kind in ("low", "high"))
        their_travel = np.where(goals > 0, their_high, their_low) - settings["halt"]
        own_travel = np.where(goals > 0, settings["high"], settings["low"]) - settings["halt"]
        ratios = np.divide(their_travel, own_travel, out=np.zeros(goals.shape), where=own_travel != 0)
        converted = actions.copy()
        converted[..., FIRST_GOAL_COLUMN:] = (goals * ratios).clip(-1, 1)
        return converted

    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[Command]:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.command_joints, rows, actions, self.settings, self.estimates, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        observations = self.observations.records
        self._dispatch.call(observe_dive, rows, sensed, self.settings, self.estimates, observations)

    def fill_states(self, world: Any, states: Rows[DiveState]) -> None:
        """See `asobi.envs.task.HasTrueState`. Each of the dive's worlds has `physics_states`."""
        fill_shot_states(world.truth, self.scenarios, self.estimates, states)
        fill_body_states(world.physics_states, self.scenarios, states)

    def fill_needs_action(self, rows: Indices, needs_action: Flags) -> None:
        """The policy is asked from the kick on. See `asobi.envs.task.HasIdleTicks`."""
        fill_needs_joint_goals(rows, self.observations.records, needs_action)
