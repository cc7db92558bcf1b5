"""Models of the goalie's sensors.

The camera's model stands in for rendering and detection in the `fast` backend. The models of the joint encoders and of
the IMU serve both physics engines.
"""

from math import floor, sqrt, tau

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, bernoulli, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.fall_metrics import up_vector
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.state import FRAME_PERIOD, NO_FRAME_YET, SENSOR_STREAM, PhysicsState, Scenario, Sensed, Vector
from asobi.envs.goalie.task import GoalieTask
from asobi.physics.humanoid import JOINTS

MISS_RATE = 0.002  # the share of frames in which a visible ball is not detected; fitted to the `bullet` backend

# The bounds of uniform errors. All are assumed.
JOINT_ANGLE_ERROR = tau / 4096  # rad, one count of the encoder
JOINT_SPEED_ERROR = 0.1  # rad/s
TILT_ERROR = 0.01  # rad
GYRO_ERROR = 0.03  # rad/s


class CameraModel(Record):
    """The camera of a robot in its halt pose."""

    position: Vector  # m
    # The camera's axes, as unit vectors in the field's frame.
    forward: Vector
    left: Vector
    up: Vector
    half_view: complex  # the tangents of half the field of view: real is horizontal, and imaginary is vertical
    angular_error: float  # rad, one standard deviation of a detection
    ball_radius: float  # m
    latency: float  # s
    noise: float  # the option that scales every error


def make_camera_model(task: GoalieTask) -> Rows[CameraModel]:
    """The model of the task's camera, as a batch of one record."""
    pose = task.motion_table.camera_pose
    camera = task.rig.camera
    fx, fy = camera.focal_length
    return CameraModel.one(
        position=pose[:3, 3],
        forward=pose[:3, 0],
        left=pose[:3, 1],
        up=pose[:3, 2],
        half_view=complex(camera.width / fx, camera.height / fy) / 2,
        angular_error=task.pixel_error / fy,
        ball_radius=task.ball_radius,
        latency=task.latency,
        noise=task.options.noise,
    )


@kernel
def reset_sensors(rows: Indices, keys: Rows[Key], streams: Rows[Stream], all_sensed: Rows[Sensed]) -> None:
    """Open the sensors' random stream for each of `rows`, and forget its last frame."""
    for row in rows:
        open_stream(streams[row], keys[row], SENSOR_STREAM)
        all_sensed[row].seen = False
        all_sensed[row].stamp = NO_FRAME_YET


@kernel
def _component(axis: Rows[float], x: float, y: float, z: float) -> float:
    """The component of the vector (x, y, z) along a unit vector."""
    return axis[0] * x + axis[1] * y + axis[2] * z


@kernel
def sense_ball(sensed: Sensed, camera: CameraModel, scenario: Scenario, stream: Stream) -> None:
    """Detect the untouched ball in the newest frame that has arrived by `sensed.time`."""
    stamp = FRAME_PERIOD * floor((sensed.time - camera.latency) / FRAME_PERIOD + 1e-6)
    if stamp == sensed.stamp:
        return

    # Project the ball's centre onto the image plane at unit depth, and add the errors there.
    ball, _ = ball_at(scenario.shot, stamp)
    x = ball.real - camera.position[0]
    y = ball.imag - camera.position[1]
    z = camera.ball_radius - camera.position[2]
    depth = _component(camera.forward, x, y, z)
    misalignment = scenario.randomization.camera_misalignment
    error = camera.noise * camera.angular_error * normal_pair(stream)
    left = _component(camera.left, x, y, z) / depth - misalignment.imag + error.real
    up = _component(camera.up, x, y, z) / depth + misalignment.real + error.imag
    margin = camera.ball_radius / depth * sqrt(0.5)
    in_view = depth > 0 and abs(left) + margin < camera.half_view.real and abs(up) + margin < camera.half_view.imag

    # Follow the ray through that point back down to the height of the ball's centre.
    ray_x = camera.forward[0] + left * camera.left[0] + up * camera.up[0]
    ray_y = camera.forward[1] + left * camera.left[1] + up * camera.up[1]
    ray_z = camera.forward[2] + left * camera.left[2] + up * camera.up[2]
    sensed.stamp = stamp
    sensed.seen = in_view and ray_z < 0 and not bernoulli(stream, camera.noise * MISS_RATE)
    if sensed.seen:
        sensed.ball = complex(camera.position[0], camera.position[1]) + complex(ray_x, ray_y) * (z / ray_z)


@kernel
def sense_body(sensed: Sensed, state: PhysicsState, noise: float, stream: Stream) -> None:
    """Read the IMU and the joint encoders, with errors that `noise` scales."""
    up = up_vector(state.trunk)
    for axis in range(3):
        sensed.up[axis] = up[axis] + noise * uniform(stream, -TILT_ERROR, TILT_ERROR)
        sensed.spin[axis] = state.trunk.spin[axis] + noise * uniform(stream, -GYRO_ERROR, GYRO_ERROR)
    for joint in range(JOINTS):
        sensed.angles[joint] = state.angles[joint] + noise * uniform(stream, -JOINT_ANGLE_ERROR, JOINT_ANGLE_ERROR)
        sensed.speeds[joint] = state.speeds[joint] + noise * uniform(stream, -JOINT_SPEED_ERROR, JOINT_SPEED_ERROR)
