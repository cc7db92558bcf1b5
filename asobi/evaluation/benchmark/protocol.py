"""The benchmark's protocol: default options, the episodes of seed 0, and the terms in each game's manifest."""

from asobi.core.registry import Entry

VERSION = 1
QUICK = 20  # times fewer episodes, with --quick


def episodes_of(entry: Entry, backend: str, *, quick: bool) -> int:
    terms = entry.benchmark
    return max((terms.episodes if backend == "fast" else terms.slow_episodes) // (QUICK if quick else 1), 2)
