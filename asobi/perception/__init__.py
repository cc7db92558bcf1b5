"""Perception turns sensor data into estimates. It knows no simulator or device. Each name loads on first use."""

from typing import TYPE_CHECKING

from asobi.core.imports import lazy_names as _lazy_names

if TYPE_CHECKING:
    from asobi.perception.faces.pulse import estimate_pulse
    from asobi.perception.football.detector import find_ball
    from asobi.perception.lidar.multi_tracker import PeopleTracker, Person
    from asobi.perception.lidar.people import find_people
    from asobi.perception.lidar.scan import Scan, clean_ranges
    from asobi.perception.table_tennis.flight_prediction import predict_flight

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
    "PeopleTracker": "asobi.perception.lidar.multi_tracker",
    "Person": "asobi.perception.lidar.multi_tracker",
    "Scan": "asobi.perception.lidar.scan",
    "clean_ranges": "asobi.perception.lidar.scan",
    "estimate_pulse": "asobi.perception.faces.pulse",
    "find_ball": "asobi.perception.football.detector",
    "find_people": "asobi.perception.lidar.people",
    "predict_flight": "asobi.perception.table_tennis.flight_prediction",
}
__getattr__ = _lazy_names(__name__, _LAZY)
