"""What `asobi rig check` makes of a wheeled robot's base and lidar."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import BaseState, Fault
from asobi.hardware.driving import Guard, check_battery, check_view, sighting
from asobi.hardware.inspection import Account, Connectors, Finding, try_devices
from asobi.hardware.wheeled.robot import WheeledRig
from asobi.perception.lidar.people import Sees, find_people
from asobi.perception.lidar.scan import Scan
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import aligned


def inspect_devices(
    rig: WheeledRig, sees: Sees, connectors: Connectors, own_accounts: Mapping[str, Account], clock: Clock
) -> Iterator[Finding]:
    accounts: dict[str, Account] = {
        "base": partial(_base, rig),
        "lidar": partial(_lidar, rig, "lidar", sees),
        "low_lidar": partial(_lidar, rig, "low_lidar", "legs"),
        **own_accounts,
    }
    return try_devices(rig, connectors, accounts, clock)


def _base(rig: WheeledRig, state: BaseState) -> str:
    check_battery(state, rig.base)
    if rig.base.driver == "ros" and not rig.base.topics.watchdog:
        raise Fault("base", "base.topics.watchdog is 0; give the base's own node a command time-out, and put it there")
    return "no battery reading, so no low-battery stop" if state.voltage is None else f"battery {state.voltage:.1f} V"


def _lidar(rig: WheeledRig, name: str, sees: Sees, scan: Scan) -> str:
    lidar = getattr(rig, name)
    check_view(name, scan, lidar)
    still = Motion(0j, 0.0, 0.0, 0.0)
    guard = Guard(rig.base, rig.safety, rig.field.area)
    allowed, reason = guard.permit((0.1, 0.0), still, [sighting(scan, lidar, still)])
    if not allowed[0]:
        raise Fault(name, f"the robot would not move from here: {reason}")
    scan = aligned(scan, lidar, 0.0)
    people = find_people(scan, sees) + lidar.position
    seen = ", ".join(f"({person.real:.1f}, {person.imag:.1f})" for person in people) or "nobody"
    return f"{np.isfinite(scan.ranges).mean():.0%} of beams return; people at (ahead, left) in m: {seen}"
