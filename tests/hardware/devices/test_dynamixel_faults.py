"""The Dynamixel driver against the emulator, when things go wrong. Times are the stepped clock's."""

import math

import pytest

from asobi.hardware.devices.interface import Fault, JointGoal
from asobi.hardware.devices.link import Link
from asobi.rigs.parts import Servo
from tests.support.servo_bus import FIRMWARES, HOLD, LIMP, PERIOD, ServoBusHarness, arms, packet_1, packet_2

DEADLINE = 0.2
FAULTS = {
    **{
        trouble: (
            lambda harness, trouble=trouble: setattr(harness.wire, "trouble", trouble),
            "left arm (id 1) does not",
        )
        for trouble in ("lost", "corrupt", "late", "partial")
    },
    **{
        kind: (lambda harness, kind=kind: harness.servos[2].alarm(kind), f"right arm (id 2) has an alarm ({kind})")
        for kind in ("overload", "overheating", "voltage")
    },
    "unplugged": (lambda harness: harness.wire.unplug(), "the port"),
    "silent": (lambda harness: setattr(harness.servos[2], "silent", True), "right arm (id 2) does not answer"),
    "frozen": (lambda harness: setattr(harness.servos[2], "frozen", True), "right arm (id 2) is frozen"),
    "short brown-out": (lambda harness: harness.servos[2].brown_out(0.001), "right arm (id 2) has restarted"),
    "long brown-out": (lambda harness: harness.servos[2].brown_out(0.08), "right arm (id 2) has restarted"),
}


@pytest.fixture(params=FIRMWARES, ids=str)
def harness(request):
    with ServoBusHarness(arms(request.param[0]), request.param[1]) as harness:
        yield harness


def limp(harness):
    return not any(servo["torque_enable"] for servo in harness.servos.values())


@pytest.mark.parametrize("enabled", [True, False], ids=["holding", "only reading"])
@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_named_in_time(harness, kind, enabled):
    inject, words = FAULTS[kind]
    driver = harness.start() if enabled else harness.connect()
    harness.run(HOLD, 2)
    onset = harness.clock.now()
    driver.read()
    inject(harness)
    harness.clock.sleep(onset + PERIOD - harness.clock.now())
    message, _ = harness.fault()
    assert message.startswith(f"arms: {words}")
    assert harness.clock.now() - onset <= DEADLINE
    driver.close()
    assert kind == "unplugged" or harness.servos[1]["torque_enable"] == 0


@pytest.mark.parametrize("trouble", ["lost", "corrupt", "partial"])
def test_a_single_bad_reply_gives_the_last_good_states_within_a_tick(harness, trouble):
    harness.start()
    for _ in range(10):
        good = harness.run(HOLD)
        harness.wire.trouble, start = trouble, harness.clock.now()
        assert harness.driver.read() == good
        assert harness.clock.now() - start <= PERIOD
        harness.wire.trouble = None


def test_replies_that_are_a_tick_late_are_not_taken_for_fresh_ones(harness, monkeypatch):
    harness.start()
    send = harness.wire.send
    monkeypatch.setattr(harness.wire, "send", lambda reply, start: send(reply, start + PERIOD))
    message, delay = harness.fault()
    assert message == "arms: left arm (id 1) answers late"
    assert delay <= DEADLINE


def test_a_reply_without_data_is_not_taken_for_data(harness, monkeypatch):
    harness.start()
    good = harness.run(HOLD)
    send = harness.wire.send
    refusal = packet_1(1, 8) if harness.line.protocol == 1 else packet_2(1, 0x55, 7)
    monkeypatch.setattr(harness.wire, "send", lambda _, start: send(refusal, start))
    assert harness.run(HOLD) == good
    assert harness.fault()[1] <= DEADLINE


@pytest.mark.parametrize("noise", ["FF FF 01 00 00 FE", "FF FF 01 F0 00", "FF FF FD 00 01 00 00 55 00 00 00", "FF"])
def test_a_babbling_line_cannot_hold_a_read(harness, noise):
    harness.start()
    good = harness.run(HOLD)
    harness.servos[1].silent = True
    start = harness.clock.now()
    for _ in range(100):
        harness.wire.send(bytes.fromhex(noise) * (100 // len(noise)), start)
    assert harness.driver.read() == good
    assert harness.clock.now() - start <= PERIOD


def test_a_brown_out_between_a_read_and_a_write_is_seen_even_without_a_clock():
    with ServoBusHarness(arms("MX-28"), 1) as harness:
        harness.servos[1]["firmware"] = 36
        harness.start().read()
        harness.servos[1].brown_out(0.0)
        harness.driver.write(HOLD)
        assert "has restarted" in harness.fault()[0]


def test_a_fault_stands_until_the_next_enable(harness):
    harness.start()
    harness.servos[1].brown_out()
    message, _ = harness.fault()
    for call in harness.driver.read, lambda: harness.driver.write(HOLD):
        with pytest.raises(Fault) as caught:
            call()
        assert str(caught.value) == message
    harness.driver.enable()
    assert harness.run(HOLD, 10)[0].angle == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(("before", "after"), [(HOLD, [LIMP, HOLD[1]]), ([LIMP, HOLD[1]], HOLD)], ids=["off", "on"])
def test_a_lost_write_is_made_up_for(harness, before, after):
    harness.start()
    harness.run(before)
    harness.servos[1].silent = True
    harness.driver.write(after)
    harness.clock.sleep(PERIOD)
    harness.servos[1].silent = False
    harness.run(after)
    assert harness.servos[1]["torque_enable"] == bool(after[0].max_torque)


def test_a_servo_that_ignores_its_commands_is_a_fault(harness, monkeypatch):
    harness.start()
    monkeypatch.setattr(harness.servos[1], "write", lambda address, data: None)
    message, delay = harness.fault([LIMP, LIMP])
    assert message == "arms: left arm (id 1) does not follow its commands"
    assert delay <= DEADLINE


def test_the_watchdog_stops_the_servos_of_a_program_that_hangs():
    with ServoBusHarness(arms("XM430-W350"), 2) as harness:
        harness.start()
        harness.run([JointGoal(-2.0, 1.0)] * 2)
        for _ in range(200):
            harness.clock.sleep(0.005)
        assert harness.joints[0].angle > 0.5 - 3.0 * DEADLINE
        assert "watchdog" in harness.fault()[0]
        harness.driver.enable()
        assert harness.run(HOLD, 10)[0].angle == pytest.approx(0.5, abs=0.002)


def test_a_joint_turned_past_its_range_is_not_swung_the_long_way_round():
    with ServoBusHarness(arms("XM430-W350"), 2) as harness:
        harness.connect().enable()
        harness.joints[0].angle = math.radians(170)
        assert "left arm (id 1) has been turned past the end" in harness.fault()[0]
        assert limp(harness)


@pytest.mark.parametrize("goal", [JointGoal(math.nan, 1.0), JointGoal(0.0, math.nan)])
def test_a_goal_that_is_not_a_number_is_a_fault(harness, goal):
    with pytest.raises(Fault, match=r"right arm \(id 2\) was given a goal that is not a number"):
        harness.start().write([HOLD[0], goal])


@pytest.mark.parametrize("cut", [0, 4, 7, 12])
@pytest.mark.parametrize("call", ["read", "write"])
def test_stop_gets_through_after_an_exception_in_mid_packet(harness, monkeypatch, call, cut):
    driver = harness.start()
    write = Link.write

    def interrupted(link, data):
        write(link, data[:cut])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Link, "write", interrupted)
        with pytest.raises(KeyboardInterrupt):
            driver.read() if call == "read" else driver.write(HOLD)
    start = harness.clock.now()
    driver.stop()
    assert harness.clock.now() == start
    for _ in range(5):
        harness.clock.sleep(0.001)
    assert limp(harness)


def test_close_tries_again_until_it_hears_that_the_torque_is_off(harness):
    driver = harness.start()
    harness.servos[2].silent = True
    harness.clock.every(0.015, lambda: setattr(harness.servos[2], "silent", False))
    driver.close()
    assert limp(harness)
    assert driver.confirmed_limp


def test_stop_and_close_never_raise_and_may_be_repeated(harness):
    driver = harness.start()
    harness.wire.unplug()
    for _ in range(2):
        driver.stop()
        driver.close()
    assert not driver.confirmed_limp


def test_a_missing_id_is_told_which_ids_answer_and_the_port_is_let_go(harness):
    message = r"^arms: tail \(id 9\) does not answer; the ids that do are 1, 2; the rig does not name 1, 2$"
    with pytest.raises(Fault, match=message):
        harness.connect({"tail": Servo(id=9)})
    assert harness.connect().description


def test_a_bus_on_which_nothing_answers_is_blamed_on_the_baud_or_the_protocol(harness):
    harness.line = harness.line.model_copy(update={"protocol": 3 - harness.line.protocol})
    with pytest.raises(Fault, match=r"nor does any servo at 1000000 baud in protocol .* the baud .* the protocol"):
        harness.connect()


def test_another_model_than_the_rigs_is_refused(harness):
    with pytest.raises(Fault, match=r"left arm \(id 1\) is an [MX].*, but the rig says MX-64"):
        harness.connect(arms("MX-64"))
    harness.servos[1]["model"] = 12
    with pytest.raises(Fault, match="is model number 12, but"):
        harness.connect()


def test_a_servo_that_answers_only_pings_is_refused(harness):
    harness.servos[1]["status_return_level"] = 0
    with pytest.raises(Fault, match="Status Return Level"):
        harness.connect()


def test_an_alarm_from_before_is_found_on_connecting(harness):
    harness.servos[1].alarm("voltage")
    with pytest.raises(Fault, match=r"left arm \(id 1\) has an alarm \(voltage\)"):
        harness.connect()


def test_two_servos_with_one_id_are_refused(harness):
    with pytest.raises(Fault, match="ids must differ: left is 1, right is 1"):
        harness.connect({"left": Servo(), "right": Servo()})


def test_a_locked_eeprom_is_a_fault():
    with ServoBusHarness(arms("MX-28"), 1) as harness:
        harness.servos[1]["lock"] = 1
        with pytest.raises(Fault, match="refuses the value 0 at address 5"):
            harness.connect().enable()


def test_a_rate_that_the_baud_cannot_carry_is_refused():
    # A Bulk Read of 13 bytes, two replies of 34 and a Sync Write of 22, at 960 bytes a second
    with (
        ServoBusHarness(arms("MX-28"), 1, 9600) as harness,
        pytest.raises(Fault, match=r"take 107\.3 ms, but .* every 25 ms"),
    ):
        harness.connect()
