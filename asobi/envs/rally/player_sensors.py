"""A simulated player as the cameras see them: a face that shows their feelings, and a body that swings."""

from math import tau
from typing import Any

import numpy as np

from asobi.envs.rally.face_model import Mien, Portrait
from asobi.envs.rally.players import BACKHAND_FROM
from asobi.envs.rally.returner import Stroke
from asobi.envs.rally.skeleton_model import Swinger
from asobi.envs.rally.state import DEPTH, SENSOR_STREAM, TURN
from asobi.envs.task import Image

BLINK, TO_THE_NET = 0.15, 0.35  # s with the eyes shut, and from the player's stroke to the net; assumed


class Performer:
    """`responses` is the `Opponent`'s, of which it shows one `row`. Times are from the start of play."""

    def __init__(self, task: Any, responses: Any, row: int, key: tuple[int, int]) -> None:
        self.random, self._blinks, looks = np.random.default_rng([*key, SENSOR_STREAM]).spawn(3)
        person = task.people[row]
        camera = task.rig.face
        noise = task.options.noise
        seed = int(looks.integers(2**31))
        self.body = Swinger(seed, person["forehand"], person["backhand"], person["side"] < 0, noise)
        self._portrait = Portrait(camera.width, camera.height, seed, noise)
        self._side = person["side"]
        self._responses = responses
        self._row = row
        self._time = self._phase = self._shut_until = 0.0

    def swing(self, speed: float, x: float, start: float) -> None:
        """At a return that crosses the net at `start`."""
        self.body.swing(start, DEPTH / speed + TURN + TO_THE_NET, x, speed, x * self._side > -BACKHAND_FROM)

    def face(self, time: float) -> Image:
        """The times must not go back."""
        now = self._responses[self._row]
        passed = time - self._time
        self._time = time
        self._phase += tau * now["pulse"] / 60 * passed
        if self._blinks.random() < now["blinks"] * passed:
            self._shut_until = time + BLINK
        return self._portrait.frame(time, Mien(now["smile"], now["seriousness"], time < self._shut_until, self._phase))


def deliver(balls: Any, row: int, stroke: Stroke, seconds: float) -> None:
    """Tell the `Opponent` what became of the robot's return, after so many seconds."""
    ball = balls[row]
    ball["landed"] = stroke.landed
    ball["speed"] = stroke.speed
    ball["x"] = stroke.x
    ball["seconds"] = seconds + TURN
