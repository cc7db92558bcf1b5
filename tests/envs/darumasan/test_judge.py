"""A freeze: the players, the referee, what the lidar tells of them, and the judges."""

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.core.random_streams import Stream
from asobi.envs.people import sway
from asobi.perception.lidar.motion_detector import (
    MotionDetectorSettings,
    MotionTrack,
    start_motion_track,
    update_motion_tracks,
)
from tests.support import ROOT
from tests.support.helpers import mean

JUDGE = "asobi/DarumasanJudge-v0"
STEP = np.radians(0.25)
ANGLES = STEP * np.arange(-360, 361)
RAYS = np.exp(1j * ANGLES).astype(np.complex64)


@pytest.mark.parametrize(
    ("size", "table_1"), [(sway.STANDING_AMPLITUDE, (10.9, 9.5)), (sway.AFTER_WALKING_AMPLITUDE, (37.4, 20.8))]
)
def test_sway_goes_as_far_as_in_table_1(size, table_1):
    stream = Stream.zeros(1)[0]
    path = np.zeros(sway.SAMPLES, complex)
    farthest = []
    for _ in range(10_000):
        sway.sample_sway_path(path, stream, 1 + 0j, sway.sample_sway_amplitude(stream, size))
        farthest.append(1000 * abs(path - path[0]).max())
    assert (np.mean(farthest), np.std(farthest)) == pytest.approx(table_1, rel=0.06)


def test_a_stop_covers_the_integral_of_its_speed_and_can_be_timed_backwards():
    times = np.linspace(0, 0.5, 2001)
    assert sway.distance_to_stop(1.2, 0.5, 0.0) == pytest.approx(
        np.trapezoid(1.2 * (1 - times / 0.5) ** 0.81, times), 1e-3
    )
    for to_go in (0.05, 0.9):
        assert sway.distance_to_stop(1.2, 0.5, sway.time_since_braking(1.2, 0.5, to_go)) == pytest.approx(to_go)


def freeze(size, calls=(), **options):
    """The environment after one freeze, its last info, and the players' positions as (scan, player)."""
    env = gym.make_vec(JUDGE, size, **options)
    env.reset(seed=0)
    truth = env.batch.world.truth
    action = np.where(np.isin(range(4), calls), 1.0, -1.0)
    players = (np.arange(5) > 0) & (np.arange(5) < truth["count"][:, None])
    positions = [truth["people"]["position"][players]]
    for _ in range(51):
        *_, terminated, _, info = env.step(np.tile(action, (size, 1)))
        positions.append(truth["people"]["position"][players])
    assert terminated.all()
    return env, info, np.array(positions[:51])


@pytest.mark.parametrize(("line", "near"), [(0.08, (0.18, 0.22)), (0.04, (0.2, 1))])
def test_half_are_out_and_a_fifth_are_near_the_line(line, near):
    farthest = abs((positions := freeze(2000, strictness=line)[2]) - positions[0]).max(axis=0)
    assert (farthest > line).mean() == pytest.approx(0.5, abs=0.02)
    assert near[0] < (abs(farthest - line) < 0.03).mean() < near[1]


def test_the_referee_goes_by_the_torso_and_overlooks_arms():
    _, info, positions = freeze(500, players=1, fidget=1)
    assert np.array_equal(info["missed"], abs(positions - positions[0]).max(axis=0) > 0.08)
    assert np.array_equal(freeze(500, calls=[0], players=1, fidget=1)[1]["false_out"], 1 - info["missed"])


def test_a_step_is_out_however_lax_the_line():
    _, info, positions = freeze(1000, players=1, strictness=0.3)
    farthest = abs(positions - positions[0]).max(axis=0)
    assert info["missed"][farthest > 0.3].all()
    assert info["missed"][(farthest > 0.15) & (farthest < 0.25)].mean() > 0.9  # only a step ends there


def test_a_call_at_an_empty_slot_does_nothing():
    assert freeze(50, calls=[1, 2, 3], players=1)[1]["calls"].max() == 0


def test_a_player_hidden_throughout_is_not_scored():
    env, _, positions = freeze(1000, players=2)
    pairs = (positions - 0.1).reshape(51, -1, 2)
    order = np.argsort(abs(pairs[0]), axis=1)
    near, far = (np.take_along_axis(pairs, order[None, :, [rank]], axis=2)[..., 0] for rank in (0, 1))
    aside = np.where(abs(near) < abs(far), abs((near * abs(far) / far).imag), np.inf)[1:].max(axis=0)
    scored = env.batch.task.freeze_referees()["tally"]["scored"]
    assert (set(scored[aside < 0.2]), set(scored[aside > 0.35])) == ({1}, {2})


def circles(*discs):
    """Ranges to circles, each a centre and a radius."""
    ranges = np.full(len(ANGLES), np.inf)
    for centre, radius in discs:
        local = centre * np.exp(-1j * ANGLES)
        hit = abs(local.imag) < radius
        ranges[hit] = np.minimum(ranges[hit], local.real[hit] - np.sqrt(radius**2 - local.imag[hit] ** 2))
    return ranges.astype(np.float32)


def watched(scene, start=3 + 0j):
    """The watch on somebody at `start`, after a scene that goes from share 0 to 1 and then holds."""
    watches = MotionTrack.zeros(2)
    start_motion_track(watches[0], start)
    for share in np.clip(np.arange(-4, 30) / 15, 0, 1):
        update_motion_tracks(
            watches,
            MotionDetectorSettings.one(first_angle=ANGLES[0], step=STEP, girth=1)[0],
            RAYS,
            scene(share),
        )
    return watches[0]


@pytest.mark.parametrize("move", [0.07, -0.12, 0.09j, -0.05 - 0.1j])
def test_a_profile_measures_how_far_a_body_moves(move):
    def body(share):
        middle = 3 + share * move
        return circles((middle, 0.17), (middle + 0.22j, 0.04), (middle - 0.22j, 0.04))

    watch = watched(body)
    assert watch["quick_shift"] == pytest.approx(move, abs=3 * STEP)  # the gap between beams
    assert watch["centre_shift"] == pytest.approx(move, abs=3 * STEP)


@pytest.mark.parametrize("reach", [(0.3j, 0j), (-0.4, 0j), (0.25j - 0.1, -0.1 + 0.05j)])
def test_arms_move_the_centre_and_not_the_profile(reach):
    watch = watched(
        lambda share: circles((3, 0.17), (3 + 0.22j + share * reach[0], 0.05), (3 - 0.22j + share * reach[1], 0.05))
    )
    assert abs(watch["quick_peak"]) < 0.015 < 0.04 < watch["centre_peak"]


@pytest.mark.parametrize("neighbours", range(4))
def test_a_return_belongs_to_the_nearest_track(neighbours):
    centres = np.array([3, 3 + 0.6j, 3 - 0.6j, 2.4 + 0.3j])[: neighbours + 1]
    ranges = circles(*[(centre, 0.15) for centre in centres])
    watches = MotionTrack.zeros(len(centres))
    for watch, centre in zip(watches, centres, strict=True):
        start_motion_track(watch, centre)
    settings = MotionDetectorSettings.one(first_angle=ANGLES[0], step=STEP, girth=1)
    update_motion_tracks(watches, settings[0], RAYS, ranges)

    hit = np.isfinite(ranges)
    points = RAYS[hit] * ranges[hit]
    own = points[abs(points - centres[0]) < 0.151]
    assert watches["last"]["count"][0] == len(own)
    assert watches["last"]["centre"][0] == pytest.approx(own.mean(), abs=1e-5)


@pytest.mark.parametrize("side", [1, -1])
def test_a_profile_may_reach_past_the_end_of_the_scan(side):
    start = 3 * np.exp(1j * side * np.radians(87))
    watch = watched(lambda share: circles((start * (1 + 0.02 * share), 0.15)), start)
    assert watch["quick_shift"] == pytest.approx(0.06, abs=0.005)
    assert watch["profile"]["hidden"] > 0


def test_somebody_who_passes_in_front_does_not_move_the_profile():
    watch = watched(lambda share: circles((3, 0.17), (1.5 + 1j * (share - 0.5), 0.17)))
    assert abs(watch["quick_peak"]) < 0.015 < 0.08 < watch["centre_peak"]


@pytest.mark.parametrize(
    ("parameters", "line", "calls"),
    [({}, 0.08, [-1, -1, 1, -1]), ({}, 0.04, [-1, 1, 1, -1]), ({"threshold": 0.04}, 0.08, [-1, 1, 1, -1])],
)
def test_threshold_is_equation_1(parameters, line, calls):
    layout = gym.make(JUDGE).unwrapped.batch.task.observation_layout
    observation = np.zeros(len(layout), np.float32)
    observation[layout.index("freeze.strictness")] = line
    observation[[layout.index(f"players[{slot}].centre_peak") for slot in range(3)]] = 0.039, 0.079, 0.081
    assert asobi.load_policy("threshold", JUDGE, **parameters).predict(observation)[0].tolist() == calls


@pytest.mark.parametrize("line", [0.04, 0.08])
def test_threshold_errs_as_the_papers_did(line):
    fidgeting, calm = (asobi.evaluate(JUDGE, "threshold", strictness=line, **arms) for arms in ({}, {"fidget": 0}))
    assert 0.7 < mean(fidgeting, "accuracy") < 0.9
    assert mean(fidgeting, "false_out") > max(3 * mean(fidgeting, "missed"), 2 * mean(calm, "false_out"))


def test_learned_judges_adults_and_children_better_than_tuned():
    children = {"rig": ROOT / "examples/children.toml", "strictness": 0.15}
    for options in ({}, children):
        learned, tuned = (asobi.evaluate(JUDGE, name, **options) for name in ("learned", "tuned"))
        assert mean(learned, "accuracy") > max(0.95, mean(tuned, "accuracy"))
        assert mean(learned, "false_out") < 0.02


def test_strictness_in_millimetres_is_named():
    with pytest.raises(asobi.AsobiError, match=r"in metres.*80 mm is 0\.08"):
        gym.make(JUDGE, strictness=80)


def test_a_judge_soon_learns_to_pass_threshold_and_plays_as_well_when_asked_at_every_tick(cli):
    recipe = ("--steps", 30_000, "--param", "envs=256", "--param", "batch_size=256")
    assert cli("train", "DarumasanJudge-v0", *recipe, "--out", "run")[0] == 0
    assert mean(asobi.evaluate(JUDGE, "run/policy.safetensors", 300), "accuracy") > 0.86  # threshold has 0.83
