"""The three interfaces of a robot. They are provisional, and `examples/new_game.py` implements them for a small cart.

- A `Robot` is a robot whose devices are connected and under the supervisor.
- An `Emulation` runs emulators in place of those devices. The drivers cannot tell the difference.
- A `RobotType` is what a game's manifest names. It knows how to connect, emulate, commission and calibrate any robot of
  that game, and so it serves `asobi rig`, `asobi replay` and the game's `SupervisedWorld`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, cast

from typing_extensions import TypeVar

from asobi.core.errors import AsobiError, needs_extra, unknown_name_error
from asobi.core.options import Keywords
from asobi.core.records import Rows
from asobi.core.registry import games_with_rigs, qualified_name
from asobi.hardware.clock import Clock, SteppedClock, WallClock
from asobi.hardware.commissioning.checks import CheckContext, Plan, Results, commission
from asobi.hardware.commissioning.inspection import Connectors, Describer, Finding, try_devices
from asobi.hardware.commissioning.scripted_operator import Script, ScriptedOperator
from asobi.hardware.commissioning.settings import Addresses, RigT, RobotRig, require_addresses, with_addresses
from asobi.hardware.safety.operators import AutoOperator, KeyboardOperator, Operator, Technician
from asobi.hardware.safety.subsystem import Subsystem
from asobi.hardware.safety.supervisor import Supervisor
from asobi.rigs.file import Rig, read_rig

if TYPE_CHECKING:  # these need the extra `record`
    from asobi.hardware.recording.recorder import RobotRecorder
    from asobi.hardware.recording.replay import Replayer

Calibration = tuple[dict[str, float], dict[str, dict[str, Any]]]
"""What a calibration measured, and the rig's settings that follow from it, by section."""


class Closable(Protocol):
    def close(self) -> None: ...


ClosableT = TypeVar("ClosableT", bound=Closable)


class Robot(ABC):
    """A robot whose devices are connected and under the supervisor. It is at rest until `supervisor.start`.

    A subclass defines `_connect`. Whatever that method uses must be set before this constructor is called.
    """

    def __init__(self, rig: RobotRig, clock: Clock, operator: Operator, *, dry_run: bool = False) -> None:
        self.clock = clock
        self.started = clock.now()
        """The time on the clock from which the times of an episode are counted."""
        with ExitStack() as exits:
            subsystems = self._connect(exits)
            hold_to_run = rig.safety.hold_to_run
            self.supervisor = Supervisor(subsystems, clock, operator, hold_to_run=hold_to_run, dry_run=dry_run)
            exits.callback(self.supervisor.close)
            self._exits = exits.pop_all()

    @abstractmethod
    def _connect(self, exits: ExitStack) -> Mapping[str, Subsystem]:
        """Connect the devices, have `exits` close them, and return the subsystems by name."""

    def close(self) -> None:
        """Stop the robot, and disconnect its devices."""
        self._exits.close()


class Emulation(ABC, Generic[RigT]):
    """Emulators for a robot's devices, and the simulated body that they drive and read.

    A subclass defines `_start` and `advance`. Whatever `_start` uses must be set before this constructor is called.

    Args:
        true_rig: The rig of the robot that is emulated.
        realtime: Whether to follow the real clock. Otherwise time passes only while the caller sleeps on `clock`.
        believed: The rig that the drivers are given, if it is not the true one.
    """

    poll_period: ClassVar[float] = 0.002
    """The seconds between updates in real time."""

    def __init__(self, true_rig: RigT, *, realtime: bool = False, believed: RigT | None = None) -> None:
        self.true_rig = true_rig
        self.clock: Clock = WallClock() if realtime else SteppedClock(self.advance)
        self._lock = RLock()
        """Hold this to read or change the body, since in real time another thread advances it."""
        with ExitStack() as exits:
            addresses = self._start(exits)
            self.rig = with_addresses(believed or true_rig, addresses)
            """The rig to connect with: the believed one, with the emulators' addresses."""
            if realtime:
                self._start_threads(exits)
            self._exits = exits.pop_all()

    @abstractmethod
    def _start(self, exits: ExitStack) -> Addresses:
        """Make the body and the emulators, have `exits` close them, and return the emulators' addresses."""

    @abstractmethod
    def advance(self, now: float) -> None:
        """Bring the body and the emulators up to the time `now` on `clock`."""

    def close(self) -> None:
        """Stop the emulators."""
        self._exits.close()

    def _start_threads(self, exits: ExitStack) -> None:
        exits.callback(self.clock.every(self.poll_period, self._catch_up))

    def _catch_up(self) -> None:
        """Make one update in real time."""
        with self._lock:
            self.advance(self.clock.now())


EmulationT = TypeVar("EmulationT", bound=Emulation, default=Any)
TaskT = TypeVar("TaskT", default=Any)


class RigSession(ExitStack, Generic[RigT, EmulationT]):
    """A real or an emulated robot outside any game, for the `asobi rig` commands. Use it in a `with` statement."""

    def __init__(self, rig: RigT, emulation: EmulationT | None) -> None:
        """`emulation` is `None` for a real robot. Otherwise the session closes it."""
        super().__init__()
        self.emulation = emulation
        self.rig: RigT = self.close_at_exit(emulation).rig if emulation else rig
        """The rig to connect with."""
        self.clock = emulation.clock if emulation else WallClock()

    def close_at_exit(self, resource: ClosableT) -> ClosableT:
        """Have the session close `resource`, and return it."""
        return self.enter_context(closing(resource))

    def operator(self) -> Operator:
        """The person at the keyboard, or for an emulated robot an operator that confirms everything."""
        return AutoOperator() if self.emulation else self.close_at_exit(KeyboardOperator(self.clock))

    def technician(self, script: Callable[[EmulationT], Script]) -> Technician:
        """The person at the keyboard, or for an emulated robot an operator that follows its `script`."""
        if self.emulation:
            return ScriptedOperator(script(self.emulation))
        return self.close_at_exit(KeyboardOperator(self.clock))


class RobotType(ABC, Generic[RigT, EmulationT, TaskT]):
    """The robots of one game. It is made with no arguments, and its parameters are their rig, emulation and task.

    A subclass must set `plan`, and define `connectors` and `emulate`. The rest has defaults. In every method,
    `true_rig` is the rig of the robot to emulate, or `None` for the real robot.
    """

    plan: Plan[RigT]
    """The commissioning checks, and the limits that follow from their results."""
    recorder: ClassVar[str | None] = None
    """Optional, for `deploy --record`: the `module:name` of a `RobotRecorder`. It is a name, as it needs an extra."""
    replayer: ClassVar[str | None] = None
    """Optional, for `asobi replay`: the `module:name` of a `Replayer`."""

    # What a subclass defines.

    @abstractmethod
    def connectors(self, rig: RigT, clock: Clock, emulation: EmulationT | None) -> Connectors:
        """A function that connects each device. `emulation` is for devices, such as cameras, that have no port."""

    @abstractmethod
    def emulate(self, true_rig: RigT, believed: RigT, task: TaskT | None = None, realtime: bool = False) -> EmulationT:
        """Start an `Emulation`. `task` is the one that will be played, or `None` for the `asobi rig` commands."""

    def required_devices(self, rig: RigT) -> Collection[str]:
        """Optional: the devices whose addresses a real robot's rig must give. By default, all of them."""
        return self.connectors(rig, WallClock(), None).keys()

    def describers(self, rig: RigT) -> Mapping[str, Describer]:
        """Optional: by the name of the device, what `asobi rig check` says about its reading."""
        return {}

    def operator_script(self, emulation: EmulationT) -> Script:
        """Optional: what the operator of a rehearsal does and answers. The keys of `STOP_KEY` need no script."""
        return {}

    def calibrations(self) -> Mapping[str, Callable[[RigT, bool], Calibration]]:
        """Optional: the parts for `asobi rig calibrate`. Each function takes the rig, and whether to emulate it."""
        return {}

    def check_drivable(self, rig: RigT) -> None:
        """Optional: raise `AsobiError` if the rig describes a robot that can only be simulated."""

    def prepare(self, rig: RigT, *, will_move: bool) -> None:
        """Optional: check the rig's files and compile kernels, before a `rig` command connects any device."""

    def check_deployment(self, options: Mapping[str, object], episodes: int) -> None:
        """Optional: raise `AsobiError` if the world's `options` do not allow `asobi deploy` so many episodes."""

    def inspect(self, rig: RigT, clock: Clock, emulation: EmulationT | None = None) -> Iterator[Finding]:
        """Test each device, with nothing moving. Commissioning starts with this too."""
        return try_devices(rig, self.connectors(rig, clock, emulation), self.describers(rig), clock)

    def inspect_all(self, session: RigSession[RigT, EmulationT]) -> list[Finding]:
        """What `asobi rig check` reports. Override this to set up the emulation, or to test optional devices too."""
        return list(self.inspect(session.rig, session.clock, session.emulation))

    # What the commands call.

    def check_devices(self, rig: RigT, true_rig: RigT | None) -> list[Finding]:
        """Run `asobi rig check`."""
        self.check_drivable(rig)
        self.prepare(rig, will_move=False)
        with self.open_session(rig, true_rig) as session:
            return self.inspect_all(session)

    def commission(
        self, rig: RigT, true_rig: RigT | None, path: Path | None, *, closed_field: bool | None, again: bool
    ) -> Iterator[Finding]:
        """Run `asobi rig commission`, and store the results in the file at `path`. See `checks.commission`."""
        self.check_drivable(rig)
        open_context = partial(self.open_check_context, rig, true_rig)
        return commission(self.plan, Results(rig, true_rig, path), open_context, closed_field=closed_field, again=again)

    def calibrate(self, rig: RigT, part: str | None, emulate: bool) -> Calibration:
        """Run `asobi rig calibrate`. Raises `AsobiError`, with the robot's parts, unless `part` is one of them."""
        self.check_drivable(rig)
        calibrations = self.calibrations()
        if not calibrations:
            raise AsobiError(f"a {rig.game} robot has nothing to calibrate")
        if part is None:
            raise AsobiError(f"name the part to calibrate. Choose from: {', '.join(calibrations)}")
        if part not in calibrations:
            raise unknown_name_error("part", part, calibrations)
        return calibrations[part](rig, emulate)

    def open_session(self, rig: RigT, true_rig: RigT | None) -> RigSession[RigT, EmulationT]:
        """Start the emulation, if there is to be one. No device is connected yet."""
        return RigSession(rig, self.emulate(true_rig, rig) if true_rig else None)

    @contextmanager
    def open_check_context(self, rig: RigT, true_rig: RigT | None) -> Iterator[CheckContext[RigT]]:
        """Set up the robot and its operator for commissioning checks."""
        if not true_rig:
            self.require_addresses(rig)
        self.prepare(rig, will_move=True)
        with self.open_session(rig, true_rig) as session:
            operator = session.technician(self.operator_script)
            devices = self.connectors(session.rig, session.clock, session.emulation)
            inspect = partial(self.inspect, session.rig, session.clock, session.emulation)
            yield CheckContext(session.rig, devices, session.clock, operator, inspect)

    def require_addresses(self, rig: RigT) -> None:
        """Raise `AsobiError` unless the rig gives the address of each of the `required_devices`."""
        require_addresses(rig, *self.required_devices(rig))

    def read_true_rig(self, rig: RigT, emulate_as: Rig | Mapping[str, Any] | str | PathLike[str]) -> RigT:
        """The rig of the robot to emulate in place of `rig`'s, from a `Rig`, its settings or its file."""
        if isinstance(emulate_as, Mapping):
            return type(rig).check(emulate_as, "setting")
        other = emulate_as if isinstance(emulate_as, Rig) else read_rig(emulate_as)
        if other.game != rig.game:
            raise AsobiError(f"the rig to emulate is of a {other.game} robot, and this one is for {rig.game}")
        return cast(RigT, other)

    def load_recorder(self) -> "type[RobotRecorder]":
        """Import the `recorder`. Raises `AsobiError` if there is none."""
        if self.recorder is None:
            raise AsobiError(f"this robot cannot be recorded, since {type(self).__name__} names no recorder")
        with needs_extra("record"):
            recorder_type: type[RobotRecorder] = resolve_name(self.recorder)
        return recorder_type

    def load_replayer(self) -> "type[Replayer]":
        """Import the `replayer`. Raises `AsobiError` if there is none."""
        if self.replayer is None:
            raise AsobiError(f"this robot's recordings cannot be replayed, since {type(self).__name__} has no replayer")
        with needs_extra("record"):
            replayer_type: type[Replayer] = resolve_name(self.replayer)
        return replayer_type


class _TaskWithScenarios(Protocol):
    scenarios: Rows[Any]

    def __init__(self, size: int, options: Mapping[str, Any]) -> None: ...
    @property
    def rig(self) -> Rig: ...
    @property
    def options(self) -> Keywords: ...


_TaskWithScenariosT = TypeVar("_TaskWithScenariosT", bound=_TaskWithScenarios)


def task_with_rig(task: _TaskWithScenariosT, rig: Rig) -> _TaskWithScenariosT:
    """A task that plays the same scenarios as `task` with `rig`, for an emulation that takes its robot from a task."""
    if rig is task.rig:
        return task
    other = type(task)(1, dict(task.options) | {"rig": rig})
    other.scenarios = task.scenarios
    return other


def load_robot_type(game: str) -> RobotType:
    """The `RobotType` that a game's manifest names. Raises `AsobiError` if it names none."""
    manifest = games_with_rigs().get(game)
    if manifest is None or manifest.robot is None:
        raise AsobiError(f"the game {game} has no robot; its Game needs both a rig and a robot")
    robot_type: RobotType = resolve_name(qualified_name(manifest.robot))()
    return robot_type
