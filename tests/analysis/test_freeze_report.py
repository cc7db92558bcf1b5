"""`asobi perceive freeze`: the judges on real lidar recordings."""

import json

import pytest

from asobi.analysis.freeze_report import RecordedJudge, select_freeze_scans
from tests.support import lidar_recordings

DEMO = "lidar/leg_tracker/demo_stationary_simple_environment.bag"


@pytest.mark.parametrize("policy", ["threshold", "learned"])
@pytest.mark.parametrize("start", [117, 119.3, 121.4, 124])
def test_in_a_real_recording_the_stander_is_still(cli, data, policy, start):
    people = json.loads(cli("perceive", "freeze", data / DEMO, "--start", start, "--policy", policy, "--json")[1])[
        "people"
    ]
    stander = [one["out"] for one in people if abs(complex(one["x"], one["y"]) - (2.43 - 0.96j)) < 0.3]
    assert stander == [False]


@pytest.mark.parametrize("policy", ["threshold", "learned"])
def test_real_walkers_are_out_by_their_legs(data, policy):
    sweeps = lidar_recordings.read_scans(data / DEMO, "/scan")
    freezes = [select_freeze_scans(sweeps, start) for start in range(0, 120, 15)]
    out = list(lidar_recordings.walkers_out(RecordedJudge(policy, 0.08), freezes))
    assert len(out) > 10 and all(out)


@pytest.mark.parametrize("policy", ["threshold", "learned"])
def test_a_real_walker_at_chest_height_is_out(cli, data, policy):
    bag = data / "lidar/robair/2017-09-07-16-55-12.bag"
    output = cli("perceive", "freeze", bag, "--topic", "/scan2", "--start", 10, "--policy", policy)[1]
    assert (output.count("| out at"), output.count("| still")) == (1, 0)


def test_a_start_outside_the_recording_is_named(cli, data):
    status, _, error = cli("perceive", "freeze", data / DEMO, "--start", 1170)
    assert (status, "between 0 and 126" in error) == (2, True)
