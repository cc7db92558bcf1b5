"""`TagArena-v0`: what the paper leaves open. Several players, walls, and people who run at the robot."""

from collections.abc import Mapping
from math import inf, pi, radians
from typing import Annotated, Any, get_args

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, choose, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.people.gait import give_way, walk
from asobi.envs.tag.layouts import ArenaObservation, LidarObservation
from asobi.envs.tag.observations import observe_arena, observe_ranges
from asobi.envs.tag.options import ArenaOptions, Behaviour
from asobi.envs.tag.players import VERGE, Mind, draw_mind, draw_spot, heading, keep_inside
from asobi.envs.tag.state import BEAMS, MAX_PEOPLE, PLAYER_STREAM, SCENARIO_STREAM, Scenario, Senses, Truth
from asobi.envs.tag.task import TagTask
from asobi.physics.geometry import Point, direction, norm, unit

CONTROL_PERIOD = 0.1  # s; the registration's 300 steps are 30 s
ROBOT_VERGE = 1.5  # m along the walls in which the robot does not start
HEAD_START = 2.0  # m at least between the robot and each player
PLAYER_SPACING = 1.0  # m at least between players


class Casting(Record):
    """The options that say which players to draw."""

    half_field: float  # m
    fewest: int
    most: int
    slowest: float  # m/s
    fastest: float  # m/s


class Crowd(Record):
    minds: Annotated[Rows[Mind], MAX_PEOPLE]


@kernel
def _is_free(spot: Point, scenario: Scenario, placed: int) -> bool:
    free = norm(spot - scenario.robot.position) >= HEAD_START
    for index in range(placed):
        free &= norm(spot - scenario.players[index].position) >= PLAYER_SPACING
    return free


@kernel
def _draw_crowds(
    rows: Indices,
    keys: Rows[Key],
    castings: Rows[Casting],
    behaviours: Indices,
    streams: Rows[Stream],
    crowds: Rows[Crowd],
    scenarios: Rows[Scenario],
) -> None:
    casting = castings[0]
    stream = streams[0]
    for row in rows:
        scenario = scenarios[row]
        open_stream(stream, keys[row], SCENARIO_STREAM)
        scenario.robot.position = draw_spot(stream, casting.half_field - ROBOT_VERGE)
        scenario.robot.facing = direction(uniform(stream, -pi, pi))
        scenario.duration = inf
        scenario.count = casting.fewest + choose(stream, casting.most - casting.fewest + 1)
        for index in range(scenario.count):
            player = scenario.players[index]
            mind = crowds[row].minds[index]
            player.position = draw_spot(stream, casting.half_field - VERGE)
            while not _is_free(player.position, scenario, index):
                player.position = draw_spot(stream, casting.half_field - VERGE)
            player.facing = direction(uniform(stream, -pi, pi))
            player.speed = 0.0
            open_stream(mind.stream, keys[row], PLAYER_STREAM + index)
            behaviour = behaviours[choose(stream, len(behaviours))]
            draw_mind(mind, behaviour, uniform(stream, casting.slowest, casting.fastest), casting.half_field)


@kernel
def _move_crowds(truths: Rows[Truth], crowds: Rows[Crowd]) -> None:
    for row in range(len(truths)):
        truth = truths[row]
        for index in range(truth.count):
            player = truth.players[index]
            mind = crowds[row].minds[index]
            wish = heading(mind, player, truth.robot.pose.position, truth.time)
            for other in range(truth.count):
                if other != index:
                    wish += give_way(player, truth.players[other])
            walk(player, mind.gait, (unit(wish) if norm(wish) > 1.0 else wish) * mind.top_speed, CONTROL_PERIOD)
            keep_inside(player, mind.half_field)


class ArenaTag(TagTask):
    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        chosen = ArenaOptions.check(options)
        raw = chosen.observation == "lidar"
        super().__init__(
            size,
            chosen,
            LidarObservation if raw else ArenaObservation,
            control_period=CONTROL_PERIOD,
            max_players=MAX_PEOPLE,
            half_field=chosen.rig.field.arena / 2,
        )
        if raw:
            self.beams = BEAMS
            self.limits["field_of_view"] = radians(self.rig.lidar.field_of_view)
        (fewest, most) = chosen.players
        (slowest, fastest) = chosen.player_speed
        self._casting = Casting.one(
            half_field=self.half_field, fewest=fewest, most=most, slowest=slowest, fastest=fastest
        )
        self._behaviours = np.array([get_args(Behaviour).index(name) for name in chosen.behaviours])
        self._crowds = Crowd.zeros(size)

    def _draw_scenarios(self, rows: Indices, keys: Rows[Key]) -> None:
        _draw_crowds(rows, keys, self._casting, self._behaviours, self._stream, self._crowds, self._scenarios)

    def move_players(self, truths: Rows[Truth]) -> None:
        self._repeater.call(_move_crowds, truths, self._crowds)

    def observe(self, rows: Indices, sensed: Senses) -> None:
        if self.beams:
            observe_ranges(rows, sensed.records, sensed.ranges, self._beliefs, self.observations.records)
        else:
            self._repeater.call(
                observe_arena, rows, sensed.records, self.settings, self._beliefs, self.observations.records
            )

    def _outline(self, row: int) -> list[Point]:
        return list(self.field)
