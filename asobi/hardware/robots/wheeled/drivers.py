"""Connecting a wheeled robot's base and lidars, each through the driver that its section of the rig names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from asobi.core.errors import AsobiError, import_named, needs_extra
from asobi.hardware.clock import Clock
from asobi.hardware.devices.hokuyo import Hokuyo
from asobi.hardware.devices.interface import BaseDevice, Fault, LidarDevice
from asobi.hardware.devices.pioneer import Pioneer
from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import Lidar, Ros, WheeledBase


def import_driver(device: str, rig: WheeledBase | Lidar) -> Any:
    """Import the user's class that the rig names. Like our drivers, it takes its section of the rig and the clock."""
    try:
        return import_named("driver", rig.driver)
    except AsobiError as error:
        raise Fault(device, str(error)) from error


def connect_base(rig: WheeledBase, ros: Ros, clock: Clock) -> BaseDevice:
    """Connect a Pioneer, a base behind rosbridge, or a base with the user's own driver."""
    if rig.driver == "arcos":
        return Pioneer(rig, clock)
    if rig.driver == "ros":
        with needs_extra("ros"):
            from asobi.hardware.devices.ros import RosBase
        return RosBase(rig, ros, clock)
    base: BaseDevice = import_driver("base", rig)(rig, clock)
    return base


def connect_lidar(rig: Lidar, ros: Ros, clock: Clock) -> LidarDevice:
    """Connect a Hokuyo, a lidar behind rosbridge, or a lidar with the user's own driver."""
    if rig.driver == "scip":
        return Hokuyo(rig, clock)
    if rig.driver == "ros":
        with needs_extra("ros"):
            from asobi.hardware.devices.ros import RosLidar
        return RosLidar(rig, ros, clock)
    lidar: LidarDevice = import_driver("lidar", rig)(rig, clock)
    return lidar


class LowLidarDevice:
    """Wraps any lidar's driver, so that its faults name the low lidar."""

    def __init__(self, rig: Lidar, ros: Ros, clock: Clock) -> None:
        with _rename_faults():
            self._lidar = connect_lidar(rig, ros, clock)
        self.description = self._lidar.description

    def read(self) -> Scan:
        with _rename_faults():
            return self._lidar.read()

    def close(self) -> None:
        self._lidar.close()


@contextmanager
def _rename_faults() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        _, problem = fault.args
        raise Fault("low_lidar", problem) from fault
