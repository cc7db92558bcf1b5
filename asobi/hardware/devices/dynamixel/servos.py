"""The servos on one bus, as joints.

A tick's goals as group writes.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel.bus import UNHEARD, Bus
from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.setup import fetch, find, set_up
from asobi.hardware.devices.dynamixel.tables import Register, Reply, Table, Table1
from asobi.hardware.devices.interface import Fault, JointGoal, JointState
from asobi.hardware.devices.link import patience
from asobi.rigs.parts import Servo, ServoBus


def command(bus: Bus, table: Table, goals: Mapping[ServoJoint, JointGoal]) -> None:
    """One packet while no cap or switch changes, and one to make all limp. A switch or a cap costs one more."""
    caps = {joint: joint.cap_for(goal.max_torque) for joint, goal in goals.items()}
    # In 1.0 firmware the cap goes with the goal, and a goal turns the torque on. So a joint that is going limp
    # gets one last goal, with a cap of 0, and is switched off after it.
    last = {joint for joint, cap in caps.items() if table is Table1 and joint.output_cap and not cap}
    driven = {joint: cap for joint, cap in caps.items() if cap or joint in last}
    data = {joint.id: joint.goal_for(goals[joint].angle, cap) for joint, cap in driven.items()}
    switched = [joint for joint, cap in caps.items() if joint.torque_on != bool(cap) or joint in last or not driven]

    if table is not Table1:
        write_each(bus, table.output_cap, {joint: cap for joint, cap in driven.items() if cap != joint.output_cap})
    bus.write_group(table.goal, data)
    write_each(bus, table.torque_enable, {joint: bool(caps[joint]) for joint in switched})
    for joint, cap in caps.items():
        joint.torque_on, joint.output_cap = bool(cap), driven.get(joint, joint.output_cap)


def write_each(bus: Bus, register: Register, values: Mapping[ServoJoint, int]) -> None:
    bus.write_group(register, {joint.id: register.encode(value) for joint, value in values.items()})


_CLOSING_TRIES = 3


class Servos:
    """`period` is the seconds between reads, and `max_speed` is in rad/s. A fault stands until the next `enable`."""

    released = False
    """Whether `close` heard from every servo that its torque is off."""
    heard = False
    """Whether the last read had a reply from every servo."""
    kept_power = False
    """Whether `enable` found that no servo had restarted, and so lost count of its turns, since the one before."""
    _watches_supply = False  # whether the first servo reports its voltage, which all on one bus share

    def __init__(
        self,
        name: str,
        bus: ServoBus,
        servos: Mapping[str, Servo],
        period: float,
        clock: Clock,
        *,
        max_speed: float = 3.0,
        multi_turn: bool = False,
    ) -> None:
        if len({servo.id for servo in servos.values()}) < len(servos):
            raise Fault(name, f"ids must differ: {', '.join(f'{role} is {each.id}' for role, each in servos.items())}")
        self._name = name
        self._period = period
        self._clock = clock
        self._max_speed = max_speed
        self._enabled = self._closed = self._set_up = False
        self._fault: Fault | None = None
        self._bus = Bus(name, bus, clock)
        try:
            self._reports = self._connect()
            self._joints = find(name, self._bus, bus, servos, multi_turn)
            if self._watches_supply:
                self._joints[0].report_voltage()
            self._reports |= {joint.id: joint.report for joint in self._joints}
            self._by_table: dict[Table, list[ServoJoint]] = {}
            for joint in self._joints:
                self._by_table.setdefault(joint.model.table, []).append(joint)
            self._check_period(bus.baud)
            self._start_afresh()
        except BaseException:
            self._bus.close()
            raise
        self.description = f"{'; '.join(map(_describe, self._joints))}; protocol {bus.protocol} at {bus.baud} baud"

    def enable(self) -> None:
        self.stop()
        was_set_up = self._set_up
        self._set_up = False
        kept_power = self._prepare(was_set_up)
        self._start_afresh()
        self.kept_power = kept_power
        self._enabled = True
        self._set_up = True
        self._fault = None

    def read(self) -> Sequence[JointState]:
        if self._fault:
            raise self._fault
        try:
            asked = self._clock.now()
            reports = self._bus.read_group(self._reports)
            self.heard = len(reports) == len(self._reports)
            self._take_all(reports, asked, self._clock.now())
        except Fault as fault:
            self._fault = fault
            raise
        return [joint.state for joint in self._joints]

    def write(self, goals: Sequence[JointGoal]) -> None:
        if self._fault:
            raise self._fault
        wanted = dict(zip(self._joints, goals, strict=True))
        for joint, goal in wanted.items():
            if math.isnan(goal.angle) or math.isnan(goal.max_torque):
                raise joint.fault("was given a goal that is not a number")
        if self._enabled:
            for table, joints in self._by_table.items():
                command(self._bus, table, {joint: wanted[joint] for joint in joints})

    def stop(self) -> None:
        self._enabled = False
        with suppress(Fault):
            for _ in range(self._stop_repeats()):
                for table, joints in self._by_table.items():
                    write_each(self._bus, table.torque_enable, dict.fromkeys(joints, 0))
            write_each(self._bus, Table1.output_cap, dict.fromkeys(self._by_table.get(Table1, []), 0))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            for _ in range(_CLOSING_TRIES):
                self.stop()
                with suppress(Fault):
                    self.released = self._all_limp()
                if self.released:
                    break
        finally:
            self._disconnect()

    def _connect(self) -> dict[int, Register]:
        """Reach whatever else is on the bus, and return what each group read asks of it, before the servos."""
        return {}

    def _disconnect(self) -> None:
        self._bus.close()

    def _prepare(self, was_set_up: bool) -> bool:
        """Set the servos up, and return whether they all still were."""
        watchdog = patience(self._period) + self._period
        lit = [set_up(self._bus, joint, self._max_speed, watchdog) for joint in self._joints]
        return was_set_up and all(lit)

    def _stop_repeats(self) -> int:
        """An exchange that was cut off can swallow what follows it, but for no longer than it would have lasted."""
        return 2 + int(self._tick_time() / self._bus.write_time(Table1.torque_enable, len(self._joints)))

    def _take_all(self, reports: Mapping[int, Reply], asked: float, answered: float) -> None:
        for joint in self._joints:
            if doubt := self._take(joint, reports.get(joint.id), asked, answered):
                joint.misses += 1
                if joint.misses > 1 and answered - joint.stamp.asked > patience(self._period):
                    raise joint.fault(doubt)

    def _take(self, joint: ServoJoint, report: Reply | None, asked: float, answered: float) -> str | None:
        """Believe a report, or say why not."""
        if report is None:
            return UNHEARD
        joint.check_alarms(report)
        if report.error:
            return f"answers with the error byte {report.error:#04x}"
        if self._enabled or (self._set_up and joint.multi_turn):  # a limp servo has turns to lose too
            joint.check_set_up(report)
        stamp = joint.stamp_of(report, asked, answered)
        if doubt := joint.doubt_time(stamp):
            return doubt
        if not joint.note_switches(report) and self._enabled:
            return "does not follow its commands"
        joint.believe(report, stamp)
        return None

    def _start_afresh(self) -> None:
        for joint in self._joints:
            asked = self._clock.now()
            report = fetch(self._bus, joint, joint.report)
            joint.check_alarms(report)
            joint.note_switches(report)
            joint.believe(report, joint.stamp_of(report, asked, self._clock.now()))

    def _all_limp(self) -> bool:
        switches = {joint.id: joint.model.table.torque_enable for joint in self._joints}
        replies = self._bus.read_group(switches)
        return all(id in replies and not replies[id].unsigned(switch) for id, switch in switches.items())

    def _tick_time(self) -> float:
        writes = (self._bus.write_time(table.goal, len(joints)) for table, joints in self._by_table.items())
        return self._bus.read_time(self._reports.values()) + sum(writes)

    def _check_period(self, baud: int) -> None:
        if (needed := self._tick_time()) > self._period:
            raise Fault(
                self._name,
                f"at {baud} baud a read and a write take {needed * 1000:.1f} ms, but they are due every "
                f"{self._period * 1000:g} ms; set the servos and the rig to a higher baud",
            )


def _describe(joint: ServoJoint) -> str:
    lacks = ", no watchdog" * (not joint.has_watchdog) + ", too old to tell when frozen" * (not joint.has_tick)
    return f"{joint.label}: {joint.model.name}, firmware {joint.firmware}{lacks}"
