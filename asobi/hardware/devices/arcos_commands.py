"""Commands to a Pioneer, paced for a line so slow that a speed and a turn rate take 19 ms."""

from math import inf

from asobi.hardware.clock import Clock
from asobi.hardware.devices.arcos import Command, packet
from asobi.hardware.devices.link import Link

_RESEND_TIME = 0.2  # s; nothing is acknowledged, so this mends a lost command as well as feeding the watchdog
_SILENCE = 0.5  # s after which the watchdog may have tripped: it is a setting, 2 s by default, and ARIA counts on this
_BRAKING_BACKLOG = 20  # bytes that a lower speed may follow: a speed and a turn rate have 18


class Commands:
    def __init__(self, link: Link, clock: Clock, byte_time: float) -> None:
        self._link, self._clock, self._byte_time = link, clock, byte_time
        self._free = -inf  # when the line will have carried all that was written
        self._stopped = -inf  # when it will have carried the last STOP
        self._values = {Command.VEL: 0, Command.RVEL: 0}
        self._sent = dict.fromkeys(self._values, -inf)

    def send(self, command: int, argument: int | None = None) -> None:
        data = packet(command, argument)
        self._link.write(data)
        self._free = max(self._free, self._clock.now()) + len(data) * self._byte_time

    def wait(self) -> None:
        """Until all that was written has gone."""
        self._clock.sleep(self._free - self._clock.now())

    def stop(self) -> None:
        if self._clock.now() < self._stopped == self._free:
            return
        self.send(Command.STOP)
        self._stopped, self._values = self._free, dict.fromkeys(self._values, 0)

    def set_speeds(self, speed: int, turn_rate: int) -> None:
        """In mm/s and degrees/s. What a busy line cannot take is dropped, since the next call will know better."""
        now = self._clock.now()
        backlog = self._free - now
        if backlog < -_SILENCE:
            self.stop()  # once the watchdog has tripped, any other packet would resume the old speeds
        for command, value in (Command.VEL, speed), (Command.RVEL, turn_rate):
            old = self._values[command]
            if value * old < old * old:  # braking
                goes = value == 0 or backlog <= _BRAKING_BACKLOG * self._byte_time
            else:
                goes = backlog <= 0 and (value != old or now - self._sent[command] >= _RESEND_TIME)
            if goes:
                self.send(command, value)
                self._values[command], self._sent[command] = value, now
