"""Sensor data in, estimates out. Nothing here knows a simulator or a device. Each name loads on first use."""

from typing import TYPE_CHECKING

from asobi.core.imports import lazy_names as _lazy_names

if TYPE_CHECKING:
    from asobi.perception.ball import find_ball
    from asobi.perception.flight import predict_flight
    from asobi.perception.following import PeopleTracker, Person
    from asobi.perception.people import find_people
    from asobi.perception.pulse import estimate_pulse
    from asobi.perception.scan import Scan, clean_ranges

__all__ = [
    "PeopleTracker",
    "Person",
    "Scan",
    "clean_ranges",
    "estimate_pulse",
    "find_ball",
    "find_people",
    "predict_flight",
]

_LAZY = {
    "PeopleTracker": "asobi.perception.following",
    "Person": "asobi.perception.following",
    "Scan": "asobi.perception.scan",
    "clean_ranges": "asobi.perception.scan",
    "estimate_pulse": "asobi.perception.pulse",
    "find_ball": "asobi.perception.ball",
    "find_people": "asobi.perception.people",
    "predict_flight": "asobi.perception.flight",
}
__getattr__ = _lazy_names(__name__, _LAZY)
