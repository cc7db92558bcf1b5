"""The rally's rules: the return that an action asks for, and the metrics and reward terms."""

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.rally.state import MAX_SPEED, MAX_X, MIN_SPEED, Report, Return, Settings, Truth
from asobi.physics.geometry import clamp

FIVE_MINUTES = 300.0  # s


class EpisodeTotals(Record):
    """What the score remembers of the earlier exchanges of an episode."""

    time: float  # s, at the end of the last exchange
    motivation: float  # after the last exchange
    pleasure_integral: float  # over time
    arousal_integral: float
    returns: int  # by the player
    breaks: int  # of the rally


@kernel
def apply_actions(rows: Indices, actions: Floats, commands: Rows[Return]) -> None:
    """Scale each `Action`, whose elements are from -1 to 1, to a return in m/s and metres."""
    for row in rows:
        speed = clamp(actions[row, 0], -1.0, 1.0)
        course = clamp(actions[row, 1], -1.0, 1.0)
        commands[row].speed = MIN_SPEED + (MAX_SPEED - MIN_SPEED) * (speed + 1) / 2
        commands[row].x = MAX_X * course


@kernel
def _score_exchange(report: Report, truth: Truth, settings: Settings, totals: EpisodeTotals) -> None:
    player = truth.player
    weights = settings.reward_weights
    seconds = truth.time - totals.time

    report.reward_motivation = weights.motivation * (player.motivation - totals.motivation)
    report.reward_pleasure = weights.pleasure * player.pleasure * seconds / FIVE_MINUTES
    report.reward = report.reward_motivation + report.reward_pleasure

    totals.time = truth.time
    totals.motivation = player.motivation
    totals.pleasure_integral += seconds * player.pleasure
    totals.arousal_integral += seconds * player.arousal
    if player.returned:
        totals.returns += 1
        rallies = totals.breaks + 1  # including the one that is still going on
    else:
        totals.breaks += 1
        rallies = totals.breaks

    report.terminated = truth.time >= settings.duration
    report.success = report.terminated and player.again
    report.motivation = player.motivation
    report.pleasure = totals.pleasure_integral / truth.time
    report.arousal = totals.arousal_integral / truth.time
    report.rally_length = totals.returns / rallies


@kernel
def score(
    rows: Indices, truths: Rows[Truth], settings: Rows[Settings], totals: Rows[EpisodeTotals], reports: Rows[Report]
) -> None:
    """Fill the report of each episode that has not already ended."""
    for row in rows:
        if not reports[row].terminated:
            _score_exchange(reports[row], truths[row], settings[0], totals[row])
