"""What a recording of the ping-pong robot holds, and its replay.

A recording holds the ball's sightings and no frames, since those would take 3 GB a second.
"""

from collections.abc import Iterator, Mapping
from math import hypot
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.envs.pingpong.state import Sensed
from asobi.envs.pingpong.task import ReturnTask
from asobi.hardware.recording import ros_messages as ros
from asobi.hardware.recording.file import TYPES, Recording, declare_message
from asobi.hardware.recording.recorder import STEP, RobotRecorder
from asobi.hardware.recording.replay import Json, Replayer, command_pairs
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.robots.pingpong.trajectory import axis_positions
from asobi.physics.table_tennis.racket import Racket

BALL = "/ball"
JOINT_STATES = "/joint_states"
STEP_TYPE = "asobi_msgs/msg/PingPongStep"
declare_message(
    STEP_TYPE,
    "uint32 number, float64 time, float64[] sightings, bool stroke_seen, float64[3] stroke_normal, "
    "float64[4] target, float64[8] racket, bool answered, float64[8] command",
)

POSITION_FIELDS = ("x", "y", "z")
VELOCITY_FIELDS = ("vx", "vy", "vz")
TILT_FIELDS = ("yaw", "pitch")
RACKET_FIELDS = POSITION_FIELDS + VELOCITY_FIELDS + TILT_FIELDS
"""The eight numbers of a step's `racket` and `command`."""

RacketTuple = tuple[Any, ...]
"""A `StoredRacket` as `Rows.item` gives it: the position, the velocity, the yaw and the pitch."""
RawData = tuple[float, Rows[Sensed], RacketTuple]
"""The time on the clock, what was sensed, and the racket as it was commanded."""
Sightings = list[list[float]]
"""The time in seconds, and the x, y and z in metres, of each of a step's sightings."""


class PingPongRecorder(RobotRecorder[ReturnTask, PingPongRobot, RawData, RacketTuple, Racket]):
    """The `detections` of a step are the racket's feedback."""

    topics: ClassVar[Mapping[str, str]] = {
        BALL: "geometry_msgs/msg/PoseArray",
        JOINT_STATES: "sensor_msgs/msg/JointState",
    }
    step_type = STEP_TYPE
    omitted_options = ("balls",)

    def write(
        self, key: tuple[int, int], number: int, raw: RawData, command: RacketTuple | None, detections: Racket
    ) -> None:
        if command or number == 0:  # the last step is written only after the next ball's target has been sampled
            self._target = self._task.scenarios["target"].item(0)
        now, sensed, racket = raw
        time, count, _, stroke_seen, stroke_normal = sensed.item(0)
        rows = [(stamp, *position) for stamp, position in sensed["sightings"][0, :count].tolist()]
        sightings = np.array(rows).reshape(-1, 4)
        step = TYPES.types[STEP_TYPE](
            number=number,
            time=time,
            sightings=sightings.ravel(),
            stroke_seen=stroke_seen,
            stroke_normal=np.array(stroke_normal),
            target=np.array(self._target),
            racket=_flatten(racket),
            answered=command is not None,
            command=_flatten(command),
        )
        stamp = self._writer.nanoseconds(now)
        measured = dict(zip(POSITION_FIELDS + TILT_FIELDS, axis_positions(detections), strict=True))
        ball = ros.table_points(stamp, sightings[:, 1:])
        self._write_step(now, {BALL: ball, JOINT_STATES: ros.axis_positions(stamp, measured), STEP: step})


class PingPongReplayer(Replayer[ReturnTask, Sightings]):
    def _read_steps(self, recording: Recording) -> Iterator[tuple[Sightings, Any]]:
        for topic, data in recording:
            if topic == STEP:
                step: Any = TYPES.deserialize_cdr(data, STEP_TYPE)
                yield step.sightings.reshape(-1, 4).tolist(), step

    def _begin_episode(self, step: Any) -> None:
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed = Sensed.zeros(1)

    def _observe(self, sensor_data: Sightings, step: Any) -> Json:
        sensed = self._sensed[0]
        sensed["time"] = step.time
        sensed["count"] = len(sensor_data)
        sensed["sightings"][: len(sensor_data)] = [(stamp, tuple(position)) for stamp, *position in sensor_data]
        sensed["stroke_seen"] = step.stroke_seen
        sensed["stroke_normal"] = tuple(step.stroke_normal)
        self._task.commands[0] = _unflatten(step.racket)
        self._task.scenarios["target"][0] = tuple(step.target)
        self._task.observe(self._rows, self._sensed)
        sightings = [{"t": stamp, "x": x, "y": y, "z": z} for stamp, x, y, z in sensor_data]
        return {"sightings": sightings, "stroke_seen": step.stroke_seen}

    def _recorded_command(self, step: Any) -> RacketTuple:
        return _unflatten(step.command)

    def _command_json(self, command: RacketTuple) -> Json:
        return dict(zip(RACKET_FIELDS, _flatten(command).tolist(), strict=True))

    def summary(self, steps: list[Json]) -> dict[str, str]:
        row = {"sightings": str(sum(len(step["sightings"]) for step in steps))}
        if pairs := command_pairs(steps):
            row["velocity differs by"] = f"{_mean_distance(pairs, VELOCITY_FIELDS):.3f} m/s"
            row["tilt differs by"] = f"{_mean_distance(pairs, TILT_FIELDS):.3f} rad"
        return row


def _mean_distance(pairs: list[tuple[Json, Json]], fields: tuple[str, ...]) -> float:
    """The mean Euclidean distance between the two commands of each pair, in some of their fields."""
    distances = []
    for replayed, recorded in pairs:
        distances.append(hypot(*(replayed[name] - recorded[name] for name in fields)))
    return fmean(distances)


def _flatten(racket: RacketTuple | None) -> NDArray[np.float64]:
    """The racket's `RACKET_FIELDS`, which are zero if there is none."""
    return np.hstack(racket) if racket else np.zeros(len(RACKET_FIELDS))


def _unflatten(values: NDArray[np.float64]) -> RacketTuple:
    x, y, z, vx, vy, vz, yaw, pitch = values
    return (x, y, z), (vx, vy, vz), yaw, pitch
