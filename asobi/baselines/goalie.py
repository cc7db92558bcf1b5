"""The jump decision: section III of the goalie paper, with its x and y exchanged for ours.

The goalie paper's whole save: the jump decision, and then the keyframes of section IV or the squat.

The goalie paper's one-second separator (its Figure 2), fitted from the tracks of simulated or recorded shots.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, create_model
from scipy.optimize import minimize

from asobi.baselines.controller import Controller, Search
from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.random_streams import Stream
from asobi.core.records import Floats, Record, Rows, Single
from asobi.core.seeds import practice_seed
from asobi.core.table import read_table
from asobi.envs.goalie.layouts import FAR
from asobi.envs.goalie.motion_table import motions_of
from asobi.envs.goalie.scenario import Shooting, ball_at, draw_shot
from asobi.envs.goalie.state import FRAME_PERIOD, HOLD, LEFT, MOVES, RIGHT, ROLLING, SQUAT, PerJoint, Shot
from asobi.physics.geometry import norm
from asobi.physics.humanoid import JOINTS, ROLES, Motion, play
from asobi.physics.rolling import time_to_slow_over
from asobi.rigs.keyframes import GROUPS, LONGEST, Keyframes

HORIZON = 1.0  # s, the paper's
SHOTS, FRAMES = 200, 120  # that are simulated
COMING = 0.2  # m/s towards the line, below which a sighting tells nothing
SLOWEST = 0.5  # s between a shot's sightings, beyond which t is not in seconds
LEAST_SIGHTINGS = 10  # on each side of the line

Track = tuple[NDArray[np.floating], NDArray[np.complexfloating]]
"""One shot's times and places."""


class Separator(NamedTuple):
    """A ball arrives within the horizon if it is faster than `speed + slope * distance`."""

    speed: float  # m/s
    slope: float  # 1/s
    accuracy: float  # on the sightings that it was fitted to
    sightings: int


@kernel
def _simulate(shooting: Rows[Shooting], streams: Rows[Stream], shots: Rows[Shot], places: Any) -> None:
    for index in range(len(places)):
        draw_shot(shots[0], streams[0], shooting[0])
        for frame in range(FRAMES):
            places[index, frame] = ball_at(shots[0], shots[0].wait + frame * FRAME_PERIOD)[0]


def simulated_tracks(shooting: Rows[Shooting]) -> list[Track]:
    places = np.zeros((SHOTS, FRAMES), complex)
    _simulate(shooting, Stream.one(counter=practice_seed(0, "separator")), Shot.zeros(1), places)
    return [(FRAME_PERIOD * np.flatnonzero(shot.real > 0), shot[shot.real > 0]) for shot in places]


def recorded_tracks(path: Path) -> list[Track]:
    """From a table of `shot, t, x, y`, as `asobi deploy --dry-run` logs them."""
    table = read_table(path, {"shot": "", "t": "s", "x": "m", "y": "m"})
    times = table.numbers("t")
    places = table.numbers("x") + 1j * table.numbers("y")
    if len(far := np.flatnonzero(np.abs(places) > 2 * FAR)):
        raise table.error(far[0], f"the ball is {abs(places[far[0]]):.0f} from the goal; are x and y in metres?")
    shots: dict[str, list[int]] = {}
    for row, shot in enumerate(table.columns["shot"]):
        rows = shots.setdefault(shot, [])
        if rows and times[row] <= times[rows[-1]]:
            raise table.error(row, f"t does not increase within shot {shot}")
        rows.append(row)
    steps = np.concatenate([np.diff(times[rows]) for rows in shots.values()])
    if len(steps) and (step := np.median(steps)) > SLOWEST:
        raise AsobiError(f"{path}: sightings come {step:g} apart; t must be seconds, not frames or milliseconds")
    return [(times[rows], places[rows]) for rows in shots.values()]


def _labelled(times: NDArray[Any], places: NDArray[Any]) -> NDArray[np.float64]:
    """Distance, speed, and whether it did arrive within the horizon. Out of sight, it is taken to roll on."""
    end = int(np.argmin(places.real)) + 1  # what follows is a rebound
    times = times[:end]
    places = places[:end]
    if end < 3:
        return np.empty((0, 3))
    velocities = (places[2:] - places[:-2]) / (times[2:] - times[:-2])
    last = velocities[-1]
    arrival = np.inf
    if last.real < 0:
        arrival = times[-1] + time_to_slow_over(-places[-1].real * abs(last) / last.real, abs(last), ROLLING)
    sightings = np.column_stack([np.abs(places[2:]), np.abs(velocities), arrival < times[2:] + HORIZON])
    return np.asarray(sightings[velocities.real < -COMING])


def fit_separator(tracks: Iterable[Track]) -> Separator:
    """By logistic regression."""
    sightings = np.concatenate([np.empty((0, 3)), *(_labelled(*track) for track in tracks)])
    soon = int(sightings[:, 2].sum())
    if min(soon, len(sightings) - soon) < LEAST_SIGHTINGS:
        raise AsobiError(
            f"the ball is under a second from the line in {soon} sightings, and over in {len(sightings) - soon}; "
            f"a separator needs {LEAST_SIGHTINGS} of each, so kick both fast and slow balls"
        )
    signed = np.column_stack([np.ones(len(sightings)), sightings[:, :2]]) * (2 * sightings[:, 2:] - 1)
    weights = minimize(lambda weights: np.logaddexp(0, -signed @ weights).mean(), (0, -1, 1)).x
    if weights[2] <= 0:
        raise AsobiError("in these shots faster balls do not arrive sooner; is x the distance out from the goal line?")
    speed, slope = (-weights[:2] / weights[2]).round(3).tolist()
    return Separator(speed, slope, float((signed @ weights > 0).mean()), len(sightings))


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
    distance = norm(complex(ball.x, ball.y))
    speed = norm(complex(ball.vx, ball.vy))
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


EARLIER, LATER = 0.2, 0.2  # s by which a search may move a keyframe
SWING = 50.0  # degrees by which it may change an angle


class Constants(Record):
    rule: Rule
    motions: Annotated[Rows[Motion], len(MOVES)]
    low: PerJoint
    halt: PerJoint
    high: PerJoint


class View(Record):
    ball: Ball
    made: Single
    since: Single
    contact: Single


class SaveState(Record):
    move: int
    goals: PerJoint


@kernel
def save(view: View, constants: Constants, state: SaveState, action: Floats) -> None:
    if not view.made:
        state.move = decide(view.ball, constants.rule)
    elif state.move == HOLD:  # somebody else has decided, as a pupil who imitates this may
        state.move = move_for(view.contact, constants.rule)
    limp = play(constants.motions[state.move], view.since + 1e-4, state.move == RIGHT, state.goals)
    action[0] = -1.0 if state.move == HOLD else 1.0
    action[1] = 1.0 if limp else -1.0
    for joint in range(JOINTS):
        change = state.goals[joint] - constants.halt[joint]
        room = abs((constants.high[joint] if change > 0 else constants.low[joint]) - constants.halt[joint])
        action[2 + joint] = change / room if room else 0.0


@kernel
def _save_all(views: Rows[View], constants: Rows[Constants], states: Rows[SaveState], actions: Floats) -> None:
    for row in range(len(views)):
        save(views[row], constants[0], states[row], actions[row])


def _numbers(task: Any) -> Iterator[tuple[str, float, Search | None]]:
    """Every time and angle of the dive and the squat, with the range in which to search it."""
    body = task.rehearsal.body
    limits = dict(zip(ROLES, np.degrees(task.rehearsal.body.limits).tolist(), strict=True))
    if "left_shoulder_roll" not in body.rig.joints.present:
        limits["left_shoulder_roll"] = limits["right_shoulder_roll"] = limits["left_shoulder_pitch"]
    for motion in ("dive", "squat"):
        for name, frame in getattr(task.rehearsal.keyframes, motion).items():
            yield (
                f"{motion}.{name}.at",
                frame.at,
                Search(max(frame.at - EARLIER, 0), min(frame.at + LATER, LONGEST - frame.over)) if frame.at else None,
            )
            for group, (side, *_) in GROUPS.items():
                for part, angle in getattr(frame, group).items():
                    low, high = limits[side + part]
                    middle = min(max(angle, low), high)
                    span = Search(max(low, middle - SWING), min(high, middle + SWING)) if low < high else None
                    yield f"{motion}.{name}.{group}.{part}", angle, span


class KeyframeSave(Controller):
    """Its parameters are the jump rule's, and the numbers in the rig's keyframes, such as `dive.extend.at`."""

    parameters_type = JumpParameters
    constants_type = Constants
    view_type = View
    view_fields = (*JumpRule.view_fields, "decision.made", "decision.since", "forecast.contact")
    state_type = SaveState
    trial_episodes = 64
    keyframes: Keyframes

    def _parameters_for(self, task: Any) -> type[Keywords]:
        return papers_parameters(
            task, **{name: (Annotated[float, span], value) for name, value, span in _numbers(task)}
        )

    def _constant_values(self, task: Any) -> Mapping[str, Any]:
        values = dict(self.parameters)
        settings = task.settings[0]
        self.keyframes = task.rehearsal.keyframes.with_values(
            {name: one for name, one in values.items() if "." in name}
        )
        motions = motions_of(self.keyframes, task.rehearsal.body)
        return {"rule": values, "motions": motions, **{end: settings[end] for end in ("low", "halt", "high")}}

    def readable(self) -> str:
        return self.keyframes.text()

    def _act(self, views: Rows[View], constants: Rows[Constants], states: Rows[SaveState], actions: Floats) -> None:
        _save_all(views, constants, states, actions)
