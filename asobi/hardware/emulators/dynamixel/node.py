"""Anything that answers on a servo bus: a table of registers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from asobi.hardware.emulators.dynamixel.packets import Framing
from asobi.hardware.emulators.dynamixel.tables import Register


class Node(ABC):
    """`node["id"]` gets or sets a register behind the firmware's back."""

    silent = False
    """It neither hears nor answers, as if its data wire were cut."""
    frozen = False
    """It answers with its last readings."""
    alarms = 0
    framing: Framing | None = None
    """What builds its replies, if its firmware departs from the protocol."""

    def __init__(self, registers: Mapping[str, Register]) -> None:
        self._registers = registers
        self._memory = bytearray(max(register.address + register.size for register in registers.values()))
        self._values: dict[str, int] = {}  # the same as numbers, because decoding them would be most of a tick's work
        self._reset(0)

    def __getitem__(self, name: str) -> int:
        return self._values[name]

    def __setitem__(self, name: str, value: int) -> None:
        self._settled = False
        if value != self._values.get(name):
            address, size, _, _, signed = self._registers[name]
            self._memory[address : address + size] = data = (value % (1 << 8 * size)).to_bytes(size, "little")
            self._values[name] = int.from_bytes(data, "little", signed=signed)

    def _reset(self, start: int) -> None:
        for name, register in self._registers.items():
            if register.address >= start:
                self[name] = register.default

    @abstractmethod
    def hears(self, protocol: int, moment: float) -> bool:
        """Whether it takes in a packet that ends at `moment`."""

    @abstractmethod
    def read(self, address: int, count: int) -> bytes: ...

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def run(self, now: float) -> None:
        """Do whatever time alone brings about."""
