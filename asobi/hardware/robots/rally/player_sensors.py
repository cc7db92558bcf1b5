"""The sensors that read the player, which are the face camera and the skeleton trackers.

A rig may have neither, and nothing that goes wrong with them stops the robot.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import needs_extra
from asobi.envs.rally.perception import Perception
from asobi.envs.rally.returner import ReturnResult
from asobi.envs.rally.state import Sensed
from asobi.envs.rally.task import RallyTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors, Describer, Finding, try_devices
from asobi.hardware.commissioning.settings import unset_address
from asobi.hardware.devices.camera import Camera, open_with_opencv
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.robot import RigSession
from asobi.perception.faces.haar_reader import CascadeReader
from asobi.rigs.pingpong import PingPongRig

if TYPE_CHECKING:  # these need the extra `ros`
    from asobi.hardware.devices.ros.skeletons import RosSkeletons, Skeleton
    from asobi.hardware.robots.rally.emulation import PlayerEmulation

BACKLOG_TIME = 0.5  # s of frames that may wait for perception

SkeletonCallback = Callable[[int, float, NDArray[np.float64], NDArray[np.float64]], None]
"""Takes a skeleton's stream, its seconds into the episode, its joints' positions and their confidences."""


class Outage(NamedTuple):
    """How often a sensor has measured nothing in an episode."""

    exchanges: int
    last_cause: str


def connectors(
    rig: PingPongRig, clock: Clock, emulation: "PlayerEmulation | None", *, wait: bool = False
) -> Connectors:
    """A function that connects each sensor. With `wait`, connecting the trackers waits for their first messages."""

    def connect_face() -> Camera:
        return Camera(
            "face",
            rig.face.source,
            clock,
            backlog=round(BACKLOG_TIME * rig.face.rate),
            open_capture=emulation.camera.open if emulation else open_with_opencv,
            **rig.face.model_dump(exclude={"source"}),
        )

    def connect_skeleton() -> "RosSkeletons":
        if not rig.skeleton.port:
            raise Fault("skeleton", "the rig gives no skeleton.port")
        with needs_extra("ros"):
            from asobi.hardware.devices.ros.skeletons import RosSkeletons
        return RosSkeletons(rig.skeleton, rig.ros, clock, wait=wait)

    return {"face": connect_face, "skeleton": connect_skeleton}


def start_emulation(task: RallyTask, clock: Clock) -> "PlayerEmulation":
    """Emulate the task's player and both sensors. Raises `AsobiError` without the extra `ros`."""
    with needs_extra("ros"):
        from asobi.hardware.robots.rally.emulation import PlayerEmulation
    return PlayerEmulation(task, clock)


class PlayerSensors:
    """Connects both sensors, and feeds their readings to `perception`. In real time, a thread of its own does that.

    `announce` gets a message for the operator when a sensor is lost, and when it is back.
    """

    def __init__(self, task: RallyTask, devices: Connectors, clock: Clock, announce: Callable[[str], None]) -> None:
        self._task = task
        self._clock = clock
        self._announce = announce
        self._lock = Lock()
        self._devices: dict[str, Camera | RosSkeletons] = {}
        self._failures: dict[str, str] = {}  # why a sensor has been given up for good
        self.on_skeleton: SkeletonCallback = lambda *skeleton: None
        self.reset(clock.now())
        with ExitStack() as exits:
            for name, connect in devices.items():
                try:
                    self._devices[name] = exits.enter_context(closing(connect()))
                except Fault as fault:
                    self._failures[name] = str(fault).removeprefix(f"{name}: ")
            exits.callback(clock.every(1 / task.rig.face.rate, self._read_devices))
            self._exits = exits.pop_all()

    def reset(self, episode_start: float) -> None:
        """Forget the last player, and count times from `episode_start` on the clock."""
        perception = Perception(self._task)
        with self._lock:
            self.perception = perception
            self._episode_start = episode_start
        self._lost: set[str] = set()
        self.outages: dict[str, Outage] = {}
        """By name, for each sensor that has been lost in this episode."""

    def fill_sensed(self, sensed: Sensed, result: ReturnResult) -> None:
        """Fill `sensed` after the robot's return, and announce any sensor that has been lost or is back."""
        self._read_devices()
        with self._lock:
            self.perception.fill_sensed(sensed, result, self._clock.now() - self._episode_start)
        for name in ("face", "skeleton"):
            if not sensed[name]:
                self._count_outage(name)
            elif name in self._lost:
                self._lost.remove(name)
                self._announce(f"The {name} is back.")

    def close(self) -> None:
        self._exits.close()

    def _count_outage(self, name: str) -> None:
        exchanges_before = self.outages[name].exchanges if name in self.outages else 0
        cause = self._cause_of_outage(name)
        self.outages[name] = Outage(exchanges_before + 1, cause)
        if name not in self._lost:
            self._announce(f"Playing on without the {name} ({cause}).")
        self._lost.add(name)

    def _cause_of_outage(self, name: str) -> str:
        if name in self._failures:
            return self._failures[name]
        try:
            self._devices[name].read()
        except Fault as fault:
            return str(fault).removeprefix(f"{name}: ")
        return "nobody is in view"

    def _read_devices(self) -> None:
        with self._lock:
            for name, device in self._devices.items():
                try:
                    for reading in device.drain():
                        if name not in self._failures and reading.time >= self._episode_start:
                            self._process(reading, reading.time - self._episode_start)
                except Exception as error:  # a user's own reader of faces may raise anything
                    self._failures[name] = f"its perception raised {error!r}"

    def _process(self, reading: "Frame | Skeleton", stamp: float) -> None:
        if isinstance(reading, Frame):
            self.perception.vitals.see(stamp, reading.image)
        else:
            self.perception.see_skeleton(reading.stream, stamp, reading.positions, reading.confidences)
            self.on_skeleton(reading.stream, stamp, reading.positions, reading.confidences)


def inspect_player_sensors(session: RigSession[PingPongRig]) -> list[Finding]:
    """What `asobi rig check` reports about these sensors. One that the rig lacks is no failure."""
    rig = session.rig
    emulation = None
    if session.emulation:
        emulation = session.close_at_exit(start_emulation(RallyTask(1, {"rig": rig}), session.clock))
        rig = emulation.rig
    present = {}
    absent = []
    for name, connect in connectors(rig, session.clock, emulation, wait=True).items():
        if setting := unset_address(rig, name):
            absent.append(Finding(name, True, f"the rig gives no {setting}, which only a rally uses"))
        else:
            present[name] = connect
    describers: dict[str, Describer] = {"face": _describe_face, "skeleton": _describe_skeletons}
    return [*try_devices(rig, present, describers, session.clock), *absent]


def _describe_face(frame: Frame) -> str:
    return "it sees a face" if CascadeReader().read(frame.time, frame.image) else "it sees no face"


def _describe_skeletons(joint_counts: list[int]) -> str:
    return f"they see {' and '.join(map(str, joint_counts))} joints"
