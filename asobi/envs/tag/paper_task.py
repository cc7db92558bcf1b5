"""`Tag-v0`: the paper's simulation (section 5.1), its real paths (5.2), and recorded people in their place."""

from collections.abc import Mapping
from math import radians
from typing import Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, choose, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.people.gait import Route, Waypoint, follow
from asobi.envs.people.tracks import read_tracks
from asobi.envs.tag.layouts import PaperObservation
from asobi.envs.tag.observations import observe_player
from asobi.envs.tag.options import PaperOptions
from asobi.envs.tag.scenario import Library, Stored, real_path, recorded_paths
from asobi.envs.tag.state import SCENARIO_STREAM, Scenario, Senses, Truth
from asobi.envs.tag.task import TagTask
from asobi.physics.geometry import Point, direction, norm, unit

# From the paper.
START_X = 1.8  # m
START_Y = (-0.5, 2.5)  # m
LEG_X = (-0.5, 2.5)  # m
LEG_Y = (-1.5, 1.5)  # m
LEGS = 4
SIMULATED_SPEEDS = (0.5, 0.6, 0.75)  # m/s
WALKING_SPEED = 0.74  # m/s, in the first real experiment

# The paper set its robot to pick a side. Here the robot starts turned to that side, which works for any policy.
START_TURN = radians(20)

RANDOM, REAL, RECORDED = range(3)


class Plan(Record):
    """The options that say which route to draw."""

    kind: int
    slowest: float  # m/s; both are 0 where the kind's own speed holds
    fastest: float
    side: float  # 1 for left, -1 for right, 0 for either
    linger: float  # s


@kernel
def _draw_leg(stream: Stream) -> Point:
    return complex(uniform(stream, LEG_X[0], LEG_X[1]), uniform(stream, LEG_Y[0], LEG_Y[1]))


@kernel
def _draw_legs(stream: Stream, path: Stored, waypoints: Rows[Waypoint]) -> None:
    for index in range(path.first, path.last):
        leg = _draw_leg(stream)
        waypoints[index + 1].position = waypoints[index].position + leg
        waypoints[index + 1].time = waypoints[index].time + norm(leg)


@kernel
def _draw_speed(stream: Stream, plan: Plan, path: Stored) -> float:
    if plan.fastest > 0.0:
        return uniform(stream, plan.slowest, plan.fastest)
    if plan.kind == RANDOM:
        return SIMULATED_SPEEDS[choose(stream, len(SIMULATED_SPEEDS))]
    return WALKING_SPEED if plan.kind == REAL else path.speed


@kernel
def _draw_routes(
    rows: Indices,
    keys: Rows[Key],
    plans: Rows[Plan],
    paths: Rows[Stored],
    waypoints: Rows[Waypoint],
    streams: Rows[Stream],
    routes: Rows[Route],
    scenarios: Rows[Scenario],
) -> None:
    plan = plans[0]
    stream = streams[0]
    for row in rows:
        key = keys[row]
        route = routes[row]
        scenario = scenarios[row]
        open_stream(stream, key, SCENARIO_STREAM)
        scenario.robot.position = 0.0j
        scenario.robot.facing = 1.0 + 0.0j
        route.frame.position = complex(START_X, uniform(stream, START_Y[0], START_Y[1]))
        route.frame.facing = 1.0 + 0.0j
        if plan.kind == RANDOM:
            path = paths[row]
            _draw_legs(stream, path, waypoints)
        elif plan.kind == REAL:
            path = paths[0]
            route.frame.position = complex(START_X, 0.0)
            side = plan.side or (1.0 if chance(stream, 0.5) else -1.0)
            scenario.robot.facing = direction(side * START_TURN)
        else:
            # In turn, not at random, so that a run of seeds or of episodes meets everybody equally often.
            path = paths[np.int64((key.seed + key.episode) % np.uint64(len(paths)))]
            route.frame.facing = unit(_draw_leg(stream))
        route.cursor = path.first
        route.last = path.last
        route.pace = _draw_speed(stream, plan, path) / path.speed if path.speed > 0.0 else 1.0
        scenario.count = 1
        scenario.duration = waypoints[path.last].time / route.pace + plan.linger
        scenario.players[0].facing = route.frame.facing
        follow(scenario.players[0], route, waypoints, 0.0)


@kernel
def _follow_routes(truths: Rows[Truth], routes: Rows[Route], waypoints: Rows[Waypoint], period: float) -> None:
    for row in range(len(truths)):
        follow(truths[row].players[0], routes[row], waypoints, truths[row].time + period)


def _blank_paths(size: int) -> Library:
    """Room for each environment's own random path."""
    library = Library(Waypoint.zeros(size * (LEGS + 1)), Stored.zeros(size))
    library.paths["first"] = np.arange(size) * (LEGS + 1)
    library.paths["last"] = library.paths["first"] + LEGS
    library.paths["speed"] = 1.0
    return library


class PaperTag(TagTask):
    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        chosen = PaperOptions.check(options)
        super().__init__(size, chosen, PaperObservation, control_period=chosen.control_period, max_players=1)
        if chosen.tracks is not None:
            kind = RECORDED
            self._library = recorded_paths(list(read_tracks(chosen.tracks.expanduser()).values()))
        elif chosen.path == "random":
            kind = RANDOM
            self._library = _blank_paths(size)
        else:
            kind = REAL
            self._library = real_path(chosen.path)
        slowest, fastest = chosen.player_speed or (0, 0)
        side = {"left": 1, "right": -1, None: 0}[chosen.start]
        self._plan = Plan.one(kind=kind, slowest=slowest, fastest=fastest, side=side, linger=chosen.linger)
        self._routes = Route.zeros(size)

    def _draw_scenarios(self, rows: Indices, keys: Rows[Key]) -> None:
        paths = self._library.paths
        waypoints = self._library.waypoints
        _draw_routes(rows, keys, self._plan, paths, waypoints, self._stream, self._routes, self._scenarios)

    def move_players(self, truths: Rows[Truth]) -> None:
        self._repeater.call(_follow_routes, truths, self._routes, self._library.waypoints, self.control_period)

    def observe(self, rows: Indices, sensed: Senses) -> None:
        self._repeater.call(
            observe_player, rows, sensed.records, self.settings, self._beliefs, self.observations.records
        )

    def _outline(self, row: int) -> list[Point]:
        route = self._routes[row : row + 1]
        ahead = self._library.waypoints["position"][route["cursor"][0] : route["last"][0] + 1]
        return [0j, *(route["frame"]["position"] + ahead * route["frame"]["facing"])]
