"""A button behind a std_msgs/Bool topic.

The interlock of a guard, such as a fence's gate or a light curtain, behind a std_msgs/Bool topic.
"""

import math

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import patience
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.rigs.darumasan import Button
from asobi.rigs.parts import Ros
from asobi.rigs.pingpong import Guard

KIND = "std_msgs/Bool"


class RosButton:
    def __init__(self, rig: Button, ros: Ros, clock: Clock) -> None:
        self._rig = rig
        self._clock = clock
        self._down: bool | None = None
        self._pressed = False
        self._heard_at = math.inf
        bridge = self._bridge = Bridge("button", rig.port, ros, clock)
        with bridge.starting():
            bridge.subscribe(rig.topic, KIND, self._take)
            if rig.timeout:
                bridge.expect(rig.topic, KIND, lambda: self._down is not None)
        self.description = f"ROS {ros.version} at {rig.port}: {rig.topic}" + ", not heard from" * (not rig.timeout)

    def read(self) -> bool:
        with self._bridge.current():
            if 0 < self._rig.timeout < self._clock.now() - self._heard_at:
                raise Fault("button", f"{self._rig.topic} has given no good message for {self._rig.timeout:g} s")
            pressed = self._pressed
            self._pressed = False
        return pressed

    def close(self) -> None:
        self._bridge.close()

    def _take(self, message: Json) -> None:
        if isinstance(down := message["data"], bool):
            # A node that repeats its state says true many times for one press.
            self._pressed |= down and (self._down is False or not self._rig.timeout)
            self._down, self._heard_at = down, self._clock.now()


SLOWEST = 20  # Hz


class RosInterlock:
    def __init__(self, rig: Guard, ros: Ros, clock: Clock) -> None:
        self._topic = rig.topic
        self._clock = clock
        self._closed = False
        self._was_open = False
        self._heard_at = -math.inf
        bridge = self._bridge = Bridge("guard", rig.port, ros, clock)
        with bridge.starting():
            bridge.subscribe(rig.topic, KIND, self._take)
            bridge.expect(rig.topic, KIND, lambda: self._heard_at > -math.inf)
        self.description = f"ROS {ros.version} at {rig.port}: {rig.topic}"

    def read(self) -> bool:
        """Whether the guard has been closed all the time since the last read. Raises `Fault` if its topic is silent."""
        with self._bridge.current():
            if self._clock.now() - self._heard_at > patience(1 / SLOWEST):
                raise Fault("guard", f"{self._topic} is silent; it must come at {SLOWEST} Hz or more")
            closed = self._closed and not self._was_open
            self._was_open = False
        return closed

    def close(self) -> None:
        self._bridge.close()

    def _take(self, message: Json) -> None:
        if isinstance(message["data"], bool):
            self._closed = message["data"]
            self._was_open |= not self._closed
            self._heard_at = self._clock.now()
