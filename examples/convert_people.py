"""Convert public recordings of people to the table that `tracks=FILE` reads: t, id, x, y in seconds and metres.

    python examples/convert_people.py DATA/people tracks

writes one file per set, such as `tracks/eth.csv`. The sets and their authors are listed in docs/tracks.md.
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

Samples = Iterator[tuple[float, str, float, float]]


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def basketball(folder: Path) -> Samples:
    for clip in sorted(folder.glob("basket_*.txt")):
        for frame, player, x, y in np.loadtxt(clip, delimiter=","):
            yield frame / 19.98, f"{clip.stem}/{player:.0f}", x / 100, y / 100


def citr(folder: Path) -> Samples:
    for walker in sorted(folder.glob("*/p*.csv")):
        for row in rows(walker):
            yield int(row["frame"]) / 29.97, f"{walker.parent.name}/{walker.stem}", float(row["x"]), float(row["y"])


def obsmat(path: Path, frame_rate: float) -> Samples:
    for frame, person, x, _, y, *_ in np.loadtxt(path):
        yield frame / frame_rate, f"{person:.0f}", x, y


def juelich(path: Path) -> Samples:
    for person, frame, x, y, _ in np.loadtxt(path):
        yield frame / 16, f"{person:.0f}", x / 100, y / 100


def thor_magni(path: Path) -> Samples:
    # One helmet is worn in many separate pieces, so the piece is the person.
    for row in rows(path):
        yield float(row["Time"]), f"{float(row['tracklet_id']):.0f}", float(row["x"]), float(row["y"])


def vru(folder: Path) -> Samples:
    for person in sorted(folder.glob("*/*.csv")):
        for row in rows(person):
            yield float(row["timestamp"]), f"{person.parent.name}/{person.stem}", float(row["x"]), float(row["y"])


SETS: dict[str, tuple[str, Callable[[Path], Samples]]] = {
    "basketball": ("basketball_3x3", basketball),
    "citr": ("citr", citr),
    "eth": ("eth_ucy/eth_obsmat.txt", lambda path: obsmat(path, frame_rate=15)),
    "juelich": ("juelich/uo-050-180-180.txt", juelich),
    "thor_magni": ("thor_magni/Scenario_5.csv", thor_magni),
    "ucy": ("eth_ucy/zara01_obsmat.txt", lambda path: obsmat(path, frame_rate=25)),
    "vru": ("vru", vru),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Convert recordings of people to tables of t, id, x, y.")
    parser.add_argument("people", type=Path, help="the folder that holds the sets")
    parser.add_argument("out", type=Path, help="the folder to write to")
    arguments = parser.parse_args()
    found = {name: place for name, (place, _) in SETS.items() if (arguments.people / place).exists()}
    if not found:
        parser.error(f"{arguments.people} holds none of: {', '.join(place for place, _ in SETS.values())}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, (place, read) in SETS.items():
        if name not in found:
            print(f"{name}: no {place}, passed over")
            continue
        samples = [(f"{t:.4f}", person, f"{x:.4f}", f"{y:.4f}") for t, person, x, y in read(arguments.people / place)]
        table = arguments.out / f"{name}.csv"
        with table.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("t", "id", "x", "y"), *samples])
        print(f"{table}: {len({person for _, person, _, _ in samples})} people, {len(samples)} rows")


if __name__ == "__main__":
    main()
