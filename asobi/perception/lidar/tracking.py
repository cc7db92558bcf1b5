"""Following people through unlabelled detections: nearest-centre matching, and a constant-velocity Kalman filter.

Positions are in a fixed frame. Both axes have the same noise, so they share one covariance.
"""

from math import inf

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.physics.geometry import Point, norm

# All assumed.
DETECTION_ERROR = 0.03  # m, standard deviation
AGILITY = 0.4  # m²/s³, the spectral density of a person's acceleration
NEW_SPEED_ERROR = 1.0  # m/s, standard deviation of a new track's velocity
GATE = 0.6  # m from a track's prediction within which a detection can be its person ...
GATE_GROWTH = 1.5  # m/s ... and how that widens while the person is unseen
COAST = 1.0  # s for which an unseen person is taken to keep their velocity
MEMORY = 3.0  # s after which an unseen person is forgotten


class Detection(Record):
    valid: bool
    position: Point  # m


class Track(Record):
    alive: bool
    seen_at: float  # s; the fields below are the estimate for that time
    position: Point  # m
    velocity: Point  # m/s
    position_variance: float  # m²
    covariance: float  # m²/s
    velocity_variance: float  # m²/s²


@kernel
def predicted_position(track: Track, time: float) -> Point:
    return track.position + track.velocity * min(time - track.seen_at, COAST)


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
    track.position_variance = DETECTION_ERROR**2
    track.covariance = 0.0
    track.velocity_variance = NEW_SPEED_ERROR**2


@kernel
def correct_track(track: Track, position: Point, time: float) -> None:
    dt = time - track.seen_at
    velocity_variance = track.velocity_variance + AGILITY * dt
    covariance = track.covariance + dt * (track.velocity_variance + AGILITY * dt / 2.0)
    position_variance = track.position_variance + dt * (
        2.0 * track.covariance + dt * (track.velocity_variance + AGILITY * dt / 3.0)
    )
    weight = 1.0 / (position_variance + DETECTION_ERROR**2)
    position_gain = position_variance * weight
    velocity_gain = covariance * weight
    expected = track.position + track.velocity * dt
    track.position = expected + (position - expected) * position_gain
    track.velocity += (position - expected) * velocity_gain
    track.position_variance = (1.0 - position_gain) * position_variance
    track.covariance = (1.0 - position_gain) * covariance
    track.velocity_variance = velocity_variance - velocity_gain * covariance
    track.seen_at = time


@kernel
def _nearest_pair(
    tracks: Rows[Track], detections: Rows[Detection], time: float, capacity: int, taken: int
) -> tuple[int, int]:
    """The closest track and detection within the gate, or (-1, -1). `taken` has a bit for each matched track."""
    best = inf
    pair = (-1, -1)
    for slot in range(capacity):
        track = tracks[slot]
        if not track.alive or taken >> slot & 1:
            continue
        expected = predicted_position(track, time)
        gate = GATE + GATE_GROWTH * (time - track.seen_at)
        for index in range(len(detections)):
            if detections[index].valid:
                distance = norm(detections[index].position - expected)
                if distance < min(best, gate):
                    best = distance
                    pair = (slot, index)
    return pair


@kernel
def _stalest_slot(tracks: Rows[Track], capacity: int, taken: int) -> int:
    """An empty slot, else that of the unmatched person unseen for longest, else -1."""
    oldest = inf
    stalest = -1
    for slot in range(capacity):
        track = tracks[slot]
        if not track.alive:
            return slot
        if not taken >> slot & 1 and track.seen_at < oldest:
            oldest = track.seen_at
            stalest = slot
    return stalest


@kernel
def update_tracks(tracks: Rows[Track], detections: Rows[Detection], time: float, capacity: int) -> None:
    """Use up the detections of a scan made at `time`, following at most `capacity` people."""
    for slot in range(capacity):
        if time - tracks[slot].seen_at > MEMORY:
            tracks[slot].alive = False
    taken = 0
    for _ in range(capacity):
        slot, index = _nearest_pair(tracks, detections, time, capacity, taken)
        if slot < 0:
            break
        correct_track(tracks[slot], detections[index].position, time)
        detections[index].valid = False
        taken |= 1 << slot
    for index in range(len(detections)):
        if detections[index].valid:
            slot = _stalest_slot(tracks, capacity, taken)
            if slot >= 0:
                start_track(tracks[slot], detections[index].position, time)
                taken |= 1 << slot
