"""The servo emulator against the packets in ROBOTIS's e-Manual, and against rustypot, an independent client."""

import json
import math
import random
import statistics
import subprocess
import sys
import time

import pytest

from asobi.rigs.parts import Servo
from tests.support.servo_bus import ServoBusHarness, packet_1, packet_2

STEP = math.tau / 4096
PING_1 = "FF FF 01 02 01 FB"
OK_1 = "FF FF 01 02 00 FC"
PING_2 = "FF FF FD 00 01 03 00 01 19 4E"
OK_2 = "FF FF FD 00 01 04 00 55 00 A1 0C"
READ_POSITION_2 = "FF FF FD 00 01 07 00 02 84 00 04 00 1D 15"
SYNC_READ_2 = "FF FF FD 00 FE 09 00 82 84 00 04 00 01 02 CE FA"
REBOOT_2 = "FF FF FD 00 01 03 00 08 2F 4E"
AT_166 = "FF FF FD 00 01 08 00 55 00 A6 00 00 00 8C C0"


def harness_of(model, protocol, ids=(1, 2), **keywords):
    return ServoBusHarness({str(id): Servo(id=id, model=model) for id in ids}, protocol, **keywords)


@pytest.fixture
def one():
    with harness_of("MX-28", 1, ids=(0, 1, 2)) as harness:
        yield harness


@pytest.fixture
def two():
    with harness_of("XM430-W350", 2) as harness:
        yield harness


def write_2(harness, address, size, value):
    """The error byte that a write to servo 1 is answered with."""
    return harness.exchange(packet_2(1, 3, address, 0, *value.to_bytes(size, "little", signed=True)))[8]


def answers(harness, request, reply):
    return harness.exchange(request) == bytes.fromhex(reply)


def test_protocol_1_pings_and_reads_as_in_the_manual(one):
    one.servos[1]["temperature"] = 32
    assert answers(one, PING_1, OK_1)
    assert answers(one, "FF FF 01 04 02 2B 01 CC", "FF FF 01 03 00 20 DB")


def test_a_registered_write_waits_for_action(one):
    assert answers(one, "FF FF 01 05 04 1E F4 01 E2", OK_1)
    assert (one.servos[1]["goal_position"], one.servos[1]["registered"]) == (2048, 1)
    assert answers(one, "FF FF FE 02 05 FA", "")
    assert (one.servos[1]["goal_position"], one.servos[1]["registered"]) == (500, 0)


def test_protocol_1_writes_and_reads_groups_as_in_the_manual(one):
    assert answers(one, "FF FF FE 0E 83 1E 04 00 10 00 50 01 01 20 02 60 03 67", "")
    assert [(one.servos[id]["goal_position"], one.servos[id]["moving_speed"]) for id in (0, 1)] == [
        (0x010, 0x150),
        (0x220, 0x360),
    ]
    one.servos[2].frozen = True
    one.servos[1]["goal_position"] = one.servos[2]["position"] = 0x8000
    assert answers(one, "FF FF FE 09 92 00 02 01 1E 02 02 24 1D", "FF FF 01 04 00 00 80 7A FF FF 02 04 00 00 80 79")


def test_protocol_1_reports_alarms_in_the_error_byte_and_takes_the_torque_limit_away(one):
    one.servos[1].alarm("overload")
    one.servos[1].alarm("overheating")
    assert answers(one, PING_1, "FF FF 01 02 24 D8")
    assert one.servos[1]["torque_limit"] == 0


def test_protocol_1_gives_a_negative_position_in_twos_complement_and_a_load_with_a_sign_bit(one):
    one.servos[1]["min_position"] = 4095
    one.joints[1].angle = (-4096 - 2048) * STEP
    one.joints[1].torque = -300 / 1023 * 2.5
    assert answers(one, "FF FF 01 04 02 24 06 CE", "FF FF 01 08 00 00 F0 00 00 2C 05 D5")


def test_a_goal_turns_the_torque_on_in_1_0_firmware_and_a_broadcast_turns_it_off(one):
    assert answers(one, packet_1(1, 3, 30, 0, 8), OK_1)
    assert (one.joints[1].max_torque, one.joints[1].stiffness) == pytest.approx((2.5, 0.158 * 32 * 2.5))
    assert answers(one, "FF FF FE 04 03 18 00 E2", "")
    assert one.joints[1].max_torque == 0


@pytest.mark.parametrize(
    ("request_", "bit"),
    [
        (packet_1(1, 3, 30, 0, 16), 1),
        (packet_1(1, 3, 24, 2), 3),
        (bytes.fromhex("FF FF 01 02 01 00"), 4),
        (packet_1(1, 0x77), 6),
        (packet_1(1, 5), 6),
    ],
    ids=["goal past the limit", "range", "checksum", "unknown instruction", "action with nothing registered"],
)
def test_protocol_1_refuses_with_the_manuals_error_bits(one, request_, bit):
    assert one.exchange(request_) == packet_1(1, 1 << bit)


def test_only_the_lock_shuts_the_eeprom_of_1_0_firmware(one):
    for address, value in (24, 1), (5, 7), (47, 1), (5, 9):
        one.exchange(packet_1(1, 3, address, value))
    assert one.servos[1]["return_delay"] == 7


def test_protocol_2_pings_reads_and_writes_as_in_the_manual(two):
    two.servos[1]["model"] = 1030
    two.servos[1]["firmware"] = 38
    two.joints[0].angle = (166 - 2048) * STEP
    assert answers(two, PING_2, "FF FF FD 00 01 07 00 55 00 06 04 26 65 5D")
    assert answers(two, READ_POSITION_2, AT_166)
    assert answers(two, "FF FF FD 00 01 09 00 03 74 00 00 02 00 00 CA 89", OK_2)
    assert two.servos[1]["goal_position"] == 512


def test_protocol_2_writes_and_reads_groups_as_in_the_manual(two):
    two.joints[0].angle = (166 - 2048) * STEP
    two.joints[1].angle = (2079 - 2048) * STEP
    assert answers(two, SYNC_READ_2, AT_166 + "FF FF FD 00 02 08 00 55 00 1F 08 00 00 BA BE")
    assert answers(two, "FF FF FD 00 FE 11 00 83 74 00 04 00 01 96 00 00 00 02 AA 00 00 00 82 87", "")
    assert [servo["goal_position"] for servo in two.servos.values()] == [150, 170]
    two.servos[1]["voltage"] = 119
    two.servos[2]["temperature"] = 36
    assert answers(
        two,
        "FF FF FD 00 FE 0D 00 92 01 90 00 02 00 02 92 00 01 00 1A 05",
        "FF FF FD 00 01 06 00 55 00 77 00 C3 69 FF FF FD 00 02 05 00 55 00 24 8B A9",
    )


def test_a_bulk_write_sets_another_register_in_each_servo(two):
    assert answers(two, packet_2(254, 0x93, 1, 65, 0, 1, 0, 1, 2, 84, 0, 2, 0, 44, 1), "")
    assert (two.servos[1]["led"], two.servos[2]["p_gain"]) == (1, 300)


def test_a_broadcast_ping_is_answered_by_all_in_turn(two):
    assert two.exchange(packet_2(254, 1)) == b"".join(packet_2(id, 0x55, 0, 0xFC, 0x03, 45) for id in (1, 2))


def test_clear_forgets_whole_turns(two):
    two.joints[0].angle = (166 - 2048 + 3 * 4096) * STEP
    assert answers(two, "FF FF FD 00 01 08 00 10 01 44 58 4C 22 B1 DC", OK_2)
    assert answers(two, READ_POSITION_2, AT_166)


def test_protocol_2_stuffs_and_unstuffs(two):
    write_2(two, 11, 1, 4)
    assert answers(two, "FF FF FD 00 01 0A 00 03 74 00 FF FF FD FD FF 23 E5", OK_2)
    assert two.servos[1]["goal_position"] == -131073
    two.joints[0].angle = (-131073 - 2048) * STEP
    assert answers(two, READ_POSITION_2, "FF FF FD 00 01 09 00 55 00 FF FF FD FD FF DA 9E")


def test_torque_shuts_the_eeprom_of_2_0_firmware_until_a_broadcast_turns_it_off(two):
    write_2(two, 64, 1, 1)
    assert two.joints[0].stiffness == pytest.approx(18.9, abs=0.05)
    assert answers(two, packet_2(1, 3, 9, 0, 0), "FF FF FD 00 01 04 00 55 07 B0 8C")
    assert answers(two, "FF FF FD 00 FE 06 00 03 40 00 00 2E 16", "")
    assert answers(two, packet_2(1, 3, 9, 0, 0), OK_2)


def test_protocol_2_refuses_with_the_manuals_error_numbers(two):
    assert two.exchange(packet_2(1, 0x77))[8] == 2
    assert two.exchange(PING_2[:-2] + "00")[8] == 3
    writes = (64, 1, 2), (116, 2, 100), (116, 4, 5000), (132, 4, 0), (66, 1, 0)
    assert [write_2(two, *write) for write in writes] == [4, 5, 6, 7, 7]


def test_a_shutdown_keeps_the_torque_off_until_a_reboot(two):
    write_2(two, 64, 1, 1)
    two.servos[1].alarm("overload")
    assert write_2(two, 64, 1, 1) == 0x80
    assert (two.servos[1]["hardware_error"], two.joints[0].max_torque) == (0x20, 0)
    two.exchange(REBOOT_2, wait=1.0)
    assert write_2(two, 64, 1, 1) == 0
    assert two.joints[0].max_torque == 4.1


def test_a_reboot_resets_the_ram_and_keeps_the_eeprom(two):
    write_2(two, 9, 1, 3)
    write_2(two, 84, 2, 100)
    assert answers(two, REBOOT_2, OK_2)
    assert answers(two, PING_2, "")
    assert (two.servos[1]["return_delay"], two.servos[1]["p_gain"]) == (3, 800)


def test_the_watchdog_stops_the_motion_and_bars_goals_until_it_is_cleared(two):
    for write in (112, 4, 10), (98, 1, 5), (64, 1, 1), (116, 4, 4000):
        write_2(two, *write)
    for _ in range(5):
        two.exchange(PING_2, wait=0.09)
    assert two.servos[1]["bus_watchdog"] == 5
    two.clock.sleep(0.02)
    stopped_at = two.joints[0].angle
    two.clock.sleep(1.0)
    assert two.joints[0].angle == stopped_at == pytest.approx(0.46 * 10 * 0.229 * math.tau / 60, abs=0.005)
    assert two.servos[1]["bus_watchdog"] == -1
    assert [write_2(two, *write) for write in ((116, 4, 0), (98, 1, 0), (116, 4, 0))] == [4, 0, 0]


@pytest.mark.parametrize("level", [0, 1, 2])
def test_the_status_return_level_says_what_is_answered(one, level):
    one.servos[1]["status_return_level"] = level
    answered = [bool(one.exchange(packet)) for packet in (PING_1, packet_1(1, 2, 0, 2), packet_1(1, 3, 25, 1))]
    assert answered == [True, level >= 1, level == 2]


def test_a_silent_servo_silences_those_after_it(two):
    two.servos[1].silent = True
    assert answers(two, SYNC_READ_2, "")
    assert two.exchange(packet_2(2, 1))


def test_a_reply_takes_the_return_delay_and_ten_bit_times_a_byte():
    with harness_of("MX-28", 1, baud=57600) as harness:
        assert harness.exchange(PING_1, wait=12 * 10 / 57600 + 0.00049) == b""
        assert harness.exchange(b"", wait=0.00002) == bytes.fromhex(OK_1)


def test_the_load_has_one_percent_of_noise(one):
    one.exchange(packet_1(1, 3, 24, 1))
    one.joints[1].torque = 1.25
    loads = [int.from_bytes(one.exchange(packet_1(1, 2, 40, 2))[5:7], "little") / 1023 for _ in range(300)]
    assert (statistics.mean(loads), statistics.stdev(loads)) == pytest.approx((0.5, 0.01), abs=0.002)


def test_the_joint_is_left_alone_while_nothing_changes(one):
    one.exchange(packet_1(1, 3, 30, 0, 9), wait=1.0)
    holds = one.joints[1].holds
    for _ in range(5):
        one.exchange(packet_1(1, 3, 30, 0, 9) + packet_1(1, 2, 36, 2))
    assert one.joints[1].holds == holds


def test_a_packet_may_come_in_pieces_but_not_with_a_long_pause(one):
    for pause, reply in (0.09, OK_1), (0.11, ""):
        one.exchange("FF FF 01", wait=pause)
        assert answers(one, "02 01 FB", reply)


@pytest.mark.parametrize(("model", "protocol"), [("MX-64", 1), ("XM430-W350", 1), ("XM430-W350", 2)])
def test_it_answers_again_after_any_garbage(model, protocol):
    dice = random.Random(0)
    packet = packet_1 if protocol == 1 else packet_2
    instructions = [1, 2, 3, 4, 5, 6, 8, 0x10, 0x55, 0x82, 0x83, 0x92, 0x93]
    with harness_of(model, protocol, ids=(1, 77)) as harness:
        for _ in range(400):
            noise = dice.choices([0, 0, 1, 1, 2, 4, 24, 30, 64, 116, 253, 254, 255, 255], k=dice.randrange(12))
            whole = packet(dice.choice([1, 1, 254]), dice.choice(instructions), *noise)
            harness.exchange(whole + whole[: dice.randrange(len(whole))] + bytes(noise), wait=0.6)  # for a reboot
            assert harness.exchange(packet(77, 1))


RUSTYPOT = """
import json, sys, rustypot
servos = getattr(rustypot, sys.argv[1])(sys.argv[2], 1_000_000, 60.0)
goal = int(sys.argv[3])
seen = {"ping": servos.ping(1), "model": servos.read_model_number(2), "position": servos.read_present_position(2)}
if sys.argv[1] == "Xl430PyController":
    servos.write_operating_mode(1, 4)
    servos.write_raw_data(1, 116, list(goal.to_bytes(4, "little", signed=True)))
    seen["goal"] = int.from_bytes(bytes(servos.read_raw_data(1, 116, 4)), "little", signed=True)
    servos.sync_write_torque_enable([2], [True])
    seen["torque"] = servos.sync_read_torque_enable([1, 2])
else:
    servos.sync_write_raw_goal_position([2], [goal])
    seen["goal"] = servos.read_raw_goal_position(2)[0]
    seen["torque"] = servos.read_torque_enable(1) + servos.read_torque_enable(2)
print(json.dumps(seen))
"""


@pytest.mark.parametrize(
    ("client", "model", "protocol", "number", "goal", "position"),
    [
        ("MxPyController", "MX-28", 1, 29, 3000, math.pi / 4),
        ("Xl430PyController", "XM430-W350", 2, 1020, -131073, 2560),
    ],
)
def test_rustypot_works_against_it(client, model, protocol, number, goal, position):
    with harness_of(model, protocol) as harness:
        harness.joints[1].angle = math.pi / 4
        command = [sys.executable, "-c", RUSTYPOT, client, harness.line.port, str(goal)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                harness.clock.sleep(0.001)
                time.sleep(0.001)
            seen = json.load(process.stdout)
    assert seen.pop("position") == pytest.approx([position], abs=STEP)
    assert seen == {"ping": True, "model": [number], "goal": goal, "torque": [0, 1]}
