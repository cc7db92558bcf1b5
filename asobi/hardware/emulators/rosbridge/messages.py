"""How each version of ROS spells its messages, and what a bridge makes of them."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import cbor2
import numpy as np

from asobi.hardware.emulators.wire import Trouble, damaged

Json = dict[str, Any]
Encoding = Literal["json", "cbor"]

ROS_EPOCH = 1_700_000_000  # s on ROS's clock when ours reads 0
_NANOSECONDS = 10**9
_FLOAT32_ARRAYS = ("ranges", "intensities")
_FLOAT32_TAG = 85  # little-endian, as in rosbridge's cbor_conversion.py
_VECTOR = {"x": 0.0, "y": 0.0, "z": 0.0}
TWIST = {"linear": _VECTOR, "angular": _VECTOR}


@dataclass(frozen=True)
class Dialect:
    version: int

    def kind(self, package: str, name: str) -> str:
        return f"{package}/msg/{name}" if self.version == 2 else f"{package}/{name}"

    def header(self, moment: float, frame: str, count: int) -> Json:
        seconds, nanoseconds = divmod(ROS_EPOCH * _NANOSECONDS + round(moment * _NANOSECONDS), _NANOSECONDS)
        if self.version == 2:
            return {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}
        return {"seq": count, "stamp": {"secs": seconds, "nsecs": nanoseconds}, "frame_id": frame}


def filled(given: Any, defaults: Any) -> Any:
    """`given`, with defaults for its missing fields. An unknown field, or one of another type, raises `ValueError`."""
    if type(given) is not type(defaults) and (type(given), type(defaults)) != (int, float):
        raise ValueError(given)
    if not isinstance(defaults, dict):
        return type(defaults)(given)
    if given.keys() - defaults.keys():
        raise ValueError(given)
    return {name: filled(given.get(name, default), default) for name, default in defaults.items()}


def encoded(topic: str, message: Json, trouble: Trouble | None, count: int, encoding: Encoding) -> bytes:
    """What a subscriber gets. A flipped bit may leave it well formed, so corruption takes three forms in turn."""
    if trouble == "corrupt" and count % 3:
        content = {name: value for name, value in message.items() if name != "header"}
        message = {name: value for name, value in message.items() if name == "header"}
        if count % 3 == 2:
            message |= _nulled(content)
    if encoding == "cbor":
        data = cbor2.dumps({"op": "publish", "topic": topic, "msg": _packed(message)})
    else:
        text = json.dumps({"op": "publish", "topic": topic, "msg": message})
        data = text.replace("-Infinity", "null").replace("Infinity", "null").replace("NaN", "null").encode()
    if trouble == "corrupt":
        return data if count % 3 else data[:1] + b"\xff" + data[2:]  # a byte that neither encoding allows there
    return damaged(data, trouble)


def _packed(fields: Json) -> Json:
    """With its arrays of float32 as tagged bytes, which keep infinities and NaN."""
    arrays = (name for name in _FLOAT32_ARRAYS if isinstance(fields.get(name), list))
    return fields | {name: cbor2.CBORTag(_FLOAT32_TAG, np.array(fields[name], "<f4").tobytes()) for name in arrays}


def _nulled(fields: Json) -> Json:
    return {name: _nulled(value) if isinstance(value, dict) else None for name, value in fields.items()}
