"""The FORPHEUS paper's figures beside ours."""

from collections.abc import Iterator

import numpy as np

from asobi.evaluation.benchmark.papers import FITTED, NOT_CHECKABLE, NOT_REPRODUCED, Comparison
from asobi.evaluation.evaluate import evaluate
from asobi.policies.loading import load_policy

BEGINNER_BALL_SPEED = 3.2  # m/s, the speed at which `fixed` suits beginners best


def figures(episodes: int) -> Iterator[Comparison]:
    without_spin = evaluate("PingPong-v0", "planner", episodes, estimate_spin=False).episodes
    with_spin = evaluate("PingPong-v0", "planner", episodes, estimate_spin=True).episodes
    gain = np.nanmedian(without_spin["landing_error"]) - np.nanmedian(with_spin["landing_error"])
    yield Comparison(
        figure="Accuracy gained by estimating spin (OMRON, 2019), on other balls",
        paper="36.5 cm",
        ours=f"{100 * gain:.1f} cm",
        status=NOT_CHECKABLE,
    )
    fixed_policy = load_policy("fixed", "PingPongRally-v0", speed=BEGINNER_BALL_SPEED)
    with_meta_ai = evaluate("PingPongRally-v0", "meta-ai", episodes, level="beginner").episodes
    without_meta_ai = evaluate("PingPongRally-v0", fixed_policy, episodes, level="beginner").episodes
    for metric, papers_percent in (("arousal", 96), ("motivation", 81), ("pleasure", 37)):
        proportion = np.mean(with_meta_ai[metric] > without_meta_ai[metric])
        same_majority = (proportion > 0.5) == (papers_percent > 50)
        yield Comparison(
            figure=f"Beginners with more {metric} under the Meta-AI",
            paper=f"{papers_percent} %",
            ours=f"{proportion:.0%}",
            status=FITTED if same_majority else NOT_REPRODUCED,
        )
