"""The rally's fast world, in which the robot's returns and the perception of the player are models."""

from asobi.core.kernel import Repeater, kernel
from asobi.core.random_streams import Key, chance, normal_pair
from asobi.core.records import Indices, Rows, clear
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.sensor_model import Eye, open_eyes, sense
from asobi.envs.rally.state import TURN, Ball, Person, Return, Sensed, Truth
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image, World

# Fitted to `planner` in PingPong-v0.
LOST, X_ERROR, SPEED_ERROR = 0.01, 0.04, 0.06  # a share; and m and m/s, one standard deviation
COMING, GOING = 0.87, 1.6  # an exchange takes so many s until the return lands, and as long as so many m at its speed


@kernel
def _return(commands: Rows[Return], eyes: Rows[Eye], balls: Rows[Ball]) -> None:
    for row in range(len(balls)):
        ball = balls[row]
        error = normal_pair(eyes[row].stream)
        ball.speed = commands[row].speed + SPEED_ERROR * error.real
        ball.x = commands[row].x + X_ERROR * error.imag
        ball.landed = not chance(eyes[row].stream, LOST)
        ball.seconds = COMING + GOING / ball.speed + TURN


class FastWorld(World):
    def __init__(self, task: RallyTask) -> None:
        self._task = task
        self._opponent = Opponent(task)
        self._repeater = Repeater()
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._eyes = Eye.zeros(task.size)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Person]) -> None:
        self._opponent.reset(rows, keys)
        clear(rows, self.truth, self.sensed)
        open_eyes(rows, keys, self._opponent.responses, self._eyes, self.truth)

    def step(self, commands: Rows[Return]) -> None:
        task = self._task
        opponent = self._opponent
        self._repeater.call(_return, commands, self._eyes, opponent.balls)
        opponent.play()
        known = task.people, opponent.balls, opponent.responses, task.settings
        self._repeater.call(sense, *known, self._eyes, self.truth, self.sensed)

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)
