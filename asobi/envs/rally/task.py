"""`PingPongRally-v0`: five minutes with one player, in which each step chooses the next return."""

from collections.abc import Mapping
from typing import Any

from asobi.core.kernel import Repeater
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Rows, clear
from asobi.envs.rally import rules, scenario
from asobi.envs.rally.layouts import Action, Observation
from asobi.envs.rally.observations import Belief, watch
from asobi.envs.rally.options import RallyOptions
from asobi.envs.rally.state import PERIOD, Person, Report, Return, Sensed, Settings, Truth
from asobi.envs.task import Image
from asobi.perception.faces.emotion import ASSUMED, read_map


class RallyTask:
    """See `asobi.envs.task.Task`."""

    control_period = PERIOD
    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    sparse_metrics = ()

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = RallyOptions.check(options)
        self.rig = self.options.rig
        self.limits = dict[str, float]()
        self.settings = Settings.one(**self.options.model_dump())
        self._levels = scenario.levels_of(self.options.level)
        self._emotion = read_map(self.options.emotion) if self.options.emotion else ASSUMED.copy()
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.people = Person.zeros(size)
        self.commands = Return.zeros(size)
        self.reports = Report.zeros(size)
        self._beliefs = Belief.zeros(size)
        self._tallies = rules.Tally.zeros(size)
        self._repeater = Repeater()

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Person]:
        scenario.draw(rows, keys, self.settings, self._levels, self.people)
        clear(rows, self._beliefs, self._tallies, self.reports, self.observations.flat)
        return self.people

    def command(self, actions: Floats) -> Rows[Return]:
        self._repeater.call(rules.aim, actions, self.commands)
        return self.commands

    def observe(self, rows: Indices, sensed: Rows[Sensed]) -> None:
        known = self.commands, self.settings, self._emotion
        self._repeater.call(watch, rows, sensed, *known, self._beliefs, self.observations.records)

    def score(self, truth: Rows[Truth]) -> None:
        self._repeater.call(rules.score, truth, self.settings, self._tallies, self.reports)

    def draw(self, row: int, truth: Any) -> Image:
        from asobi.envs.rally.render_2d import picture  # OpenCV loads only when a picture is wanted

        return picture(self.people[row], truth[row], self.observations.records[row])
