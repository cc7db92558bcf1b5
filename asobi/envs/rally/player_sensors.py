"""The sensor data of a simulated player, for `bullet` and the emulated robot: frames of their face, and skeletons."""

from math import tau

import numpy as np

from asobi.core.records import Rows
from asobi.envs.rally.face_model import FaceCameraModel, FaceState
from asobi.envs.rally.players import FOREHAND_OVERLAP
from asobi.envs.rally.returner import ReturnResult
from asobi.envs.rally.skeleton_model import SkeletonModel
from asobi.envs.rally.state import RETURN_DEPTH, SENSOR_STREAM, STROKE_DELAY, Ball, Response
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image

# Both of these values are assumed.
BLINK_DURATION = 0.15  # s
STROKE_TO_NET_TIME = 0.35  # s from the player's stroke until their ball crosses the net


class SimulatedPlayerSensors:
    """One player as the sensors see them: a face that shows their feelings, and a `body` that swings at each ball.

    All times are in seconds from the start of play.

    Args:
        task: The task, which gives the person and the rig.
        responses: The `Opponent`'s responses. The face always shows the current one.
        row: The index of the player in the batch.
        key: The seed and the episode number.
    """

    def __init__(self, task: RallyTask, responses: Rows[Response], row: int, key: tuple[int, int]) -> None:
        ball_rng, blink_rng, appearance_rng = np.random.default_rng([*key, SENSOR_STREAM]).spawn(3)
        self.random = ball_rng
        """The generator with which the world chooses this player's balls."""
        self._blink_rng = blink_rng
        people = task.people
        camera = task.rig.face
        noise = task.options.noise
        seed = int(appearance_rng.integers(2**31))
        self._side = people["side"][row]
        right_handed = self._side < 0
        self.body = SkeletonModel(seed, people["forehand"][row], people["backhand"][row], right_handed, noise)
        self._face_camera = FaceCameraModel(camera.width, camera.height, seed, noise)
        self._responses = responses
        self._row = row
        self._last_frame_time = 0.0
        self._pulse_phase = 0.0  # rad
        self._blink_end_time = 0.0

    def swing(self, speed: float, x: float, start: float) -> None:
        """Make the body swing at a return that crosses the net at the time `start`, and lands at `x` with `speed`."""
        duration = RETURN_DEPTH / speed + STROKE_DELAY + STROKE_TO_NET_TIME
        forehand = x * self._side > -FOREHAND_OVERLAP
        self.body.swing(start, duration, x, speed, forehand)

    def face(self, time: float) -> Image:
        """Return the face camera's BGR frame at `time`, which must not be earlier than in the last call."""
        responses = self._responses
        row = self._row
        elapsed = time - self._last_frame_time
        self._last_frame_time = time
        self._pulse_phase += tau * responses["pulse"][row] / 60 * elapsed
        if self._blink_rng.random() < responses["blinks"][row] * elapsed:
            self._blink_end_time = time + BLINK_DURATION
        eyes_closed = time < self._blink_end_time
        state = FaceState(responses["smile"][row], responses["seriousness"][row], eyes_closed, self._pulse_phase)
        return self._face_camera.frame(time, state)


def store_return(balls: Rows[Ball], row: int, result: ReturnResult, seconds: float) -> None:
    """Write the robot's return into one row of the `Opponent`'s `balls`. It landed `seconds` into the exchange."""
    balls["landed"][row] = result.landed
    balls["speed"][row] = result.speed
    balls["x"][row] = result.x
    balls["seconds"][row] = seconds + STROKE_DELAY
