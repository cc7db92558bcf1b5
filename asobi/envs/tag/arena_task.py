"""`TagArena-v0`: what the paper leaves open. There are walls, and several players who react to the robot.

This module samples how each episode starts, and `players.py` decides how the players move. The rewards and the endings
are in `rules.py`. The observation is `layouts.ArenaObservation`, or `layouts.LidarObservation` if the options say so.
"""

from collections.abc import Mapping
from math import inf, pi
from typing import Any, get_args

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, open_stream, uniform, uniform_integer
from asobi.core.records import Indices, Record, Rows, rows_or_all
from asobi.envs.tag.layouts import ArenaObservation, LidarObservation
from asobi.envs.tag.observations import observe_arena, observe_lidar
from asobi.envs.tag.options import ArenaOptions, Behaviour
from asobi.envs.tag.players import (
    PLAYER_WALL_MARGIN,
    PlayerStates,
    move_arena_players,
    reset_player_state,
    sample_position,
)
from asobi.envs.tag.state import (
    MAX_PEOPLE,
    PLAYER_STREAM,
    SCENARIO_STREAM,
    Scenario,
    SensedBatch,
    Truth,
)
from asobi.envs.tag.task import TagTask
from asobi.physics.geometry import Point, direction, norm

CONTROL_PERIOD = 0.1  # s, so the registration's time limit of 300 steps is 30 s

# The least distances at the start of an episode.
ROBOT_TO_WALL = 1.5  # m
ROBOT_TO_PLAYER = 2.0  # m
PLAYER_TO_PLAYER = 1.0  # m


class ScenarioSettings(Record):
    """The options that determine how a scenario is sampled."""

    half_field: float  # m from the centre to each wall
    min_players: int
    max_players: int
    min_speed: float  # m/s, the range of a player's top speed
    max_speed: float  # m/s


@kernel
def _has_room(position: Point, scenario: Scenario, players_placed: int) -> bool:
    """Whether a player at `position` is far enough from the robot, and from the players who are already placed."""
    has_room = norm(position - scenario.robot.position) >= ROBOT_TO_PLAYER
    for index in range(players_placed):
        has_room &= norm(position - scenario.players[index].position) >= PLAYER_TO_PLAYER
    return has_room


@kernel
def _sample_arena_scenarios(
    rows: Indices,
    keys: Rows[Key],
    all_settings: Rows[ScenarioSettings],
    behaviours: Indices,
    streams: Rows[Stream],
    player_states: Rows[PlayerStates],
    scenarios: Rows[Scenario],
) -> None:
    """For each of `rows`, place the robot and the players at rest, and give each player one of the `behaviours`."""
    settings = all_settings[0]
    for row in rows:
        stream = streams[row]
        scenario = scenarios[row]
        open_stream(stream, keys[row], SCENARIO_STREAM)
        scenario.robot.position = sample_position(stream, settings.half_field - ROBOT_TO_WALL)
        scenario.robot.facing = direction(uniform(stream, -pi, pi))
        scenario.duration = inf
        scenario.count = settings.min_players + uniform_integer(stream, settings.max_players - settings.min_players + 1)
        for index in range(scenario.count):
            player = scenario.players[index]
            player.position = sample_position(stream, settings.half_field - PLAYER_WALL_MARGIN)
            while not _has_room(player.position, scenario, index):
                player.position = sample_position(stream, settings.half_field - PLAYER_WALL_MARGIN)
            player.facing = direction(uniform(stream, -pi, pi))
            player.speed = 0.0

            state = player_states[row].players[index]
            open_stream(state.stream, keys[row], PLAYER_STREAM + index)
            behaviour = behaviours[uniform_integer(stream, len(behaviours))]
            top_speed = uniform(stream, settings.min_speed, settings.max_speed)
            reset_player_state(state, behaviour, top_speed, settings.half_field)


class ArenaTag(TagTask):
    """The task of `TagArena-v0`. Its options are `ArenaOptions`."""

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        checked = ArenaOptions.check(options)
        super().__init__(
            size,
            checked,
            LidarObservation if checked.observation == "lidar" else ArenaObservation,
            control_period=CONTROL_PERIOD,
            max_players=MAX_PEOPLE,
            half_field=checked.rig.field.arena / 2,
        )
        min_players, max_players = checked.players
        min_speed, max_speed = checked.player_speed
        self._scenario_settings = ScenarioSettings.one(
            half_field=self.half_field,
            min_players=min_players,
            max_players=max_players,
            min_speed=min_speed,
            max_speed=max_speed,
        )
        self._behaviours = np.array([get_args(Behaviour).index(name) for name in checked.behaviours])

    def _sample_scenarios(self, rows: Indices, keys: Rows[Key]) -> None:
        _sample_arena_scenarios(
            rows, keys, self._scenario_settings, self._behaviours, self._streams, self._player_states, self._scenarios
        )

    def move_players(self, truths: Rows[Truth], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self.size)
        self._dispatch.call(move_arena_players, rows, truths, self._player_states, CONTROL_PERIOD)

    def _observe_features(self, rows: Indices, sensed: SensedBatch) -> None:
        out = self.features.records
        if self.options.observation == "lidar":
            observe_lidar(rows, sensed.records, sensed.ranges, self._estimates, out)
        else:
            self._dispatch.call(observe_arena, rows, sensed.records, self.settings, self._estimates, out)

    def _points_to_show(self, row: int) -> list[Point]:
        """Two opposite corners of the arena."""
        return list(self.field)
