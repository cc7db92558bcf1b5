"""What a recording of the ping-pong robot holds, and its replay. It has sightings: the frames are 3 GB a second."""

from collections.abc import Iterator
from math import hypot
from statistics import fmean
from typing import Any

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.envs.pingpong.state import Sensed
from asobi.envs.pingpong.task import ReturnTask
from asobi.hardware.recording import ros_messages as ros
from asobi.hardware.recording.file import TYPES, Recording, declare_message
from asobi.hardware.recording.recorder import STEP, RobotRecorder
from asobi.hardware.recording.replay import Replayer, command_pairs
from asobi.hardware.robots.pingpong.robot import PingPongRobot
from asobi.hardware.robots.pingpong.trajectory import axes
from asobi.physics.table_tennis.racket import Racket

STEP_TYPE = "asobi_msgs/msg/PingPongStep"
FIELDS = ("x", "y", "z", "vx", "vy", "vz", "yaw", "pitch")
declare_message(
    STEP_TYPE,
    "uint32 number, float64 time, float64[] sightings, bool stroke_seen, float64[3] stroke_normal, "
    "float64[4] target, float64[8] racket, bool answered, float64[8] command",
)

RecordedStep = tuple[float, Rows[Sensed], tuple[Any, ...]]
"""The time on the clock, what was sensed, and the racket as it was commanded."""


def _flat(racket: Any) -> Any:
    return np.hstack(racket) if racket else np.zeros(len(FIELDS))


def _nested(values: Any) -> tuple[Any, ...]:
    return tuple(values[:3]), tuple(values[3:6]), *values[6:]


class PingPongRecorder(RobotRecorder[ReturnTask, PingPongRobot, RecordedStep, tuple[Any, ...], Racket]):
    topics = {"/ball": "geometry_msgs/msg/PoseArray", "/joint_states": "sensor_msgs/msg/JointState"}  # noqa: RUF012
    step_type = STEP_TYPE
    omitted_options = ("balls",)

    def write(
        self, key: tuple[int, int], number: int, raw: RecordedStep, command: tuple[Any, ...] | None, detections: Racket
    ) -> None:
        if command or not number:  # the last step is written only after the next ball's target has been drawn
            self._target = self._task.scenarios["target"].item(0)
        (now, sensed, racket) = raw
        target = self._target
        time, count, _, seen, normal = sensed.item(0)
        sightings = np.array([(stamp, *place) for stamp, place in sensed["sightings"][0, :count].tolist()]).ravel()
        view = sightings, seen, np.array(normal), np.array(target), _flat(racket)
        step = TYPES.types[STEP_TYPE](number, time, *view, command is not None, _flat(command))
        stamp = self._writer.nanoseconds(now)
        measured = dict(zip(FIELDS[:3] + FIELDS[6:], axes(detections), strict=True))
        ball = ros.table_points(stamp, sightings.reshape(-1, 4)[:, 1:])
        self._write_step(now, {"/ball": ball, "/joint_states": ros.axis_positions(stamp, measured), STEP: step})


class PingPongReplayer(Replayer[ReturnTask, list[list[float]]]):
    def _read_steps(self, recording: Recording) -> Iterator[tuple[list[list[float]], Any]]:
        for topic, data in recording:
            if topic == STEP:
                step: Any = TYPES.deserialize_cdr(data, STEP_TYPE)
                yield step.sightings.reshape(-1, 4).tolist(), step

    def _begin_episode(self, step: Any) -> None:
        self._task.reset(self._rows, Key.zeros(1))
        self._sensed = Sensed.zeros(1)

    def _observe(self, sensor_data: list[list[float]], step: Any) -> dict[str, Any]:
        sensed: Any = self._sensed[0]
        sensed["time"] = step.time
        sensed["count"] = len(sensor_data)
        sensed["stroke_seen"] = step.stroke_seen
        sensed["stroke_normal"] = tuple(step.stroke_normal)
        self._task.commands[0] = _nested(step.racket)
        sensed["sightings"][: len(sensor_data)] = [(stamp, tuple(place)) for stamp, *place in sensor_data]
        self._task.scenarios["target"][0] = tuple(step.target)
        self._task.observe(self._rows, self._sensed)
        return {
            "sightings": [dict(zip("txyz", one, strict=True)) for one in sensor_data],
            "stroke_seen": step.stroke_seen,
        }

    def _recorded_command(self, step: Any) -> tuple[Any, ...]:
        return _nested(step.command)

    def _command_json(self, command: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(FIELDS, _flat(command).tolist(), strict=True))

    def summary(self, steps: list[dict[str, Any]]) -> dict[str, str]:
        row = {"sightings": f"{sum(len(step['sightings']) for step in steps)}"}
        if pairs := command_pairs(steps):
            for heading, names, unit in (("velocity", FIELDS[3:6], "m/s"), ("tilt", FIELDS[6:], "rad")):
                gaps = (hypot(*(ours[name] - theirs[name] for name in names)) for ours, theirs in pairs)
                row[f"{heading} differs by"] = f"{fmean(gaps):.3f} {unit}"
        return row
