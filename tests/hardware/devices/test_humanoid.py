"""The humanoid's driver against the emulated OP3 bus, and that against ROBOTIS's table, on a stepped clock."""

import math
import struct

import pytest

from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.hardware.devices.link import Link
from asobi.hardware.emulators.dynamixel.packets import Instruction
from asobi.rigs.parts import Servo
from tests.support.humanoid_bus import OP3, POSE, RELAXED, G, HumanoidHarness
from tests.support.servo_bus import packet_2

STEP = math.tau / 4096
READ = Instruction.BULK_READ
WRITE = Instruction.SYNC_WRITE
POWER_ON = "FF FF FD 00 C8 06 00 03 18 00 01 A8 27"
READ_30_TO_49 = "FF FF FD 00 C8 07 00 02 1E 00 14 00 B9 2F"
PING_SERVO = "FF FF FD 00 01 03 00 01 19 4E"
BOARD = "the OpenCR (id 200)"
FAULTS = {
    **{
        trouble: (
            lambda harness, trouble=trouble: setattr(harness.wire, "trouble", trouble),
            f"{BOARD} does not answer",
        )
        for trouble in ("lost", "corrupt", "late", "partial")
    },
    "reset": (lambda harness: harness.board.press("reset"), f"{BOARD} has its Reset button down"),
    "frozen IMU": (lambda harness: setattr(harness.board, "frozen", True), f"{BOARD} has a frozen IMU"),
    "board's brown-out": (lambda harness: harness.board.brown_out(), f"{BOARD} has the servos' power off"),
    "servo's brown-out": (lambda harness: harness.servos[13].brown_out(), "joint 13 (id 13) has restarted"),
    "alarm": (lambda harness: harness.servos[13].alarm("overload"), "joint 13 (id 13) has an alarm (overload)"),
    "deaf servo": (lambda harness: setattr(harness.servos[13], "silent", True), "joint 13 (id 13) does not answer"),
    "frozen servo": (lambda harness: setattr(harness.servos[1], "frozen", True), "joint 1 (id 1) is frozen"),
}


@pytest.fixture
def harness():
    with HumanoidHarness() as harness:
        yield harness


@pytest.fixture
def small():
    with HumanoidHarness({"hip": Servo(id=1, model="MX-64(2.0)"), "knee": Servo(id=7, model="MX-28(2.0)")}) as harness:
        yield harness


def test_the_servos_answer_only_once_the_board_has_powered_them(harness):
    assert harness.exchange(packet_2(200, 1))[9:11] == bytes.fromhex("00 74")
    assert harness.exchange(PING_SERVO) == b""
    assert harness.exchange(POWER_ON, wait=0.4) == packet_2(200, 0x55, 0)
    assert harness.exchange(PING_SERVO, wait=0.11) == b""
    assert harness.exchange(PING_SERVO)[9:11] == (1020).to_bytes(2, "little")
    harness.exchange(packet_2(200, 3, 24, 0, 2))
    assert harness.exchange(PING_SERVO) == b""


def test_the_boards_table_has_the_makers_addresses_units_and_axes(harness):
    harness.trunk.lean(30, -10, 45)
    harness.trunk.turn_rate = [math.radians(rate) for rate in (100, 200, 300)]
    harness.trunk.force = [G / 2, -3 * G, G]
    harness.board.voltage = 11.1
    harness.board.press("start")
    harness.clock.sleep(1.1)
    buttons, voltage, *readings = struct.unpack("<BB9h", harness.exchange(READ_30_TO_49)[9:-2])
    assert (buttons, voltage) == (2, 111)
    assert readings[:3] == pytest.approx([-1640, -3280, 4920], abs=8)
    assert readings[3:6] == pytest.approx([-8192, 32767, 16384], abs=140)
    assert readings[6:] == [-300, 100, 450]


def test_the_board_does_not_move_the_last_two_bytes_of_a_reply_that_it_stuffs(small):
    roll_to_yaw = packet_2(200, 2, 44, 0, 6, 0)  # in a stuffed reply, the yaw's C2 01 becomes 01 and a stale byte
    small.trunk.lean(0.1, -25.3, 45)  # FF FF, FD 00 and C2 01
    assert small.exchange(roll_to_yaw) == packet_2(200, 0x55, 0, 0xFF, 0xFF, 0xFD, 0xFD, 0x00, 0x01, 0x00)


@pytest.mark.parametrize("yaw", [0, -51.3, -51.5])  # 00 00, FF FD and FD FD
@pytest.mark.parametrize(("roll", "pitch"), [(0.1, -25.3), (-25.3, 0.1), (0, 0.1), (0, 0)])
def test_the_tilt_is_right_wherever_the_boards_report_needs_stuffing(small, roll, pitch, yaw):
    driver = small.connect()
    small.board.frozen = True  # so that the readings are the ones that are set here
    small.board["roll"], small.board["pitch"], small.board["yaw"] = (round(10 * x) for x in (-roll, -pitch, yaw))
    for tick, (gyro_x, gyro_y) in enumerate([(-1, -3), (5, 5), (-1, -3), (-1, 253)]):  # FF FF FD in all but the second
        small.board["gyro_x"] = gyro_x
        small.board["gyro_y"] = gyro_y
        small.board["gyro_z"] = tick
        asked = small.clock.now()
        small.run(None)
        assert driver.trunk.time == asked
        assert (math.degrees(driver.trunk.roll), math.degrees(driver.trunk.pitch)) == pytest.approx((roll, pitch))


def test_a_tilt_of_more_than_half_a_turn_is_never_believed(small):
    driver = small.connect()
    small.board["pitch_offset"] = 26280
    assert small.fault(None)[0].startswith(f"body: {BOARD} gives a roll of 0° and a pitch of -2628°")
    assert driver.trunk.pitch == 0


@pytest.mark.parametrize("boot_time", [0.2, 0.5, 1.5])
def test_it_waits_for_servos_that_are_booting_at_the_start_and_after_a_fault(small, boot_time):
    small.servos[7].boot_time = boot_time
    driver = small.connect()
    small.wire.trouble = "lost"
    small.fault(None)
    driver.stop()
    small.clock.sleep(0.1)
    assert small.board["power"] == 0
    small.wire.trouble = None
    driver.enable()
    small.run(POSE[:2], 2)
    assert min(small.torques) > 0


def test_the_boards_voltage_is_a_mean_of_ten_samples_but_the_driver_sees_a_drop_at_once(small):
    driver = small.connect()
    small.board.voltage = 10.0
    small.run(None)
    assert driver.trunk.voltage == pytest.approx(10.0)
    small.run(None, 24)
    assert small.board["voltage"] == pytest.approx(110, abs=2)  # five samples of 12 V and five of 10 V


def test_the_board_passes_over_writes_to_its_readings_and_does_not_reboot(harness):
    assert harness.exchange(packet_2(200, 3, 28, 0, 0xB8, 0x01, 0x0F)) == packet_2(200, 0x55, 0)
    assert harness.exchange(packet_2(200, 8)) == packet_2(200, 0x55, 2)
    assert (harness.board["buzzer"], harness.board["buttons"]) == (440, 0)


@pytest.mark.parametrize(("held", "power"), [(0.09, 1), (0.11, 0)])
def test_reset_held_for_100_ms_lets_the_joints_go_with_no_program(harness, held, power):
    harness.start()
    harness.board.press("reset")
    harness.clock.sleep(held)
    harness.board.release()
    harness.clock.sleep(1.0)  # the watchdogs trip, which leaves the torque on
    assert harness.board["power"] == power
    assert harness.torques == pytest.approx([4.1 * power] * 20)


def test_connecting_powers_the_servos_and_leaves_them_limp(harness):
    assert "OpenCR (id 200) at 12.0 V; the watchdogs leave torque on" in harness.connect().description
    harness.run(POSE, 2)
    assert (harness.board["power"], harness.torques) == (1, [0] * 20)


def test_the_trunks_readings_are_in_si_units_and_the_bodys_frame(harness):
    driver = harness.connect()
    harness.trunk.lean(70, 20, 100)
    harness.trunk.turn_rate = [1.0, -2.0, 3.0]
    harness.trunk.force = [4.0, -5.0, 6.0]
    harness.board.voltage = 11.4
    asked = harness.clock.now()
    driver.read()
    trunk = driver.trunk
    assert trunk.turn_rate == pytest.approx((1, -2, 3), abs=0.01)
    assert trunk.specific_force == pytest.approx((4, -5, 6), abs=0.1)
    assert (trunk.roll, trunk.pitch, trunk.voltage) == pytest.approx((math.radians(70), math.radians(20), 11.4))
    assert trunk.time == asked


@pytest.mark.parametrize("sign", [1, -1])
def test_the_accelerometer_saturates_at_2_g(small, sign):
    driver = small.connect()
    small.trunk.force = [0, sign * 9 * G, G]
    driver.read()
    assert driver.trunk.specific_force[1] == pytest.approx(sign * 2 * G, abs=0.001)


def test_a_tick_is_one_read_of_all_21_and_one_write(harness):
    driver = harness.start()
    harness.packet_counts.clear()
    for tick in range(10):
        asked = harness.clock.now()
        states = harness.run([JointGoal(tick / 10 + id / 100, 4.1) for id in range(20)])
        assert driver.trunk.time == asked
    assert harness.packet_counts == {READ: 10, WRITE: 10}
    assert [state.angle for state in states] == pytest.approx([0.8 + id / 100 for id in range(20)], abs=STEP)


def test_a_goal_reaches_the_motor_as_a_step_at_the_factory_gain(harness):
    harness.start()
    harness.run([JointGoal(-2.0, math.inf)] * 20)
    assert (harness.servos[9]["profile_velocity"], harness.servos[9]["p_gain"]) == (0, 800)
    joint = harness.joints[8]
    assert (joint.angle, joint.stiffness, joint.max_torque) == pytest.approx((-2.0, 4.60 * 4.1, 4.1), abs=STEP)


def test_the_torque_is_in_proportion_to_the_battery():
    with HumanoidHarness(voltage=11.1) as harness:
        harness.start()
        assert harness.torques == pytest.approx([3.8] * 20, abs=0.01)  # the data sheet's


def test_going_limp_takes_one_packet_and_driving_again_two_each_within_its_tick(harness):
    harness.start()
    for goal in 0.3, -0.4:
        harness.packet_counts.clear()
        harness.run(RELAXED)
        assert not any(servo["torque_enable"] for servo in harness.servos.values())
        assert harness.packet_counts == {READ: 1, WRITE: 1}
        harness.run([JointGoal(goal, 4.1)] * 20)
        assert harness.torques == pytest.approx([4.1] * 20)
        assert [joint.angle for joint in harness.joints] == pytest.approx([goal] * 20, abs=STEP)
        assert harness.packet_counts == {READ: 2, WRITE: 3}


def test_a_teams_own_servos_work_too(small):
    small.connect().enable()
    states = small.run(POSE[:2], 2)
    assert [state.angle for state in states] == pytest.approx([0.05, 0.1], abs=STEP)


def test_between_shots_the_set_up_is_kept_and_the_old_goals_are_not(harness):
    driver = harness.start()
    driver.stop()
    harness.run(None)
    harness.joints[0].angle = -math.pi / 2
    harness.packet_counts.clear()
    driver.enable()
    assert harness.packet_counts.total() < 40
    assert (harness.servos[1]["goal_position"], harness.torques) == (1024, [0] * 20)
    assert harness.run(POSE, 2)[0].angle == pytest.approx(0.05, abs=STEP)


@pytest.mark.parametrize("mishap", ["restart", "watchdog"])
def test_a_set_up_that_was_lost_unseen_is_done_again(harness, mishap):
    driver = harness.start()
    if mishap == "restart":
        harness.servos[20].brown_out(0.0)
    else:
        harness.clock.sleep(1.0)
    driver.enable()
    assert harness.run([JointGoal(-1.0, 4.1)] * 20, 2)[19].angle == pytest.approx(-1.0, abs=STEP)


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_named_and_ends_limp_within_250_ms_and_the_robot_can_start_again(harness, kind):
    inject, words = FAULTS[kind]
    driver = harness.start()
    onset = harness.clock.now()
    inject(harness)
    assert harness.fault(POSE)[0].startswith(f"body: {words}")
    driver.stop()
    harness.clock.sleep(0.015)
    assert harness.torques == [0] * 20
    assert harness.clock.now() - onset <= 0.25
    harness.board.release()
    harness.wire.trouble = None
    harness.board.frozen = False
    harness.servos[1].frozen = False
    harness.servos[13].silent = False
    harness.clock.sleep(1.0)
    driver.enable()
    harness.run(POSE, 2)
    assert harness.torques == pytest.approx([4.1] * 20)


def test_an_unplugged_port_is_a_fault_and_closing_still_does_not_raise(harness):
    driver = harness.start()
    harness.wire.unplug()
    assert harness.fault(POSE)[0].startswith("body: the port")
    driver.close()
    assert not driver.confirmed_limp


@pytest.mark.parametrize("trouble", ["lost", "corrupt", "partial"])
def test_a_single_bad_read_gives_the_last_good_states_with_their_old_time(harness, trouble):
    driver = harness.start()
    good = driver.read()
    trunk = driver.trunk
    harness.wire.trouble = trouble
    assert (driver.read(), driver.trunk) == (good, trunk)
    harness.wire.trouble = None
    driver.read()
    assert driver.trunk.time > trunk.time


def test_the_boards_reply_to_an_earlier_read_is_not_taken_for_a_fresh_one(small, monkeypatch):
    driver = small.connect()
    driver.enable()
    small.run(None, 2)
    send = small.wire.send
    trunk = driver.trunk
    monkeypatch.setattr(small.wire, "send", lambda reply, start: send(reply, start + 0.03))
    small.fault(None)
    assert driver.trunk == trunk


def test_stop_gets_through_after_an_exception_in_mid_read(harness, monkeypatch):
    driver = harness.start()
    write = Link.write

    def interrupted(link, data):
        write(link, data[:12])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Link, "write", interrupted)
        with pytest.raises(KeyboardInterrupt):
            driver.read()
    harness.packet_counts.clear()
    driver.stop()
    harness.clock.sleep(0.02)
    assert (
        harness.packet_counts[WRITE] * 54 > 20 * 83
    )  # bytes: the stops outlast the replies that they may have run into
    assert harness.torques == [0] * 20


@pytest.mark.parametrize("deaf", [False, True])
def test_closing_cuts_the_power_only_if_a_servo_does_not_say_that_it_is_limp(harness, deaf):
    driver = harness.start()
    harness.servos[5].silent = deaf
    driver.close()
    assert (harness.torques, harness.board["power"]) == ([0] * 20, not deaf)


def test_it_does_not_start_while_reset_is_held(small):
    driver = small.connect()
    small.board.press("reset")
    with pytest.raises(Fault, match="Reset button down"):
        driver.enable()


@pytest.mark.parametrize(("signs", "cure"), [((1, -1), "its roll"), ((-1, 1), "its pitch"), ((1, 1), "both")])
def test_a_wrong_sign_of_roll_or_pitch_is_refused_with_its_cure(small, signs, cure):
    small.board.signs = signs
    small.trunk.lean(12, 20)
    with pytest.raises(Fault, match=f"accelerometer gives 12° and 20°; reverse the sign of {cure}$"):
        small.connect().enable()
    small.run(POSE[:2], 2)
    assert small.torques == [0, 0]
    small.driver.close()
    assert small.connect(tilt_signs=signs).check_tilt() == (True, True)


@pytest.mark.parametrize(
    ("lean", "shown"), [((0, 2), (False, False)), ((90, 0), (True, False)), ((40, 90), (False, True))], ids=str
)
def test_only_a_lean_proves_a_sign(small, lean, shown):
    small.trunk.lean(*lean)
    assert small.connect().check_tilt() == shown


def test_an_offset_in_the_board_is_refused(small):
    small.board["pitch_offset"] = 80
    with pytest.raises(Fault, match=r"gives a roll and pitch of 0° and 8°, .* its offsets"):
        small.connect().enable()


def test_the_check_waits_a_while_for_rest(small):
    driver = small.connect()
    small.trunk.turn_rate = [0, 0, 1]
    with pytest.raises(Fault, match=r"is not at rest: it reads 1\.0 rad/s"):
        driver.enable()
    small.clock.every(1.0, lambda: setattr(small.trunk, "turn_rate", [0, 0, 0]))
    driver.enable()


def test_1_mbaud_cannot_carry_an_op3_at_50_hz():
    # A Bulk Read of 115 bytes, replies of 38, 93 and 19 x 83, and writes of 114, 74 and 54, at 100 bytes a millisecond
    with (
        HumanoidHarness(baud=1_000_000) as harness,
        pytest.raises(Fault, match=r"take 20\.[67] ms, but .* every 20 ms"),
    ):
        harness.connect()


def test_an_adapter_that_holds_replies_for_16_ms_is_refused(harness, monkeypatch):
    send = harness.wire.send
    monkeypatch.setattr(harness.wire, "send", lambda reply, start: send(reply, start + 0.016))
    with pytest.raises(Fault, match=r"a read takes 2\d ms, .* latency_timer"):
        harness.connect().enable()


@pytest.mark.parametrize(
    ("servo", "words"), [(Servo(id=200, model="XM430-W350"), "is the OpenCR's"), (Servo(id=21), r"1\.0 firmware")]
)
def test_a_servo_that_cannot_share_the_boards_bus_is_refused(harness, servo, words):
    with pytest.raises(Fault, match=f"^body: tail .*{words}"):
        harness.connect({**OP3, "tail": servo})


def test_a_missing_board_another_firmware_and_protocol_1_are_refused(small):
    small.board["model"] = 0x5000
    with pytest.raises(Fault, match="has the model number 20480, but"):
        small.connect()
    small.board.silent = True
    with pytest.raises(Fault, match=r"the OpenCR \(id 200\) does not answer"):
        small.connect()
    small.line = small.line.model_copy(update={"protocol": 1})
    with pytest.raises(Fault, match="only protocol 2"):
        small.connect()
