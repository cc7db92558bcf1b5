"""Models of the goalie's sensors: the camera and its perception in `fast`; the joints and the IMU in both engines."""

from math import floor, sqrt, tau
from typing import Annotated, Any

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.goalie.engine import up_in
from asobi.envs.goalie.scenario import ball_at
from asobi.envs.goalie.state import FRAME_PERIOD, SENSOR_STREAM, Scenario, Sensed, State, Vector
from asobi.physics.humanoid import JOINTS

MISSES = 0.002  # of frames; fitted to bullet
# All assumed.
AIM_ERROR = 0.004  # rad, one standard deviation of what the camera's calibration leaves
ANGLE_ERROR, SPEED_ERROR = tau / 4096, 0.1  # rad and rad/s of a joint, at most
TILT_ERROR, SPIN_ERROR = 0.01, 0.03  # rad and rad/s of the trunk, at most


class Eye(Record):
    """The camera of the halted robot."""

    position: Vector  # m
    axes: Annotated[Rows[float], 9]  # its forward, its left and its up, in the field's frame
    half_view: complex  # the tangents of half its view: across, and up
    blur: float  # rad, one standard deviation
    radius: float  # m, of the ball
    latency: float  # s
    noise: float


def eye_of(task: Any) -> Rows[Eye]:
    pose = task.rehearsal.camera
    camera = task.rig.camera
    across, down = camera.focal_length
    return Eye.one(
        position=pose[:3, 3],
        axes=pose[:3, :3].T.ravel(),
        half_view=complex(camera.width / across, camera.height / down) / 2,
        blur=camera.pixel_error / down,
        radius=task.radius,
        latency=task.latency,
        noise=task.options.noise,
    )


@kernel
def open_senses(rows: Indices, keys: Rows[Key], streams: Rows[Stream], senses: Rows[Sensed]) -> None:
    for row in rows:
        open_stream(streams[row], keys[row], SENSOR_STREAM)
        senses[row].seen = False
        senses[row].stamp = -1.0e9


@kernel
def look(sensed: Sensed, eye: Eye, scenario: Scenario, stream: Stream) -> None:
    """Sight the untouched ball in the newest frame that has arrived by `sensed.time`."""
    stamp = FRAME_PERIOD * floor((sensed.time - eye.latency) / FRAME_PERIOD + 1e-6)
    if stamp == sensed.stamp:
        return
    ball = ball_at(scenario.shot, stamp)[0]
    axes = eye.axes
    aim = scenario.build.aim
    x = ball.real - eye.position[0]
    y = ball.imag - eye.position[1]
    z = eye.radius - eye.position[2]
    depth = axes[0] * x + axes[1] * y + axes[2] * z
    error = eye.noise * eye.blur * normal_pair(stream)
    left = (axes[3] * x + axes[4] * y + axes[5] * z) / depth - aim.imag + error.real
    up = (axes[6] * x + axes[7] * y + axes[8] * z) / depth + aim.real + error.imag
    rise = axes[2] + left * axes[5] + up * axes[8]
    margin = eye.radius / depth * sqrt(0.5)
    in_view = depth > 0 and abs(left) + margin < eye.half_view.real and abs(up) + margin < eye.half_view.imag
    sensed.stamp = stamp
    sensed.seen = in_view and rise < 0 and not chance(stream, eye.noise * MISSES)
    if sensed.seen:
        ray = complex(axes[0] + left * axes[3] + up * axes[6], axes[1] + left * axes[4] + up * axes[7])
        sensed.ball = complex(eye.position[0], eye.position[1]) + ray * (z / rise)


@kernel
def feel(sensed: Sensed, state: State, noise: float, stream: Stream) -> None:
    up = up_in(state.trunk)
    for axis in range(3):
        sensed.up[axis] = up[axis] + noise * uniform(stream, -TILT_ERROR, TILT_ERROR)
        sensed.spin[axis] = state.trunk.spin[axis] + noise * uniform(stream, -SPIN_ERROR, SPIN_ERROR)
    for joint in range(JOINTS):
        sensed.angles[joint] = state.angles[joint] + noise * uniform(stream, -ANGLE_ERROR, ANGLE_ERROR)
        sensed.speeds[joint] = state.speeds[joint] + noise * uniform(stream, -SPEED_ERROR, SPEED_ERROR)
