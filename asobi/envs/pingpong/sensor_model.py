"""The fast world's model of the cameras: the true position with noise, late."""

from typing import Any

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, open_stream
from asobi.core.records import Indices, Record, Rows
from asobi.envs.pingpong.ball_simulation import Log, ball_at
from asobi.envs.pingpong.state import SENSOR_STREAM, Scenario, Sensed, Truth
from asobi.physics.vectors import load, normal_vec, store, unit


class Cameras(Record):
    period: float  # s
    latency: float  # s
    error: float  # m
    face_error: float  # rad


class Eye(Record):
    stream: Stream
    frames: int  # that have arrived


@kernel
def open_eyes(rows: Indices, keys: Rows[Key], eyes: Rows[Eye]) -> None:
    for row in rows:
        open_stream(eyes[row].stream, keys[row], SENSOR_STREAM)
        eyes[row].frames = 0


@kernel
def look(
    truths: Rows[Truth],
    scenarios: Rows[Scenario],
    logs: Rows[Log],
    trails: Any,
    all_cameras: Rows[Cameras],
    eyes: Rows[Eye],
    senses: Rows[Sensed],
) -> None:
    cameras = all_cameras[0]
    for row in range(len(senses)):
        sensed = senses[row]
        eye = eyes[row]
        stroke = scenarios[row].stroke
        sensed.time = truths[row].time
        sensed.count = 0
        while eye.frames * cameras.period + cameras.latency < sensed.time + 1e-9:
            if not eye.frames and stroke.marked:
                sensed.stroke_seen = True
                store(sensed.stroke_normal, unit(load(stroke.normal) + cameras.face_error * normal_vec(eye.stream)))
            sighting = sensed.sightings[sensed.count]
            sighting.stamp = eye.frames * cameras.period
            sensed.count = sensed.count + 1
            eye.frames = eye.frames + 1
            place = ball_at(sighting.stamp, scenarios[row], logs[row], trails[row])
            store(sighting.position, place + cameras.error * normal_vec(eye.stream))
