"""Servos on one line: who hears an instruction, what each does about it, and when each answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from asobi.hardware.emulators.dynamixel.packets import (
    BROADCAST,
    Error,
    Instruction,
    Packet,
    Protocol1,
    Protocol2,
    Refusal,
)
from asobi.hardware.emulators.dynamixel.servo import EmulatedServo, Firmware1, Firmware2, Node
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.hardware.emulators.interface import Joint
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import Servo, ServoBus

_DELAY_UNIT = 2e-6  # s
_CLEAR_TURNS = bytes.fromhex("01 44 58 4C 22")
_LEVEL_NEEDED: dict[int, int] = {Instruction.PING: 0, Instruction.READ: 1}  # Status Return Level; 2 for the rest
_GROUP_READS = (Instruction.SYNC_READ, Instruction.BULK_READ)
_GROUP_WRITES = (Instruction.SYNC_WRITE, Instruction.BULK_WRITE)


class ServoBusEmulator:
    """Factory-fresh servos, but for their ids and the bus's protocol. `heard` counts the packets by instruction."""

    def __init__(self, bus: ServoBus, servos: Sequence[tuple[Servo, Joint]], seed: int = 0) -> None:
        self.wire = Wire(bus.baud)
        self.port = self.wire.port
        self.heard: Counter[int] = Counter()
        self.servos: dict[int, EmulatedServo] = {}
        self._framing = Protocol1() if bus.protocol == 1 else Protocol2()
        random = Random(seed)
        for servo, joint in servos:
            if "protocol" in MODELS[servo.model].registers:
                self.servos[servo.id] = Firmware2(servo, joint, random)
                self.servos[servo.id]["protocol"] = bus.protocol
            else:
                self.servos[servo.id] = Firmware1(servo, joint, random)
        self._nodes: list[Node] = list(self.servos.values())

    def advance(self, now: float) -> None:
        for end, data in self.wire.receive(now):
            for packet in self._framing.packets(data, end - len(data) * self.wire.byte_time, end):
                self.heard[packet.instruction] += 1
                self._handle(packet, end)
        for node in self._nodes:
            node.run(now)
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    def _handle(self, packet: Packet, moment: float) -> None:
        awake = {node["id"]: node for node in self._nodes if node.hears(self._framing.version, moment)}
        in_turn = packet.id == BROADCAST and packet.instruction in _GROUP_READS
        roll_call = packet.instruction == Instruction.PING and self._framing.version == 2
        answered = packet.id != BROADCAST or in_turn or roll_call
        for part in self._parts(packet, sorted(awake)):
            node = awake.get(part.id)
            reply = self._answer(node, part, answered) if node else b""
            if node and reply:
                moment += node["return_delay"] * _DELAY_UNIT
                self.wire.send(reply, moment)
                moment += len(reply) * self.wire.byte_time
            elif in_turn:
                return  # the rest are waiting for this one

    def _parts(self, packet: Packet, ids: list[int]) -> Iterator[Packet]:
        """A packet as the plain instructions that it amounts to, each for one servo."""
        if packet.id != BROADCAST:
            yield packet
        elif packet.intact and packet.instruction in self._framing.instructions:
            if packet.instruction in _GROUP_READS + _GROUP_WRITES:
                yield from self._members(packet.instruction, packet.parameters)
            else:
                yield from (packet._replace(id=id) for id in ids)

    def _members(self, instruction: int, rest: bytes) -> Iterator[Packet]:
        width = self._framing.width
        if instruction == Instruction.BULK_READ and self._framing.version == 1:
            for count, id, address in zip(rest[1::3], rest[2::3], rest[3::3], strict=False):
                yield Packet(id, Instruction.READ, bytes([address, count]), True)
            return
        shared = 2 * width if instruction in (Instruction.SYNC_READ, Instruction.SYNC_WRITE) else 0
        span = rest[:shared]
        rest = rest[shared:]
        while rest:
            id = rest[0]
            rest = rest[1:]
            if not shared:
                span = rest[: 2 * width]
                rest = rest[2 * width :]
            count = int.from_bytes(span[width:], "little")
            if instruction in _GROUP_READS:
                yield Packet(id, Instruction.READ, span, True)
            else:
                yield Packet(id, Instruction.WRITE, span[:width] + rest[:count], len(rest) >= count)
                rest = rest[count:]

    def _answer(self, node: Node, packet: Packet, answered: bool) -> bytes:
        answers = answered and node["status_return_level"] >= _LEVEL_NEEDED.get(packet.instruction, 2)
        try:
            data = self._obey(node, packet)
            error = Error.NONE
        except Refusal as refusal:
            data = b""
            error = refusal.error
        framing = node.framing or self._framing
        return framing.reply(packet.id, error, node.alarms, data) if answers else b""

    def _obey(self, node: Node, packet: Packet) -> bytes:
        if not packet.intact:
            raise Refusal(Error.CHECKSUM)
        width = self._framing.width
        address = int.from_bytes(packet.parameters[:width], "little")
        rest = packet.parameters[width:]
        match packet.instruction if packet.instruction in self._framing.instructions else None:
            case Instruction.READ if len(rest) == width:
                return node.read(address, int.from_bytes(rest, "little"))
            case Instruction.WRITE if rest:
                node.write(address, rest)
            case Instruction.PING:
                if self._framing.version == 2:
                    return node["model"].to_bytes(2, "little") + bytes([node["firmware"]])
            case Instruction.REG_WRITE if rest and isinstance(node, EmulatedServo):
                node.stage(address, rest)
            case Instruction.ACTION if isinstance(node, EmulatedServo):
                node.act()
            case Instruction.REBOOT if isinstance(node, Firmware2):
                node.brown_out(node.boot_time)
            case Instruction.CLEAR if packet.parameters == _CLEAR_TURNS and isinstance(node, EmulatedServo):
                node.clear_turns()
            case _:
                raise Refusal(Error.INSTRUCTION)
        return b""
