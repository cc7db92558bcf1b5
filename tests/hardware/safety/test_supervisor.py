"""The whole emulated robot, in lock step: faults, the protective stop, the boundary and the operator."""

import os
import re
from contextlib import closing
from math import inf, radians

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.hardware.devices.interface import Fault
from asobi.hardware.robots.tag.emulation import TagEmulation
from asobi.hardware.safety.protective_stop import LocatedScan, ProtectiveStop
from asobi.perception.lidar.scan import Scan
from asobi.physics.geometry import Area
from asobi.physics.wheeled import Motion
from asobi.rigs.tag import TagRig
from tests.support import tag_faults
from tests.support.fault_injection import FakeOperator
from tests.support.helpers import commissioned, field
from tests.support.tag_faults import CIRCLING, RIGS

FAULTS = [
    pytest.param(rig, fault, id=f"{rig_name}, {name}")
    for rig_name, rig in RIGS.items()
    for name, fault in tag_faults.fault_cases(rig)
]


@pytest.fixture
def robot():
    """Makes an emulated arena with one slow player, and gives the environment and its world."""
    envs = []

    def make(env_id="asobi/TagArena-v0", **options):
        slow = {"players": 1, "player_speed": 0.05} if "Arena" in env_id else {}
        envs.append(gym.make(env_id, backend="robot", **{"emulate": True, **slow, **options}))
        return envs[-1], envs[-1].unwrapped.batch.world

    yield make
    for env in envs:
        env.close()


def drive(env, steps, action=CIRCLING):
    return [env.step(action) for _ in range(steps)][-1]


def speed(world):
    return np.abs(world.emulation.odometry()[2:]).max()


@pytest.mark.parametrize(("rig", "fault"), FAULTS)
def test_each_fault_stops_the_robot_in_time_and_names_its_source(rig, fault):
    outcome = tag_faults.run_fault(rig, fault, 0.046)
    assert re.match(f"({fault.source}): ", outcome.message)
    assert outcome.stop_delay <= outcome.deadline
    assert outcome.at_rest
    assert outcome.limp


@pytest.mark.parametrize("rig", RIGS.values(), ids=RIGS)
@pytest.mark.parametrize("seed", range(2))
def test_a_ramming_policy_hits_nobody_and_stays_in_the_field(rig, seed):
    result = tag_faults.ram(rig, seed, 15)
    assert 0.03 < result.gap < 0.4, "it must come near, and never touch"
    assert result.margin > rig.base.radius
    assert result.backwards < 0.02
    assert 0.9 < result.fastest / rig.base.max_speed < 1.03


def test_without_the_protective_stop_that_policy_does_hit_somebody(monkeypatch):
    monkeypatch.setattr(ProtectiveStop, "permit", lambda self, asked, *_: (asked, ""))
    assert tag_faults.ram(RIGS["paper"], 0, 15).gap < 0


def permitted(asked, ranges, speed=0.0, position=0j, **safety):
    rig = TagRig.check({"safety": safety})
    now = Motion(position, 0.0, speed, 0.0)
    scan = Scan(0.0, radians(-135), radians(1), np.float32(ranges))
    return ProtectiveStop(rig.base, rig.safety, Area(-5 - 5j, 5 + 5j)).permit(asked, now, [LocatedScan(scan, now, 0j)])


def clear_but(degrees, distance):
    ranges = np.full(271, inf)
    ranges[np.add(degrees, 135)] = distance
    return ranges


def test_one_return_ahead_brakes_the_robot_by_its_stopping_distance():
    # From 0.75 m/s: 0.075 m of reaction and 0.35 m of braking at 0.8 m/s², with 0.4 m kept clear.
    assert permitted((0.75, 0), clear_but(0, 0.84), speed=0.75) == ((0.75, 0), "")
    assert permitted((0.75, 0), clear_but(0, 0.81), speed=0.75)[0][0] < 0.75
    assert permitted((0.75, 0), clear_but(0, 0.7), speed=0.75) == ((0, 0), "something is in the way")


def test_the_robot_may_pass_and_leave_what_it_may_not_approach():
    assert permitted((0.75, 0), clear_but(60, 0.47), speed=0.75)[0] == (0.75, 0)  # 0.41 m to its side
    assert permitted((0.75, 0), clear_but(60, 0.44), speed=0.75)[0] == (0, 0)
    assert permitted((0.75, 0), clear_but(40, 0.48), speed=0.75)[0] == (0, 0)
    assert permitted((0.75, 0), clear_but(120, 0.36))[0] == (0.75, 0)
    assert permitted((0.75, 1), clear_but(20, 0.36))[0] == (0, 1)
    assert permitted((0.75, 1), clear_but(120, 0.3))[0] == (0, 0)


def test_unknown_beams_ahead_are_not_free_space_unless_the_rig_says_so():
    covered = clear_but(range(20, 32), np.nan)
    assert permitted((0.5, 1), covered)[0] == (0, 1)
    assert permitted((0.5, 1), covered, open_space=True)[0] == (0.5, 1)
    assert permitted((0.5, 1), clear_but(range(100, 130), np.nan))[0] == (0.5, 1)


def test_a_blind_wedge_across_the_seam_of_an_all_round_scan_counts_whole():
    rig = TagRig()
    still = Motion(0j, 0.0, 0.0, 0.0)
    ranges = np.full(360, 5, np.float32)
    protective_stop = ProtectiveStop(rig.base, rig.safety, Area(-5 - 5j, 5 + 5j))
    for half, allowed in ((3, 0.5), (7, 0)):
        ranges[:half] = ranges[-half:] = np.nan
        assert (
            protective_stop.permit((0.5, 0), still, [LocatedScan(Scan(0.0, 0.0, radians(1), ranges), still, 0j)])[0][0]
            == allowed
        )


def test_speeds_are_capped_and_the_robot_never_reverses():
    assert permitted((9, -9), clear_but(0, inf))[0] == pytest.approx((0.75, -radians(110)))
    assert permitted((-1, 0), clear_but(0, inf))[0] == (0, 0)


def test_no_scan_and_no_request_gets_a_command_outside_the_limits_or_faster_than_was_asked():
    random = np.random.default_rng(0)
    moved = 0
    for _ in range(500):
        ranges = random.choice([inf, np.nan, 0, 0.3, 1, 30], 271, p=random.dirichlet([9, 0.1, 0.01, 0.01, 0.3, 1]))
        asked = tuple(random.normal(0, 10.0 ** random.integers(-1, 9), 2))
        (forward, turning), _ = permitted(asked, ranges, random.uniform(-1, 2), complex(*random.uniform(-6, 6, 2)))
        assert 0 <= forward <= min(max(asked[0], 0), 0.75) and abs(turning) <= min(abs(asked[1]), radians(110))
        moved += forward > 0
    assert moved > 50


def test_the_robot_halts_short_of_the_edge_of_the_field():
    assert permitted((0.5, 0), clear_but(0, inf), position=4.6 + 0j) == ((0, 0), "the edge of the field is near")
    assert permitted((0.5, 0), clear_but(0, inf), position=-4.7 + 0j)[0] == (0.5, 0)


def test_somebody_outside_the_field_is_a_spectator(robot):
    env, world = robot("asobi/Tag-v0", path="straight", player_speed=0.05, rig={"field": {"y": (-1, 1)}})
    env.reset(seed=0)
    world.emulation.scene.add_person(BodySize(1.7), Stance(0.4 + 1.3j, 1, 0.0, 0.0))
    observation, *_ = drive(env, 3, np.zeros(2))
    assert len(world.perception.people) == 2
    assert field(env, observation, "players[0].distance") == pytest.approx(1.8, abs=0.06)


def test_nothing_moves_or_is_powered_until_the_operator_confirms(robot):
    class Refusing(FakeOperator):
        def confirm(self, request):
            world.robot.clock.sleep(1.0)
            raise Fault("operator", "did not confirm")

    env, world = robot(operator=Refusing())
    with pytest.raises(asobi.AsobiError, match="did not confirm"):
        env.reset(seed=0)
    with pytest.raises(asobi.AsobiError, match="at rest"):
        world.robot.drive((0.5, 0.0), 0.1)
    assert not world.emulation.base.motors_on
    assert all(arm.limp for arm in world.emulation.scene.arms)


def test_a_stop_is_latched_until_the_operator_confirms_again(robot):
    env, world = robot(operator=(keys := FakeOperator()))
    env.reset(seed=1)
    drive(env, 5)
    keys.stop = True
    world.robot.clock.sleep(0.03)
    keys.stop = False
    for _ in range(10):
        world.robot.clock.sleep(0.1)
        with pytest.raises(asobi.AsobiError, match="stop key"):
            env.step(CIRCLING)
    assert speed(world) < 0.01
    env.reset(seed=1)
    world.robot.clock.sleep(0.5)
    assert speed(world) < 0.01, "the command from before the stop must not come back"
    drive(env, 5)
    assert speed(world) > 0.3


def test_a_fault_that_still_stands_refuses_the_next_episode(robot):
    env, world = robot()
    world.emulation.base.voltage = 11.0
    with pytest.raises(asobi.AsobiError, match=r"battery is at 11\.0 V"):
        env.reset(seed=0)
    world.emulation.base.voltage = 12.0
    env.reset(seed=1)
    drive(env, 5)
    assert speed(world) > 0.3


@pytest.mark.parametrize("fault", ["stop switch", "lost packets"])
def test_the_robot_plays_on_once_a_fault_of_its_base_has_passed(robot, fault):
    env, world = robot()
    env.reset(seed=1)
    drive(env, 3)
    base = world.emulation.base
    for base.stop_switch, base.wire.trouble in (
        (True, None) if fault == "stop switch" else (False, "lost"),
        (False, None),
    ):
        world.robot.clock.sleep(1.0)
    env.reset(seed=1)
    drive(env, 5)
    assert speed(world) > 0.3


def test_packets_that_stay_late_refuse_the_next_episode(robot):
    env, world = robot()
    world.emulation.base.wire.trouble = "late"
    world.robot.clock.sleep(2.0)
    with pytest.raises(asobi.AsobiError, match=r"base: .*late"):
        env.reset(seed=1)


def test_a_stop_that_is_lost_on_the_line_is_sent_again(robot):
    env, world = robot()
    env.reset(seed=1)
    drive(env, 5)
    world.robot.supervisor.rest()
    os.read(world.emulation.base.wire._device_fd, 100)
    world.robot.clock.sleep(0.05)
    assert world.emulation.base.command == (0, 0)


def test_a_policy_that_never_gives_its_first_command_is_a_fault_and_is_told_of(robot):
    env, world = robot(tell=(told := []).append)
    env.reset(seed=1)
    world.robot.clock.sleep(6.0)
    assert told == ["Stopped. policy: its next command is over 5 s late"]
    with pytest.raises(asobi.AsobiError, match="policy"):
        env.step(CIRCLING)


def test_the_end_of_an_episode_is_the_safe_state_and_no_fault():
    with closing(gym.make_vec("asobi/Tag-v0", 1, backend="robot", emulate=True, max_episode_steps=5)) as env:
        world = env.batch.world
        env.reset(seed=0)
        assert drive(env, 5, np.ones((1, 2)))[3][0]
        world.robot.clock.sleep(0.05)
        assert world.emulation.base.command == (0, 0) and all(arm.limp for arm in world.emulation.scene.arms)
        world.robot.clock.sleep(1.0)
        drive(env, 4, np.ones((1, 2)))
        assert speed(world) > 0.1


def test_hold_to_run_moves_only_while_the_key_is_down(robot):
    env, world = robot(operator=(keys := FakeOperator()), rig={"safety": {"hold_to_run": True}})
    env.reset(seed=1)
    for keys.held in (False, True, False):
        drive(env, 8)
        assert (speed(world) > 0.01) == keys.held != all(arm.limp for arm in world.emulation.scene.arms)
    assert set(world.held_back) == {"the hold-to-run key is not held"}


def test_a_dry_run_senses_and_powers_nothing(robot):
    env, world = robot("asobi/Tag-v0", dry_run=True)
    env.reset(seed=0)
    observation, *_ = drive(env, 10, np.ones(2))
    assert field(env, observation, "players[0].tracked")
    assert abs(world.emulation.scene.pose()[0]) < 0.002
    assert not world.emulation.base.motors_on and all(arm.limp for arm in world.emulation.scene.arms)
    world.emulation.arms.wire.unplug()
    with pytest.raises(asobi.AsobiError, match="arms: "):
        drive(env, 2)


def test_the_games_emergency_stop_holds_the_robot_until_a_reset(robot):
    env, world = robot()
    env.reset(seed=1)
    drive(env, 5)
    position, facing = world.emulation.scene.pose()
    world.emulation.scene.add_person(BodySize(1.7), Stance(position - 0.4 * facing, 1, 0.0, 0.0))
    assert env.step(CIRCLING)[4]["emergency_stop"]
    drive(env, 10)
    world.robot.clock.sleep(1.0)
    assert speed(world) < 0.01 and all(arm.limp for arm in world.emulation.scene.arms)


def test_a_nan_action_is_refused_and_the_last_command_expires(robot):
    env, world = robot()
    env.reset(seed=1)
    drive(env, 5)
    with pytest.raises(asobi.AsobiError, match="finite"):
        env.step([np.nan, 0])
    world.robot.clock.sleep(0.25)
    assert world.emulation.base.command == (0, 0)


@pytest.mark.parametrize(("name", "watchdog"), [("paper", 2.0), ("ros", 0.2)])
def test_the_bases_own_watchdog_stops_it_when_the_program_is_killed(robot, name, watchdog):
    env, world = robot(rig=RIGS[name])
    env.reset(seed=1)
    drive(env, 5)
    emulation = world.emulation
    # Only the devices go on: nothing of the program runs, not even its supervisor.
    emulation.advance(emulation.clock.now() + watchdog / 4)
    assert any(emulation.base.command)
    emulation.advance(emulation.clock.now() + watchdog + 0.03)
    assert not any(emulation.base.command)
    emulation.clock.sleep(watchdog + 0.03)


def test_a_tick_is_one_group_read_and_one_group_write_on_the_servo_bus(robot):
    env, world = robot()
    env.reset(seed=1)
    drive(env, 3)
    before = world.emulation.arms.packet_counts.copy()
    drive(env, 10)
    assert sorted((world.emulation.arms.packet_counts - before).values()) == [40, 40]


def test_a_robot_with_no_referee_judges_its_own_game_as_the_scene_does(tmp_path):
    """With no `emulate`, as a real robot is run: the rig's ports lead to emulators that it knows nothing of."""
    with closing(TagEmulation(TagRig.template(), inf)) as emulation:
        emulation.scene.add_person(BodySize(1.7), Stance(2.5 + 0.5j, 1j, 0.0, 0.0))
        settings = {"rig": commissioned(emulation.rig, tmp_path), "clock": emulation.clock, "operator": FakeOperator()}
        result = asobi.evaluate("Tag-v0", "go-round", 1, backend="robot", **settings).episodes
        assert result["success"][0] and 3 < result["time_to_touch"][0] < 6
        assert max(abs(arm.state()[0]) for arm in emulation.scene.arms) > radians(5), "an arm was pushed aside"
        assert 0.7 < result["min_distance"][0] < 0.95
        assert not emulation.base.motors_on and all(arm.limp for arm in emulation.scene.arms)
