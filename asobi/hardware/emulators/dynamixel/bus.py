"""The emulator of a servo bus. It passes each instruction to the devices that it addresses, and times their replies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from asobi.hardware.emulators.dynamixel.packets import (
    BROADCAST_ID,
    Error,
    Instruction,
    InstructionError,
    Packet,
    Protocol1,
    Protocol2,
)
from asobi.hardware.emulators.dynamixel.servo import BusDevice, EmulatedServo, Firmware1, Firmware2
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.hardware.emulators.interface import Joint
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import Servo, ServoBus

_RETURN_DELAY_UNIT = 2e-6  # s
_CLEAR_PARAMETERS = bytes.fromhex("01 44 58 4C 22")  # with these, Clear resets the count of turns
# A device answers an instruction only if its Status Return Level is at least this.
_MIN_RETURN_LEVELS: dict[int, int] = {Instruction.PING: 0, Instruction.READ: 1}
_MIN_RETURN_LEVEL_OTHERWISE = 2
_GROUP_READS = (Instruction.SYNC_READ, Instruction.BULK_READ)
_GROUP_WRITES = (Instruction.SYNC_WRITE, Instruction.BULK_WRITE)


class ServoBusEmulator:
    """An `Emulator` of servos that have their factory settings, apart from their ids and the bus's protocol.

    Args:
        bus: The rig's settings of the bus.
        servos: Each servo's settings in the rig, with the simulated joint that it drives.
        seed: The seed of the noise in the readings.
    """

    def __init__(self, bus: ServoBus, servos: Sequence[tuple[Servo, Joint]], seed: int = 0) -> None:
        self.wire = Wire(bus.baud)
        self.port = self.wire.port
        self.packet_counts: Counter[int] = Counter()
        """The number of packets that have arrived, by instruction."""
        self.servos: dict[int, EmulatedServo] = {}
        """The servos by id. Faults are injected through them, and through `wire`."""
        self._framing = Protocol1() if bus.protocol == 1 else Protocol2()
        random = Random(seed)
        for servo, joint in servos:
            if "protocol" in MODELS[servo.model].registers:
                self.servos[servo.id] = Firmware2(servo, joint, random)
                self.servos[servo.id]["protocol"] = bus.protocol
            else:
                self.servos[servo.id] = Firmware1(servo, joint, random)
        self._devices: list[BusDevice] = list(self.servos.values())

    def advance(self, now: float) -> None:
        for end, data in self.wire.receive(now):
            for packet in self._framing.packets(data, end - len(data) * self.wire.byte_time, end):
                self.packet_counts[packet.instruction] += 1
                self._handle_packet(packet, end)
        for device in self._devices:
            device.advance(now)
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    def _handle_packet(self, packet: Packet, time: float) -> None:
        listening = {device["id"]: device for device in self._devices if device.receives(self._framing.version, time)}
        is_group_read = packet.id == BROADCAST_ID and packet.instruction in _GROUP_READS
        is_protocol_2_ping = packet.instruction == Instruction.PING and self._framing.version == 2
        expects_reply = packet.id != BROADCAST_ID or is_group_read or is_protocol_2_ping
        for single in self._split_by_device(packet, sorted(listening)):
            device = listening.get(single.id)
            reply = self._answer(device, single, expects_reply) if device else b""
            if device and reply:
                time += device["return_delay"] * _RETURN_DELAY_UNIT
                self.wire.send(reply, time)
                time += len(reply) * self.wire.byte_time
            elif is_group_read:
                return  # each device waits for the reply of the one before it

    def _split_by_device(self, packet: Packet, ids: list[int]) -> Iterator[Packet]:
        """Yield the packet as one instruction for each device that it addresses."""
        if packet.id != BROADCAST_ID:
            yield packet
        elif packet.intact and packet.instruction in self._framing.instructions:
            if packet.instruction in _GROUP_READS + _GROUP_WRITES:
                yield from self._split_group(packet.instruction, packet.parameters)
            else:
                yield from (packet._replace(id=id) for id in ids)

    def _split_group(self, instruction: int, parameters: bytes) -> Iterator[Packet]:
        """Yield a Sync or Bulk instruction as a plain Read or Write for each device."""
        if instruction == Instruction.BULK_READ and self._framing.version == 1:
            for count, id, address in zip(parameters[1::3], parameters[2::3], parameters[3::3], strict=False):
                yield Packet(id, Instruction.READ, bytes([address, count]), True)
            return
        # A span is an address and a count. A Sync instruction has one for all devices, and a Bulk one has one for each.
        address_size = self._framing.address_size
        span_size = 2 * address_size
        is_sync = instruction in (Instruction.SYNC_READ, Instruction.SYNC_WRITE)
        span = parameters[:span_size]
        rest = parameters[span_size:] if is_sync else parameters
        while rest:
            id = rest[0]
            rest = rest[1:]
            if not is_sync:
                span = rest[:span_size]
                rest = rest[span_size:]
            count = int.from_bytes(span[address_size:], "little")
            if instruction in _GROUP_READS:
                yield Packet(id, Instruction.READ, span, True)
            else:
                yield Packet(id, Instruction.WRITE, span[:address_size] + rest[:count], len(rest) >= count)
                rest = rest[count:]

    def _answer(self, device: BusDevice, packet: Packet, expects_reply: bool) -> bytes:
        """Carry out an instruction. Return the status packet, or no bytes if the device sends none."""
        min_level = _MIN_RETURN_LEVELS.get(packet.instruction, _MIN_RETURN_LEVEL_OTHERWISE)
        will_reply = expects_reply and device["status_return_level"] >= min_level
        try:
            data = self._execute(device, packet)
            error = Error.NONE
        except InstructionError as refusal:
            data = b""
            error = refusal.error
        framing = device.framing or self._framing
        return framing.status_packet(packet.id, error, device.alarms, data) if will_reply else b""

    def _execute(self, device: BusDevice, packet: Packet) -> bytes:
        """Carry out an instruction, and return the data of its reply."""
        if not packet.intact:
            raise InstructionError(Error.CHECKSUM)
        if packet.instruction not in self._framing.instructions:
            raise InstructionError(Error.INSTRUCTION)
        address_size = self._framing.address_size
        address = int.from_bytes(packet.parameters[:address_size], "little")
        rest = packet.parameters[address_size:]
        match packet.instruction:
            case Instruction.READ if len(rest) == address_size:
                return device.read(address, int.from_bytes(rest, "little"))
            case Instruction.WRITE if rest:
                device.write(address, rest)
            case Instruction.PING:
                if self._framing.version == 2:
                    return device["model"].to_bytes(2, "little") + bytes([device["firmware"]])
            case Instruction.REG_WRITE if rest and isinstance(device, EmulatedServo):
                device.reg_write(address, rest)
            case Instruction.ACTION if isinstance(device, EmulatedServo):
                device.action()
            case Instruction.REBOOT if isinstance(device, Firmware2):
                device.brown_out(device.boot_time)
            case Instruction.CLEAR if packet.parameters == _CLEAR_PARAMETERS and isinstance(device, EmulatedServo):
                device.clear_turns()
            case _:
                raise InstructionError(Error.INSTRUCTION)
        return b""
