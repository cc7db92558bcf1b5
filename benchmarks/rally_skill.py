"""Scores the skill model on real tennis strokes, and on the limit speeds of unseen simulated players.

python -m benchmarks.rally_skill DATA [--write]
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from asobi.analysis.skill_fit import LabelledSwing, fit_networks, fit_strokes, refit_strokes
from asobi.analysis.swing_report import make_report
from asobi.evaluation.tables import markdown_table
from asobi.perception.skill.limit_speed import limit_speed
from asobi.perception.skill.model import SHIPPED_SKILL_MODEL, SkillModel, read_model, write_model
from asobi.perception.skill.skeletons import Array, Skeletons, fuse_skeletons, table_to_player_frame
from asobi.perception.skill.strokes import SWING_KINDS, as_right_handed, has_swung
from asobi.perception.skill.swing_clips import read_clips
from tests.support.rally_players import SPEEDS, SimulatedPlayer, skill_scores

TRAINING_SEEDS = range(600)
TEST_SEEDS = range(10_000, 10_100)
DRILL_SEEDS = range(30)  # as many players as the paper had
VIEWS = {  # the streams' rates in Hz, and the noise
    "two streams at 30 Hz": ((30.0, 31.0), 1.0),
    "one at 30 Hz": ((30.0,), 1.0),
    "two at 30 Hz, three times the noise": ((30.0, 31.0), 3.0),
}


def labelled_swings(seeds: Iterable[int], balls: int, drilled: bool = False) -> Iterator[LabelledSwing]:
    """Yield swings with their true limit speeds, or if `drilled`, with those measured from 20 balls at each speed."""
    rows: list[tuple[int, float, Array, Array]] = []
    for seed in seeds:
        person = SimulatedPlayer(seed)
        speeds = np.repeat(SPEEDS, 20)
        limits = list(person.limits)
        if drilled:
            limits = [
                limit_speed(speeds, [person.landing_error(speed, forehand) for speed in speeds])
                for forehand in (True, False)
            ]
        for ball in person.play(balls, lambda *row: rows.append(row)):
            streams, t, positions, confidences = map(np.array, zip(*rows, strict=True))
            rows.clear()
            body = fuse_skeletons(
                Skeletons(t, streams, table_to_player_frame(positions), confidences), ball.start, ball.end
            )
            if body is not None and has_swung(body := as_right_handed(body, person.right_handed)):
                yield LabelledSwing(str(seed), body, SWING_KINDS[not ball.forehand], limits[not ball.forehand])


def tennis_table(path: Path) -> str:
    """Return the accuracy on each tennis recording. A clip that cannot be read counts as wrong."""
    model = read_model()
    sessions = read_clips(path)
    players = refit_strokes([path], model, None)[1]["players"]
    fitted = [player["accuracy"] * player["used"] / player["swings"] for player in players]
    shipped = [
        fmean(swing["kind"] == swing["label"] for swing in make_report(session, model, None)["swings"])
        for session in sessions
    ]
    rows = [
        ["recording", *(player["name"].split()[-1] for player in players), "mean"],
        ["hand found", *(player["hand"] for player in players), ""],
        ["swings", *(str(player["swings"]) for player in players), ""],
        ["fitted to the others", *(f"{share:.1%}" for share in (*fitted, fmean(fitted)))],
        ["shipped", *(f"{share:.1%}" for share in (*shipped, fmean(shipped)))],
    ]
    return markdown_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="fit the shipped model again, and stop")
    arguments = parser.parse_args()
    if arguments.write:
        known = list(labelled_swings(TRAINING_SEEDS, 6))
        command = "python -m benchmarks.rally_skill DATA --write"
        return write_model(SHIPPED_SKILL_MODEL, SkillModel(fit_strokes(known[:1200]), fit_networks(known), [command]))
    print(tennis_table(arguments.data / "pingpong" / "tennis_strokes.npz"), end="\n\n", flush=True)
    results = {name: skill_scores(TEST_SEEDS, *view) for name, view in VIEWS.items()}
    with TemporaryDirectory() as folder:
        known = list(labelled_swings(DRILL_SEEDS, 60, drilled=True))
        write_model(
            path := Path(folder, "drilled.safetensors"), SkillModel(fit_strokes(known), fit_networks(known), [])
        )
        results["fitted to 30 drills"] = skill_scores(TEST_SEEDS, *VIEWS["two streams at 30 Hz"], path)
    rows = [[name, *(f"{scores[name]:.4f}" for scores in results.values())] for name in results["fitted to 30 drills"]]
    print(markdown_table([["m/s, or a share", *results], *rows]))


if __name__ == "__main__":
    main()
