"""What every rig says of a camera. The defaults are a Logitech C920's."""

from typing import Annotated

from pydantic import Field

from asobi.core.options import Keywords
from asobi.perception.camera.lens import C920, Lens

Pixels = Annotated[float, Field(gt=0, le=10_000)]


class Optics(Keywords):
    source: str = ""
    """OpenCV's number for the camera, or its device's path."""
    width: Annotated[int, Field(ge=160, le=4096)] = C920.width
    height: Annotated[int, Field(ge=120, le=4096)] = C920.height
    focal_length: tuple[Pixels, Pixels] = (round(C920.fx, 1), round(C920.fy, 1))
    """pixels, across and down"""
    centre: tuple[Pixels, Pixels] = (C920.cx, C920.cy)
    """pixels"""
    distortion: tuple[float, float, float, float, float] = (0.0, 0.0, 0.0, 0.0, 0.0)
    """OpenCV's k1, k2, p1, p2, k3"""
    latency: Annotated[float, Field(ge=0, le=0.2)] = 0.05
    """s from an exposure until its frame arrives"""

    @property
    def lens(self) -> Lens:
        return Lens(self.width, self.height, *self.focal_length, *self.centre, self.distortion)
