"""What perception makes of simulated players in `bullet`, beside the model of that in `fast`.

python -m benchmarks.rally_senses [--players 8] [--duration 40]
"""

import argparse
from typing import Any

import numpy as np

import asobi
from asobi.core.seeds import training_seed
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.tables import markdown_table

SIGNALS = {"smile": "face", "seriousness": "face", "blinks": "face", "pulse": "pulse", "ball_speed": "ball_speed"}
"""And what tells that each was measured."""


def exchanges(backend: str, players: int, duration: float) -> list[tuple[Any, Any, Any, Any]]:
    """For each player: the person, and what was sensed, their response before it and the ball in each exchange."""
    env = make_batch_env("PingPongRally-v0", 1, backend, {"duration": duration})
    played = []
    world = env.batch.world
    task = env.batch.task
    policy = asobi.load_policy("meta-ai", env)
    for player in range(players):
        (observations, _) = env.reset(seed=training_seed(player, "senses"))
        state = None
        sensed = []
        truths = []
        while not task.reports["terminated"][0]:
            actions, state = policy.predict(observations, state)
            env.advance(actions)
            observations = task.observations.flat
            sensed.append(world.sensed.copy())
            truths.append(world.truth.copy())
        truth = np.concatenate(truths)
        played.append((task.people[0].copy(), np.concatenate(sensed)[1:], truth["player"][:-1], truth["ball"]))  # type: ignore[attr-defined]
    return played


def figures(played: list[tuple[Any, Any, Any, Any]]) -> dict[str, str]:
    _, sensed, shown, balls = (np.hstack(one) for one in zip(*played, strict=True))
    found = {}
    for name, flag in SIGNALS.items():
        pairs = [(true[name][seen[flag] > 0], seen[name][seen[flag] > 0]) for _, seen, true, _ in played]
        errors = [measured - true for true, measured in pairs if len(true)]
        biases = [one.mean() for one in errors]
        rest = np.hstack([one - one.mean() for one in errors])
        found[name] = (
            f"{np.mean(sensed[flag] > 0):.0%}; {np.mean(biases):+.2f} ± {np.std(biases):.2f}; {rest.std():.2f}"
        )
    errors = [
        (seen["limit"] - np.where(true["forehand"], person["forehand"], person["backhand"]))[seen["swing"]]
        for person, seen, true, _ in played
    ]
    biases = [one.mean() for one in errors if len(one)]
    rest = np.hstack([one - one.mean() for one in errors if len(one)])
    share = sensed["swing"].sum() / shown["returned"].sum()
    found["limit speed"] = f"{share:.0%}; {np.mean(biases):+.2f} ± {np.std(biases):.2f}; {rest.std():.2f}"
    found["strokes mistaken"] = f"{np.mean((sensed['forehand'] != shown['forehand'])[sensed['swing']]):.1%}"
    found["returns lost, s an exchange"] = f"{1 - balls['landed'].mean():.1%}, {balls['seconds'].mean():.2f}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=8)
    parser.add_argument("--duration", type=float, default=40)
    arguments = parser.parse_args()
    bullet, fast = (figures(exchanges(world, arguments.players, arguments.duration)) for world in ("bullet", "fast"))
    rows = [[name, bullet[name], fast[name]] for name in bullet]
    print(markdown_table([["measured in; a player's bias; noise", "`bullet`", "`fast`"], *rows]))


if __name__ == "__main__":
    main()
