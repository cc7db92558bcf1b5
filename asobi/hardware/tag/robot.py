"""The tag robot's devices, connected and under the supervisor."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Lock
from typing import Any

from asobi.core.errors import AsobiError
from asobi.envs.tag.arms import Reflex
from asobi.envs.tag.onboard import Raw
from asobi.hardware.clock import Clock
from asobi.hardware.devices.dynamixel import Servos
from asobi.hardware.devices.interface import JointGoal, JointsDevice
from asobi.hardware.driving import Driving, Guard, connect_base, connect_lidar
from asobi.hardware.operators import Operator
from asobi.hardware.supervisor import TICK, Part, Supervisor
from asobi.physics.plane import Area, Point
from asobi.rigs.tag import Arms, TagRig


def connectors(rig: TagRig, clock: Clock) -> dict[str, Callable[[], Any]]:
    """What connects each device. The lidar is last, since its scans go stale while they are not read."""
    servos = {"left arm": rig.arms.left, "right arm": rig.arms.right}
    return {
        "arms": lambda: Servos("arms", rig.arms, servos, TICK, clock),
        "base": lambda: connect_base(rig.base, rig.ros, clock),
        "lidar": lambda: connect_lidar(rig.lidar, rig.ros, clock),
    }


def check_ports(rig: TagRig) -> None:
    if missing := [f"{name}.port" for name in ("base", "lidar", "arms") if not getattr(rig, name).port]:
        raise AsobiError(f"the rig gives no {', '.join(missing)}; fill it in, or emulate (--emulate, emulate=True)")


class Touching:
    """The arms as a `Part`. No policy commands them: they are held straight out, within the rig's force cap."""

    def __init__(self, servos: JointsDevice, rig: Arms, clock: Clock) -> None:
        self._servos, self._rig, self._clock = servos, rig, clock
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
            joints = [(joint.angle, joint.torque * self.feeling) for joint in self.joints]
            torques = self._reflex.tick(self._clock.now(), joints)
        self._servos.write([JointGoal(0.0, torque) for torque in torques])

    def stop(self) -> None:
        self._servos.stop()

    def take_presses(self) -> tuple[bool, ...]:
        with self._reflex_lock:
            return self._reflex.take_presses()

    def release(self) -> None:
        self._reflex.release()


class TagRobot:
    def __init__(self, rig: TagRig, field: Area, clock: Clock, operator: Operator, *, dry_run: bool = False) -> None:
        self.clock, self.started = clock, clock.now()
        limits = Guard(rig.base, rig.lidar, rig.safety, field)
        with ExitStack() as exits:
            arms, base, lidar = (exits.enter_context(closing(make())) for make in connectors(rig, clock).values())
            self.driving = Driving(base, lidar, (rig.base, rig.lidar), limits, clock)
            self.arms = Touching(arms, rig.arms, clock)
            parts: dict[str, Part] = {"driving": self.driving, "arms": self.arms}
            self.supervisor = Supervisor(parts, clock, operator, hold_to_run=rig.safety.hold_to_run, dry_run=dry_run)
            exits.callback(self.supervisor.close)
            exits.callback(self.rest)
            self._exits = exits.pop_all()

    def start(self, request: str, position: Point, facing: Point) -> None:
        """Have the operator confirm that the robot stands there, and make it ready. Time is counted from here."""
        self.rest()
        self.supervisor.start(request)
        with self.supervisor.reading("driving"):
            self.driving.place(position, facing)
        self.started = self.clock.now()

    def drive(self, command: tuple[float, float], period: float) -> None:
        self.supervisor.submit({"driving": command}, period)

    def raw(self) -> Raw:
        with self.supervisor.reading("driving"):
            now, scan = self.clock.now(), self.driving.scan
            motion, scan_motion = self.driving.motion(now), self.driving.scan_motion()
        scan = replace(scan, time=scan.time - self.started)
        return Raw(now - self.started, motion, scan, scan_motion, self.arms.take_presses())

    def close(self) -> None:
        self._exits.close()

    def rest(self) -> None:
        """Stop, and wait until the base has braked: one whose motors are turned off at speed may coast."""
        self.supervisor.rest()
        self.clock.sleep(self.driving.braking_time())
