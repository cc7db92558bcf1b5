"""The figures of each game's paper beside ours, for `asobi bench --papers`. The docs' results pages go further.

A game's manifest names a function as `paper_figures`. It takes a number of episodes, measures our figures, and
yields a `Comparison` for each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

REPRODUCED = "reproduced"
NOT_REPRODUCED = "not reproduced"
FITTED = "fitted"  # we tuned the simulation to agree, so the agreement is no evidence
NOT_CHECKABLE = "not checkable"


class Comparison(NamedTuple):
    """One figure: what it is, the paper's value, our value, and one of the four statuses above."""

    figure: str
    paper: str
    ours: str
    status: str


@dataclass(frozen=True)
class PaperResult:
    """A `Comparison` with the name of its game, as `results.json` holds it."""

    game: str
    figure: str
    paper: str
    ours: str
    status: str


def compare_with_paper(game: str, paper_figures: str, episodes: int) -> list[PaperResult]:
    """Measure one game's figures. `paper_figures` is the `module:name` from its manifest."""
    comparisons: Iterator[Comparison] = resolve_name(paper_figures)(episodes)
    return [
        PaperResult(game, figure, paper, ours.replace("%", " %"), status) for figure, paper, ours, status in comparisons
    ]


def reproduction_status(agrees: bool) -> str:
    return REPRODUCED if agrees else NOT_REPRODUCED
