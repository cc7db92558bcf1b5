"""Measures perception's errors on simulated players in `bullet`, and compares the sensor model of `fast` with them.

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
"""For each signal, the field that is positive when it was measured."""


def play_exchanges(backend: str, players: int, duration: float) -> list[tuple[Any, Any, Any, Any]]:
    """Play one episode with each player.

    Returns, for each player: their record; and for each exchange, what was sensed, the player's true response before
    it, and the ball.
    """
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


def error_cells(played: list[tuple[Any, Any, Any, Any]]) -> dict[str, str]:
    """Return, for each signal, how often it is measured, the players' biases, and the noise."""
    _, sensed, shown, balls = (np.hstack(column) for column in zip(*played, strict=True))
    found = {}
    for name, flag in SIGNALS.items():
        pairs = [(true[name][seen[flag] > 0], seen[name][seen[flag] > 0]) for _, seen, true, _ in played]
        errors = [measured - true for true, measured in pairs if len(true)]
        biases = [error.mean() for error in errors]
        noise = np.hstack([error - error.mean() for error in errors])
        found[name] = (
            f"{np.mean(sensed[flag] > 0):.0%}; {np.mean(biases):+.2f} ± {np.std(biases):.2f}; {noise.std():.2f}"
        )
    errors = [
        (seen["limit"] - np.where(true["forehand"], person["forehand"], person["backhand"]))[seen["swing"]]
        for person, seen, true, _ in played
    ]
    biases = [error.mean() for error in errors if len(error)]
    noise = np.hstack([error - error.mean() for error in errors if len(error)])
    share = sensed["swing"].sum() / shown["returned"].sum()
    found["limit speed"] = f"{share:.0%}; {np.mean(biases):+.2f} ± {np.std(biases):.2f}; {noise.std():.2f}"
    found["strokes mistaken"] = f"{np.mean((sensed['forehand'] != shown['forehand'])[sensed['swing']]):.1%}"
    found["returns lost, s an exchange"] = f"{1 - balls['landed'].mean():.1%}, {balls['seconds'].mean():.2f}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=8)
    parser.add_argument("--duration", type=float, default=40)
    arguments = parser.parse_args()
    bullet, fast = (
        error_cells(play_exchanges(world, arguments.players, arguments.duration)) for world in ("bullet", "fast")
    )
    rows = [[name, bullet[name], fast[name]] for name in bullet]
    print(markdown_table([["measured in; a player's bias; noise", "`bullet`", "`fast`"], *rows]))


if __name__ == "__main__":
    main()
