"""Seeded properties of every parser of a device's bytes: it refuses garbage, keeps little of it, and then recovers."""

import random
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from asobi.hardware.devices import arcos, hokuyo
from asobi.hardware.emulators.dynamixel.packets import Packet, Protocol1, Protocol2
from asobi.hardware.emulators.hokuyo import RequestError, ScanRequest, encode_reply, scan_lines, time_line

every_seed = pytest.mark.parametrize("seed", range(4))
ROUNDS = 500
REQUEST = b"MD0000004901000"
RANGES = np.arange(1000, 1050)
SCAN = encode_reply(REQUEST, "99", time_line(1234) + scan_lines(RANGES))
PINGS = {Protocol1: "ff ff 01 02 01 fb", Protocol2: "ff ff fd 00 01 03 00 01 19 4e"}  # from Robotis's manual


def mangled(dice, good):
    """Noise; or a good message with bytes changed, dropped, repeated or taken from elsewhere in it."""
    if dice.random() < 0.2:
        return dice.randbytes(dice.randrange(400))
    data = bytearray(good)
    for _ in range(dice.randint(1, 4)):
        start = dice.randint(0, len(data))
        other = dice.randrange(len(good))
        piece = dice.choice([b"", dice.randbytes(1), b"\xff" * 3, good[other:], good[:other]])
        data[start : start + dice.choice([0, 1, 1, 5, len(good)])] = piece
    return bytes(data)


def fed(dice, feed, data):
    """In pieces of any size."""
    cuts = sorted(dice.choices(range(len(data) + 1), k=dice.randrange(4)))
    return [one for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True) for one in feed(data[start:end])]


@every_seed
def test_the_scip_driver_calls_garbage_garbled_and_reads_the_second_scan_after_it(seed):
    dice = random.Random(seed)
    splitter = hokuyo.ReplySplitter()
    for _ in range(ROUNDS):
        *doubtful, last = fed(dice, splitter.feed, mangled(dice, SCAN) + 2 * SCAN)
        for text in doubtful:
            with suppress(hokuyo.GarbledReply):
                hokuyo.parse_fields(text.split(b"\n"))
            with suppress(hokuyo.GarbledReply):
                assert len(hokuyo.Reply.parse(text, REQUEST).scan(len(RANGES))[1]) == len(RANGES)
        time, ranges = hokuyo.Reply.parse(last, REQUEST).scan(len(RANGES))
        assert (time, ranges.tolist(), splitter.unfinished) == (1234, RANGES.tolist(), b"")


@every_seed
def test_the_scip_emulator_refuses_a_request_or_keeps_it_within_the_lidars_steps(seed):
    dice = random.Random(seed)
    taken = 0
    for _ in range(10 * ROUNDS):
        with suppress(RequestError):
            order = ScanRequest.parse(mangled(dice, REQUEST + b";tag"), 1080)
            assert 0 <= order.start_step <= order.end_step <= 1080 and order.echo
            taken += 1
    assert 0 < taken < 5 * ROUNDS


@every_seed
def test_arcos_finds_the_first_packet_after_garbage(seed):
    dice = random.Random(seed)
    unpacker = arcos.PacketParser()
    for number in range(ROUNDS):
        good = arcos.encode_packet(arcos.Command.VEL, number)
        assert fed(dice, unpacker.feed, mangled(dice, good) + good)[-1] == good[3:-2]
        assert len(unpacker.unfinished) < 3 + 255


@every_seed
def test_an_arcos_status_of_any_length_and_contents_is_finite_or_ignored(seed):
    dice = random.Random(seed)
    payloads = (b"\x32" + bytes(dice.choices([0, 1, 2, 255], k=dice.randrange(60))) for _ in range(ROUNDS))
    statuses = [status for status in map(arcos.StatusPacket.parse, payloads) if status]
    assert 0 < len(statuses) < ROUNDS and np.isfinite([(one.turn_rate, one.voltage) for one in statuses]).all()


@every_seed
@pytest.mark.parametrize("protocol", PINGS)
def test_a_servo_finds_a_packet_after_garbage_once_the_line_has_paused_or_carried_260_bytes(seed, protocol):
    dice = random.Random(seed)
    framing = protocol()
    ping = bytes.fromhex(PINGS[protocol])
    for second in range(ROUNDS):
        at_once, after_a_pause = (partial(framing.packets, start=time, end=time) for time in (second, second + 0.2))
        fed(dice, at_once, mangled(dice, ping))
        found = fed(dice, after_a_pause, ping) if second % 2 else fed(dice, at_once, 45 * ping)
        assert found[-1] == Packet(1, 1, b"", True)
