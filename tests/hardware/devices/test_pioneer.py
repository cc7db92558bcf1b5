from cmath import rect
from contextlib import ExitStack
from itertools import count
from math import pi, radians, remainder, tau

import numpy as np
import pytest

from asobi.hardware.devices.arcos import Command, PacketParser, StatusPacket, encode_packet
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.pioneer import Pioneer
from asobi.hardware.emulators.pioneer import PioneerEmulator, frame_payload
from asobi.hardware.emulators.wire import damaged
from asobi.rigs.parts import WheeledBase
from tests.support.lock_step import TICK, DeviceHarness

# These three are literal in several independent drivers. The rest are derived from the protocol's rules.
SYNC0, SYNC1, SYNC2 = map(bytes.fromhex, ["FA FB 03 00 00 00", "FA FB 03 01 00 01", "FA FB 03 02 00 02"])
ENABLE = bytes.fromhex("FA FB 06 04 3B 01 00 05 3B")
SONAR_OFF = bytes.fromhex("FA FB 06 1C 3B 00 00 1C 3B")
STOP = bytes.fromhex("FA FB 03 1D 00 1D")
FORWARD = bytes.fromhex("FA FB 06 0B 3B 2C 01 37 3C")
BACKWARD = bytes.fromhex("FA FB 06 0B 1B 2C 01 37 1C")
RIGHT = bytes.fromhex("FA FB 06 15 1B 1E 00 33 1B")
SHORTEST_STATUS = bytes.fromhex("FA FB 16 33 E8 03 38 7F 00 04 2C 01 2C 01 7D 00 00 00 04 01 00 00 00 BD F9")
PULSE = SYNC0
OPEN = SYNC1

BYTE = 10 / 9600  # s
PATIENCE = 0.22  # s


class Cart:
    """Wheels that are at their set-points at once."""

    def __init__(self):
        self.now = 0.0
        self.position = 0j
        self.heading = 0.0
        self.speed = 0.0
        self.turn_rate = 0.0
        self.told = []

    def advance(self, now):
        elapsed = now - self.now
        self.now = now
        self.position += rect(self.speed * elapsed, self.heading)
        self.heading += self.turn_rate * elapsed

    def drive(self, speed, turn_rate):
        self.speed = speed
        self.turn_rate = turn_rate
        self.told.append((speed, turn_rate))

    def odometry(self):
        return self.position, self.heading, self.speed, self.turn_rate


@pytest.fixture
def make():
    def harness(**settings):
        rig = WheeledBase(**settings)
        cart = Cart()
        return DeviceHarness(stack, PioneerEmulator(rig, cart), cart, rig, Pioneer)

    with ExitStack() as stack:
        yield harness


@pytest.fixture
def harness(make):
    return make()


@pytest.fixture
def tell(harness):
    """Send bytes with no driver, and return what comes back."""
    link = harness.link()

    def exchange(data, seconds=0.1):
        link.write(data)
        harness.wait(seconds)
        return link.read()

    exchange.hang_up = link.close
    return exchange


@pytest.fixture
def heard(harness):
    """Each packet that reaches the emulator from now on, and when."""
    packets = []
    receive = harness.emulator.wire.receive
    unpacker = PacketParser()

    def spy(now):
        pieces = receive(now)
        packets.extend((frame_payload(payload), time) for time, data in pieces for payload in unpacker.feed(data))
        return pieces

    harness.emulator.wire.receive = spy
    return packets


def moving(harness, speed=0.3, turn_rate=0.0):
    """Connect and drive. Returns what keeps the base driving."""
    base = harness.connect()
    base.enable()
    harness.run(0.3, lambda: base.drive(speed, turn_rate))
    return lambda: base.drive(speed, turn_rate)


def statuses(data):
    return [StatusPacket.parse(payload) for payload in PacketParser().feed(data)]


def garbage(seed, size):
    pieces = [b"\xfa\xfb", b"\xfa", b"\xfa\xfb\xff", b"\xfa\xfb\x00", b"\xfa\xfb\x02\x00\x00", FORWARD[:-1] + b"x"]
    random = np.random.default_rng(seed)
    return b"".join(pieces[i] if i < len(pieces) else random.bytes(3) for i in random.integers(10, size=size))


@pytest.mark.parametrize(
    ("command", "vector"),
    [
        ((0,), SYNC0),
        ((1,), SYNC1),
        ((2,), SYNC2),
        ((Command.ENABLE, 1), ENABLE),
        ((Command.SONAR, 0), SONAR_OFF),
        ((Command.STOP,), STOP),
        ((Command.VEL, 300), FORWARD),
        ((Command.VEL, -300), BACKWARD),
        ((Command.RVEL, -30), RIGHT),
    ],
)
def test_commands_match_their_vectors(command, vector):
    assert encode_packet(*command) == vector == frame_payload(vector[3:-2])


def test_the_shortest_status_packet_is_read_however_it_is_cut():
    unpacker = PacketParser()
    [payload] = [payload for byte in SHORTEST_STATUS for payload in unpacker.feed(bytes([byte]))]
    assert StatusPacket.parse(payload) == StatusPacket(
        (1000, 2**15 - 200, 1024), (300, 300), 0, 12.5, False, False, True, False, 25
    )
    assert frame_payload(payload) == SHORTEST_STATUS


def test_without_a_turn_rate_of_its_own_a_packet_gives_that_of_the_wheels():
    payload = SHORTEST_STATUS[3:10] + (-100).to_bytes(2, "little", signed=True) + SHORTEST_STATUS[12:-2]
    assert StatusPacket.parse(payload).turn_rate == pytest.approx(200 * 0.0056)


def test_the_emulator_connects_and_obeys_the_vectors(harness, tell):
    assert (tell(SYNC1), tell(SYNC0), tell(SYNC1)) == (b"", SYNC0, SYNC1)
    assert PacketParser().feed(tell(SYNC2)) == [b"\x02emulated\0Pioneer\0p3dx-sh\0"]
    assert tell(b"", 0.3) == b""
    tell(OPEN + FORWARD)
    assert (harness.emulator.motors_on, harness.body.told) == (False, [])
    tell(ENABLE + RIGHT + BACKWARD + STOP)
    assert harness.body.told == [(0.3, 0), (0.3, radians(-30)), (-0.3, radians(-30)), (0, 0)]


def test_the_emulators_status_starts_as_the_vector_does_and_comes_every_100_ms(harness, tell):
    harness.body.odometry = lambda: (1.0002 - 0.2003j, pi / 2 + 0.0005, 0.3001, 0.0)
    [with_sonar] = statuses(tell(SYNC0 + SYNC1 + SYNC2 + OPEN + ENABLE, 0.2))[3:]
    tell(SONAR_OFF, 0.2)
    packets = PacketParser().feed(tell(b"", 1.0))
    assert [payload[:20] for payload in packets] == [SHORTEST_STATUS[3:-2]] * 10
    assert with_sonar.size > StatusPacket.parse(packets[0]).size
    assert (with_sonar.voltage, with_sonar.turn_rate) == (12.5, 0)


def test_the_emulator_caps_its_speeds(harness, tell):
    tell(SYNC0 + SYNC1 + SYNC2 + OPEN + ENABLE + encode_packet(Command.VEL, 2000) + encode_packet(Command.RVEL, -400))
    assert harness.emulator.command == (1.2, radians(-300))
    tell(encode_packet(Command.SETV, 200) + encode_packet(Command.SETRV, 20))
    assert harness.emulator.command == (0.2, radians(-20))


def test_the_emulators_watchdog_stops_it_after_two_seconds_and_any_packet_resumes(harness, tell):
    tell(SYNC0 + SYNC1 + SYNC2 + OPEN + ENABLE + FORWARD, 2.0)
    assert harness.emulator.command == (0.3, 0)
    tell(b"")
    assert harness.emulator.command == (0, 0)
    tell(PULSE)
    assert harness.body.told == [(0.3, 0), (0, 0), (0.3, 0)]


def test_the_emulator_obeys_the_first_packet_after_any_garbage(harness, tell):
    tell(SYNC0 + SYNC1 + SYNC2 + OPEN + ENABLE)
    for seed in range(1, 6):
        odd_packets = (
            frame_payload(b"\x0b")
            + frame_payload(b"\x0b\x3b\x01")
            + frame_payload(b"\x0b\x2bab")
            + frame_payload(b"\xee")
        )
        tell(garbage(seed, 50) + odd_packets + encode_packet(Command.VEL, seed), 0.4)
    assert harness.body.told == [(seed / 1000, 0) for seed in range(1, 6)]


def test_the_unpacker_finds_every_packet_among_garbage_and_keeps_little():
    stream = b"".join(garbage(seed, 30) + SHORTEST_STATUS for seed in range(200)) + b"\xfa\xfb\xff" * 1000
    unpacker = PacketParser()
    found = []
    for start in range(0, len(stream), 7):
        found += unpacker.feed(stream[start : start + 7])
        assert len(unpacker.unfinished) < 3 + 255
    assert found == [SHORTEST_STATUS[3:-2]] * 200


def test_connecting_sets_the_rigs_limits_and_leaves_the_motors_off(harness, heard):
    base = harness.connect(max_speed=0.5, max_turn_rate=90, acceleration=0.8, turn_acceleration=200)
    settings = [(1, 1), (4, 0), (28, 0), (44, 3), (6, 500), (10, 90), (5, 800), (5, -800), (23, 200), (23, -200)]
    assert [data for data, _ in heard] == [
        STOP,
        SYNC0,
        SYNC1,
        SYNC2,
        *(encode_packet(*setting) for setting in settings),
    ]
    assert base.description == "Pioneer p3dx-sh, named emulated"
    harness.run(1.0, lambda: base.drive(0.3, 0))
    assert not harness.emulator.motors_on
    base.enable()
    assert harness.emulator.motors_on
    assert harness.body.told == []


@pytest.mark.parametrize("left", [SYNC0, SYNC0 + SYNC1, SYNC0 + SYNC1 + SYNC2, SYNC0 + SYNC1 + SYNC2 + OPEN])
def test_the_driver_takes_over_an_earlier_connection_without_resuming_its_speed(harness, tell, left):
    tell(left + (ENABLE + FORWARD) * (len(left) > 12), 2.2)
    tell.hang_up()
    harness.body.told.clear()
    harness.connect().enable()
    assert harness.run(0.3)[-1].speed == 0
    assert harness.body.told == []


@pytest.mark.parametrize("trouble", ["lost", "corrupt", "late", "partial"])
def test_the_driver_does_not_start_on_a_troubled_line(harness, trouble):
    harness.emulator.wire.trouble = trouble
    with pytest.raises(Fault, match=r"^base: no Pioneer answers .* 9600 baud"):
        harness.connect()
    assert harness.open_ends() == 1


@pytest.mark.parametrize(
    ("handle", "value", "message"), [("subclass", "amigo", "'amigo'"), ("stop_switch", True, "emergency-stop")]
)
def test_a_base_that_cannot_be_used_is_refused_and_the_port_closed(harness, handle, value, message):
    setattr(harness.emulator, handle, value)
    with pytest.raises(Fault, match=f"^base: .*{message}"):
        harness.connect()
    assert harness.open_ends() == 1


def test_enabling_fails_if_the_flag_does_not_confirm_it_and_leaves_the_motors_off(harness):
    base = harness.connect()
    harness.emulator.frozen = True
    with pytest.raises(Fault, match=r"^base: its motors do not come on"):
        base.enable()
    harness.wait(TICK)
    assert not harness.emulator.motors_on


@pytest.mark.parametrize("baud", [9600, 115200])
def test_the_state_is_the_bodys_at_the_time_that_it_gives(make, baud):
    harness = make(baud=baud)
    drive = moving(harness, 0.7)
    harness.emulator.voltage = 26.04  # more than the packet's first, one-byte figure holds
    states = harness.run(1.0, drive)
    for state in states:
        assert state.position == pytest.approx(
            harness.body.position - 0.7 * (harness.clock.now() - state.time), abs=0.003
        )
    assert (state.speed, state.voltage) == (0.7, 26.0)


def test_heading_wraps_and_the_turn_rate_is_the_packets_finest(harness):
    drive = moving(harness, 0.0, radians(-101))
    for state in harness.run(4.0, drive):
        heading = harness.body.heading - radians(-101) * (harness.clock.now() - state.time)
        assert abs(state.heading) <= pi
        assert remainder(state.heading - heading, tau) == pytest.approx(0, abs=0.007)
        assert state.turn_rate == pytest.approx(radians(-101))


@pytest.mark.parametrize("subclass", ["p3dx-sh", "p3dx"])
def test_position_runs_on_through_the_wraps_of_its_15_bits(harness, subclass):
    harness.emulator.subclass = subclass
    start = harness.connect().read().position
    for _ in range(20):
        harness.body.position += 4 - 3j
        state = harness.run(0.2)[-1]
    assert state.position - start == pytest.approx(80 - 60j, abs=0.001)


def test_speeds_are_capped_and_a_nan_stops_the_base(harness):
    moving(harness, -1e9, 1e9)
    assert harness.emulator.command == (-0.75, radians(110))
    with pytest.raises(Fault, match=r"^base: .*nan"):
        harness.device.drive(np.nan, 0)
    harness.wait(TICK)
    assert harness.emulator.command == (0, 0)


def test_only_what_changed_is_sent_and_the_rest_often_enough_for_the_watchdog(harness, heard):
    drive = moving(harness, 0.3, radians(-30))
    heard.clear()
    harness.run(3.0, drive)
    assert {data for data, _ in heard} == {FORWARD, RIGHT}
    assert all(0.19 < gap < 0.25 for gap in np.diff([time for data, time in heard if data == RIGHT]))
    assert harness.body.told == [(0.3, 0), (0.3, radians(-30))]


@pytest.mark.parametrize("interval", [0.001, 0.005, 0.02])
def test_commands_never_pile_up_and_a_stop_is_soon_out(harness, interval):
    moving(harness)
    for speed, turn_rate in np.random.default_rng(0).uniform(-0.7, 0.7, (200, 2)):
        harness.clock.sleep(interval)
        harness.device.drive(speed, turn_rate)
    for _ in range(50):
        harness.device.stop()
    harness.wait(0.0475)  # at worst 20 bytes ahead of two lower speeds, and then the stop's own 6
    assert harness.emulator.command == (0, 0)
    harness.device.drive(0.1, 0)
    harness.wait(0.0125)
    assert harness.emulator.command == (0.1, 0)


def test_fifty_changes_a_second_all_get_through(harness):
    moving(harness)
    harness.wait(TICK)
    for step in range(1, 50):
        harness.device.drive(0.3 + step / 1000, radians(step))
        harness.wait(0.02)
        assert harness.emulator.command == pytest.approx((0.3 + step / 1000, radians(step)))


def test_on_a_busy_line_a_lower_speed_goes_out_and_a_higher_one_is_dropped(harness):
    moving(harness)
    harness.wait(TICK)
    harness.body.told.clear()
    before = harness.clock.now()
    for speed in 0.4, 0.5, 0.2, 0.6:
        harness.device.drive(speed, 0)
        harness.device.read()
    assert harness.clock.now() == before
    harness.run(0.1)
    assert [speed for speed, _ in harness.body.told] == [0.4, 0.2]


@pytest.mark.parametrize("action", [lambda base: base.drive(0.1, 0), Pioneer.enable, Pioneer.stop, Pioneer.close])
def test_nothing_resumes_the_old_speeds_after_the_watchdog_has_tripped(harness, action):
    moving(harness, 0.5, 1.0)
    harness.wait(2.5)
    assert harness.body.told[-1] == (0, 0)
    harness.body.told.clear()
    action(harness.device)
    harness.wait(0.1)
    assert set(harness.body.told) <= {(0.1, 0)}


def test_closing_stops_turns_the_motors_off_waits_and_hangs_up(harness, heard):
    moving(harness)
    harness.wait(TICK)
    heard.clear()
    harness.device.close()
    harness.device.close()
    harness.device.stop()
    harness.wait(TICK)
    assert [data for data, _ in heard] == [STOP, encode_packet(4, 0), encode_packet(2, 1)]
    assert heard[2][1] - heard[1][1] > 0.09
    assert (harness.emulator.motors_on, harness.emulator.command, harness.open_ends()) == (False, (0, 0), 1)


FAULTS = {
    "lost": (lambda emulator: setattr(emulator.wire, "trouble", "lost"), "behind"),
    "corrupt": (lambda emulator: setattr(emulator.wire, "trouble", "corrupt"), "behind"),
    "late": (lambda emulator: setattr(emulator.wire, "trouble", "late"), "behind"),
    "partial": (lambda emulator: setattr(emulator.wire, "trouble", "partial"), "behind"),
    "unplugged": (lambda emulator: emulator.wire.unplug(), "is gone"),
    "frozen": (lambda emulator: setattr(emulator, "frozen", True), "frozen"),
    "switch": (lambda emulator: setattr(emulator, "stop_switch", True), "emergency-stop"),
    "stall": (lambda emulator: setattr(emulator, "stalled", True), "stalled"),
    "bump": (lambda emulator: setattr(emulator, "bumped", True), "bumper"),
    "motors off": (lambda emulator: setattr(emulator, "motors_on", False), "motors have gone off"),
}


@pytest.mark.parametrize("phase", [0, 0.035, 0.065, 0.085])
@pytest.mark.parametrize("fault", FAULTS)
def test_every_fault_is_raised_in_time_and_for_as_long_as_it_lasts(harness, fault, phase):
    inject, message = FAULTS[fault]
    drive = moving(harness)
    harness.wait(phase)
    inject(harness.emulator)
    # A packet that was on the line at the onset is still good, and the stop has to cross the line too.
    assert harness.time_to_fault(f"^base: .*{message}", drive) < PATIENCE + 37 * BYTE + TICK < 0.3 - 6 * BYTE
    harness.device.stop()
    for _ in range(40):  # late packets flow again in this time
        harness.wait(TICK)
        with pytest.raises(Fault, match=r"^base"):
            harness.device.read()
    assert fault == "unplugged" or harness.emulator.command == (0, 0)


def test_a_base_that_froze_at_rest_is_found_out_when_told_to_move(harness):
    moving(harness, 0.0)
    harness.emulator.frozen = True
    harness.run(1.0)
    assert harness.time_to_fault("^base: it is frozen", lambda: harness.device.drive(0.3, 0)) < 0.7


@pytest.mark.parametrize(
    "command",
    [lambda tick: (0.3, 0), lambda tick: (0, 0.5), lambda tick: (0.3, (-1) ** tick)],
    ids=["ahead", "turning", "weaving"],
)
def test_jitter_in_the_heading_does_not_hide_a_base_that_ignores_its_commands(harness, command):
    moving(harness, 0.0)
    harness.emulator.frozen = True
    harness.emulator.heading_jitter = 1
    ticks = count()
    assert (
        harness.time_to_fault("^base: it is frozen or stuck", lambda: harness.device.drive(*command(next(ticks)))) < 0.7
    )


def test_jitter_in_the_heading_does_not_hide_odometry_that_freezes_under_way(harness):
    drive = moving(harness)
    harness.emulator.frozen = True
    harness.emulator.heading_jitter = 1
    assert harness.time_to_fault("^base: it is frozen: ", drive) < 0.3


def test_a_creeping_base_is_not_taken_for_a_frozen_one(harness):
    drive = moving(harness, 0.001)
    assert harness.run(3.0, drive)[-1].position == pytest.approx(0.003, abs=0.001)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda reply: b"",
        lambda reply: damaged(reply, "corrupt"),
        lambda reply: damaged(reply, "partial"),
        lambda reply: reply[:2] + b"\xc8" + reply[3:],
        lambda reply: frame_payload(b"\x20" + reply[4:-2]),
        lambda reply: frame_payload(reply[3:10]),
        lambda reply: garbage(0, 15),
    ],
)
def test_a_bad_packet_now_and_then_is_passed_over(harness, spoil):
    drive = moving(harness)
    for _ in range(4):
        harness.corrupt_next_reply(spoil)
        for state in harness.run(0.6, drive):
            position = harness.body.position - 0.3 * (harness.clock.now() - state.time)
            assert state.position == pytest.approx(position, abs=0.002)


def test_packets_that_nobody_read_are_fresh_only_if_none_is_missing(harness):
    base = harness.connect()
    harness.wait(3.0)
    assert harness.clock.now() - base.read().time < 0.14
    harness.emulator.wire.trouble = "late"
    harness.wait(3.0)
    with pytest.raises(Fault, match="behind"):
        base.read()


def test_a_bump_between_two_reads_is_not_missed(harness):
    base = harness.connect()
    for bumped in True, False:
        harness.emulator.bumped = bumped
        harness.wait(0.2)
    with pytest.raises(Fault, match="bumper"):
        base.read()
