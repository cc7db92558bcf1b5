"""Compiling before the devices are connected: it can take seconds, and a moving robot cannot wait."""

from typing import Any

import numpy as np

from asobi.envs.batch import all_finite
from asobi.hardware.devices.interface import BaseState
from asobi.hardware.robots.wheeled.robot import View, WheeledRig
from asobi.hardware.safety.dead_reckoning import Reckoning
from asobi.hardware.safety.wheeled_drive import Guard, Sighting
from asobi.perception.lidar.scan import Scan


def warm_up_guard(rig: WheeledRig) -> View:
    """Returns the data that it made up."""
    motion = Reckoning(rig.base, BaseState(0.0, 0j, 0.0, 0.0, 0.0, None)).at(1.0)
    scan = Scan(0.0, -1.0, 0.01, np.full(200, 5.0, np.float32))
    Guard(rig.base, rig.safety, rig.field.area).permit((0.0, 0.0), motion, [Sighting(scan, motion, 0j)])
    return View(0.0, motion, scan, motion)


def warm_up_task(task: Any, onboard: Any, raw: Any, senses: Any, truth: Any) -> None:
    """Take one step of a task that has been reset, with made-up data."""
    onboard.sense(raw, senses.records[0], senses.ranges[0])
    task.observe(np.arange(1), senses)
    all_finite(actions := np.zeros((1, len(task.action_layout)), np.float32))
    task.command(actions)
    task.score(truth)
