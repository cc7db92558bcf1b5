"""Renders camera frames of a ping-pong ball and the player's racket, and measures perception's errors on them."""

import time
from collections.abc import Callable, Iterator
from math import dist
from typing import Any, NamedTuple

import cv2
import gymnasium as gym
import numpy as np
from scipy.spatial.transform import Rotation

import asobi
from asobi.envs.bullet.engine import OUT_OF_SCENE, UPRIGHT
from asobi.envs.pingpong.ball_simulation import BallSimulator
from asobi.envs.pingpong.camera_model import MARKER_COLOURS, PLAYER_RACKET_RADIUS, SimulatedCameras
from asobi.envs.pingpong.render_3d import BALL_COLOURS, RUBBER_COLOUR, TABLE_ORIGIN, build_scene, render_camera_view
from asobi.envs.pingpong.state import CONTROL_PERIOD, STEREO_CAMERAS
from asobi.envs.rendering.camera_noise import CameraNoise
from asobi.envs.rendering.renderer import capsule_profile, cylinder_profile
from asobi.envs.task import Image
from asobi.perception.table_tennis.racket_pose import RacketPose, RacketPoseEstimator
from asobi.perception.table_tennis.stereo import StereoTracker
from asobi.physics.table_tennis.ball import BALL_RADIUS
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec

RENDERED_PAIRS = 4  # pairs of frames in a row that PyBullet renders, which is the fewest that show a flight

Frames = Iterator[tuple[int, float, Image]]


class ReturnedBall:
    """One ball that `planner` returns, and the simulated cameras that see it."""

    def __init__(self, seed: int, **options: Any) -> None:
        env: Any = gym.make("asobi/PingPong-v0", noise=0, stroke_seen=1, **options)
        policy = asobi.load_policy("planner", env)
        state = None
        over = False
        (observation, _) = env.reset(seed=seed)
        task = env.unwrapped.batch.task
        self.rig = task.rig
        self.cameras = SimulatedCameras(task)
        self.random = np.random.default_rng(seed)
        self._simulator = BallSimulator(task, history_seconds=6.0)
        self._rackets = []
        self._sensor = CameraNoise(1.0, seed)
        self._simulator.reset(np.arange(1))
        self.cameras.reset(task.scenarios[0], seed)
        while not over:
            action, state = policy.predict(observation, state, deterministic=True)
            observation, _, over, _, _ = env.step(action)
            self._simulator.step(task.commands)
            self._rackets.append(task.commands.item(0))
        self.end = CONTROL_PERIOD * (len(self._rackets) - 1)

    def ball(self, stamp: float) -> Vec:
        """Return the ball's true position at `stamp` seconds after the player's stroke."""
        return self._simulator.ball_position_at(0, stamp)

    def noisy(self, image: Image, light: float = 1.0) -> Image:
        """Scale the image's brightness by `light`, and add the sensor's noise."""
        return self._sensor.add_noise(np.asarray(cv2.convertScaleAbs(image, alpha=light), np.uint8))

    def frames(self, light: Callable[[float], float] = lambda _: 1.0, with_ball: bool = True) -> Frames:
        """Yield the frames of two unsynchronised cameras, from just before the stroke until the return lands."""
        periods = [1 / getattr(self.rig, name).rate for name in STEREO_CAMERAS]
        stamps = [np.arange(-self.random.uniform() * period, self.end, period).tolist() for period in periods]
        for stamp, camera in sorted((stamp, side) for side in (0, 1) for stamp in stamps[side]):
            place, _, yaw, pitch = self._rackets[int(stamp / CONTROL_PERIOD)]
            ball = self.ball(stamp) if with_ball and stamp >= 0 else None
            racket = Racket(Vec(*place), ZERO, yaw, pitch)
            yield (
                camera,
                stamp,
                self.noisy(self.cameras.frame(STEREO_CAMERAS[camera], stamp, ball, racket), light(stamp)),
            )

    def rendered(self) -> Frames:
        """Yield a few frames in which PyBullet renders the ball too, and a spare orange ball on the table."""
        renderer = build_scene()
        camera_models = [getattr(self.rig, name).camera_model for name in STEREO_CAMERAS]
        renderer.revolve(
            capsule_profile(BALL_RADIUS, 2 * BALL_RADIUS),
            BALL_COLOURS["orange"],
            tuple(TABLE_ORIGIN + np.array([0.3, -0.5, BALL_RADIUS])),
        )
        ball = renderer.revolve(capsule_profile(BALL_RADIUS, 2 * BALL_RADIUS), BALL_COLOURS[self.rig.ball.colour])
        start = self.random.uniform(0, 0.5)
        for frame in range(-1, RENDERED_PAIRS):
            stamp = start + frame / camera_models[0].rate
            renderer.place(ball, OUT_OF_SCENE if frame < 0 else tuple(TABLE_ORIGIN + self.ball(stamp)), UPRIGHT)
            for camera, (lens, pose, _) in enumerate(camera_models):
                yield camera, stamp, self.noisy(render_camera_view(renderer, lens, pose).image)

    def rendered_racket(self) -> Image:
        """Return PyBullet's image of the player's racket at the stroke."""
        renderer = build_scene()
        blade = self.cameras.player_racket(0.0)
        markers = self.rig.markers
        parts = [renderer.revolve(cylinder_profile(PLAYER_RACKET_RADIUS, 0.01), RUBBER_COLOUR, (0, 0, -0.0052))]
        sticker = cylinder_profile(markers.diameter / 2, 0.0002), MARKER_COLOURS[markers.colour]
        parts += [renderer.revolve(*sticker, (x, y, 0)) for x, y in markers.layout]
        for part in parts:
            renderer.place(
                part, tuple(TABLE_ORIGIN + blade.centre), Rotation.align_vectors(blade.normal, (0, 0, 1))[0].as_quat()
            )
        return self.noisy(render_camera_view(renderer, self.rig.player.lens, self.rig.player.pose).image)


class TrackingResult(NamedTuple):
    stamps: list[float]  # s, of each measured position
    errors: list[float]  # m
    seconds: list[float]  # of CPU time, for each pair of frames


def track_ball(rally: ReturnedBall, frames: Frames) -> TrackingResult:
    """Run the stereo tracker on the frames, and compare its positions with the truth."""
    stereo = StereoTracker([rally.rig.left.camera_model, rally.rig.right.camera_model], rally.rig.ball.colour)
    fixes = []
    seconds = []
    for frame in frames:
        start = time.process_time()
        fixes += stereo.see(*frame)
        seconds.append(time.process_time() - start)
    errors = [dist(position, rally.ball(stamp)) for stamp, position in fixes]
    return TrackingResult(
        [fix.stamp for fix in fixes], errors, list(map(sum, zip(seconds[2::2], seconds[3::2], strict=False)))
    )


def find_racket(rally: ReturnedBall, image: Image) -> RacketPose | None:
    markers = rally.rig.markers
    return RacketPoseEstimator(rally.rig.player.camera_model, markers.layout, markers.diameter, markers.colour).find(
        image
    )


def pose_errors(rally: ReturnedBall, image: Image, stamp: float) -> tuple[float, float] | None:
    """Return the errors of the racket's estimated pose in metres and degrees, or None if it is not found."""
    pose = find_racket(rally, image)
    blade = rally.cameras.player_racket(stamp)
    return pose and (dist(pose.position, blade.centre), np.degrees(2 * np.arcsin(dist(pose.normal, blade.normal) / 2)))
