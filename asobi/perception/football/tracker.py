"""A ball of known size, followed from frame to frame through a calibrated camera. The thresholds are assumed.

A Kalman filter for a ball on the floor, which a low camera sees far better across its view than along it.
"""

from collections.abc import Iterator
from math import asin, log, log2
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.camera.lens import Lens, Pose, meet_plane, rays
from asobi.perception.football.detector import checked, halvings_to_search
from asobi.perception.football.ellipse_fit import Rim, trace_rim
from asobi.perception.football.field_segmentation import Circle, Pixels, Turf, gaps, turf_in
from asobi.physics.geometry import Point, cross, dot, norm

_WINDOW = 4.0  # radii each way: a ball of 0.14 m at 4 m/s moves two in a frame
_SEARCH_RADIUS = 4.0  # px, down to which a window's ball is halved
_TRIES = 3  # gaps of each level
_ROUGH_SIZE, _SIZE = log(1.8), log(1.35)  # how far a gap's size, and a rim's, may be from what its range asks
_SIZE_PER_TILT = 0.02  # rad of error in the head's pose, which widens both far away
_LEAST_WHOLE, _SURE = 0.5, 0.7  # of a rim: for a find, and for one without a search
_AS_DUE = 0.3  # radii
_ROUND = 0.06  # radii, r.m.s., by which a rim may differ from a sphere's


class BallFollower:
    def __init__(self, lens: Lens, ball_radius: float) -> None:
        if not ball_radius > 0:
            raise AsobiError(f"a ball's radius is above zero, not {ball_radius!r}")
        self._lens = lens
        self._radius = ball_radius
        self._last: Circle | None = None
        self._step = 0j  # px between the last two finds
        self._turf: Turf | None = None

    def see(self, image: Pixels, pose: Pose) -> complex | None:
        """The place on the floor under the ball's centre, or None. A ball high in the air has the wrong size."""
        image = checked(image)
        if image.shape[:2] != (self._lens.height, self._lens.width):
            raise AsobiError(
                f"the frame is {image.shape[1]} x {image.shape[0]}, "
                f"but the lens was calibrated at {self._lens.width} x {self._lens.height}"
            )
        for rim in self._rims(image, pose):
            if (place := self._place(rim, pose)) is not None:
                self._step = rim.circle.centre - self._last.centre if self._last else 0j
                self._last = rim.circle
                return place
        self._last = None
        return None

    def _rims(self, image: Pixels, pose: Pose) -> Iterator[Rim]:
        """The cheapest first: where the ball is due, which needs no search, and then the gaps of about its size."""
        if self._last and self._turf:
            due = Circle(self._last.centre + self._step, self._last.radius)
            rim = trace_rim(image, self._turf, due)
            if rim and rim.whole > _SURE and abs(rim.circle.centre - due.centre) < _AS_DUE * due.radius:
                yield rim
        for turf, gap in self._gaps(image):
            ray = rays((gap.centre.real, gap.centre.imag), self._lens)
            fits = self._suits(ray, gap.radius / self._lens.fx * ray[0], pose, _ROUGH_SIZE)
            if fits and (rim := trace_rim(image, turf, gap)):
                yield rim

    def _gaps(self, image: Pixels) -> Iterator[tuple[Turf, Circle]]:
        """Those near the last find, then those of the whole frame, whose turf is measured afresh."""
        if self._last and self._turf:
            centre, radius = self._last
            left, top = (max(int(middle - _WINDOW * radius), 0) for middle in (centre.real, centre.imag))
            window = image[top : int(centre.imag + _WINDOW * radius), left : int(centre.real + _WINDOW * radius)]
            near = gaps(window, self._turf, max(int(log2(radius / _SEARCH_RADIUS)), 0), _TRIES)
            yield from ((self._turf, Circle(gap.centre + complex(left, top), gap.radius)) for gap in near)
        self._turf = turf_in(image)
        if self._turf:
            yield from ((self._turf, gap) for gap in gaps(image, self._turf, halvings_to_search(image), 2 * _TRIES))

    def _suits(self, ray: NDArray[np.float64], size: float, pose: Pose, tolerance: float) -> bool:
        """Whether a ball on the floor along `ray` would have about this angular radius."""
        down = -float(pose[2, :3] @ ray)
        drop = pose[2, 3] - self._radius
        if not 0 < self._radius * down < drop:
            return False
        return abs(log(size / asin(self._radius * down / drop))) < tolerance + _SIZE_PER_TILT / max(down, 0.05)

    def _place(self, rim: Rim, pose: Pose) -> complex | None:
        """The rays that graze a sphere form a cone round its centre, which the middle of the rim's ellipse is not."""
        grazing = rays(rim.points.view(float).reshape(-1, 2), self._lens)
        axis = np.linalg.solve(grazing.T @ grazing, grazing.sum(axis=0))
        axis /= np.linalg.norm(axis)
        angles = np.arccos(np.minimum(grazing @ axis, 1))
        size = float(angles.mean())
        is_round = rim.whole > _LEAST_WHOLE and angles.std() < _ROUND * size
        return meet_plane(axis, pose, self._radius) if is_round and self._suits(axis, size, pose, _SIZE) else None


# All assumed.
KICK_GATE = 16.0  # squared standard deviations of surprise, beyond which the ball has been kicked
KICK = 2.0  # m/s, one standard deviation of that
SLIDE_TIME = 0.4  # s after a kick in which it may still be sliding
SLIDING, ROLLING, SWERVING = 3.5, 0.4, 0.1  # m/s² that the filter cannot foresee: along its path, and across


class BallTrack(Record):
    started: bool
    time: float  # s, of the last sighting
    kicked: float  # s, of the last sighting before its last kick
    position: Point  # m
    velocity: Point  # m/s
    spread: Annotated[Rows[float], 16]  # the covariance of x, y, vx and vy, row by row


@kernel
def _variance(track: BallTrack, first: int, second: int, a: Point, b: Point) -> float:
    """The covariance of a · (position or velocity) with b · (position or velocity). Position is 0, and velocity 2."""
    at = 4 * first + second
    spread = track.spread
    return dot(a, complex(dot(complex(spread[at], spread[at + 1]), b), dot(complex(spread[at + 4], spread[at + 5]), b)))


@kernel
def _add(track: BallTrack, position: Point, velocity: Point, weight: float) -> None:
    """Add a multiple of the outer product of a state with itself."""
    parts = (position.real, position.imag, velocity.real, velocity.imag)
    for row in range(4):
        for column in range(4):
            track.spread[4 * row + column] += weight * parts[row] * parts[column]


@kernel
def coast(track: BallTrack, seconds: float, deceleration: float) -> tuple[Point, Point]:
    """Where it will be so long after its last sighting, and its velocity."""
    speed = norm(track.velocity)
    rolling = min(seconds, speed / deceleration)
    velocity = track.velocity * (1 - deceleration * rolling / speed) if speed else 0j
    return track.position + (track.velocity + velocity) * (rolling / 2), velocity


@kernel
def _predict(track: BallTrack, time: float, deceleration: float) -> None:
    elapsed = time - track.time
    spread = track.spread
    track.position, track.velocity = coast(track, elapsed, deceleration)
    for index in range(8):
        spread[index] += elapsed * spread[index + 8]
    for index in range(8):
        spread[4 * (index // 2) + index % 2] += elapsed * spread[4 * (index // 2) + index % 2 + 2]
    speed = norm(track.velocity)
    along = track.velocity * (1 / speed) if speed else 1 + 0j
    sliding = track.kicked > 0 and time < track.kicked + SLIDE_TIME
    _add(
        track,
        along * (elapsed / 2),
        along,
        (elapsed * (SLIDING if sliding else ROLLING if track.kicked else SWERVING)) ** 2,
    )
    _add(track, along * (0.5j * elapsed), along * 1j, (elapsed * SWERVING) ** 2)


@kernel
def _correct(track: BallTrack, seen: Point, axis: Point, error: float) -> None:
    position = complex(_variance(track, 0, 0, 1 + 0j, axis), _variance(track, 0, 0, 1j, axis))
    velocity = complex(_variance(track, 2, 0, 1 + 0j, axis), _variance(track, 2, 0, 1j, axis))
    weight = 1 / (dot(position, axis) + error**2)
    surprise = weight * dot(seen - track.position, axis)
    track.position += surprise * position
    track.velocity += surprise * velocity
    _add(track, position, velocity, -weight)


@kernel
def _surprise(track: BallTrack, seen: Point, axis: Point, error: float) -> float:
    return dot(seen - track.position, axis) ** 2 / (_variance(track, 0, 0, axis, axis) + error**2)


@kernel
def follow_ball(track: BallTrack, time: float, seen: Point, blur: float, height: float, deceleration: float) -> None:
    """Take in a sighting, good to `blur` radians, from a camera over the origin, `height` above the ball's centre."""
    ray = seen * (1 / norm(seen))
    slant = dot(seen, seen) + height**2
    along = blur * slant / height
    across = blur * slant**0.5
    if not track.started:
        track.started = True
        track.time = time
        track.position = seen
        _add(track, ray, 0j, along**2)
        _add(track, ray * 1j, 0j, across**2)
        return
    elapsed = time - track.time
    _predict(track, time, deceleration)
    if _surprise(track, seen, ray, along) + _surprise(track, seen, ray * 1j, across) > KICK_GATE:
        _add(track, elapsed + 0j, 1 + 0j, KICK**2)
        _add(track, elapsed * 1j, 1j, KICK**2)
        track.kicked = max(track.time, 1e-9)
    _correct(track, seen, ray, along)
    _correct(track, seen, ray * 1j, across)
    track.time = time


@kernel
def crossing_of(track: BallTrack) -> tuple[float, float]:
    """The y at which the path of a ball that is coming meets x = 0, and the standard deviation of that."""
    velocity = track.velocity
    wait = -track.position.real / track.velocity.real
    sideways = complex(-velocity.imag / velocity.real, 1)
    variance = _variance(track, 0, 0, sideways, sideways) + 2 * wait * _variance(track, 0, 2, sideways, sideways)
    variance += wait**2 * _variance(track, 2, 2, sideways, sideways)
    return cross(velocity, track.position) / velocity.real, max(variance, 0.0) ** 0.5
