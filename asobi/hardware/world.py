"""What every robot's world does: it connects the real devices or their emulators, keeps time, and records."""

import atexit
from abc import abstractmethod
from contextlib import ExitStack, closing
from pkgutil import resolve_name
from typing import Any, ClassVar

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.records import Floats
from asobi.envs.task import World
from asobi.hardware.clock import Clock, WallClock
from asobi.hardware.operators import Keyboard, Nobody, Operator
from asobi.hardware.options import RobotOptions

TELL_EVERY = 1.0  # s


class SupervisedWorld(World):
    options_type: ClassVar[type[RobotOptions]] = RobotOptions
    keywords = tuple(RobotOptions.model_fields)
    best_batch = 1
    recorder_name: ClassVar[str]
    """The game's recorder, as `module:name`, since it needs an extra."""
    moves_in_dry_run: ClassVar[bool] = False
    _key: tuple[int, int]
    _steps: int
    _due: float  # s on the clock, when the last step was to end

    def __init__(self, task: Any, **keywords: Any) -> None:
        self._task, options = task, self.options_type.check(keywords)
        if task.size != 1:
            raise AsobiError(f"there is one robot, so num_envs must be 1, not {task.size}")
        if simulated := {"noise", "latency"} & set(task.options.changed()):
            raise AsobiError(f"{min(simulated)} is for simulated sensors; a robot's devices have their own")
        self._options = options
        self.conditions = {name: True for name in ("emulate", "dry_run") if getattr(options, name)}
        self.emulation: Any = None
        self._recorder: Any = None
        self._unrecorded: Any = None
        self._finished = False
        if options.record:
            with needs_extra("record"):
                recorder = resolve_name(self.recorder_name)
            recorder.prepare()
        self._prepare()
        rig, clock = task.rig, options.clock or WallClock()
        harmless = options.emulate or (options.dry_run and not self.moves_in_dry_run)
        with ExitStack() as exits:
            if options.emulate:
                self.emulation = exits.enter_context(closing(self._emulate()))
                rig, clock = self.emulation.rig, self.emulation.clock
            operator = options.operator or (Nobody() if harmless else Keyboard(clock))
            exits.callback(operator.close)
            exits.callback(self._end_recording)
            self.robot = exits.enter_context(closing(self._connect(rig, clock, operator)))
            self.robot.supervisor.tell = options.tell
            if options.record:
                about = {"emulated": options.emulate, "dry_run": options.dry_run, "unmeasured": sorted(self.unmeasured)}
                about |= options.model_dump(include={"frames"})
                self._recorder = recorder(options.record, task, self.robot, about)
            self._exits = exits.pop_all()
        atexit.register(self.close)

    @abstractmethod
    def _prepare(self) -> None:
        """Check, allocate and compile, before any device is connected."""

    @abstractmethod
    def _emulate(self) -> Any:
        """An emulation, with a `clock` and a `rig` that has its ports."""

    @abstractmethod
    def _connect(self, rig: Any, clock: Clock, operator: Operator) -> Any:
        """A robot, with a `clock` and a `supervisor`."""

    @abstractmethod
    def _found(self) -> Any:
        """What perception made of the last step, for the recording."""

    def _should_tell(self) -> bool:
        return not self._steps % round(TELL_EVERY / self._task.control_period)

    def _count_step(self) -> None:
        """After a slow step the next is shorter, but never under half: lost time is not made up in a rush."""
        period = self._task.control_period
        self._steps, self._due = self._steps + 1, max(self._due + period, self.robot.clock.now() + period / 2)

    def _record(self, command: Any) -> None:
        """What was last sensed is written only once the answer to it is on its way."""
        raw, self._unrecorded = self._unrecorded, None
        if self._recorder and raw:
            self._recorder.write(self._key, self._steps, raw, command, self._found())

    def scored(self, actions: Floats) -> None:
        if self._recorder and not self._finished:
            self._recorder.write_outcome(actions[0])

    def _end_recording(self) -> None:
        if self._recorder:
            with closing(self._recorder):
                self._record(None)
                if fault := self.robot.supervisor.fault:
                    self._recorder.note(str(fault))

    def close(self) -> None:
        atexit.unregister(self.close)
        self._exits.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an environment that holds a robot's devices cannot be copied")
