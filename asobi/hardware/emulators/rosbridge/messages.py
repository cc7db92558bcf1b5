"""The messages of ROS 1 and ROS 2, and how a bridge checks and encodes them."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import cbor2
import numpy as np

from asobi.hardware.emulators.wire import Trouble, damaged

Json = dict[str, Any]
Encoding = Literal["json", "cbor"]

ROS_EPOCH = 1_700_000_000  # s on ROS's clock when ours reads 0
_NANOSECONDS_PER_SECOND = 10**9
_FLOAT32_ARRAY_FIELDS = ("ranges", "intensities")
_FLOAT32_ARRAY_TAG = 85  # little-endian, as in rosbridge's cbor_conversion.py
_ZERO_VECTOR = {"x": 0.0, "y": 0.0, "z": 0.0}
ZERO_TWIST = {"linear": _ZERO_VECTOR, "angular": _ZERO_VECTOR}

# A flipped bit may leave a message well formed, so corrupt messages take these three forms in turn.
_CORRUPTIONS = ("invalid byte", "only the header", "null fields")


@dataclass(frozen=True)
class MessageFormat:
    """The parts of a message that differ between ROS 1 and ROS 2."""

    version: int

    def type_name(self, package: str, name: str) -> str:
        return f"{package}/msg/{name}" if self.version == 2 else f"{package}/{name}"

    def header(self, time: float, frame_id: str, sequence: int) -> Json:
        """Return a std_msgs/Header. `time` is in seconds on our clock."""
        total = ROS_EPOCH * _NANOSECONDS_PER_SECOND + round(time * _NANOSECONDS_PER_SECOND)
        seconds, nanoseconds = divmod(total, _NANOSECONDS_PER_SECOND)
        if self.version == 2:
            return {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame_id}
        return {"seq": sequence, "stamp": {"secs": seconds, "nsecs": nanoseconds}, "frame_id": frame_id}


def with_defaults(given: Any, defaults: Any) -> Any:
    """Fill in the missing fields of a JSON value. An unknown field, or one of the wrong type, raises `ValueError`."""
    if type(given) is not type(defaults) and (type(given), type(defaults)) != (int, float):
        raise ValueError(given)
    if not isinstance(defaults, dict):
        return type(defaults)(given)
    if given.keys() - defaults.keys():
        raise ValueError(given)
    return {name: with_defaults(given.get(name, default), default) for name, default in defaults.items()}


def encode_message(topic: str, message: Json, trouble: Trouble | None, sequence: int, encoding: Encoding) -> bytes:
    """Return the bytes that a subscriber receives, damaged as `trouble` says."""
    if trouble != "corrupt":
        return damaged(_serialise(topic, message, encoding), trouble)
    corruption = _CORRUPTIONS[sequence % len(_CORRUPTIONS)]
    if corruption == "invalid byte":
        data = _serialise(topic, message, encoding)
        return data[:1] + b"\xff" + data[2:]  # neither encoding allows that byte there
    corrupt = {name: value for name, value in message.items() if name == "header"}
    if corruption == "null fields":
        corrupt |= _with_null_values({name: value for name, value in message.items() if name != "header"})
    return _serialise(topic, corrupt, encoding)


def _serialise(topic: str, message: Json, encoding: Encoding) -> bytes:
    if encoding == "cbor":
        return cbor2.dumps({"op": "publish", "topic": topic, "msg": _with_packed_arrays(message)})
    text = json.dumps({"op": "publish", "topic": topic, "msg": message})
    return text.replace("-Infinity", "null").replace("Infinity", "null").replace("NaN", "null").encode()


def _with_packed_arrays(fields: Json) -> Json:
    """Replace the arrays of float32 by tagged bytes, which keep infinities and NaN."""
    packed = dict(fields)
    for name in _FLOAT32_ARRAY_FIELDS:
        if isinstance(fields.get(name), list):
            packed[name] = cbor2.CBORTag(_FLOAT32_ARRAY_TAG, np.array(fields[name], "<f4").tobytes())
    return packed


def _with_null_values(fields: Json) -> Json:
    return {name: _with_null_values(value) if isinstance(value, dict) else None for name, value in fields.items()}
