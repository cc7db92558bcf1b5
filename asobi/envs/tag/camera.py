"""Captioned pictures of a scene, for any world that has one. It costs nothing until the first."""

from typing import TYPE_CHECKING

import numpy as np

from asobi.envs.tag.onboard import Raw
from asobi.envs.tag.scene import Scene
from asobi.envs.tag.task import TagTask
from asobi.envs.task import Image
from asobi.physics.plane import Point

if TYPE_CHECKING:
    from asobi.envs.tag.film import Film


class Camera:
    def __init__(self, task: TagTask) -> None:
        self._task = task
        self._film: Film | None = None

    def draw(self, row: int, time: float, scene: Scene, raw: Raw, people: list[Point]) -> Image:
        from asobi.envs.tag import film  # OpenCV loads only when a picture is wanted

        self._film = self._film or film.Film()
        return np.vstack([self._film.draw(scene, raw, people), self._task.caption(row, time)])

    def close(self) -> None:
        self._film = None
