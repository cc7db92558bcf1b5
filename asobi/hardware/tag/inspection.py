"""Finding each of the tag robot's devices and testing it, with nothing moving."""

from collections.abc import Callable, Iterator
from contextlib import closing
from math import degrees
from typing import Any, NamedTuple

import numpy as np

from asobi.core.errors import AsobiError
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import BaseState, Fault, JointState
from asobi.hardware.driving import Guard, check_battery, check_view
from asobi.hardware.supervisor import TICK
from asobi.hardware.tag.robot import connectors
from asobi.perception.people import find_people
from asobi.perception.scan import Scan
from asobi.physics.wheeled import Motion
from asobi.rigs.mount import aligned
from asobi.rigs.tag import TagRig

WATCH = 1.0  # s for which each device is read


class Finding(NamedTuple):
    device: str
    ok: bool
    detail: str


def inspect(rig: TagRig, clock: Clock) -> Iterator[Finding]:
    """A device that fails does not keep the others from being tried."""
    accounts: dict[str, Callable[[Any, TagRig], str]] = {"arms": _arms, "base": _base, "lidar": _lidar}
    for name, connect in connectors(rig, clock).items():
        try:
            if not getattr(rig, name).port:
                raise Fault(name, f"the rig gives no {name}.port")
            with closing(connect()) as device:
                for _ in range(round(WATCH / TICK)):
                    clock.sleep(TICK)
                    reading = device.read()
                finding = Finding(name, True, f"{device.description}; {accounts[name](reading, rig)}")
        except AsobiError as error:
            finding = Finding(name, False, str(error).removeprefix(f"{name}: "))
        yield finding


def _arms(joints: list[JointState], rig: TagRig) -> str:
    return f"the arms are {' and '.join(f'{degrees(joint.angle):+.0f}°' for joint in joints)} from straight out"


def _base(state: BaseState, rig: TagRig) -> str:
    check_battery(state, rig.base)
    if rig.base.driver == "ros" and not rig.base.topics.watchdog:
        raise Fault("base", "base.topics.watchdog is 0; give the base's own node a command time-out, and put it there")
    return "no battery reading, so no low-battery stop" if state.voltage is None else f"battery {state.voltage:.1f} V"


def _lidar(scan: Scan, rig: TagRig) -> str:
    check_view(scan, rig.lidar)
    scan, still = aligned(scan, rig.lidar, 0.0), Motion(0j, 0.0, 0.0, 0.0)
    allowed, reason = Guard(rig.base, rig.lidar, rig.safety, rig.field.area).permit((0.1, 0.0), still, scan, still)
    if not allowed[0]:
        raise Fault("lidar", f"the robot would not move from here: {reason}")
    people = find_people(scan, rig.lidar_sees) + rig.lidar.position
    seen = ", ".join(f"({person.real:.1f}, {person.imag:.1f})" for person in people) or "nobody"
    return f"{np.isfinite(scan.ranges).mean():.0%} of beams return; people at (ahead, left) in m: {seen}"
