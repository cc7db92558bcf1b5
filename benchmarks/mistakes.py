"""Puts each single wrong sign, origin or id into a rig, and counts the mistakes that commissioning catches.

    python -m benchmarks.mistakes [RIG...]

The correct rig is commissioned first. So a mistake is caught only if it also invalidates the stored result of the check
that concerns it.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from asobi.evaluation.tables import markdown_table
from asobi.hardware.commissioning.checks import Results
from asobi.rigs.file import read_rig, rig_to_toml
from tests.support.rig_mistakes import (
    RIGS,
    commission_emulated,
    mistakes,
    try_mistake,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="*", metavar="RIG", help=f"any of {', '.join(RIGS)}")
    rows = [["rig", "mistakes", "caught", "fastest", "nearest to the table"]]
    for name in parser.parse_args().rigs or RIGS:
        with TemporaryDirectory() as folder:
            path = Path(folder, "rig.toml")
            path.write_text(rig_to_toml(RIGS[name]), encoding="utf-8")
            if failure := commission_emulated(RIGS[name], RIGS[name], Results(RIGS[name], RIGS[name], path)).failure:
                sys.exit(f"{name} fails with no mistake in it: {failure}")
            commissioned = read_rig(path)
        outcomes = []
        for mistake in mistakes(commissioned):
            outcomes.append(try_mistake(commissioned, mistake))
            print(f"{name}, {mistake.name}: {outcomes[-1].failure or 'NOT CAUGHT'}", file=sys.stderr)
        failures, speeds, heights = zip(*outcomes, strict=True)
        fastest = f"{max(speeds):.2f} {'rad/s' if commissioned.game == 'goalie' else 'm/s'}"
        lowest = f"{min(heights):.2f} m" if min(heights) < np.inf else ""
        rows.append([name, f"{len(outcomes)}", f"{sum(map(bool, failures))}", fastest, lowest])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
