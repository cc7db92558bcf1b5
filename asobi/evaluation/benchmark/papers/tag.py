"""The tag paper's figures beside ours."""

from collections.abc import Iterator
from itertools import product

from asobi.evaluation.benchmark.papers import FITTED, NOT_REPRODUCED, Comparison, reproduction_status
from asobi.evaluation.evaluate import evaluate

TAG_TRIAL_SPEED = 0.74  # m/s, of the player in the paper's trials on the real robot
TAG_TRIAL_PERIOD = 0.025  # s between actions in those trials


def figures(episodes: int) -> Iterator[Comparison]:
    touch_rates = {
        policy: evaluate("Tag-v0", policy, episodes).episodes["touch"].mean()
        for policy in ("go-round", "parallel", "onward")
    }
    yield Comparison(
        figure="Who touches most, in simulation",
        paper="go-round",
        ours=", ".join(f"{policy} {rate:.0%}" for policy, rate in touch_rates.items()),
        status=reproduction_status(touch_rates["go-round"] == max(touch_rates.values())),
    )
    better = max(("parallel", "onward"), key=lambda policy: touch_rates[policy])
    yield Comparison(
        figure="Which of the older two touches more",
        paper="parallel",
        ours=better,
        status=FITTED if better == "parallel" else NOT_REPRODUCED,
    )
    for policy, papers_touches in (("go-round", 6), ("parallel", 4)):
        touches = _touches_in_six_trials(policy)
        yield Comparison(
            figure=f"Touches by {policy} at {TAG_TRIAL_SPEED} m/s, on our guesses at the real trials' paths",
            paper=f"{papers_touches} of 6",
            ours=f"{touches} of 6",
            status=reproduction_status(touches == papers_touches),
        )


def _touches_in_six_trials(policy: str) -> int:
    touches = 0
    for path, side in product(("straight", "curve", "zigzag"), ("left", "right")):
        trial = evaluate(
            "Tag-v0", policy, 1, player_speed=TAG_TRIAL_SPEED, control_period=TAG_TRIAL_PERIOD, path=path, start=side
        )
        touches += int(trial.episodes["touch"][0])
    return touches
