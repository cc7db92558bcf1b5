"""Prints the darumasan paper's figures beside ours.

python -m benchmarks.darumasan_paper
"""

import argparse
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import asobi
from asobi.core.seeds import evaluation_seeds
from asobi.envs.darumasan.freeze_behaviour import BORDERLINE_MARGIN
from asobi.envs.darumasan.state import FREEZE_SCANS, MAX_PEOPLE, OBSERVER
from asobi.evaluation.tables import markdown_table

JUDGE = "asobi/DarumasanJudge-v0"
APPROACH = "asobi/DarumasanApproach-v0"
EPISODES = 4000


def task_after_freeze(policy: str, **options: Any) -> Any:
    """Play one freeze in each of `EPISODES` environments, and return the task."""
    env: Any = gym.make_vec(JUDGE, EPISODES, **options)
    judge = asobi.load_policy(policy, env)
    (observations, _) = env.reset(seed=evaluation_seeds(0, EPISODES).start)
    for _ in range(FREEZE_SCANS + 1):
        observations = env.step(judge.predict(observations)[0])[0]
    return env.batch.task


def rulings_of(task: Any) -> Any:
    people = np.arange(MAX_PEOPLE)
    return task.freeze_referees()["rulings"][(people > OBSERVER) & (people < task.scenarios["count"][:, None])]


def referee_rows() -> Iterator[list[str]]:
    rulings = rulings_of(task_after_freeze("threshold"))
    yield ["players who are out", "", f"{np.isfinite(rulings['out_at']).mean():.1%}"]
    yield [
        "within 30 mm of the line",
        "",
        f"{(abs(rulings['max_displacement'] - 0.08) < BORDERLINE_MARGIN).mean():.1%}",
    ]
    yield ["hidden throughout", "", f"{1 - rulings['seen'].mean():.1%}"]


def judge_rows() -> Iterator[list[str]]:
    """Yield each judge's accuracy. It is pooled over players, as the paper's is."""
    for policy, line, paper in [
        ("threshold", 0.04, "78.6 % (11 of 14)"),
        ("threshold", 0.08, "81.3 % (13 of 16)"),
        *(("learned", line, "") for line in (0.04, 0.08, 0.16)),
    ]:
        tallies = [
            task_after_freeze(policy, strictness=line, **arms).freeze_referees()["tally"]
            for arms in ({}, {"fidget": 0})
        ]
        false_outs, missed = (tallies[0][name].sum() / tallies[0]["scored"].sum() for name in ("false_outs", "missed"))
        armless = tallies[1]["false_outs"].sum() / tallies[1]["scored"].sum()
        ours = f"{1 - false_outs - missed:.1%}; false outs {false_outs:.1%}, or {armless:.1%} with no arm moved"
        yield [f"accuracy of {policy} at {1000 * line:.0f} mm", paper, ours]


def touch_rows() -> Iterator[list[str]]:
    for posture in ("away", "facing", "bending"):
        for allowance in (0.075, 0.0):
            policy = asobi.load_policy("approach", APPROACH, allowance=allowance)
            played = asobi.evaluate(APPROACH, policy, EPISODES, postures=posture, step_away=0).episodes
            touch = played["touch"][played["in_reach"]]
            forces = played["peak_force"][played["touch"]]
            force = f" at {forces.mean():.1f} N" if len(forces) else ""
            paper = "most, at 0.9–2.0 N" if allowance else ""
            yield [f"touched, {posture}, {1000 * allowance:.0f} mm allowance", paper, f"{touch.mean():.1%}{force}"]


def learned_against_approach() -> Iterator[list[str]]:
    paper, learned = (asobi.evaluate(APPROACH, name, 2000).episodes for name in ("approach", "learned"))
    both = paper["success"] & learned["success"]
    for what, picked in (("both succeed", both), ("both touch", both & paper["touch"] & learned["touch"])):
        theirs = paper["time"][picked].mean()
        ours = learned["time"][picked].mean()
        yield [
            f"learned against approach, where {what}",
            "",
            f"{ours:.1f} against {theirs:.1f} s, {ours / theirs - 1:.0%}",
        ]
    yield ["learned's hardest push in 2,000 episodes", "under 20 N", f"{learned['peak_force'].max():.1f} N"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    table = markdown_table(
        [["", "the paper", "ours"], *referee_rows(), *judge_rows(), *touch_rows(), *learned_against_approach()]
    )
    print(table)


if __name__ == "__main__":
    main()
