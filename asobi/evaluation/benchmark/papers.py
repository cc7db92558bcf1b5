"""Each paper's figures beside ours, which are measured as the benchmark runs. The docs' results pages go further."""

from collections.abc import Iterator
from math import sqrt
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ellipk, ellipkinc

from asobi.evaluation.evaluate import Episodes, evaluate
from asobi.physics.vectors import GRAVITY
from asobi.policies.loading import load_policy

REPRODUCED = "reproduced"
MISSED = "not reproduced"
FITTED = "fitted"
UNCHECKABLE = "not checkable"
GOALIE, LEAN = 0.6, 0.1  # the paper's m and rad
BEGINNERS_SPEED = 3.2  # m/s, at which `fixed` suits beginners best


class Row(NamedTuple):
    figure: str
    paper: str
    ours: str
    status: str


def _played(env_id: str, policy: Any, episodes: int, **options: Any) -> Episodes:
    return evaluate(env_id, policy, episodes, **options).episodes


def _verdict(holds: Any) -> str:
    return REPRODUCED if holds else MISSED


def tag_figures(episodes: int) -> Iterator[Row]:
    touch = {name: _played("Tag-v0", name, episodes)["touch"].mean() for name in ("go-round", "parallel", "onward")}
    rates = ", ".join(f"{name} {share:.0%}" for name, share in touch.items())
    yield Row("Who touches most, in simulation", "go-round", rates, _verdict(touch["go-round"] == max(touch.values())))
    second = max(("parallel", "onward"), key=touch.__getitem__)
    yield Row("Which of the older two touches more", "parallel", second, FITTED if second == "parallel" else MISSED)
    paths = [{"path": path, "start": side} for path in ("straight", "curve", "zigzag") for side in ("left", "right")]
    for name, count in (("go-round", 6), ("parallel", 4)):
        trials = (_played("Tag-v0", name, 1, player_speed=0.74, control_period=0.025, **path) for path in paths)
        touches = sum(int(trial["touch"][0]) for trial in trials)
        figure = f"Touches by {name} at 0.74 m/s, on our guesses at the real trials' paths"
        yield Row(figure, f"{count} of 6", f"{touches} of 6", _verdict(touches == count))


def darumasan_figures(episodes: int) -> Iterator[Row]:
    for millimetres, paper in ((40, "79 %, 11 of 14"), (80, "81 %, 13 of 16")):
        accuracy = _played("DarumasanJudge-v0", "threshold", episodes, strictness=millimetres / 1000)["accuracy"]
        yield Row(f"The judge's accuracy at {millimetres} mm, by episode", paper, f"{np.nanmean(accuracy):.0%}", FITTED)
    played = _played("DarumasanApproach-v0", "approach", episodes)
    force = np.median(played["peak_force"][played["touch"]]) if played["touch"].any() else np.nan
    yield Row("The force of a touch", "0.9 to 2.0 N", f"{force:.1f} N at the median", FITTED)


def goalie_figures(episodes: int) -> Iterator[Row]:
    modulus = np.cos(LEAN / 2) ** 2
    swing = sqrt(GOALIE / GRAVITY) * (ellipk(modulus) - ellipkinc(np.arcsin(sqrt(0.5 / modulus)), modulus))
    for figure, paper, ours in (("Free fall", 0.35, sqrt(2 * GOALIE / GRAVITY)), ("A pendulum's fall", 0.87, swing)):
        yield Row(f"{figure}, from its equations", f"{paper} s", f"{ours:.3f} s", _verdict(round(ours, 2) == paper))
    times = _played("GoalieDive-v0", "keyframes", max(episodes // 20, 20))["dive_time"]
    yield Row("The dive, by another body with our angles", "0.64 s", f"{np.nanmean(times):.2f} s", UNCHECKABLE)


def pingpong_figures(episodes: int) -> Iterator[Row]:
    blind, seeing = (
        np.nanmedian(_played("PingPong-v0", "planner", episodes, estimate_spin=spin)["landing_error"])
        for spin in (False, True)
    )
    figure = "Accuracy gained by estimating spin (OMRON, 2019), on other balls"
    yield Row(figure, "36.5 cm", f"{100 * (blind - seeing):.1f} cm", UNCHECKABLE)
    fixed = load_policy("fixed", "PingPongRally-v0", speed=BEGINNERS_SPEED)
    on, off = (_played("PingPongRally-v0", policy, episodes, level="beginner") for policy in ("meta-ai", fixed))
    for metric, paper in (("arousal", 96), ("motivation", 81), ("pleasure", 37)):
        share = np.mean(on[metric] > off[metric])
        status = FITTED if (share > 0.5) == (paper > 50) else MISSED
        yield Row(f"Beginners with more {metric} under the Meta-AI", f"{paper} %", f"{share:.0%}", status)


def against_the_paper(game: str, paper_figures: str, episodes: int) -> list[dict[str, str]]:
    """The rows of one game. Its manifest names `paper_figures`, which takes a number of episodes and yields `Row`s."""
    rows: Iterator[Row] = resolve_name(paper_figures)(episodes)
    return [{"game": game, **row._replace(ours=row.ours.replace("%", " %"))._asdict()} for row in rows]
