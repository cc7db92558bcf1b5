"""From what the robot sensed to what it believes, and from that to an observation."""

from math import copysign, inf
from typing import Annotated

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Indices, Record, Rows
from asobi.envs.tag.layouts import (
    NEAREST,
    TOP_PLAYER_SPEED,
    ArenaObservation,
    Body,
    LidarObservation,
    PaperObservation,
    Sighting,
    Wall,
)
from asobi.envs.tag.state import GETAWAY_TIME, MAX_PEOPLE, SIGHT, Sensed, Settings
from asobi.perception.lidar.tracking import (
    MEMORY,
    Detection,
    Track,
    clear_tracks,
    predicted_position,
    update_tracks,
)
from asobi.physics.geometry import Point, Pose, bearing, clamp, norm, to_local, to_world, unit


class Tracker(Record):
    detections: Annotated[Rows[Detection], MAX_PEOPLE]  # the input of `update_tracks`, which uses it up
    tracks: Annotated[Rows[Track], MAX_PEOPLE]


class Belief(Record):
    waiting: bool  # no player has entered the detection area yet
    felt_at: float  # s, when a touch was first felt; infinite before
    pose: Pose
    tracker: Tracker


@kernel
def forget(belief: Belief, settings: Settings) -> None:
    belief.waiting = settings.detection_range < inf
    belief.felt_at = inf
    clear_tracks(belief.tracker.tracks)


@kernel
def _in_detection_area(position: Point, settings: Settings) -> bool:
    return norm(position) <= settings.detection_range and abs(bearing(position)) <= settings.detection_angle


@kernel
def _track(belief: Belief, sensed: Sensed, settings: Settings) -> None:
    for index in range(MAX_PEOPLE):
        detection = sensed.detections[index]
        admitted = belief.tracker.detections[index]
        admitted.valid = detection.valid and (not belief.waiting or _in_detection_area(detection.position, settings))
        if admitted.valid:
            admitted.position = to_world(sensed.scan_pose, detection.position)
            belief.waiting = False
    update_tracks(belief.tracker.tracks, belief.tracker.detections, sensed.scan_time, settings.max_players)


@kernel
def _feel(body: Body, belief: Belief, sensed: Sensed) -> None:
    belief.pose = sensed.odometry.pose
    if sensed.touched:
        belief.felt_at = min(belief.felt_at, sensed.time)
    body.speed = sensed.odometry.speed
    body.turn_rate = sensed.odometry.turn_rate
    body.touched = 1.0 if sensed.touched else 0.0
    body.since_touch = clamp(sensed.time - belief.felt_at, 0.0, GETAWAY_TIME)


@kernel
def _describe(sighting: Sighting, track: Track, sensed: Sensed) -> None:
    if not track.alive:
        sighting.tracked = sighting.x = sighting.y = sighting.vx = sighting.vy = sighting.distance = sighting.age = 0.0
        sighting.near_x = sighting.near_y = sighting.nearness = 0.0
        return
    position = to_local(sensed.odometry.pose, predicted_position(track, sensed.time))
    velocity = track.velocity * sensed.odometry.pose.facing.conjugate()
    sighting.tracked = 1.0
    sighting.x = clamp(position.real, -SIGHT, SIGHT)
    sighting.y = clamp(position.imag, -SIGHT, SIGHT)
    sighting.vx = clamp(velocity.real, -TOP_PLAYER_SPEED, TOP_PLAYER_SPEED)
    sighting.vy = clamp(velocity.imag, -TOP_PLAYER_SPEED, TOP_PLAYER_SPEED)
    sighting.distance = min(norm(position), SIGHT)
    nearness = min(1.0 / norm(position), NEAREST)
    near = unit(position) * nearness
    sighting.near_x = near.real
    sighting.near_y = near.imag
    sighting.nearness = nearness
    sighting.age = min(sensed.time - track.seen_at, MEMORY)


@kernel
def _distance(track: Track, sensed: Sensed) -> float:
    return norm(predicted_position(track, sensed.time) - sensed.odometry.pose.position) if track.alive else inf


@kernel
def _describe_nearest_first(observation: ArenaObservation, tracker: Tracker, sensed: Sensed) -> None:
    tracks = tracker.tracks
    distances = (_distance(tracks[0], sensed), _distance(tracks[1], sensed), _distance(tracks[2], sensed))
    for slot in range(MAX_PEOPLE):
        rank = 0
        for other in range(MAX_PEOPLE):
            rank += distances[other] < distances[slot] or (distances[other] == distances[slot] and other < slot)
        _describe(observation.players[rank], tracks[slot], sensed)


@kernel
def _describe_wall(wall: Wall, pose: Pose, axis: Point, offset: float, half_field: float) -> None:
    towards = axis * copysign(1.0, offset) * pose.facing.conjugate()
    wall.distance = max(half_field - abs(offset), 0.0)
    wall.x = clamp(towards.real, -1.0, 1.0)
    wall.y = clamp(towards.imag, -1.0, 1.0)


@kernel
def observe_player(
    rows: Indices, sensed: Rows[Sensed], settings: Rows[Settings], beliefs: Rows[Belief], out: Rows[PaperObservation]
) -> None:
    for row in rows:
        _feel(out[row].robot, beliefs[row], sensed[row])
        _track(beliefs[row], sensed[row], settings[0])
        _describe(out[row].players[0], beliefs[row].tracker.tracks[0], sensed[row])


@kernel
def observe_arena(
    rows: Indices, sensed: Rows[Sensed], settings: Rows[Settings], beliefs: Rows[Belief], out: Rows[ArenaObservation]
) -> None:
    for row in rows:
        _feel(out[row].robot, beliefs[row], sensed[row])
        _track(beliefs[row], sensed[row], settings[0])
        _describe_nearest_first(out[row], beliefs[row].tracker, sensed[row])
        pose = sensed[row].odometry.pose
        x = pose.position.real
        y = pose.position.imag
        x_slot = 0 if abs(x) >= abs(y) else 1
        _describe_wall(out[row].walls[x_slot], pose, 1.0 + 0.0j, x, settings[0].half_field)
        _describe_wall(out[row].walls[1 - x_slot], pose, 1.0j, y, settings[0].half_field)


@kernel
def observe_ranges(
    rows: Indices, sensed: Rows[Sensed], ranges: Floats, beliefs: Rows[Belief], out: Rows[LidarObservation]
) -> None:
    for row in rows:
        _feel(out[row].robot, beliefs[row], sensed[row])
        for beam in range(ranges.shape[1]):
            out[row].ranges[beam] = ranges[row, beam]
