"""The telescopic arm's driver against its emulator, in lock step."""

import math
from contextlib import ExitStack, closing, suppress
from itertools import pairwise, product
from typing import get_args

import pytest

from asobi.hardware.clock import SteppedClock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.telescopic_arm import TelescopicArm
from asobi.hardware.emulators.avatar_and_arm import Rack, TelescopicArmEmulator
from asobi.rigs.darumasan import Arm
from asobi.rigs.parts import Servo, ServoModel
from tests.support.lock_step import TICK

MM = 0.001
CLOSE = 0.3 * MM  # friction leaves the servo a few steps short
# The MX-64's stall torque and free speed, at a pinion of 0.25 m a turn.
STALL_FORCE = 6.0 * math.tau / 0.25
FREE_SPEED = 63 / 60 * 0.25
FRICTION = 0.015 * STALL_FORCE + 0.5  # N
ISO_LIMIT = 110.0  # N on the abdomen, which the paper takes from ISO/TS 15066
PEAK_FORCE = 108.0  # N that the driver allows
TOP_SPEED = FREE_SPEED * (PEAK_FORCE - FRICTION) / STALL_FORCE  # m/s
firmwares = pytest.mark.parametrize("model", ["MX-64", "MX-64(2.0)"])


class Harness:
    def __init__(self, stack, model="MX-64", sign=1, seed=0, truth=(), **settings):
        protocol = 1 if model in ("MX-28", "MX-64", "MX-106") else 2
        rig = Arm(servo=Servo(model=model, sign=sign), protocol=protocol, **settings)
        self.rack = Rack(rig, seed, **dict(truth))
        self.emulator = stack.enter_context(closing(TelescopicArmEmulator(rig, self.rack)))
        self.rig = rig.model_copy(update={"port": self.emulator.port})
        self.stack = stack
        self.clock = SteppedClock(self.advance)
        self.path = []
        self.forces = []
        self.clock.sleep(1.0)
        self.connect()

    def advance(self, now):
        self.emulator.advance(now)
        self.forces.append(self.rack.max_force)

    def connect(self):
        self.arm = self.stack.enter_context(closing(TelescopicArm(self.rig, TICK, self.clock)))

    def run(self, goal, seconds):
        for _ in range(round(seconds / TICK)):
            start = self.clock.now()
            state = self.arm.read()
            self.arm.write(goal)
            self.busy = self.clock.now() - start
            self.clock.sleep(start + TICK - self.clock.now())
            self.path.append(self.rack.extension)
        return state

    def home(self, goal=0.0):
        self.arm.enable()
        assert any(self.run(goal, TICK).homed for _ in range(260))
        return self

    def block(self):
        self.rack.high = self.rack.angle

    def meet_spring(self, stiffness, at):
        self.clock.every(0.002, lambda: self.rack.push(stiffness * max(self.rack.extension - at, 0.0)))

    def top_speed(self):
        return max(abs(later - earlier) for earlier, later in pairwise(self.path)) / TICK


@pytest.fixture
def harness():
    with ExitStack() as stack:
        yield lambda *model, **settings: Harness(stack, *model, **settings)


@pytest.mark.parametrize("model", ["MX-64", "MX-64(2.0)", "XM430-W350"])
@pytest.mark.parametrize(("sign", "start"), [(1, 0.0), (1, 0.37), (-1, 0.17)])
def test_from_any_start_it_homes_and_reaches_the_papers_extensions(harness, model, sign, start):
    b = harness(model, sign=sign, seed=round(start * 100), truth={"extension": start}).home()
    for goal in 0.36, 0.06:
        state = b.run(goal, 2.5)
        assert (b.rack.extension, state.extension) == pytest.approx((goal, goal), abs=CLOSE)


def test_a_goal_turns_the_servo_by_equation_2_with_the_bias_added(harness):
    b = harness(travel_per_turn=0.2, bias=0.02, truth={"extension": 0.0}).home()
    b.run(0.0, 0.2)
    seated = b.emulator.servo["goal_position"]
    b.run(0.33, 3.5)
    assert b.emulator.servo["goal_position"] - seated == pytest.approx(1.75 * 4096, abs=1)


@pytest.mark.parametrize("shortfall", [0.02, -0.01])
def test_an_arm_that_is_not_calibrated_goes_where_its_true_pinion_takes_it(harness, shortfall):
    b = harness(bias=0.0, truth={"travel_per_turn": 0.2, "shortfall": shortfall}).home()
    assert b.run(0.25, 2.0).extension == pytest.approx(0.25, abs=MM)
    assert b.rack.extension == pytest.approx(0.2 - shortfall, abs=MM)


@firmwares
def test_homing_is_slow_and_weak_ignores_the_goal_and_never_holds_up_a_tick(harness, model):
    b = harness(model, truth={"extension": 0.2})
    assert b.run(0.3, 0.2).extension == 0.36  # the worst that it could be
    assert set(b.path) == {b.path[0]}
    b.arm.enable()
    del b.forces[:]
    for _ in range(100):
        before = b.rack.extension
        assert not b.run(0.3, TICK).homed
        assert b.rack.extension <= before + 0.1 * MM
        assert b.busy < TICK / 4
    assert b.rack.extension < 5 * MM
    assert b.top_speed() == pytest.approx(0.1, rel=0.15)
    assert max(b.forces) <= STALL_FORCE * 0.1 / FREE_SPEED
    assert -b.rack.force == pytest.approx(5 + 0.015 * STALL_FORCE, abs=0.2)


@firmwares
def test_no_goal_takes_it_past_the_rigs_travel_or_speed(harness, model):
    b = harness(model, speed=0.17, max_force=8, max_extension=0.3, truth={"extension": 0.0}).home()
    for goal, reached in (math.inf, 0.3), (0.059, 0.0), (-1.0, 0.0):
        assert b.run(goal, 2.5).extension == pytest.approx(reached, abs=CLOSE)
    assert max(b.path) == pytest.approx(0.3, abs=CLOSE)
    assert 0.16 < b.top_speed() <= 0.17


@pytest.mark.parametrize(("cap", "load"), [(10, 0), (100, 0), (100, 40)])
def test_the_emulated_motor_is_slowed_by_its_cap_and_its_load(cap, load):
    rack = Rack(Arm(), extension=0.1)
    rack.advance(0.0)
    rack.hold(rack.high, 30.0, cap * rack.radius)
    rack.push(load)
    rack.advance(1.0)
    assert rack.extension - 0.1 == pytest.approx(FREE_SPEED * (cap - load - FRICTION) / STALL_FORCE)


@firmwares
@pytest.mark.parametrize("volts", [12.0, 14.8])
def test_it_is_as_fast_as_its_peak_force_allows_and_two_ticks_after_a_block_is_back_at_its_cap(harness, model, volts):
    b = harness(model, truth={"extension": 0.0})
    b.emulator.servo["voltage"] = round(10 * volts)
    b.home().run(0.3, 0.8)
    assert b.top_speed() == pytest.approx(TOP_SPEED, rel=0.01)
    b.block()
    b.run(0.3, 2 * TICK)
    assert 9.7 < b.rack.force <= 10
    assert max(b.forces) == pytest.approx(PEAK_FORCE, rel=0.01)


# Each model meets every pinion, at both ends of the rig's speed and force and of the servo's supply.
SETTINGS = [(0.5, 20, 16.0), (0.5, 10, 9.5), (0.05, 20, 12.0), (0.25, 3, 14.8)]


@pytest.mark.parametrize("model", get_args(ServoModel))
def test_no_rig_ever_gives_the_servo_the_duty_to_push_a_blocked_rack_with_110_n(harness, model):
    peaks = []
    for travel_per_turn, (speed, max_force, volts) in product([0.09, 0.25, 1.0], SETTINGS):
        b = harness(model, truth={"extension": 0.0}, travel_per_turn=travel_per_turn, speed=speed, max_force=max_force)
        b.emulator.servo["voltage"] = round(10 * volts)
        with suppress(Fault):  # some are too weak to home against their own friction
            b.home().run(0.36, 0.8)
            b.run(0.0, 0.8)
        peaks.append(max(b.forces))
    assert 100 < max(peaks) < ISO_LIMIT


@firmwares
@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize(("start", "goal"), [(0.0, 0.36), (0.36, 0.0)], ids=["out", "in"])
def test_a_rack_that_is_blocked_anywhere_pushes_with_under_110_n_even_if_the_program_dies(
    harness, model, dies, start, goal
):
    b = harness(model, speed=0.5, max_force=20, truth={"extension": 0.0}).home()
    stops = (b.rack.low, b.rack.high)
    forces = []
    b.clock.every(0.002, lambda: forces.append(abs(b.rack.force)))
    for seconds in 0.1, 0.3, 1.2:
        b.arm.enable()
        b.rack.low, b.rack.high = stops
        b.rack.place(start)
        b.run(goal, seconds)
        b.rack.low = b.rack.high = b.rack.angle
        if dies:
            b.clock.sleep(0.1)
        else:
            b.run(goal, 0.1)
    assert 100 < max(forces) < ISO_LIMIT


@firmwares
def test_a_supply_that_rises_in_mid_game_or_after_a_sag_does_not_raise_the_force(harness, model):
    b = harness(model, truth={"extension": 0.0})
    b.emulator.servo["voltage"] = 111
    b.home()
    for volts in 14.8, 11.1:
        b.emulator.servo["voltage"] = round(10 * volts)
        b.run(0.36, 0.6)
    b.emulator.servo["voltage"] = 148
    b.clock.sleep(TICK)
    assert 100 < max(b.forces) < ISO_LIMIT


@pytest.mark.parametrize("model", ["MX-64", "MX-64(2.0)", "XM430-W350"])
def test_it_can_be_enabled_again_where_the_servos_position_is_negative(harness, model):
    b = harness(model, sign=-1, truth={"extension": 0.0}).home()
    b.run(0.36, 2.5)
    assert b.emulator.servo["position"] < 0  # 1.5 turns down from within the first
    b.arm.enable()
    assert b.run(0.3, 1.0).extension == pytest.approx(0.3, abs=MM)


def test_gathering_speed_costs_a_quarter_of_a_second_and_no_more_packets(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.run(0.0, 0.2)
    b.emulator.packet_counts.clear()
    b.run(0.3, 1.95)  # 1.7 s at full speed
    assert b.rack.extension == pytest.approx(0.3, abs=MM)
    assert sorted(b.emulator.packet_counts.values()) == [78, 78]


def test_through_the_rubber_bands_it_never_passes_its_cap(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.meet_spring(20, at=0.02)
    forces = []
    b.clock.every(0.002, lambda: forces.append(b.rack.force))
    assert b.run(0.36, 3.0).extension == pytest.approx(0.36, abs=MM)
    assert max(forces) == pytest.approx(20 * 0.34 + FRICTION, abs=0.1)


def test_a_stiff_spring_stops_it_as_it_would_a_mass_and_then_feels_the_cap(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.meet_spring(2000, at=0.1)
    b.run(0.36, 3.0)
    mass = STALL_FORCE / FREE_SPEED * TICK  # a net force changes its speed by force / mass in each second
    assert 10 < 2000 * (max(b.path) - 0.1) < 10 + 0.25 * math.sqrt(2000 * mass)
    assert b.rack.force == pytest.approx(10, abs=0.3)


@firmwares
def test_if_the_program_dies_in_mid_move_it_stops_within_21_mm(harness, model):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(0.36, 0.8)
    b.clock.sleep(1.0)
    assert 0 < b.rack.extension - b.path[-2] < 21 * MM  # 8 mm of error for the whole duty, and two ticks' travel


@pytest.mark.parametrize(("model", "force"), [("MX-64", PEAK_FORCE), ("MX-64(2.0)", 0)])
def test_blocked_just_as_the_program_dies_only_a_watchdog_ends_its_push(harness, model, force):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(0.36, 0.8)
    b.block()
    b.clock.sleep(0.25)
    assert b.rack.force == pytest.approx(force, abs=1)


def test_an_arm_that_its_servo_or_its_peak_force_makes_slower_than_the_rig_is_described_so(harness):
    assert "only 0.23 of the rig's 0.25 m/s" in harness("MX-28").arm.description  # 55 rpm
    assert "only 0.19 of the rig's 0.25 m/s" in harness().arm.description
    assert "only" not in harness(travel_per_turn=0.3).arm.description


def test_a_small_pinion_that_the_peak_force_makes_slow_still_homes(harness):
    b = harness("MX-64(2.0)", travel_per_turn=0.09, truth={"extension": 0.01}).home()
    assert b.rack.extension < MM


def test_a_push_harder_than_the_cap_drives_it_back(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.run(0.1, 1.0)
    b.rack.push(9 + FRICTION)
    assert b.run(0.1, 0.6).extension == pytest.approx(0.1, abs=MM)
    b.rack.push(20 + FRICTION)
    b.run(0.1, 1.0)
    assert 0.1 - b.rack.extension == pytest.approx(FREE_SPEED * 10 / STALL_FORCE, abs=MM)


@firmwares
def test_stopped_it_stays_limp_whatever_is_written_and_keeps_its_homing(harness, model):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(0.35, 1.9)
    b.arm.stop()
    b.run(0.35, 0.1)
    assert (b.rack.max_force, b.emulator.servo["torque_enable"]) == (0, 0)
    b.rack.place(0.05)  # over a turn
    assert b.run(0.35, 0.5).extension == pytest.approx(0.05, abs=MM)
    b.arm.enable()
    assert b.run(0.1, TICK).homed
    b.run(0.1, 0.7)
    assert b.rack.extension == pytest.approx(0.1, abs=MM)
    b.arm.close()
    assert b.arm.confirmed_limp


@firmwares
@pytest.mark.parametrize("pause", ["stop", "no goal"])
def test_a_pause_in_the_homing_is_limp_and_is_not_taken_for_the_stop(harness, model, pause):
    b = harness(model, truth={"extension": 0.15})
    b.arm.enable()
    b.run(0.0, 0.7)
    if pause == "stop":
        b.arm.stop()
    assert not b.run(None, 1.0).homed
    assert b.rack.max_force == 0
    assert b.rack.extension == pytest.approx(0.1, abs=5 * MM)
    if pause == "stop":
        b.arm.enable()
    b.run(0.1, 3.2)
    assert b.rack.extension == pytest.approx(0.1, abs=MM)


@firmwares
@pytest.mark.parametrize("seconds", [0.001, 0.026, 0.1, 1.0])
def test_a_brown_out_of_any_length_is_a_fault_and_forces_homing(harness, model, seconds):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(0.3, 2.2)
    onset = b.clock.now()
    b.emulator.brown_out(seconds)
    with pytest.raises(Fault, match=r"^arm: .*(restarted|does not answer)"):
        b.run(0.3, 1.0)
    assert b.clock.now() - onset < 0.25
    with pytest.raises(Fault, match=r"^arm: "):
        b.arm.write(0.36)
    b.clock.sleep(1.0)
    assert (b.rack.extension, b.rack.max_force) == (pytest.approx(0.3, abs=CLOSE), 0)
    del b.path[:]
    b.home(0.36)
    assert max(b.path) < 0.3 + CLOSE
    assert b.path[-1] < 0.01
    b.run(0.1, 0.9)
    assert b.rack.extension == pytest.approx(0.1, abs=MM)


@firmwares
def test_a_brown_out_between_a_read_and_a_write_costs_a_tick_of_capped_motion_at_most(harness, model):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(0.3, 2.2)
    del b.forces[:]
    b.emulator.brown_out(0.0)
    b.arm.write(0.3)
    b.clock.sleep(TICK)
    with pytest.raises(Fault, match="restarted"):
        b.arm.read()
    b.clock.sleep(0.5)
    assert b.rack.extension == pytest.approx(0.3, abs=0.25 * TICK + MM)
    assert max(b.forces) <= 10


@firmwares
def test_a_servo_that_restarted_while_limp_is_never_switched_on(harness, model):
    b = harness(model, truth={"extension": 0.0}).home()
    b.run(None, 0.1)
    del b.forces[:]
    b.emulator.brown_out(0.0)
    with pytest.raises(Fault, match="restarted"):
        b.arm.write(0.3)
    b.clock.sleep(TICK)
    assert max(b.forces) == 0


@firmwares
@pytest.mark.parametrize("watched", [True, False])
def test_a_brown_out_at_rest_forces_homing_too(harness, model, watched):
    b = harness(model, truth={"extension": 0.0}).home()
    b.arm.stop()
    b.emulator.brown_out(0.001)
    b.clock.sleep(TICK)
    if watched:
        with pytest.raises(Fault, match=r"^arm: .*restarted"):
            b.arm.read()
    b.arm.enable()
    assert not b.arm.read().homed


@pytest.mark.parametrize("delay", [0.001 * step for step in range(0, 30, 3)])
def test_a_brown_out_in_the_middle_of_enabling_does_not_pass_unseen(harness, delay):
    b = harness(truth={"extension": 0.0}).home()
    cuts = []
    b.clock.every(delay + 0.0005, lambda: cuts or cuts.append(b.emulator.brown_out(0.0)))
    b.arm.enable()
    b.clock.sleep(2 * TICK)
    try:
        assert not b.arm.read().homed
    except Fault as fault:
        assert "restarted" in str(fault)


def test_lost_replies_are_a_fault_but_cost_no_homing(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.emulator.wire.trouble = "lost"
    with pytest.raises(Fault, match=r"^arm: .*does not answer"):
        b.run(0.2, 0.25)
    b.emulator.wire.trouble = None
    b.arm.enable()
    assert b.arm.read().homed


def test_each_start_of_the_program_homes(harness):
    b = harness(truth={"extension": 0.0}).home()
    b.arm.close()
    b.connect()
    b.arm.enable()
    assert not b.arm.read().homed


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({"low": -math.inf}, "homing met no stop"),
        ({"friction": 1.0}, "homing .* jammed"),
        ({"friction": 0.2845}, "homing .* too stiff"),  # N m, just under the cap, so that it creeps
    ],
)
def test_a_pinion_that_spins_free_or_a_jammed_or_creeping_rack_is_not_homed(harness, trouble, words):
    b = harness()
    vars(b.rack).update(trouble)
    with pytest.raises(Fault, match=f"^arm: {words}"):
        b.home()
    b.clock.sleep(TICK)
    assert b.rack.max_force == 0


@pytest.mark.parametrize("travel", [-0.01, 0.4])
def test_a_reading_outside_the_travel_is_a_fault_and_forces_homing(harness, travel):
    b = harness(truth={"extension": 0.0}).home()
    b.run(None, 0.1)
    b.rack.angle = b.rack.low + travel / b.rack.radius
    b.rack.low = -math.inf
    b.rack.high = math.inf
    with pytest.raises(Fault, match=r"^arm: .*outside its travel"):
        b.arm.read()
    b.arm.enable()
    assert not b.arm.read().homed


def test_a_goal_that_is_no_number_is_refused(harness):
    with pytest.raises(Fault, match=r"^arm: .*not a number"):
        harness().arm.write(math.nan)


def test_a_pinion_too_small_for_the_seven_turns_of_1_0_firmware_is_refused(harness):
    with pytest.raises(Fault, match=r"^arm: homing may take 8\.1 turns"):
        harness(travel_per_turn=0.06)
    harness("MX-64(2.0)", travel_per_turn=0.06).arm.enable()


def test_an_owners_divider_and_offset_are_cleared(harness):
    b = harness()
    b.emulator.servo["resolution_divider"] = 4
    b.emulator.servo["multi_turn_offset"] = -1024
    b.arm.enable()
    assert (b.emulator.servo["resolution_divider"], b.emulator.servo["multi_turn_offset"]) == (1, 0)


@firmwares
def test_the_emulated_servo_counts_turns_only_while_it_has_power(harness, model):
    b = harness(model, truth={"extension": 0.0}).home()
    b.rack.place(0.0)
    b.run(None, 0.1)
    seated = b.emulator.servo["position"]
    b.emulator.brown_out(0.5)
    b.rack.place(0.238)  # one turn, with the shortfall
    b.clock.sleep(1.0)
    b.arm.enable()
    assert b.emulator.servo["position"] == pytest.approx(seated % 4096, abs=1)
