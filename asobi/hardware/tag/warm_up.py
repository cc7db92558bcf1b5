"""Compiling before the devices are connected: it can take seconds, and a moving robot cannot wait."""

import numpy as np

from asobi.core.streams import Key
from asobi.envs.batch import all_finite
from asobi.envs.tag.arms import from_arm
from asobi.envs.tag.onboard import Onboard, Raw
from asobi.envs.tag.records import Truth, blank_senses
from asobi.envs.tag.task import TagTask
from asobi.hardware.devices.interface import BaseState
from asobi.hardware.driving import Guard
from asobi.hardware.reckoning import Reckoning
from asobi.perception.scan import Scan
from asobi.physics.wheeled import Motion
from asobi.rigs.tag import TagRig


def warm_up(task: TagTask) -> None:
    """Take one step with made-up data, through every kernel that a real one needs. It uses up the `task`."""
    rig, rows, senses, truth = task.rig, np.arange(1), blank_senses(1, task.beams), Truth.zeros(1)
    task.reset(rows, Key.zeros(1))
    task.begin(rows)
    motion, scan = warm_up_guard(rig)
    Onboard(rig, task.robots_field).sense(
        Raw(0.0, motion, scan, motion, (False, False)), senses.records[0], senses.ranges[0]
    )
    from_arm(0j, rig.arms.reach)
    task.observe(rows, senses)
    all_finite(actions := np.zeros((1, len(task.action_layout)), np.float32))
    task.command(actions)
    task.move_players(truth)
    task.score(truth)


def warm_up_guard(rig: TagRig) -> tuple[Motion, Scan]:
    """Returns the data that it made up."""
    motion = Reckoning(rig.base, BaseState(0.0, 0j, 0.0, 0.0, 0.0, None)).at(1.0)
    scan = Scan(0.0, -1.0, 0.01, np.full(200, 5.0, np.float32))
    Guard(rig.base, rig.lidar, rig.safety, rig.field.area).permit((0.0, 0.0), motion, scan, motion)
    return motion, scan
