"""What every robot's world does: it connects the real devices or their emulators, keeps time, and records.

The options that the `robot` backend adds to an environment's own.
"""

import atexit
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.options import Keywords
from asobi.core.records import Floats
from asobi.envs.task import World
from asobi.hardware.clock import Clock, WallClock
from asobi.hardware.commissioning.checks import Plan, Results
from asobi.hardware.commissioning.scripted_operator import ScriptedOperator
from asobi.hardware.commissioning.workbench import true_rig
from asobi.hardware.safety.limits import UNRESTRICTED, Limits
from asobi.hardware.safety.operators import Keyboard, Nobody, Operator, has_terminal


class RobotOptions(Keywords):
    emulate: bool = False
    """Start emulators for the rig's devices, and ignore its ports. They run in lock step, as fast as they can."""
    emulate_as: Any = None
    """Emulate the robot of this other rig, and treat it as a real one, which must have been commissioned."""
    realtime: bool = False
    """Pace the emulators by the real clock. In a terminal, the keys then work as on a real robot."""
    speed_cap: Annotated[float, Field(ge=0.05)] | None = None
    """m/s. The supervisor holds the robot to this, and any policy runs as it is."""
    dry_run: bool = False
    """Sense and decide, with the motors off. A goalie stands, and lifts an arm in place of a dive."""
    record: Path | None = None
    """A new MCAP file for all of the episodes."""
    tell: Callable[[str], None] | None = None
    """Provisional: it is given a line each second on what the robot sees and decides."""
    operator: Any = None
    """Provisional: an `Operator` in place of the keyboard."""
    clock: Any = None
    """Provisional: a `Clock` in place of the real one."""

    @model_validator(mode="before")
    @classmethod
    def _emulate_as_emulates(cls, values: Mapping[str, Any]) -> Mapping[str, Any]:
        return values if values.get("emulate_as") is None else {**values, "emulate": True}

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.realtime and not self.emulate:
            raise ValueError("realtime is for emulated devices; real ones always run in real time")
        if self.record and self.record.exists():
            raise ValueError(f"{self.record} exists; remove it, or record to another file")
        return self


TELL_EVERY = 1.0  # s


class SupervisedWorld(World):
    options_type: ClassVar[type[RobotOptions]] = RobotOptions
    keywords = tuple(RobotOptions.model_fields)
    best_batch = 1
    recorder_name: ClassVar[str]
    """The game's recorder, as `module:name`, since it needs an extra."""
    plan: ClassVar[Plan]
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
        self._rehearsing = options.emulate_as is not None
        self._true_rig: Any = true_rig(task.rig, options.emulate_as) if self._rehearsing else task.rig
        """That of the robot which is emulated, if one is."""
        self._motors_off = options.dry_run and not self.moves_in_dry_run
        self.emulation: Any = None
        self._recorder: Any = None
        self._unrecorded: Any = None
        self._finished = False
        if options.record:
            with needs_extra("record"):
                recorder = resolve_name(self.recorder_name)
            recorder.prepare()
        self._prepare()
        self.limits = self._find_limits().capped(options.speed_cap or inf)
        self.conditions = self._conditions()
        rig = task.rig
        clock = options.clock or WallClock()
        with ExitStack() as exits:
            if options.emulate:
                self.emulation = exits.enter_context(closing(self._emulate()))
                rig = self.emulation.rig
                clock = self.emulation.clock
            operator = options.operator or self._choose_operator(clock)
            exits.callback(operator.close)
            for reason in self.limits.reasons:
                operator.announce(reason)
            exits.callback(self._end_recording)
            self.robot = exits.enter_context(closing(self._connect(rig, clock, operator)))
            self.robot.supervisor.tell = options.tell
            if options.record:
                about = {"emulated": options.emulate, "dry_run": options.dry_run, "unmeasured": sorted(self.unmeasured)}
                about["conditions"] = self.conditions
                about |= options.model_dump(include={"frames"})
                self._recorder = recorder(options.record, task, self.robot, about)
            self._exits = exits.pop_all()
        atexit.register(self.close)

    @abstractmethod
    def _prepare(self) -> None:
        """Check, allocate and compile, before any device is connected."""

    @abstractmethod
    def _emulate(self) -> Any:
        """An emulation of `_true_rig`. It has a `clock`, and a `rig` that is the task's with the emulators' ports."""

    @abstractmethod
    def _connect(self, rig: Any, clock: Clock, operator: Operator) -> Any:
        """A robot, with a `clock` and a `supervisor`."""

    @abstractmethod
    def _found(self) -> Any:
        """What perception made of the last step, for the recording."""

    def _true_task(self) -> Any:
        """For an emulation that takes its robot from a task. It plays the same scenarios."""
        if not self._rehearsing:
            return self._task
        task = type(self._task)(1, dict(self._task.options) | {"rig": self._true_rig})
        task.scenarios = self._task.scenarios
        return task

    def _find_limits(self) -> Limits:
        if self._options.emulate and not self._rehearsing:
            return UNRESTRICTED
        results = Results(self._task.rig, self._true_rig if self._rehearsing else None)
        if not self._motors_off:
            results.require(self.plan.checks(self._task.rig))
        return self.plan.limits(self._task.rig, results)

    def _conditions(self) -> dict[str, Any]:
        """What a result must state, since a score under other conditions does not compare."""
        options = self._options
        flags = {"emulate": options.emulate, "rehearsal": self._rehearsing, "dry_run": options.dry_run}
        conditions: dict[str, Any] = {name: True for name, on in flags.items() if on}
        if self.limits.speed < inf:
            conditions["speed_cap"] = self.limits.speed
        return conditions

    def _choose_operator(self, clock: Clock) -> Operator:
        options = self._options
        if self._motors_off:
            return Nobody()
        if not options.emulate:
            return Keyboard(clock)
        if options.realtime and (has_terminal() or self._task.rig.safety.hold_to_run):
            return Keyboard(clock)
        if options.realtime and options.tell:
            options.tell("There is no terminal, so no key stops the emulated robot.")
        return ScriptedOperator() if self._rehearsing else Nobody()

    def _should_tell(self) -> bool:
        return not self._steps % round(TELL_EVERY / self._task.control_period)

    def _count_step(self) -> None:
        """After a slow step the next is shorter, but never under half: lost time is not made up in a rush."""
        period = self._task.control_period
        self._steps, self._due = self._steps + 1, max(self._due + period, self.robot.clock.now() + period / 2)

    def _record(self, command: Any) -> None:
        """What was last sensed is written only once the answer to it is on its way."""
        raw = self._unrecorded
        self._unrecorded = None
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
