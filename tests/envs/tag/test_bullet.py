from contextlib import closing
from math import inf, radians

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.bullet.engine import Engine
from asobi.envs.bullet.human_figures import BodySize, Stance
from asobi.envs.tag import sensor_model
from asobi.envs.tag.bullet import Scene
from asobi.envs.tag.fast import TOUCH_OVERLAP
from asobi.rigs.tag import TagRig
from tests.support import tag_detection
from tests.support.helpers import Constant, field, history, write_tracks
from tests.support.memory import resident_megabytes

ARENA = "asobi/TagArena-v0"


@pytest.fixture
def engine():
    with closing(Engine()) as engine:
        yield engine


def test_the_robot_weighs_what_the_paper_says(engine):
    assert engine.mass(Scene.empty(engine, TagRig(), inf).chassis.body) == pytest.approx(26)


def test_the_wheels_drive_the_circle_that_is_asked_for_and_count_it(engine):
    scene = Scene.empty(engine, TagRig(), inf)
    scene.chassis.drive(0.5, 1.0)
    places = []
    for time in np.linspace(1, 1 + 2 * np.pi, 63, endpoint=False):
        scene.advance(time)
        places.append(scene.pose()[0])
    assert np.abs(places - np.mean(places)) == pytest.approx(0.5, abs=0.01)
    assert abs(scene.chassis.odometry()[0] - places[-1]) < 0.02


def test_beams_end_on_the_walls_and_on_a_body(engine):
    scene = Scene.empty(engine, TagRig(), 4.0, noise=0.0)
    scene.add_person(BodySize(1.7), Stance(2 + 0j, -1, 0.0, 0.0))
    scene.add_person(BodySize(1.7), Stance(1.5j, 1, 0.0, 0.0))
    scan = scene.scan()
    assert np.degrees(scan.angles[[0, -1]]) == pytest.approx([-135, 135]) and len(scan.ranges) == 1081
    # Ahead a chest 0.12 m deep; to the left an arm whose far side is 0.26 m out; to the right a wall, and a corner.
    assert scan.ranges[[540, 900, 180, 360]] == pytest.approx([1.88, 1.24, 4, 32**0.5], abs=0.003)


def test_legs_show_at_shin_height_and_swing(engine):
    scene = Scene.empty(engine, TagRig.check({"lidar": {"height": 0.3}}), inf, noise=0.0)
    scene.add_person(BodySize(1.7), Stance(2 + 0j, -1, 1.0, 0.3))
    ranges = scene.scan().ranges
    assert ranges[540] == inf
    assert abs(ranges[:540].min() - ranges[540:].min()) == pytest.approx(0.5, abs=0.05)


def test_a_touch_is_felt_as_load_and_the_arm_goes_limp(tmp_path):
    tracks = write_tracks(tmp_path / "stand.csv", [(0, 1, 0, 0), (20, 1, 0.01, 0)])
    env = gym.make("asobi/Tag-v0", backend="bullet", tracks=tracks)
    policy = asobi.load_policy("go-round", env)
    state = None
    (observation, _) = env.reset(seed=0)
    arms = env.unwrapped.batch.world.episodes[0].scene.arms
    felt = []
    limp = []
    touched = []
    for _ in range(60):
        action, state = policy.predict(observation, state)
        observation, *_, info = env.step(action)
        felt.append(bool(field(env, observation, "robot.touched")))
        limp.append(any(arm.limp for arm in arms))
        touched.append(info["touch"])
    assert felt == limp == touched and felt[-1] and not felt[10]
    assert max(abs(arm.state()[0]) for arm in arms) > radians(5)


def test_an_arm_that_brushes_a_wall_is_no_touch_and_comes_out_again():
    env = gym.make(ARENA, backend="bullet", players=1, player_speed=0.05)
    env.reset(seed=2)
    arms = env.unwrapped.batch.world.episodes[0].scene.arms
    angles = []
    for action in [(1, 0)] * 90 + [(0, 1)] * 16 + [(1, 0)] * 20:
        observation, *_, info = env.step(action)
        angles.append(max(abs(arm.state()[0]) for arm in arms))
    assert max(angles) > radians(30) and angles[-1] < radians(3)
    assert not field(env, observation, "robot.touched") and not info["touch"]


@pytest.mark.parametrize("latency", [0, 0.05, 0.1, 0.175])
def test_scans_arrive_late_by_the_latency(latency):
    env, observations, _ = history("asobi/Tag-v0", Constant(0, 0), 1, 6, backend="bullet", latency=latency)
    assert field(env, observations[-1], "players[0].age") == pytest.approx(latency, abs=1e-6)


@pytest.mark.parametrize("backend", [{"backend": "bullet"}, {"backend": "robot", "emulate": True}], ids=str)
def test_a_turned_offset_upside_down_lidar_on_a_spinning_robot_finds_the_player(backend):
    mount = {"x": 0.15, "y": -0.1, "yaw": 70, "upside_down": True, "field_of_view": 360, "rate": 10, "resolution": 0.5}
    rig = {"lidar": mount | {"driver": "ros"}}
    env, observations, truths = history(
        "asobi/Tag-v0", Constant(0, 1), 1, 36, rig=rig, path="straight", player_speed=0.05, **backend
    )
    env.close()
    seen = field(env, observations, "players[0].x") + 1j * field(env, observations, "players[0].y")
    pose = truths["robot"]["pose"]
    assert np.abs(seen - (truths["players"]["position"][..., 0] - pose["position"]) / pose["facing"]).max() < 0.07


def test_memory_is_flat_over_episodes_that_are_drawn(own_garbage):
    def resident_after(episodes):
        for _ in range(episodes):
            env.reset(), env.render()
        return resident_megabytes()

    env = gym.make(ARENA, backend="bullet", render_mode="rgb_array", players=3)
    before = resident_after(5)
    assert resident_after(20) - before < 20  # MB


def test_open_ground_has_no_spectators_in_simulation():
    rig = {"field": {"x": (-1, 1), "y": (-1, 1)}}
    assert asobi.evaluate("Tag-v0", "go-round", 1, backend="bullet", rig=rig, path="curve").episodes["success"][0]


def test_raw_ranges_are_the_fast_worlds():
    fast, bullet = (
        gym.make(ARENA, observation="lidar", noise=0, backend=backend).reset(seed=3)[0][4:]
        for backend in ("fast", "bullet")
    )
    assert np.mean(np.abs(fast - bullet) < 0.1) > 0.95


def test_centres_are_within_5_cm_to_5_m_and_the_fast_model_matches():
    sightings, false, overlaps, _ = tag_detection.measure({}, 15)
    ranges, errors = sightings[sightings[:, 0] < 5].T
    assert np.percentile(errors[errors < 0.4], 95) < 0.05
    assert false < 0.005
    sight = sensor_model.lidar_settings(TagRig())
    modelled = sight["centre_error"] + sight["centre_error_growth"] * ranges.mean()
    assert np.sqrt(np.mean(errors[errors < 0.4] ** 2) / 2) == pytest.approx(modelled, rel=0.3)
    assert np.mean(errors >= 0.4) == pytest.approx(sight["dropout"], abs=0.02)
    assert np.median(overlaps) == pytest.approx(TOUCH_OVERLAP, abs=0.04)
