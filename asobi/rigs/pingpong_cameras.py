"""Ping-pong's cameras, and what they look for. Sizes and rates are the paper's; lenses and places are ours."""

from itertools import combinations
from math import cos, dist, sin, tau
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from asobi.core.options import Keywords
from asobi.perception.camera.lens import Eye, Pose
from asobi.rigs.optics import Optics
from asobi.rigs.parts import Angle, Distance


class FixedCamera(Optics):
    """A camera that does not move. `asobi rig calibrate` finds its lens and its place."""

    rate: Annotated[float, Field(ge=25, le=400)] = 220
    """frames a second"""
    position: tuple[Distance, Distance, Distance] = (0.0, 0.0, 0.0)
    """m, in the table's frame"""
    turned: tuple[Angle, Angle, Angle] = (0, 0, 0)
    """degrees of roll, pitch and yaw, as in a URDF, from looking along the table's x with its z up"""

    @property
    def pose(self) -> Pose:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", self.turned, degrees=True).as_matrix(), self.position
        return pose

    @property
    def eye(self) -> Eye:
        return Eye(self.lens, self.pose, self.rate)


class Tracking(Keywords):
    """The ball, as `left` and `right` see it."""

    colour: Literal["orange", "white"] = "orange"
    error: Annotated[float, Field(ge=0.0005, le=0.03)] = 0.004
    """m, one standard deviation of a position on each axis. The filter relies on it."""


class Board(Keywords):
    """The ChArUco board that 'asobi rig board' draws, as it was printed, trimmed and mounted."""

    square: Annotated[float, Field(ge=0.03, le=0.2)] = 0.11
    """m. Measure across all seven: an error of 1 % here is 1 % of every distance."""
    thickness: Annotated[float, Field(ge=0, le=0.05)] = 0.005
    """m"""


OnFace = Annotated[float, Field(ge=-0.15, le=0.15)]
_RING = tuple((round(0.05 * cos(turn * tau / 8), 4), round(0.05 * sin(turn * tau / 8), 4)) for turn in range(8))


class Markers(Keywords):
    """Nine round stickers on one face of the player's racket, as `player` sees them."""

    colour: Literal["green", "magenta"] = "green"
    diameter: Annotated[float, Field(ge=0.005, le=0.03)] = 0.016
    """m"""
    layout: Annotated[tuple[tuple[OnFace, OnFace], ...], Field(min_length=9, max_length=9)] = ((0.0, 0.0), *_RING)
    """m from the middle of the face to each one's centre, to the right and up as one looks at it"""

    @model_validator(mode="after")
    def _are_apart(self) -> Self:
        if min(dist(*pair) for pair in combinations(self.layout, 2)) < 2 * self.diameter:
            raise ValueError(f"their centres must be at least two diameters apart, which is {2 * self.diameter:g} m")
        if np.linalg.eigvalsh(np.cov(np.transpose(self.layout)))[0] < self.diameter**2:
            raise ValueError("they lie too nearly in a line to show a tilt")
        return self


_PAPERS: dict[str, Any] = {"width": 1440, "height": 1080, "centre": (719.5, 539.5), "latency": 0.02}
_WIDE: dict[str, Any] = {**_PAPERS, "distortion": (-0.12, 0.03, 0, 0, 0)}
# The longest lenses, and nearest places, from which both see all of the racket's reach, the table and the player.
LEFT = FixedCamera(**_WIDE, focal_length=(1100, 1100), position=(-0.6, -3.2, 1.5), turned=(0, 28, 72))
RIGHT = FixedCamera(**_WIDE, focal_length=(1100, 1100), position=(0.6, -3.2, 1.5), turned=(0, 28, 108))
PLAYER = FixedCamera(**_WIDE, focal_length=(1300, 1300), position=(0, -0.55, 1.25), turned=(0, 27, 90))
