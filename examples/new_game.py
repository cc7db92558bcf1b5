"""A new game, from outside the package: a child rolls a ball, and a cart on a rail must be there to catch it.

Importing this file registers `asobi/Catch-v0`. A variable makes the commands import it:

    export ASOBI_GAMES=examples.new_game
    asobi eval Catch-v0 follow
    asobi train Catch-v0
    asobi bench Catch-v0

    asobi rig new catch > catch.toml
    asobi rig check catch.toml --emulate
    asobi rig commission catch.toml --emulate
    asobi deploy catch.toml follow --emulate

The game is plain NumPy over the whole batch; see asobi/envs/task.py. A game with no robot needs only that half, without
the rig. The robot's interfaces are in asobi/hardware/robot.py. All of these interfaces are provisional.
"""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from math import inf, isfinite
from typing import Annotated, Any, Literal, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from asobi.baselines.controller import Controller, Search
from asobi.core.errors import AsobiError
from asobi.core.layout import Buffer, Layout, Quantity
from asobi.core.options import Keywords, Scale
from asobi.core.random_streams import Key
from asobi.core.records import Floats, Indices, Record, Rows, Single
from asobi.core.registry import BenchmarkTerms, Game, Stage, register
from asobi.envs.task import Image, Outcome, World
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.checks import STOP_KEY, Check, CheckContext, Plan
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.commissioning.scripted_operator import Script
from asobi.hardware.commissioning.settings import Addresses
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import Link, patience
from asobi.hardware.emulators.wire import Wire
from asobi.hardware.robot import Emulation, Robot, RobotType
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import Subsystem
from asobi.hardware.safety.supervisor import TICK
from asobi.hardware.world import SupervisedWorld
from asobi.rigs.file import Rig, rig_validator

PERIOD = 0.05  # s between actions
DISTANCE = 3.0  # m from the rail to the child
HALF_RAIL = 1.5  # m
BASKET_RADIUS = 0.15  # m
CAMERA_ERROR = 0.02  # m, one standard deviation


# The rig. Its docstrings become the comments of the file that `asobi rig new catch` prints.


class Cart(Keywords):
    """The cart, and the camera on its controller."""

    port: str = ""
    """Its serial port, such as "/dev/ttyUSB0"."""
    sign: Literal[1, -1] = 1
    """-1 if its motor counts towards the left, as seen when facing the child."""
    max_speed: Annotated[float, Field(gt=0, le=2)] = 1.0
    """m/s"""


class Safety(Keywords):
    hold_to_run: bool = False
    """true to move only while the operator holds down the G key"""


class CatchRig(Rig):
    """A cart that catches a ball."""

    game: Literal["catch"] = "catch"
    cart: Cart = Cart()
    safety: Safety = Safety()


# The game


class Options(Keywords):
    rig: Annotated[CatchRig, rig_validator("catch")] = CatchRig()
    noise: Scale = 1.0


class Observation(Record):
    cart: Annotated[Single, Quantity("m", -HALF_RAIL, HALF_RAIL, "along the rail")]
    along: Annotated[Single, Quantity("m", -5, 5, "from the cart to the ball, along the rail")]
    away: Annotated[Single, Quantity("m", -1, 5, "from the rail to the ball")]
    drift: Annotated[Single, Quantity("m/s", -5, 5, "of the ball along the rail, smoothed")]


class Action(Record):
    speed: Annotated[Single, Quantity("", -1, 1, "of the top speed")]


class State(Record):
    """A scenario, the truth, and what is sensed. Nothing senses the velocity."""

    cart: float  # m to the right of the rail's middle
    ball: complex  # m along the rail, and away from it
    velocity: complex  # m/s


class Report(Outcome):
    success: bool
    miss: float  # m


class Catch:
    """The task, which has the rules. It observes only what the world sensed, and scores by the truth."""

    observation_layout = Layout(Observation)
    action_layout = Layout(Action)
    control_period = PERIOD
    sparse_metrics = ()

    def __init__(self, size: int, options: Mapping[str, Any]) -> None:
        self.size = size
        self.options = Options.check(options)
        self.rig = self.options.rig
        self.limits = {"max_speed": self.rig.cart.max_speed}
        self.observations = Buffer.zeros(self.observation_layout, size)
        self.reports = Report.zeros(size)
        self._scenarios = State.zeros(size)
        self._last_along = np.zeros(size)

    def reset(self, rows: Indices, keys: Rows[Key]) -> Rows[State]:
        for row in rows:  # sampled from the episode's key alone, so that every policy meets the same balls
            start, aim, speed = np.random.default_rng([*keys.item(row), 0]).uniform((-1.4, -1.4, 1.5), (1.4, 1.4, 2.5))
            ball = complex(start, DISTANCE)
            self._scenarios[row] = 0.0, ball, speed * (aim - ball) / abs(aim - ball)
        self._last_along[rows] = np.nan
        self.observations.flat[rows] = 0
        return self._scenarios

    def command(self, actions: Floats) -> Floats:
        speeds: Floats = self.rig.cart.max_speed * actions[:, 0].clip(-1, 1)
        return speeds

    def observe(self, rows: Indices, sensed: Rows[State]) -> None:
        cart = sensed["cart"][rows]
        ball = sensed["ball"][rows]
        drift = self.observations.records["drift"][rows]
        drift = 0.8 * drift + 0.2 * np.nan_to_num(ball.real - self._last_along[rows]) / PERIOD
        self.observations.flat[rows] = np.stack([cart, ball.real - cart, ball.imag, drift], axis=1)
        self._last_along[rows] = ball.real

    def score(self, truth: Rows[State]) -> None:
        over = truth["ball"].imag <= 0
        miss = abs(truth["ball"].real - truth["cart"])
        reports = self.reports
        reports["terminated"] = over
        reports["success"] = over & (miss < BASKET_RADIUS)
        reports["miss"] = miss
        reports["reward"] = reports["success"] - over * miss

    def draw(self, row: int, truth: Rows[State]) -> Image:
        image = np.full((400, 400, 3), 255, np.uint8)  # at 100 pixels to a metre
        cart, ball, _ = truth.item(row)
        for place, radius, colour in ((complex(cart), BASKET_RADIUS, (40, 90, 200)), (ball, 0.05, (220, 90, 30))):
            centre = round(200 + 100 * place.real), round(360 - 100 * place.imag)
            cv2.circle(image, centre, round(100 * radius), colour, -1)
        return image


def simulate(states: Rows[State], speeds: Floats | float, seconds: float) -> None:
    """Move the carts at `speeds` m/s, and roll each ball until it has reached the rail."""
    states["cart"] = (states["cart"] + seconds * speeds).clip(-HALF_RAIL, HALF_RAIL)
    states["ball"] += seconds * states["velocity"] * (states["ball"].imag > 0)


class FastWorld(World[Rows[State], Floats, Rows[State], Rows[State]]):
    """The simulation."""

    def __init__(self, task: Catch) -> None:
        self._task = task
        self.truth = State.zeros(task.size)
        self.sensed = State.zeros(task.size)
        self._noise: dict[int, np.random.Generator] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[State]) -> None:
        self.truth[rows] = scenarios[rows]
        self._noise |= {row: np.random.default_rng([*keys.item(row), 1]) for row in rows}
        self._sense(rows)

    def step(self, commands: Floats) -> None:
        simulate(self.truth, commands, PERIOD)
        self._sense(np.arange(len(self.truth)))

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)

    def _sense(self, rows: Indices) -> None:
        errors = np.dot([self._noise[row].normal(size=2) for row in rows], (1, 1j))
        self.sensed["cart"][rows] = self.truth["cart"][rows]
        self.sensed["ball"][rows] = self.truth["ball"][rows] + self._task.options.noise * CAMERA_ERROR * errors


class Parameters(Keywords):
    lead: Annotated[float, Search(0.0, 1.0)] = 0.0  # s for each m that the ball has yet to roll


class Gains(Record):
    lead: float


class Follow(Controller):
    """The baseline stays level with the ball. `asobi tune Catch-v0` finds that it pays to aim ahead."""

    parameters_type = Parameters
    constants_type = Gains
    state_type = Gains  # it keeps no state, so any record will do
    view_type = Observation
    view_fields = tuple(Observation.hints())

    def _act(self, views: Rows[Observation], constants: Rows[Gains], states: Rows[Gains], actions: Floats) -> None:
        actions[:, 0] = (10 * (views["along"] + constants["lead"] * views["away"] * views["drift"])).clip(-1, 1)


# The robot. Its controller speaks lines of text. It takes a speed in m/s, and stops if none has come for `WATCHDOG`.
# It reports the cart's position and the ball's two coordinates in metres.

BAUD = 115_200
REPORT_PERIOD = 0.02  # s
WATCHDOG = 0.2  # s
BRAKING_TIME = 0.1  # s; the cart is slowed so that the end of the rail is at least this far ahead
CREEP_SPEED = 0.1  # m/s
CREEP_TIME = 1.0  # s
MOVED_RIGHT = "Did the cart move to the right, as seen when facing the child?"


class Reading(NamedTuple):
    time: float  # s
    cart: float  # m
    ball: complex  # m


class CartDriver:
    """It waits only through the `clock`, so that the emulator can run in lock step."""

    description = "a cart that speaks lines of text"

    def __init__(self, rig: Cart, clock: Clock) -> None:
        self._link = Link("cart", rig.port, BAUD)
        self._sign = rig.sign
        self._clock = clock
        self._partial_line = b""
        self._reading = Reading(-inf, 0.0, 0j)
        clock.sleep(3 * REPORT_PERIOD)  # for its first report

    def read(self) -> Reading:
        *lines, self._partial_line = (self._partial_line + self._link.read()).split(b"\n")
        for line in lines:
            with suppress(ValueError):  # a damaged line is skipped, and a run of them is a fault
                cart, along, away = map(float, line.split())
                if isfinite(cart + along + away):
                    self._reading = Reading(self._clock.now(), self._sign * cart, complex(along, away))
        if self._clock.now() > self._reading.time + patience(REPORT_PERIOD):
            raise Fault("cart", "it sends no reports")
        return self._reading

    def drive(self, speed: float) -> None:
        self._link.write(f"{self._sign * speed:.3f}\n".encode())

    def close(self) -> None:
        self._link.close()


class CartDrive(Subsystem[float]):
    """The cart as the supervisor sees it. Whatever the policy commands, it keeps to `max_speed` and to the rail."""

    def __init__(self, driver: CartDriver, max_speed: float) -> None:
        self._driver = driver
        self._max_speed = max_speed

    def read(self) -> None:
        self.reading = self._driver.read()

    def enable(self) -> None:
        self._driver.drive(0.0)

    def act(self, command: float | None, permitted: bool) -> None:
        speed = command if command and permitted else 0.0
        room = max(HALF_RAIL - np.sign(speed) * self.reading.cart, 0.0)
        limit = min(self._max_speed, room / BRAKING_TIME)
        self._driver.drive(min(max(speed, -limit), limit))

    def stop(self) -> None:
        with suppress(Fault):
            self._driver.drive(0.0)


class CartRobot(Robot):
    def __init__(self, rig: CatchRig, clock: Clock, operator: Operator, speed_cap: float, dry_run: bool) -> None:
        self._rig = rig.cart
        self._speed_cap = speed_cap
        super().__init__(rig, clock, operator, dry_run=dry_run)

    def _connect(self, exits: ExitStack) -> dict[str, Subsystem]:
        driver = exits.enter_context(closing(CartDriver(self._rig, self.clock)))
        self.cart = CartDrive(driver, min(self._rig.max_speed, self._speed_cap))
        return {"cart": self.cart}


class CartEmulation(Emulation[CatchRig]):
    """What `--emulate` puts at the other end of the port: the controller, and a simulated cart and ball."""

    def _start(self, exits: ExitStack) -> Addresses:
        self.state = State.zeros(1)
        self.speed = 0.0
        self.wire = Wire(BAUD)
        exits.callback(self.wire.unplug)
        self._now = self.clock.now()
        self._commanded_at = -inf
        self._reported_at = -inf
        return {"cart": {"port": self.wire.port}}

    def load(self, scenarios: Rows[State]) -> None:
        with self._lock:
            self.state[:] = scenarios

    def advance(self, now: float) -> None:
        sign = self.true_rig.cart.sign
        simulate(self.state, self.speed, now - self._now)
        self._now = now
        for time, lines in self.wire.receive(now):
            self._commanded_at = time
            self.speed = sign * float(lines.split()[-1])
        if now > self._commanded_at + WATCHDOG:
            self.speed = 0.0
        if now >= self._reported_at + REPORT_PERIOD:
            cart, ball, _ = self.state.item(0)
            self.wire.send(f"{sign * cart:.4f} {ball.real:.4f} {ball.imag:.4f}\n".encode(), now)
            self._reported_at = now
        self.wire.deliver(now)


def check_direction(context: CheckContext[CatchRig]) -> str:
    """Creep to the right, and ask the operator which way the cart went."""
    with closing(CartRobot(context.rig, context.clock, context.operator, CREEP_SPEED, dry_run=False)) as robot:
        robot.supervisor.start("Stand clear of the rail: the cart will creep.")
        for _ in range(round(CREEP_TIME / TICK)):
            robot.supervisor.submit({"cart": CREEP_SPEED}, TICK)
            context.clock.sleep(TICK)
    if not context.operator.agrees(MOVED_RIGHT):
        raise AsobiError("it did not move to the right; reverse cart.sign")
    return "it moves to the right when it is told to"


class CartType(RobotType[CatchRig, CartEmulation, Catch]):
    """What `asobi rig` needs. A real cart moves only after it has passed the `plan` with the settings that it has."""

    plan = Plan(lambda rig: [STOP_KEY, Check("direction", ("cart.port", "cart.sign"), check_direction)])

    def connectors(self, rig: CatchRig, clock: Clock, emulation: CartEmulation | None) -> Connectors:
        return {"cart": lambda: CartDriver(rig.cart, clock)}

    def emulate(
        self, true_rig: CatchRig, believed: CatchRig, task: Catch | None = None, realtime: bool = False
    ) -> CartEmulation:
        return CartEmulation(true_rig, realtime=realtime, believed=believed)

    def operator_script(self, emulation: CartEmulation) -> Script:
        return {MOVED_RIGHT: lambda: emulation.state["cart"][0] > 0}


class RobotWorld(SupervisedWorld[CatchRig, Catch, CartRobot, CartEmulation]):
    """The real or the emulated cart. It has no truth but what it senses."""

    def _prepare(self) -> None:
        self.sensed = State.zeros(1)
        self.truth = self.sensed

    def _connect(self, rig: CatchRig, clock: Clock, operator: Operator) -> CartRobot:
        return CartRobot(rig, clock, operator, self.limits.speed, self._options.dry_run)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[State]) -> None:
        self.robot.supervisor.start("Stand clear of the rail. The child may then roll the ball.")
        if self.emulation:
            self.emulation.load(scenarios)
        self.robot.clock.sleep(3 * REPORT_PERIOD)  # for a report of the new ball
        self._begin_episode(keys, self.robot.clock.now())
        self._sense()

    def step(self, commands: Floats) -> None:
        if not self._finished:
            self.robot.supervisor.submit({"cart": float(commands[0])}, PERIOD)
            self._wait_for_next_step()
            self._sense()

    def _sense(self) -> None:
        with self.robot.supervisor.reading("cart"):
            self.sensed["cart"] = self.robot.cart.reading.cart
            self.sensed["ball"] = self.robot.cart.reading.ball


# The manifest

register(
    "Catch-v0",
    summary="Catch a rolled ball with a cart on a rail",
    game=Game("catch", rig=CatchRig, robot=CartType),
    task=Catch,
    worlds={"fast": FastWorld, "robot": RobotWorld},
    controllers={"follow": Follow},
    max_episode_steps=100,
    recipe=[Stage(algo="ppo", steps=300_000, parameters={"network": (128, 128)})],
    benchmark=BenchmarkTerms(episodes=500, slow_episodes=20, budget=300_000, hard={"noise": 4}),
)
