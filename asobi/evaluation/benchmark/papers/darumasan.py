"""The darumasan paper's figures beside ours."""

from collections.abc import Iterator

import numpy as np

from asobi.evaluation.benchmark.papers import FITTED, Comparison
from asobi.evaluation.evaluate import evaluate


def figures(episodes: int) -> Iterator[Comparison]:
    for millimetres, papers_accuracy in ((40, "79 %, 11 of 14"), (80, "81 %, 13 of 16")):
        judging = evaluate("DarumasanJudge-v0", "threshold", episodes, strictness=millimetres / 1000).episodes
        yield Comparison(
            figure=f"The judge's accuracy at {millimetres} mm, by episode",
            paper=papers_accuracy,
            ours=f"{np.nanmean(judging['accuracy']):.0%}",
            status=FITTED,
        )
    approaches = evaluate("DarumasanApproach-v0", "approach", episodes).episodes
    touched = approaches["touch"]
    force = np.median(approaches["peak_force"][touched]) if touched.any() else np.nan
    yield Comparison("The force of a touch", "0.9 to 2.0 N", f"{force:.1f} N at the median", FITTED)
