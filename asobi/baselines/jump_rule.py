"""The jump decision: section III of the goalie paper, with its x and y exchanged for ours."""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, create_model

from asobi.baselines.controller import Controller, Search
from asobi.baselines.separator import fit_separator, simulated_tracks
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows, Single
from asobi.envs.goalie.scenario import Shooting
from asobi.envs.goalie.state import HOLD, LEFT, RIGHT, SQUAT
from asobi.physics.geometry import norm


class JumpParameters(Keywords):
    """The defaults here are the OP3's, in the default game. A controller works out its own."""

    p_min: Annotated[float, Field(ge=0), Search(0.0, 0.5)] = 0.109
    """m from the middle, within which it squats: half the robot's width."""
    p_max: Annotated[float, Field(ge=0), Search(0.3, 1.6)] = 0.75
    """m, beyond which it lets the ball go: half the goal's width."""
    separator_speed: Annotated[float, Search(-1.0, 1.5)] = 0.0
    """m/s. It moves for a ball that is faster than this, plus ..."""
    separator_slope: Annotated[float, Search(0.2, 2.5)] = 1.0
    """... this many m/s for each metre of its distance. Both are fitted to simulated shots."""


class Rule(Record):
    p_min: float
    p_max: float
    separator_speed: float
    separator_slope: float


class Ball(Record):
    x: Single
    y: Single
    vx: Single
    vy: Single


class JumpState(Record):
    unused: bool


@kernel
def move_for(p: float, rule: Rule) -> int:
    if abs(p) < rule.p_min:
        return SQUAT
    return LEFT if p > 0 else RIGHT


@kernel
def decide(ball: Ball, rule: Rule) -> int:
    distance, speed = norm(complex(ball.x, ball.y)), norm(complex(ball.vx, ball.vy))
    if ball.vx >= 0 or speed < rule.separator_speed + rule.separator_slope * distance:
        return HOLD
    p = ball.y - ball.x * ball.vy / ball.vx
    return HOLD if abs(p) > rule.p_max else move_for(p, rule)


@kernel
def _decide_all(balls: Rows[Ball], rules: Rows[Rule], actions: Floats) -> None:
    for row in range(len(balls)):
        actions[row, 0] = decide(balls[row], rules[0])


def papers_parameters(task: Any, **more: Any) -> type[Keywords]:
    """`JumpParameters` with the defaults that the paper's recipe gives for this robot and these shots."""
    defaults = {"p_min": round(task.rehearsal.body.half_width, 3), "p_max": task.half_goal}
    defaults["separator_speed"], defaults["separator_slope"] = _separator_for(task.shooting.tobytes())
    known: Any = JumpParameters.model_fields
    fields: Any = {name: (Annotated[float, *known[name].metadata], default) for name, default in defaults.items()}
    no_source = {"use_attribute_docstrings": False}  # or pydantic searches every loaded module for it
    return create_model("Parameters", __base__=Keywords, __cls_kwargs__=no_source, **fields, **more)


@lru_cache(maxsize=8)
def _separator_for(shooting: bytes) -> tuple[float, float]:
    """Shots that all arrive within a second, or all later, have no separator, so the fit takes in others too."""
    wider: Any = np.frombuffer(shooting, Shooting.dtype).copy()
    wider["speed"] = min(wider["speed"]["low"][0], 0.5), max(wider["speed"]["high"][0], 4.0)
    wider["distance"] = min(wider["distance"]["low"][0], 1.0), max(wider["distance"]["high"][0], 4.0)
    return fit_separator(simulated_tracks(wider))[:2]


class JumpRule(Controller):
    parameters_type = JumpParameters
    constants_type = Rule
    view_type = Ball
    view_fields = ("ball.x", "ball.y", "ball.vx", "ball.vy")
    state_type = JumpState

    def _parameters_for(self, task: Any) -> type[Keywords]:
        return papers_parameters(task)

    def _act(self, views: Rows[Ball], constants: Rows[Rule], states: Rows[JumpState], actions: Floats) -> None:
        _decide_all(views, constants, actions)
