"""The return planner: section 2.3 of the FORPHEUS paper. It plans afresh at every step."""

from collections.abc import Mapping
from math import asin, atan2, inf, nan, sqrt, tanh
from typing import Annotated, Any

from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.kernel import kernel
from asobi.core.options import Keywords
from asobi.core.records import Floats, Record, Rows
from asobi.envs.pingpong.interception import USUAL, Taste, meet
from asobi.envs.pingpong.layouts import Observation, Wanted
from asobi.envs.pingpong.observations import read, write
from asobi.envs.pingpong.state import PERIOD
from asobi.envs.pingpong.task import ReturnTask
from asobi.perception.table_tennis.spin_filter import air
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import NET_HEIGHT, RADIUS, Ball, Materials, fly, off_racket, stroke_for
from asobi.physics.table_tennis.racket import Reach
from asobi.physics.vectors import GRAVITY, UP, ZERO, Vec, across, cross, load, norm, shortened

ROUNDS, STEPS = 12, 5  # of a plan, and of the flight in each
HOMING = 4.0  # 1/s
FORWARD = Vec(0.0, 1.0, 0.0)
SAFEST = Vec(0.0, 0.8, RADIUS)


class PlannerParameters(Keywords):
    """The paper gives no figures, so these are ours."""

    fall: Annotated[float, Field(ge=-3), Search(-0.5, 2.0)] = USUAL.fall
    """m/s. The ball is hit when it falls this fast after its bounce, ..."""
    height: Annotated[float, Field(ge=0), Search(0.1, 0.4)] = USUAL.height
    """... or has fallen to this many metres, ..."""
    margin: Annotated[float, Field(ge=0), Search(0.03, 0.4)] = USUAL.margin
    """... or is this near the back of the racket's travel, or half as near a side."""
    clearance: Annotated[float, Field(ge=0), Search(0.0, 0.4)] = 0.1
    """m over the net. A return that would pass lower is slowed."""
    brush: Annotated[float, Field(gt=0), Search(0.3, 5.0)] = 2.5
    """m/s at most along the racket's face. Beyond it the wanted spin is given up."""
    backswing: Annotated[float, Field(ge=0.01), Search(0.03, 0.15)] = 0.07
    """s. The swing starts this long, at its final speed, from the hitting point."""
    gain: Annotated[float, Field(gt=0, le=100), Search(8.0, 60.0)] = 25.0
    """1/s, with which the racket is drawn to the swing's path."""
    commitment: Annotated[float, Field(gt=0), Search(0.01, 0.12)] = 0.04
    """s before the hit, over which that pull fades so as to leave the swing's velocity alone."""
    caution: Annotated[float, Field(ge=0), Search(0.0, 0.04)] = 0.0
    """For each rad/s of doubt in the spin, the share by which it aims nearer to the middle of the far half."""


class Rule(Record):
    fall: float
    height: float
    margin: float
    clearance: float
    brush: float
    backswing: float
    gain: float
    commitment: float
    caution: float


class State(Record):
    unused: bool


@kernel
def _flown_back(landing: Ball, time: float, materials: Materials) -> tuple[Ball, float]:
    """The ball so long before it lands, and its height at the net."""
    ball = landing
    over = inf
    for _ in range(STEPS):
        earlier = fly(ball, -time / STEPS, materials)
        if earlier.position.y < 0 <= ball.position.y:
            over = fly(
                ball, -time / STEPS * ball.position.y / (ball.position.y - earlier.position.y), materials
            ).position.z
        ball = earlier
    return ball, over


@kernel
def plan(met: Ball, spot: Vec, target: Wanted, materials: Materials, rule: Rule) -> tuple[Vec, Vec]:
    """The racket's normal and velocity that return `met` to `spot`.

    Each round flies backwards from a guess at the landing, corrects the guess by how far that ends from the hitting
    point, and takes the spin that the stroke for it would really give.
    """
    course = complex(spot.x - met.position.x, spot.y - met.position.y)
    heading = course / abs(course)
    speed = 1.0 * target.speed
    time = 0.85 * abs(course) / speed
    sink = (spot.z - met.position.z) / time - GRAVITY * time / 2
    spin = wanted = target.spin * cross(UP, Vec(heading.real, heading.imag, 0.0))
    normal = UP
    swing = ZERO
    for _ in range(ROUNDS):
        landing = Ball(spot, Vec(speed * heading.real, speed * heading.imag, sink), spin)
        leaving, over = _flown_back(landing, time, materials)
        normal, swing = stroke_for(met, leaving.velocity, wanted, materials)
        excess = across(swing, normal) - shortened(across(swing, normal), rule.brush)
        spin = off_racket(met, normal, swing - excess, materials).spin
        wanted = spin if norm(excess) > 0 else wanted
        flown = complex(spot.x - leaving.position.x, spot.y - leaving.position.y)
        lack = NET_HEIGHT + RADIUS + rule.clearance - over
        slower = clamp(speed * (1 - clamp(0.6 * lack, -0.1, 0.15)), 0.4 * target.speed, target.speed)
        longer = clamp(1 + 0.8 * (abs(course) / abs(flown) - 1), 0.7, 1.4) * speed / slower * time
        height = leaving.position.z - leaving.velocity.z * (longer - time)
        sink -= 0.8 * (met.position.z - height) / longer
        heading *= course / flown / abs(course / flown)
        speed = slower
        time = longer
    return normal, swing


@kernel
def _swing(gap: Vec, velocity: Vec, time: float, rule: Rule, reach: Reach) -> Vec:
    """The command that follows a path from rest, through a point `gap` away, with `velocity`, in so much `time`."""
    now = tanh(time / rule.backswing)
    then = tanh((time - PERIOD) / rule.backswing)
    off = gap - rule.backswing * now * velocity
    pull = rule.gain * clamp((time - PERIOD) / rule.commitment, 0.0, 1.0)
    return (1 - then**2) * velocity + shortened(pull * off, sqrt(reach.acceleration * norm(off)))


@kernel
def _stroke(seen: Observation, rule: Rule, reach: Reach) -> tuple[Vec, Vec]:
    """The racket's normal and its command, which is NaN where there is no ball to hit, or no way to."""
    ball = seen.ball
    materials = air(seen.ball.drag)
    estimate = Ball(read(ball.position), read(ball.velocity), read(ball.spin))
    met, time = meet(estimate, int(ball.bounces), materials, reach, Taste(rule.fall, rule.height, rule.margin))
    if time == inf:
        return FORWARD, nan * FORWARD
    spot = Vec(1.0 * seen.target.x, 1.0 * seen.target.y, RADIUS)
    spot += min(rule.caution * ball.spin_doubt, 1.0) * (SAFEST - spot)
    normal, velocity = plan(met, spot, seen.target, materials, rule)
    return normal, _swing(met.position - RADIUS * normal - read(seen.racket.position), velocity, time, rule, reach)


@kernel
def _play(seen: Observation, rule: Rule, reach: Reach, action: Any) -> None:
    normal, command = _stroke(seen, rule, reach)
    if not norm(command) < inf:
        normal = FORWARD
        command = HOMING * (load(reach.home) - read(seen.racket.position))
    write(action, 1 / reach.max_speed * shortened(command, reach.max_speed), 1.0)
    action[3] = clamp(atan2(normal.x, normal.y) / reach.max_tilt, -1.0, 1.0)
    action[4] = clamp(asin(clamp(normal.z, -1.0, 1.0)) / reach.max_tilt, -1.0, 1.0)


@kernel
def _play_all(views: Rows[Observation], rules: Rows[Rule], reaches: Rows[Reach], actions: Floats) -> None:
    for row in range(len(views)):
        _play(views[row], rules[0], reaches[0], actions[row])


class Planner(Controller):
    parameters_type = PlannerParameters
    constants_type = Rule
    view_type = Observation
    view_fields = tuple(ReturnTask.observation_layout.fields)
    state_type = State
    trial_episodes = 1024

    def __init__(self, task: Any, parameters: Mapping[str, Any]) -> None:
        super().__init__(task, parameters)
        self._reach = task.reach

    def _act(self, views: Rows[Observation], constants: Rows[Rule], states: Rows[State], actions: Floats) -> None:
        _play_all(views, constants, self._reach, actions)
