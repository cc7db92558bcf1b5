"""Filling the rally's observation from what was sensed in an exchange."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.layouts import (
    MAX_BALL_SPEED,
    MAX_BLINK_RATE,
    MAX_EMOTION,
    MAX_LIMIT_SPEED,
    MAX_PULSE_CHANGE,
    MAX_RALLY_LENGTH,
    LastReturn,
    MovingAverage,
    Observation,
    Signals,
    SkillEstimate,
)
from asobi.envs.rally.state import MIN_SPEED, SWINGS_AVERAGED, Return, Sensed, Settings
from asobi.physics.geometry import clamp

# What is observed until it has been measured. All of these values are assumed.
INITIAL_LIMIT_SPEED = 3.3  # m/s. This is a beginner's, because most people who try such a robot are beginners.
INITIAL_BALL_SPEED = 4.2  # m/s
INITIAL_SMILE = 0.4
INITIAL_SERIOUSNESS = 0.45
INITIAL_BLINK_RATE = 0.3  # blinks a second

# The fraction of the way to its input that each exponential moving average goes in an exchange; assumed. Each starts as
# a plain mean, by using 1 / count while that is larger.
LATELY_RATE = 0.15
OVERALL_RATE = 0.02
PULSE_RATE = 0.03  # this spans about a minute

BACKHAND, FOREHAND = range(2)  # the indices of the two kinds of swing


class Estimate(Record):
    """What the task remembers between steps, in addition to the observation itself."""

    exchanges: int
    pulse_count: int  # the number of exchanges in which the pulse was measured
    mean_pulse: float  # beats a minute
    swing_counts: Annotated[Rows[int], 2]  # by the kind of swing
    limit_speeds: Annotated[Rows[float], 2 * SWINGS_AVERAGED]  # m/s, a ring buffer of the last swings of each kind


@kernel
def _fill_initial(observation: Observation) -> None:
    signals = observation.signals
    signals.ball_speed = INITIAL_BALL_SPEED
    signals.smile = INITIAL_SMILE
    signals.seriousness = INITIAL_SERIOUSNESS
    signals.blinks = INITIAL_BLINK_RATE
    observation.skill.forehand = INITIAL_LIMIT_SPEED
    observation.skill.backhand = INITIAL_LIMIT_SPEED
    observation.skill.side = -1.0  # a right-hander
    observation.last.speed = INITIAL_LIMIT_SPEED
    for average in (observation.lately, observation.overall):
        average.speed = INITIAL_LIMIT_SPEED
        average.smile = signals.smile
        average.seriousness = signals.seriousness


@kernel
def _update_signals(signals: Signals, sensed: Sensed, estimate: Estimate) -> None:
    if sensed.returned:
        signals.rally = min(signals.rally + 1, MAX_RALLY_LENGTH)
    else:
        signals.rally = 0
    if sensed.ball_speed:
        signals.ball_speed = clamp(sensed.ball_speed, 0.0, MAX_BALL_SPEED)
    if sensed.face:
        signals.smile = clamp(sensed.smile, 0.0, 1.0)
        signals.seriousness = clamp(sensed.seriousness, 0.0, 1.0)
        signals.blinks = min(sensed.blinks, MAX_BLINK_RATE)
    if sensed.pulse:
        estimate.pulse_count += 1
        estimate.mean_pulse += max(PULSE_RATE, 1 / estimate.pulse_count) * (sensed.pulse - estimate.mean_pulse)
        signals.pulse_change = clamp(sensed.pulse - estimate.mean_pulse, -MAX_PULSE_CHANGE, MAX_PULSE_CHANGE)


@kernel
def _update_skill(skill: SkillEstimate, sensed: Sensed, estimate: Estimate) -> None:
    """Average a new swing with the last ones of its kind. A kind that has not been seen takes the other's limit."""
    kind = FOREHAND if sensed.forehand else BACKHAND
    counts = estimate.swing_counts
    buffer_start = kind * SWINGS_AVERAGED
    estimate.limit_speeds[buffer_start + counts[kind] % SWINGS_AVERAGED] = sensed.limit
    counts[kind] += 1

    stored = min(counts[kind], SWINGS_AVERAGED)
    total = 0.0
    for index in range(stored):
        total += estimate.limit_speeds[buffer_start + index]
    limit_speed = clamp(total / stored, MIN_SPEED, MAX_LIMIT_SPEED)

    if kind == FOREHAND or counts[FOREHAND] == 0:
        skill.forehand = limit_speed
    if kind == BACKHAND or counts[BACKHAND] == 0:
        skill.backhand = limit_speed
    skill.forehands = min(counts[FOREHAND], SWINGS_AVERAGED)
    skill.backhands = min(counts[BACKHAND], SWINGS_AVERAGED)


@kernel
def _update_last_return(last: LastReturn, command: Return) -> None:
    last.speed_change = command.speed - last.speed
    last.x_change = command.x - last.x
    last.speed = command.speed
    last.x = command.x


@kernel
def _update_average(average: MovingAverage, rate: float, observation: Observation) -> None:
    rally_broke = observation.signals.rally == 0
    average.speed += rate * (observation.last.speed - average.speed)
    average.x += rate * (observation.last.x - average.x)
    average.breaks += rate * (rally_broke - average.breaks)
    average.smile += rate * (observation.signals.smile - average.smile)
    average.seriousness += rate * (observation.signals.seriousness - average.seriousness)


@kernel
def _add_exchange(observation: Observation, sensed: Sensed, command: Return, estimate: Estimate) -> None:
    estimate.exchanges += 1
    _update_signals(observation.signals, sensed, estimate)
    if sensed.swing:
        _update_skill(observation.skill, sensed, estimate)
    if sensed.side:
        observation.skill.side = sensed.side
    observation.seen.face = sensed.face
    observation.seen.pulse = sensed.pulse > 0
    observation.seen.skeleton = sensed.skeleton
    _update_last_return(observation.last, command)
    _update_average(observation.lately, max(LATELY_RATE, 1 / estimate.exchanges), observation)
    _update_average(observation.overall, max(OVERALL_RATE, 1 / estimate.exchanges), observation)


@kernel
def _emotion(weights: NDArray[np.float64], signals: Signals) -> float:
    """Return one row of the paper's equation 2, which is a weighted sum of the six signals."""
    from_play = weights[0] * signals.rally + weights[1] * signals.ball_speed
    from_face = weights[2] * signals.smile + weights[3] * signals.seriousness + weights[4] * signals.pulse_change
    return clamp(from_play + from_face + weights[5] * signals.blinks, -MAX_EMOTION, MAX_EMOTION)


@kernel
def fill_observations(
    rows: Indices,
    all_sensed: Rows[Sensed],
    commands: Rows[Return],
    settings: Rows[Settings],
    emotion_matrix: NDArray[np.float64],
    estimates: Rows[Estimate],
    observations: Rows[Observation],
) -> None:
    """Update the observation of each of `rows` with one exchange.

    An observation is also the memory of earlier exchanges, so it must be all zeros at the start of an episode.
    `emotion_matrix` has a row for pleasure and a row for arousal, and a column for each signal.
    """
    for row in rows:
        observation = observations[row]
        sensed = all_sensed[row]
        if sensed.time == 0:
            _fill_initial(observation)
        else:
            _add_exchange(observation, sensed, commands[row], estimates[row])
        observation.emotion.pleasure = _emotion(emotion_matrix[0], observation.signals)
        observation.emotion.arousal = _emotion(emotion_matrix[1], observation.signals)
        observation.time = min(sensed.time / settings[0].duration, 1.0)
