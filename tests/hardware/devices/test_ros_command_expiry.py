"""A ROS base whose node has its command time-out in a parameter, as ypspur_ros has."""

import math

import pytest

from asobi.hardware.devices.interface import Fault
from asobi.rigs.darumasan import DarumasanRig
from tests.support.ros_harness import TIMING_TOLERANCE, RosHarness

NAME = DarumasanRig().base.topics.watchdog_parameter


@pytest.fixture
def b():
    with RosHarness(version=1, watchdog_parameter=NAME) as harness:
        yield harness


@pytest.mark.parametrize(
    ("timeout", "words"),
    [
        (None, "is not set, so its last command would stand for ever"),
        (-1.0, "is -1.0, so"),
        (0, "is 0, so"),
        (math.nan, "is nan, so"),
        ("0.2", "is '0.2', so"),
        (True, "is True, so"),
        (0.5, "is 0.5 s, longer than topics.watchdog, 0.2 s"),
    ],
)
def test_a_node_whose_commands_do_not_expire_in_time_is_refused_with_the_remedy(b, timeout, words):
    b.emulator.base.timeout = timeout
    with pytest.raises(Fault, match=f"^base: /ypspur_ros/cmd_vel_expire {words}.*set it to 0.2 .* restart the node"):
        b.base()


def test_a_node_that_was_restarted_without_the_time_out_is_not_driven_again(b):
    base, node = b.running("base")
    base.stop()
    node.timeout = -1
    with pytest.raises(Fault, match="for ever"):
        base.enable()
    assert b.run(base, 0.2)[-1].speed == 0


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["/robot/diff_drive/cmd_vel_timeout", "/robot/diff_drive:cmd_vel_timeout"])
def test_the_parameter_is_read_in_either_version_of_ros_however_the_rig_spells_it(version, name):
    with RosHarness(version=version, watchdog_parameter=name) as b:
        base, node = b.running("base")
        assert node.command == (0.4, 0.0)
        node.timeout = 0.5
        with pytest.raises(Fault, match=r"is 0\.5 s, longer than"):
            base.enable()
        node.timeout = None
        with pytest.raises(Fault, match="is not set"):
            base.enable()


def test_a_misnamed_parameter_and_a_missing_rosapi_are_named(b):
    with pytest.raises(Fault, match=r"/spur/cmd_vel_expire is not set.*topics\.watchdog_parameter"):
        b.base(watchdog_parameter="/spur/cmd_vel_expire")
    b.emulator.rosapi = False
    with pytest.raises(Fault, match=r"^base: .*start rosapi"):
        b.base()
    b.base(watchdog_parameter="").enable()


@pytest.mark.parametrize(("timeout", "stands_for"), [(0.1, 0.1), (-1, math.inf), (None, math.inf)])
def test_the_emulated_node_behaves_by_its_parameter(b, timeout, stands_for):
    base, node = b.running("base")
    node.timeout = timeout
    base.drive(0.4, 0.0)
    hung = b.clock.now()
    b.clock.sleep(1)
    stopped = math.inf if node.command[0] else b.body.commands[-1][0]
    assert stopped - hung == pytest.approx(stands_for, abs=TIMING_TOLERANCE)
