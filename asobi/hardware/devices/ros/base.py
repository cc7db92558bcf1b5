"""A wheeled base that takes velocity commands and reports odometry."""

import math
from contextlib import suppress
from dataclasses import replace

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.hardware.devices.ros.topic import MISMATCH, BadReport, Feed, number
from asobi.hardware.devices.stall import StallDetector, is_frozen
from asobi.rigs.parts import Ros, WheeledBase

# Slower than these, coarse encoders or a smoothed twist can rightly show no motion from one report to the next.
CREEP_SPEED = 0.05  # m/s
CREEP_TURN_RATE = 0.1  # rad/s
RESPONSE_TIMEOUT = 2.0  # s for a base at rest to obey a command at all
PROGRESS = (0.02, 0.04)  # m and rad by which it shows that it does: a fifth of what creeping gives in that time
BATTERY_TIMEOUT = 10.0  # s; such topics often come once a second
HANDOVER = 0.05  # s for the bridge to pass the last command on before its publisher goes


class RosBase:
    def __init__(self, rig: WheeledBase, ros: Ros, clock: Clock) -> None:
        topics = self._topics = rig.topics
        self._clock = clock
        self._state: BaseState | None = None
        self._voltage: float | None = None
        self._voltage_time = math.inf
        self._pressed: bool | None = None
        self._was_pressed = self._enabled = False
        self._stall = StallDetector((CREEP_SPEED, CREEP_TURN_RATE), PROGRESS, RESPONSE_TIMEOUT)
        self._command_kind = "geometry_msgs/TwistStamped" if topics.stamped else "geometry_msgs/Twist"
        bridge = self._bridge = Bridge("base", rig.port, ros, clock)
        with bridge.starting():
            self._publish = bridge.advertise(topics.command, self._command_kind)
            self._feed = Feed(bridge, topics.odometry, "nav_msgs/Odometry", topics.rate, self._take_odometry)
            # The bridge drops whatever comes sooner than this, so any more could leave gaps longer than a period.
            rate = self._feed.start(throttle=0.5 / topics.rate)
            if rate * MISMATCH < topics.rate:
                raise Fault("base", f"{topics.odometry} comes at {rate:.3g} Hz, but topics.rate is {topics.rate:g}")
            if topics.battery:
                bridge.subscribe(topics.battery, "sensor_msgs/BatteryState", self._take_battery)
                bridge.expect(topics.battery, "sensor_msgs/BatteryState", lambda: self._voltage is not None)
            if topics.stop_switch:
                bridge.subscribe(topics.stop_switch, "std_msgs/Bool", self._take_switch)
                bridge.expect(topics.stop_switch, "std_msgs/Bool", lambda: self._pressed is not None)
            self._check_expiry()
            self.read()
        self.description = (
            f"ROS {ros.version} at {rig.port}: {topics.odometry} at {rate:.0f} Hz, "
            f"{self._command_kind} to {topics.command}"
        )

    def read(self) -> BaseState:
        topics = self._topics
        now = self._clock.now()
        with self._bridge.current():
            if self._was_pressed:
                self._was_pressed = bool(self._pressed)
                raise Fault("base", "the stop switch is pressed")
            self._feed.check()
            if now - self._voltage_time > BATTERY_TIMEOUT:
                raise Fault("base", f"{topics.battery} has given no voltage for {BATTERY_TIMEOUT:g} s")
            assert self._state
            if self._stall.is_stalled(self._state):
                raise Fault(
                    "base",
                    f"it has not moved in {RESPONSE_TIMEOUT:g} s of commands; check that its motors are on, "
                    f"and that it takes {self._command_kind} on {topics.command} (topics.stamped)",
                )
            return replace(self._state, voltage=self._voltage)

    def enable(self) -> None:
        if not self._topics.watchdog:
            raise Fault(
                "base",
                "topics.watchdog is 0, so it would drive on if asobi or the network died; "
                "give the base's own node a command time-out of about 0.2 s, and put that in the rig",
            )
        self._enabled = False
        self._check_expiry()
        self._send(0.0, 0.0)
        self._enabled = True

    def drive(self, speed: float, turn_rate: float) -> None:
        if not math.isfinite(speed + turn_rate):
            raise Fault("base", f"cannot drive at {speed} m/s and {turn_rate} rad/s")
        if self._enabled:  # ROS has no common way to turn motors off, so this stands in for it
            self._send(float(speed), float(turn_rate))

    def stop(self) -> None:
        with suppress(Fault):
            self._send(0.0, 0.0)

    def close(self) -> None:
        self._enabled = False
        try:
            with suppress(Fault):
                self._send(0.0, 0.0)
                self._clock.sleep(HANDOVER)
        finally:
            self._bridge.close()

    def _check_expiry(self) -> None:
        name = self._topics.watchdog_parameter
        longest = self._topics.watchdog
        if not name:
            return
        seconds = self._bridge.parameter(name)
        if type(seconds) not in (int, float) or not seconds > 0:  # ypspur_ros takes 0 as never too
            problem = f"is {'not set' if seconds is None else repr(seconds)}, so its last command would stand for ever"
        elif seconds > longest:
            problem = f"is {seconds:g} s, longer than topics.watchdog, {longest:g} s"
        else:
            return
        raise Fault(
            "base",
            f"{name} {problem}; set it to {longest or 0.2:g} in the node's launch file and restart the node, "
            "or correct topics.watchdog_parameter",
        )

    def _send(self, speed: float, turn_rate: float) -> None:
        twist = {"linear": {"x": speed, "y": 0.0, "z": 0.0}, "angular": {"x": 0.0, "y": 0.0, "z": turn_rate}}
        # The bridge stamps an empty header by ROS's clock; some releases leave a missing one at zero.
        self._publish({"header": {}, "twist": twist} if self._topics.stamped else twist)
        self._stall.command(speed, turn_rate, self._clock.now())

    def _take_odometry(self, message: Json) -> None:
        pose = message["pose"]["pose"]
        twist = message["twist"]["twist"]
        position = complex(number(pose["position"], "x"), number(pose["position"], "y"))
        x, y, z, w = (number(pose["orientation"], part) for part in "xyzw")
        if not math.isclose(math.hypot(x, y, z, w), 1, abs_tol=0.1):
            raise BadReport("had an orientation that is no rotation")
        heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        speed = number(twist["linear"], "x")
        turn_rate = number(twist["angular"], "z")
        state = BaseState(math.nan, position, heading, speed, turn_rate, None)
        moving = abs(speed) > CREEP_SPEED or abs(turn_rate) > CREEP_TURN_RATE
        if moving and self._state and is_frozen(self._state, state, 1 / self._topics.rate):
            raise BadReport("was frozen: its pose stood still while its twist said that it moved")
        self._state = replace(state, time=self._feed.accept(message))

    def _take_battery(self, message: Json) -> None:
        self._voltage, self._voltage_time = number(message, "voltage"), self._clock.now()

    def _take_switch(self, message: Json) -> None:
        if isinstance(message["data"], bool):
            self._pressed = message["data"]
            self._was_pressed |= message["data"]  # a tap between two reads counts
