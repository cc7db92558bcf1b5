"""The return that an action asks for, and the score."""

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.envs.rally.state import FASTEST, SLOWEST, WIDEST, Report, Return, Settings, Truth
from asobi.physics.geometry import clamp

FIVE_MINUTES = 300.0  # s


class Tally(Record):
    time: float
    motivation: float
    pleasure: float  # its integral over the time
    arousal: float
    returns: int
    breaks: int


@kernel
def aim(actions: Floats, commands: Rows[Return]) -> None:
    for row in range(len(commands)):
        commands[row].speed = SLOWEST + (FASTEST - SLOWEST) * (clamp(actions[row, 0], -1.0, 1.0) + 1) / 2
        commands[row].x = WIDEST * clamp(actions[row, 1], -1.0, 1.0)


@kernel
def score(truths: Rows[Truth], settings: Rows[Settings], tallies: Rows[Tally], reports: Rows[Report]) -> None:
    weights = settings[0].reward_weights
    for row in range(len(reports)):
        time = truths[row].time
        player = truths[row].player
        tally = tallies[row]
        report = reports[row]
        if report.terminated:
            continue
        seconds = time - tally.time
        tally.time = time
        report.reward_motivation = weights.motivation * (player.motivation - tally.motivation)
        report.reward_pleasure = weights.pleasure * player.pleasure * seconds / FIVE_MINUTES
        report.reward = report.reward_motivation + report.reward_pleasure
        tally.motivation = player.motivation
        tally.pleasure += seconds * player.pleasure
        tally.arousal += seconds * player.arousal
        tally.returns = tally.returns + player.returned
        tally.breaks = tally.breaks + (not player.returned)
        report.terminated = time >= settings[0].duration
        report.success = report.terminated and player.again
        report.motivation = player.motivation
        report.pleasure = tally.pleasure / time
        report.arousal = tally.arousal / time
        report.rally_length = tally.returns / (tally.breaks + player.returned)
