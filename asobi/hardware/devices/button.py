"""The button that tags the robot, as a mouse or a USB button under Linux's evdev (linux/input.h)."""

import fcntl
import os
import stat
import struct
import threading
from contextlib import ExitStack

from asobi.core.errors import needs_extra
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import ButtonDevice, Fault
from asobi.rigs.darumasan import Button
from asobi.rigs.parts import Ros

NAME = "button"
POLL_PERIOD = 0.01  # s, in which not even a mouse that reports 1,000 times a second fills the kernel's queue
_EVENT = struct.Struct("llHHi")  # seconds, microseconds, type, code, value
_KEY, _DOWN = 1, 1  # a type, and its value; 0 is up and 2 a repeat
_DROPPED = (0, 3)  # the type and code that stand for events lost from a full queue
_GRAB = 0x40044590  # EVIOCGRAB
_CHUNK = 256 * _EVENT.size


def connect_button(rig: Button, ros: Ros, clock: Clock) -> ButtonDevice:
    if rig.driver == "evdev":
        return EvdevButton(rig, clock)
    with needs_extra("ros"):
        from asobi.hardware.devices.ros import RosButton
    return RosButton(rig, ros, clock)


class EvdevButton:
    """It takes the device for itself, or a player's click could take the keyboard's focus from the operator's stop."""

    def __init__(self, rig: Button, clock: Clock) -> None:
        self._port = rig.port
        self._lock = threading.Lock()
        self._pressed = False
        self._gone = ""  # why, once it is
        with ExitStack() as exits:
            try:
                self._file = os.open(rig.port, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            except (OSError, ValueError) as error:
                remedy = "; join the group 'input'" * isinstance(error, PermissionError)
                raise Fault(NAME, f"the port {rig.port} cannot be opened ({error}){remedy}") from error
            exits.callback(os.close, self._file)
            self._grab()
            exits.callback(clock.every(POLL_PERIOD, self._poll))
            self._exits = exits.pop_all()
        self.description = f"any key or button of {rig.port}"

    def read(self) -> bool:
        self._poll()
        with self._lock:
            if self._gone:
                raise Fault(NAME, f"the port {self._port} is gone ({self._gone})")
            pressed = self._pressed
            self._pressed = False
        return pressed

    def close(self) -> None:
        self._gone = "it is closed"
        self._exits.close()

    def _grab(self) -> None:
        if stat.S_ISFIFO(os.fstat(self._file).st_mode):  # events that another program passes on
            return
        try:
            fcntl.ioctl(self._file, _GRAB, 1)
        except OSError as error:
            raise Fault(
                NAME,
                f"the port {self._port} is no event device, or another program holds it ({error}); "
                "give a file in /dev/input/by-id with 'event' in its name",
            ) from error

    def _poll(self) -> None:
        with self._lock:
            while not self._gone:
                try:
                    events = list(_EVENT.iter_unpack(os.read(self._file, _CHUNK)))
                except BlockingIOError:
                    return
                except (OSError, struct.error) as error:
                    self._gone = str(error)
                    return
                if not events:
                    self._gone = "it has ended"
                for _, _, kind, code, value in events:
                    # A click may be among the lost events, and only a device that is being handled makes so many.
                    self._pressed |= (kind, value) == (_KEY, _DOWN) or (kind, code) == _DROPPED
