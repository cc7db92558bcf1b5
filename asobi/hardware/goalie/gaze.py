"""Where a standing robot's camera looks."""

import numpy as np

from asobi.envs.goalie.body import Array, Body

SMOOTHING = 0.5  # s; assumed. One count of the IMU's pitch is 4 cm at 3 m, which in a frame would be a kick.


class Gaze:
    """The joints' angles and the vertical, smoothed."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self.forget()

    def forget(self) -> None:
        self._count, self._time, self._mean = 0, 0.0, np.zeros(1)

    def take_in(self, time: float, angles: Array, up: Array) -> None:
        self._count += 1
        share = 1.0 if self._count == 1 else max(1 / self._count, min((time - self._time) / SMOOTHING, 1.0))
        self._time, self._mean = time, self._mean + share * (np.concatenate([angles, up]) - self._mean)

    def camera(self) -> Array:
        """Its pose, if the robot is on its mark."""
        self._body.stance(self._mean[:-3], self._mean[-3:])
        return self._body.camera()
