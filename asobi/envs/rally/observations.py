"""From what was sensed in an exchange to the observation."""

from typing import Annotated, Any

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.layouts import (
    FEELING,
    HARDEST,
    LONG_RALLY,
    MOST_BLINKS,
    PULSE_RANGE,
    Average,
    Observation,
    Signals,
    Skill,
)
from asobi.envs.rally.state import FASTEST, SLOWEST, SWINGS, Return, Sensed, Settings
from asobi.physics.geometry import clamp

# All assumed.
GUESS = 3.3  # m/s, a beginner's limit: most who try such a robot are beginners
AT_REST = 4.2, 0.4, 0.45, 0.3  # ball speed, smile, seriousness and blinks, until they are seen
LATELY, OVERALL, A_MINUTE = 0.15, 0.02, 0.03  # the shares of the way that the running means go in an exchange


class Belief(Record):
    exchanges: int
    pulses: int
    pulse: float  # its running mean
    swings: Annotated[Rows[int], 2]  # on the backhand, and on the forehand
    limits: Annotated[Rows[float], 2 * SWINGS]  # from the last of each


@kernel
def _begin(shown: Observation) -> None:
    signals = shown.signals
    signals.ball_speed, signals.smile, signals.seriousness, signals.blinks = AT_REST
    shown.skill.forehand = shown.skill.backhand = shown.last.speed = GUESS
    shown.skill.side = -1.0
    for average in (shown.lately, shown.overall):
        average.speed = GUESS
        average.smile = signals.smile
        average.seriousness = signals.seriousness


@kernel
def _take_signals(signals: Signals, sensed: Sensed, belief: Belief) -> None:
    signals.rally = min(signals.rally + 1, LONG_RALLY) * sensed.returned
    if sensed.ball_speed:
        signals.ball_speed = clamp(sensed.ball_speed, 0.0, HARDEST)
    if sensed.face:
        signals.smile = clamp(sensed.smile, 0.0, 1.0)
        signals.seriousness = clamp(sensed.seriousness, 0.0, 1.0)
        signals.blinks = min(sensed.blinks, MOST_BLINKS)
    if sensed.pulse:
        belief.pulses += 1
        belief.pulse += max(A_MINUTE, 1 / belief.pulses) * (sensed.pulse - belief.pulse)
        signals.pulse_change = clamp(sensed.pulse - belief.pulse, -PULSE_RANGE, PULSE_RANGE)


@kernel
def _take_swing(skill: Skill, sensed: Sensed, belief: Belief) -> None:
    """Until a kind of swing is seen, it is taken to be as good as the other."""
    kind = int(sensed.forehand)
    belief.limits[kind * SWINGS + belief.swings[kind] % SWINGS] = sensed.limit
    belief.swings[kind] += 1
    total = 0.0
    count = min(belief.swings[kind], SWINGS)
    for index in range(count):
        total += belief.limits[kind * SWINGS + index]
    limit = clamp(total / count, SLOWEST, FASTEST + 1)
    if sensed.forehand or not belief.swings[1]:
        skill.forehand = limit
    if not sensed.forehand or not belief.swings[0]:
        skill.backhand = limit
    skill.backhands = min(belief.swings[0], SWINGS)
    skill.forehands = min(belief.swings[1], SWINGS)


@kernel
def _average(average: Average, share: float, shown: Observation) -> None:
    average.speed += share * (shown.last.speed - average.speed)
    average.x += share * (shown.last.x - average.x)
    average.breaks += share * ((shown.signals.rally == 0) - average.breaks)
    average.smile += share * (shown.signals.smile - average.smile)
    average.seriousness += share * (shown.signals.seriousness - average.seriousness)


@kernel
def _felt(row: Any, signals: Signals) -> float:
    """One row of the paper's equation 2."""
    play = row[0] * signals.rally + row[1] * signals.ball_speed
    vitals = row[2] * signals.smile + row[3] * signals.seriousness + row[4] * signals.pulse_change
    return clamp(play + vitals + row[5] * signals.blinks, -FEELING, FEELING)


@kernel
def _take(shown: Observation, sensed: Sensed, command: Return, belief: Belief) -> None:
    belief.exchanges += 1
    _take_signals(shown.signals, sensed, belief)
    if sensed.swing:
        _take_swing(shown.skill, sensed, belief)
    shown.skill.side = sensed.side or shown.skill.side
    shown.seen.face = sensed.face
    shown.seen.pulse = sensed.pulse > 0
    shown.seen.skeleton = sensed.skeleton
    last = shown.last
    last.speed_change = command.speed - last.speed
    last.x_change = command.x - last.x
    last.speed = command.speed
    last.x = command.x
    _average(shown.lately, max(LATELY, 1 / belief.exchanges), shown)
    _average(shown.overall, max(OVERALL, 1 / belief.exchanges), shown)


@kernel
def watch(
    rows: Indices,
    senses: Rows[Sensed],
    commands: Rows[Return],
    settings: Rows[Settings],
    emotion: Any,
    beliefs: Rows[Belief],
    observations: Rows[Observation],
) -> None:
    """The observations are also its memory, and are all zeros at the start of an episode."""
    for row in rows:
        shown = observations[row]
        sensed = senses[row]
        if sensed.time:
            _take(shown, sensed, commands[row], beliefs[row])
        else:
            _begin(shown)
        shown.emotion.pleasure, shown.emotion.arousal = (
            _felt(emotion[0], shown.signals),
            _felt(emotion[1], shown.signals),
        )
        shown.time = min(sensed.time / settings[0].duration, 1.0)
