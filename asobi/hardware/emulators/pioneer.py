"""A Pioneer 3-DX running ARCOS. It finds packets with the driver's code, but reads and builds them with its own."""

import struct
from math import degrees, radians, tau

from asobi.hardware.devices.arcos import Unpacker
from asobi.hardware.emulators.interface import Wheels
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import WheeledBase

# Command numbers, from ARIA's ArCommands.h. Until there is a connection, 0 to 2 are the steps of making one.
_OPEN = 1
_CLOSE = 2
_ENABLE = 4
_SETV = 6
_SETRV = 10
_VEL = 11
_RVEL = 21
_SONAR = 28
_STOP = 29
_BUMPSTALL = 44
_ESTOP = 55
_SYNC_STEPS = 3
_SIGNS = {0x3B: 1, 0x1B: -1}
_PERIOD = 0.1  # s between status packets
_WATCHDOG = 2.0  # s
_TOP_SPEED, _TOP_TURN_RATE = 1200, 300  # mm/s and degrees/s, from the data sheet
_HALF_TRACK = 1 / 0.0056  # mm, from ARIA's p3dx-sh.p
_COUNTS_PER_METRE = {"p3dx": 1000 / 0.485}  # by subclass; the others count millimetres
_SONAR_READINGS = struct.pack("<BBHBH", 2, 0, 5000, 1, 5000)  # two of them, in mm, with nothing in range
_MOTORS_ON, _SONAR_ON, _STOP_SWITCH = 0x01, 0x1E, 0x20  # flags
_HEADING = slice(5, 7)  # of a status packet's bytes
_SLACK = 1e-9  # s, so that rounding does not put a packet off to the next call


def framed(payload: bytes) -> bytes:
    total = 0
    for high, low in zip(payload[::2], payload[1::2], strict=False):
        total = (total + 256 * high + low) % 65536
    if len(payload) % 2:
        total ^= payload[-1]
    return bytes([0xFA, 0xFB, len(payload) + 2, *payload, total // 256, total % 256])


class PioneerEmulator:
    frozen = False
    """Every status packet repeats the last one. Commands are still obeyed."""
    stop_switch = False
    """It turns the motors off, and they stay off when it is let go."""
    stalled = False
    """Both wheels report a stall, and go on pushing."""
    bumped = False
    """A front bumper is pressed."""
    voltage = 12.5
    """V"""
    subclass = "p3dx-sh"
    heading_jitter = 0
    """Counts that are added to the heading of every second packet, even a frozen one, as a gyro's noise would be."""

    def __init__(self, rig: WheeledBase, wheels: Wheels) -> None:
        self.wire = Wire(rig.baud)
        self.port = self.wire.port
        self.command = (0.0, 0.0)
        """The speed and turn rate in force, in m/s and rad/s."""
        self._wheels = wheels
        self._unpacker = Unpacker()
        self._heard = self._next_status = 0.0
        self._status = b""
        self._packets = 0
        self._disconnect()

    def advance(self, now: float) -> None:
        self._apply(now)
        for time, data in self.wire.receive(now):
            for payload in self._unpacker.feed(data):
                self._heard = time
                if self._synced < _SYNC_STEPS:
                    self._synchronise(payload[0], time)
                else:
                    self._obey(payload, now)
                self._apply(now)
        while self._open and now + _SLACK >= self._next_status:
            if not (self.frozen and self._status):
                self._status = self._report()
            self._packets += 1
            self.wire.send(framed(self._jittered(self._status)), self._next_status)
            self._next_status += _PERIOD
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    def _disconnect(self) -> None:
        self._synced = 0
        self._open = False
        self.motors_on = False
        self._sonar_on = True
        self._stops_on_bump = False
        self._speed = self._turn_rate = 0
        self._max_speed = _TOP_SPEED
        self._max_turn_rate = _TOP_TURN_RATE

    def _synchronise(self, step: int, time: float) -> None:
        if step not in (0, self._synced):
            self._synced = 0
            return
        self._synced = step + 1
        identity = f"emulated\0Pioneer\0{self.subclass}\0" if self._synced == _SYNC_STEPS else ""
        self.wire.send(framed(bytes([step]) + identity.encode()), time)

    def _obey(self, payload: bytes, now: float) -> None:
        command = payload[0]
        if command == _OPEN and not self._open:
            self._open = True
            self._next_status = now + _PERIOD
        elif command == _CLOSE:
            self._disconnect()
        elif command in (_STOP, _ESTOP):
            self._speed = self._turn_rate = 0
        elif self._open and len(payload) == 4 and payload[1] in _SIGNS:
            self._set(command, _SIGNS[payload[1]] * int.from_bytes(payload[2:], "little"))

    def _set(self, command: int, value: int) -> None:
        if command == _VEL:
            self._speed = value
        elif command == _RVEL:
            self._turn_rate = value
        elif command == _ENABLE:
            self.motors_on = bool(value)
        elif command == _SETV:
            self._max_speed = min(abs(value), _TOP_SPEED)
        elif command == _SETRV:
            self._max_turn_rate = min(abs(value), _TOP_TURN_RATE)
        elif command == _SONAR:
            self._sonar_on = bool(value)
        elif command == _BUMPSTALL:
            self._stops_on_bump = bool(value & 1)

    def _apply(self, now: float) -> None:
        """Nothing here forgets the set-points, so that a driver which counts on that is caught out."""
        self.motors_on = self.motors_on and not self.stop_switch
        blocked = self.bumped and self._stops_on_bump and self._speed > 0
        command = (0.0, 0.0)
        if self.motors_on and not blocked and now - self._heard <= _WATCHDOG:
            speed = min(max(self._speed, -self._max_speed), self._max_speed)
            command = speed / 1000, radians(min(max(self._turn_rate, -self._max_turn_rate), self._max_turn_rate))
        if command != self.command:
            self.command = command
            self._wheels.drive(*command)

    def _jittered(self, status: bytes) -> bytes:
        heading = int.from_bytes(status[_HEADING], "little") + self.heading_jitter * (self._packets % 2)
        return status[: _HEADING.start] + (heading % 4096).to_bytes(2, "little") + status[_HEADING.stop :]

    def _report(self) -> bytes:
        position, heading, speed, turn_rate = self._wheels.odometry()
        position *= _COUNTS_PER_METRE.get(self.subclass, 1000)
        x = round(position.real) % 2**15
        y = round(position.imag) % 2**15
        angle = round(heading / tau * 4096) % 4096
        left, right = (round(1000 * speed + side * turn_rate * _HALF_TRACK) for side in (-1, 1))
        battery = round(10 * self.voltage)
        flags = _MOTORS_ON * self.motors_on | _SONAR_ON * self._sonar_on | _STOP_SWITCH * self.stop_switch
        return b"".join(
            (
                struct.pack("<BHHhhh", 0x33 if left or right else 0x32, x, y, angle, left, right),
                struct.pack("<BBBhHx", min(battery, 255), self.stalled, self.stalled | self.bumped << 1, angle, flags),
                _SONAR_READINGS if self._sonar_on else b"\0",
                struct.pack("<5xHxh2x", battery, round(10 * degrees(turn_rate))),
            )
        )
