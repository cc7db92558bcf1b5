"""The task of `PingPong`: return one ball to a given spot, with a given speed and spin.

The task only calls kernels. `scenario` samples an episode, `observations` fills the observation, and `rules` turns
an action into a command and computes the reward.
"""

from collections.abc import Mapping
from typing import Any

from asobi.core.kernel import DispatchCache
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key
from asobi.core.records import Flags, Floats, Indices, Rows, clear, rows_or_all
from asobi.envs.pingpong import rules
from asobi.envs.pingpong.layouts import Action, Observation, mirrored
from asobi.envs.pingpong.measured_balls import read_balls
from asobi.envs.pingpong.observations import Estimate, fill_observations
from asobi.envs.pingpong.options import ReturnOptions
from asobi.envs.pingpong.scenario import load_mixture, sample_scenarios
from asobi.envs.pingpong.state import CONTROL_PERIOD, Report, Scenario, Sensed, Settings, Truth
from asobi.envs.pingpong.true_state import TrueState, fill_states
from asobi.envs.task import Image, RowCounts, World
from asobi.physics.table_tennis.ball import StoredBall
from asobi.physics.table_tennis.racket import StoredRacket

MIN_FILTER_NOISE = 0.25  # the filter assumes at least this value of the option `noise`


class ReturnTask:
    """The rules of `PingPong`, for a batch. `asobi.envs.task.Task` describes the members.

    Its type parameters are `Rows[Scenario]`, `Rows[StoredRacket]`, `Rows[Sensed]` and `Rows[Truth]`.
    """

    control_period = CONTROL_PERIOD
    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    state_layout = Layout(TrueState)
    sparse_metrics: tuple[str, ...] = ("landing_error", "speed_error", "spin_error")
    mirrored = staticmethod(mirrored)

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = ReturnOptions.check(options)
        self.rig = self.options.rig
        racket = self.rig.racket
        self.reach = racket.reach()
        self.limits = {"max_speed": racket.max_speed, "max_tilt": racket.max_tilt}
        self.latency = max(self.rig.left.latency, self.rig.right.latency) + racket.delay + self.options.latency
        """The seconds from an exposure until the racket can act on it."""
        self.settings = self._make_settings()
        self._mixture = load_mixture(self.options.level)
        self._measured_balls = StoredBall.zeros(0)
        if self.options.balls:
            self._measured_balls, illegal = read_balls(self.options.balls)
            total = len(self._measured_balls) + illegal
            self.row_counts = {"balls": RowCounts(total, illegal, "not legal incoming balls")}
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.scenarios = Scenario.zeros(size)
        self.commands = StoredRacket.zeros(size)
        self.reports = Report.zeros(size)
        self.estimates = Estimate.zeros(size)
        self._dispatch = DispatchCache()

    def _make_settings(self) -> Rows[Settings]:
        values = self.options.model_dump()
        for name in ("target_x", "target_y", "target_speed", "target_spin"):
            low, high = values[name]
            values[name] = {"low": low, "high": high}
        values["sighting_std"] = max(self.options.noise, MIN_FILTER_NOISE) * self.rig.ball.error
        values["latency"] = self.latency
        return Settings.one(**values)

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        sample_scenarios(rows, keys, self.settings, self._mixture, self._measured_balls, self.scenarios)
        clear(rows, self.estimates, self.reports)
        rules.start_episodes(rows, self.reach, self.commands, self.reports)
        return self.scenarios

    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[StoredRacket]:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.apply_actions, rows, actions, self.reach, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        self._dispatch.call(
            fill_observations,
            rows,
            sensed,
            self.commands,
            self.scenarios,
            self.settings,
            self.reach,
            self.estimates,
            self.observations.records,
        )

    def score(self, truth: Rows[Truth], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.score, rows, truth, self.scenarios, self.settings, self.reports)

    def fill_needs_action(self, rows: Indices, needs_action: Flags) -> None:
        """The policy is asked while a ball is seen coming. See `asobi.envs.task.HasIdleTicks`."""
        rules.fill_needs_action(rows, self.observations.records, needs_action)

    def fill_states(self, world: World, states: Rows[TrueState]) -> None:
        """See `asobi.envs.task.HasTrueState`."""
        fill_states(world.truth, self.scenarios, states)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.scenarios, self.commands, self.reports, self.estimates]

    def draw(self, row: int, truth: Rows[Truth]) -> Image:
        from asobi.envs.pingpong.render_2d import render  # so that OpenCV loads only when a picture is wanted

        return render(self, row, truth)
