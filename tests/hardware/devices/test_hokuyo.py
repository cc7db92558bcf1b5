import select
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from math import inf, nan, radians

import numpy as np
import pytest
from hokuyolx import HokuyoLX

from asobi.hardware.devices import hokuyo
from asobi.hardware.devices.hokuyo import Hokuyo
from asobi.hardware.devices.interface import Fault
from asobi.hardware.emulators.hokuyo import (
    URG_04LX,
    UST_10LX,
    UTM_30LX,
    HokuyoEmulator,
    checksummed_line,
    encode_numbers,
    scan_lines,
    time_line,
)
from asobi.hardware.emulators.wire import damaged
from asobi.perception.lidar.scan import Scan
from asobi.rigs.parts import Lidar
from tests.support.lock_step import TICK, DeviceHarness

# Captured from a real UTM-30LX: examples/example_utm_30lx.logr in gbiggs/hokuyoaist.
PP = (
    b"PP\n00P\nMODL:UTM-30LX(Hokuyo Automatic Co.,Ltd.);U\nDMIN:23;7\nDMAX:60000;J\nARES:1440;^\nAMIN:0;?\n"
    b"AMAX:1080;Z\nAFRT:540;0\nSCAN:2400;U\n\n"
)
VV = (
    b"VV\n00P\nVEND:Hokuyo Automatic Co.,Ltd.;[\nPROD:SOKUIKI Sensor TOP-URG UTM-30LX;P\n"
    b"FIRM:P.1.05(17/Apr./2009);M\nPROT:SCIP 2.0;N\nSERI:00903971;:\n\n"
)
II = (
    b"II\n00P\nMODL:UTM-30LX(Hokuyo Automatic Co.,Ltd.);U\nLASR:ON;9\n"
    b"SCSP:Initial(2400[rpm])<-Default setting by user;1\nMESM:CLASSIC;^\nSBPS:USB Full Speed;P\nTIME:4991D0;d\n"
    b"STAT:Sensor works well.;8\n\n"
)
FIRST_LINE = b"00]0LA00`0Kd00a0L000b0KB00a0Kc00b0K@00h0KR00h0K^00h0Jm00h0KG00g07"
LAST_LINE = b"e0Lh00d0MF00d0MC00a0Lde"
# Derived from the rules: 5432 mm, code 1 and 1234 mm at 16,000,000 ms.
GD = b"GD0539054101\n00P\nm2@0?\n1Dh0010CBS\n\n"

# A URG-04LX's, from the wiki of Hokuyo's URG Network.
URG_PP = (
    b"PP\n00P\nMODL:URG-04LX(Hokuyo Automatic Co.,Ltd.);N\nDMIN:20;4\nDMAX:5600;_\nARES:1024;\\\nAMIN:44;7\n"
    b"AMAX:725;o\nAFRT:384;6\nSCAN:600;e\n\n"
)
URG_RIG = {"rate": 10, "resolution": 360 / 1024, "field_of_view": 240}

WRAP = 2**24 / 1000  # s
PATIENCE = 0.15  # s


class Room:
    """A wall that is 1 mm further off with every tenth of a degree anticlockwise, but for the `special` beams."""

    def __init__(self, rig):
        self.count = round(rig.field_of_view / rig.resolution) + (rig.field_of_view < 360)
        self.first = -rig.field_of_view / 2
        self.step = rig.resolution
        self.special = {}
        self.times = []

    def advance(self, now):
        self.now = now

    def scan(self):
        self.times.append(self.now)
        ranges = wall(self.first + self.step * np.arange(self.count))
        for beam, value in self.special.items():
            ranges[beam] = value
        return Scan(0.0, radians(self.first), radians(self.step), ranges.astype(np.float32))


def wall(degrees):
    return 5 + degrees / 100


@pytest.fixture
def make():
    def harness(model=UTM_30LX, **settings):
        rig = Lidar(**settings)
        room = Room(rig)
        return DeviceHarness(stack, HokuyoEmulator(rig, room, model), room, rig, Hokuyo)

    with ExitStack() as stack:
        yield harness


@pytest.fixture
def harness(make):
    return make()


@pytest.fixture
def ask(harness):
    link = harness.link()

    def exchange(request, seconds=0.06):
        link.write(request + b"\n")
        return b"".join(harness.wait(0.005) or link.read() for _ in range(round(seconds / 0.005)))

    return exchange


def garbage(seed, size):
    pieces = [b"\n", b"\n\n", b"MD0000108001000\n", b"99b\n", b";", b"GD", b"0000", b"\xff", b"\0", b"BI9YM\n", b"-"]
    random = np.random.default_rng(seed)
    return b"".join(pieces[i] if i < len(pieces) else random.bytes(3) for i in random.integers(14, size=size))


def test_both_ends_agree_with_the_makers_examples():
    assert hokuyo.checksum(b"Hokuyo") == ord("o")
    assert checksummed_line(b"Hokuyo") == b"Hokuyoo\n"
    for text, value in (b"CB", 1234), (b"1Dh", 5432), (b"m2@0", 16_000_000):
        assert hokuyo.decode_number(text) == value
        assert encode_numbers(value, len(text)) == text


def test_the_driver_reads_the_captured_fields_even_when_a_sum_is_a_colon():
    told = {}
    for text in hokuyo.ReplySplitter().feed(PP + VV + II):
        told |= hokuyo.parse_fields(hokuyo.Reply.parse(text, text[:2]).lines)
    assert len(told) == 8 + 5 + 7 - 1
    assert (told["AMAX"], told["SERI"], told["TIME"]) == ("1080", "00903971", "4991D0")


def test_both_ends_agree_with_the_captured_scan_lines():
    lines = [FIRST_LINE, *[b"0" * 65] * 100, LAST_LINE]
    reply = hokuyo.Reply.parse(b"\n".join([b"ME0000108001100", b"99b", b"BI9YM", *lines]), b"ME0000108001100")
    stamp, values = reply.scan(2 * 1081)
    assert (reply.status, stamp, list(values[:6])) == ("99", 4821609, [45, 1809, 48, 1780, 49, 1792])
    assert scan_lines(values).splitlines() == lines


def test_the_emulator_answers_as_the_captured_device_did(harness, ask):
    assert (ask(b"PP"), ask(b"VV")) == (PP, VV)
    assert (ask(b"BM"), ask(b"BM")) == (b"BM\n00P\n\n", b"BM\n02R\n\n")
    harness.clock.sleep(0x4991D0 / 1000 + 0.0002 - harness.clock.now())
    assert ask(b"II") == II


def test_the_emulator_streams_as_the_captured_device_did(harness, ask):
    harness.clock.sleep(0.003)
    ask(b"RS")
    harness.clock.sleep(4821.6 - harness.clock.now())
    accepted, scan = ask(b"ME0000108001101", 0.2).split(b"\n\n", 1)
    assert accepted == b"ME0000108001101\n00P"
    assert scan.startswith(b"ME0000108001100\n99b\nBI9YM\n")
    assert (len(scan), scan.count(b"\n")) == (6717, 3 + 102 + 1)


def test_both_ends_agree_with_the_derived_single_scan(harness, ask):
    harness.body.special = {539: 5.432, 540: np.inf, 541: 1.234}
    harness.clock.sleep(0.012)
    ask(b"RS")
    ask(b"BM")
    harness.clock.sleep(16000.0 - harness.clock.now())
    assert ask(b"GD0539054101") == GD
    stamp, values = hokuyo.Reply.parse(GD[:-2], b"GD0539054101").scan(3)
    assert (stamp, list(values)) == (16_000_000, [5432, 1, 1234])


@pytest.mark.parametrize(
    ("requests", "status"),
    [
        (b"GDx000108001", b"01"),
        (b"GD0000x08001", b"02"),
        (b"GD00001080x1", b"03"),
        (b"MD0000108101000", b"04"),
        (b"MD0002000101000", b"05"),
        (b"MD0000108001x00", b"06"),
        (b"MD00001080010x0", b"07"),
        (b"GD0000108001", b"10"),
        (b"BM QT GE0000108001", b"10"),
        (b"MD0000", b"0C"),
        (b"GD000010800100", b"0D"),
        (b"XY", b"0E"),
        (b"SCIP2.0", b"0E"),
        (b"VV;seventeen-letters", b"0G"),
        (b"VV;*", b"0H"),
        (b"TM0 TM0", b"02"),
        (b"TM2", b"03"),
        (b"TM1", b"04"),
        (b"TM0 QT", b"0E"),
    ],
)
def test_the_emulator_refuses_a_wrong_request_with_its_status(ask, requests, status):
    answers = [ask(request) for request in requests.split()]
    assert answers[-1] == b"%b\n%b%c\n\n" % (requests.split()[-1], status, hokuyo.checksum(status))


def test_a_counted_stream_skips_sweeps_echoes_its_tag_and_ends(harness, ask):
    replies = [text.split(b"\n") for text in ask(b"MD0000108001203;mine", 0.4).split(b"\n\n")[1:-1]]
    assert [lines[0] for lines in replies] == [b"MD00001080012%02d;mine" % left for left in (2, 1, 0)]
    assert list(np.diff([hokuyo.decode_number(lines[2][:-1]) for lines in replies])) == [75, 75]
    assert len(harness.body.times) == 3


def test_a_cluster_is_its_least_distance_and_a_code_only_if_it_has_none(harness, ask):
    harness.body.special = dict(enumerate([2.0, 1.0, 3.0, np.inf, 4.0, np.nan, np.inf]))
    ask(b"BM")
    assert list(hokuyo.Reply.parse(ask(b"GD0000000603")[:-2], b"GD0000000603").scan(3)[1]) == [1000, 4000, 1]


def test_a_scan_is_taken_mid_sweep_and_comes_after_the_sweeps_end(harness):
    link = harness.link()
    link.write(b"MD0000108001000\n")
    harness.wait(0.005)
    link.read()
    while not (scan := link.read()):
        harness.clock.sleep(0.0005)
    assert len(scan) == 3372
    assert harness.clock.now() - harness.body.times[0] == pytest.approx(
        0.025 * 135 / 360 + 3372 * 10 / 12e6, abs=0.0005
    )


def test_the_emulator_answers_after_any_garbage(ask):
    for seed in range(5):
        ask(garbage(seed, 200) + b"x" * 2000)
        ask(b"QT")
        assert ask(b"PP") == PP


@pytest.mark.parametrize(
    ("settings", "count"),
    [({}, 1081), ({"rate": 10, "resolution": 0.36}, 751), ({"field_of_view": 360, "resolution": 1, "rate": 5}, 360)],
)
def test_the_driver_gives_the_bodys_ranges_at_their_angles_and_time(make, settings, count):
    harness = make(**settings)
    assert "UTM-30LX" in harness.connect().description
    scans = harness.run(1.0)
    scan = scans[-1]
    assert len(scan.ranges) == count
    assert scan.ranges == pytest.approx(wall(np.degrees(scan.angles)), abs=0.0016)
    assert scan.beam_interval == pytest.approx(harness.rig.resolution / 360 / harness.rig.rate)
    assert all(np.abs(scan.time - np.array(harness.body.times)).min() < 0.004 for scan in scans)


@pytest.mark.parametrize(("first", "step"), [(-120, 0.25), (60, -0.25), (240, 0.25)])
def test_a_sweep_is_placed_by_its_angles_with_nothing_in_range_outside_it(make, first, step):
    harness = make(field_of_view=180)
    harness.body.first = first
    harness.body.step = step
    ranges = harness.connect().read().ranges
    assert list(np.flatnonzero(np.isfinite(ranges))) == list(range(60, 781))
    assert ranges[60] == pytest.approx(wall(first if step > 0 else -120), abs=0.001)


def test_a_utm_30lx_tells_open_space_a_lost_beam_and_a_thing_too_near_apart(harness):
    harness.body.special = dict(enumerate([np.inf, 31.0, np.nan, 0.01, 0.023, 30.0]))
    ranges = harness.connect().read().ranges
    np.testing.assert_array_equal(ranges[:6], np.float32([np.inf, np.inf, np.nan, -np.inf, 0.023, 30.0]))


@pytest.mark.parametrize(
    ("name", "meanings"),
    [
        ("UTM-30LX(Hokuyo Automatic Co.,Ltd.)", {1: inf, 2: -inf, 4: -inf}),  # table 4 of the SCIP 2.0 specification
        ("URG-04LX(Hokuyo Automatic Co.,Ltd.)", {0: inf}),  # table 3, for this and the next two
        ("UBG-04LX-F01", {0: inf}),
        ("UHG-08LX", {0: inf}),
        ("UST-10LX", {65533: inf}),
        ("XYZ-01", {}),
    ],
)
def test_each_model_has_its_own_codes_and_any_other_is_an_unknown_range(make, monkeypatch, name, meanings):
    codes = [*range(20), 65532, 65533, 65534, 65535]
    harness = make(replace(UTM_30LX, name=name))
    monkeypatch.setattr(harness.emulator, "_measure", lambda: np.array(codes + [1000] * (1081 - len(codes))))
    ranges = harness.connect().read().ranges
    np.testing.assert_array_equal(ranges[: len(codes)], [meanings.get(code, nan) for code in codes])


def test_the_emulated_urg_04lx_speaks_scip_1_until_it_is_switched(make):
    harness = make(URG_04LX, **URG_RIG)
    link = harness.link()
    link.write(b"QT\nSCIP2.0\nPP\n")
    harness.wait(0.01)
    assert link.read() == b"QT\nE\n\nSCIP2.0\n0\n\n" + URG_PP


@pytest.mark.parametrize("booted", [True, False], ids=["SCIP 1.1", "SCIP 2.0"])
def test_a_urg_04lx_starts_in_either_protocol_and_its_weak_echo_is_not_a_clear_way(make, booted):
    harness = make(replace(URG_04LX, boots_in_scip_1=booted), **URG_RIG)
    harness.body.special = dict.fromkeys(range(330, 350), nan) | dict.fromkeys(range(400, 420), inf)
    scan = harness.connect().read()
    np.testing.assert_allclose(scan.ranges[scan.beams_at(np.radians([0, 24, 45]))], [nan, inf, wall(45)], atol=0.005)


def test_read_gives_the_same_scan_until_another_comes_and_then_only_the_newest(harness):
    lidar = harness.connect()
    first = lidar.read()
    harness.wait(0.01)
    assert lidar.read() is first
    harness.wait(0.07)
    before = harness.clock.now()
    assert lidar.read().time - first.time == pytest.approx(0.075, abs=0.001)
    assert harness.clock.now() == before


@pytest.mark.parametrize("left", [b"MD0000108001000\n", b"ME0000108001000\n", b"TM0\n", b"MD00"])
def test_the_driver_starts_whatever_an_earlier_program_left(harness, left):
    with closing(harness.link()) as link:
        link.write(left)
        harness.wait(0.5)
    harness.connect()
    assert harness.clock.now() - harness.run(0.2)[-1].time < 0.04


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 10}, "rate = 10, but the device's is 40"),
        ({"resolution": 0.5}, "resolution = 0.5, but the device's is 0.25"),
        ({"field_of_view": 360}, "field_of_view = 360, but the device's is 270"),
    ],
)
def test_a_rig_that_disagrees_with_the_device_is_refused_and_the_port_closed(harness, changes, message):
    with pytest.raises(Fault, match=f"^lidar: .*{message}"):
        harness.connect(**changes)
    assert harness.open_ends() == 1


@pytest.mark.parametrize("trouble", ["lost", "corrupt", "late", "partial"])
def test_the_driver_does_not_start_on_a_troubled_line(harness, trouble):
    harness.emulator.wire.trouble = trouble
    with pytest.raises(Fault, match=r"^lidar: no answer to QT"):
        harness.connect()
    assert harness.open_ends() == 1


def test_closing_ends_the_stream_and_may_be_repeated(harness):
    lidar = harness.connect()
    lidar.close()
    lidar.close()
    taken = len(harness.body.times)
    harness.wait(0.2)
    assert len(harness.body.times) <= taken + 1
    assert harness.open_ends() == 1


FAULTS = {
    "lost": (lambda emulator: setattr(emulator.wire, "trouble", "lost"), "lost or late"),
    "corrupt": (lambda emulator: setattr(emulator.wire, "trouble", "corrupt"), "garbled"),
    "late": (lambda emulator: setattr(emulator.wire, "trouble", "late"), "lost or late"),
    "partial": (lambda emulator: setattr(emulator.wire, "trouble", "partial"), "no good scan"),
    "unplugged": (lambda emulator: emulator.wire.unplug(), "is gone"),
    "frozen": (lambda emulator: setattr(emulator, "frozen", True), "ranges repeat"),
    "clock stopped": (lambda emulator: setattr(emulator, "clock_stopped", True), "clock stands still"),
    "self-check": (lambda emulator: setattr(emulator, "status", 21), "checking itself"),
    "hardware": (lambda emulator: setattr(emulator, "status", 57), r"hardware fault \(status 57\)"),
}


@pytest.mark.parametrize("phase", [0, 0.01, 0.02])
@pytest.mark.parametrize("fault", FAULTS)
def test_every_fault_is_raised_in_time_and_for_as_long_as_it_lasts(harness, fault, phase):
    inject, message = FAULTS[fault]
    lidar = harness.connect()
    harness.wait(phase)
    harness.run(0.1)
    inject(harness.emulator)
    assert harness.time_to_fault(f"^lidar: .*{message}") < PATIENCE + TICK + 0.013
    for _ in range(30):  # late scans flow again in this time
        harness.wait(TICK)
        with pytest.raises(Fault, match=r"^lidar"):
            lidar.read()


def restamped(reply, shift):
    echo, status, stamp, rest = reply.split(b"\n", 3)
    return b"%b\n%b\n%b%b" % (echo, status, time_line((hokuyo.decode_number(stamp[:-1]) + shift) % 2**24), rest)


@pytest.mark.parametrize("rate", [10, 40])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda reply: b"",
        lambda reply: damaged(reply, "corrupt"),
        lambda reply: damaged(reply, "partial"),
        lambda reply: reply[:-1],
        lambda reply: reply[:99] + bytes([reply[99] ^ 0x80]) + reply[100:],  # which the six-bit sum does not see
        lambda reply: restamped(reply, 4096),
        lambda reply: restamped(reply, -4096),
        lambda reply: garbage(0, 1000),
    ],
)
def test_one_bad_scan_is_passed_over(make, rate, spoil):
    harness = make(rate=rate)
    harness.connect()
    harness.corrupt_next_reply(spoil)
    scans = harness.run(0.5)
    assert all(np.abs(scan.ranges - wall(np.degrees(scan.angles))).max() < 0.002 for scan in scans)
    assert all(np.abs(scan.time - np.array(harness.body.times)).min() < 0.004 for scan in scans)
    assert scans[-1].time > harness.body.times[-2] - 0.004


def test_a_short_self_check_is_waited_out(harness):
    harness.connect()
    harness.emulator.status = 21
    harness.run(0.05)
    harness.emulator.status = 99
    assert harness.run(0.3)[-1].time > harness.body.times[-2] - 0.004


@pytest.mark.parametrize("model", [UTM_30LX, UST_10LX], ids=["UTM", "UST"])
def test_an_empty_hall_is_not_taken_for_a_frozen_lidar(make, model):
    harness = make(model)
    harness.body.special = dict.fromkeys(range(1081), np.inf)
    harness.connect()
    assert (harness.run(0.5)[-1].ranges == inf).all()


def test_a_backlog_that_nobody_read_is_stale_and_fresh_scans_follow_it(harness):
    lidar = harness.connect()
    harness.wait(0.05)
    harness.emulator.wire.trouble = "lost"
    harness.wait(0.5)
    with pytest.raises(Fault, match="no good scan"):
        lidar.read()
    harness.emulator.wire.trouble = None
    harness.wait(TICK)
    assert harness.run(0.1)[-1].time > harness.body.times[-2] - 0.004


def test_time_runs_on_through_the_wrap_of_the_devices_clock(harness):
    harness.clock.sleep(WRAP - 0.5)
    harness.connect()
    times = np.array([scan.time for scan in harness.run(1.0)])
    assert times[0] < WRAP < times[-1]
    assert np.diff(times) == pytest.approx(0.025, abs=0.001)


@pytest.mark.parametrize("drift", [-200e-6, 200e-6])
def test_time_follows_a_device_whose_clock_drifts(make, drift):
    harness = make(rate=5, resolution=1.5)
    harness.pace = 1 + drift
    lidar = harness.connect()
    errors = []
    for gap in np.random.default_rng(0).uniform(0.005, 0.025, 8000):  # 120 s, in which the clocks part by 24 ms
        harness.clock.sleep(gap)
        device_time = lidar.read().time * harness.pace
        errors.append((device_time + 0.1) % 0.2 - 0.1)
    assert np.abs(errors[-1000:]).max() < 0.012


def test_the_driver_keeps_a_bounded_buffer_and_only_ever_calls_garbage_garbled():
    splitter = hokuyo.ReplySplitter()
    for _ in range(100):
        assert splitter.feed(b"x" * 10_000) == []
    assert len(splitter.unfinished) < 40_000
    for text in splitter.feed(garbage(1, 50_000)):
        with pytest.raises(hokuyo.GarbledReply):
            hokuyo.Reply.parse(text, b"MD0000108001000").scan(1081)


@contextmanager
def relay(link, answer):
    """The address of a loopback socket whose bytes a thread carries to `link`, and sends what `answer` gives."""
    ended = threading.Event()

    def serve():
        with server.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not ended.is_set():
                if select.select([client], [], [], 0.001)[0]:
                    link.write(client.recv(4096))
                client.sendall(answer())

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield server.getsockname()
        finally:
            ended.set()
            thread.join()


class OneReplyAtATime(HokuyoLX):
    """hokuyolx loses its place if two replies come in one read, so each is held back until it waits for one."""

    wanted = threading.Semaphore(0)

    def _recv(self, header=None):
        self.wanted.release()
        return super()._recv(header)


def test_hokuyolx_reads_the_emulator(harness):
    link = harness.link()
    splitter = hokuyo.ReplySplitter()
    replies = []

    def next_reply():
        for _ in range(20 * (not replies)):
            harness.clock.sleep(0.0025)
            replies.extend(splitter.feed(link.read()))
            if replies:
                break
        return replies.pop(0) + b"\n\n" if replies and OneReplyAtATime.wanted.acquire(blocking=False) else b""

    with (
        relay(link, next_reply) as address,
        closing(OneReplyAtATime(addr=address, tsync=False, convert_time=False, timeout=120)) as peer,
    ):
        assert (peer.dmin, peer.ares, peer.amax, peer.scan_freq) == (23, 1440, 1080, 40)
        assert peer.version()["PROT"] == "SCIP 2.0"
        expected = 1000 * wall(np.degrees(peer.get_angles()))
        assert peer.get_dist()[1] == pytest.approx(expected, abs=1.6)
        assert peer.get_intens(100, 199, 4)[1][:, 0] == pytest.approx(expected[100:200:4], abs=1.6)
        scans, stamps, pending = zip(*peer.iter_dist(3, skips=1), strict=True)
        assert (pending, list(np.diff(stamps))) == ((2, 1, 0), [50, 50])
        assert scans[-1] == pytest.approx(expected, abs=1.6)
        assert [scan.shape for scan, _, _ in peer.iter_intens(1)] == [(1081, 2)]
        assert peer.tsync_enter()[0] == "00"
        assert peer.tsync_get() > stamps[-1]
        assert peer.tsync_exit()[0] == "00"


def test_the_driver_works_over_a_socket(harness):
    link = harness.link()
    clients = []
    with socket.create_server(("127.0.0.1", 0)) as server, ExitStack() as stack:

        def carry():
            if not clients:
                clients.append(stack.enter_context(server.accept()[0]))
                clients[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if select.select(clients, [], [], 0)[0]:
                link.write(clients[0].recv(4096))
            clients[0].sendall(link.read())

        stack.callback(harness.clock.every(0.001, carry))
        lidar = harness.connect(port=f"socket://127.0.0.1:{server.getsockname()[1]}")
        assert harness.run(0.2)[-1].ranges[540] == pytest.approx(5.0, abs=0.002)
        lidar.close()
