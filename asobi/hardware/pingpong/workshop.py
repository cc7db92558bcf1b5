"""What the `rig` and `replay` commands do for ping-pong."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from asobi.core.errors import unknown
from asobi.envs.pingpong.perception import Onboard
from asobi.envs.pingpong.state import CAMERAS, STEREO
from asobi.envs.pingpong.task import ReturnTask
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning import Station
from asobi.hardware.inspection import Account, Finding, require_addresses, try_devices
from asobi.hardware.pingpong import assistant, cameras, commissioning, racket_frame
from asobi.hardware.pingpong.course import Waypoint
from asobi.hardware.pingpong.emulation import Emulation
from asobi.hardware.pingpong.parts import check_start, words
from asobi.hardware.pingpong.robot import check_addresses, connectors
from asobi.hardware.pingpong.warm_up import warm_up
from asobi.hardware.rally.inspection import inspect_senses
from asobi.hardware.workbench import Calibration, Workbench
from asobi.rigs.pingpong import PingPongRig

REPLAYER = "asobi.hardware.pingpong.recording:PingPongReplayer"
PLAN = commissioning.PLAN


def _task(rig: PingPongRig) -> ReturnTask:
    return ReturnTask(1, {"rig": rig})


def _guard(closed: bool) -> str:
    return "it is closed" if closed else "it is open"


def inspect(rig: PingPongRig, clock: Clock, emulation: Emulation | None = None) -> Iterator[Finding]:
    def racket(reading: Waypoint) -> str:
        check_start(reading[1], rig.racket)
        return f"it is at {words(reading[1])}"

    def camera(frame: Any) -> str:
        return f"its mean brightness is {frame.image.mean():.0f} of 255"

    devices = connectors(rig, clock, emulation.cameras if emulation else None)
    if not rig.player.source:
        del devices["player"]
    accounts: dict[str, Account] = {"racket": racket, "guard": _guard, **dict.fromkeys(CAMERAS, camera)}
    yield from try_devices(rig, devices, accounts, clock)
    if not rig.player.source:
        yield Finding("player", True, "the rig gives no player.source, so there will be no hint of the spin")


def check(rig: PingPongRig, emulated: PingPongRig | None) -> list[Finding]:
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        if emulation:
            emulation.hold(racket_frame.ball_on)
        findings = list(inspect(bench.rig, bench.clock, emulation))
        if emulation:
            emulation.clear()
        return findings + inspect_senses(bench, emulated is not None)


@contextmanager
def open_station(rig: PingPongRig, emulated: PingPongRig | None) -> Iterator[Station[PingPongRig]]:
    if not emulated:
        check_addresses(rig)
    warm_up(_task(rig), emulated=False)
    Onboard(rig)  # which compiles the stereo
    with Workbench(rig, emulation := Emulation(_task(emulated), believed=rig) if emulated else None) as bench:
        script = assistant.Assistant(emulated, emulation).script() if emulated and emulation else None
        devices = connectors(bench.rig, bench.clock, emulation.cameras if emulation else None)
        inspection = partial(inspect, bench.rig, bench.clock, emulation)
        yield Station(bench.rig, devices, bench.clock, bench.technician(script), inspection)


def calibrate_racket(rig: PingPongRig, emulate: bool) -> Calibration:
    """It only creeps, so it needs no commissioning. An emulated robot has the errors in `racket_frame` to find."""
    with open_station(rig, racket_frame.miscalibrated(rig) if emulate else None) as station:
        robot = racket_frame.creeping_robot(station.rig, station.devices, station.clock, station.operator)
        with closing(robot):
            return racket_frame.find_frame(rig, robot)


WITH_BOARD = {
    **{name: (cameras.find_lens, (name,)) for name in CAMERAS},
    "table": (cameras.find_places, CAMERAS),
    "clock": (cameras.find_offset, STEREO),
}
"""How each part is found, and through which cameras."""


def calibrate(rig: PingPongRig, part: str, emulate: bool) -> Calibration:
    if part == "racket":
        return calibrate_racket(rig, emulate)
    if part not in WITH_BOARD:
        raise unknown("part", part, [*WITH_BOARD, "racket"])
    find, names = WITH_BOARD[part]
    if not emulate:
        names = STEREO if part == "table" and not rig.player.source else names
        require_addresses(rig, *names)
    truly = assistant.miscalibrated(rig, part) if emulate else rig
    with Workbench(rig, emulation := Emulation(_task(truly), believed=rig) if emulate else None) as bench:
        operator = bench.technician(assistant.Assistant(truly, emulation).script() if emulation else None)
        devices = connectors(bench.rig, bench.clock, emulation.cameras if emulation else None)
        return find(cameras.Sitting(rig, {name: bench.keep(devices[name]()) for name in names}, bench.clock, operator))
