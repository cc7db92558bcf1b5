"""Tracking a fixed number of people in compiled code: nearest-neighbour association and a Kalman filter.

The filter assumes a constant velocity. Positions are in a fixed frame. Both axes have the same noise, so they share one
covariance.
"""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import Point, norm

# These are all assumed.
DETECTION_STD = 0.03  # m
ACCELERATION_NOISE = 0.4  # m²/s³, the spectral density of a person's acceleration
INITIAL_SPEED_STD = 1.0  # m/s, of a new track's velocity
GATE = 0.6  # m; a detection can update a track only within this distance of its prediction
GATE_GROWTH = 1.5  # m/s by which the gate widens while the person is unseen
COAST_TIME = 1.0  # s for which an unseen person is assumed to keep their velocity
TRACK_TIMEOUT = 3.0  # s after which an unseen person's track is dropped


class Detection(Record):
    valid: bool
    position: Point  # m


class Track(Record):
    """The Kalman filter's state for one person."""

    alive: bool
    seen_at: float  # s; the fields below are the estimate for that time
    position: Point  # m
    velocity: Point  # m/s
    position_variance: float  # m²
    covariance: float  # m²/s, between position and velocity
    velocity_variance: float  # m²/s²


@kernel
def predicted_position(track: Track, time: float) -> Point:
    """Extrapolate the track to `time`, for at most `COAST_TIME` seconds."""
    return track.position + track.velocity * min(time - track.seen_at, COAST_TIME)


@kernel
def clear_tracks(tracks: Rows[Track]) -> None:
    for slot in range(len(tracks)):
        tracks[slot].alive = False


@kernel
def start_track(track: Track, position: Point, time: float) -> None:
    track.alive = True
    track.seen_at = time
    track.position = position
    track.velocity = 0.0j
    track.position_variance = DETECTION_STD**2
    track.covariance = 0.0
    track.velocity_variance = INITIAL_SPEED_STD**2


@kernel
def correct_track(track: Track, position: Point, time: float) -> None:
    """Predict the track to `time`, and update it with the `position` that was detected then."""
    dt = time - track.seen_at
    predicted = track.position + track.velocity * dt
    velocity_variance = track.velocity_variance + ACCELERATION_NOISE * dt
    covariance = track.covariance + dt * (track.velocity_variance + ACCELERATION_NOISE * dt / 2.0)
    position_variance = track.position_variance + dt * (
        2.0 * track.covariance + dt * (track.velocity_variance + ACCELERATION_NOISE * dt / 3.0)
    )

    innovation = position - predicted
    inverse_innovation_variance = 1.0 / (position_variance + DETECTION_STD**2)
    position_gain = position_variance * inverse_innovation_variance
    velocity_gain = covariance * inverse_innovation_variance
    track.position = predicted + innovation * position_gain
    track.velocity += innovation * velocity_gain
    track.position_variance = (1.0 - position_gain) * position_variance
    track.covariance = (1.0 - position_gain) * covariance
    track.velocity_variance = velocity_variance - velocity_gain * covariance
    track.seen_at = time


@kernel
def _has_bit(bits: int, index: int) -> bool:
    return (bits >> index) & 1 == 1


@kernel
def _nearest_pair(
    tracks: Rows[Track], detections: Rows[Detection], time: float, capacity: int, matched: int
) -> tuple[int, int]:
    """Return the closest track and detection within the gate, or (-1, -1). `matched` has a bit for each track."""
    best_distance = inf
    pair = (-1, -1)
    for slot in range(capacity):
        track = tracks[slot]
        if not track.alive or _has_bit(matched, slot):
            continue
        predicted = predicted_position(track, time)
        gate = GATE + GATE_GROWTH * (time - track.seen_at)
        for index in range(len(detections)):
            if detections[index].valid:
                distance = norm(detections[index].position - predicted)
                if distance < min(best_distance, gate):
                    best_distance = distance
                    pair = (slot, index)
    return pair


@kernel
def _slot_for_new_track(tracks: Rows[Track], capacity: int, matched: int) -> int:
    """Return an empty slot, or else that of the unmatched track that has been unseen for longest, or else -1."""
    oldest_time = inf
    oldest_slot = -1
    for slot in range(capacity):
        track = tracks[slot]
        if not track.alive:
            return slot
        if not _has_bit(matched, slot) and track.seen_at < oldest_time:
            oldest_time = track.seen_at
            oldest_slot = slot
    return oldest_slot


@kernel
def update_tracks(tracks: Rows[Track], detections: Rows[Detection], time: float, capacity: int) -> None:
    """Update the first `capacity` tracks with the detections of a scan that was made at `time`.

    A detection that updates a track is marked as no longer valid. Each of the others starts a track, if there is room.
    """
    for slot in range(capacity):
        if time - tracks[slot].seen_at > TRACK_TIMEOUT:
            tracks[slot].alive = False
    matched = 0
    for _ in range(capacity):
        slot, index = _nearest_pair(tracks, detections, time, capacity, matched)
        if slot < 0:
            break
        correct_track(tracks[slot], detections[index].position, time)
        detections[index].valid = False
        matched |= 1 << slot
    for index in range(len(detections)):
        if detections[index].valid:
            slot = _slot_for_new_track(tracks, capacity, matched)
            if slot >= 0:
                start_track(tracks[slot], detections[index].position, time)
                matched |= 1 << slot
