"""The face's camera and the skeleton streams. Nothing that goes wrong with them stops the robot.

What `asobi rig check` does for the senses that read the player. A rig may have neither.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Lock
from typing import Any

from asobi.core.errors import needs_extra
from asobi.envs.rally.perception import Perception
from asobi.envs.rally.returner import ReturnResult
from asobi.envs.rally.task import RallyTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors, Finding, try_devices
from asobi.hardware.commissioning.settings import unset_address
from asobi.hardware.devices.camera import Camera, open_with_opencv
from asobi.hardware.devices.interface import Fault
from asobi.hardware.robot import RigSession
from asobi.perception.faces.haar_reader import CascadeReader
from asobi.rigs.pingpong import PingPongRig

BACKLOG = 0.5  # s of frames that may wait for perception


def connectors(rig: PingPongRig, clock: Clock, emulation: Any, *, wait: bool = False) -> Connectors:
    def face() -> Camera:
        mode = rig.face.model_dump(exclude={"source"})
        opener = emulation.camera.open if emulation else open_with_opencv
        return Camera(
            "face", rig.face.source, clock, backlog=round(BACKLOG * rig.face.rate), open_capture=opener, **mode
        )

    def skeleton() -> Any:
        if not rig.skeleton.port:
            raise Fault("skeleton", "the rig gives no skeleton.port")
        with needs_extra("ros"):
            from asobi.hardware.devices.ros.skeletons import RosSkeletons
        return RosSkeletons(rig.skeleton, rig.ros, clock, wait=wait)

    return {"face": face, "skeleton": skeleton}


class Senses:
    """In real time the frames are read on a thread of their own. `say` is told when a sense is lost, and regained."""

    def __init__(self, task: Any, devices: Connectors, clock: Clock, say: Callable[[str], None]) -> None:
        self._task = task
        self._clock = clock
        self._say = say
        self._lock = Lock()
        self._devices: dict[str, Any] = {}
        self._broken: dict[str, str] = {}
        self.keep_skeleton: Callable[..., None] = lambda *skeleton: None
        self.reset(clock.now())
        with ExitStack() as exits:
            for name, connect in devices.items():
                try:
                    self._devices[name] = exits.enter_context(closing(connect()))
                except Fault as fault:
                    self._broken[name] = str(fault).removeprefix(f"{name}: ")
            exits.callback(clock.every(1 / task.rig.face.rate, self._read))
            self._exits = exits.pop_all()

    def reset(self, began: float) -> None:
        onboard = Perception(self._task)
        with self._lock:
            self.onboard = onboard
            self._began = began
        self._lost: set[str] = set()
        self.without: dict[str, tuple[int, str]] = {}
        """For each sense that was ever lost, in how many exchanges, and last why."""

    def fill_sensed(self, sensed: Any, stroke: ReturnResult) -> None:
        self._read()
        with self._lock:
            self.onboard.fill_sensed(sensed, stroke, self._clock.now() - self._began)
        for name in ("face", "skeleton"):
            if not sensed[name]:
                self.without[name] = self.without.get(name, (0, ""))[0] + 1, (why := self._why(name))
                if name not in self._lost:
                    self._say(f"Playing on without the {name} ({why}).")
                self._lost.add(name)
            elif name in self._lost:
                self._lost.remove(name)
                self._say(f"The {name} is back.")

    def close(self) -> None:
        self._exits.close()

    def _why(self, name: str) -> str:
        if name in self._broken:
            return self._broken[name]
        try:
            self._devices[name].read()
        except Fault as fault:
            return str(fault).removeprefix(f"{name}: ")
        return "nobody is in view"

    def _read(self) -> None:
        with self._lock:
            for name, device in self._devices.items():
                try:
                    for one in device.drain():
                        if name not in self._broken and one.time >= self._began:
                            self._see(name, one, one.time - self._began)
                except Exception as error:  # a user's own reader of faces may raise anything
                    self._broken[name] = f"its perception raised {error!r}"

    def _see(self, name: str, one: Any, stamp: float) -> None:
        if name == "face":
            self.onboard.vitals.see(stamp, one.image)
        else:
            self.onboard.see_skeleton(one.stream, stamp, one.positions, one.confidences)
            self.keep_skeleton(one.stream, stamp, one.positions, one.confidences)


def _face(frame: Any) -> str:
    return f"it sees {'a' if CascadeReader().read(frame.time, frame.image) else 'no'} face"


def _skeletons(joints: list[int]) -> str:
    return f"they see {' and '.join(map(str, joints))} joints"


def inspect_senses(session: RigSession[PingPongRig]) -> list[Finding]:
    rig = session.rig
    emulation = None
    if session.emulation:
        with needs_extra("ros"):
            from asobi.hardware.robots.rally.emulation import Emulation
        rig = (emulation := session.close_at_exit(Emulation(RallyTask(1, {"rig": rig}), session.clock))).rig
    devices = connectors(rig, session.clock, emulation, wait=True)
    absent = {name: setting for name in devices if (setting := unset_address(rig, name))}
    present = {name: connect for name, connect in devices.items() if name not in absent}
    findings = list(try_devices(rig, present, {"face": _face, "skeleton": _skeletons}, session.clock))
    unused = (Finding(name, True, f"the rig gives no {one}, which only a rally uses") for name, one in absent.items())
    return [*findings, *unused]
