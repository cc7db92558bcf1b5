"""A ping-pong rig whose frames are quick to render."""

from typing import Any

from asobi.core.options import merged
from asobi.rigs.pingpong import PingPongRig


def low_resolution_rig(rate: float = 220, shrink: int = 2, **changes: Any) -> dict[str, Any]:
    """Return the default rig's settings, with frames `shrink` times smaller at `rate` frames a second."""
    rig = PingPongRig().model_dump()
    for camera in (rig["left"], rig["right"], rig["player"]):
        camera |= {name: camera[name] // shrink for name in ("width", "height")} | {"rate": rate}
        camera["focal_length"] = [length / shrink for length in camera["focal_length"]]
        camera["centre"] = [(camera[name] - 1) / 2 for name in ("width", "height")]
    return merged(rig, changes)
