"""Measures each dive in both engines, and plots the goalie paper's Figure 3 with our dives in it.

    python -m benchmarks.goalie_paper [--figure FILE] [--robots N] [--rig RIG --tuned POLICY]

There is no ball. A row is the mean over robots that are randomised as in an episode. Each dives to both sides.
"""

import argparse
from collections.abc import Iterator
from math import sqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym

import asobi
from asobi.evaluation.tables import markdown_table
from asobi.rigs.file import read_rig
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframes
from tests.support.goalie_dives import ENGINES, ENV, LEAN, SPRING, Curve, dives, free_fall, pendulum


def cases(rig: GoalieRig, tuned: str, folder: Path) -> Iterator[tuple[str, GoalieRig, Keyframes]]:
    """Yield the name, rig and keyframes of each kind of dive."""

    def built(**changes: Any) -> GoalieRig:
        return rig.model_copy(update={"body": rig.body.model_copy(update=changes)})

    frames = rig.read_keyframes()
    searched: Any = asobi.load_policy(tuned, gym.make(ENV, rig=rig))
    straight = frames.with_values({f"halt.both.{part}": 0 for part in ("hip_pitch", "knee", "ankle_pitch")})
    (upright := folder / "upright.toml").write_text(straight.text(), encoding="utf-8")
    stiff = {name: frame.model_copy(update={"relax": False}) for name, frame in frames.dive.items()}
    yield "keyframes", rig, frames
    yield "tuned", rig, searched.keyframes
    yield "keyframes, from upright", built(keyframes=str(upright)), straight
    yield "keyframes, never relaxed", rig, frames.model_copy(update={"dive": stiff})
    yield "keyframes, yielding shoulder", built(yielding_shoulder=True), frames
    yield "keyframes, spring hip", built(spring_hip=SPRING), frames
    yield "keyframes, both", built(yielding_shoulder=True, spring_hip=SPRING), frames


def row_of(falls: Any) -> list[str]:
    sides = (" / ".join(f"{mean:.3f}" for mean in falls[name].mean(axis=0)) for name in ("landing_time", "reach"))
    shares = (f"{falls[name].mean():.0%}" for name in ("arm_first", "relaxed", "head_contact"))
    loads = ((falls[name].mean(axis=1), digits) for name, digits in (("impact", 0), ("gear_load", 2), ("gear_peak", 1)))
    spreads = (
        f"{load.mean():.{digits}f} ± {1.96 * load.std(ddof=1) / sqrt(len(load)):.{digits}f}" for load, digits in loads
    )
    return [*sides, *shares, *spreads]


def plot_falls(path: Path, curves: dict[str, Curve]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    for name, (times, heights) in curves.items():
        style = "-" if "MuJoCo" in name else ":" if "PyBullet" in name else "--"
        colour = {"keyframes": "C0", "tuned": "C1", "keyframes, from upright": "C2"}.get(
            name.rsplit(", ", 1)[0], "0.45"
        )
        axes.plot(times, heights, style, color=colour, label=f"{name}: {times[-1]:.2f} s")
    axes.set(
        xlabel="time from the decision (s)", ylabel="height of the top of the head (m)", xlim=(0, 1.45), ylim=(0, 0.62)
    )
    axes.legend(fontsize="small", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--robots", type=int, default=20)
    parser.add_argument("--rig")
    parser.add_argument("--tuned", default="tuned")
    arguments = parser.parse_args()
    rig: Any = read_rig(arguments.rig) if arguments.rig else GoalieRig()
    curves = {"free fall": free_fall(), f"pendulum from {LEAN} rad": pendulum(LEAN)}
    print(*(f"{name}: {times[-1]:.3f} s" for name, (times, _) in (curves | {"from 0.25 rad": pendulum(0.25)}).items()))
    table = [
        [
            "dive",
            "engine",
            "s, left / right",
            "reach, m",
            "arm first",
            "relaxed",
            "head",
            "impact, N",
            "gear_load, N m",
            "gear_peak, N m",
        ]
    ]
    with TemporaryDirectory() as folder:
        for index, (name, case_rig, keyframes) in enumerate(cases(rig, arguments.tuned, Path(folder))):
            for engine, kind in ENGINES.items():
                falls, curve = dives(case_rig, keyframes, kind, arguments.robots)
                table.append([name, engine, *row_of(falls)])
                curves |= {f"{name}, {engine}": curve} if index < 3 else {}
    print(markdown_table(table))
    if arguments.figure:
        plot_falls(arguments.figure, curves)


if __name__ == "__main__":
    main()
