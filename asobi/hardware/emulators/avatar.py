"""The avatar's servos, on joints that turn freely."""

import math

from asobi.hardware.emulators.dynamixel import ServoBusEmulator
from asobi.hardware.emulators.joint import FreeJoint
from asobi.rigs.darumasan import Figure


class AvatarEmulator(ServoBusEmulator):
    """It starts facing the robot's left, with its arm down."""

    def __init__(self, rig: Figure) -> None:
        self.body, self.arm = FreeJoint(rig.body), FreeJoint(rig.arm)
        super().__init__(rig, [(rig.body, self.body), (rig.arm, self.arm)])

    @property
    def heading(self) -> float:
        """rad of the body from straight ahead."""
        return self.body.angle + math.pi / 2

    def advance(self, now: float) -> None:
        super().advance(now)
        self.body.advance(now)
        self.arm.advance(now)
