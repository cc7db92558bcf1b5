"""A 2D lidar that publishes `LaserScan`.

Finds whether a lidar that sees all round lists its beams in the order in which it measured them.

`LaserScan` says that it must. But Slamtec's lidars turn clockwise, and sllidar_node lists their beams backwards under a
positive `time_increment`. Nothing in a message shows that, and de-skewing in the wrong order doubles the error.

The ranges do show it. The lidar never stops turning, so the beams that it measures first follow straight on from the
last of the sweep before, in direction and in time, and see the same thing. Those at the other end of the list come a
whole sweep later, and see something else if the robot has turned.
"""

import math
from typing import Any

import numpy as np
from cbor2 import CBORTag

from asobi.core.records import Floats
from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.hardware.devices.ros.topic import MISMATCH, BadReport, Feed, number
from asobi.perception.lidar.scan import Scan, clean_ranges
from asobi.rigs.parts import Lidar, Ros

# All assumed.
_END_BEAMS = 3  # at each end of a scan, which must all have changed, so that a lost beam counts for nothing
_NOISE = 0.02  # m by which two ranges of the same thing are taken to differ, at least
_CONTRAST = 3.0  # times as much as one end has changed, by which the other must have
_FAR = 100.0  # m, which stands for nothing in range
_ENOUGH_VOTES = 3
_MOST_VOTES = 8  # that are remembered, so that a wrong belief is soon put right


class BeamOrder:
    def __init__(self) -> None:
        self._votes = 0

    @property
    def sign(self) -> int:
        """1 if the first beam is measured first, -1 if the last one is, and 0 until the scans have shown which."""
        return int(np.sign(self._votes)) if abs(self._votes) >= _ENOUGH_VOTES else 0

    def observe(self, before: Floats, after: Floats) -> None:
        """Take the ranges of two sweeps in a row."""
        # A beam is compared with both sides of the seam, or an edge that crept across it would pass for evidence.
        gaps = np.abs(_ends(after)[:, None] - _ends(before))
        first, last = gaps.reshape(2, -1).min(axis=1).clip(min=_NOISE)  # NaN, and so no vote, if a beam has no reading
        vote = int(last > _CONTRAST * first) - int(first > _CONTRAST * last)
        self._votes = min(max(self._votes + vote, -_MOST_VOTES), _MOST_VOTES)


def _ends(ranges: Floats) -> Floats:
    return np.concatenate([ranges[:_END_BEAMS], ranges[-_END_BEAMS:]]).clip(0, _FAR)


SHORTFALL = 0.02  # of a scan's angles that may have no range; drivers disagree on whether `angle_max` has one
FLOAT32_ARRAY = 85  # the CBOR tag under which rosbridge packs them, little-endian


class RosLidar:
    def __init__(self, rig: Lidar, ros: Ros, clock: Clock) -> None:
        self._period = 1 / rig.rate
        # Until the scans show the order of the beams, the message is believed, unless its node is known to be unsound.
        self._believes_order = rig.trust_no_echo
        self._scan: Scan | None = None
        self._order: BeamOrder | None = None  # once a scan has gone all round
        self._in_json = False
        bridge = self._bridge = Bridge("lidar", rig.port, ros, clock)
        with bridge.starting():
            self._feed = Feed(bridge, rig.topic, "sensor_msgs/LaserScan", rig.rate, self._take)
            rate = self._feed.start(cbor=True)
            if not 1 / MISMATCH < rate / rig.rate < MISMATCH:
                raise Fault("lidar", f"{rig.topic} comes at {rate:.3g} Hz, but the rig's rate is {rig.rate:g}")
            scan = self.read()
            step = math.degrees(abs(scan.step))
            view = step * len(scan.ranges)
            if not 1 / MISMATCH < step / rig.resolution < MISMATCH:
                raise Fault(
                    "lidar", f"{rig.topic} has a beam every {step:.3g}°, but the rig's resolution is {rig.resolution:g}"
                )
            if view < (1 - SHORTFALL) * rig.field_of_view:
                raise Fault(
                    "lidar", f"{rig.topic} covers {view:.0f}°, but the rig's field_of_view is {rig.field_of_view:g}"
                )
        self.description = (
            f"ROS {ros.version} at {rig.port}: {rig.topic} at {rate:.0f} Hz, {len(scan.ranges)} beams over {view:.0f}°"
        )
        if self._in_json:
            self.description += "; the bridge sends only JSON, in which open space is the same as no reading"

    def read(self) -> Scan:
        with self._bridge.current():
            self._feed.check()
            assert self._scan
            return self._scan

    def close(self) -> None:
        self._bridge.close()

    def _take(self, message: Json) -> None:
        first = number(message, "angle_min")
        step = number(message, "angle_increment")
        raw = _unpacked(message["ranges"])
        self._in_json = not isinstance(message["ranges"], CBORTag)
        beams = (number(message, "angle_max") - first) / step + 1
        if raw.ndim != 1 or len(raw) < 2 or abs(len(raw) - beams) > SHORTFALL * beams:
            raise BadReport(f"had {raw.size} ranges for {beams:.0f} angles")
        nearest = number(message, "range_min")
        farthest = number(message, "range_max")
        if farthest <= nearest:
            raise BadReport("had a range_max that is not above its range_min")
        ranges = clean_ranges(raw, nearest, farthest)
        ranges[raw == -np.inf] = -np.inf
        if self._scan and np.isfinite(ranges).any() and ranges.tobytes() == self._scan.ranges.tobytes():
            raise BadReport("was frozen: every range was the same as before")
        interval = number(message, "time_increment")
        if not 0 < abs(interval) * len(ranges) < MISMATCH * self._period:  # left out or wrong: take one turn a scan
            interval = abs(step) / math.tau * self._period
        sweep = abs(interval) * (len(ranges) - 1)
        time = self._feed.accept(message, sweep) - sweep / 2
        if abs(step) * len(ranges) > (1 - SHORTFALL) * math.tau:
            self._order = self._order or BeamOrder()
            if self._scan and time - self._scan.time < 1.5 * self._period:  # none was lost in between
                self._order.observe(self._scan.ranges, ranges)
        if self._order and (self._order.sign or not self._believes_order):
            interval = self._order.sign * abs(interval)
        self._scan = Scan(time, first, step, ranges, interval)


def _unpacked(ranges: Any) -> Floats:
    """In JSON, infinities and NaN are all null, which becomes NaN."""
    if isinstance(ranges, CBORTag) and ranges.tag == FLOAT32_ARRAY:
        return np.frombuffer(ranges.value, "<f4")
    with np.errstate(over="ignore"):
        return np.array(ranges, np.float32)
