"""The goalie's interface to a physics engine, and the contact parameters that both engines use."""

from typing import Protocol

from asobi.core.records import Indices, Rows
from asobi.envs.goalie.body import Body
from asobi.envs.goalie.state import PhysicsState, Randomization
from asobi.envs.goalie.variation import BodyVariation

# All are assumed.
FLOOR_FRICTION = 0.8  # the nominal coefficient of friction between the turf and the robot
BALL_FRICTION = 0.35  # the coefficient of friction between the ball and anything else
BALL_NATURAL_FREQUENCY = 140.0  # rad/s, of a ball that is pressed like a spring
BALL_DAMPING_RATIO = 0.2  # a share of critical damping
POST_HEIGHT = 1.2  # m, as in the KidSize league today
PAD_DAMPING_TIME = 0.015  # s, an arm pad's damping divided by its stiffness


class Engine(Protocol):
    """Simulates a batch of robots, each with its own ball.

    An engine applies the torques that it is given. Of a servo it models only the rotor's inertia.
    """

    def __init__(self, body: Body, ball_radius: float, size: int, post_y: float = 0.0) -> None:
        """`post_y` is the distance of each post's axis from the middle of the goal, in m, or 0 for no posts."""

    def reset(self, row: int, state: PhysicsState, randomization: Randomization, variation: BodyVariation) -> None:
        """Start a new episode in one row."""

    def step(self, rows: Indices, states: Rows[PhysicsState]) -> None:
        """Advance `rows` by one `TICK`. Read each state's `ball` and `torques`, and update the whole state."""

    def close(self) -> None: ...
