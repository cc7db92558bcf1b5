"""Finds the rig's servos on the bus, and configures them for position control."""

import math
from collections.abc import Mapping

from asobi.hardware.devices.dynamixel.bus import ALL_IDS, Bus
from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.opencr import OPENCR_ID
from asobi.hardware.devices.dynamixel.tables import (
    MODEL_NUMBER,
    MODELS,
    STEPS_PER_TURN,
    ControlTable1,
    ControlTable2,
    Register,
    StatusPacket,
)
from asobi.hardware.devices.interface import Fault
from asobi.rigs.parts import Servo, ServoBus

_ATTEMPTS = 3  # at a ping or a write
_NO_SPEED_CAP = 0
_REVERSED_OR_SLAVE = 0b11  # the bits of Drive Mode
_EEPROM_WRITE_TIME = 0.02  # s allowed for a write to be stored; assumed


def find_servos(name: str, bus: Bus, rig: ServoBus, servos: Mapping[str, Servo], multi_turn: bool) -> list[ServoJoint]:
    """Check that each of `servos` answers and is the model that the rig names. Nothing is written."""
    joints = []
    for role, servo in servos.items():
        label = f"{role} (id {servo.id})"
        answers_ping = any(servo.id in bus.ping([servo.id]) for _ in range(_ATTEMPTS))
        # In protocol 1.0, the answer to a ping during a voltage alarm looks just like its echo. So the read decides.
        reply = bus.read(servo.id, MODEL_NUMBER)
        if reply is None and answers_ping:
            raise Fault(name, f"{label} answers pings but not reads; set its Status Return Level to 2")
        if reply is None:
            raise Fault(name, f"{label} does not answer; {_scan_and_describe(bus, rig, servos)}")
        number = reply.unsigned(MODEL_NUMBER)
        model = MODELS.get(number)
        if model is None or model.name != servo.model:
            found = f"an {model.name}" if model else f"model number {number}"
            raise Fault(name, f"{label} is {found}, but the rig says {servo.model}")
        eeprom = bus.read(servo.id, model.table.eeprom_span)
        if eeprom is None:
            raise Fault(name, f"{label} has stopped answering")
        # Its angles would pass every check, and would turn the other way once its Drive Mode had been cleared.
        has_drive_mode = model.table is ControlTable2 or model.name == "MX-106"
        if has_drive_mode and eeprom.unsigned(model.table.drive_mode) & _REVERSED_OR_SLAVE:
            raise Fault(name, f"{label} is reversed or a slave; set its Drive Mode to 0, and use the rig's sign")
        joints.append(ServoJoint(name, label, servo, model, eeprom, multi_turn))
    return joints


def read_or_fault(bus: Bus, joint: ServoJoint, span: Register) -> StatusPacket:
    """Read one servo's registers. Raise `Fault` if it does not answer."""
    reply = bus.read(joint.id, span)
    if reply is None:
        raise joint.fault("has stopped answering")
    return reply


def configure_servo(bus: Bus, joint: ServoJoint, max_speed: float, watchdog_timeout: float) -> bool:
    """Make a servo ready for goals, but leave it limp. `max_speed` is in rad/s, and `watchdog_timeout` in seconds.

    The servo's LED is lit as a marker, since a restart turns it off. Return whether the LED was already lit.
    """
    table = joint.model.table
    was_lit = not _ensure(bus, joint, table.led, 1)  # first, so that a restart during the rest leaves it off
    _ensure(bus, joint, table.torque_enable, 0)
    for register, value in _eeprom_settings(joint, read_or_fault(bus, joint, table.eeprom_span)).items():
        _ensure(bus, joint, register, value, _EEPROM_WRITE_TIME)
    joint.eeprom = read_or_fault(bus, joint, table.eeprom_span)
    joint.speed_cap = _speed_cap(joint, max_speed)
    # The RAM comes after the EEPROM, because a change of Operating Mode resets it.
    for register, value in _ram_settings(bus, joint, watchdog_timeout):
        _ensure(bus, joint, register, value)
    return was_lit


def _eeprom_settings(joint: ServoJoint, present: StatusPacket) -> dict[Register, int]:
    """Return what the EEPROM must hold. The user's output limit is kept, and so are single-turn position limits."""
    if joint.model.table is ControlTable2:
        mode = ControlTable2.EXTENDED_POSITION_MODE if joint.multi_turn else ControlTable2.POSITION_MODE
        return {ControlTable2.operating_mode: mode, ControlTable2.drive_mode: 0, ControlTable2.return_delay_time: 0}
    table = ControlTable1
    settings = {table.return_delay_time: 0}
    if joint.multi_turn:
        settings |= {table.max_position: STEPS_PER_TURN - 1, table.min_position: STEPS_PER_TURN - 1}
        settings |= {table.multi_turn_offset: 0, table.resolution_divider: 1}
    elif present.unsigned(table.min_position) >= present.unsigned(table.max_position):  # wheel or multi-turn mode
        settings |= {table.min_position: 0, table.max_position: STEPS_PER_TURN - 1}
    return settings


def _speed_cap(joint: ServoJoint, max_speed: float) -> int:
    """Convert `max_speed`, in rad/s, to a value of the register `speed_cap`."""
    if max_speed == math.inf:
        return _NO_SPEED_CAP
    table = joint.model.table
    highest = (
        joint.eeprom.unsigned(ControlTable2.velocity_limit) if table is ControlTable2 else ControlTable1.MAX_SPEED_CAP
    )
    return max(int(min(max_speed / table.SPEED_UNIT, highest)), 1)


def _ram_settings(bus: Bus, joint: ServoJoint, watchdog_timeout: float) -> list[tuple[Register, int]]:
    """Return what to write to the RAM, in order."""
    table = joint.model.table
    settings = []
    if joint.has_watchdog:  # a tripped watchdog refuses goals, so it is cleared first
        settings += [(ControlTable2.bus_watchdog, 0)]
    settings += [(table.output_cap, 0), (table.speed_cap, joint.speed_cap), (table.acceleration_cap, 0)]
    settings += [(table.p_gain, joint.model.p_gain), (table.i_gain, 0), (table.d_gain, 0)]
    if joint.model.name in ("MX-64", "MX-106"):
        settings += [(ControlTable1.torque_control_mode, 0)]
    if table is ControlTable2:  # in 1.0 firmware a goal turns the torque on, so its first goal waits for `write`
        position = read_or_fault(bus, joint, table.present_position).signed(table.present_position)
        settings += [(table.goal_position, joint.nearest_valid_goal(position))]
    if joint.has_watchdog:
        watchdog = min(math.ceil(watchdog_timeout / ControlTable2.WATCHDOG_UNIT), ControlTable2.MAX_WATCHDOG)
        settings += [(ControlTable2.bus_watchdog, watchdog)]
    return [*settings, (table.torque_enable, 0)]


def _ensure(bus: Bus, joint: ServoJoint, register: Register, value: int, pause: float = 0.0) -> bool:
    """Write `value` if the register holds another, and wait `pause` seconds. Return whether anything was written.

    The value is read back, which works whether or not the servo acknowledges writes.
    """
    writes = 0
    data = register.encode(value)  # bytes are compared, since some registers are signed
    while read_or_fault(bus, joint, register).data != data:
        if writes == _ATTEMPTS:
            raise joint.fault(f"refuses the value {value} at address {register.address}; cycle its power")
        bus.write_group(register, {joint.id: data})
        bus.drain(pause)
        writes += 1
    return writes > 0


def _scan_and_describe(bus: Bus, rig: ServoBus, servos: Mapping[str, Servo]) -> str:
    """Ping every id, and return the rest of a message that starts "X does not answer; "."""
    found = sorted(bus.ping(ALL_IDS) - {OPENCR_ID})
    if not found:
        return (
            f"nor does any servo at {rig.baud} baud in protocol {rig.protocol}. "
            "Check the power, the baud (a new servo is at 57600) and the protocol"
        )
    message = f"the ids that do are {', '.join(map(str, found))}"
    expected = {servo.id for servo in servos.values()}
    unexpected = [str(id) for id in found if id not in expected]
    if unexpected:
        message += f"; the rig does not name {', '.join(unexpected)}"
    return message
