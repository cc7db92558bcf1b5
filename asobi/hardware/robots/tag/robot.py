"""The tag robot's devices, connected and under the supervisor."""

from collections.abc import Mapping
from math import cos, hypot, radians, sin
from threading import Lock
from typing import Any

from asobi.envs.tag.arms import Reflex
from asobi.envs.tag.perception import Raw
from asobi.envs.tag.state import SIDES
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.devices.interface import JointGoal, JointsDevice
from asobi.hardware.robots.wheeled.robot import WheeledRobot, require_ports, wheeled_connectors
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import Part
from asobi.hardware.safety.supervisor import TICK
from asobi.physics.geometry import Area
from asobi.rigs.tag import ARM_RADIUS, Arms, TagRig

# Both assumed.
FOLDED = radians(85)  # forwards from straight out. Folded back, they would swing through the lidars' blind sector.
FOLDED_ENOUGH = radians(75)

NOT_FOLDED = "the arms are not yet folded in"


def connectors(rig: TagRig, clock: Clock) -> Connectors:
    servos = {"left arm": rig.arms.left, "right arm": rig.arms.right}
    return {"arms": lambda: Servos("arms", rig.arms, servos, TICK, clock), **wheeled_connectors(rig, clock)}


def check_ports(rig: TagRig) -> None:
    require_ports(rig, ["arms"])


class Touching:
    """The arms as a `Part`. No policy commands them. They are held straight out, or `folded`, within the force cap."""

    def __init__(self, servos: JointsDevice, rig: Arms, clock: Clock, *, folded: bool) -> None:
        self._servos = servos
        self._rig = rig
        self._clock = clock
        self._folded = folded
        self._goals = [-side * FOLDED if folded else 0.0 for side in SIDES]
        self._reflex, self._reflex_lock = Reflex(rig), Lock()  # not the part's, which is held during a slow read
        self.joints = servos.read()
        self.feeling = True
        """Whether load makes an arm go limp. Calibration does without, and the force cap still holds."""

    def read(self) -> None:
        self.joints = self._servos.read()

    def enable(self) -> None:
        self._servos.enable()
        self._reflex = Reflex(self._rig)

    def act(self, command: None, permitted: bool) -> None:
        with self._reflex_lock:
            if not permitted:
                self._reflex.give_way(self._clock.now())
            pairs = zip(self.joints, self._goals, strict=True)
            joints = [(joint.angle - goal, joint.torque * self.feeling) for joint, goal in pairs]
            torques = self._reflex.tick(self._clock.now(), joints)
        self._servos.write([JointGoal(goal, torque) for goal, torque in zip(self._goals, torques, strict=True)])

    def stop(self) -> None:
        self._servos.stop()

    def take_presses(self) -> tuple[bool, ...]:
        """A folded arm gives way to a push too, but that is no touch."""
        with self._reflex_lock:
            return tuple(pressed and not self._folded for pressed in self._reflex.take_presses())

    def restrain_base(self, command: tuple[float, float]) -> tuple[tuple[float, float], str]:
        """The protective stop counts on arms that are to be folded being so."""
        sticking_out = any(-side * joint.angle < FOLDED_ENOUGH for side, joint in zip(SIDES, self.joints, strict=True))
        if self._folded and sticking_out and any(command):
            return (0.0, 0.0), NOT_FOLDED
        return command, ""

    def release(self) -> None:
        self._reflex.release()


class TagRobot(WheeledRobot):
    def __init__(
        self, rig: TagRig, field: Area, clock: Clock, operator: Operator, limits: Limits, *, dry_run: bool = False
    ) -> None:
        self._rig = rig
        super().__init__(rig, field, connectors(rig, clock), clock, operator, limits, dry_run=dry_run)

    def _radius_of_arms(self) -> float:
        shoulder = self._rig.base.width / 2
        length = self._rig.arms.reach - shoulder
        return hypot(length * sin(FOLDED_ENOUGH), shoulder + length * cos(FOLDED_ENOUGH)) + ARM_RADIUS

    def _own_parts(self, devices: Mapping[str, Any]) -> dict[str, Part]:
        self.arms = Touching(devices["arms"], self._rig.arms, self.clock, folded=not self.limits.contact)
        self.driving.restraint = self.arms.restrain_base
        return {"arms": self.arms}

    def drive(self, command: tuple[float, float], period: float) -> None:
        self.supervisor.submit({"driving": command}, period)

    def raw(self) -> Raw:
        return Raw(*self.view(), self.arms.take_presses())
