"""The fast world's model of the cameras. They measure the ball's true position, with Gaussian noise and a delay."""

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, open_stream
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.ball_simulation import Counters, History, add_past_positions, prefetch_past
from asobi.envs.pingpong.state import SENSOR_STREAM, Scenario, Sensed, Truth
from asobi.physics.vectors import load_vec, sample_normal_vec, store_vec, unit


class CameraModel(Record):
    """The parameters of the model, which all environments share."""

    frame_period: float  # s
    latency: float  # s from an exposure until its sighting arrives
    position_std: float  # m, the noise in the ball's position on each axis
    racket_normal_std: float  # rad, the noise in the normal of the player's racket


class SensorState(Record):
    """The state of one environment's cameras."""

    stream: Stream
    frames: int  # the number that have arrived in this episode


@kernel
def reset_sensors(rows: Indices, keys: Rows[Key], sensors: Rows[SensorState]) -> None:
    for row in rows:
        open_stream(sensors[row].stream, keys[row], SENSOR_STREAM)
        sensors[row].frames = 0


@kernel
def sense(
    rows: Indices,
    truths: Rows[Truth],
    scenarios: Rows[Scenario],
    counters: Rows[Counters],
    histories: Rows[History],
    models: Rows[CameraModel],
    sensors: Rows[SensorState],
    all_sensed: Rows[Sensed],
) -> None:
    """Fill each `Sensed` with a sighting for every frame that has arrived since the last step."""
    model = models[0]
    for row in rows:
        sensed = all_sensed[row]
        sensor = sensors[row]
        stroke = scenarios[row].stroke
        sensed.time = truths[row].time
        sensed.count = 0
        while sensor.frames * model.frame_period + model.latency < sensed.time + 1e-9:
            if sensor.frames == 0 and stroke.markers_visible:  # the first frame shows the player's stroke
                noisy_normal = load_vec(stroke.normal) + model.racket_normal_std * sample_normal_vec(sensor.stream)
                sensed.stroke_seen = True
                store_vec(sensed.stroke_normal, unit(noisy_normal))
            sighting = sensed.sightings[sensed.count]
            sighting.stamp = sensor.frames * model.frame_period
            prefetch_past(sighting.stamp, counters[row], histories[row])
            store_vec(sighting.position, model.position_std * sample_normal_vec(sensor.stream))
            sensed.count += 1
            sensor.frames += 1
    add_past_positions(rows, scenarios, counters, histories, all_sensed)  # so far they hold only the noise
