"""The task that the three darumasan environments share. Each adds its own start, observation and score."""

from abc import ABC, abstractmethod
from math import radians
from typing import Any, ClassVar, get_args

import numpy as np

from asobi.core.kernel import Repeater, kernel
from asobi.core.layout import Buffer, Layout
from asobi.core.random_streams import Key, open_stream
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.darumasan.layouts import ApproachAction
from asobi.envs.darumasan.options import DarumasanOptions, Dodging, GameOptions, Posture
from asobi.envs.darumasan.players import Crowd, move_crowd
from asobi.envs.darumasan.scenario import Casting, draw_episodes
from asobi.envs.darumasan.sensor_model import sight_of
from asobi.envs.darumasan.state import (
    CHANT_STREAM,
    GATHERING,
    JUDGING,
    LOOKING,
    PERIOD,
    SILENCE,
    Command,
    Scenario,
    Senses,
    Settings,
    Truth,
)
from asobi.envs.darumasan.state_machine import Belief, enter, follow_people, move_on, obey, status, watch_freezes
from asobi.envs.task import OUTCOME_FIELDS, Image
from asobi.perception.lidar.tracking import clear_tracks
from asobi.rigs.parts import Ground

SCAN_PERIOD = 0.025  # s, of the default lidar


@kernel
def _forget(
    rows: Indices, keys: Rows[Key], castings: Rows[Casting], crowds: Rows[Crowd], beliefs: Rows[Belief]
) -> None:
    for row in rows:
        belief = beliefs[row]
        open_stream(belief.stream, keys[row], CHANT_STREAM)
        belief.whole_game = castings[0].phase == GATHERING
        belief.claimed = False
        belief.says = SILENCE
        belief.rounds = 0
        belief.calls = 0
        enter(belief, castings[0].phase, 0.0j)
        belief.steps = -1  # the first observation is still to come
        belief.bench.strictness = crowds[row].strictness
        clear_tracks(belief.tracks)


@kernel
def _move_crowds(crowds: Rows[Crowd], beliefs: Rows[Belief], settings: Rows[Settings], truths: Rows[Truth]) -> None:
    for row in range(len(truths)):
        move_crowd(crowds[row], truths[row], settings[0], beliefs[row].phase, beliefs[row].steps)


class DarumasanTask(ABC):
    """See `asobi.envs.task.Task`."""

    control_period = PERIOD
    film = "asobi.envs.darumasan.render_3d"
    sparse_metrics: tuple[str, ...] = ()
    observation_type: ClassVar[type[Record]]
    action_type: ClassVar[type[Record]]
    report_type: ClassVar[type[Record]]
    weights_type: ClassVar[type[Record]]
    start: ClassVar[dict[str, float]]
    """The fields of `Casting` that no option gives."""
    self_evident: ClassVar[tuple[str, ...]]
    """The metrics that a robot knows without a referee."""

    def __init__(self, size: int, options: DarumasanOptions) -> None:
        self.size = size
        self.options = options
        self.rig = rig = options.rig
        self.field = rig.field.area
        self.latency = options.latency + max(1 / rig.lidar.rate - SCAN_PERIOD, 0.0)  # a slower lidar's scans are older
        self.observation_layout = Layout(self.observation_type)
        self.action_layout = Layout(self.action_type)
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.reports: Rows[Any] = self.report_type.zeros(size)
        self.refereed = tuple(
            name for name in self.reports.dtype.names[OUTCOME_FIELDS:] if name not in self.self_evident
        )
        speeds = {"max_speed": rig.base.max_speed, "max_turn_rate": radians(rig.base.max_turn_rate)}
        moving = speeds | {"max_extension": rig.arm.max_extension, "acceleration": rig.base.acceleration}
        self._trip_column = len(self.action_layout) - len(ApproachAction.hints())
        self._drives = self.start["phase"] != JUDGING
        self.limits = moving if self._drives else {}
        self.beams = rig.lidar.beams if self._trip_column > 0 else 0
        """How many raw ranges the world must sense."""
        self.settings = Settings.one(
            **{"call_distance": 0.0} | options.model_dump() | {"latency": self.latency},
            **moving | rig.base.motors,
            **self.field._asdict(),
            **{f"arm_{name}": getattr(rig.arm, name) for name in ("x", "height", "speed")},
            radius=rig.base.radius,
            keep_away=rig.keep_away,
            stiffness=rig.arm.stiffness,
            sight=sight_of(rig),
        )
        sight = self.settings["sight"][0]
        self.rays = np.exp(1j * (sight["first_angle"] + sight["step"] * np.arange(self.beams)))
        self._weights: Rows[Any] = self.weights_type.one(**dict(getattr(options, "reward_weights")))  # noqa: B009
        every = dict(GameOptions()) | dict(options)
        self._casting = Casting.one(
            **self.start | every,
            **dict(zip(("nearest", "farthest"), every["distance"], strict=True)),
            **dict(zip(("fewest", "most", "strictest", "laxest"), options.players + every["strictness"], strict=True)),
            shortest=rig.field.shortest_player,
            tallest=rig.field.tallest_player,
        )
        self._postures = np.array([get_args(Posture).index(name) for name in every["postures"]])
        self.scenarios = Scenario.zeros(size)
        self.crowds = Crowd.zeros(size)
        self.beliefs = Belief.zeros(size)
        self.beliefs["bench"]["sweep"] = (sight["first_angle"], sight["step"], sight["girth"])
        self._commands = Command.zeros(size)
        self._repeater = Repeater()

    @abstractmethod
    def begin(self, rows: Indices) -> None:
        """Start the score from the scenarios. A world that changes a scenario calls this again."""

    @abstractmethod
    def _describe(self, rows: Indices, sensed: Senses) -> None:
        """Fill the observations from the beliefs."""

    @abstractmethod
    def score(self, truth: Rows[Truth]) -> None: ...

    def call_from(self, distance: float) -> None:
        """Make the `call_distance` at least so many metres, for a robot that may touch nobody."""
        if isinstance(self.options, Dodging):
            distance = max(round(distance, 3), self.options.call_distance)
            self.options = self.options.model_copy(update={"call_distance": distance})
            self.settings["call_distance"] = distance

    def cast_players_of(self, field: Ground) -> None:
        """Give the simulated players the heights of another rig's field."""
        self._casting["shortest"] = field.shortest_player
        self._casting["tallest"] = field.tallest_player

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[Scenario]:
        draw_episodes(rows, keys, self._casting, self._postures, self.settings, self.crowds, self.scenarios)
        _forget(rows, keys, self._casting, self.crowds, self.beliefs)
        self.reports[rows] = 0
        for name in self.sparse_metrics:
            self.reports[name][rows] = np.nan
        self.begin(rows)
        return self.scenarios

    def command(self, actions: Floats) -> Rows[Command]:
        self._repeater.call(obey, actions, self._trip_column, self.beliefs, self.settings, self._commands)
        return self._commands

    def move_people(self, truths: Rows[Truth]) -> None:
        """Advance the people by one period. Every simulated world calls this."""
        self._repeater.call(_move_crowds, self.crowds, self.beliefs, self.settings, truths)

    def about_to_judge(self, rows: Indices) -> Indices:
        """Those of `rows` whose next observation may read the raw ranges."""
        phases = self.beliefs["phase"][rows]
        return np.asarray(rows[(phases == JUDGING) | (phases == LOOKING)])

    def observe(self, rows: Indices, sensed: Senses) -> None:
        if self._drives:
            self._repeater.call(follow_people, rows, sensed.records, self.settings, self.beliefs)
        self._repeater.call(move_on, rows, sensed.records, self.beliefs)
        if self.beams:
            self._repeater.call(watch_freezes, rows, *sensed, self.rays, self.settings, self.beliefs)
        self.observations.flat[rows if len(rows) < self.size else slice(None)] = 0
        self._describe(rows, sensed)

    def status(self, row: int) -> str:
        """How the game stands for the robot, in words."""
        return status(self.beliefs[row])

    def caption(self, row: int, time: float) -> Image:
        from asobi.envs.darumasan.render_2d import status_bar  # OpenCV loads only when a picture is wanted

        return status_bar(time, self.status(row), self.reports[row])

    def draw(self, row: int, truth: Any) -> Image:
        from asobi.envs.darumasan.render_2d import picture

        above = picture(truth[row], self.beliefs[row], self.rig)
        return np.vstack([above, self.caption(row, truth["time"][row])])
