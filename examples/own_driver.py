"""A driver for a base of your own. A rig names it, and the supervisor then guards it as it does ours:

    asobi rig check examples/own_driver.toml --emulate
    asobi deploy examples/own_driver.toml go-round --emulate

This base speaks lines of text on a serial port. It takes `V speed turn_rate`, stops if none has come for 0.2 s, and
sends `O x y heading speed turn_rate volts` at 40 Hz. asobi/hardware/devices/interface.py says what a driver must do.
"""

from contextlib import suppress
from math import inf, isfinite

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.devices.link import Link, patience
from asobi.hardware.emulators.interface import Wheels
from asobi.hardware.emulators.wire import Wire
from asobi.rigs.parts import WheeledBase

PERIOD, WATCHDOG = 0.025, 0.2  # s


class Firmware:
    """What `--emulate` puts at the other end of the port. A real robot needs none."""

    def __init__(self, rig: WheeledBase, wheels: Wheels) -> None:
        self.wire = Wire(rig.baud)
        self._wheels = wheels
        self.port = self.wire.port
        self._heard = -inf
        self._sent = -inf

    def advance(self, now: float) -> None:
        for time, data in self.wire.receive(now):
            self._heard = time
            self._wheels.drive(*map(float, data.split()[-2:]))
        if now > self._heard + WATCHDOG:
            self._wheels.drive(0.0, 0.0)
        if now >= self._sent + PERIOD:
            position, *rest = self._wheels.odometry()
            numbers = " ".join(f"{number:.4f}" for number in (position.real, position.imag, *rest, 12.6))
            self.wire.send(f"O {numbers}\n".encode(), now)
            self._sent = now
        self.wire.deliver(now)

    def close(self) -> None:
        self.wire.unplug()


class TextBase:
    description = "a base that speaks lines of text"
    emulator = Firmware

    def __init__(self, rig: WheeledBase, clock: Clock) -> None:
        """It waits only through the `clock`, so that the emulator can run in lock step."""
        self._link = Link("base", rig.port, rig.baud)
        self._clock = clock
        self._rest = b""
        self._state = BaseState(-inf, 0j, 0.0, 0.0, 0.0, None)
        clock.sleep(3 * PERIOD)  # for its first report

    def read(self) -> BaseState:
        *lines, self._rest = (self._rest + self._link.read()).split(b"\n")
        for line in lines:
            with suppress(ValueError):  # a damaged line is passed over, and a run of them is a fault
                x, y, heading, speed, turn_rate, volts = numbers = [float(w) for w in line.removeprefix(b"O").split()]
                if all(map(isfinite, numbers)):
                    self._state = BaseState(self._clock.now(), complex(x, y), heading, speed, turn_rate, volts)
        if self._clock.now() > self._state.time + patience(PERIOD):
            raise Fault("base", "it sends no odometry")
        return self._state

    def enable(self) -> None:
        self.drive(0.0, 0.0)

    def drive(self, speed: float, turn_rate: float) -> None:
        self._link.write(f"V {speed:.3f} {turn_rate:.3f}\n".encode())

    def stop(self) -> None:
        with suppress(Fault):
            self.drive(0.0, 0.0)

    def close(self) -> None:
        self.stop()
        self._link.close()
