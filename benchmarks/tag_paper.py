"""Repeats the tag paper's experiments: its simulation, and the least distances of its Tables 1 and 2.

python -m benchmarks.tag_paper
"""

import argparse
from itertools import product

import asobi
from asobi.evaluation.tables import format_metrics, markdown_table

EPISODES = 5000
SPEEDS = (0.5, 0.6, 0.75)  # m/s
PAPERS_PERIOD = 0.025  # s

# The paper's figures: the least distance in metres, from the left and from the right. A star marks a missed touch.
TRIALS = [
    ("1", "parallel", "straight", 0.74, "0.845", "0.842"),
    ("1", "parallel", "curve", 0.74, "0.541", "0.902 *"),
    ("1", "parallel", "zigzag", 0.74, "0.577", "0.913 *"),
    ("1", "go-round", "straight", 0.74, "0.709", "0.718"),
    ("1", "go-round", "curve", 0.74, "0.652", "0.755"),
    ("1", "go-round", "zigzag", 0.74, "0.595", "0.711"),
    ("2", "go-round", "straight", 0.37, "0.698", "0.787"),
    ("2", "go-round", "curve", 0.37, "0.521", "0.505"),
    ("2", "go-round", "zigzag", 0.5, "0.567", "0.744"),
]


def simulation() -> str:
    rows = [["touch", *(f"{speed} m/s" for speed in SPEEDS), "stops before a touch"]]
    for period, name in product((PAPERS_PERIOD, 0.1), ("go-round", "parallel", "onward")):
        results = [asobi.evaluate("Tag-v0", name, EPISODES, player_speed=v, control_period=period) for v in SPEEDS]
        stops = [(result.episodes["emergency_stop"] & ~result.episodes["touch"]).mean() for result in results]
        shares = [format_metrics(result)["touch"] for result in results]
        rows.append([f"{name}, {period} s", *shares, ", ".join(f"{100 * share:.1f}" for share in stops) + " %"])
    return markdown_table(rows)


def touches(name: str, **parameters: float) -> list[str]:
    policy = asobi.load_policy(name, "Tag-v0", **parameters)
    return [format_metrics(asobi.evaluate("Tag-v0", policy, EPISODES, player_speed=speed))["touch"] for speed in SPEEDS]


def steering_gains() -> str:
    rows = [["go-round's touch, 0.1 s", *(f"{speed} m/s" for speed in SPEEDS)]]
    for gain in (2, 3, 6, 12):
        rows.append([f"steering gain {gain}", *touches("go-round", steering_gain=gain)])
    return markdown_table(rows)


def chase_radii() -> str:
    rows = [["touch, 0.1 s", *(f"{speed} m/s" for speed in SPEEDS)]]
    for radius, name in product((0.5, 0.8, 0.9), ("parallel", "onward")):
        rows.append([f"{name}, chase radius {radius} m", *touches(name, chase_radius=radius)])
    return markdown_table(rows)


def real_trials() -> str:
    rows = [["Table", "Method", "Path", "m/s", "Left, paper", "Left, here", "Right, paper", "Right, here"]]
    for table, name, path, speed, *theirs in TRIALS:
        rows.append([table, name, path, str(speed)])
        for start, paper in zip(("left", "right"), theirs, strict=True):
            trial = asobi.evaluate(
                "Tag-v0", name, 1, path=path, start=start, player_speed=speed, control_period=PAPERS_PERIOD
            ).episodes
            rows[-1] += [paper, f"{trial['min_distance'][0]:.3f}{'' if trial['touch'][0] else ' *'}"]
    return markdown_table(rows)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(simulation(), steering_gains(), chase_radii(), real_trials(), sep="\n\n")


if __name__ == "__main__":
    main()
