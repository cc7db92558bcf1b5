"""The ball's contact with the robot in Goalie's fast world.

The robot goes through the poses of the motion table, as boxes that the ball cannot move. The ball is a thin shell that
bounces, slides and rolls. A limb that yields is modelled only by a lower restitution.
"""

from math import ceil, copysign, inf, sqrt
from typing import Annotated, cast

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, bernoulli
from asobi.core.records import Record, Rows
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.engine import BALL_FRICTION
from asobi.envs.goalie.state import ARMS, BALL_INERTIA_FACTOR, FRAME_PERIOD, LEGS, POST_RADIUS, Fall, Truth, Vector
from asobi.physics.geometry import Point, clamp, dot, norm
from asobi.physics.vectors import GRAVITY

MAX_SUBSTEP = 0.25  # of the ball's radius, that it moves between two tests for contact
MAX_HOP = 1.0  # of the ball's radius. A shape that is higher above the resting ball is left out.
PUSHING_SPEED_SHARE = 0.5  # of its speed into an arm, that a ball keeps if it pushes the arm aside
GRIP_TO_ROLL = BALL_INERTIA_FACTOR / (1 + BALL_INERTIA_FACTOR)  # the share of its slip that a ball loses to end it
UNDERNEATH = -0.3  # the upward part of a contact's normal, below which the robot comes down on the ball


class ContactModel(Record):
    body_restitution: float
    arm_restitution: float
    friction: float  # the coefficient between the ball and the robot
    radius_share: float  # of the ball's radius, within which it meets a box. A ball gives, and a box is too large.
    arm_firmness: float  # m/s at which a ball always pushes an arm aside. A slower ball does so less often.
    trip_chance: float  # that the head hits the floor, if the falling robot comes down on the ball
    knock_chance: float  # the same for each (m/s)² with which the ball hits the upper body of a robot that has dived


FITTED_CONTACT = ContactModel.one(
    body_restitution=0.295,
    arm_restitution=-0.132,
    friction=1.09,
    radius_share=0.854,
    arm_firmness=5.2,
    trip_chance=0.095,
    knock_chance=0.0018,
)
"""`benchmarks/goalie_contact.py` fitted these to shots in PyBullet, at the OP3 with asobi's own keyframes."""


class Box(Record):
    """A collision shape's bounding box, in the field's frame."""

    centre: Vector  # m
    axes: Annotated[Rows[float], 9]  # three unit vectors
    half_size: Vector  # m
    part: int


class Obstacle(Record):
    """The part of the robot that a rolling ball can reach, in one frame of one move."""

    first_box: int
    end_box: int  # the index after its last
    low: Point  # m, a corner of the rectangle outside which the ball's centre is clear of it
    high: Point


class Ball(Record):
    """What `Truth` lacks of a ball that has touched the robot."""

    height: float  # m above its height at rest
    rise: float  # m/s
    rolling: Point  # m/s, its spin, as the velocity at which it would roll without slipping
    has_hit_upper_body: bool
    has_pushed_through: bool  # it has pushed an arm aside, and no longer meets the arms
    head_contact: bool


def low_boxes(body: Body, ball_radius: float) -> tuple[Rows[Box], complex, complex]:
    """The boxes that a ball can reach in the body's present pose, and an `Obstacle`'s `low` and `high` for them."""
    corners = body.boxes()
    is_low = corners[..., 2].min(axis=1) < (2 + MAX_HOP) * ball_radius
    boxes = np.zeros(len(corners), Box.dtype)
    boxes["centre"] = corners.mean(axis=1)
    boxes["axes"] = body.data.geom_xmat.reshape(-1, 3, 3).transpose(0, 2, 1).reshape(-1, 9)
    boxes["half_size"] = body.model.geom_aabb[:, 3:]
    boxes["part"] = body.shape_parts()
    footprint = corners[is_low, :, :2].reshape(-1, 2)
    low = footprint.min(axis=0, initial=inf) - ball_radius
    high = footprint.max(axis=0, initial=-inf) + ball_radius
    return cast(Rows[Box], boxes[is_low]), complex(*low), complex(*high)


@kernel
def may_touch(obstacle: Obstacle, start: Point, end: Point) -> bool:
    """Whether a ball that moves from `start` to `end` can come within the obstacle's rectangle."""
    overlaps_x = min(start.real, end.real) < obstacle.high.real and max(start.real, end.real) > obstacle.low.real
    overlaps_y = min(start.imag, end.imag) < obstacle.high.imag and max(start.imag, end.imag) > obstacle.low.imag
    return overlaps_x and overlaps_y


@kernel
def _offset_from_box(box: Box, position: Point, z: float) -> tuple[Point, float]:
    """The vector to a point from the nearest point of a box, as its horizontal and its vertical part."""
    across = 0j
    up = 0.0
    for axis in range(3):
        level = complex(box.axes[3 * axis], box.axes[3 * axis + 1])
        vertical = box.axes[3 * axis + 2]
        along = dot(level, position - complex(box.centre[0], box.centre[1])) + vertical * (z - box.centre[2])
        outside = along - clamp(along, -box.half_size[axis], box.half_size[axis])
        across += outside * level
        up += outside * vertical
    return across, up


@kernel
def _bounce(truth: Truth, ball: Ball, across: Point, up: float, restitution: float, friction: float) -> None:
    """Bounce the ball off a surface whose unit normal has the horizontal part `across`, and the vertical part `up`."""
    approach = -(dot(truth.velocity, across) + ball.rise * up)
    if approach <= 0:
        return
    # The velocity at which the ball's skin slides over the surface. Its spin about the vertical is left out.
    slip = truth.velocity + approach * across - ball.rolling * up
    slip_up = ball.rise + approach * up + dot(ball.rolling, across)
    push = (1 + restitution) * approach
    grip = min(friction * push / sqrt(dot(slip, slip) + slip_up**2 + 1e-12), GRIP_TO_ROLL)
    truth.velocity += push * across - grip * slip
    ball.rise += push * up - grip * slip_up
    ball.rolling += grip / BALL_INERTIA_FACTOR * (slip * up - slip_up * across)


@kernel
def _roll_on_floor(truth: Truth, ball: Ball, deceleration: float, period: float) -> None:
    """Apply the floor's friction, which brings the ball's velocity and its spin together, and rolling resistance."""
    slip = truth.velocity - ball.rolling
    grip = min(BALL_FRICTION * GRAVITY * period / (norm(slip) + 1e-12), GRIP_TO_ROLL)
    truth.velocity -= grip * slip
    ball.rolling += grip / BALL_INERTIA_FACTOR * slip
    kept = max(1 - deceleration * period / (max(norm(truth.velocity), norm(ball.rolling)) + 1e-12), 0.0)
    truth.velocity *= kept
    ball.rolling *= kept


@kernel
def _meet_box(truth: Truth, ball: Ball, box: Box, radius: float, model: ContactModel, stream: Stream) -> None:
    if ball.has_pushed_through and box.part == ARMS:
        return
    across, up = _offset_from_box(box, truth.ball, radius + ball.height)
    squared_distance = dot(across, across) + up**2
    reach = model.radius_share * radius
    if squared_distance >= reach**2:
        return
    truth.touched = True
    distance = sqrt(squared_distance)
    if distance:
        across *= 1 / distance
        up /= distance
    else:  # the box has come down over its centre
        up = -1.0
        truth.velocity = 0j
    truth.ball += (reach - distance) * across
    ball.height = max(ball.height + (reach - distance) * up, 0.0)
    restitution = model.arm_restitution if box.part == ARMS else model.body_restitution
    if box.part != LEGS and not ball.has_hit_upper_body:
        approach = max(-dot(truth.velocity, across), 0.0)
        ball.has_hit_upper_body = True
        ball.has_pushed_through = box.part == ARMS and bernoulli(stream, approach / model.arm_firmness)
        ball.head_contact = bernoulli(stream, _head_contact_chance(truth.fall, up, approach, model))
        if ball.has_pushed_through:
            restitution = -PUSHING_SPEED_SHARE
    _bounce(truth, ball, across, up, restitution, model.friction)


@kernel
def _head_contact_chance(fall: Fall, normal_up: float, approach: float, model: ContactModel) -> float:
    if not fall.side:
        return 0.0
    if not fall.landing_time and normal_up < UNDERNEATH:
        return model.trip_chance
    return model.knock_chance * approach**2


@kernel
def roll_ball(
    truth: Truth,
    ball: Ball,
    obstacle: Obstacle,
    boxes: Rows[Box],
    radius: float,
    post_y: float,
    deceleration: float,
    model: ContactModel,
    stream: Stream,
) -> None:
    """Move the ball on from its place in `truth` for one `FRAME_PERIOD`. `post_y` is 0 for a goal with no posts."""
    speed = norm(truth.velocity)
    if not truth.touched:
        ball.rolling = truth.velocity
    substeps = max(ceil(speed * FRAME_PERIOD / (MAX_SUBSTEP * radius)), 1)
    period = FRAME_PERIOD / substeps
    for _ in range(substeps):
        truth.ball += truth.velocity * period
        ball.height = max(ball.height + ball.rise * period, 0.0)
        if ball.height:
            ball.rise -= GRAVITY * period
        else:
            ball.rise = 0.0
            _roll_on_floor(truth, ball, deceleration, period)
        if may_touch(obstacle, truth.ball, truth.ball):
            for index in range(obstacle.first_box, obstacle.end_box):
                _meet_box(truth, ball, boxes[index], radius, model, stream)
        from_post = truth.ball - complex(0, copysign(post_y, truth.ball.imag))
        if post_y and norm(from_post) < radius + POST_RADIUS:
            _bounce(truth, ball, from_post * (1 / norm(from_post)), 0.0, model.body_restitution, model.friction)
