"""Puts one wrong sign, origin or id into a rig, and commissions it on an emulated robot that is set up correctly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import reduce
from io import StringIO
from itertools import combinations
from math import hypot
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from asobi import AsobiError
from asobi.core.options import merged
from asobi.hardware.commissioning.checks import CheckContext, Results, commission
from asobi.hardware.robot import load_robot_type
from asobi.rigs.file import read_rig, rig_type
from tests.support import ROOT

EXAMPLES = ROOT / "examples"
RIGS: dict[str, Any] = {
    **{game: rig_type(game).template() for game in ("tag", "darumasan", "goalie", "pingpong")},
    "ros_robot": read_rig(EXAMPLES / "ros_robot.toml"),
}
SHIFTS = (-0.1, 0.1)  # m
RACKET_SHIFTS = (-0.5, -0.1, 0.03, 0.1, 0.5)  # m
PROBE_PERIOD = 0.01  # s between readings of the robot


class Mistake(NamedTuple):
    """One mistake that an owner could make in a rig file or in the cabling."""

    name: str
    settings: dict[str, Any]
    """The wrong settings, by their dotted names."""
    exchanged: tuple[str, str] | None = None
    """Two devices, each of which is on the other's port."""


class CommissioningResult(NamedTuple):
    """What commissioning found, and how the robot moved meanwhile."""

    failure: str
    """The checks that failed. It is empty if the robot passed."""
    fastest: float  # m/s of the base or the racket, or rad/s of a goalie's joint that has torque
    lowest: float  # m between the racket's edge and the table, at least


def _setting_of(rig: Any, setting: str) -> Any:
    return reduce(getattr, setting.split("."), rig)


def _shifted(rig: Any, setting: str, changes: tuple[float, ...]) -> Iterator[Mistake]:
    value = _setting_of(rig, setting)
    for change in changes:
        if isinstance(value, tuple):
            for axis, unit in enumerate(np.eye(len(value))):
                yield Mistake(f"{setting}[{axis}] {change:+g}", {setting: (value + change * unit).tolist()})
        else:
            wrong = (value + change + 180) % 360 - 180 if setting.endswith("yaw") else value + change
            yield Mistake(f"{setting} {change:+g}", {setting: wrong})


def _servo_mistakes(rig: Any, servos: list[str]) -> Iterator[Mistake]:
    for servo in servos:
        yield Mistake(f"{servo}.sign", {f"{servo}.sign": -_setting_of(rig, servo).sign})
        if servo != "arm.servo":  # whose zero is found by homing
            yield from _shifted(rig, f"{servo}.offset", (20,))
    for first, second in combinations(servos, 2):
        ids = {f"{first}.id": _setting_of(rig, second).id, f"{second}.id": _setting_of(rig, first).id}
        yield Mistake(f"{first} and {second} have each other's id", ids)


def _wheeled_mistakes(rig: Any) -> Iterator[Mistake]:
    for lidar in ("lidar", "low_lidar")[: 1 + rig.low_lidar.fitted]:
        yield Mistake(f"{lidar}.upside_down", {f"{lidar}.upside_down": True})
        yield from _shifted(rig, f"{lidar}.yaw", (-5, 5, 90, 180))
        yield from _shifted(rig, f"{lidar}.height", (-0.03, 0.03))
        for axis in "xy":
            yield from _shifted(rig, f"{lidar}.{axis}", SHIFTS)
    if rig.low_lidar.fitted:
        yield Mistake("the lidars have each other's port", {}, ("lidar", "low_lidar"))


def mistakes(rig: Any) -> Iterator[Mistake]:
    """Yield every single mistake that applies to the rig."""
    if rig.game == "tag":
        yield from _servo_mistakes(rig, ["arms.left", "arms.right"])
        yield from _shifted(rig, "arms.height", (-0.03,))
        yield from _wheeled_mistakes(rig)
    elif rig.game == "darumasan":
        yield from _servo_mistakes(rig, ["arm.servo"])
        yield from _servo_mistakes(rig, ["avatar.body", "avatar.arm"])
        for setting in ("arm.height", "arm.x", "arm.travel_per_turn"):
            yield from _shifted(rig, setting, (-0.03,))
        yield from _wheeled_mistakes(rig)
    elif rig.game == "goalie":
        yield from _servo_mistakes(rig, [f"joints.{role}" for role in rig.joints.present])
        for signs in ((1, -1), (-1, 1)):
            yield Mistake(f"bus.tilt_signs {signs}", {"bus.tilt_signs": signs})
        yield from _shifted(rig, "camera.position", (-0.15, 0.15))
        yield from _shifted(rig, "camera.turned", (-10, 10))
    else:
        yield from _shifted(rig, "racket.origin", RACKET_SHIFTS)
        yield from _shifted(rig, "racket.turned", (-14, 3))
        for camera in ("left", "right"):
            yield from _shifted(rig, f"{camera}.position", (0.1,))
            yield from _shifted(rig, f"{camera}.turned", (2,))
        yield Mistake("the cameras have each other's source", {}, ("left", "right"))


def _make_probe(game: str, emulation: Any) -> Callable[[], tuple[float, float]]:
    """Return a function that reads the robot's speed, and the racket's height above the table."""

    def base() -> tuple[float, float]:
        return abs(emulation.odometry()[2]), np.inf

    def racket() -> tuple[float, float]:
        position, velocity, _, pitch = emulation.racket(emulation.clock.now())
        return hypot(*velocity), position.z - emulation.rig.racket.radius * np.cos(pitch)

    goals: list[Any] = []

    def joints() -> tuple[float, float]:
        """The speed is averaged over 0.1 s, since a goal moves in steps."""
        if emulation.simulated_robot.limp:
            goals.clear()
        else:
            goals.append(emulation.simulated_robot.drives["goal"].copy())
        return (np.abs(goals[-1] - goals[-11]).max() / (10 * PROBE_PERIOD) if len(goals) > 10 else 0.0), np.inf

    return {"goalie": joints, "pingpong": racket}.get(game, base)


def commission_emulated(
    rig: Any, true_rig: Any, results: Results, exchanged: tuple[str, str] | None = None
) -> CommissioningResult:
    """Commission `rig` on an emulated robot that is built from `true_rig`, and record how it moves."""
    robot = load_robot_type(rig.game)
    readings = [(0.0, np.inf)]

    def watched(*arguments: Any, make: Any = robot.emulate, **keywords: Any) -> Any:
        emulation = make(*arguments, **keywords)
        probe = _make_probe(rig.game, emulation)
        emulation.clock.every(PROBE_PERIOD, lambda: readings.append(probe()))
        return emulation

    @contextmanager
    def open_context() -> Iterator[CheckContext[Any]]:
        with patch.object(robot, "emulate", watched), robot.open_check_context(rig, true_rig) as context:
            devices = dict(context.devices)
            if exchanged:
                devices[exchanged[0]], devices[exchanged[1]] = devices[exchanged[1]], devices[exchanged[0]]
            yield replace(context, devices=devices)

    with redirect_stderr(StringIO()):
        findings = list(commission(robot.plan, results, open_context))
    speeds, heights = zip(*readings, strict=True)
    return CommissioningResult(
        "; ".join(f"{name}: {detail}" for name, ok, detail in findings if not ok), max(speeds), min(heights)
    )


def try_mistake(commissioned: Any, mistake: Mistake) -> CommissioningResult:
    """Commission again with the mistake. `commissioned` is the correct rig, with its stored results."""
    settings = {**commissioned.model_dump(), "commissioning": commissioned.commissioning}
    changes = dict(mistake.settings)
    for device in mistake.exchanged or ():
        changes[f"{device}.{'port' if 'port' in settings[device] else 'source'}"] = "the other's"
    for setting, value in changes.items():
        settings = merged(settings, reduce(lambda inner, name: {name: inner}, reversed(setting.split(".")), value))
    try:
        rig = type(commissioned).check(settings)
        return commission_emulated(rig, commissioned, Results(rig, commissioned), mistake.exchanged)
    except AsobiError as error:
        return CommissioningResult(f"refused at once: {error}", 0.0, np.inf)
