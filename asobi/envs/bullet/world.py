"""The base classes of a wheeled robot's PyBullet world.

`SceneWorld` is the `World`, and has one `Episode` for each environment. An `Episode` connects a scene to the robot's
own perception, and delays the sensor readings by the latency. `asobi/envs/tag/bullet.py` subclasses both.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import Field, dataclass, field, replace
from math import ceil, floor
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, cast

from typing_extensions import TypeVar

from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Record, Rows, rows_or_all
from asobi.envs.bullet.engine import Engine
from asobi.envs.bullet.wheeled_scene import WheeledRobotScene
from asobi.envs.rendering.scene_camera import DrawableTask, SceneCamera
from asobi.envs.task import Image, World
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Point

CommandValues = tuple[Any, ...]
"""The fields of one command record, as NumPy's `item` gives them."""


class LidarData(Protocol):
    """What this module needs of a game's `RawData`: a dataclass with a time and a scan."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def time(self) -> float: ...
    @property
    def scan(self) -> Scan: ...


RawT = TypeVar("RawT", bound=LidarData, default=Any)
SensedT = TypeVar("SensedT", default=Any)
TruthT = TypeVar("TruthT", bound=Record, default=Any)
Raw_contra = TypeVar("Raw_contra", contravariant=True)
Sensed_contra = TypeVar("Sensed_contra", contravariant=True)


class LidarPerception(Protocol[Raw_contra, Sensed_contra]):
    """What this module needs of a game's `Perception`."""

    people: list[Point]

    def sense(self, raw: Raw_contra, sensed: Sensed_contra, ranges: Floats, /) -> None: ...


class LidarSensed(Protocol):
    """What this module needs of a world's `sensed`: the game's `Sensed` records, and the raw ranges."""

    @property
    def records(self) -> Rows[Record]: ...
    @property
    def ranges(self) -> Floats: ...


class _Event(NamedTuple):
    offset: float  # s from the start of a control period
    is_tick: bool  # otherwise it is a capture of the sensors


class Episode(ABC, Generic[RawT, SensedT, TruthT]):
    """One episode of one robot, whose software reads the scene directly, with no emulated devices between them.

    The type parameters are the game's `RawData`, `Sensed` and `Truth`. A capture is one `RawData`.
    """

    scene: WheeledRobotScene[Any, TruthT]
    perception: LidarPerception[RawT, SensedT]

    def __init__(self, period: float, latency: float, tick_period: float) -> None:
        """Start the episode. A subclass must have set `scene` already.

        Args:
            period: The control period in seconds.
            latency: The seconds by which a capture is delayed.
            tick_period: The most seconds between calls of `_tick`.
        """
        self._period = period
        self._steps = 0
        self.time = 0.0

        # Each period has one capture, timed so that it is exactly `latency` old at the end of this or a later period.
        whole_periods_late = floor(latency / period + 1e-9)
        ticks = ceil(period / tick_period - 1e-9)
        events = [_Event(period * (tick + 1) / ticks, is_tick=True) for tick in range(ticks)]
        events.append(_Event(period * (whole_periods_late + 1) - latency, is_tick=False))
        self._events = sorted(events, key=lambda event: round(event.offset, 9))  # at equal times, the tick is first

        self._tick()
        self.captures = deque([self._capture()], maxlen=whole_periods_late + 1)
        """The latest captures, oldest first. The oldest is the one that has just reached the robot's software."""

    def step(self, command: CommandValues, truth: TruthT) -> None:
        """Simulate one control period. In `truth`, the people are already where they will be at its end."""
        self._start_step(command, truth)
        for offset, is_tick in self._events:
            self.scene.advance(self.time + offset)
            if is_tick:
                self._tick()
            else:
                self.captures.append(self._capture())
        self._steps += 1
        self.time = self._steps * self._period

    def report(self, truth: TruthT, sensed: SensedT, ranges: Floats) -> None:
        """Fill this environment's `truth` from the scene, and its `sensed` and `ranges` from the delayed capture."""
        self.scene.report(truth)
        truth["time"] = self.time
        delayed = self.captures[0]
        scan = replace(delayed.scan, time=min(delayed.scan.time, self.time))  # an engine step may end after the period
        raw = replace(delayed, time=self.time, scan=scan, **self._undelayed_fields())
        self.perception.sense(raw, sensed, ranges)

    @abstractmethod
    def _start_step(self, command: CommandValues, truth: TruthT, /) -> None:
        """Pass the step's command, and the people's targets in `truth`, to the scene."""

    @abstractmethod
    def _tick(self) -> None:
        """Run the part of the robot's control that is faster than the control period, such as a reflex."""

    @abstractmethod
    def _capture(self) -> RawT:
        """Read the robot's sensors now."""

    @abstractmethod
    def _undelayed_fields(self) -> dict[str, Any]:
        """The present values of those fields of a capture that have no latency, by name."""


EpisodeT = TypeVar("EpisodeT", bound=Episode)
TaskT = TypeVar("TaskT", bound=DrawableTask, default=Any)
ScenarioT = TypeVar("ScenarioT", bound=Record, default=Any)
CommandT = TypeVar("CommandT", default=Any)
SensedBatchT = TypeVar("SensedBatchT", bound=LidarSensed, default=Any)


@dataclass
class _History(Generic[ScenarioT, TruthT]):
    """Everything that is needed to play one episode again."""

    scenario: ScenarioT
    key: Key
    steps: list[tuple[CommandValues, TruthT]] = field(default_factory=list)


class SceneWorld(
    World[Rows[ScenarioT], Rows[CommandT], SensedBatchT, Rows[TruthT]],
    Generic[EpisodeT, TaskT, ScenarioT, CommandT, SensedBatchT, TruthT],
):
    """A world with a PyBullet engine for each environment. A subclass's `__init__` must take only the task.

    The type parameters are the game's episode and task, and then a scenario, a command, `sensed` and a truth.
    """

    steps_rows = True
    best_batch = 1

    def __init__(self, task: TaskT, truth: Rows[TruthT], sensed: SensedBatchT) -> None:
        self._task = task
        self.truth = truth
        self.sensed = sensed
        self._camera: SceneCamera = SceneCamera(task)
        self._engines = [Engine() for _ in range(task.size)]
        self._histories: dict[int, _History[ScenarioT, TruthT]] = {}
        self.episodes: dict[int, EpisodeT] = {}
        """The present episode of each environment that has been reset, by row."""

    @abstractmethod
    def _make_episode(self, engine: Engine, scenario: ScenarioT, key: Key, truth: TruthT, /) -> EpisodeT:
        """Make the episode of `scenario` in `engine`, and copy the scenario's people into `truth`."""

    @abstractmethod
    def _move_people(self, rows: Indices) -> None:
        """Have the task move the people of `rows` in `self.truth` to where they will be after this step."""

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[ScenarioT]) -> None:
        for row in rows.tolist():
            self._reset_row(row, scenarios[row], keys[row])

    def step(self, commands: Rows[CommandT], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, len(self.truth))
        self._move_people(rows)
        for row in rows.tolist():
            self._step_row(row, commands.item(row))

    def draw(self, row: int) -> Image:
        episode = self.episodes[row]
        return self._camera.draw(row, episode.time, episode.scene, episode.captures[0], episode.perception.people)

    def close(self) -> None:
        for engine in self._engines:
            engine.close()
        self._camera.close()

    def _reset_row(self, row: int, scenario: ScenarioT, key: Key) -> None:
        self._histories[row] = _History(scenario.copy(), key.copy())
        self.episodes[row] = self._make_episode(self._engines[row], scenario, key, self.truth[row])
        self._report_row(row)

    def _step_row(self, row: int, command: CommandValues) -> None:
        self._histories[row].steps.append((command, self.truth[row].copy()))
        self.episodes[row].step(command, self.truth[row])
        self._report_row(row)

    def _report_row(self, row: int) -> None:
        self.episodes[row].report(self.truth[row], self.sensed.records[row], self.sensed.ranges[row])

    def __reduce__(self) -> tuple[Any, ...]:
        """PyBullet does not restore a saved state exactly, so a copy plays each episode again from its start."""
        return type(self)._from_histories, (self._task, self._histories)

    @classmethod
    def _from_histories(cls, task: TaskT, histories: dict[int, _History[ScenarioT, TruthT]]) -> Self:
        world = cast(Callable[[TaskT], Self], cls)(task)  # a subclass's `__init__` takes only the task
        for row, history in histories.items():
            world._reset_row(row, history.scenario, history.key)
            for command, truth in history.steps:
                world.truth[row] = truth
                world._step_row(row, command)
        return world
