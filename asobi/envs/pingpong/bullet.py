"""Ping-pong's PyBullet world, in which the robot's own perception finds the ball in rendered frames.

PyBullet only draws the scene. The ball is simulated by `ball_simulation`, as it is in the fast world.
"""

from math import ceil, dist

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear, rows_or_all
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.camera_model import SimulatedCameras
from asobi.envs.pingpong.perception import Perception
from asobi.envs.pingpong.render_3d import VideoRenderer
from asobi.envs.pingpong.state import CAMERAS, CONTROL_PERIOD, IN_PLAY, SENSOR_STREAM, Scenario, Sensed, Truth
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.task import Image, World
from asobi.physics.table_tennis.racket import Racket, StoredRacket
from asobi.physics.vectors import Vec

OCCLUSION_DISTANCE = 0.4  # m. To save time, the robot's racket is drawn only this near the ball, which it could hide.


class CameraPipeline:
    """Renders the frames of one environment's cameras, and runs perception on each frame as it arrives.

    The cameras are not synchronised. Each has seen one frame of the empty scene when an episode begins.

    Args:
        task: The task, which gives the rig.
        simulator: The simulator of the whole batch.
        row: The index of the environment in the batch.
        delays: The seconds from an exposure until its frame arrives, by the camera's name.
    """

    def __init__(self, task: ReturnTask, simulator: BallSimulator, row: int, delays: dict[str, float]) -> None:
        self._rig = task.rig
        self._simulator = simulator
        self._row = row
        self._delays = delays
        self._rates: dict[str, float] = {name: getattr(task.rig, name).rate for name in CAMERAS}
        self._cameras = SimulatedCameras(task)
        self._perception = Perception(task.rig)
        self._next_exposures: dict[str, float] = {}  # s, by the camera's name
        self._rackets: list[Racket] = []  # at the start of the episode, and at the end of each step

    def reset(self, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        """Start an episode. The arguments are those of the whole batch."""
        seeds = np.random.SeedSequence([*keys.item(self._row), SENSOR_STREAM]).generate_state(1 + len(CAMERAS))
        scene_seed, *phase_seeds = seeds.tolist()
        self._cameras.reset(scenarios[self._row], scene_seed)
        self._perception.reset()
        for name, seed in zip(CAMERAS, phase_seeds, strict=True):
            phase = seed / 2**32  # uniform from 0 to 1
            self._next_exposures[name] = (phase - 1) / self._rates[name]
        self._rackets = [self._current_racket()]

    def sense(self, sensed: Rows[Sensed]) -> None:
        """Process the frames that have arrived, in the order of their exposures, and fill this row of `sensed`."""
        truth = self._simulator.truth
        now = float(truth["time"][self._row])
        if truth["ball_status"][self._row] == IN_PLAY:
            self._rackets.append(self._current_racket())
            while arrived := self._arrived_frames(now):
                exposure_time, name = min(arrived)
                self._next_exposures[name] += 1 / self._rates[name]
                if self._perception.needs_frames(name):
                    self._process_frame(name, exposure_time)
        self._perception.fill_sensed(sensed[self._row], now)

    def _arrived_frames(self, now: float) -> list[tuple[float, str]]:
        """Return the exposure time and the name of each camera whose next frame has arrived."""
        return [(time, name) for name, time in self._next_exposures.items() if time + self._delays[name] <= now]

    def _process_frame(self, name: str, time: float) -> None:
        ball_position = self._simulator.ball_position_at(self._row, time) if time >= 0 else None
        racket = self._racket_at(time)
        could_hide_ball = ball_position is not None and dist(ball_position, racket.position) < OCCLUSION_DISTANCE
        image = self._cameras.frame(name, time, ball_position, racket if could_hide_ball else None)
        # Perception subtracts the racket's delay from each stamp. This world adds that delay to the cameras' instead.
        self._perception.see(name, time + self._rig.racket.delay, image)

    def _current_racket(self) -> Racket:
        position, velocity, yaw, pitch = self._simulator.truth["racket"].item(self._row)
        return Racket(Vec(*position), Vec(*velocity), yaw, pitch)

    def _racket_at(self, time: float) -> Racket:
        """Return the racket at a past time, extrapolated from the end of the step that contains that time."""
        step = min(max(ceil(time / CONTROL_PERIOD), 0), len(self._rackets) - 1)
        racket = self._rackets[step]
        return racket._replace(position=racket.position + (time - step * CONTROL_PERIOD) * racket.velocity)


class BulletWorld(World[Rows[Scenario], Rows[StoredRacket], Rows[Sensed], Rows[Truth]]):
    """The backend `bullet`."""

    steps_rows = True
    best_batch = 1

    def __init__(self, task: ReturnTask) -> None:
        extra_delay = task.rig.racket.delay + task.options.latency
        delays = {name: getattr(task.rig, name).latency + extra_delay for name in CAMERAS}
        self._rig = task.rig
        self._simulator = BallSimulator(task, history_seconds=max(delays.values()))
        self.truth = self._simulator.truth
        self.sensed = Sensed.zeros(task.size)
        self._pipelines = [CameraPipeline(task, self._simulator, row, delays) for row in range(task.size)]
        self._renderer: VideoRenderer | None = None

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self._simulator.reset(rows)
        clear(rows, self.sensed)
        for row in rows.tolist():
            self._pipelines[row].reset(keys, scenarios)

    def step(self, commands: Rows[StoredRacket], rows: Indices | None = None) -> None:
        rows = rows_or_all(rows, len(self.truth))
        self._simulator.step(commands, rows)
        for row in rows.tolist():
            self._pipelines[row].sense(self.sensed)

    def draw(self, row: int) -> Image:
        if self._renderer is None:
            self._renderer = VideoRenderer(self._rig)
        return self._renderer.draw(row, self.truth)

    def close(self) -> None:
        self._renderer = None

    def __getstate__(self) -> dict[str, object]:
        """Leave out the renderer, which holds a connection to PyBullet. A copy makes its own."""
        return self.__dict__ | {"_renderer": None}
