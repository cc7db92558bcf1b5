"""A 2D lidar that publishes `LaserScan`."""

import math

import numpy as np

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros.bridge import Bridge, Json
from asobi.hardware.devices.ros.feed import MISMATCH, BadReport, Feed, number
from asobi.perception.scan import Scan, clean_ranges
from asobi.rigs.parts import Lidar, Ros

SHORTFALL = 0.02  # of a scan's angles that may have no range; drivers disagree on whether `angle_max` has one


class RosLidar:
    def __init__(self, rig: Lidar, ros: Ros, clock: Clock) -> None:
        self._period = 1 / rig.rate
        self._scan: Scan | None = None
        bridge = self._bridge = Bridge("lidar", rig.port, ros, clock)
        with bridge.starting():
            self._feed = Feed(bridge, rig.topic, "sensor_msgs/LaserScan", rig.rate, self._take)
            rate = self._feed.start()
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

    def read(self) -> Scan:
        with self._bridge.current():
            self._feed.check()
            assert self._scan
            return self._scan

    def close(self) -> None:
        self._bridge.close()

    def _take(self, message: Json) -> None:
        first, step = number(message, "angle_min"), number(message, "angle_increment")
        with np.errstate(over="ignore"):
            raw = np.array(message["ranges"], np.float32)  # the bridge writes inf and NaN as null, which becomes NaN
        beams = (number(message, "angle_max") - first) / step + 1
        if raw.ndim != 1 or len(raw) < 2 or abs(len(raw) - beams) > SHORTFALL * beams:
            raise BadReport(f"had {raw.size} ranges for {beams:.0f} angles")
        nearest, farthest = number(message, "range_min"), number(message, "range_max")
        if farthest <= nearest:
            raise BadReport("had a range_max that is not above its range_min")
        ranges = clean_ranges(raw, nearest, farthest)
        if self._scan and np.isfinite(ranges).any() and ranges.tobytes() == self._scan.ranges.tobytes():
            raise BadReport("was frozen: every range was the same as before")
        interval = number(message, "time_increment")
        if not 0 < interval * len(ranges) < MISMATCH * self._period:  # left out or wrong: take one turn a scan
            interval = abs(step) / math.tau * self._period
        sweep = interval * (len(ranges) - 1)
        self._scan = Scan(self._feed.accept(message, sweep) - sweep / 2, first, step, ranges, interval)
