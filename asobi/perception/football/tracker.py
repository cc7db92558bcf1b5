"""Tracking a football on the floor, in two steps. All thresholds are assumed.

`BallTracker` follows a ball of known size from frame to frame of a calibrated camera, and gives its position on the
floor. `BallTrack` is the state of a Kalman filter for those positions. The filter keeps a full covariance, because a
low camera measures far better across its line of sight than along it.
"""

from collections.abc import Iterator
from math import asin, log, log2
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.perception.camera.frames import BgrImage, checked_image
from asobi.perception.camera.lens import Lens, Pose, intersect_plane, pixel_rays
from asobi.perception.football.detector import search_pyramid_level
from asobi.perception.football.ellipse_fit import EllipseFit, fit_ellipse
from asobi.perception.football.field_segmentation import Circle, TurfColour, find_turf_colour, propose_circles
from asobi.physics.geometry import Point, cross, dot, norm

# The search in the image.
_WINDOW_RADII = 4.0  # to each side of the last detection; a ball of 0.14 m at 4 m/s moves two radii in a frame
_SEARCH_RADIUS = 4.0  # px; that window is halved in size while its ball stays at least this large
_PROPOSALS = 3  # for each foreground threshold
# These bound the logarithm of the ratio between the apparent size and the size that the range implies.
_PROPOSAL_SIZE_TOLERANCE = log(1.8)
_ELLIPSE_SIZE_TOLERANCE = log(1.35)
_TILT_ERROR = 0.02  # rad of error in the head's pose, which widens both tolerances for a distant ball
_MIN_COMPLETENESS = 0.5  # of an ellipse, for a detection
# The search is skipped if the ellipse at the predicted position is this complete, and this near to the prediction.
_SKIP_SEARCH_COMPLETENESS = 0.7
_SKIP_SEARCH_DISTANCE = 0.3  # radii
_MAX_CONE_RESIDUAL = 0.06  # radii, r.m.s., by which an edge may differ from a sphere's

# The Kalman filter.
KICK_GATE = 16.0  # a larger squared Mahalanobis distance of the innovation means that the ball has been kicked
KICK_SPEED_STD = 2.0  # m/s
SLIDE_TIME = 0.4  # s after a kick in which the ball may still be sliding
# The standard deviations of the acceleration that the filter cannot predict.
SLIDING_NOISE = 3.5  # m/s² along the path, just after a kick
ROLLING_NOISE = 0.4  # m/s² along the path, later
BASE_NOISE = 0.1  # m/s² across the path, and also along it before the first kick
# Where each part of the state starts in the covariance.
POSITION = 0
VELOCITY = 2


class BallTracker:
    """Finds a ball of `ball_radius` metres in the successive frames of one camera."""

    def __init__(self, lens: Lens, ball_radius: float) -> None:
        if not ball_radius > 0:
            raise AsobiError(f"a ball's radius is above zero, not {ball_radius!r}")
        self._lens = lens
        self._radius = ball_radius
        self._last: Circle | None = None  # the detection in the last frame
        self._displacement = 0j  # px between the last two detections
        self._turf: TurfColour | None = None

    def see(self, image: BgrImage, pose: Pose) -> complex | None:
        """Take in the next BGR frame, and the camera's pose when it was taken.

        Returns:
            The point x + iy (m) of the floor under the ball's centre, or None. A ball that is high in the air is not
            found, because its size does not suit its position.
        """
        image = checked_image(image)
        if image.shape[:2] != (self._lens.height, self._lens.width):
            raise AsobiError(
                f"the frame is {image.shape[1]} x {image.shape[0]}, "
                f"but the lens was calibrated at {self._lens.width} x {self._lens.height}"
            )
        for ellipse in self._candidates(image, pose):
            position = self._floor_position(ellipse, pose)
            if position is not None:
                self._displacement = ellipse.circle.centre - self._last.centre if self._last else 0j
                self._last = ellipse.circle
                return position
        self._last = None
        return None

    def _candidates(self, image: BgrImage, pose: Pose) -> Iterator[EllipseFit]:
        """Yield ellipses, the cheapest first: at the predicted position, and then at proposals of a plausible size."""
        if self._last and self._turf:
            predicted = Circle(self._last.centre + self._displacement, self._last.radius)
            ellipse = fit_ellipse(image, self._turf, predicted)
            if (
                ellipse
                and ellipse.completeness > _SKIP_SEARCH_COMPLETENESS
                and abs(ellipse.circle.centre - predicted.centre) < _SKIP_SEARCH_DISTANCE * predicted.radius
            ):
                yield ellipse
        for turf, proposal in self._proposals(image):
            ray = pixel_rays((proposal.centre.real, proposal.centre.imag), self._lens)
            angular_radius = proposal.radius / self._lens.fx * ray[0]
            if self._has_plausible_size(ray, angular_radius, pose, _PROPOSAL_SIZE_TOLERANCE):
                ellipse = fit_ellipse(image, turf, proposal)
                if ellipse:
                    yield ellipse

    def _proposals(self, image: BgrImage) -> Iterator[tuple[TurfColour, Circle]]:
        """Yield the proposals near the last detection. Then measure the turf again, and search the whole frame."""
        if self._last and self._turf:
            centre, radius = self._last
            reach = _WINDOW_RADII * radius
            left = max(int(centre.real - reach), 0)
            top = max(int(centre.imag - reach), 0)
            window = image[top : int(centre.imag + reach), left : int(centre.real + reach)]
            pyramid_level = max(int(log2(radius / _SEARCH_RADIUS)), 0)
            for proposal in propose_circles(window, self._turf, pyramid_level, _PROPOSALS):
                yield self._turf, Circle(proposal.centre + complex(left, top), proposal.radius)
        self._turf = find_turf_colour(image)
        if self._turf:
            for proposal in propose_circles(image, self._turf, search_pyramid_level(image), 2 * _PROPOSALS):
                yield self._turf, proposal

    def _has_plausible_size(
        self, ray: NDArray[np.float64], angular_radius: float, pose: Pose, tolerance: float
    ) -> bool:
        """Whether a ball on the floor along `ray` would have about this angular radius (rad)."""
        downward = -float(pose[2, :3] @ ray)
        drop = pose[2, 3] - self._radius
        if not 0 < self._radius * downward < drop:
            return False
        expected = asin(self._radius * downward / drop)
        return abs(log(angular_radius / expected)) < tolerance + _TILT_ERROR / max(downward, 0.05)

    def _floor_position(self, ellipse: EllipseFit, pose: Pose) -> complex | None:
        """Return the position of the ball that has this ellipse, or None if it is not a ball on the floor.

        The rays that touch a sphere form a cone around its centre. The ellipse's own centre is not on that cone's axis.
        """
        edge_rays = pixel_rays(ellipse.inliers.view(float).reshape(-1, 2), self._lens)
        axis = np.linalg.solve(edge_rays.T @ edge_rays, edge_rays.sum(axis=0))
        axis /= np.linalg.norm(axis)
        angles = np.arccos(np.minimum(edge_rays @ axis, 1))
        angular_radius = float(angles.mean())
        is_round = ellipse.completeness > _MIN_COMPLETENESS and angles.std() < _MAX_CONE_RESIDUAL * angular_radius
        if is_round and self._has_plausible_size(axis, angular_radius, pose, _ELLIPSE_SIZE_TOLERANCE):
            return intersect_plane(axis, pose, self._radius)
        return None


class BallTrack(Record):
    """The Kalman filter's estimate of a ball on the floor."""

    started: bool
    time: float  # s, of the last measurement
    kick_time: float  # s, of the last measurement before the last kick; 0 if there has been no kick
    position: Point  # m
    velocity: Point  # m/s
    covariance: Annotated[Rows[float], 16]  # of x, y, vx and vy, row by row


@kernel
def _covariance_along(track: BallTrack, first: int, second: int, a: Point, b: Point) -> float:
    """Return the covariance of a · first with b · second. `first` and `second` are each `POSITION` or `VELOCITY`."""
    start = 4 * first + second
    upper_row = complex(track.covariance[start], track.covariance[start + 1])
    lower_row = complex(track.covariance[start + 4], track.covariance[start + 5])
    return dot(a, complex(dot(upper_row, b), dot(lower_row, b)))


@kernel
def _add_outer_product(track: BallTrack, position: Point, velocity: Point, weight: float) -> None:
    """Add weight × v vᵀ to the covariance, where v is the state vector (position, velocity)."""
    vector = (position.real, position.imag, velocity.real, velocity.imag)
    for row in range(4):
        for column in range(4):
            track.covariance[4 * row + column] += weight * vector[row] * vector[column]


@kernel
def extrapolate_ball(track: BallTrack, seconds: float, deceleration: float) -> tuple[Point, Point]:
    """Return the position and the velocity at `seconds` after the last measurement. `deceleration` is in m/s²."""
    speed = norm(track.velocity)
    rolling_time = min(seconds, speed / deceleration)
    velocity = track.velocity * (1 - deceleration * rolling_time / speed) if speed else 0j
    return track.position + (track.velocity + velocity) * (rolling_time / 2), velocity


@kernel
def _predict(track: BallTrack, time: float, deceleration: float) -> None:
    dt = time - track.time
    track.position, track.velocity = extrapolate_ball(track, dt, deceleration)
    # The covariance P becomes F P Fᵀ: first its rows of position change, and then its columns of position.
    covariance = track.covariance
    for index in range(8):
        covariance[index] += dt * covariance[index + 8]
    for row in range(4):
        for column in range(2):
            covariance[4 * row + column] += dt * covariance[4 * row + column + 2]

    speed = norm(track.velocity)
    heading = track.velocity * (1 / speed) if speed else 1 + 0j
    if track.kick_time > 0 and time < track.kick_time + SLIDE_TIME:
        noise = SLIDING_NOISE
    elif track.kick_time:
        noise = ROLLING_NOISE
    else:
        noise = BASE_NOISE
    _add_outer_product(track, heading * (dt / 2), heading, (dt * noise) ** 2)
    _add_outer_product(track, heading * (0.5j * dt), heading * 1j, (dt * BASE_NOISE) ** 2)


@kernel
def _covariance_with_measurement(track: BallTrack, part: int, axis: Point) -> Point:
    """Return the covariances of the x and y of `POSITION` or `VELOCITY` with the position along `axis`."""
    x = _covariance_along(track, part, POSITION, 1 + 0j, axis)
    y = _covariance_along(track, part, POSITION, 1j, axis)
    return complex(x, y)


@kernel
def _correct(track: BallTrack, measured: Point, axis: Point, std: float) -> None:
    """Update the track with the component of a measurement along a unit `axis`."""
    with_position = _covariance_with_measurement(track, POSITION, axis)
    with_velocity = _covariance_with_measurement(track, VELOCITY, axis)
    inverse_innovation_variance = 1 / (dot(with_position, axis) + std**2)
    weighted_innovation = inverse_innovation_variance * dot(measured - track.position, axis)
    track.position += weighted_innovation * with_position
    track.velocity += weighted_innovation * with_velocity
    _add_outer_product(track, with_position, with_velocity, -inverse_innovation_variance)


@kernel
def _squared_mahalanobis(track: BallTrack, measured: Point, axis: Point, std: float) -> float:
    """The squared innovation along a unit `axis`, divided by its variance."""
    innovation = dot(measured - track.position, axis)
    return innovation**2 / (_covariance_along(track, POSITION, POSITION, axis, axis) + std**2)


@kernel
def update_ball_track(
    track: BallTrack, time: float, measured: Point, angle_std: float, height: float, deceleration: float
) -> None:
    """Update the track with one measurement from a camera that is over the origin.

    Args:
        track: The track, which is all zero before its first measurement.
        time: The measurement's time, in seconds.
        measured: The ball's position, in metres.
        angle_std: The error of the direction to the ball, in radians.
        height: The camera's height above the ball's centre, in metres.
        deceleration: That of a rolling ball, in m/s².
    """
    along = measured * (1 / norm(measured))
    across = along * 1j
    squared_range = dot(measured, measured) + height**2
    along_std = angle_std * squared_range / height
    across_std = angle_std * squared_range**0.5
    if not track.started:
        track.started = True
        track.time = time
        track.position = measured
        _add_outer_product(track, along, 0j, along_std**2)
        _add_outer_product(track, across, 0j, across_std**2)
        return
    dt = time - track.time
    _predict(track, time, deceleration)
    distance = _squared_mahalanobis(track, measured, along, along_std)
    distance += _squared_mahalanobis(track, measured, across, across_std)
    if distance > KICK_GATE:
        _add_outer_product(track, dt + 0j, 1 + 0j, KICK_SPEED_STD**2)
        _add_outer_product(track, dt * 1j, 1j, KICK_SPEED_STD**2)
        track.kick_time = max(track.time, 1e-9)
    _correct(track, measured, along, along_std)
    _correct(track, measured, across, across_std)
    track.time = time


@kernel
def predict_crossing(track: BallTrack) -> tuple[float, float]:
    """Return the y (m) at which the path of an approaching ball crosses x = 0, and its standard deviation."""
    velocity = track.velocity
    time_left = -track.position.real / track.velocity.real
    gradient = complex(-velocity.imag / velocity.real, 1)  # of the crossing's y with respect to the position
    variance = _covariance_along(track, POSITION, POSITION, gradient, gradient)
    variance += 2 * time_left * _covariance_along(track, POSITION, VELOCITY, gradient, gradient)
    variance += time_left**2 * _covariance_along(track, VELOCITY, VELOCITY, gradient, gradient)
    return cross(velocity, track.position) / velocity.real, max(variance, 0.0) ** 0.5
