"""The racket's driver and its part of the supervisor, over the emulated rosbridge."""

from contextlib import ExitStack, closing
from math import nan, radians, sqrt

import numpy as np
import pytest

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros import RosRacket
from asobi.hardware.emulators.rosbridge import RosbridgeEmulator
from asobi.hardware.emulators.rosbridge.messages import MessageFormat
from asobi.hardware.emulators.rosbridge.racket import RacketNode
from asobi.hardware.robots.pingpong.subsystems import LEAD_TIME, RacketCommand, RacketDrive
from asobi.physics.table_tennis.racket import Racket
from asobi.physics.vectors import ZERO, Vec
from asobi.rigs.parts import Ros
from asobi.rigs.pingpong import RacketSettings

PERIOD, FINE = 0.01, 0.001  # s
MIDDLE = Racket(Vec(0.0, -1.35, 0.5), ZERO, 0.0, 0.0)


class Harness:
    """`track` has the controller's own racket for each millisecond, and `messages` what it was sent."""

    def __init__(self, stack, start=MIDDLE, version=2, **settings):
        self.rig = RacketSettings(**settings)
        ros = Ros(version=version)
        self.track = []
        self.messages = []
        self.node = RacketNode(MessageFormat(version), self.rig, start)
        receive = self.node.receive
        self.node.receive = lambda *words: (self.messages.append(words[2]), receive(*words))
        bridge = stack.enter_context(closing(RosbridgeEmulator(ros, None, None, self.node)))
        self.clock = SteppedClock(bridge.advance)
        self.clock.every(FINE, lambda: self.track.append(np.hstack(self.node.racket(self.clock.now()))))
        device = stack.enter_context(
            closing(RosRacket(self.rig.model_copy(update={"port": bridge.port}), ros, self.clock))
        )
        self.part = RacketDrive(device, self.rig, self.clock)

    def order(self, velocity, yaw=0.0, pitch=0.0, steps=1, gap=PERIOD, permitted=True):
        for _ in range(steps):
            self.part.act(
                RacketCommand(self.clock.now() + LEAD_TIME, Vec(*map(float, velocity)), yaw, pitch), permitted
            )
            self.clock.sleep(gap)
            self.part.read()


@pytest.fixture
def harness():
    with ExitStack() as stack:

        def enabled(**settings):
            (made := Harness(stack, **settings)).part.enable()
            return made

        yield enabled


@pytest.mark.parametrize(("version", "fields"), [(1, ["secs", "nsecs"]), (2, ["sec", "nanosec"])])
def test_a_message_is_one_step_and_then_the_braking_in_the_robots_own_frame(harness, version, fields):
    own = Racket(Vec(0.0, 0.5, 0.2), ZERO, 0.0, 0.0)
    robot = harness(start=own, version=version, origin=(0.1, -2.0, 0.3), turned=(0, 0, 10))
    sine = np.sin(radians(10))
    cosine = np.cos(radians(10))
    assert robot.part.racket.position == pytest.approx((0.1 - 0.5 * sine, -2.0 + 0.5 * cosine, 0.5))
    assert robot.part.racket.yaw == pytest.approx(radians(-10))  # yaw is clockwise from above
    robot.order((6, 0, 0), yaw=radians(-10))
    (message,) = robot.messages
    first, step, stop, hold = message["points"]
    assert (message["joint_names"], list(message["header"]["stamp"])) == (["x", "y", "z", "yaw", "pitch"], fields)
    assert first["positions"] == pytest.approx([0, 0.5, 0.2, 0, 0])
    speed = 70 * PERIOD
    brake = 70 / sqrt(3)
    along = np.array([cosine, -sine, 0, 0, 0])
    assert step["velocities"] == pytest.approx(speed * along)
    assert stop["time_from_start"][fields[1]] == pytest.approx(1e9 * (PERIOD + speed / brake), abs=1e5)
    way = speed * PERIOD / 2 + speed**2 / (2 * brake)
    assert hold["positions"] == pytest.approx(first["positions"] + way * along, abs=1e-4)
    assert (hold["velocities"], robot.node.accepted) == ([0] * 5, 1)


def test_a_message_takes_over_at_the_rates_of_the_one_before_or_from_rest(harness):
    robot = harness()
    robot.order((1, 0, 0), pitch=1.0, steps=2, gap=PERIOD)
    robot.clock.sleep(0.1)
    robot.order((0, 0, 0), pitch=1.0)
    first, second, later = (message["points"] for message in robot.messages)
    assert second[0]["velocities"] == pytest.approx(first[1]["velocities"])
    assert (second[0]["velocities"][4], later[0]["velocities"]) == (pytest.approx(radians(720)), [0] * 5)


def test_no_orders_however_wild_hasty_or_late_take_the_racket_beyond_its_limits(harness):
    robot = harness()
    random = np.random.default_rng(0)
    for _ in range(40):
        velocity = 50 * random.normal(size=3)
        (yaw, pitch) = random.uniform(-9, 9, 2)
        robot.order(
            velocity, yaw, pitch, steps=random.integers(1, 30), gap=random.choice([0.001, PERIOD, PERIOD]).item()
        )
        robot.clock.sleep(random.choice([0, 0.007, 0.04]).item())
    track = np.array(robot.track)
    places = track[:, :3]
    tilts = track[:, 6:]
    speeds = np.diff(track[:, :3], axis=0) / FINE
    assert (places.min(axis=0) >= (-1, -2, 0.08)).all() and (places.max(axis=0) <= (1, -0.7, 0.9)).all()
    assert places[:, 2].min() < 0.09 and robot.node.ignored == 0
    assert 5 < np.linalg.norm(track[:, 3:6], axis=1).max() <= 6 + 1e-9
    assert np.linalg.norm(np.diff(track[:, 3:6], axis=0), axis=1).max() / FINE == pytest.approx(70, rel=0.02)
    assert np.linalg.norm(speeds, axis=1).max() < 6.1
    assert np.abs(tilts).max() == pytest.approx(radians(70))
    assert np.abs(np.diff(tilts, axis=0)).max() / FINE == pytest.approx(radians(720), rel=0.02)


def test_when_the_stream_ends_at_full_speed_the_controller_stops_by_itself(harness):
    robot = harness(start=MIDDLE._replace(position=Vec(-0.9, -1.35, 0.5)))
    robot.order((6, 0, 0), steps=12)
    robot.clock.sleep(0.5)
    run_up = 6**2 / (2 * 70)
    cruise = 6 * (0.12 - 6 / 70)
    braking = 6**2 * sqrt(3) / (2 * 70)
    assert robot.track[-1][:6] == pytest.approx([-0.9 + run_up + cruise + braking, -1.35, 0.5, 0, 0, 0], abs=0.002)


def test_an_order_is_sent_once_and_never_without_leave_or_before_enabling(harness):
    robot = harness()
    robot.order((1, 0, 0), permitted=False)
    order = RacketCommand(robot.clock.now() + LEAD_TIME, Vec(1.0, 0.0, 0.0), 0.0, 0.0)
    for _ in range(3):
        robot.part.act(order, True)
        robot.clock.sleep(0.025)
    with pytest.raises(Fault, match=r"policy: .* not finite"):
        robot.order((nan, 0, 0))
    with ExitStack() as stack:
        (idle := Harness(stack)).order((1, 0, 0))
    assert (len(robot.messages), idle.messages) == (1, [])


def test_a_racket_that_lags_as_much_as_a_rig_may_say_is_on_course_and_a_jammed_one_is_not(harness):
    robot = harness(delay=0.1)
    robot.order((6, 0, 0), yaw=1.0, steps=30)
    robot.node.jam(robot.clock.now())
    with pytest.raises(Fault, match="off its course"):
        robot.order((-6, 0, 0), yaw=1.0, steps=25)


def test_noise_in_the_feedback_does_not_hide_a_jammed_racket(harness):
    robot = harness()
    random = np.random.default_rng(0)
    robot.node.jam(robot.clock.now())
    robot.node.racket = lambda time: MIDDLE._replace(position=MIDDLE.position + Vec(*random.normal(0, 0.001, 3)))
    with pytest.raises(Fault, match="off its course"):
        robot.order((6, 0, 0), steps=25)


@pytest.mark.parametrize("place", [(0.0, -1350.0, 500.0), (0.0, -1.35, 0.05)], ids=["millimetres", "under the edge"])
def test_a_racket_that_is_found_far_from_its_workspace_is_not_moved(harness, place):
    with pytest.raises(Fault, match="too far from its workspace or too low"):
        harness(start=MIDDLE._replace(position=Vec(*place)))
