"""Compares `learned` with `go-round` on recorded people who were not used for fitting or training.

    python examples/convert_people.py DATA/people tracks
    python -m benchmarks.tag_people tracks

Each row is `asobi eval Tag-v0 POLICY --set tracks=FILE --set player_speed=0.6 --episodes 2000`.
"""

import argparse
from pathlib import Path

import asobi
from asobi.envs.people.tracks import read_tracks
from asobi.evaluation.statistics import estimate_mean
from asobi.evaluation.tables import format_estimate, format_metrics, markdown_table

SETS = ("thor_magni", "eth", "basketball")
METRICS = ("success", "emergency_stop", "time_to_touch")
EPISODES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare learned with go-round on recorded people.")
    parser.add_argument("tracks", type=Path, help="the folder that convert_people.py wrote")
    folder = parser.parse_args().tracks
    rows = [["set (people)", "policy", *METRICS, "seconds sooner, paired"]]
    for name in SETS:
        path = folder / f"{name}.csv"
        baseline, learned = (
            asobi.evaluate("Tag-v0", policy, EPISODES, tracks=path, player_speed=0.6)
            for policy in ("go-round", "learned")
        )
        sooner = estimate_mean(baseline.episodes["time_to_touch"] - learned.episodes["time_to_touch"])
        rows.append(
            [f"{name} ({len(read_tracks(path))})", "go-round", *(format_metrics(baseline)[m] for m in METRICS), ""]
        )
        rows.append(
            ["", "learned", *(format_metrics(learned)[m] for m in METRICS), format_estimate(sooner, as_percent=False)]
        )
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
