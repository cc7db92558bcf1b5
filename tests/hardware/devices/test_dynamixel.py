"""The Dynamixel driver against the emulator, when nothing goes wrong."""

import math

import pytest

from asobi.hardware.devices.dynamixel.bus import Bus
from asobi.hardware.devices.dynamixel.tables import ControlTable2
from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.hardware.emulators.dynamixel.packets import Instruction
from asobi.rigs.parts import Servo
from tests.support.servo_bus import FIRMWARES, HOLD, LIMP, MODELS, ServoBusHarness, arms

STEP = math.tau / 4096
READ = Instruction.BULK_READ
WRITE = Instruction.SYNC_WRITE


@pytest.fixture(params=MODELS, ids=str)
def each_model(request):
    with ServoBusHarness(arms(request.param[0]), request.param[1]) as harness:
        yield harness


@pytest.fixture(params=FIRMWARES, ids=str)
def harness(request):
    with ServoBusHarness(arms(request.param[0]), request.param[1]) as harness:
        yield harness


def test_connecting_names_the_servos_and_writes_nothing(each_model):
    description = each_model.connect().description
    assert f"right arm (id 2): {each_model.rig['right arm'].model}, firmware" in description
    assert ("no watchdog" in description) == (each_model.rig["left arm"].model in ("MX-28", "MX-64"))
    assert set(each_model.packet_counts) == {Instruction.PING, Instruction.READ}


def test_readings_are_in_si_units_with_the_rigs_sign_and_offset(each_model):
    each_model.connect()
    truths = [(0.7, -1.5, -0.8), (-1.1, -0.4, 1.9)]
    for joint, truth in zip(each_model.joints, truths, strict=True):
        joint.angle, joint.speed, joint.torque = truth
    for state, (angle, speed, torque) in zip(each_model.run(None, 2), truths, strict=True):
        assert state.angle == pytest.approx(angle, abs=STEP)
        assert state.speed == pytest.approx(speed, abs=0.013)
        assert state.torque == pytest.approx(torque, abs=0.004)


def test_joints_go_to_their_goals_with_no_more_torque_than_allowed(each_model):
    each_model.start()
    for joint, goal in zip(each_model.joints, HOLD, strict=True):
        assert joint.angle == pytest.approx(goal.angle, abs=STEP)
        assert goal.max_torque - 0.007 < joint.max_torque <= goal.max_torque
    # 2048 + (28.65 + 20) degrees, and 2048 + (17.19 - 35) degrees
    assert [servo["goal_position"] for servo in each_model.servos.values()] == [2602, 1845]


@pytest.mark.parametrize(
    ("model", "number", "stall_torque", "stall_load", "p_gain"),
    [  # from ROBOTIS's e-Manual, at 12 V; with 2.0 firmware, the load is the mA at stall over the mA in one unit
        ("MX-106", 320, 8.4, 1023, 32),
        ("MX-106(2.0)", 321, 8.4, 5200 / 3.36, 850),
        ("XM540-W150", 1130, 7.3, 4400 / 2.69, 800),
        ("XM540-W270", 1120, 10.6, 4400 / 2.69, 800),
        ("XH540-W150", 1110, 7.1, 4900 / 2.69, 800),
        ("XH540-W270", 1100, 9.9, 4900 / 2.69, 800),
    ],
)
def test_a_large_servo_is_read_and_driven_by_its_makers_figures(model, number, stall_torque, stall_load, p_gain):
    with ServoBusHarness(arms(model), 1 if model == "MX-106" else 2) as harness:
        servo = harness.servos[1]
        joint = harness.joints[0]
        servo["p_gain"] = 1
        harness.connect()
        joint.torque = stall_torque / 2
        assert harness.run(None, 2)[0].torque == pytest.approx(stall_torque / 2, rel=0.002)
        assert servo["load"] == pytest.approx(stall_load / 2, abs=1)
        harness.driver.enable()
        harness.run(HOLD, 10)
        assert (servo["model"], servo["p_gain"]) == (number, p_gain)
        assert joint.angle == pytest.approx(HOLD[0].angle, abs=STEP)
        assert HOLD[0].max_torque - stall_torque / 885 < joint.max_torque <= HOLD[0].max_torque


@pytest.mark.parametrize(
    ("model", "protocol", "mode"), [("MX-106", 1, 0b01), ("MX-106", 1, 0b10), ("XM540-W270", 2, 0b01)]
)
def test_a_servo_that_is_reversed_or_a_slave_is_refused_and_left_as_it_is(model, protocol, mode):
    with ServoBusHarness(arms(model), protocol) as harness:
        harness.servos[1]["drive_mode"] = mode
        with pytest.raises(Fault, match="reversed or a slave"):
            harness.connect()
        assert harness.servos[1]["drive_mode"] == mode


@pytest.mark.parametrize("model", ["MX-64", "MX-106"])
def test_enable_clears_a_mode_in_which_a_servo_would_not_follow_its_goals(model):
    with ServoBusHarness(arms(model), 1) as harness:
        harness.servos[1]["torque_mode"] = 1
        harness.connect().enable()
        assert (harness.servos[1]["torque_mode"], harness.servos[1]["torque_enable"]) == (0, 0)


def test_joints_stay_limp_until_they_are_enabled_and_given_goals(harness):
    harness.connect()
    harness.run(HOLD, 2)
    harness.driver.enable()
    harness.run(None, 2)
    assert [(joint.holds, joint.max_torque) for joint in harness.joints] == [(1, 0), (1, 0)]
    assert [servo["torque_enable"] for servo in harness.servos.values()] == [0, 0]


@pytest.mark.parametrize("max_speed", [0.5, 3.0])
def test_the_speed_is_capped(harness, max_speed):
    harness.connect(max_speed=max_speed).enable()
    harness.run([JointGoal(2.0, 1.0)] * 2, 20)
    assert 0.94 * max_speed < harness.joints[0].angle / 0.5 <= max_speed


def test_a_tiny_speed_cap_does_not_become_no_cap(harness):
    harness.connect(max_speed=0.001).enable()
    harness.run(HOLD, 4)
    assert 0 < harness.joints[0].angle < 0.003


@pytest.mark.parametrize("limp", [[], [0], [0, 1]], ids=str)
def test_a_tick_is_one_group_read_and_one_group_write(each_model, limp):
    each_model.start()
    for tick in range(21):
        each_model.run([LIMP if index in limp else JointGoal(tick / 50, 1.0) for index in range(2)])
        if tick == 0:
            each_model.packet_counts.clear()
    assert each_model.packet_counts == {READ: 20, WRITE: 20}


def test_a_joint_goes_limp_and_holds_again_for_one_more_packet_each(harness):
    harness.start()
    harness.packet_counts.clear()
    harness.run([LIMP, HOLD[1]])
    harness.joints[0].angle = -1.0
    assert harness.run([LIMP, HOLD[1]], 4)[0].angle == pytest.approx(-1.0, abs=STEP)
    assert [servo["torque_enable"] for servo in harness.servos.values()] == [0, 1]
    harness.run(HOLD)
    assert -1.0 < harness.joints[0].angle < -1.0 + 3.0 * 0.025
    assert harness.packet_counts == {READ: 6, WRITE: 8}


def test_a_goal_stays_within_the_limits_that_the_servos_owner_set(harness):
    servo = harness.servos[1]
    servo["max_position"] = 2400
    servo["max_torque" if harness.rig["left arm"].model == "MX-28" else "pwm_limit"] = 100
    harness.connect().enable()
    harness.run([JointGoal(math.inf, math.inf), LIMP], 10)
    assert servo["goal_position"] == 2400
    assert 0.2 < harness.joints[0].max_torque < 0.5


def test_enable_writes_the_eeprom_only_where_it_differs(harness, monkeypatch):
    servo = harness.servos[1]
    written = []
    old = harness.rig["left arm"].model == "MX-28"
    servo["max_position" if old else "operating_mode"] = 0 if old else 1
    write = servo.write
    monkeypatch.setattr(servo, "write", lambda address, data: (written.append(address), write(address, data)))
    harness.start().enable()
    assert [address for address in written if address < (24 if old else 64)] == ([5, 8] if old else [11, 9])
    assert harness.joints[0].angle == pytest.approx(0.5, abs=STEP)


def test_servos_that_do_not_acknowledge_writes_work_too(harness):
    for servo in harness.servos.values():
        servo["status_return_level"] = 1
    harness.start()
    assert harness.joints[1].angle == pytest.approx(-0.3, abs=STEP)


def test_both_firmwares_can_share_a_protocol_1_bus():
    with ServoBusHarness({"old": Servo(id=1, model="MX-64"), "new": Servo(id=2, model="XM430-W350")}, 1) as harness:
        harness.start()
        assert [state.angle for state in harness.run(HOLD)] == pytest.approx([0.5, -0.3], abs=STEP)
        harness.driver.close()
        assert harness.driver.confirmed_limp


def test_twenty_servos_fit_in_20_ms_at_2_mbaud():
    with ServoBusHarness(
        {f"joint {id}": Servo(id=id, model="XM430-W350") for id in range(1, 21)}, 2, 2_000_000
    ) as harness:
        harness.connect(period=0.02).enable()
        states = harness.run([JointGoal(id / 100, 1.0) for id in range(20)], 5)
        assert [state.angle for state in states] == pytest.approx([id / 100 for id in range(20)], abs=STEP)


@pytest.mark.parametrize(("model", "protocol", "baud"), [("MX-28", 1, 57600), ("XM430-W350", 2, 115200)])
def test_a_slow_bus_works_if_it_can_carry_the_rate(model, protocol, baud):
    with ServoBusHarness(arms(model), protocol, baud) as harness:
        harness.start()
        assert harness.run(HOLD)[0].angle == pytest.approx(0.5, abs=STEP)


def test_an_adapter_may_hold_replies_for_16_ms(harness, monkeypatch):
    send = harness.wire.send
    monkeypatch.setattr(harness.wire, "send", lambda reply, start: send(reply, start + 0.016))
    harness.start()
    assert harness.run(HOLD, 20)[0].angle == pytest.approx(0.5, abs=STEP)


def test_an_adapters_echo_is_not_taken_for_a_reply(harness, monkeypatch):
    receive = harness.wire.receive

    def echoing(now):
        pieces = receive(now)
        for end, data in pieces:
            harness.wire.send(data, end - len(data) * harness.wire.byte_time)
        return pieces

    monkeypatch.setattr(harness.wire, "receive", echoing)
    with pytest.raises(Fault, match=r"does not answer; the ids that do are 1, 2;"):
        harness.connect({"tail": Servo(id=9)})
    harness.start()
    assert harness.run(HOLD)[0].angle == pytest.approx(0.5, abs=STEP)


def test_the_servos_clock_may_wrap_and_reads_may_pause(harness):
    harness.connect()
    harness.clock.sleep(3 * 32.768 - 0.2 - harness.clock.now())
    for tick in range(16):
        harness.joints[0].angle = tick / 20
        assert harness.run(None)[0].angle == pytest.approx(tick / 20, abs=STEP)


def test_firmware_without_a_clock_is_not_called_frozen():
    with ServoBusHarness(arms("MX-28"), 1) as harness:
        harness.servos[1]["firmware"] = 36
        harness.servos[1].frozen = True
        assert "firmware 36, no watchdog, too old to tell when frozen" in harness.start().description


def test_data_that_looks_like_a_header_is_stuffed_both_ways():
    with ServoBusHarness(arms("XM430-W350"), 2) as harness:
        harness.servos[1]["operating_mode"] = 4
        bus = Bus("arms", harness.line, harness.clock)
        harness.callback(bus.close)
        bus.write_group(ControlTable2.goal_position, {1: (-131073).to_bytes(4, "little", signed=True)})
        assert bus.read(1, ControlTable2.goal_position).signed(ControlTable2.goal_position) == -131073


def test_stop_keeps_the_joints_limp_until_the_next_enable(harness):
    harness.start().stop()
    harness.clock.sleep(0.003)
    assert [joint.max_torque for joint in harness.joints] == [0, 0]
    harness.run(HOLD, 10)
    assert [servo["torque_enable"] for servo in harness.servos.values()] == [0, 0]
    harness.driver.enable()
    harness.run(HOLD)
    assert all(joint.max_torque for joint in harness.joints)
