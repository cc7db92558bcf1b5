"""TODO"""

from typing import Any

from asobi.core.options import merged
from asobi.rigs.pingpong import PingPongRig


def coarse(rate: float = 220, shrink: int = 2, **changes: Any) -> dict[str, Any]:
    """The default rig with smaller frames, which are quicker to draw."""
    rig = PingPongRig().model_dump()
    for camera in (rig["left"], rig["right"], rig["player"]):
        camera |= {name: camera[name] // shrink for name in ("width", "height")} | {"rate": rate}
        camera["focal_length"] = [length / shrink for length in camera["focal_length"]]
        camera["centre"] = [(camera[name] - 1) / 2 for name in ("width", "height")]
    return merged(rig, changes)
