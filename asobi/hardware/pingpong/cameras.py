"""The calibrations of the cameras, in which somebody shows them a board. The racket is not connected."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

import cv2
import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.camera import Camera
from asobi.hardware.lenses import Pattern, calibrate_lens, lens_settings, show_it
from asobi.hardware.operators import Operator
from asobi.hardware.pingpong.survey import CORNERS, Sightings, fit_offset, fit_place, lay_it
from asobi.hardware.workbench import Calibration
from asobi.perception.camera.boards import Corners, find_charuco
from asobi.rigs.pingpong import PingPongRig

CHARUCO = Pattern("ChArUco board", 24, find_charuco)
WAVE_IT = "Hold the board up to left and right at once, and keep moving it up and down by 0.3 m, about once a second."

# All assumed.
WALK = 5.0  # s from the key until the board must be moving
WAVING, GLANCE = 4.0, 0.08  # s in all, and between the frames that are kept
STILLS = 4  # frames that are averaged, against noise


class Sitting(NamedTuple):
    rig: PingPongRig
    cameras: Mapping[str, Camera]
    clock: Clock
    operator: Operator


def find_lens(sitting: Sitting) -> Calibration:
    _, cameras, clock, operator = sitting
    ((name, camera),) = cameras.items()
    operator.confirm(show_it(CHARUCO, name))
    lens, error = calibrate_lens(CHARUCO, lambda: camera.read().image, clock, operator)
    return {"rms_pixels": round(error, 3)}, {name: lens_settings(lens)}


def find_places(sitting: Sitting) -> Calibration:
    rig, cameras, clock, operator = sitting
    views: dict[str, dict[str, Corners]] = {name: {} for name in cameras}
    for corner in CORNERS:
        operator.confirm(lay_it(corner))
        clock.sleep(max(getattr(rig, name).latency for name in cameras))
        stills = _film(sitting, STILLS * GLANCE)
        for name, frames in stills.items():
            if found := find_charuco(np.mean([grey for _, grey in frames], axis=0).round().astype(np.uint8)):
                views[name][corner] = found
        operator.announce(f"Seen by {', '.join(name for name in cameras if corner in views[name]) or 'no camera'}.")
    errors, places = zip(
        *(fit_place(name, getattr(rig, name), rig.board, views[name]) for name in cameras), strict=True
    )
    return reduce(or_, errors), reduce(or_, places)


def find_offset(sitting: Sitting) -> Calibration:
    sitting.operator.confirm(f"{WAVE_IT} You have {WALK:g} s to get there.")
    sitting.clock.sleep(WALK)
    films = _film(sitting, WAVING)
    sitting.operator.announce("You can stop.")
    seen: dict[str, Sightings] = {
        name: [(stamp, found) for stamp, grey in frames if (found := find_charuco(grey))]
        for name, frames in films.items()
    }
    return fit_offset(sitting.rig, **seen)


def _film(sitting: Sitting, seconds: float) -> dict[str, list[tuple[float, cv2.typing.MatLike]]]:
    """Each camera's stamps and grey pictures. They are searched later, which would otherwise delay the stamps."""
    films: dict[str, dict[float, cv2.typing.MatLike]] = {name: {} for name in sitting.cameras}
    for _ in range(round(seconds / GLANCE)):
        sitting.clock.sleep(GLANCE)
        for name, camera in sitting.cameras.items():
            frame = camera.read()
            films[name][frame.time] = cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY)
    return {name: list(frames.items()) for name, frames in films.items()}
