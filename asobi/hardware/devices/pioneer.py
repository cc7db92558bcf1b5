"""The driver of a Pioneer 3-DX wheeled base on a serial line. Its packets are in `arcos.py`."""

from collections.abc import Iterator
from contextlib import suppress
from math import degrees, inf, isfinite, radians, remainder, tau

from asobi.hardware.clock import Clock
from asobi.hardware.devices.arcos import SYNC0, SYNC1, SYNC2, Command, PacketParser, StatusPacket, encode_packet
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.devices.link import Link, byte_time, patience
from asobi.hardware.devices.stall import StallDetector, is_frozen
from asobi.rigs.parts import WheeledBase

# Connecting.
_POSITION_UNITS = {"p3dx-sh": 0.001, "p3dx": 0.000485}  # m per count, by subclass, from ARIA's parameter files
_BOTH_BUMPERS = 3  # an argument of BUMPSTALL
_SYNC_ATTEMPTS = 3
_REPLY_TIMEOUT = 0.3  # s
_ENABLE_TIMEOUT = 1.0  # s
_CLOSE_DELAY = 0.1  # s between turning the motors off and closing, as in ARIA
_POLL_PERIOD = 0.001  # s between reads while waiting

# Commands.
_RESEND_PERIOD = 0.2  # s. Nothing is acknowledged, so resending replaces a lost command. It also feeds the watchdog.
# After this many seconds of silence the watchdog may have tripped. It is a setting, 2 s by default. ARIA relies on it.
_WATCHDOG_SILENCE = 0.5
_BRAKING_BACKLOG = 20  # bytes that a braking command may queue behind; a speed and a turn rate together have 18

# Odometry.
_STATUS_PERIOD = 0.1  # s between status packets, the firmware's default
_POSITION_WRAP = 2**15  # counts
_HEADING_WRAP = 4096  # counts
_CATCH_UP = 0.025  # s of lag that each packet cancels, so a lost packet is forgotten after four more
_MIN_ROLLING_SPEED = 30  # mm/s; a wheel at this speed must change the pose within a period

# Stall detection.
_STALL_MIN_COMMAND = (0.05, radians(10))  # m/s and rad/s; commands from these up must show in the odometry
_STALL_MIN_PROGRESS = (0.003, radians(0.5))  # m and rad that count as movement: a few counts
_STALL_TIMEOUT = 0.5  # s


class Pioneer:
    """A `BaseDevice` for a Pioneer 3-DX."""

    def __init__(self, rig: WheeledBase, clock: Clock) -> None:
        self._clock = clock
        self._byte_time = byte_time(rig.baud)
        self._max_speed = round(1000 * rig.max_speed)  # mm/s
        self._max_turn_rate = round(rig.max_turn_rate)  # degrees/s
        self._parser = PacketParser()
        self._enabled = False
        self._alarm = ""
        self._stall_detector = StallDetector(_STALL_MIN_COMMAND, _STALL_MIN_PROGRESS, _STALL_TIMEOUT)
        self._link = Link("base", rig.port, rig.baud)
        self._sender = _CommandSender(self._link, clock, self._byte_time)
        try:
            position_unit = self._identify(self._synchronise(rig))
            self._configure(rig)
            self._odometry = _Odometry(position_unit, self._byte_time, self._first_status(), clock.now())
            self._last_read_at = clock.now()
            self._alarm = self._find_alarm(self._odometry.status)
            self.read()
        except BaseException:
            self.close()
            raise

    def read(self) -> BaseState:
        previous_read_at = self._last_read_at
        self._last_read_at = self._clock.now()
        payloads = self._parser.feed(self._link.read())
        statuses = [status for status in map(StatusPacket.parse, payloads) if status]
        now = self._clock.now()
        if statuses:
            self._odometry.update(statuses, previous_read_at, now)
            alarms = map(self._find_alarm, statuses)
            self._alarm = next(filter(None, alarms), "")
        if self._alarm:
            raise Fault("base", self._alarm)
        state = self._odometry.state(now)
        # A base that froze at rest reports wheels at rest, so only a comparison with the commands reveals it.
        if self._stall_detector.is_stalled(state):
            raise Fault("base", "it is frozen or stuck: the odometry stands still while it is told to move")
        return state

    def enable(self) -> None:
        self.stop()
        self._enabled = False
        self._alarm = self._find_alarm(self._odometry.status)
        if self._odometry.forget_missing_packets():
            # Only a prompt answer proves that the missing packets were lost, and are not queued somewhere.
            self._switch_motors(True, _ENABLE_TIMEOUT)
            self._switch_motors(False, _REPLY_TIMEOUT)
        self._switch_motors(True, _ENABLE_TIMEOUT)
        self._enabled = True

    def drive(self, speed: float, turn_rate: float) -> None:
        if not (isfinite(speed) and isfinite(turn_rate)):
            self.stop()
            raise Fault("base", f"it cannot drive at {speed} m/s and {turn_rate} rad/s")
        if self._enabled:
            mm_per_second = _clip_and_round(1000 * speed, self._max_speed)
            degrees_per_second = _clip_and_round(degrees(turn_rate), self._max_turn_rate)
            self._sender.set_speeds(mm_per_second, degrees_per_second)
            self._stall_detector.command(mm_per_second / 1000, radians(degrees_per_second), self._clock.now())

    def stop(self) -> None:
        self._stall_detector.command(0.0, 0.0, self._clock.now())
        with suppress(Fault):
            self._sender.stop()

    def close(self) -> None:
        self._enabled = False
        try:
            with suppress(Fault):
                self._close_connection()
        finally:
            self._link.close()

    def _switch_motors(self, on: bool, timeout: float) -> None:
        """Turn the motors on or off, and wait for a new status packet that confirms it."""
        self.read()
        self._sender.send(Command.ENABLE, int(on))
        self._sender.wait_until_sent()
        sent_at = self._clock.now()
        try:
            while self.read().time < sent_at or self._odometry.status.motors_on != on:
                if self._clock.now() > sent_at + timeout:
                    raise Fault("base", "its motors do not come on" if on else "its status packets come late")
                self._clock.sleep(_POLL_PERIOD)
        except Fault:
            self._sender.send(Command.ENABLE, 0)
            raise

    def _close_connection(self) -> None:
        self._sender.stop()
        self._sender.send(Command.ENABLE, 0)
        self._clock.sleep(_CLOSE_DELAY)
        self._sender.send(Command.CLOSE, 1)
        self._sender.wait_until_sent()

    def _synchronise(self, rig: WheeledBase) -> bytes:
        """Do the three-step handshake. Return the last reply, in which the robot identifies itself."""
        # On a connection that was left open, SYNC0 means PULSE, which would resume the speed that the watchdog stopped.
        self._sender.stop()
        for _ in range(_SYNC_ATTEMPTS):
            if self._sync_step(SYNC0) and self._sync_step(SYNC1):
                identity = self._sync_step(SYNC2)
                if identity:
                    return identity
            self._close_connection()
            self._clock.sleep(_STATUS_PERIOD)
            self._link.read()
        raise Fault("base", f"no Pioneer answers on {rig.port} at {rig.baud} baud")

    def _sync_step(self, step: int) -> bytes | None:
        """Send one step of the handshake. Return the reply, or None after a time-out."""
        self._sender.send(step)
        return next((payload for payload in self._payloads_until_timeout() if payload[0] == step), None)

    def _identify(self, identity: bytes) -> float:
        """Set `description` from the reply to SYNC2. Return the metres per count of this robot's position."""
        name, family, subclass, *_ = (identity[1:] + b"\0\0").decode("ascii", "replace").split("\0")
        if subclass.lower() not in _POSITION_UNITS:
            raise Fault("base", f"its subclass is {subclass!r}, and only {' and '.join(_POSITION_UNITS)} are known")
        self.description = f"{family} {subclass}, named {name}"
        return _POSITION_UNITS[subclass.lower()]

    def _configure(self, rig: WheeledBase) -> None:
        acceleration = round(1000 * rig.acceleration)
        turn_acceleration = round(rig.turn_acceleration)
        for command, argument in (
            (Command.OPEN, 1),
            (Command.ENABLE, 0),
            (Command.SONAR, 0),
            (Command.BUMPSTALL, _BOTH_BUMPERS),
            (Command.SETV, self._max_speed),
            (Command.SETRV, self._max_turn_rate),
            (Command.SETA, acceleration),
            (Command.SETA, -acceleration),
            (Command.SETRA, turn_acceleration),
            (Command.SETRA, -turn_acceleration),
        ):
            self._sender.send(command, argument)
        self._sender.wait_until_sent()

    def _first_status(self) -> StatusPacket:
        self._link.read()  # discard the packets whose time of arrival is unknown
        for payload in self._payloads_until_timeout():
            if status := StatusPacket.parse(payload):
                return status
        raise Fault("base", "it connects, but sends no status packets")

    def _payloads_until_timeout(self) -> Iterator[bytes]:
        deadline = self._clock.now() + _REPLY_TIMEOUT
        while self._clock.now() < deadline:
            self._clock.sleep(_POLL_PERIOD)
            yield from self._parser.feed(self._link.read())

    def _find_alarm(self, status: StatusPacket) -> str:
        """Return the reason why the base cannot drive, or "" if the packet shows none."""
        if status.stop_switch:
            return "its emergency-stop switch is pressed"
        if status.bumped:
            return "a bumper is pressed"
        if status.stalled:
            return "a wheel has stalled"
        if self._enabled and not status.motors_on:
            return "its motors have gone off"
        return ""


class _CommandSender:
    """Sends commands without letting a queue build up. The line is so slow that a speed and a turn rate take 19 ms."""

    def __init__(self, link: Link, clock: Clock, byte_time: float) -> None:
        self._link = link
        self._clock = clock
        self._byte_time = byte_time
        self._line_free_at = -inf  # when the line will have carried all that was written
        self._stop_sent_at = -inf  # when the line will have carried the last STOP
        self._set_points = {Command.VEL: 0, Command.RVEL: 0}
        self._written_at = dict.fromkeys(self._set_points, -inf)

    def send(self, command: int, argument: int | None = None) -> None:
        data = encode_packet(command, argument)
        self._link.write(data)
        self._line_free_at = max(self._line_free_at, self._clock.now()) + len(data) * self._byte_time

    def wait_until_sent(self) -> None:
        self._clock.sleep(self._line_free_at - self._clock.now())

    def stop(self) -> None:
        """Send STOP, unless the last command was a STOP that is still on the line."""
        if self._clock.now() < self._stop_sent_at == self._line_free_at:
            return
        self.send(Command.STOP)
        self._stop_sent_at = self._line_free_at
        self._set_points = dict.fromkeys(self._set_points, 0)

    def set_speeds(self, speed: int, turn_rate: int) -> None:
        """Send speeds in mm/s and degrees/s. A busy line drops them, because the next call will have newer ones."""
        now = self._clock.now()
        backlog = self._line_free_at - now  # s; negative when the line is idle
        if backlog < -_WATCHDOG_SILENCE:
            self.stop()  # once the watchdog has tripped, any other packet would resume the old speeds
        for command, value in (Command.VEL, speed), (Command.RVEL, turn_rate):
            previous = self._set_points[command]
            is_braking = value * previous < previous * previous  # slower, or in the other direction
            if is_braking:
                should_send = value == 0 or backlog <= _BRAKING_BACKLOG * self._byte_time
            else:
                resend_is_due = now - self._written_at[command] >= _RESEND_PERIOD
                should_send = backlog <= 0 and (value != previous or resend_is_due)
            if should_send:
                self.send(command, value)
                self._set_points[command] = value
                self._written_at[command] = now


class _Odometry:
    """Turns status packets into a `BaseState`. They carry no time, and only the low bits of the position."""

    def __init__(self, position_unit: float, byte_time: float, first: StatusPacket, now: float) -> None:
        self._position_unit = position_unit
        self._byte_time = byte_time
        self.status = first
        """The newest packet."""
        x, y, _ = first.pose
        self._position_counts = complex(remainder(x, _POSITION_WRAP), remainder(y, _POSITION_WRAP))
        self._arrival = now  # when the newest packet arrived
        self._nominal_arrival = now  # when it should have arrived, if the missing packets are late and not lost
        self._good_arrival = now  # when the newest packet that did not look frozen arrived
        self._newest_state = self._to_state(now)
        self._good_state = self._newest_state  # the newest state that did not look frozen

    def update(self, statuses: list[StatusPacket], earliest: float, latest: float) -> None:
        """Add packets that arrived between the times `earliest` and `latest`.

        Packets come at a steady rate, which says when in that interval the last one arrived.
        """
        periods = max(len(statuses), round(((earliest + latest) / 2 - self._arrival) / _STATUS_PERIOD))
        self._arrival = min(max(self._arrival + periods * _STATUS_PERIOD, earliest), latest)
        # When packets resume after a long gap, they may all be that late. Only the missing ones then cancel the lag.
        nominal = self._nominal_arrival + len(statuses) * _STATUS_PERIOD
        if latest - nominal <= patience(_STATUS_PERIOD):
            nominal += _CATCH_UP
        self._nominal_arrival = min(nominal, self._arrival)
        for index, status in enumerate(statuses, 1 - len(statuses)):  # the newest has the index 0
            self._add_status(status, self._arrival + index * _STATUS_PERIOD)

    def forget_missing_packets(self) -> bool:
        """Assume that the missing packets are lost, and not late. Return whether any were missing."""
        lag = self._arrival - self._nominal_arrival
        self._nominal_arrival = self._arrival
        return lag > _CATCH_UP

    def state(self, now: float) -> BaseState:
        """Return the newest good state. Raise `Fault` if the packets lag or are frozen."""
        lag = now - self._nominal_arrival
        if lag > patience(_STATUS_PERIOD):
            raise Fault("base", f"its status packets are {lag:.2f} s behind: lost, garbled or late")
        if now - self._good_arrival > patience(_STATUS_PERIOD):
            raise Fault("base", "it is frozen: the odometry stands still while the wheels turn")
        return self._good_state

    def _add_status(self, status: StatusPacket, arrival: float) -> None:
        previous = self.status
        self.status = status
        dx = remainder(status.pose[0] - previous.pose[0], _POSITION_WRAP)
        dy = remainder(status.pose[1] - previous.pose[1], _POSITION_WRAP)
        self._position_counts += complex(dx, dy)
        arrival = max(self._good_arrival, arrival)
        previous_state = self._newest_state
        self._newest_state = self._to_state(arrival)
        rolling = any(map(_kept_rolling, previous.wheel_speeds, status.wheel_speeds))
        if not (rolling and is_frozen(previous_state, self._newest_state, _STATUS_PERIOD)):
            self._good_arrival = arrival
            self._good_state = self._newest_state

    def _to_state(self, arrival: float) -> BaseState:
        return BaseState(
            time=arrival - self.status.size * self._byte_time,
            position=self._position_counts * self._position_unit,
            heading=remainder(self.status.pose[2], _HEADING_WRAP) * tau / _HEADING_WRAP,
            speed=sum(self.status.wheel_speeds) / 2 / 1000,
            turn_rate=self.status.turn_rate,
            voltage=self.status.voltage,
        )


def _kept_rolling(before: int, after: int) -> bool:
    """Whether a wheel with these two speeds, in mm/s, was rolling the same way at both times."""
    return min(before, after) >= _MIN_ROLLING_SPEED or max(before, after) <= -_MIN_ROLLING_SPEED


def _clip_and_round(value: float, limit: int) -> int:
    return round(min(max(value, -limit), limit))
