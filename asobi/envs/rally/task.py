"""The task of `PingPongRally-v0`: five minutes with one player, in which each step chooses the robot's next return.

The task only calls kernels. `scenario` samples the player, `observations` fills the observation, and `rules` turns an
action into a command and computes the reward.
"""

from collections.abc import Mapping
from typing import Any

from asobi.core.kernel import DispatchCache
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Rows, clear, rows_or_all
from asobi.envs.rally import rules
from asobi.envs.rally.layouts import Action, Observation
from asobi.envs.rally.observations import Estimate, fill_observations
from asobi.envs.rally.options import RallyOptions
from asobi.envs.rally.scenario import level_distribution, sample_people
from asobi.envs.rally.state import TYPICAL_EXCHANGE_TIME, Person, Report, Return, Sensed, Settings, Truth
from asobi.envs.rally.true_state import TrueState, fill_states
from asobi.envs.task import Image, World
from asobi.perception.faces.emotion import DEFAULT_EMOTION_MAP, read_emotion_map


class RallyTask:
    """The rules of `PingPongRally-v0`, for a batch. `asobi.envs.task.Task` describes the members.

    Its type parameters are `Rows[Person]`, `Rows[Return]`, `Rows[Sensed]` and `Rows[Truth]`.
    """

    control_period = TYPICAL_EXCHANGE_TIME
    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    state_layout = Layout(TrueState)
    sparse_metrics: tuple[str, ...] = ()

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = RallyOptions.check(options)
        self.rig = self.options.rig
        self.limits: dict[str, float] = {}
        self.settings = Settings.one(**self.options.model_dump())
        self._levels = level_distribution(self.options.level)
        self._emotion_matrix = (
            read_emotion_map(self.options.emotion) if self.options.emotion else DEFAULT_EMOTION_MAP.copy()
        )
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.people = Person.zeros(size)
        self.commands = Return.zeros(size)
        self.reports = Report.zeros(size)
        self._estimates = Estimate.zeros(size)
        self._totals = rules.EpisodeTotals.zeros(size)
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Person]:
        sample_people(rows, keys, self.settings, self._levels, self.people)
        clear(rows, self._estimates, self._totals, self.reports, self.observations.flat)
        return self.people

    def command(self, actions: Floats, rows: Indices | None = None) -> Rows[Return]:
        self._dispatch.call(rules.apply_actions, rows_or_all(rows, self.size), actions, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        self._dispatch.call(
            fill_observations,
            rows,
            sensed,
            self.commands,
            self.settings,
            self._emotion_matrix,
            self._estimates,
            self.observations.records,
        )

    def score(self, truth: Rows[Truth], rows: Indices | None = None) -> None:
        self._dispatch.call(rules.score, rows_or_all(rows, self.size), truth, self.settings, self._totals, self.reports)

    def fill_states(self, world: World, states: Rows[TrueState]) -> None:
        """See `asobi.envs.task.HasTrueState`."""
        fill_states(world.truth, self.people, states)

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.people, self.commands, self.reports, self._estimates, self._totals]

    def draw(self, row: int, truth: Rows[Truth]) -> Image:
        from asobi.envs.rally.render_2d import render  # so that OpenCV loads only when a picture is wanted

        return render(row, self.people, truth, self.observations.records)
