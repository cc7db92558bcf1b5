"""The goalie's PyBullet world. The robot's own perception finds the ball in rendered frames."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows
from asobi.envs.goalie.body import quaternion_to_matrix
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.camera_model import CameraRenderer
from asobi.envs.goalie.physics_world import PhysicsWorld
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import FRAME_TICKS, SENSOR_STREAM, Scenario
from asobi.envs.goalie.task import GoalieTask
from asobi.envs.task import Image
from asobi.perception.camera.lens import Pose
from asobi.perception.football.tracker import BallTracker
from asobi.rigs.goalie import RENDERED_PIXEL_ERROR

_TIME_TOLERANCE = 1e-6  # s


class HeadCamera:
    """Renders one row of a scene for one episode. The camera is misaligned as the episode's scenario says.

    A rendered ball is found more exactly than a real one, so it is drawn off its place by the option `pixel_error`.
    """

    def __init__(self, task: GoalieTask, scene: Scene, row: int, key: Key) -> None:
        options = task.options
        seed = int(np.random.SeedSequence([*key.item(), SENSOR_STREAM]).generate_state(1)[0])
        self._renderer = CameraRenderer(task.rig.camera.lens, task.ball_radius, options.ball, options.noise, seed)
        self._scene = scene
        self._random = np.random.default_rng([seed, 1])
        added_variance = max(task.pixel_error**2 - RENDERED_PIXEL_ERROR**2, 0) if options.pixel_error else 0
        self._jitter = options.noise * added_variance**0.5 / task.rig.camera.focal_length[1]  # rad
        self._row = row
        angles = task.scenarios["randomization"]["camera_misalignment"][row]
        self._misalignment = np.eye(4)
        self._misalignment[:3, :3] = Rotation.from_rotvec((0, angles.real, angles.imag)).as_matrix()

    def frame(self) -> tuple[Image, Pose]:
        """Return the current frame, and the camera's pose as the robot would compute it from its joints."""
        ball = self._scene.states["ball"][self._row]
        ball_rotation = quaternion_to_matrix(ball["quaternion"])
        pose = self._scene.posed_body(self._row).camera()
        distance = np.linalg.norm(ball["position"] - pose[:3, 3])
        position = ball["position"] + pose[:3, 1:3] @ self._random.normal(0, self._jitter * distance, 2)
        return self._renderer.frame(pose @ self._misalignment, position, ball_rotation), pose


class _Vision(NamedTuple):
    """One episode's camera and perception."""

    camera: HeadCamera
    tracker: BallTracker
    pending: deque[tuple[float, complex | None]]
    """The results that the camera's latency still holds back: a frame's time, and the ball if it was found."""


class BulletWorld(PhysicsWorld):
    """See `asobi.envs.task.World`."""

    engine_type = BulletEngine
    best_batch = 1

    def __init__(self, task: GoalieTask) -> None:
        super().__init__(task)
        self._vision: dict[int, _Vision] = {}

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        task = self._task
        for row in rows.tolist():
            camera = HeadCamera(task, self.scene, row, keys[row])
            self._vision[row] = _Vision(camera, BallTracker(task.rig.camera.lens, task.ball_radius), deque())
        super().reset(rows, keys, scenarios)
        self._capture_frames(rows)

    def _tick(self, rows: Indices) -> None:
        super()._tick(rows)
        self._capture_frames(rows)

    def _capture_frames(self, rows: Indices) -> None:
        """Where a frame is due, render it and look for the ball. There are no frames after the decision."""
        for row in rows.tolist():
            if not self._task.commands["moving"][row] and self.scene.robots["ticks"][row] % FRAME_TICKS == 0:
                camera, tracker, pending = self._vision[row]
                pending.append((self.truth["time"][row], tracker.see(*camera.frame())))

    def _sense_ball(self, rows: Indices) -> None:
        for row in rows.tolist():
            sensed = self.sensed[row]
            pending = self._vision[row].pending
            while pending and pending[0][0] + self._task.latency < sensed["time"] + _TIME_TOLERANCE:
                stamp, ball = pending.popleft()
                sensed["stamp"] = stamp
                sensed["seen"] = ball is not None
                sensed["ball"] = ball or 0j
