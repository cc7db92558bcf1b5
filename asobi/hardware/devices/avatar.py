"""The avatar's two servos. Its safe state is limp. Its speech is in `voice`."""

import math
from dataclasses import dataclass

from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import PacedServos
from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.rigs.darumasan import Figure

NAME = "avatar"
SIDEWAYS = math.pi / 2  # rad from straight ahead to the body's zero, so that both ways of facing lie within one turn
WIDEST_BEARING = math.radians(75)  # assumed
RAISED = math.pi / 2  # rad of the arm when it points


@dataclass(frozen=True)
class AvatarState:
    heading: float  # rad of the body from straight ahead: 0 at the players, pi with its back to them
    raised: float  # rad of the arm from hanging down


class Avatar:
    """`period` is the seconds between reads. One that is not fitted opens no port, and is always as it was told."""

    def __init__(self, rig: Figure, period: float, clock: Clock) -> None:
        self._max_torque = rig.max_torque
        self._told = AvatarState(0.0, 0.0)
        self._servos: PacedServos | None = None
        if rig.fitted:
            servos = {"body": rig.body, "pointing arm": rig.arm}
            self._servos = PacedServos(NAME, rig, servos, period, clock, max_speed=math.radians(rig.max_speed))
        self.description = self._servos.description if self._servos else "not fitted"

    def read(self) -> AvatarState:
        if not self._servos:
            return self._told
        body, arm = self._servos.read()
        return AvatarState(body.angle + SIDEWAYS, arm.angle)

    def enable(self) -> None:
        if self._servos:
            self._servos.enable()

    def write(self, looking: bool, pointing: bool, bearing: float) -> None:
        """While it looks and points it faces `bearing`, in rad anticlockwise from straight ahead."""
        if pointing and not math.isfinite(bearing):
            raise Fault(NAME, f"cannot point at a bearing of {bearing}")
        aim = min(max(math.remainder(bearing, math.tau), -WIDEST_BEARING), WIDEST_BEARING) if pointing else 0.0
        self._told = AvatarState(aim if looking else math.pi, RAISED if pointing else 0.0)
        self._drive(self._max_torque)

    def relax(self) -> None:
        """Go limp until the next `write`."""
        self._drive(0.0)

    def stop(self) -> None:
        """Go limp at once, until the next `enable`. Never raises."""
        if self._servos:
            self._servos.stop()

    def close(self) -> None:
        if self._servos:
            self._servos.close()

    def _drive(self, torque: float) -> None:
        if self._servos:
            self._servos.write([JointGoal(self._told.heading - SIDEWAYS, torque), JointGoal(self._told.raised, torque)])
