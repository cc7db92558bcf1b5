import pickle
from contextlib import closing
from dataclasses import replace
from math import inf, radians, sqrt, tan

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.core.random_streams import Key
from asobi.envs.bullet.engine import TIME_STEP, Engine
from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.envs.darumasan.body_geometry import arm_at, ray_to_ellipse, torso_at
from asobi.envs.darumasan.bullet import BulletWorld, Scene
from asobi.envs.darumasan.perception import Perception, RawData
from asobi.envs.darumasan.state import Command, Scenario, Truth, allocate_sensed
from asobi.envs.people.person_model import Body
from asobi.physics.geometry import Area
from asobi.rigs.darumasan import DarumasanRig
from tests.support import darumasan_detection

RIG = DarumasanRig()
CHILDREN = DarumasanRig.check(darumasan_detection.CHILDREN)
FRONT = 0.12  # m from an average adult's middle to their chest


@pytest.fixture(scope="module")
def engine():
    with closing(Engine()) as engine:
        yield engine


def facing_the_robot(engine, *places, height=1.7, rig=RIG, **posture):
    scene = Scene.empty(engine, rig, noise=0.0)
    for place in places:
        scene.add_person(BodySize(height), Stance(complex(place), -place / abs(place), 0.0, 0.0, **posture))
    return scene


def contact(scene):
    truth = Truth.zeros(1)[0]
    scene.report(truth)
    return truth["contact"]


def reach(scene, extension):
    """The contact while the arm goes out at its own speed, and stays for a moment."""
    for step in range(round((extension / RIG.arm.speed + 0.3) / TIME_STEP)):
        scene.arm.drive_to(min(step * TIME_STEP * RIG.arm.speed, extension))
        scene.advance(scene.time + TIME_STEP)
    return contact(scene)


def raw_of(scene):
    return RawData(scene.time, scene.motion(), scene.scan(), scene.motion(), 0.0, False)


def sense(onboard, raw):
    records, ranges = allocate_sensed(1, RIG.lidar.beams)
    onboard.sense(raw, records[0], ranges[0])
    return records[0], ranges[0]


def found(sensed):
    return sensed["detections"]["position"][sensed["detections"]["valid"]]


def test_the_robot_weighs_what_the_paper_says(engine):
    assert engine.mass(Scene.empty(engine, RIG).chassis.body) == pytest.approx(11.5)


def test_the_wheels_drive_the_tightest_circle_at_full_speed_and_count_it(engine):
    scene = Scene.empty(engine, RIG)
    places = []
    scene.chassis.drive(0.8, 2.0)
    for time in np.linspace(1, 1 + np.pi, 63, endpoint=False):
        scene.advance(time)
        places.append(scene.pose()[0])
    assert np.abs(places - np.mean(places)) == pytest.approx(0.4, abs=0.01)
    assert abs(scene.motion().position - places[-1]) < 0.03


@pytest.mark.parametrize(("bend", "arms"), [(0, (0, 0)), (0, (1j, 1.5)), (0, (-0.3, 0.5 - 1.5j)), (0.8, (0, 0))])
def test_beams_meet_the_shapes_of_the_fast_world(engine, bend, arms):
    body = Body.zeros(1)[0]
    body["position"] = 2 + 0.5j
    body["facing"] = -0.96 + 0.28j
    body["radius"] = 0.22
    body["height"] = 1.75
    body["bend"] = bend
    body["arms"] = arms
    scene = Scene.empty(engine, RIG, noise=0.0)
    scene.add_person(BodySize(1.75, 0.22), Stance(2 + 0.5j, -0.96 + 0.28j, 0.0, 0.0, bend, arms))
    scan = scene.scan()
    shapes = [torso_at(body, 1.1)] + [arm_at(body, arm, 1.1) for arm in (0, 1) if not bend]
    expected = np.array([min(ray_to_ellipse(0.1 + 0j, ray, one) for one in shapes) for ray in np.exp(1j * scan.angles)])
    met = expected < inf
    assert met.sum() > 35 and np.mean(np.abs(scan.ranges[met] - expected[met]) < 0.01) > 0.9
    assert bend or np.sum(met != (scan.ranges < inf)) <= 2


def test_a_beam_from_behind_ends_on_the_shoulders_of_somebody_bent_back(engine):
    scene = Scene.empty(engine, RIG, noise=0.0)
    scene.add_person(BodySize(1.6), Stance(2 + 0j, 1 + 0j, 0.0, 0.0, 1.0))
    above_waist = 1.1 - 0.6 * 1.6
    chest = (0.818 - 0.6) * 1.6
    top = 2 + FRONT - (chest * sqrt(2) - above_waist)
    assert scene.scan().ranges[540] < top - 0.1 + 0.002  # the neck is nearer still
    assert scene.scan().ranges[540 + 12] == pytest.approx(top - 0.1, abs=0.01)


def test_the_papers_allowance_pushes_with_the_force_of_its_table_3(engine):
    scene = facing_the_robot(engine, RIG.arm.x + 0.2 + FRONT)
    assert reach(scene, 0.19).item() == (0.0, -1, False, False)
    scene = facing_the_robot(engine, 5j, RIG.arm.x + 0.2 + FRONT)
    assert reach(scene, 0.275).item() == (pytest.approx(1.5, abs=0.05), 1, False, False)
    assert scene.arm.tip == pytest.approx(0.2, abs=0.002)
    scene.arm.drive_to(0.0)
    scene.advance(scene.time + 0.3)
    contact(scene)
    scene.advance(scene.time + 0.1)
    assert contact(scene)["force"] == 0 and scene.arm.tip == pytest.approx(0, abs=1e-3)


def test_a_chest_that_bends_back_is_farther_by_its_slope(engine):
    scene = facing_the_robot(engine, RIG.arm.x + 0.1 + FRONT, bend=0.8)
    assert reach(scene, 0.33)["force"] > 0
    assert scene.arm.tip == pytest.approx(0.1 + 0.8 * (1.19 - 0.6 * 1.7), abs=0.006)


@pytest.mark.parametrize(("height", "high"), [(1.6, False), (1.4, True), (1.25, True)])
def test_the_arm_is_too_high_at_a_neck_or_a_head(engine, height, high):
    met = reach(facing_the_robot(engine, 0.6, height=height), 0.36)
    assert met["force"] > 0 and met["above_shoulders"] == high


@pytest.mark.parametrize("speed", [0.05, 0.8])
def test_driving_the_drawn_in_arm_into_somebody_passes_the_limit(engine, speed):
    scene = facing_the_robot(engine, 0.4 + speed * 0.7)
    scene.chassis.drive(speed, 0.0)
    scene.advance(1.6)
    assert contact(scene)["force"] > 20


def test_somebody_who_walks_into_the_arm_is_pushed_only_by_its_spring(engine):
    scenario = Scenario.zeros(1)[0]
    scenario["robot"]["facing"] = 1
    scenario["count"] = 1
    people = scenario["people"]
    people["position"] = 1.5
    people["facing"] = -1
    people["radius"] = 0.2
    people["height"] = 1.7
    scene = Scene(engine, RIG, scenario, Key.zeros(1)[0], 0.0)
    reach(scene, 0.36)
    for place in (*np.linspace(1.4, 0.6, 7), 0.6):
        people["position"] = place
        scene.send_people(people, 0.1)
        scene.advance(scene.time + 0.1)
    assert contact(scene)["force"] == pytest.approx(20 * (0.28 + 0.36 + FRONT - 0.6), rel=0.15)
    assert abs(scene.pose()[0]) < 0.005


@pytest.mark.parametrize(("aside", "speed", "collision"), [(0.42, 0.5, True), (0.44, 0.5, False), (0.42, 0.0, False)])
def test_a_collision_is_a_driving_base_on_somebodys_toes(engine, aside, speed, collision):
    scene = facing_the_robot(engine, complex(speed, aside))
    scene.chassis.drive(speed, 0.0)
    scene.advance(2.0)
    assert contact(scene)["collision"] == collision


def test_a_robot_that_has_long_been_at_rest_still_drives_and_reaches(engine):
    scene = facing_the_robot(engine, 5.0)
    scene.advance(2.0)
    reach(scene, 0.2)
    scene.advance(6.0)
    scene.chassis.drive(0.5, 0.0)
    scene.advance(7.0)
    assert (scene.arm.tip, scene.pose()[0]) == pytest.approx((0.2, 0.5 - 0.5**2 / 2), abs=0.005)


def test_the_gap_is_from_the_base_to_the_legs_and_measuring_it_leaves_nothing_behind(engine):
    scene = facing_the_robot(engine, 1.0)
    assert scene.body_gap() == pytest.approx(1 - 0.28 - 0.06, abs=0.01)
    assert scene.scan().ranges[540] == pytest.approx(1 - 0.1 - FRONT, abs=0.002)


def test_the_three_point_range_is_of_the_nearest_persons_own_returns(engine):
    onboard = Perception(RIG, RIG.field.area)
    raw = raw_of(facing_the_robot(engine, 3 + 1j, 1.0))
    raw.scan.ranges[539:541] = np.nan, 6.0
    sensed, _ = sense(onboard, raw)
    assert found(sensed) == pytest.approx([1, 3 + 1j], abs=0.03)
    assert sensed["nearest_surface"]["valid"] and sensed["nearest_surface"]["position"].real == pytest.approx(
        1 - FRONT, abs=0.003
    )
    again, ranges = sense(onboard, replace(raw, time=0.1))
    assert len(found(again)) == 0 and not again["nearest_surface"]["valid"] and np.isfinite(ranges).any()


def test_only_the_nearest_five_within_the_field_are_sensed(engine):
    places = [(2 + k / 2) * np.exp(0.5j * (k - 3)) for k in range(6)]
    onboard = Perception(RIG, Area(-0.2 - 5j, 8 + 5j))
    sensed, _ = sense(onboard, raw_of(facing_the_robot(engine, -0.6 + 1.2j, *places)))
    assert found(sensed) == pytest.approx(places[:5], abs=0.04) and len(onboard.people) == 7


def test_ranges_are_on_the_rigs_grid_however_the_lidar_is_mounted(engine):
    turned = DarumasanRig.check({"lidar": {"height": 1.1, "x": 0.1, "yaw": 40, "upside_down": True}})
    plain, raw = (raw_of(facing_the_robot(engine, 2 + 1j, rig=rig)) for rig in (RIG, turned))
    raw.scan.ranges[-1 - 3] = plain.scan.ranges[3] = np.nan
    ranges = sense(Perception(turned, turned.field.area), raw)[1]
    np.testing.assert_allclose(ranges, plain.scan.ranges, atol=1e-3)
    narrow = replace(plain.scan, first_angle=radians(-90), ranges=plain.scan.ranges[180:-180])
    ranges = sense(Perception(RIG, RIG.field.area), replace(plain, scan=narrow))[1]
    assert np.flatnonzero(~np.isnan(ranges)).tolist() == list(range(180, 901))


@pytest.mark.parametrize("slope", [1j, 1, 0.7 + 0.7j])
def test_arms_raised_far_from_the_body_are_nobody(engine, slope):
    raised = slope * tan(radians(62))
    scene = facing_the_robot(engine, 2.0, arms=(raised, np.conj(raised)))
    assert found(sense(Perception(RIG, RIG.field.area), raw_of(scene))[0]) == pytest.approx([2], abs=0.04)


@pytest.mark.parametrize("reading", [np.nan, inf, 6.0])
def test_a_blind_or_walled_in_lidar_finds_nobody(engine, reading):
    raw = raw_of(Scene.empty(engine, RIG))
    raw.scan.ranges[:] = reading
    sensed, _ = sense(Perception(RIG, RIG.field.area), raw)
    assert len(found(sensed)) == 0 and not sensed["nearest_surface"]["valid"]


@pytest.mark.parametrize("rig", [RIG, CHILDREN], ids=["adults", "children"])
def test_people_are_found_to_3_cm_in_every_posture(rig):
    results = [darumasan_detection.measure(rig, posture, 15) for posture in darumasan_detection.POSTURES]
    assert max(result["missed"] + result["extra"] for result in results) < 0.1
    assert np.mean([result["rms"] for result in results]) < 0.03


def test_the_arm_ramps_to_its_goal_and_the_robot_knows_neither_its_error_nor_its_start():
    task = gym.make("asobi/DarumasanApproach-v0").unwrapped.batch.task
    rows = np.arange(1)
    keys = Key.zeros(1)
    commands = Command.zeros(1)
    scenarios = task.reset(rows, keys)
    scenarios["arm_error"] = 0.007
    scenarios["robot"] = (0.3 - 0.1j, np.exp(0.1j))
    with closing(BulletWorld(task)) as world:
        world.reset(rows, keys, scenarios)
        extensions = []
        for goal in (0.059, *[0.09] * 5, 0.0):
            commands["extension"] = goal
            world.step(commands)
            extensions.append((world.sensed.records["extension"][0], world.truth["extension"][0]))
        sensed, true = np.transpose(extensions)
        assert sensed == pytest.approx([0, 0.025, 0.05, 0.075, 0.09, 0.09, 0.065])
        assert true[[0, 5]] == pytest.approx([0, 0.097])
        assert world.truth["robot"]["pose"][0].item() == pytest.approx((0.3 - 0.1j, np.exp(0.1j)), abs=0.002)
        assert world.sensed.records["odometry"]["pose"][0].item() == pytest.approx((0, np.exp(0.1j)), abs=0.002)


def test_the_baseline_touches_somebody_who_bends_back_and_a_copy_does_the_same():
    options = {"postures": ["bending"], "players": 1, "step_away": 0, "render_mode": "rgb_array"}
    env = gym.make("asobi/DarumasanApproach-v0", backend="bullet", **options)
    policy = asobi.load_policy("approach", env)
    state = None
    (observation, info) = env.reset(seed=1)
    while not info.get("touch") and info.get("time", 0) < 12:
        action, state = policy.predict(observation, state)
        observation, *_, info = env.step(action)
    assert 0 < info["peak_force"] < 2
    copy = pickle.loads(pickle.dumps(env))
    assert repr(copy.step(action)) == repr(env.step(action)) and np.array_equal(copy.render(), env.render())
