"""Puts the paper's questionnaire to simulated beginners, and plays every policy against each model of a player.

python -m benchmarks.rally_results [--episodes 2000]
"""

import argparse
from typing import Any

import numpy as np

import asobi
from asobi.evaluation.tables import markdown_table
from tests.support.rally_baseline import ENV, best_fixed_policy

PAPER = {"arousal": 0.96, "motivation": 0.81, "pleasure": 0.37}
"""The fractions of the paper's 27 beginners who reported more of each with the Meta-AI."""
METRICS = ("motivation", "pleasure", "arousal")


def paired_difference(ours: Any, theirs: Any) -> str:
    """Format the mean difference between paired episodes, with its 95 % interval."""
    return f"{np.mean(ours - theirs):+.3f} ± {1.96 * np.std(ours - theirs) / np.sqrt(len(ours)):.3f}"


def questionnaire(episodes: int) -> str:
    fixed = best_fixed_policy(level="beginner")
    on, off = (asobi.evaluate(ENV, policy, episodes, level="beginner").episodes for policy in ("meta-ai", fixed))
    rows = [[f"`meta-ai` against `fixed` at {fixed.parameters.speed} m/s", "the paper", "ours", "the mean difference"]]
    for name, share in PAPER.items():
        rows.append(
            [
                f"More {name}",
                f"{share:.0%}",
                f"{np.mean(on[name] > off[name]):.0%}",
                paired_difference(on[name], off[name]),
            ]
        )
    return markdown_table(rows)


def comparison(episodes: int) -> tuple[str, str]:
    rows = [["players", "policy", "success", *METRICS, "rally_length"]]
    gains = []
    for players in ("flow", "surprise", "moods"):
        policies = {
            "fixed": best_fixed_policy(players=players),
            **{name: name for name in ("meta-ai", "tuned", "learned")},
        }
        played = {
            name: asobi.evaluate(ENV, policy, episodes, players=players).episodes for name, policy in policies.items()
        }
        for name, metrics in played.items():
            means = (f"{metrics[metric].mean():z.3f}" for metric in METRICS)
            title = f"`{name}`" + (f", {policies[name].parameters.speed} m/s" if name == "fixed" else "")
            rows.append(
                [
                    f"`{players}`",
                    title,
                    f"{metrics['success'].mean():.1%}",
                    *means,
                    f"{metrics['rally_length'].mean():.1f}",
                ]
            )
        pairs = ("motivation", "tuned"), ("pleasure", "fixed")
        gains.append(
            [
                f"`{players}`",
                *(paired_difference(played["learned"][metric], played[other][metric]) for metric, other in pairs),
            ]
        )
    return markdown_table(rows), markdown_table(
        [["`learned`", "motivation, over `tuned`", "pleasure, over `fixed`"], *gains]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=2000)
    episodes = parser.parse_args().episodes
    print(questionnaire(episodes), *comparison(episodes), sep="\n\n")


if __name__ == "__main__":
    main()
