"""The rally's PyBullet world.

Each return is played as an episode of `PingPong-v0` in its `bullet` world. The robot's own perception measures the
player, from rendered frames of their face and from simulated skeletons.
"""

from functools import partial
from math import ceil

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear
from asobi.envs.rally.opponent import Opponent
from asobi.envs.rally.perception import Perception
from asobi.envs.rally.player_sensors import SimulatedPlayerSensors, store_return
from asobi.envs.rally.returner import Returner
from asobi.envs.rally.state import SERVE_PAUSE, Person, Return, Sensed, Truth
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image, World


def _frame_times(start: float, end: float, rate: float, phase: float = 0.0) -> list[float]:
    """Return the times of a sensor's frames from `start` until before `end`. Frame k is at (k + phase) / rate."""
    first = max(ceil(start * rate - phase), 0)
    stop = ceil(end * rate - phase)
    return [(frame + phase) / rate for frame in range(first, stop)]


class BulletWorld(World[Rows[Person], Rows[Return], Rows[Sensed], Rows[Truth]]):
    """The backend `bullet`. The environments of a batch take turns with one `Returner`."""

    best_batch = 1

    def __init__(self, task: RallyTask) -> None:
        self._task = task
        self._opponent = Opponent(task)
        self._returner = Returner(task, "bullet", {})
        self.truth = Truth.zeros(task.size)
        self.sensed = Sensed.zeros(task.size)
        self._perceptions = [Perception(task) for _ in range(task.size)]
        self._sensed_until = [0.0] * task.size  # s, the time up to which each perception has been given frames
        self._sensors: dict[int, SimulatedPlayerSensors] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Person]) -> None:
        self._opponent.reset(rows, keys)
        clear(rows, self.truth, self.sensed)
        for row in rows.tolist():
            self._sensors[row] = SimulatedPlayerSensors(self._task, self._opponent.responses, row, keys.item(row))
            self._perceptions[row] = Perception(self._task)
            self._sensed_until[row] = 0.0

    def step(self, commands: Rows[Return]) -> None:
        opponent = self._opponent
        for row in range(len(commands)):
            speed, x = commands.item(row)
            self._play_return(row, speed, x)
        opponent.play()
        self.truth["ball"] = opponent.balls
        self.truth["player"] = opponent.responses
        rally_broke = ~opponent.responses["returned"]
        self.truth["time"] += opponent.balls["seconds"] + SERVE_PAUSE * rally_broke
        self.sensed["time"] = self.truth["time"]
        self.sensed["returned"] = opponent.responses["returned"]

    def _play_return(self, row: int, speed: float, x: float) -> None:
        """Play one ball from the player's stroke until the robot's return lands, and measure the player meanwhile."""
        returner = self._returner
        sensors = self._sensors[row]
        start = float(self.truth["time"][row])
        ball_world = returner.batch.world

        def now() -> float:
            return start + float(ball_world.truth["time"][0])

        returner.choose_ball(sensors.random, self._opponent.responses["ball_speed"][row])
        returner.batch.reset(returner.batch.all_rows)
        result = returner.play(speed, x, now, partial(sensors.swing, speed, x))
        self._sense_player(row, now())
        self._perceptions[row].fill_sensed(self.sensed[row], result, now())
        store_return(self._opponent.balls, row, result, now() - start)

    def _sense_player(self, row: int, until: float) -> None:
        """Give perception all the frames of the face and the skeletons that have arrived by the time `until`."""
        rig = self._task.rig
        latency = self._task.options.latency
        sensors = self._sensors[row]
        perception = self._perceptions[row]
        since = self._sensed_until[row]
        self._sensed_until[row] = until
        for time in _frame_times(since - latency, until - latency, rig.face.rate):
            perception.vitals.see(time, sensors.face(time))
        for stream in range(len(rig.skeleton.topics)):
            for time in _frame_times(since, until, rig.skeleton.rate, phase=stream / 2):
                positions, confidences = sensors.body.measure(stream, time)
                perception.see_skeleton(stream, time, positions, confidences)

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)

    def close(self) -> None:
        self._returner.batch.world.close()
