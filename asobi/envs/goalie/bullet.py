"""The goalie's PyBullet world. The ball is found in rendered frames, by the robot's own perception."""

from collections import deque
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.goalie.body import Array, matrix_of
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.camera_model import View
from asobi.envs.goalie.physics_world import PhysicalWorld
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import FRAME_PERIOD, SENSOR_STREAM, TICK, Scenario
from asobi.envs.goalie.task import Keeping
from asobi.envs.task import Image
from asobi.perception.football.tracker import BallFollower


class HeadCamera:
    """One episode's frames, from a camera that is not quite where it is thought to be."""

    def __init__(self, task: Keeping, scene: Scene, row: int, key: Any) -> None:
        options = task.options
        aim = task.scenarios["build"]["aim"][row]
        seed = int(np.random.SeedSequence([*key.item(), SENSOR_STREAM]).generate_state(1)[0])
        self._view = View(task.rig.camera.lens, task.radius, options.ball, options.noise, seed)
        self._scene = scene
        self._row = row
        self._aim = np.eye(4)
        self._aim[:3, :3] = Rotation.from_rotvec((0, aim.real, aim.imag)).as_matrix()

    def frame(self) -> tuple[Image, Array]:
        """The picture, and the pose that the robot's joints give its camera."""
        ball = self._scene.states["ball"][self._row]
        pose = self._scene.pose(self._row).camera()
        return self._view.frame(pose @ self._aim, ball["position"], matrix_of(ball["turn"])), pose


class BulletWorld(PhysicalWorld):
    engine_type = BulletEngine
    best_batch = 1

    def __init__(self, task: Keeping) -> None:
        super().__init__(task)
        self._eyes: dict[int, tuple[HeadCamera, BallFollower, deque[tuple[float, complex | None]]]] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        task = self._task
        for row in rows.tolist():
            self._eyes[row] = (
                HeadCamera(task, self.scene, row, keys[row]),
                BallFollower(task.rig.camera.lens, task.radius),
                deque(),
            )
        super().reset(rows, keys, scenarios)
        self._expose(rows)

    def _tick(self, rows: Indices) -> None:
        super()._tick(rows)
        self._expose(rows)

    def _expose(self, rows: Indices) -> None:
        for row in rows.tolist():
            if (
                not self._task.commands["moving"][row]
                and self.scene.players["ticks"][row] % round(FRAME_PERIOD / TICK) == 0
            ):
                camera, follower, on_the_way = self._eyes[row]
                on_the_way.append((self.truth["time"][row], follower.see(*camera.frame())))

    def _look(self, rows: Indices) -> None:
        for row in rows.tolist():
            sensed: Any = self.sensed[row]
            on_the_way = self._eyes[row][-1]
            while on_the_way and on_the_way[0][0] + self._task.latency < sensed["time"] + 1e-6:
                sensed["stamp"], place = on_the_way.popleft()
                sensed["seen"] = place is not None
                sensed["ball"] = place or 0j
