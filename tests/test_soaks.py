"""A moment of each of the long runs in benchmarks/, and that they can find a fault."""

import numpy as np
import pytest
import soak_envs
import soak_rigs

from asobi.envs.tag.task import TagTask
from asobi.hardware.safety.wheeled_drive import WheeledDrive

pytestmark = pytest.mark.usefixtures("own_garbage")


def test_random_steps_give_no_nan_and_no_command_outside_the_limits(entry):
    soaked = soak_envs.soak(entry.id, 8 * 300, 8)
    assert soaked.faults == {"unsafe": 0, "NaN or out of bounds": 0}


def test_a_command_outside_the_limits_is_found(monkeypatch):
    def hasty(task, actions, command=TagTask.command):
        (commands := command(task, actions))["speed"] *= np.float64(1.01)
        return commands

    monkeypatch.setattr(TagTask, "command", hasty)
    assert soak_envs.soak("asobi/Tag-v0", 800, 8).faults["unsafe"]


@pytest.mark.parametrize("game", soak_rigs.GAMES)
def test_a_robot_with_random_faults_keeps_its_limits_and_goes_to_its_safe_state(game):
    counts, _ = soak_rigs.soak(game, 8, interval=0.5)
    assert counts["stopped and named"]
    assert set(counts) <= set(soak_rigs.COLUMNS), "a fault went unnoticed, or was misnamed"
    assert counts["NaN"] == counts["outside the limits"] == counts["not safe after a fault"] == 0


def test_a_base_that_is_not_stopped_is_found(monkeypatch):
    monkeypatch.setattr(WheeledDrive, "stop", lambda self: None)
    assert soak_rigs.soak("tag", 8, interval=0.5)[0]["not safe after a fault"]


def test_a_leak_on_a_robot_is_found(monkeypatch):
    leaked = []

    def leaky(sitting, *fault, suffer=soak_rigs.Sitting.suffer):
        leaked.append(np.ones(5_000_000))  # 40 MB, which is too much to come from freed memory
        return suffer(sitting, *fault)

    monkeypatch.setattr(soak_rigs.Sitting, "suffer", leaky)
    assert soak_rigs.soak("tag", 8, interval=0.5)[1] > 30
