"""What `asobi rig check` does for the senses that read the player. A rig may have neither."""

from typing import Any

from asobi.core.errors import needs_extra
from asobi.envs.rally.task import RallyTask
from asobi.hardware.inspection import Finding, try_devices, unset_address
from asobi.hardware.rally.senses import connectors
from asobi.hardware.workbench import Workbench
from asobi.perception.faces.haar_reader import CascadeReader
from asobi.rigs.pingpong import PingPongRig


def _face(frame: Any) -> str:
    return f"it sees {'a' if CascadeReader().read(frame.time, frame.image) else 'no'} face"


def _skeletons(joints: list[int]) -> str:
    return f"they see {' and '.join(map(str, joints))} joints"


def inspect_senses(bench: Workbench[PingPongRig], emulate: bool) -> list[Finding]:
    rig, emulation = bench.rig, None
    if emulate:
        with needs_extra("ros"):
            from asobi.hardware.rally.emulation import Emulation
        rig = (emulation := bench.keep(Emulation(RallyTask(1, {"rig": rig}), bench.clock))).rig
    devices = connectors(rig, bench.clock, emulation, wait=True)
    absent = {name: setting for name in devices if (setting := unset_address(rig, name))}
    present = {name: connect for name, connect in devices.items() if name not in absent}
    findings = list(try_devices(rig, present, {"face": _face, "skeleton": _skeletons}, bench.clock))
    unused = (Finding(name, True, f"the rig gives no {one}, which only a rally uses") for name, one in absent.items())
    return [*findings, *unused]
