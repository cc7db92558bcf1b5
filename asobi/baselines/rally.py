"""The rally's hand-coded policies: the Meta-AI of section 3.4 of the FORPHEUS paper, and the paper's control condition.

The Meta-AI starts at the player's estimated limit speed, on their forehand. After each exchange it compares their
estimated emotion with the one before, and finds one of three patterns:

    pleasure    arousal    the return was    the next return is
    rises       rises      just right        the same
    rises       falls      too easy          faster
    falls       either     too hard          slower

If the second or the third pattern repeats, it also switches between the player's forehand and backhand.
"""

from typing import Annotated

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows
from asobi.envs.rally.layouts import Emotion, Observation
from asobi.envs.rally.state import MAX_SPEED, MAX_X, MIN_SPEED, Return
from asobi.envs.rally.task import RallyTask
from asobi.physics.geometry import clamp

# The paper's three patterns.
JUST_RIGHT, TOO_EASY, TOO_HARD = range(3)


class MetaAiParameters(Keywords):
    """The paper gives no values, so these are ours."""

    start: Annotated[float, Field(ge=-2, le=2), Search(-1.0, 0.5)] = 0.0
    """The first return is this many m/s faster than the player's estimated limit speed."""
    faster: Annotated[float, Field(ge=0), Search(0.0, 0.3)] = 0.15
    """The m/s that are added to the speed when pleasure rises and arousal falls."""
    slower: Annotated[float, Field(ge=0), Search(0.0, 0.3)] = 0.1
    """The m/s that are taken off the speed when pleasure falls."""
    leeway: Annotated[float, Field(ge=0), Search(0.0, 1.5)] = 0.75
    """The most that those changes may add up to, in m/s, so that noise cannot make the speed drift away."""
    repeats: Annotated[float, Field(ge=1), Search(1.0, 6.0)] = 3.0
    """After the same change of speed this many times in a row, it switches between forehand and backhand."""
    width: Annotated[float, Field(ge=0, le=MAX_X), Search(0.0, MAX_X)] = 0.3
    """The distance of every return from the centre line, in metres."""


class MetaAiConstants(Record):
    """`MetaAiParameters`, for kernels."""

    start: float
    faster: float
    slower: float
    leeway: float
    repeats: float
    width: float


class MetaAiState(Record):
    started: bool  # there has been an earlier exchange to compare with
    last_pleasure: float
    last_arousal: float
    speed_change: float  # m/s, the sum of the changes so far
    last_pattern: int
    pattern_count: int  # how often in a row that pattern has been found
    to_backhand: bool


@kernel
def _find_pattern(emotion: Emotion, state: MetaAiState) -> int:
    if emotion.pleasure < state.last_pleasure:
        return TOO_HARD
    if emotion.arousal < state.last_arousal:
        return TOO_EASY
    return JUST_RIGHT


@kernel
def _adapt_speed(pattern: int, constants: MetaAiConstants, state: MetaAiState) -> None:
    if pattern == TOO_EASY:
        state.speed_change += constants.faster
    elif pattern == TOO_HARD:
        state.speed_change -= constants.slower
    state.speed_change = clamp(state.speed_change, -constants.leeway, constants.leeway)


@kernel
def _adapt_course(pattern: int, constants: MetaAiConstants, state: MetaAiState) -> None:
    if pattern == state.last_pattern:
        state.pattern_count += 1
    else:
        state.last_pattern = pattern
        state.pattern_count = 1
    if pattern != JUST_RIGHT and state.pattern_count >= constants.repeats:
        state.to_backhand = not state.to_backhand
        state.pattern_count = 0


@kernel
def _fill_action(action: Floats, speed: float, x: float) -> None:
    """Fill in the `Action` that asks for a return with `speed`, in m/s, that lands at `x`, in metres."""
    action[0] = clamp(2 * (speed - MIN_SPEED) / (MAX_SPEED - MIN_SPEED) - 1, -1.0, 1.0)
    action[1] = x / MAX_X


@kernel
def _choose_return(observation: Observation, constants: MetaAiConstants, state: MetaAiState, action: Floats) -> None:
    emotion = observation.emotion
    if state.started:
        pattern = _find_pattern(emotion, state)
        _adapt_speed(pattern, constants, state)
        _adapt_course(pattern, constants, state)
    state.started = True
    state.last_pleasure = emotion.pleasure
    state.last_arousal = emotion.arousal

    skill = observation.skill
    limit_speed = skill.backhand if state.to_backhand else skill.forehand
    side = -skill.side if state.to_backhand else skill.side
    _fill_action(action, limit_speed + constants.start + state.speed_change, side * constants.width)


@kernel
def _choose_returns(
    observations: Rows[Observation], constants: Rows[MetaAiConstants], states: Rows[MetaAiState], actions: Floats
) -> None:
    for row in range(len(observations)):
        _choose_return(observations[row], constants[0], states[row], actions[row])


class _RallyController(Controller):
    """What the two policies share. `Fixed` uses neither the observation nor the state."""

    view_type = Observation
    view_fields = tuple(RallyTask.observation_layout.fields)
    state_type = MetaAiState
    trial_episodes = 1024


class MetaAi(_RallyController):
    """The policy `meta-ai`, which is the baseline of `PingPongRally-v0`."""

    parameters_type = MetaAiParameters
    constants_type = MetaAiConstants

    def _act(
        self, views: Rows[Observation], constants: Rows[MetaAiConstants], states: Rows[MetaAiState], actions: Floats
    ) -> None:
        _choose_returns(views, constants, states, actions)


class FixedParameters(Keywords):
    speed: Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED), Search(MIN_SPEED, MAX_SPEED)] = 3.7
    """The speed of every return, in m/s. The default scores best over all levels of player."""
    x: Annotated[float, Field(ge=-MAX_X, le=MAX_X)] = 0.0
    """Where every return lands, in metres from the centre line. The default scores best too."""


class Fixed(_RallyController):
    """The policy `fixed`, which is the paper's control condition. It always plays the same return."""

    parameters_type = FixedParameters
    constants_type = Return

    def _act(
        self, views: Rows[Observation], constants: Rows[Return], states: Rows[MetaAiState], actions: Floats
    ) -> None:
        speed, x = constants.item(0)
        _fill_action(actions[0], speed, x)
        actions[1:] = actions[0]
