"""Drawing an episode: the robot's constants, the people, and where they stand."""

from math import inf, radians

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, choose, normal_pair, open_stream, uniform, vary
from asobi.core.records import Indices, Record, Rows
from asobi.envs.darumasan.freeze_behaviour import REACTION, plan_freeze, raise_arms
from asobi.envs.darumasan.observer import draw_errand
from asobi.envs.darumasan.players import PACE, SITS_OUT, Crowd, Mind, posture_facing, within_field
from asobi.envs.darumasan.state import (
    APPROACHING,
    CONSTANTS_STREAM,
    JUDGING,
    OBSERVER,
    PERSON_STREAM,
    SCENARIO_STREAM,
    Scenario,
    Settings,
)
from asobi.envs.people.gait import BODY_RADIUS, MODEL_HEIGHT, WIDTH_SPREAD, Body
from asobi.physics.geometry import Point, direction, norm, unit
from asobi.physics.wheeled import draw_motors
from asobi.rigs.darumasan import OBSERVER_HEIGHT
from asobi.rigs.parts import STEEPEST_BEND

ARM_ERROR = 0.0047  # m r.m.s., the paper's section 6.3
MEAN_BEND = 0.0773 / 0.09  # its section 6.4: 77.3 mm farther back, 90 mm higher up

# All assumed.
BRISK = (2.0, 2.5, 3.0)  # m/s² of acceleration, braking and cornering, for people at play
SPACING = 0.8  # m between players, and from the robot, at least, as long as there is room
TRIES = 50
TURNED = radians(15)  # either side of facing the robot, or of facing away
ASKEW = radians(5)  # by which the last game left the robot off the field's axis


class Casting(Record):
    """What an environment says about its episodes."""

    phase: int  # at the start
    nearest: float  # m from the spot to a player
    farthest: float
    fan: float  # rad either side of the field's axis
    astray: float  # m from the spot to the robot, at most
    fewest: int
    most: int
    shortest: float  # m
    tallest: float
    strictest: float  # m
    laxest: float
    fidget: float
    step_away: float
    lapses: float


@kernel
def _draw_place(stream: Stream, casting: Casting, settings: Settings, scenario: Scenario, placed: int) -> Point:
    place = 0.0j
    for _ in range(TRIES):
        ray = direction(uniform(stream, -casting.fan, casting.fan))
        place = within_field(ray * uniform(stream, casting.nearest, casting.farthest), settings)
        free = norm(place - scenario.robot.position) >= SPACING
        for index in range(placed):
            free &= norm(place - scenario.people[index].position) >= SPACING
        if free:
            break
    return place


@kernel
def _stand(body: Body, position: Point, height: float) -> None:
    body.position = position
    body.facing = -unit(position)
    body.height = height
    body.speed = body.bend = 0.0
    body.arms[0] = body.arms[1] = 0.0j


@kernel
def _draw_mind(mind: Mind, casting: Casting, postures: Indices) -> None:
    stream = mind.stream
    mind.dodges_at = mind.steps_at = inf
    mind.caught = False
    mind.walked = uniform(stream, 0.0, 1.0)
    mind.posture = postures[choose(stream, len(postures))]
    mind.turned = direction(uniform(stream, -TURNED, TURNED))
    mind.bend = uniform(stream, 2.0 * MEAN_BEND - STEEPEST_BEND, STEEPEST_BEND)
    mind.steps_away = chance(stream, casting.step_away)
    mind.reaction = uniform(stream, *REACTION)


@kernel
def _draw_player(crowd: Crowd, index: int, casting: Casting, postures: Indices, scenario: Scenario) -> None:
    mind = crowd.minds[index]
    player = scenario.people[index]
    robot = scenario.robot.position
    _draw_mind(mind, casting, postures)
    if casting.phase == APPROACHING:
        player.facing = posture_facing(mind, player, robot)
    elif casting.phase == JUDGING:
        player.facing *= mind.turned
        player.speed = uniform(mind.stream, *PACE) * (not chance(mind.stream, SITS_OUT))
        plan_freeze(mind.plan, mind.stream, player, norm(player.position - robot), crowd.strictness, crowd.fidget)
        raise_arms(mind.plan, player, 0.0)
        player.speed = 0.0


@kernel
def _draw_constants(stream: Stream, settings: Settings, scenario: Scenario) -> None:
    scale = settings.randomize
    draw_motors(scenario.motors, stream, settings.acceleration, settings.turn_acceleration, scale)
    scenario.arm_error = scale * ARM_ERROR * normal_pair(stream).real
    for index in range(scenario.count):
        body = scenario.people[index]
        body.radius = vary(stream, BODY_RADIUS * body.height / MODEL_HEIGHT, scale * WIDTH_SPREAD)


@kernel
def draw_episodes(
    rows: Indices,
    keys: Rows[Key],
    castings: Rows[Casting],
    postures: Indices,
    all_settings: Rows[Settings],
    crowds: Rows[Crowd],
    scenarios: Rows[Scenario],
) -> None:
    casting = castings[0]
    settings = all_settings[0]
    for row in rows:
        crowd = crowds[row]
        scenario = scenarios[row]
        stream = crowd.minds[OBSERVER].stream  # the observer draws nothing, so theirs is free
        open_stream(stream, keys[row], SCENARIO_STREAM)
        scenario.robot.position = unit(normal_pair(stream)) * casting.astray * uniform(stream, 0.0, 1.0) ** 0.5
        scenario.robot.facing = direction(uniform(stream, -ASKEW, ASKEW))
        scenario.count = OBSERVER + 1 + casting.fewest + choose(stream, casting.most - casting.fewest + 1)
        gait = crowd.walker.gait
        gait.acceleration, gait.braking, gait.cornering = BRISK
        crowd.strictness = uniform(stream, casting.strictest, casting.laxest)
        crowd.fidget = casting.fidget
        draw_errand(crowd.observer, stream, casting.lapses)
        _stand(scenario.people[OBSERVER], crowd.observer.place, OBSERVER_HEIGHT)
        for index in range(OBSERVER + 1, scenario.count):
            place = _draw_place(stream, casting, settings, scenario, index)
            _stand(scenario.people[index], place, uniform(stream, casting.shortest, casting.tallest))
            open_stream(crowd.minds[index].stream, keys[row], PERSON_STREAM + index)
            _draw_player(crowd, index, casting, postures, scenario)
        open_stream(stream, keys[row], CONSTANTS_STREAM)
        _draw_constants(stream, settings, scenario)
