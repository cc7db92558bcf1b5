"""Short soak tests, which benchmarks/soak_envs.py and soak_rigs.py run at length. Each must find a planted bug."""

import mmap

import numpy as np
import pytest

from asobi.envs.tag.task import TagTask
from asobi.hardware.safety.wheeled_drive import WheeledDrive
from tests.support import env_soak, robot_soak

pytestmark = pytest.mark.usefixtures("own_garbage")


def test_random_steps_give_no_nan_and_no_command_outside_the_limits(entry):
    soaked = env_soak.soak(entry.id, 8 * 300, 8)
    assert soaked.faults == {"unsafe": 0, "NaN or out of bounds": 0}


def test_a_command_outside_the_limits_is_found(monkeypatch):
    def hasty(task, actions, rows, command=TagTask.command):
        (commands := command(task, actions, rows))["speed"] *= np.float64(1.01)
        return commands

    monkeypatch.setattr(TagTask, "command", hasty)
    assert env_soak.soak("asobi/Tag-v0", 800, 8).faults["unsafe"]


@pytest.mark.parametrize("game", robot_soak.GAMES)
def test_a_robot_with_random_faults_keeps_its_limits_and_goes_to_its_safe_state(game):
    counts, _ = robot_soak.soak(game, 8, interval=0.5)
    assert counts["stopped and named"]
    assert set(counts) <= set(robot_soak.COLUMNS), "a fault went unnoticed, or was misnamed"
    assert counts["NaN"] == counts["outside the limits"] == counts["not safe after a fault"] == 0


def test_a_base_that_is_not_stopped_is_found(monkeypatch):
    monkeypatch.setattr(WheeledDrive, "stop", lambda self: None)
    assert robot_soak.soak("tag", 8, interval=0.5)[0]["not safe after a fault"]


def test_a_leak_on_a_robot_is_found(monkeypatch):
    leaked = []

    def leaky(run, *fault, play=robot_soak.ProgramRun.play_until_fault):
        leaked.append(mmap.mmap(-1, 40_000_000))  # new pages, where NumPy could reuse memory that earlier tests freed
        np.frombuffer(leaked[-1], np.uint8).fill(1)
        return play(run, *fault)

    monkeypatch.setattr(robot_soak.ProgramRun, "play_until_fault", leaky)
    assert robot_soak.soak("tag", 8, interval=0.5)[1] > 30
