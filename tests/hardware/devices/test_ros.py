"""The ROS drivers against the rosbridge emulator, in lock step."""

import cmath
import json
import math
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cbor2
import numpy as np
import pytest
from websockets.sync.client import connect

from asobi.hardware.clock import WallClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.link import patience
from asobi.hardware.emulators.rosbridge import messages, server
from asobi.hardware.safety.protective_stop import ProtectiveStop, locate_scan
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area
from asobi.physics.wheeled import Motion
from asobi.rigs.parts import Ros, Safety, WheeledBase, to_robot_axes
from tests.support.ros_harness import TICK, TIMING_TOLERANCE, RosHarness


@pytest.fixture
def harness(capfd, caplog):
    """Makes harnesses, and holds every test to leaving no thread, socket or line of output behind."""

    def resources():
        return threading.active_count(), len(list(Path("/dev/fd").iterdir()))

    before = resources()
    with ExitStack() as harnesses:
        yield lambda **settings: harnesses.enter_context(RosHarness(**settings))
    assert resources() <= before
    assert capfd.readouterr() == ("", "")
    assert not caplog.get_records("call")


both = pytest.mark.parametrize("name", ["base", "lidar"])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("stamped", [False, True])
def test_the_base_drives_and_reports_where_it_was_when(harness, version, stamped):
    b = harness(version=version, stamped=stamped, origin=-12345.678)
    base = b.base()
    assert b.body.commands == []
    base.enable()
    b.run(base, 1.0, (0.5, 0.0))
    state = base.read()
    ((started, *speeds),) = b.body.commands
    assert speeds == [0.5, 0.0]
    assert (state.speed, state.turn_rate, state.heading, state.voltage) == (0.5, 0.0, pytest.approx(0.5), None)
    assert state.position == pytest.approx(
        3 - 2j + cmath.rect(0.5 * (state.time - started), 0.5), abs=0.5 * TIMING_TOLERANCE
    )
    b.run(base, 2.0, (0.0, -2.0))
    assert base.read().heading == pytest.approx(0.5 - 4 + math.tau, abs=0.1)
    assert base.read().turn_rate == -2.0
    assert f"ROS {version}" in base.description


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("rate", [5, 40, 100])
def test_a_scan_has_the_topics_angles_and_the_time_of_its_middle(harness, version, rate):
    b = harness(version=version, rate=rate, origin=987.6)
    lidar = b.lidar()
    for scan in b.run(lidar, 0.5):
        assert 0 <= scan.time - (scan.ranges[0] - 1) < 2 * TIMING_TOLERANCE
    assert np.degrees(scan.angles[[0, -1]]) == pytest.approx([-135, 135])
    assert scan.beam_interval == pytest.approx(1 / rate / 360)
    # NaN, -inf, an error code, beyond the maximum, a range, and +inf
    np.testing.assert_equal(scan.ranges[1:7], [np.nan, -np.inf, np.nan, np.inf, 2.5, np.inf])
    assert lidar.read() is lidar.read()


@pytest.mark.parametrize(
    ("cbor", "ahead", "open_space", "allowed"),
    [
        ("served", np.inf, False, (0.5, 1.0)),
        ("served", np.nan, False, (0.0, 1.0)),
        ("served", np.nan, True, (0.5, 1.0)),
        ("served", -np.inf, False, (0.0, 0.0)),
        ("served", -np.inf, True, (0.0, 0.0)),
        *((cbor, ahead, False, (0.0, 1.0)) for cbor in ("ignored", "broken") for ahead in (np.inf, -np.inf)),
    ],
)
def test_by_rep_117_only_no_return_is_free_and_too_close_is_an_obstacle(harness, cbor, ahead, open_space, allowed):
    b = harness(rate=5)
    b.emulator.cbor = cbor
    ranges = np.full(271, np.inf, np.float32)
    ranges[125:146] = ahead
    b.body.scan = lambda: Scan(0.0, math.radians(-135), math.radians(1), ranges)
    lidar = b.lidar()
    still = Motion(0j, 0.0, 0.0, 0.0)
    guard = ProtectiveStop(WheeledBase(), Safety(open_space=open_space), Area(-5 - 5j, 5 + 5j))
    assert guard.permit((0.5, 1.0), still, [locate_scan(lidar.read(), b.body.lidar, still)])[0] == allowed
    assert ("JSON" in lidar.description) == (cbor != "served")


def room(bearings):
    """Ranges from a place that is not its middle to the walls of a room of 7 by 5 m."""
    x = np.cos(bearings)
    y = np.sin(bearings)
    return 1 / np.max([x / 3, x / -4, y / 2, y / -3], axis=0)


def sweep_all_round(b, sense, noise=0.0, world=room):
    """Have the lidar sweep all round, anticlockwise or clockwise by `sense`, each beam at its own moment."""
    rig = b.body.lidar
    random = np.random.default_rng(0)
    angles = sense * np.radians(np.arange(-180, 180))
    delays = (np.arange(360) - 179.5) / 360 / rig.rate

    def scan():
        headings = b.body.heading + b.body.speeds[1] * delays
        ranges = world(headings + math.radians(rig.yaw) + (-angles if rig.upside_down else angles))
        ranges = ranges + random.normal(0, max(noise, 1e-6), 360)
        if noise:
            ranges[random.random(360) < 0.05] = np.inf  # as Slamtec's node marks a lost beam
        return Scan(0.0, angles[0], angles[1] - angles[0], np.float32(ranges))

    b.body.scan = scan


@pytest.mark.parametrize(("sense", "reverses"), [(1, True), (-1, True), (-1, False)], ids=str)
@pytest.mark.parametrize("yaw", [0, 180])
@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("turn_rate", [math.pi / 2, -math.pi / 2])
def test_a_scan_is_de_skewed_in_whichever_order_its_beams_were_measured(
    harness, sense, reverses, yaw, upside_down, turn_rate
):
    b = harness(rate=10, view=360)
    rig = b.body.lidar = b.body.lidar.model_copy(update={"yaw": yaw, "upside_down": upside_down})
    b.emulator.lidar.reverses_clockwise = reverses
    sweep_all_round(b, sense)
    b.body.speeds = (0.0, turn_rate)
    scan = to_robot_axes(b.run(b.lidar(), 0.5)[-1], rig, turn_rate)
    heading = 0.5 + turn_rate * scan.time
    # The wrong order would be 9° out at the seam, and no de-skewing 4.5°. The scan's time is good to 0.7°.
    assert scan.ranges == pytest.approx(room(heading + scan.angles), rel=0.025)


@pytest.mark.parametrize("sense", [1, -1])
def test_until_a_turn_shows_the_order_of_the_beams_nothing_is_de_skewed(harness, sense):
    b = harness(rate=10, view=360)
    sweep_all_round(b, sense, noise=0.03)
    lidar = b.lidar(trust_no_echo=False)
    assert {scan.beam_interval for scan in b.run(lidar, 5.0)} == {0.0}
    b.body.speeds = (0.0, math.pi / 2)
    b.run(lidar, 2.0)
    b.body.speeds = (0.0, 0.0)
    assert [scan.beam_interval for scan in b.run(lidar, 2.0)] == pytest.approx([sense / 3600] * 80)


@pytest.mark.parametrize("turn_rate", [0.03, -0.03])
def test_edges_that_creep_across_the_seam_say_nothing_of_the_order(harness, turn_rate):
    b = harness(rate=10, view=360)
    sweep_all_round(b, -1, world=lambda bearings: np.where(np.sin(36 * bearings) > 0, 2.0, np.inf))  # posts 5° wide
    b.body.speeds = (0.0, turn_rate)
    assert {scan.beam_interval for scan in b.run(b.lidar(trust_no_echo=False), 10.0)} == {0.0}


def test_the_beams_are_cast_once_for_each_scan_sent(harness):
    b = harness()
    b.clock.sleep(1)
    assert b.body.scans == 0
    lidar = b.lidar()
    before = b.body.scans
    assert len({scan.time for scan in b.run(lidar, 1.0)}) == b.body.scans - before == 40


FAULTS = {
    "lost": ({"trouble": "lost"}, "no good message"),
    "corrupt": ({"trouble": "corrupt"}, "no good message.*the last one"),
    "late": ({"trouble": "late"}, "no good message"),
    "partial": ({"trouble": "partial"}, "no good message"),
    "frozen": ({"frozen": True}, "frozen"),
    "frozen under running stamps": ({"frozen": True, "restamps": True}, "was frozen"),
}


@both
@pytest.mark.parametrize("rate", [10, 40])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_in_time(harness, name, rate, fault):
    b = harness(rate=rate)
    device, node = b.running(name)
    handles, words = FAULTS[fault]
    vars(node).update(handles)
    assert b.time_to_fault(device, f"^{name}: .*{words}") <= max(0.25, 3 / rate)


@pytest.mark.parametrize("phase", range(0, 83, 12))
def test_the_deadline_holds_wherever_in_a_full_turn_the_lidar_fails(harness, phase):
    b = harness(rate=12, view=360)  # the rate at which three periods are 250 ms, and there is least to spare
    lidar, node = b.running("lidar")
    b.clock.sleep(phase / 1000)
    node.frozen = True
    assert b.time_to_fault(lidar, "frozen") <= 0.25 - TICK


@both
@pytest.mark.parametrize("rate", [10, 40])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_message_is_ridden_out(harness, name, rate, fault):
    b = harness(rate=rate)
    device, node = b.running(name)
    vars(node).update(FAULTS[fault][0])
    times = [reading.time for reading in b.run(device, 1 / rate)]
    node.trouble = None
    node.frozen = False
    times += [reading.time for reading in b.run(device, 0.7)]
    assert min(np.diff(times)) >= 0
    assert max(np.diff(times)) == pytest.approx(2 / rate, abs=TIMING_TOLERANCE)


@both
def test_a_steady_backlog_never_passes_as_fresh(harness, name):
    b = harness()
    device, node = b.running(name)
    node.trouble = "late"
    for _ in range(5):
        b.clock.sleep(1)
        with pytest.raises(Fault, match=r"came 0\.5\d s late"):
            device.read()


@pytest.mark.parametrize("skew", [1 - 4e-4, 1 + 4e-4])
def test_times_hold_while_the_clocks_drift_apart(harness, skew):
    b = harness(rate=5)
    b.skew = skew
    lidar = b.lidar()
    b.clock.sleep(80)  # 32 ms of drift, and nobody reading
    scan = lidar.read()
    assert scan.time % 20 == pytest.approx(scan.ranges[0] - 1, abs=2 * TIMING_TOLERANCE)


@pytest.fixture
def edit(monkeypatch):
    """Have the emulator send something else in one field, for the next `count` messages."""

    def start(path, value, count=math.inf):
        encoded = server.encode_message
        edited = []

        def spoiled(topic, message, *rest):
            if len(edited) < count:
                edited.append(topic)
                message = fields = json.loads(json.dumps(message))
                *parents, last = path.split(".")
                for parent in parents:
                    fields = fields[parent]
                fields[last] = value
            return encoded(topic, message, *rest)

        monkeypatch.setattr(server, "encode_message", spoiled)

    return start


@pytest.mark.parametrize(
    ("name", "path", "value", "words"),
    [
        ("base", "twist.twist.linear.x", math.nan, "had no number in 'x'"),
        ("base", "pose.pose.position.y", "1.0", "had no number in 'y'"),
        ("base", "pose.pose.orientation.w", 0.0, "had an orientation that is no rotation"),
        ("base", "pose", {}, "had no field 'pose'"),
        ("base", "header", None, "was malformed"),
        ("lidar", "ranges", [1.0] * 135, "had 135 ranges for 271 angles"),
        ("lidar", "ranges", None, "had 1 ranges"),
        ("lidar", "ranges", cbor2.CBORTag(85, b"far"), "was malformed"),
        ("lidar", "ranges", cbor2.CBORTag(70, bytes(4 * 271)), "was malformed"),
        ("lidar", "angle_increment", 0, "was malformed"),
        ("lidar", "range_max", 0.0, "had a range_max that is not above"),
        ("lidar", "header.stamp", {"sec": 0, "nanosec": 0}, "had a stamp that stood still or went back"),
    ],
)
def test_a_message_that_makes_no_sense_never_becomes_data(harness, edit, name, path, value, words):
    b = harness()
    device, _ = b.running(name)
    onset = b.clock.now()
    edit(path, value)
    assert max(reading.time for reading in b.run(device, 0.1)) < onset + TIMING_TOLERANCE
    assert b.time_to_fault(device, f"^{name}: .*the last one {words}") <= 0.1


@both
def test_one_stamp_from_the_future_does_not_spoil_the_times_after_it(harness, edit, name):
    b = harness()
    device, _ = b.running(name)
    edit("header.stamp.sec", 2_000_000_000, count=1)
    assert 0 < b.clock.now() + 0.5 - b.run(device, 0.5)[-1].time < 3 * TICK


def test_a_forward_step_of_the_ros_clock_is_ridden_out_and_a_backward_one_is_a_fault(harness, monkeypatch):
    b = harness()
    lidar, _ = b.running("lidar")
    monkeypatch.setattr(messages, "ROS_EPOCH", messages.ROS_EPOCH + 3600)
    scan = b.run(lidar, 0.5)[-1]
    assert scan.time == pytest.approx(scan.ranges[0] - 1, abs=TIMING_TOLERANCE)
    monkeypatch.undo()
    assert b.time_to_fault(lidar, "went back") <= 0.25


@pytest.mark.parametrize(("given", "taken"), [(5e-5, 5e-5), (-5e-5, -5e-5), (0.0, 0.025 / 360), (0.025, 0.025 / 360)])
def test_a_missing_or_impossible_beam_interval_is_taken_from_the_rate(harness, edit, given, taken):
    edit("time_increment", given)
    assert harness().lidar().read().beam_interval == pytest.approx(taken)


def test_a_scan_with_no_return_at_all_is_not_frozen(harness):
    b = harness()
    b.body.blind = True
    assert (b.run(b.lidar(), 0.5)[-1].ranges == np.inf).all()


@pytest.mark.parametrize("noise", [1e-6, 2e-3])
@pytest.mark.parametrize("command", [(0.5, 0.0), (0.0, 0.5)])
def test_noise_in_the_heading_does_not_hide_a_base_that_ignores_its_commands(harness, noise, command):
    b = harness()
    b.body.drive = lambda *speeds: None
    b.emulator.base.heading_noise = noise
    base = b.base()
    base.enable()
    b.run(base, 1.95, command)
    with pytest.raises(Fault, match="has not moved in 2 s"):
        b.run(base, 0.15, command)


def test_a_base_that_turns_but_does_not_go_ahead_is_stuck(harness):
    b = harness()
    b.body.drive = lambda speed, turn_rate: setattr(b.body, "speeds", (0.0, turn_rate))
    base = b.base()
    base.enable()
    with pytest.raises(Fault, match="has not moved in 2 s"):
        b.run(base, 2.1, (0.5, 0.5))


def test_noise_in_the_heading_does_not_hide_odometry_that_freezes_under_way(harness):
    b = harness()
    base, node = b.running("base")
    node.heading_noise = 1e-3
    node.frozen = node.restamps = True
    assert b.time_to_fault(base, "was frozen") <= 0.25


@pytest.mark.parametrize("command", [(0.051, 0.0), (0.0, 0.101), (0.051, -0.101)])
def test_a_base_that_creeps_with_noise_in_its_heading_is_not_stuck(harness, command):
    b = harness()
    b.emulator.base.heading_noise = 1e-4
    base = b.base()
    base.enable()
    state = b.run(base, 3.0, command)[-1]
    assert (state.speed, state.turn_rate) == command


def test_a_base_at_rest_is_not_frozen(harness):
    b = harness()
    assert {state.position for state in b.run(b.base(), 2.5)} == {3 - 2j}
    assert b.body.commands == []  # it was told to drive, but never enabled


@both
def test_a_dropped_connection_is_a_fault_at_once_and_for_good(harness, name):
    b = harness()
    device, _ = b.running(name)
    b.emulator.unplug()
    assert b.time_to_fault(device, f"^{name}: the connection .* is gone") == 0
    b.clock.sleep(3)
    assert b.time_to_fault(device, "is gone") == 0


def test_no_command_is_replayed_after_a_drop(harness):
    b = harness()
    base, node = b.running("base")
    b.emulator.unplug()
    with pytest.raises(Fault, match="is gone"):
        base.drive(0.7, 0.0)
    base.stop()
    b.run(b.base(), 3)  # the bridge is there for anyone who calls again
    assert [command[1:] for command in b.body.commands] == [(0.4, 0.0), (0.0, 0.0)]
    assert node.command == (0.0, 0.0)


def test_the_watchdog_stops_a_base_whose_program_hangs(harness):
    b = harness(watchdog=0.3)
    base, _ = b.running("base")
    base.drive(0.4, 0.0)
    hung = b.clock.now()
    b.clock.sleep(1)
    assert b.body.commands[-1] == (pytest.approx(hung + 0.3, abs=TIMING_TOLERANCE), 0.0, 0.0)


def test_a_base_without_a_watchdog_is_read_but_not_driven(harness):
    b = harness(watchdog=0)
    base = b.base()
    with pytest.raises(Fault, match=r"^base: topics\.watchdog is 0"):
        base.enable()
    assert b.run(base, 0.2)[-1].speed == 0


def test_without_a_watchdog_the_last_command_stands(harness):
    b = harness(watchdog=0)
    base = b.base(watchdog=0.2)
    base.enable()
    b.run(base, 0.1)
    b.emulator.unplug()
    b.clock.sleep(3)
    assert b.emulator.base.command == (0.4, 0.0)


@pytest.mark.parametrize("trouble", [None, "lost"])
def test_stop_and_close_halt_the_base_before_its_watchdog_does(harness, trouble):
    b = harness(watchdog=2)
    base, node = b.running("base")
    node.trouble = trouble
    base.stop()
    b.clock.sleep(0.002)
    assert node.command == (0.0, 0.0)
    b.run(base, 0.05)
    assert node.command == (0.4, 0.0)
    base.close()
    assert node.command == (0.0, 0.0)


def test_a_command_that_is_no_number_is_refused(harness):
    base, _ = harness().running("base")
    with pytest.raises(Fault, match=r"^base: cannot drive at nan"):
        base.drive(math.nan, 0.0)


@pytest.mark.parametrize("stamped", [False, True])
def test_the_wrong_kind_of_twist_moves_nothing_and_is_named(harness, stamped):
    b = harness(stamped=stamped)
    base = b.base(stamped=not stamped)
    base.enable()
    assert b.time_to_fault(base, r"has not moved.*topics\.stamped") == pytest.approx(2, abs=2 * TICK)
    assert b.body.commands == []


@pytest.mark.parametrize("version", [1, 2])
def test_the_battery_is_read_and_a_tap_on_the_stop_switch_is_a_fault(harness, version):
    b = harness(version=version, battery="/battery", stop_switch="/stop")
    base, node = b.running("base")
    node.voltage = 10.5
    assert b.run(base, 0.1)[-1].voltage == 10.5
    node.stop_switch = True
    b.clock.sleep(TICK)
    node.stop_switch = False
    b.clock.sleep(2 * TICK)
    assert node.command == (0.0, 0.0)
    assert b.time_to_fault(base, "^base: the stop switch is pressed") == 0
    node.stop_switch = True
    assert b.time_to_fault(base, "stop switch") <= 2 * TICK
    with pytest.raises(Fault, match="stop switch"):
        b.base()


def test_a_battery_that_stops_reporting_is_a_fault(harness):
    b = harness(rate=5, battery="/battery")
    base, node = b.running("base")
    node.voltage = math.nan
    assert b.time_to_fault(base, "/battery has given no voltage") == pytest.approx(10, abs=0.25)


@pytest.mark.parametrize(
    ("name", "wrong", "words"),
    [
        ("base", {"odometry": "/odm"}, "no nav_msgs/msg/Odometry came on /odm"),
        ("base", {"battery": "/battery"}, "no sensor_msgs/msg/BatteryState came on /battery"),
        ("base", {"stop_switch": "/stop"}, "no std_msgs/msg/Bool came on /stop"),
        ("base", {"ros": Ros(version=1)}, "no nav_msgs/Odometry came .* has ROS 1"),
        ("base", {"rate": 40}, "/odom comes at 10 Hz, but topics.rate is 40"),
        ("lidar", {"topic": "/odom"}, "no sensor_msgs/msg/LaserScan came on /odom"),
        ("lidar", {"rate": 40}, "/scan comes at 10 Hz, but the rig's rate is 40"),
        ("lidar", {"rate": 5}, "/scan comes at 10 Hz"),
        ("lidar", {"resolution": 0.25}, "/scan has a beam every 1°"),
        ("lidar", {"field_of_view": 360}, "/scan covers 271°"),
        ("lidar", {"port": ""}, "the port '' is not a bridge's address"),
        ("lidar", {"port": "127.0.0.1:9090"}, "the port .* is not a bridge's address"),
    ],
)
def test_a_rig_that_does_not_match_the_robot_is_refused(harness, name, wrong, words):
    with pytest.raises(Fault, match=f"^{name}: {words}"):
        getattr(harness(rate=10), name)(**wrong)


def test_a_lidar_that_is_frozen_from_the_start_is_refused(harness):
    b = harness(rate=10)
    b.emulator.lidar.frozen = True
    with pytest.raises(Fault, match=r"^lidar: /scan has given too few good messages.*frozen"):
        b.lidar()


def test_a_port_with_no_bridge_behind_it_is_named(harness):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        port = f"ws://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(Fault, match=f"^lidar: cannot reach {port}"):
            harness().lidar(port=port)
        mute.listen()
        with pytest.raises(Fault, match="does not answer as rosbridge does"):
            harness().lidar(port=port)


def test_two_runs_are_the_same_bit_for_bit(harness):
    def run():
        b = harness(resolution=0.25)
        base = b.base()
        lidar = b.lidar()
        log = []
        base.enable()
        for step in range(300):
            scan = lidar.read()
            log.append((b.clock.now(), base.read(), scan.time, scan.ranges.tobytes()))
            base.drive(math.sin(step), math.cos(step))
            b.clock.sleep(0.0005 * (1 + step % 10))
        return log, b.body.commands

    assert run() == run()


def test_many_drivers_come_and_go(harness):
    b = harness(rate=100)
    for _ in range(20):
        for device in b.base(), b.lidar():
            assert b.clock.now() - device.read().time < patience(0.01)
            device.close()
            device.close()
            with pytest.raises(Fault, match="is gone"):
                device.read()


class Plain:
    """A WebSocket client that shares none of the drivers' code. Pings keep it in step with the emulator."""

    def __init__(self, harness):
        self.harness = harness
        with ThreadPoolExecutor(1) as pool:
            opening = pool.submit(harness.enter_context, Plain._opened(harness.emulator.port))
            while not opening.done():
                harness.clock.sleep(0)
        self.socket = opening.result()

    @staticmethod
    @contextmanager
    def _opened(port):
        with connect(port, proxy=None, ping_interval=None, close_timeout=0, max_queue=None) as opened:
            yield opened

    def send(self, op, topic, **fields):
        self.socket.send(json.dumps({"op": op, "topic": topic, **fields}))

    def listen(self, seconds, decode=lambda text: json.loads(text, parse_constant=pytest.fail)):
        self._settle()
        for _ in range(round(seconds / 0.001)):
            self.harness.clock.sleep(0.001)
        self._settle()
        heard = []
        with suppress(TimeoutError):
            while True:
                heard.append(decode(self.socket.recv(timeout=0))["msg"])
        return heard

    def _settle(self):
        pong = self.socket.ping()
        while not pong.wait(0.001):
            self.harness.clock.sleep(0)


AHEAD = {"linear": {"x": 1}}


@pytest.mark.parametrize(
    ("version", "stamped", "kind", "message", "obeyed"),
    [
        (1, False, "geometry_msgs/Twist", AHEAD, True),
        (2, False, "geometry_msgs/msg/Twist", AHEAD, True),
        (1, False, "geometry_msgs/msg/Twist", AHEAD, False),
        (2, False, "geometry_msgs/msg/Twist", AHEAD | {"speed": 1}, False),
        (2, False, "geometry_msgs/msg/Twist", {"linear": {"x": 1, "w": 0}}, False),
        (2, False, "geometry_msgs/msg/Twist", {"linear": {"x": "1"}}, False),
        (2, False, "geometry_msgs/msg/TwistStamped", {"twist": AHEAD}, False),
        (2, True, "geometry_msgs/msg/Twist", AHEAD, False),
        (2, True, "geometry_msgs/msg/TwistStamped", {"header": {"stamp": {"sec": 0}}, "twist": AHEAD}, True),
        (2, True, "geometry_msgs/msg/TwistStamped", {"header": {"seq": 1}, "twist": AHEAD}, False),
        (1, True, "geometry_msgs/TwistStamped", {"header": {"seq": 1}, "twist": AHEAD}, True),
        (1, True, "geometry_msgs/TwistStamped", {"header": {"stamp": {"sec": 0}}, "twist": AHEAD}, False),
    ],
)
def test_the_emulator_obeys_only_a_message_of_the_right_shape(harness, version, stamped, kind, message, obeyed):
    b = harness(version=version, stamped=stamped)
    client = Plain(b)
    for rubbish in "{", "[]", '{"op": "publish"}', b"\xff":
        client.socket.send(rubbish)
    client.send("advertise", "/cmd_vel", type=kind)
    client.send("publish", "/cmd_vel", msg=message)
    assert client.listen(0.01) == []
    assert b.emulator.base.command == (float(obeyed), 0.0)


@pytest.mark.parametrize(("version", "fields"), [(1, ["seq", "secs", "nsecs"]), (2, ["sec", "nanosec"])])
def test_the_emulator_spells_a_scan_as_the_bridge_does(harness, version, fields):
    client = Plain(harness(version=version))
    client.send("subscribe", "/scan")
    scan = client.listen(0.1)[0]
    stamp = scan["header"].pop("stamp")
    assert {*scan["header"], *stamp} == {"frame_id", *fields}
    assert stamp[fields[-2]] > 1e9
    assert [scan["ranges"][beam] for beam in (1, 2, 5, 6)] == [None, None, 2.5, None]


def test_the_emulator_packs_ranges_as_little_endian_float32_under_cbor_tag_85(harness):
    client = Plain(harness())
    client.send("subscribe", "/scan", compression="cbor")
    ranges = client.listen(0.1, cbor2.loads)[0]["ranges"]
    assert (ranges.tag, len(ranges.value)) == (85, 4 * 271)
    assert ranges.value[8:12] + ranges.value[20:28] == bytes.fromhex("000080ff 00002040 0000807f")  # -inf, 2.5, +inf


def test_the_emulator_throttles_and_ends_a_subscription_and_ignores_one_of_the_wrong_type(harness):
    client = Plain(harness())
    client.send("subscribe", "/odom", type="nav_msgs/Odometry")
    assert client.listen(0.2) == []
    client.send("subscribe", "/odom", type="nav_msgs/msg/Odometry", throttle_rate=90)
    assert len(client.listen(1.0)) == 10
    client.send("unsubscribe", "/odom")
    assert client.listen(0.2) == []


STOCK_CLIENT = """
import sys, threading, roslibpy
ros, moving = roslibpy.Ros(sys.argv[1], transport="twisted"), threading.Event()
ros.run(60)
odometry = roslibpy.Topic(ros, "/odom", "nav_msgs/msg/Odometry")
odometry.subscribe(lambda message: message["twist"]["twist"]["linear"]["x"] == 0.25 and moving.set())
roslibpy.Topic(ros, "/cmd_vel", "geometry_msgs/msg/Twist").publish({"linear": {"x": 0.25}})
sys.exit(not moving.wait(60))
"""


def test_the_emulator_serves_stock_roslibpy_in_another_process_in_real_time(harness):
    b = harness(watchdog=0)
    clock = WallClock()
    b.callback(clock.every(0.002, lambda: b.emulator.advance(clock.now())))
    subprocess.run([sys.executable, "-c", STOCK_CLIENT, b.emulator.port], check=True, capture_output=True)
    assert b.emulator.base.command == (0.25, 0.0)
