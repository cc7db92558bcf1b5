"""Commissioning: the checks that a robot must pass before it plays, and what their stored results still prove.

A result holds the settings that it rests on. It counts only while the rig has the same ones. See docs/commissioning.md.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from asobi.core.errors import AsobiError
from asobi.core.options import Keywords
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors, Finding
from asobi.hardware.devices.interface import Fault
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Technician
from asobi.hardware.safety.supervisor import TICK
from asobi.rigs.file import PassedCheck, Rig, store_commissioning

KEY_TIME = 10.0  # s that the operator has to press a key
PRESS_STOP_KEY = "After Enter, press the space bar, as you would to stop the robot."
HOLD_RUN_KEY = "After Enter, hold down G."
LET_GO_OF_KEY = "Let go of G."
IS_IT_CLOSED = "Is the field closed, by a fence or by stewards, to all but players of the rig's heights?"

RigT = TypeVar("RigT", bound=Rig)


@dataclass(frozen=True)
class Station(Generic[RigT]):
    """The robot and its operator, as a check meets them. Each check connects the devices that it needs."""

    rig: RigT
    devices: Connectors
    clock: Clock
    operator: Technician
    inspect: Callable[[], Iterator[Finding]]
    """Tries each device, as `asobi rig check` does."""


class Check(NamedTuple):
    name: str
    rests_on: tuple[str, ...]
    """The dotted names of the settings, or of whole sections, whose change voids its result."""
    run: Callable[[Station[Any]], str]
    """Returns what it found. If the robot fails, it raises `AsobiError` with the setting to correct."""


class Results:
    """The stored results of a rig. With `emulated`, they are those of a rehearsal on the robot of that other rig.

    With a `path`, each change is written into that rig file at once.
    """

    def __init__(self, rig: Rig, emulated: Rig | None = None, path: Path | None = None) -> None:
        self.rig = rig
        self._path = path
        self._emulated = emulated
        self._rehearsed = emulated is not None
        self._passed = {one.name: one for one in rig.commissioning if one.rehearsed == self._rehearsed}

    @property
    def command(self) -> str:
        """The command that makes these results."""
        return "asobi rig commission RIG" + (" --emulate-as OTHER" if self._rehearsed else "")

    def doubt(self, check: Check) -> str:
        """Why the check must be run, or "" if its result stands."""
        if check.name not in self._passed:
            return "it has not been passed"
        changed = set(self._settings(check)) ^ set(self._passed[check.name].rests_on)
        if changed:
            return f"{min(changed).partition(' = ')[0]} has changed since it was passed"
        return ""

    def passed(self, check: Check) -> bool:
        return not self.doubt(check)

    def found(self, check: Check) -> str:
        return self._passed[check.name].found

    def require(self, checks: Sequence[Check]) -> None:
        """Raise `AsobiError` unless the result of every check stands."""
        lacking = [check for check in checks if self.doubt(check)]
        if lacking:
            first = lacking[0]
            raise AsobiError(
                f"the robot will not move, since it lacks {len(lacking)} of its {len(checks)} checks "
                f"({first.name}: {self.doubt(first)}); run: {self.command}"
            )

    def add(self, check: Check, found: str) -> None:
        self._passed[check.name] = PassedCheck(
            name=check.name,
            date=date.today().isoformat(),
            rehearsed=self._rehearsed,
            found=found,
            rests_on=self._settings(check),
        )
        self._store()

    def remove(self, check: Check) -> None:
        if self._passed.pop(check.name, None):
            self._store()

    def _store(self) -> None:
        """A rehearsal leaves the real robot's results as they are, and the reverse."""
        if self._path:
            others = [one for one in self.rig.commissioning if one.rehearsed != self._rehearsed]
            store_commissioning(self._path, [*others, *self._passed.values()])

    def _settings(self, check: Check) -> tuple[str, ...]:
        own = _settings_of(self.rig, check.rests_on)
        if self._emulated is None:
            return own
        differing = [line for line in _settings_of(self._emulated, check.rests_on) if line not in own]
        return (*own, *(f"the emulated robot's {line}" for line in differing))


def _settings_of(rig: Rig, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(line for name in names for line in _lines(name, reduce(getattr, name.split("."), rig)))


def _lines(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Keywords):
        for inner, own in value:
            yield from _lines(f"{name}.{inner}", own)
    elif isinstance(value, Path):  # by its contents, so that the rig's folder can be moved
        yield f"{name} = sha256:{hashlib.sha256(value.read_bytes()).hexdigest()[:16]}"
    else:
        yield f"{name} = {json.dumps(value)}".replace('"', "'")


class Plan(NamedTuple):
    """What one kind of robot must pass, and what it may then do."""

    checks: Callable[[Any], list[Check]]
    """Those of a rig, in the order in which they are safe to run."""
    limits: Callable[[Any, Results], Limits]
    closed_field: Check | None = None
    """The operator's declaration, if the robot has a field. It is optional, and lifts limits."""


def commission(
    plan: Plan,
    results: Results,
    open_station: Callable[[], AbstractContextManager[Station[Any]]],
    *,
    closed_field: bool | None = None,
    again: bool = False,
) -> Iterator[Finding]:
    """Run each check whose result does not stand, or with `again` every check, and tell what the robot may then do.

    It ends at the first failure, since a later check may move the robot on the strength of an earlier one.
    `closed_field` makes or withdraws that declaration. Without it, the operator is asked after any check has run.
    """
    declaration = plan.closed_field
    if closed_field is not None and not declaration:
        raise AsobiError(f"a {results.rig.game} robot has no field to declare open or closed")
    checks = plan.checks(results.rig)
    if declaration and (again or closed_field is False):
        results.remove(declaration)
    for check in checks if again else ():
        results.remove(check)
    outstanding = any(results.doubt(check) for check in checks)
    with ExitStack() as exits:
        station: Any = exits.enter_context(open_station()) if outstanding or closed_field else None
        if outstanding and (failures := [finding for finding in station.inspect() if not finding.ok]):
            yield from failures
            return
        for check in checks:
            finding = _run(check, station, results)
            yield finding
            if not finding.ok:
                return
        if declaration:
            if closed_field is None and outstanding and results.doubt(declaration):
                closed_field = station.operator.agrees(IS_IT_CLOSED)
            if closed_field or results.passed(declaration):
                yield _run(declaration, station, results)
    yield Finding("limits", True, " ".join(plan.limits(results.rig, results).reasons) or "only those of the rig")


def _run(check: Check, station: Station[Any], results: Results) -> Finding:
    if results.doubt(check):
        results.remove(check)  # or changing a setting back would revive a result that has since been disproved
        try:
            results.add(check, check.run(station))
        except AsobiError as error:
            return Finding(check.name, False, str(error).removeprefix(f"{check.name}: "))
    return Finding(check.name, True, results.found(check))


def wait_for(condition: Callable[[], bool], clock: Clock, seconds: float) -> bool:
    """Whether the condition comes true within so many seconds."""
    deadline = clock.now() + seconds
    while not condition():
        if clock.now() > deadline:
            return False
        clock.sleep(TICK)
    return True


def _check_keys(station: Station[Any]) -> str:
    operator = station.operator

    def stop_key_came() -> bool:
        try:
            operator.permits()
        except Fault:
            return True
        return False

    operator.confirm(PRESS_STOP_KEY)
    if not wait_for(stop_key_came, station.clock, KEY_TIME):
        raise AsobiError(f"no key came in {KEY_TIME:g} s; this terminal must have the keyboard's focus")
    if not station.rig.safety.hold_to_run:
        return "it is heard"
    operator.confirm(HOLD_RUN_KEY)
    if not wait_for(operator.permits, station.clock, KEY_TIME):
        raise AsobiError("G does not repeat while it is held; turn the keyboard's repeat on, at 10 a second or more")
    operator.announce(LET_GO_OF_KEY)
    if not wait_for(lambda: not operator.permits(), station.clock, KEY_TIME):
        raise AsobiError("G still repeats after it was let go")
    return "it is heard, and so is the hold-to-run key"


STOP_KEY = Check("stop key", ("safety.hold_to_run",), _check_keys)
