"""The base class of both tag tasks. It holds the batch's records, and calls the kernels of `rules.py`.

`paper_task.py` and `arena_task.py` each add their scenarios, their players' motion and their choice of observation.
The options reach the kernels through `TagTask._make_settings`.
"""

from abc import ABC, abstractmethod
from math import inf, pi, radians
from typing import TYPE_CHECKING, Any

import numpy as np

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key, Stream, log_uniform_around, open_stream
from asobi.core.records import Floats, Indices, Record, Rows, rows_or_all
from asobi.envs.people.person_model import BODY_RADIUS, WIDTH_SPREAD
from asobi.envs.tag import pixels, rules, true_state
from asobi.envs.tag.layouts import Action, mirrored
from asobi.envs.tag.observations import Estimate
from asobi.envs.tag.options import TagOptions
from asobi.envs.tag.players import PlayerStates
from asobi.envs.tag.sensor_model import beam_directions, lidar_settings
from asobi.envs.tag.state import (
    OBSERVED_BEAMS,
    RANDOMIZATION_STREAM,
    SCAN_PERIOD,
    TOUCH_SHORT_OF_TIP,
    Report,
    Scenario,
    SensedBatch,
    Settings,
    Truth,
)
from asobi.envs.task import Image, World
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Twist, sample_motors

if TYPE_CHECKING:
    from asobi.envs.tag.render_2d import Diagram


@kernel
def _randomize(
    rows: Indices, keys: Rows[Key], all_settings: Rows[Settings], streams: Rows[Stream], scenarios: Rows[Scenario]
) -> None:
    """Domain randomization: sample the robot's motors and the players' widths around their nominal values."""
    settings = all_settings[0]
    for row in rows:
        stream = streams[row]
        scenario = scenarios[row]
        open_stream(stream, keys[row], RANDOMIZATION_STREAM)
        sample_motors(scenario.motors, stream, settings.acceleration, settings.turn_acceleration, settings.randomize)
        for index in range(scenario.count):
            scenario.players[index].radius = log_uniform_around(stream, BODY_RADIUS, settings.randomize * WIDTH_SPREAD)


class TagTask(ABC):
    """What `Tag-v0` and `TagArena-v0` share. `asobi.envs.task.Task` describes the interface."""

    sparse_metrics: tuple[str, ...] = ("time_to_touch",)
    mirrored = staticmethod(mirrored)
    render_3d_module = "asobi.envs.tag.render_3d"
    state_layout = Layout(true_state.TrueState)

    def __init__(
        self,
        size: int,
        options: TagOptions,
        observation: type[Record],
        *,
        control_period: float,
        max_players: int,
        half_field: float = inf,
    ) -> None:
        """Allocate a batch of `size` environments.

        Args:
            observation: The record in `layouts.py` that is observed, unless the options ask for pixels.
            control_period: The seconds between actions.
            max_players: The most players that the robot tracks.
            half_field: The metres from the centre to each wall. It is infinite on open ground.
        """
        rig = options.rig
        self.size = size
        self.options = options
        self.rig = rig
        self.control_period = control_period
        self.half_field = half_field
        self.field = Area(complex(-half_field, -half_field), complex(half_field, half_field))
        """The area of play in simulation."""
        self.real_field = rig.field.area if half_field == inf else self.field
        """The area of play for a robot, real or emulated. A real floor has edges, even for a game on open ground."""
        self.latency = options.latency + max(1 / rig.lidar.rate - SCAN_PERIOD, 0.0)
        """The age of a scan in seconds. A lidar that is slower than the paper's adds to the option."""
        self.limits = {"max_speed": rig.base.max_speed, "max_turn_rate": radians(rig.base.max_turn_rate)}
        self.settings = self._make_settings(max_players)

        self.beams = 0 if options.observation == "tracks" else OBSERVED_BEAMS
        """The number of raw lidar ranges that the world must sense."""
        if self.beams:
            self.limits["field_of_view"] = radians(rig.lidar.field_of_view)
            self.beam_directions = beam_directions(self.limits["field_of_view"], self.beams)
        self.action_layout = Layout(Action)
        self.observation_layout = Layout(observation)
        self.features = self.observations = Buffer.zeros(self.observation_layout, size)
        if options.observation == "pixels":
            self.observation_layout = pixels.LAYOUT
            self.observations = Buffer.zeros(pixels.LAYOUT, size)
        self.reports = Report.zeros(size)
        self._scenarios = Scenario.zeros(size)
        self._player_states = PlayerStates.zeros(size)  # a player who follows a path leaves theirs at zero
        self._estimates = Estimate.zeros(size)
        self._scoring_states = rules.ScoringState.zeros(size)
        self._commands = Twist.zeros(size)
        self._streams = Stream.zeros(size)  # scratch space, since kernels allocate nothing
        self._dispatch = DispatchCache()
        self._diagrams: dict[int, Diagram] = {}

    def _make_settings(self, max_players: int) -> Rows[Settings]:
        """Fill `Settings`. An option fills the field that has its name, and is ignored if there is none."""
        rig = self.rig
        values: dict[str, object] = {"detection_range": inf, "detection_angle": pi}  # the arena has no such options
        values.update(self.options.model_dump())
        values["latency"] = self.latency
        return Settings.one(
            **values,
            **self.limits,
            **rig.base.motors,
            period=self.control_period,
            half_field=self.half_field,
            wall_margin=rig.keep_away,
            arm_reach=rig.arms.reach,
            touch_distance=rig.arms.reach - TOUCH_SHORT_OF_TIP,
            touch_by_contact=self.options.touch == "contact",
            lidar=lidar_settings(rig),
            max_players=max_players,
        )

    @abstractmethod
    def _sample_scenarios(self, rows: Indices, keys: Rows[Key]) -> None:
        """Place the robot and the players in the scenario of each of `rows`."""

    @abstractmethod
    def move_players(self, truths: Rows[Truth], rows: Indices | None = None) -> None:
        """Advance the players by one control period. Every simulated world calls this."""

    @abstractmethod
    def _observe_features(self, rows: Indices, sensed: SensedBatch) -> None:
        """Fill `features` for `rows`, with a kernel from `observations.py`."""

    @abstractmethod
    def _points_to_show(self, row: int) -> list[Point]:
        """The points of the field that a diagram of this episode must include."""

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        self._sample_scenarios(rows, keys)
        _randomize(rows, keys, self.settings, self._streams, self._scenarios)
        self.begin(rows)
        return self._scenarios

    def begin(self, rows: Indices) -> None:
        """Start the rules from the scenarios. A world that replaces a scenario with the real one calls this again."""
        rules.reset_rules(rows, self._scenarios, self.settings, self._estimates, self._scoring_states, self.reports)
        if self._diagrams:
            for row in rows.tolist():
                self._diagrams.pop(row, None)

    def observe(self, rows: Indices, sensed: SensedBatch) -> None:
        self._observe_features(rows, sensed)
        if self.observations is not self.features:
            images = self.observations.shaped
            pixels.draw_scans(rows, sensed.records, sensed.ranges, self.beam_directions, self.settings, images)

    def fill_states(self, world: World, states: Rows[true_state.TrueState]) -> None:
        """See `asobi.envs.task.HasTrueState`."""
        true_state.fill_states(world.truth, self._scenarios, self._player_states, states)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.reports, self._scenarios, self._player_states, self._estimates, self._scoring_states]

    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[Twist]:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.actions_to_commands, rows, actions, self._estimates, self.settings, self._commands)
        return self._commands

    def score(self, truth: Rows[Truth], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(rules.score, rows, truth, self.settings, self._scoring_states, self.reports)

    def draw(self, row: int, truth: Rows[Truth]) -> Image:
        """Draw a diagram of one environment from above, over its caption."""
        from asobi.envs.tag.render_2d import Diagram  # so that OpenCV loads only when something is drawn

        if row not in self._diagrams:
            self._diagrams[row] = Diagram(self._points_to_show(row), self.half_field, self.options)
        diagram = self._diagrams[row].draw(truth[row])
        return np.vstack([diagram, self.caption(row, truth["time"][row])])

    def caption(self, row: int, time: float) -> Image:
        """Draw a bar of text with the `time` in seconds and the state of the game."""
        from asobi.envs.tag.render_2d import status_bar

        return status_bar(time, self.reports[row], waiting=bool(self._estimates["waiting"][row]))
