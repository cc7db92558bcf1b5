"""The Meta-AI's choice of return, from section 3.4 of the FORPHEUS paper; and the experiment's control condition."""

from typing import Annotated, Any

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows
from asobi.envs.rally.layouts import Emotion, Observation
from asobi.envs.rally.state import FASTEST, SLOWEST, WIDEST
from asobi.envs.rally.task import RallyTask
from asobi.physics.geometry import clamp

JUST_RIGHT, TOO_EASY, TOO_HARD = range(3)
"""The paper's three patterns."""


class MetaAiParameters(Keywords):
    """The paper gives no figures, so these are ours."""

    start: Annotated[float, Field(ge=-2, le=2), Search(-1.0, 0.5)] = 0.0
    """m/s above the skill estimate, at first."""
    faster: Annotated[float, Field(ge=0), Search(0.0, 0.3)] = 0.15
    """m/s that are added when pleasure rises and arousal falls."""
    slower: Annotated[float, Field(ge=0), Search(0.0, 0.3)] = 0.1
    """m/s that are taken off when pleasure falls."""
    leeway: Annotated[float, Field(ge=0), Search(0.0, 1.5)] = 0.75
    """m/s from where it started, at most, so that noise cannot walk it away."""
    repeats: Annotated[float, Field(ge=1), Search(1.0, 6.0)] = 3.0
    """Of either of those patterns in a row, after which the course is switched."""
    width: Annotated[float, Field(ge=0, le=WIDEST), Search(0.0, WIDEST)] = 0.3
    """m from the middle, of the two courses."""


class Rule(Record):
    start: float
    faster: float
    slower: float
    leeway: float
    repeats: float
    width: float


class State(Record):
    begun: bool
    pleasure: float  # at the last swing
    arousal: float
    change: float  # m/s, so far
    pattern: int
    repeats: int
    backhand: bool


@kernel
def _pattern(emotion: Emotion, before: State) -> int:
    if emotion.pleasure < before.pleasure:
        return TOO_HARD
    return TOO_EASY if emotion.arousal < before.arousal else JUST_RIGHT


@kernel
def _adapt(pattern: int, rule: Rule, state: State) -> None:
    state.change += rule.faster if pattern == TOO_EASY else -rule.slower if pattern == TOO_HARD else 0.0
    state.change = clamp(state.change, -rule.leeway, rule.leeway)
    state.pattern, state.repeats = pattern, 1 + state.repeats * (pattern == state.pattern)
    if pattern != JUST_RIGHT and state.repeats >= rule.repeats:
        state.backhand = not state.backhand
        state.repeats = 0


@kernel
def _send(action: Any, speed: float, x: float) -> None:
    action[0] = clamp(2 * (speed - SLOWEST) / (FASTEST - SLOWEST) - 1, -1.0, 1.0)
    action[1] = x / WIDEST


@kernel
def _choose(views: Rows[Observation], rules: Rows[Rule], states: Rows[State], actions: Floats) -> None:
    rule = rules[0]
    for row in range(len(views)):
        emotion = views[row].emotion
        skill = views[row].skill
        state = states[row]
        if state.begun:
            _adapt(_pattern(emotion, state), rule, state)
        state.begun = True
        state.pleasure = emotion.pleasure
        state.arousal = emotion.arousal
        limit, side = (skill.backhand, -skill.side) if state.backhand else (skill.forehand, skill.side)
        _send(actions[row], limit + rule.start + state.change, side * rule.width)


class _Chooser(Controller):
    view_type = Observation
    view_fields = tuple(RallyTask.observation_layout.fields)
    state_type = State
    trial_episodes = 1024


class MetaAi(_Chooser):
    parameters_type = MetaAiParameters
    constants_type = Rule

    def _act(self, views: Rows[Observation], constants: Rows[Rule], states: Rows[State], actions: Floats) -> None:
        _choose(views, constants, states, actions)


class FixedParameters(Keywords):
    speed: Annotated[float, Field(ge=SLOWEST, le=FASTEST), Search(SLOWEST, FASTEST)] = 3.7
    """m/s: that with the highest return over all levels of player."""
    x: Annotated[float, Field(ge=-WIDEST, le=WIDEST)] = 0.0
    """m from the middle: likewise the best."""


class Spot(Record):
    speed: float
    x: float


class Fixed(_Chooser):
    parameters_type = FixedParameters
    constants_type = Spot

    def _act(self, views: Rows[Observation], constants: Rows[Spot], states: Rows[State], actions: Floats) -> None:
        _send(actions[0], *constants.item(0))
        actions[1:] = actions[0]
