"""The emulator of a Pioneer 3-DX that runs the firmware ARCOS.

It finds the packets in the stream with the driver's parser, but decodes and builds them with its own code.
"""

import struct
from math import degrees, radians, tau

from asobi.hardware.devices.arcos import PacketParser
from asobi.hardware.emulators.interface import Wheels
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import WheeledBase

# Command numbers, from ARIA's ArCommands.h. Until there is a connection, 0 to 2 are the steps of the handshake.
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
_ARGUMENT_SIGNS = {0x3B: 1, 0x1B: -1}  # by the argument type

_WATCHDOG_TIMEOUT = 2.0  # s
_TOP_SPEED = 1200  # mm/s, from the data sheet
_TOP_TURN_RATE = 300  # degrees/s, likewise
_HALF_TRACK = 1 / 0.0056  # mm, from ARIA's p3dx-sh.p

# Status packets.
_STATUS_PERIOD = 0.1  # s
_STOPPED_TYPE = 0x32
_MOVING_TYPE = 0x33
_COUNTS_PER_METRE = {"p3dx": 1000 / 0.485}  # by subclass; the others count millimetres
_POSITION_WRAP = 2**15  # counts
_COUNTS_PER_TURN = 4096  # of the heading
_SONAR_READINGS = struct.pack("<BBHBH", 2, 0, 5000, 1, 5000)  # two readings, in mm, with nothing in range
_MOTORS_ON_FLAG = 0x01
_SONAR_ON_FLAGS = 0x1E
_STOP_SWITCH_FLAG = 0x20
_HEADING_BYTES = slice(5, 7)
_TIME_EPSILON = 1e-9  # s, so that rounding does not put a packet off to the next call


def frame_payload(payload: bytes) -> bytes:
    """Return the whole packet for a payload, with its header, count and checksum."""
    checksum = 0
    for high, low in zip(payload[::2], payload[1::2], strict=False):
        checksum = (checksum + 256 * high + low) % 65536
    if len(payload) % 2:
        checksum ^= payload[-1]
    return bytes([0xFA, 0xFB, len(payload) + 2, *payload, checksum // 256, checksum % 256])


class PioneerEmulator:
    """An `Emulator` of a Pioneer. Set the attributes below, or `wire.trouble`, to inject faults."""

    frozen = False
    """Every status packet repeats the last one. Commands are still carried out."""
    stop_switch = False
    """The emergency-stop switch is pressed. It turns the motors off, and they stay off when it is released."""
    stalled = False
    """Both wheels report a stall, and go on pushing."""
    bumped = False
    """A front bumper is pressed."""
    voltage = 12.5
    """The battery's voltage, in V."""
    subclass = "p3dx-sh"
    """The variant of the robot, which sets the unit of its position."""
    heading_jitter = 0
    """Counts that are added to the heading of every second packet, even a frozen one, like a gyro's noise."""

    def __init__(self, rig: WheeledBase, wheels: Wheels) -> None:
        self.wire = Wire(rig.baud)
        self.port = self.wire.port
        self.command = (0.0, 0.0)
        """The speed and turn rate that the wheels now follow, in m/s and rad/s."""
        self._wheels = wheels
        self._parser = PacketParser()
        self._last_packet_at = 0.0
        self._next_status_at = 0.0
        self._last_status = b""
        self._status_count = 0
        self._disconnect()

    def advance(self, now: float) -> None:
        self._update_wheels(now)
        for time, data in self.wire.receive(now):
            for payload in self._parser.feed(data):
                self._last_packet_at = time
                if self._sync_steps_done < _SYNC_STEPS:
                    self._synchronise(payload[0], time)
                else:
                    self._execute(payload, now)
                self._update_wheels(now)
        while self._is_open and now + _TIME_EPSILON >= self._next_status_at:
            if not (self.frozen and self._last_status):
                self._last_status = self._status_payload()
            self._status_count += 1
            self.wire.send(frame_payload(self._with_heading_jitter(self._last_status)), self._next_status_at)
            self._next_status_at += _STATUS_PERIOD
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()

    def _disconnect(self) -> None:
        self._sync_steps_done = 0
        self._is_open = False
        self.motors_on = False
        self._sonar_on = True
        self._stops_on_bump = False
        self._speed = 0  # mm/s
        self._turn_rate = 0  # degrees/s
        self._max_speed = _TOP_SPEED
        self._max_turn_rate = _TOP_TURN_RATE

    def _synchronise(self, step: int, time: float) -> None:
        """Answer one step of the handshake. A step that is out of order restarts it."""
        if step not in (0, self._sync_steps_done):
            self._sync_steps_done = 0
            return
        self._sync_steps_done = step + 1
        identity = f"emulated\0Pioneer\0{self.subclass}\0" if self._sync_steps_done == _SYNC_STEPS else ""
        self.wire.send(frame_payload(bytes([step]) + identity.encode()), time)

    def _execute(self, payload: bytes, now: float) -> None:
        command = payload[0]
        if command == _OPEN and not self._is_open:
            self._is_open = True
            self._next_status_at = now + _STATUS_PERIOD
        elif command == _CLOSE:
            self._disconnect()
        elif command in (_STOP, _ESTOP):
            self._speed = 0
            self._turn_rate = 0
        elif self._is_open and len(payload) == 4 and payload[1] in _ARGUMENT_SIGNS:
            self._execute_with_argument(command, _ARGUMENT_SIGNS[payload[1]] * int.from_bytes(payload[2:], "little"))

    def _execute_with_argument(self, command: int, value: int) -> None:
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

    def _update_wheels(self, now: float) -> None:
        """Drive the wheels at the set-points, or stop them if something forbids motion.

        Such a stop does not clear the set-points, so tests catch a driver which assumes that it does.
        """
        self.motors_on = self.motors_on and not self.stop_switch
        blocked = self.bumped and self._stops_on_bump and self._speed > 0
        command = (0.0, 0.0)
        if self.motors_on and not blocked and now - self._last_packet_at <= _WATCHDOG_TIMEOUT:
            speed = min(max(self._speed, -self._max_speed), self._max_speed)
            turn_rate = min(max(self._turn_rate, -self._max_turn_rate), self._max_turn_rate)
            command = (speed / 1000, radians(turn_rate))
        if command != self.command:
            self.command = command
            self._wheels.drive(*command)

    def _with_heading_jitter(self, status: bytes) -> bytes:
        heading = int.from_bytes(status[_HEADING_BYTES], "little") + self.heading_jitter * (self._status_count % 2)
        heading_bytes = (heading % _COUNTS_PER_TURN).to_bytes(2, "little")
        return status[: _HEADING_BYTES.start] + heading_bytes + status[_HEADING_BYTES.stop :]

    def _status_payload(self) -> bytes:
        position, heading, speed, turn_rate = self._wheels.odometry()
        position *= _COUNTS_PER_METRE.get(self.subclass, 1000)
        x = round(position.real) % _POSITION_WRAP
        y = round(position.imag) % _POSITION_WRAP
        angle = round(heading / tau * _COUNTS_PER_TURN) % _COUNTS_PER_TURN
        left = round(1000 * speed - turn_rate * _HALF_TRACK)
        right = round(1000 * speed + turn_rate * _HALF_TRACK)
        decivolts = round(10 * self.voltage)
        # In each of these bytes, bit 0 is a wheel's stall and the other bits are bumpers.
        rear = self.stalled
        front = self.stalled | self.bumped << 1
        flags = 0
        if self.motors_on:
            flags |= _MOTORS_ON_FLAG
        if self._sonar_on:
            flags |= _SONAR_ON_FLAGS
        if self.stop_switch:
            flags |= _STOP_SWITCH_FLAG
        return b"".join(
            (
                struct.pack("<BHHhhh", _MOVING_TYPE if left or right else _STOPPED_TYPE, x, y, angle, left, right),
                struct.pack("<BBBhHx", min(decivolts, 255), rear, front, angle, flags),
                _SONAR_READINGS if self._sonar_on else b"\0",
                struct.pack("<5xHxh2x", decivolts, round(10 * degrees(turn_rate))),
            )
        )
