"""Sensor data in, estimates out. Nothing here knows a simulator or a device. Each name loads on first use."""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asobi.perception.following import PeopleTracker, Person
    from asobi.perception.people import find_people
    from asobi.perception.scan import Scan, clean_ranges

__all__ = ["PeopleTracker", "Person", "Scan", "clean_ranges", "find_people"]

_LAZY = {
    "PeopleTracker": "asobi.perception.following",
    "Person": "asobi.perception.following",
    "Scan": "asobi.perception.scan",
    "clean_ranges": "asobi.perception.scan",
    "find_people": "asobi.perception.people",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'asobi.perception' has no attribute {name!r}")
    return _resolve_name(f"{_LAZY[name]}:{name}")
