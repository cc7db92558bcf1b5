"""The task that both tag environments share. Each adds its own players and observation."""

from abc import ABC, abstractmethod
from math import inf, pi, radians
from typing import TYPE_CHECKING, Any

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key, Stream, open_stream, vary
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.people.gait import BODY_RADIUS, WIDTH_SPREAD
from asobi.envs.tag import rules
from asobi.envs.tag.layouts import Action
from asobi.envs.tag.observations import Belief
from asobi.envs.tag.options import TagOptions
from asobi.envs.tag.sensor_model import sight_of
from asobi.envs.tag.state import CONSTANTS_STREAM, SCAN_PERIOD, SHORT_OF_TIP, Report, Scenario, Senses, Settings, Truth
from asobi.envs.task import Image
from asobi.physics.geometry import Area, Point
from asobi.physics.wheeled import Twist, draw_motors

if TYPE_CHECKING:
    from asobi.envs.tag.render_2d import Picture


@kernel
def _draw_constants(
    rows: Indices, keys: Rows[Key], all_settings: Rows[Settings], streams: Rows[Stream], scenarios: Rows[Scenario]
) -> None:
    settings = all_settings[0]
    stream = streams[0]
    for row in rows:
        open_stream(stream, keys[row], CONSTANTS_STREAM)
        motors = scenarios[row].motors
        scale = settings.randomize
        draw_motors(motors, stream, settings.acceleration, settings.turn_acceleration, scale)
        for index in range(scenarios[row].count):
            scenarios[row].players[index].radius = vary(stream, BODY_RADIUS, scale * WIDTH_SPREAD)


class TagTask(ABC):
    """See `asobi.envs.task.Task`."""

    sparse_metrics = ("time_to_touch",)
    film = "asobi.envs.tag.render_3d"
    beams = 0
    """How many raw ranges the world must sense."""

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
        self.size = size
        self.options = options
        self.control_period = control_period
        self.rig = rig = options.rig
        self.half_field = half_field
        self.field = Area(complex(-half_field, -half_field), complex(half_field, half_field))
        self.robots_field = rig.field.area if half_field == inf else self.field  # no real floor is endless
        self.latency = options.latency + max(1 / rig.lidar.rate - SCAN_PERIOD, 0.0)  # a slower lidar's scans are older
        self.limits = {"max_speed": rig.base.max_speed, "max_turn_rate": radians(rig.base.max_turn_rate)}
        self.observation_layout = Layout(observation)
        self.action_layout = Layout(Action)
        self.settings = Settings.one(
            **{"detection_range": inf, "detection_angle": pi, **options.model_dump(), "latency": self.latency},
            **self.limits,
            **rig.base.motors,
            wall_margin=rig.keep_away,
            arm_tip=rig.arms.reach,
            reach=rig.arms.reach - SHORT_OF_TIP,
            touch_by_contact=options.touch == "contact",
            sight=sight_of(rig),
            period=control_period,
            half_field=half_field,
            max_players=max_players,
        )
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.reports = Report.zeros(size)
        self._scenarios = Scenario.zeros(size)
        self._beliefs = Belief.zeros(size)
        self._chases = rules.Chase.zeros(size)
        self._commands = Twist.zeros(size)
        self._stream = Stream.zeros(1)  # scratch, since kernels allocate nothing
        self._repeater = Repeater()
        self._pictures: dict[int, Picture] = {}

    @abstractmethod
    def _draw_scenarios(self, rows: Indices, keys: Rows[Key]) -> None:
        """Place the robot and the players."""

    @abstractmethod
    def move_players(self, truths: Rows[Truth]) -> None:
        """Advance the players by one period. Every simulated world calls this."""

    @abstractmethod
    def observe(self, rows: Indices, sensed: Senses) -> None: ...

    @abstractmethod
    def _outline(self, row: int) -> list[Point]:
        """The points that a picture of the episode must take in."""

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        self._draw_scenarios(rows, keys)
        _draw_constants(rows, keys, self.settings, self._stream, self._scenarios)
        self.begin(rows)
        return self._scenarios

    def begin(self, rows: Indices) -> None:
        """Start the rules from the scenarios. A world that finds a scenario of its own calls this again."""
        rules.begin(rows, self._scenarios, self.settings, self._beliefs, self._chases, self.reports)
        if self._pictures:
            for row in rows.tolist():
                self._pictures.pop(row, None)

    def command(self, actions: Floats) -> Rows[Twist]:
        self._repeater.call(rules.limit, actions, self._beliefs, self.settings, self._commands)
        return self._commands

    def score(self, truth: Rows[Truth]) -> None:
        self._repeater.call(rules.score, truth, self.settings, self._chases, self.reports)

    def draw(self, row: int, truth: Any) -> Image:
        from asobi.envs.tag.render_2d import Picture  # OpenCV loads only when a picture is wanted

        if row not in self._pictures:
            self._pictures[row] = Picture(self._outline(row), self.half_field, self.options)
        return np.vstack([self._pictures[row].draw(truth[row]), self.caption(row, truth["time"][row])])

    def caption(self, row: int, time: float) -> Image:
        """A bar that tells how the game stands."""
        from asobi.envs.tag.render_2d import status_bar

        return status_bar(time, self.reports[row], waiting=bool(self._beliefs["waiting"][row]))
