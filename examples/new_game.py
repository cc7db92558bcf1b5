"""A new game, from outside the package: a child rolls a ball, and a cart on a rail must be there to catch it.

Importing this file registers `asobi/Catch-v0`. A variable makes the commands import it:

    export ASOBI_GAMES=examples.new_game
    asobi eval Catch-v0 follow
    asobi train Catch-v0 --steps 300000

It is plain NumPy over the whole batch. asobi/envs/task.py describes the two interfaces, which are provisional.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import cv2
import numpy as np

from asobi.baselines.controller import Controller, Search
from asobi.core.layout import Buffer, Layout, Quantity
from asobi.core.options import Keywords, Scale
from asobi.core.records import Record, Single
from asobi.core.registry import register
from asobi.envs.task import Image, Outcome, World

PERIOD = 0.05  # s
DISTANCE, HALF_RAIL, BASKET, CAMERA_ERROR = 3.0, 1.5, 0.15, 0.02  # m
TOP_SPEED = 1.0  # m/s


class Options(Keywords):
    noise: Scale = 1.0


class Observation(Record):
    cart: Annotated[Single, Quantity("m", -HALF_RAIL, HALF_RAIL, "along the rail")]
    along: Annotated[Single, Quantity("m", -5, 5, "from the cart to the ball, along the rail")]
    away: Annotated[Single, Quantity("m", -1, 5, "from the rail to the ball")]
    drift: Annotated[Single, Quantity("m/s", -5, 5, "of the ball along the rail, smoothed")]


class Action(Record):
    speed: Annotated[Single, Quantity("", -1, 1, "of the top speed")]


class Truth(Record):
    cart: float
    ball: complex  # along the rail, and away from it
    velocity: complex


class Report(Outcome):
    success: bool
    miss: float  # m


class Catch:
    """The rules. They see only what the world says was sensed, and score by what it says was true."""

    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    control_period = PERIOD
    sparse_metrics = ()

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = Options.check(options)
        self.limits = {"max_speed": TOP_SPEED}
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.reports = Report.zeros(size)
        self._scenarios = Truth.zeros(size)
        self._last = np.zeros(size)

    def reset(self, rows: Any, keys: Any) -> Any:
        for row in rows:  # drawn from the episode's key alone, so that every policy meets the same balls
            start, aim, speed = np.random.default_rng([*keys.item(row), 0]).uniform((-1.4, -1.4, 1.5), (1.4, 1.4, 2.5))
            ball = complex(start, DISTANCE)
            self._scenarios[row] = 0.0, ball, speed * (aim - ball) / abs(aim - ball)
        self._last[rows] = np.nan
        self.observations.flat[rows] = 0
        return self._scenarios

    def command(self, actions: Any) -> Any:
        return TOP_SPEED * actions[:, 0].clip(-1, 1)

    def observe(self, rows: Any, sensed: Any) -> None:
        cart = sensed["cart"][rows]
        ball = sensed["ball"][rows]
        drift = self.observations.records["drift"][rows]
        drift = 0.8 * drift + 0.2 * np.nan_to_num(ball.real - self._last[rows]) / PERIOD
        self.observations.flat[rows] = np.stack([cart, ball.real - cart, ball.imag, drift], axis=1)
        self._last[rows] = ball.real

    def score(self, truth: Any) -> None:
        over = truth["ball"].imag <= 0
        miss = abs(truth["ball"].real - truth["cart"])
        reports = self.reports
        reports["terminated"] = over
        reports["success"] = over & (miss < BASKET)
        reports["miss"] = miss
        reports["reward"] = reports["success"] - over * miss


class Floor(World):
    """The simulation. A world for a real cart would fill the same `sensed`."""

    def __init__(self, task: Catch) -> None:
        self.truth = Truth.zeros(task.size)
        self.sensed = Truth.zeros(task.size)
        self._error = task.options.noise * CAMERA_ERROR
        self._cameras = dict[int, np.random.Generator]()

    def reset(self, rows: Any, keys: Any, scenarios: Any) -> None:
        self.truth[rows] = scenarios[rows]
        self._cameras |= {row: np.random.default_rng([*keys.item(row), 1]) for row in rows}
        self._sense(rows)

    def step(self, commands: Any) -> None:
        self.truth["cart"] = (self.truth["cart"] + PERIOD * commands).clip(-HALF_RAIL, HALF_RAIL)
        self.truth["ball"] += PERIOD * self.truth["velocity"] * (self.truth["ball"].imag > 0)
        self._sense(np.arange(len(self.truth)))

    def _sense(self, rows: Any) -> None:
        errors = [self._cameras[row].normal(size=2) for row in rows]
        self.sensed["cart"][rows] = self.truth["cart"][rows]
        self.sensed["ball"][rows] = self.truth["ball"][rows] + self._error * np.dot(errors, (1, 1j))

    def draw(self, row: int) -> Image:
        picture = np.full((400, 400, 3), 255, np.uint8)
        (cart, ball, _) = self.truth.item(row)
        for place, radius, colour in ((complex(cart), BASKET, (40, 90, 200)), (ball, 0.05, (220, 90, 30))):
            centre = round(200 + 100 * place.real), round(360 - 100 * place.imag)
            cv2.circle(picture, centre, round(100 * radius), colour, -1)
        return picture


class Parameters(Keywords):
    lead: Annotated[float, Search(0.0, 1.0)] = 0.0  # s for each m that the ball has yet to roll


class Gains(Record):
    lead: float


class Follow(Controller):
    """The baseline stays level with the ball. `asobi tune Catch-v0` finds that it pays to aim ahead."""

    parameters_type, constants_type, state_type = Parameters, Gains, Gains  # it keeps no state
    view_type = Observation
    view_fields = tuple(Observation.hints())

    def _act(self, views: Any, constants: Any, states: Any, actions: Any) -> None:
        actions[:, 0] = (10 * (views["along"] + constants["lead"] * views["away"] * views["drift"])).clip(-1, 1)


register(
    "Catch-v0",
    summary="Catch a rolled ball with a cart on a rail",
    task=Catch,
    worlds={"fast": Floor},
    controllers={"follow": Follow},
    max_episode_steps=100,
)
