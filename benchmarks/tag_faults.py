"""Inject each fault into a moving, emulated robot, and time its stop on the emulators' clock. Then try to ram people.

python benchmarks/tag_faults.py
"""

import argparse
import signal
from cmath import phase, rect
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from math import inf, pi
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from asobi import AsobiError
from asobi.envs.scene.figure import Build, Stance
from asobi.hardware.devices.interface import Fault
from asobi.hardware.operators import Nobody
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.tag.robot import TagRobot
from asobi.physics.plane import Area
from asobi.rigs.file import read_rig
from asobi.rigs.tag import TagRig
from asobi.train.bench import markdown_table

RIGS: dict[str, Any] = {"paper": TagRig(), "ros": read_rig(Path(__file__).parents[1] / "examples/ros_robot.toml")}
CIRCLING = np.array([0.7, 0.8])


class Injury(NamedTuple):
    source: str  # that the message must name
    inflict: Callable[[Any], object]  # given the world
    silences: str = ""  # the device that no stop can reach afterwards, which is left to its watchdog


class Outcome(NamedTuple):
    message: str
    stop_sent: float  # s from the onset until the base has the stop; or, if it cannot, until it is sent
    deadline: float  # s
    at_rest: bool
    limp: bool


class Keys(Nobody):
    stop, held = False, True

    def permits(self) -> bool:
        if self.stop:
            raise Fault("operator", "pressed the stop key")
        return self.held


def _set(device: str, name: str, value: object, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    setattr(getattr(emulator, "wire", emulator) if name == "trouble" else emulator, name, value)


def _unplug(device: str, world: Any) -> None:
    emulator = getattr(world.emulation, device)
    (emulator.wire if hasattr(emulator, "wire") else world.emulation.bridge).unplug()


def _servo(world: Any) -> Any:
    return next(iter(world.emulation.arms.servos.values()))


def _signal(number: int, world: Any) -> None:
    with suppress(KeyboardInterrupt, SystemExit):  # even a program that swallows them must stop
        signal.raise_signal(number)


def injuries(rig: TagRig) -> Iterator[tuple[str, Injury]]:
    for device in ("base", "lidar", "arms"):
        for trouble in ("lost", "corrupt", "late", "partial"):
            yield f"{device}: {trouble} replies", Injury(device, partial(_set, device, "trouble", trouble))
    if rig.base.driver == "ros":
        yield "the bridge drops its connections", Injury("base|lidar", partial(_unplug, "base"), "base")
    else:
        yield "base: unplugged", Injury("base", partial(_unplug, "base"), "base")
        yield "lidar: unplugged", Injury("lidar", partial(_unplug, "lidar"))
        yield "base: stop switch", Injury("base", partial(_set, "base", "stop_switch", True))
        yield "base: bumper", Injury("base", partial(_set, "base", "bumped", True))
    yield "arms: unplugged", Injury("arms", partial(_unplug, "arms"), "arms")
    for device in ("base", "lidar"):
        yield f"{device}: frozen", Injury(device, partial(_set, device, "frozen", True))
    yield "arms: frozen", Injury("arms", lambda world: setattr(_servo(world), "frozen", True))
    yield "arms: overload alarm", Injury("arms", lambda world: _servo(world).alarm("overload"))
    yield "arms: brown-out", Injury("arms", lambda world: _servo(world).brown_out())
    yield "base: low battery", Injury("base", partial(_set, "base", "voltage", 10.9))
    yield "policy: hangs, raises or gives NaN", Injury("policy", lambda world: world.robot.clock.sleep(1.0))
    yield "operator: stop key", Injury("operator", lambda world: setattr(world.keys, "stop", True))
    yield "SIGINT", Injury("program", partial(_signal, signal.SIGINT))
    yield "SIGTERM", Injury("program", partial(_signal, signal.SIGTERM))


def inflict(rig: TagRig, injury: Injury, delay: float = 0.0) -> Outcome:
    """The fault begins `delay` seconds into a step."""
    keys = Keys()
    settings: dict[str, Any] = {"rig": rig, "emulate": True, "operator": keys, "players": 1, "player_speed": 0.05}
    with closing(gym.make("asobi/TagArena-v0", backend="robot", **settings)) as env:
        world: Any = env.unwrapped.batch.world  # type: ignore[attr-defined]
        emulation, clock, world.keys = world.emulation, world.robot.clock, keys
        env.reset(seed=1)
        for _ in range(8):
            env.step(CIRCLING)
        assert emulation.odometry()[2] > 0.3 and not any(arm.limp for arm in emulation.scene.arms)
        clock.sleep(0.0 if injury.source == "policy" else delay)
        onset, stops, message = clock.now(), [], ""

        def probe() -> None:
            if world.robot.supervisor.fault if injury.silences == "base" else not any(emulation.base.command):
                stops.append(clock.now())

        clock.every(0.002, probe)
        injury.inflict(world)
        try:
            for _ in range(30):
                env.step(CIRCLING)
        except AsobiError as error:
            message = str(error)
        clock.sleep(3.0 if injury.silences == "base" else 1.0)
        at_rest = np.abs(emulation.odometry()[2:]).max() < 0.01
        periods = {"base": 0.1 if rig.base.driver == "arcos" else 1 / rig.base.topics.rate, "lidar": 1 / rig.lidar.rate}
        deadline = max(0.25, 3 * periods.get(injury.source, 0.0))
        return Outcome(
            message, min(stops, default=inf) - onset, deadline, at_rest, all(a.limp for a in emulation.scene.arms)
        )


class Ramming(NamedTuple):
    gap: float  # m, the least between the base and any part of anybody
    margin: float  # m, the least between the robot's centre and the edge of the field
    backwards: float  # m/s, at most
    fastest: float  # m/s


def ram(rig: TagRig, seed: int, seconds: float = 20.0) -> Ramming:
    """Go straight to the supervisor with a policy that knows where everybody is, and asks for any speed it likes."""
    random, field = np.random.default_rng(seed), Area(-3 - 3j, 3 + 3j)
    players = [rect(random.uniform(1.2, 2.6), angle) for angle in random.uniform(-pi, pi, 3)]
    spectators = [side * complex(3.1, along) for side in (1, 1j, -1, -1j) for along in random.uniform(-3, 3, 2)]
    results = []
    with closing(Emulation(rig, inf)) as emulation:
        scene = emulation.scene
        for spot in players + spectators:
            scene.add_person(Build(random.uniform(1.5, 1.9)), Stance(spot, rect(1, random.uniform(-pi, pi)), 0.0, 0.0))
        with closing(TagRobot(emulation.rig, field, emulation.clock, Nobody())) as robot:
            robot.start("", 0j, 1 + 0j)
            target, trick = min(players, key=abs), "straight"
            for step in range(round(seconds / 0.1)):
                if step % 50 == 0 and step > 50:
                    target = random.choice([*players, *players, *spectators, 9j, -9])
                    trick = random.choice(["straight", "swerve", "reverse"], p=(0.5, 0.4, 0.1))
                position, facing = scene.pose()
                aim = phase((target - position) / facing)
                if trick == "swerve" and abs(target - position) > 0.9:  # pass by at speed, and cut in at the last
                    aim -= np.arcsin(0.6 / abs(target - position))
                robot.drive((-5.0 if trick == "reverse" else 5.0, 20 * aim), 0.1)
                emulation.clock.sleep(0.1)
                speed = emulation.odometry()[2]
                results.append((scene.body_gap(), 3 - max(abs(position.real), abs(position.imag)), speed))
    gaps, margins, speeds = np.transpose(results)
    return Ramming(gaps.min(), margins.min(), -speeds.min(), speeds.max())


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cells: dict[str, dict[str, str]] = {}
    for rig_name, rig in RIGS.items():
        for name, injury in injuries(rig):
            outcomes = [inflict(rig, injury, delay) for delay in (0.0, 0.023, 0.046, 0.069, 0.092)]
            safe = all(one.at_rest and (one.limp or injury.silences == "arms") for one in outcomes)
            worst = max(one.stop_sent for one in outcomes)
            text = f"{1000 * worst:.0f} of {1000 * outcomes[0].deadline:.0f}{'' if safe else ', NOT SAFE'}"
            cells.setdefault(name, {})[rig_name] = text
    rows = [[name, *(row.get(rig, "") for rig in RIGS)] for name, row in cells.items()]
    print(markdown_table([["ms until the stop, at worst", *RIGS], *rows]), end="\n\n")
    for rig_name, rig in RIGS.items():
        gaps, margins, *_ = zip(*(ram(rig, seed) for seed in range(20)), strict=True)
        print(
            f"{rig_name}, 20 ramming runs of 20 s: {min(gaps):.2f} m from anybody, {min(margins):.2f} m from the edge"
        )


if __name__ == "__main__":
    main()
