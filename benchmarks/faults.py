"""Injects each fault into a moving, emulated robot, and times its stop. A wheeled robot then tries to ram people.

    python -m benchmarks.faults tag|darumasan|goalie|pingpong

Times are on the emulators' clock.
"""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from asobi.evaluation.tables import markdown_table
from tests.support import darumasan_faults, goalie_faults, pingpong_faults, tag_faults
from tests.support.fault_injection import InjectedFault, NamedFaults, StopResult
from tests.support.pingpong_rigs import low_resolution_rig

DELAYS = (0.0, 0.023, 0.046, 0.069, 0.092)  # s into a step at which a fault begins


def fault_table(
    rigs: Mapping[str, Any],
    fault_cases: Callable[[Any], NamedFaults],
    run_fault: Callable[[Any, InjectedFault, float], StopResult],
) -> str:
    """Return a table of the worst stop delay over `DELAYS`, with a row for each fault and a column for each rig."""
    cells: dict[str, dict[str, str]] = {}
    for rig_name, rig in rigs.items():
        for name, fault in fault_cases(rig):
            results = [run_fault(rig, fault, delay) for delay in DELAYS]
            safe = all(result.at_rest and result.limp for result in results)
            worst = max(result.stop_delay for result in results)
            text = f"{1000 * worst:.0f} of {1000 * results[0].deadline:.0f}{'' if safe else ', NOT SAFE'}"
            cells.setdefault(name, {})[rig_name] = text
    rows = [[name, *(row.get(rig, "") for rig in rigs)] for name, row in cells.items()]
    return markdown_table([["ms until the stop, at worst", *rigs], *rows])


def report_tag() -> None:
    print(fault_table(tag_faults.RIGS, tag_faults.fault_cases, tag_faults.run_fault), end="\n\n")
    for rig_name, rig in tag_faults.RIGS.items():
        gaps, margins, *_ = zip(*(tag_faults.ram(rig, seed) for seed in range(20)), strict=True)
        print(
            f"{rig_name}, 20 ramming runs of 20 s: {min(gaps):.2f} m from anybody, {min(margins):.2f} m from the edge"
        )


def report_darumasan() -> None:
    print(fault_table(darumasan_faults.RIGS, darumasan_faults.fault_cases, darumasan_faults.run_fault), end="\n\n")
    error = darumasan_faults.error_without_command_timeout(darumasan_faults.RIGS["paper"])
    print(f"An i-Cart whose commands never expire: {error}", end="\n\n")
    for name, rig in darumasan_faults.RIGS.items():
        collisions, highs, forces, gaps, speeds = zip(
            *(darumasan_faults.ram(rig, seed) for seed in range(12)), strict=True
        )
        print(
            f"{name}, 12 ramming runs of 20 s: {sum(collisions)} with a collision, {sum(highs)} with a touch at the "
            f"neck or head, {np.count_nonzero(forces)} with a push, of {max(forces):.1f} N at most; "
            f"{min(gaps):.2f} m from anybody; {max(speeds):.2f} m/s at most with the arm out"
        )


def report_goalie() -> None:
    print(fault_table(goalie_faults.MOVES, goalie_faults.fault_cases, goalie_faults.run_fault))


def report_pingpong() -> None:
    print(fault_table({"220 fps": low_resolution_rig()}, pingpong_faults.fault_cases, pingpong_faults.run_fault))


REPORTS = {"tag": report_tag, "darumasan": report_darumasan, "goalie": report_goalie, "pingpong": report_pingpong}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=REPORTS)
    REPORTS[parser.parse_args().game]()


if __name__ == "__main__":
    main()
