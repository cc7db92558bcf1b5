"""How the game stands for the robot: the paper's flowchart, driven by what it senses and nothing else.

How a game stands for the robot, in words.
"""

from math import ceil
from typing import Annotated, Any

from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, uniform
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.darumasan.approach_observations import (
    STILL_SCANS,
    Trip,
    claims_a_player,
    follow_trip,
    is_parked,
    limit_trip,
    start_trip,
)
from asobi.envs.darumasan.judge_observations import Bench, call_out, clear_bench, watch_players
from asobi.envs.darumasan.state import (
    APPROACHING,
    CATCHING,
    CHANT,
    CHANTING,
    FREEZE_SCANS,
    GATHERING,
    JUDGING,
    LINE,
    LOOK_TIME,
    LOOKING,
    MAX_PEOPLE,
    MAX_PLAYERS,
    OUT,
    OVER,
    PERIOD,
    RELEASING,
    SILENCE,
    STOP,
    STOPPING,
    TAGGED,
    WINNING,
    WON,
    Command,
    Sensed,
    Settings,
)
from asobi.perception.lidar.tracking import Detection, Track, update_tracks
from asobi.physics.geometry import Point, norm, to_world

# All assumed.
READY_TIME, FAR_ENOUGH, WALKING = 1.0, 2.0, 0.5  # s for which players so many m out must be under so many m/s
CHANT_TIME = (2.0, 4.0)  # s; it varies, to catch the players out
RELEASE_TIME = (2.0, 3.0)  # s from the tag until "Stop!"
STOP_TIME = 2.0  # s from there until the robot sets out
WALK_OFF = (2.5, 1.2)  # s and m/s: the time that the caught are given to leave the field
RECENT = 0.5  # s within which a player has been seen who is still in play
BOW_TIME = 1.0  # s between the last words and the end


class Belief(Record):
    whole_game: bool  # if not, the first phase is the last
    stream: Stream
    phase: int
    steps: int  # that it has lasted
    length: int  # steps that it is to last, if it is timed
    says: int  # at the next command
    claimed: bool  # it has called the target out
    rounds: int
    calls: int
    detections: Annotated[Rows[Detection], MAX_PEOPLE]
    tracks: Annotated[Rows[Track], MAX_PEOPLE]
    trip: Trip
    bench: Bench


@kernel
def _catching_time(bench: Bench) -> float:
    seconds = 0.0
    for slot in range(MAX_PLAYERS):
        if bench.called[slot]:
            seconds = max(seconds, WALK_OFF[0] + norm(bench.watches[slot].position) / WALK_OFF[1])
    return seconds


@kernel
def enter(belief: Belief, phase: int, position: Point) -> None:
    seconds = 0.0
    if phase == GATHERING:
        seconds = READY_TIME
    elif phase == CHANTING:
        seconds = uniform(belief.stream, *CHANT_TIME)
        belief.says = CHANT
        belief.rounds = belief.rounds + 1
    elif phase == LOOKING:
        seconds = LOOK_TIME
    elif phase == JUDGING:
        seconds = (FREEZE_SCANS + 1) * PERIOD
        clear_bench(belief.bench)
    elif phase == CATCHING:
        seconds = _catching_time(belief.bench)
    elif phase == RELEASING:
        seconds = uniform(belief.stream, *RELEASE_TIME)
        belief.says = TAGGED
    elif phase == STOPPING:
        seconds = STOP_TIME
        belief.says = STOP
    elif phase == APPROACHING:
        start_trip(belief.trip, position)
    elif phase == WINNING:
        seconds = BOW_TIME
        belief.says = WON
    belief.phase = phase
    belief.steps = 0
    belief.length = ceil(seconds / PERIOD - 1e-9)


@kernel
def _anybody_in_play(belief: Belief, sensed: Sensed) -> bool:
    anybody = False
    for track in belief.tracks:
        ahead = track.position.real > sensed.odometry.pose.position.real + LINE
        anybody |= track.alive and ahead and sensed.scan_time - track.seen_at < RECENT
    return anybody


@kernel
def _players_are_ready(belief: Belief, sensed: Sensed) -> bool:
    """Somebody stands well out in the field, and nobody there is still walking."""
    somebody = False
    walking = False
    for track in belief.tracks:
        ahead = track.position.real - sensed.odometry.pose.position.real
        if track.alive and ahead > LINE and sensed.scan_time - track.seen_at < RECENT:
            somebody = somebody or ahead > FAR_ENOUGH
            walking = walking or norm(track.velocity) > WALKING
    return somebody and not walking


@kernel
def _next_phase(belief: Belief, sensed: Sensed) -> int:
    phase = belief.phase
    if phase in (CHANTING, LOOKING) and sensed.button:
        return RELEASING
    if phase == GATHERING and not _players_are_ready(belief, sensed):
        belief.steps = 0
    if phase == APPROACHING:
        return phase if not is_parked(belief.trip) else CHANTING if belief.whole_game and not belief.claimed else OVER
    if belief.steps < belief.length:
        return phase
    if phase == CATCHING:
        return CHANTING if _anybody_in_play(belief, sensed) else WINNING
    return phase + 1 if belief.whole_game and phase != OVER else OVER


@kernel
def _track(belief: Belief, sensed: Sensed, settings: Settings) -> None:
    for index in range(MAX_PEOPLE):
        detection = sensed.detections[index]
        admitted = belief.detections[index]
        place = admitted.position = to_world(sensed.scan_pose, detection.position)
        inside = settings.low.real <= place.real <= settings.high.real
        admitted.valid = detection.valid and inside and settings.low.imag <= place.imag <= settings.high.imag
    update_tracks(belief.tracks, belief.detections, sensed.scan_time, MAX_PEOPLE)


@kernel
def follow_people(rows: Indices, sensed: Rows[Sensed], settings: Rows[Settings], beliefs: Rows[Belief]) -> None:
    for row in rows:
        belief = beliefs[row]
        _track(belief, sensed[row], settings[0])
        if belief.phase == APPROACHING:
            follow_trip(belief.trip, belief.tracks, sensed[row], settings[0])
            if belief.trip.returning and claims_a_player(belief.trip) and not belief.claimed:
                belief.claimed = True
                belief.says = OUT


@kernel
def move_on(rows: Indices, sensed: Rows[Sensed], beliefs: Rows[Belief]) -> None:
    for row in rows:
        belief = beliefs[row]
        belief.steps += 1
        phase = _next_phase(belief, sensed[row])
        if phase != belief.phase:
            enter(belief, phase, sensed[row].odometry.pose.position)


@kernel
def watch_freezes(
    rows: Indices,
    sensed: Rows[Sensed],
    ranges: Floats,
    rays: NDArray[Any],
    settings: Rows[Settings],
    beliefs: Rows[Belief],
) -> None:
    for row in rows:
        if beliefs[row].phase == JUDGING:
            watch_players(beliefs[row].bench, sensed[row], settings[0].sight, rays, ranges[row])


@kernel
def obey(
    actions: Floats, trip_column: int, beliefs: Rows[Belief], settings: Rows[Settings], commands: Rows[Command]
) -> None:
    """An action holds the calls first, and the approach's numbers from `trip_column`. Out of turn they do nothing."""
    for row in range(len(beliefs)):
        belief = beliefs[row]
        command = commands[row]
        show = command.show
        command.twist.speed = command.twist.turn_rate = command.extension = 0.0
        show.looking = belief.phase != CHANTING
        show.seconds = belief.length * PERIOD
        show.says = belief.says
        belief.says = SILENCE
        show.pointing &= belief.phase == JUDGING
        if belief.phase == JUDGING:
            belief.calls += call_out(belief.bench, actions[row], show)
        elif belief.phase == APPROACHING:
            limit_trip(belief.trip, actions[row, trip_column:], settings[0], command)


PHASES = (
    "waiting for the players",
    "chanting",
    "looking back",
    "judging",
    "catching",
    "tagged: run!",
    "stop!",
    "approaching",
    "I win!",
    "over",
)


def status(belief: Any) -> str:
    """`belief` is one row of its record."""
    phase = belief["phase"]
    trip = belief["trip"]
    bench = belief["bench"]
    if phase == JUDGING:
        return f"judging {bench['watches']['alive'].sum()}, {bench['called'].sum()} out"
    if phase == APPROACHING and trip["returning"]:
        return "out! " * bool(belief["claimed"]) + (
            "returning" if trip["sightings"] >= STILL_SCANS else "looking for the observer"
        )
    return PHASES[int(phase)]
