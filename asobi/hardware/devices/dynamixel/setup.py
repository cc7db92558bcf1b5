"""Finding the rig's servos on the bus, and setting them up for position control."""

import math
from collections.abc import Mapping

from asobi.hardware.devices.dynamixel import opencr
from asobi.hardware.devices.dynamixel.bus import IDS, Bus
from asobi.hardware.devices.dynamixel.joint import ServoJoint
from asobi.hardware.devices.dynamixel.tables import MODEL_NUMBER, MODELS, TURN, Register, Reply, Table1, Table2
from asobi.hardware.devices.interface import Fault
from asobi.rigs.parts import Servo, ServoBus

_TRIES = 3
_NO_CAP = 0
_EEPROM_TIME = 0.02  # s allowed for a write to be stored; assumed


def find(name: str, bus: Bus, line: ServoBus, servos: Mapping[str, Servo], multi_turn: bool) -> list[ServoJoint]:
    """Check each servo against the rig. Nothing is written."""
    joints = []
    for role, servo in servos.items():
        label = f"{role} (id {servo.id})"
        pinged = any(servo.id in bus.ping([servo.id]) for _ in range(_TRIES))
        # In 1.0 the answer to a ping during a voltage alarm looks just like the ping's echo, so the read decides.
        reply = bus.read(servo.id, MODEL_NUMBER)
        if reply is None and pinged:
            raise Fault(name, f"{label} answers pings but not reads; set its Status Return Level to 2")
        if reply is None:
            raise Fault(name, f"{label} does not answer; {_who_does(bus, line, {one.id for one in servos.values()})}")
        number = reply.unsigned(MODEL_NUMBER)
        model = MODELS.get(number)
        if model is None or model.name != servo.model:
            found = f"an {model.name}" if model else f"model number {number}"
            raise Fault(name, f"{label} is {found}, but the rig says {servo.model}")
        eeprom = bus.read(servo.id, model.table.eeprom)
        if eeprom is None:
            raise Fault(name, f"{label} has stopped answering")
        joints.append(ServoJoint(name, label, servo, model, eeprom, multi_turn))
    return joints


def fetch(bus: Bus, joint: ServoJoint, span: Register) -> Reply:
    reply = bus.read(joint.id, span)
    if reply is None:
        raise joint.fault("has stopped answering")
    return reply


def set_up(bus: Bus, joint: ServoJoint, max_speed: float, watchdog: float) -> bool:
    """Leave a limp servo limp, but ready for goals. `watchdog` is in seconds. Returns whether it was still set up."""
    table = joint.model.table
    was_lit = not _set(bus, joint, table.led, 1)  # first, so that a restart during the rest leaves it dark
    _set(bus, joint, table.torque_enable, 0)
    for register, value in _eeprom(joint, fetch(bus, joint, table.eeprom)).items():
        _set(bus, joint, register, value, _EEPROM_TIME)
    joint.eeprom = fetch(bus, joint, table.eeprom)

    fastest = joint.eeprom.unsigned(Table2.speed_limit) if table is Table2 else Table1.FASTEST
    joint.speed_cap = _NO_CAP if max_speed == math.inf else max(int(min(max_speed / table.SPEED_UNIT, fastest)), 1)
    # After the mode, because a change of mode resets these. The watchdog first, because once tripped it bars goals.
    ram = [(Table2.watchdog, 0)] if joint.has_watchdog else []
    ram += [(table.output_cap, 0), (table.speed_cap, joint.speed_cap), (table.acceleration_cap, 0)]
    ram += [(table.p_gain, joint.model.p_gain), (table.i_gain, 0), (table.d_gain, 0)]
    if joint.model.name == "MX-64":
        ram += [(Table1.torque_mode, 0)]
    if table is Table2:  # in 1.0 firmware a goal turns the torque on, so the first one waits for `write`
        ram += [(table.goal_position, joint.reachable(fetch(bus, joint, table.position).signed(table.position)))]
    if joint.has_watchdog:
        ram += [(Table2.watchdog, min(math.ceil(watchdog / Table2.WATCHDOG_UNIT), Table2.LONGEST_WATCHDOG))]
    for register, value in [*ram, (table.torque_enable, 0)]:
        _set(bus, joint, register, value)
    return was_lit


def _eeprom(joint: ServoJoint, present: Reply) -> dict[Register, int]:
    """What the EEPROM must hold. Its owner's limit on output stays, and within one turn those on position."""
    if joint.model.table is Table2:
        mode = Table2.MULTI_TURN_MODE if joint.multi_turn else Table2.POSITION_MODE
        return {Table2.operating_mode: mode, Table2.drive_mode: 0, Table2.return_delay: 0}
    wanted = {Table1.return_delay: 0}
    if joint.multi_turn:
        wanted |= {Table1.max_position: TURN - 1, Table1.min_position: TURN - 1}
        wanted |= {Table1.multi_turn_offset: 0, Table1.resolution_divider: 1}
    elif present.unsigned(Table1.min_position) >= present.unsigned(Table1.max_position):  # wheel or multi-turn mode
        wanted |= {Table1.min_position: 0, Table1.max_position: TURN - 1}
    return wanted


def _set(bus: Bus, joint: ServoJoint, register: Register, value: int, pause: float = 0.0) -> bool:
    """Write a value if it differs, and say so. Reading it back works whether or not the servo acknowledges writes."""
    writes = 0
    data = register.encode(value)  # bytes are compared, since some registers are signed
    while fetch(bus, joint, register).data != data:
        if writes == _TRIES:
            raise joint.fault(f"refuses the value {value} at address {register.address}; cycle its power")
        bus.write_group(register, {joint.id: data})
        bus.drain(pause)
        writes += 1
    return writes > 0


def _who_does(bus: Bus, line: ServoBus, named: set[int]) -> str:
    if found := sorted(set(bus.ping(IDS)) - {opencr.ID}):
        spare = ", ".join(str(number) for number in found if number not in named)
        return f"the ids that do are {', '.join(map(str, found))}" + f"; the rig does not name {spare}" * bool(spare)
    return (
        f"nor does any servo at {line.baud} baud in protocol {line.protocol}. "
        "Check the power, the baud (a new servo is at 57600) and the protocol"
    )
