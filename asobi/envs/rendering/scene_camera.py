"""Captioned pictures of a scene, for any world that has one. It costs nothing until the first."""

from importlib import import_module
from typing import Any

import numpy as np

from asobi.envs.task import Image
from asobi.physics.geometry import Point


class Camera:
    """The task's `film` names a module with a `Film`. That loads OpenCV, so it waits until a picture is wanted."""

    def __init__(self, task: Any) -> None:
        self._task = task
        self._film: Any = None

    def draw(self, row: int, time: float, scene: Any, raw: Any, people: list[Point]) -> Image:
        """`people` are those found in the scan of `raw`, in the robot's frame."""
        self._film = self._film or import_module(self._task.film).Film()
        return np.vstack([self._film.draw(scene, raw, people), self._task.caption(row, time)])

    def close(self) -> None:
        self._film = None
