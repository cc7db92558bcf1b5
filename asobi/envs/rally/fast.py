"""The rally's fast world. Statistical models stand in for the robot's returns, and for its perception of the player."""

from typing import Any

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.random_streams import Key, bernoulli, normal_pair
from asobi.core.records import Indices, Rows, clear, rows_or_all
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.sensor_model import SensorState, reset_sensors, sense
from asobi.envs.rally.state import STROKE_DELAY, Ball, Person, Return, Sensed, Truth
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image, World

# These values are fitted to the policy `planner` in `PingPong-v0`.
ROBOT_MISS_CHANCE = 0.01
RETURN_X_STD = 0.04  # m
RETURN_SPEED_STD = 0.06  # m/s
# From the player's stroke until the robot's return lands takes `BASE_FLIGHT_TIME` + `RETURN_DISTANCE` / speed.
BASE_FLIGHT_TIME = 0.87  # s
RETURN_DISTANCE = 1.6  # m


@kernel
def _sample_returns(rows: Indices, commands: Rows[Return], sensors: Rows[SensorState], balls: Rows[Ball]) -> None:
    """Fill `balls` with the commanded returns, plus the robot's random errors. They come from the sensors' stream."""
    for row in rows:
        ball = balls[row]
        stream = sensors[row].stream
        error = normal_pair(stream)
        ball.speed = commands[row].speed + RETURN_SPEED_STD * error.real
        ball.x = commands[row].x + RETURN_X_STD * error.imag
        ball.landed = not bernoulli(stream, ROBOT_MISS_CHANCE)
        ball.seconds = BASE_FLIGHT_TIME + RETURN_DISTANCE / ball.speed + STROKE_DELAY


class FastWorld(World[Rows[Person], Rows[Return], Rows[Sensed], Rows[Truth]]):
    """The backend `fast`."""

    steps_rows = True
    rows_per_thread = 512

    @classmethod
    def allows_threads(cls, task: RallyTask) -> bool:
        """The other player models, and users' own, play the whole batch in each call."""
        return task.options.players in ("flow", "varied")

    def __init__(self, task: RallyTask) -> None:
        self._task = task
        self._opponent = Opponent(task)
        self._dispatch = DispatchCache()
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._sensors = SensorState.zeros(task.size)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Person]) -> None:
        self._opponent.reset(rows, keys)
        clear(rows, self.truth, self.sensed)
        reset_sensors(rows, keys, self._opponent.responses, self._sensors, self.truth)

    def step(self, commands: Rows[Return], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, self._task.size)
        opponent = self._opponent
        self._dispatch.call(_sample_returns, rows, commands, self._sensors, opponent.balls)
        opponent.play(rows)
        self._dispatch.call(
            sense,
            rows,
            self._task.people,
            opponent.balls,
            opponent.responses,
            self._task.settings,
            self._sensors,
            self.truth,
            self.sensed,
        )

    def episode_arrays(self) -> list[Any]:
        """See `asobi.envs.task.HasEpisodeArrays`."""
        return [self.truth, self.sensed, self._sensors, *self._opponent.episode_arrays()]

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
