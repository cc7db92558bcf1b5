import json
from contextlib import closing
from math import inf, isnan

import cv2
import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from safetensors.numpy import load_file, save_file

from asobi.core.errors import AsobiError
from asobi.envs.rally.skeleton_model import SkeletonModel
from asobi.perception.skill import Skill
from asobi.perception.skill.limit_speed import arm_features, limit_speed
from asobi.perception.skill.model import SHIPPED_SKILL_MODEL, read_model
from asobi.perception.skill.skeletons import (
    JOINTS,
    SWING_FRAMES,
    UPPER_JOINT_COUNT,
    Skeletons,
    fuse_skeletons,
    table_to_player_frame,
)
from asobi.perception.skill.strokes import SWING_KINDS, cut_swings
from asobi.perception.skill.swing_files import SwingLog, read_session
from tests.support.helpers import python
from tests.support.rally_players import SimulatedPlayer, skill_scores

WRIST = JOINTS.index("right_wrist")


def swinger(right_handed=True, noise=1.0, forehand=True):
    body = SkeletonModel(7, 4.5, 4.0, right_handed, noise)
    body.swing(0.0, 1.0, 0.2 if right_handed else -0.2, 4.0, forehand)
    return body


def sightings(body, rates=(30, 41), start=-0.1):
    rows = [(t, one, *body.measure(one, t)) for one, rate in enumerate(rates) for t in np.arange(start, 1.1, 1 / rate)]
    t, streams, positions, confidences = map(np.array, zip(*rows, strict=True))
    return Skeletons(t, streams, table_to_player_frame(positions), confidences)


def truth():
    body = swinger(noise=0)
    return table_to_player_frame(
        np.array([body.measure(0, t)[0][:UPPER_JOINT_COUNT] for t in np.linspace(0, 1, SWING_FRAMES)])
    )


def watch(skill, body, start=-0.1, end=1.1):
    for t in np.arange(start, end, 1 / 30):
        skill.see(0, t, *body.measure(0, t))
    return skill


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_two_streams_are_fused_better_than_one_and_one_better_than_raw():
    raw = sightings(swinger()).positions - sightings(swinger(noise=0)).positions
    one, two = (rms(fuse_skeletons(sightings(swinger(), rates), 0, 1) - truth()) for rates in ((30,), (30, 41)))
    assert two < one < rms(raw[:, :UPPER_JOINT_COUNT])


@pytest.mark.parametrize("clue", ["confidence", "bone"])
def test_a_stream_that_misplaces_the_wrist_gives_way_to_the_other(clue):
    seen = sightings(swinger(noise=0), (30, 30))
    seen.confidences[:, :UPPER_JOINT_COUNT] = 0.9
    wrong = (seen.stream == 1) & (np.abs(seen.t - 0.5) < 0.2)
    elbows = seen.positions[wrong, WRIST - 2]
    turned = (seen.positions[wrong, WRIST] - elbows)[:, [1, 2, 0]]
    seen.positions[wrong, WRIST] = elbows + turned * (1 if clue == "confidence" else 2)
    seen.confidences[wrong, WRIST] = 0.1 if clue == "confidence" else 0.9
    assert np.abs(fuse_skeletons(seen, 0, 1) - truth())[:, WRIST].max() < 0.03


def test_a_swing_runs_from_the_balls_crossing_to_its_return():
    t = np.arange(0, 5.2, 0.01)
    assert np.allclose(cut_swings(t, -1.5 * np.cos(np.pi * t)), [(0.5, 1.5), (2.5, 3.5)], atol=1e-3)


def test_a_new_ball_after_a_miss_is_not_a_return():
    t = np.array([0, 0.1, 0.5, 2.0, 2.1, 2.2, 3.0, 3.1])
    y = np.array([-0.2, 0.2, 2, -1, -0.2, 0.2, 0.2, -0.2])
    assert np.allclose(cut_swings(t, y), [(2.15, 3.05)])


def test_stored_hmms_score_as_hmmlearn_does_and_only_move_on():
    hmm = read_model().strokes[3, "forehand"]
    theirs = GaussianHMM(len(hmm.means), "full")
    theirs.startprob_ = np.eye(len(hmm.means))[0]
    theirs.transmat_ = hmm.transitions
    theirs.means_ = hmm.means
    theirs.covars_ = hmm.covariances
    series = np.random.default_rng(0).normal(np.repeat(hmm.means, 4, axis=0), 0.2)
    assert hmm.log_likelihood(series) == pytest.approx(theirs.score(series))
    assert not np.tril(hmm.transitions, -1).any()


def test_tennis_strokes_are_told_apart_in_an_unseen_recording(cli, data):
    told = json.loads(cli("fit", "strokes", data / "pingpong/tennis_strokes.npz", "--json")[1])
    assert [one["hand"] for one in told["players"]] == ["right", "right", "right", "left"]
    assert np.mean([one["accuracy"] * one["used"] / one["swings"] for one in told["players"]]) >= 0.93


@pytest.mark.parametrize(
    ("good", "limit"), [((20, 17, 16), 3.5), ((20, 16, 20), 3.0), ((16, 20, 20), 2.5), ((20, 20, 20), 4.0)]
)
def test_the_limit_speed_is_the_last_step_with_85_percent_within_75_cm(good, limit):
    errors = [error for count in good for error in [0.75] * count + [0.76, inf, inf, inf][: 20 - count]]
    assert limit_speed(np.repeat([3.0, 3.4, 4.2], 20), errors) == limit


def test_the_networks_input_ignores_physique_and_place():
    assert np.allclose(arm_features(1.3 * truth() + 2), arm_features(truth()))


def test_ten_swings_of_unseen_players_give_their_limit_within_half_a_metre_a_second():
    result = skill_scores(range(30_000, 30_016), (30, 31), 1.0)
    assert result["mean error"] < min(0.5, 0.7 * result["mean's error"])
    assert result["kind wrong"] < 0.02 and result["hand wrong"] == 0


@pytest.mark.parametrize("forehand", [True, False])
def test_a_left_hander_is_found_and_read_as_their_mirror_image(forehand):
    left, right = (watch(Skill(), swinger(hand, 0, forehand)) for hand in (False, True))
    mirrored = left.swing(0, 1)
    swing = right.swing(0, 1)
    assert (left.right_handed, right.right_handed) == (False, True)
    assert mirrored.forehand == swing.forehand == forehand and mirrored.limit == pytest.approx(swing.limit, abs=0.05)
    assert right.counts == (forehand, not forehand) and isnan(right.limits[forehand])


def test_the_estimate_is_the_mean_of_the_last_ten_swings():
    skill = Skill(hand="right")
    swings = [skill.swing(ball.start, ball.end) for ball in SimulatedPlayer(1).play(26, skill.see)]
    assert skill.counts == (13, 13)
    assert skill.limits[0] == pytest.approx(np.mean([swing.limit for swing in swings[6::2]]))


def test_there_is_no_swing_without_a_skeleton_or_a_movement():
    assert Skill().swing(0, 1) is None
    assert watch(Skill(), swinger(), end=0.4).swing(0, 1) is None
    assert watch(Skill(), swinger(), 4.9, 6.1).swing(5, 6) is None
    blind = Skill()
    blind.see(0, 0.5, np.full((12, 3), np.nan), np.zeros(12))
    assert blind.swing(0, 1) is None and blind.counts == (0, 0)


def test_old_skeletons_are_forgotten():
    skill = watch(Skill(), swinger())
    body = swinger()
    assert skill.swing(0, 1) and watch(skill, body, 2, 70).swing(0, 1) is None


def test_the_simulated_player_faces_the_robot_with_legs_behind_the_table():
    positions, confidences = swinger(noise=0).measure(0, -1.0)
    assert positions[1, 0] < positions[0, 0] and positions[WRIST, 1] < positions[1, 1] < 1.9
    assert confidences[:UPPER_JOINT_COUNT].all() and not confidences[UPPER_JOINT_COUNT:].any()


def test_a_robot_needs_no_fitting_library():
    code = "import asobi.perception.skill as s; s.Skill(); assert not {'hmmlearn', 'sklearn'} & set(sys.modules)"
    python(code)


@pytest.fixture(scope="module")
def drills(tmp_path_factory):
    """Three players, who land every ball up to 3, 3.5 and 4 m/s, and none that is faster."""
    paths = [tmp_path_factory.mktemp("drills") / f"{seed}.csv" for seed in range(3)]
    for seed, path in enumerate(paths):
        log = SwingLog(path)
        for number, ball in enumerate(SimulatedPlayer(seed).play(20, log.see, (15, 16))):
            log.swing(*ball[:3], 3 + seed / 2 + number // 10 / 2, 0.2 if number < 10 else inf)
        log.close()
    return paths


def rewritten(path, change):
    names, *rows = (line.split(",") for line in path.read_text().splitlines())
    columns = dict(zip(names, np.array(rows).T, strict=True))
    columns = change({name: one if name == "kind" else one.astype(float) for name, one in columns.items()})
    lines = [columns, *zip(*columns.values(), strict=True)]
    (out := path.with_name("changed.csv")).write_text("\n".join(",".join(map(str, line)) for line in lines))
    return out


def test_a_logged_session_reads_as_it_did_live(cli, drills):
    skill = Skill()
    live = [skill.swing(ball.start, ball.end) for ball in SimulatedPlayer(0).play(20, skill.see, (15, 16))]
    (told,) = json.loads(cli("perceive", "swings", drills[0], "--json", "--plot", "plot.png")[1])["players"]
    assert [one["kind"] for one in told["swings"]] == list(SWING_KINDS) * 10
    assert [one["limit"] for one in told["swings"]][::2] == pytest.approx([one.limit for one in live][::2], abs=0.15)
    assert cv2.imread("plot.png").std() > 0


def test_a_log_is_readable_before_it_is_closed_and_replaces_no_file(tmp_path):
    log = SwingLog(path := tmp_path / "drill.csv")
    watch(log, swinger()).swing(0, 1, True, 3.0, inf)
    with pytest.raises(AsobiError, match="exists already"):
        SwingLog(path)
    (swing,) = read_session(path).swings
    log.close()
    assert swing[3:] == ("forehand", 3.0, inf) and swing.body is not None


@pytest.mark.parametrize("side", [1, -1], ids=["from in front", "from behind"])
def test_one_camera_and_the_balls_track_are_enough(cli, drills, side):
    def filmed(columns):
        own = columns["stream"] == 0
        ends = np.isfinite(columns["start"])
        t = columns["t"][own]
        crossings = np.column_stack([columns["start"][ends], columns["end"][ends]]).ravel()
        picture = {f"{joint}_x": 320 + side * 200 * columns[f"{joint}_x"][own] for joint in JOINTS[:UPPER_JOINT_COUNT]}
        picture |= {f"{joint}_y": 240 - 200 * columns[f"{joint}_z"][own] for joint in JOINTS[:UPPER_JOINT_COUNT]}
        frames = {name: np.append(one, np.full(2 * len(crossings), np.nan)) for name, one in picture.items()}
        ball = np.append(np.full(len(t), np.nan), np.tile([-0.2, 0.2, 0.2, -0.2], len(crossings) // 2))
        return {"t": np.append(t, crossings[:, None] + (-0.05, 0.05)), "ball_y": ball, **frames}

    (told,) = json.loads(cli("perceive", "swings", rewritten(drills[0], filmed), "--json")[1])["players"]
    assert [one["kind"] for one in told["swings"]] == list(SWING_KINDS) * 10


def scaled(ending, factor):
    return lambda columns: {name: one * factor if name.endswith(ending) else one for name, one in columns.items()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (scaled(("_x", "_y", "_z"), 100), "must be metres"),
        (scaled("_z", -1), "z must be up"),
        (scaled(("_x", "_y"), -1), "must face -y"),
        (scaled("_confidence", 100), "row 2: a confidence must be from 0 to 1"),
        (scaled("landing_error", 100), "landing_error must be metres"),
        (lambda columns: columns | {"t": 1000 * columns["t"]}, "t must be seconds"),
        (lambda columns: columns | {"t": -columns["t"]}, "row 3: time does not go forwards"),
        (scaled(("start", "end"), 1000), "start and end must be seconds"),
        (lambda columns: columns | {"t": columns["t"] + 900}, "on the clock of t"),
        (lambda columns: columns | {"end": columns["start"]}, "an end after it"),
        (lambda columns: columns | {"kind": np.char.replace(columns["kind"], "backhand", "lob")}, "kind must be"),
        (lambda columns: {name: one for name, one in columns.items() if name != "left_hip_z"}, "named left_hip_z"),
        (
            lambda columns: {name: one for name, one in columns.items() if name[-2:] in ("t", "_x", "_y", "_z", "am")},
            "ball_y",
        ),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(cli, drills, change, cause):
    status, _, error = cli("perceive", "swings", rewritten(drills[0], change))
    assert status == 2 and cause in error


def test_a_title_that_names_columns_is_not_taken_for_the_headings(tmp_path):
    with closing(SwingLog(path := tmp_path / "titled.csv")) as log:
        watch(log, swinger()).swing(0, 1, True, 3.0, 0.25)
    path.write_text("left_shoulder_x to right_wrist_x are from the Kinect\n" + path.read_text())
    (swing,) = read_session(path).swings
    assert swing[3:] == ("forehand", 3.0, 0.25) and swing.body.shape == (SWING_FRAMES, UPPER_JOINT_COUNT, 3)


def test_faulty_clips_are_refused_with_their_cause(cli, tmp_path):
    np.savez("flat.npz", xy=np.zeros((3, 30, 24)), joints=JOINTS)
    np.savez("pickled.npz", xy=np.array([None]), joints=JOINTS)
    (tmp_path / "text.npz").write_text("xy")
    for name, cause in (("flat", "the shape"), ("pickled", "plain arrays"), ("text", "plain arrays")):
        assert cause in cli("perceive", "swings", f"{name}.npz")[2]


@pytest.mark.parametrize(("part", "changed"), [("strokes", "means"), ("skill", "hidden_weight")])
def test_a_fit_replaces_its_own_part_and_keeps_the_other(cli, drills, part, changed):
    told = json.loads(cli("fit", part, *drills, "--out", "mine.safetensors", "--json")[1])
    mine = load_file("mine.safetensors")
    shipped = load_file(SHIPPED_SKILL_MODEL)
    for name in ("means", "hidden_weight"):
        assert np.array_equal(mine[f"3d.forehand.{name}"], shipped[f"3d.forehand.{name}"]) == (name != changed)
    assert set(told) >= {"model", "dimensions", "players", "file", "error" if part == "skill" else "accuracy"}
    if part == "skill":
        assert [one["limits"]["backhand"] for one in told["players"]] == [3, 3.5, 4]
        assert told["error_of_the_mean"] == pytest.approx((0.75 + 0 + 0.75) / 3)
    assert cli("perceive", "swings", drills[0], "--model", "mine.safetensors")[0] == 0
    assert "exists already" in cli("fit", part, *drills, "--out", "mine.safetensors")[2]


def test_one_player_is_enough_for_strokes_but_not_for_skill(cli, drills):
    assert "parts of this one session" in cli("fit", "strokes", drills[0])[1]
    assert "at least 3 players" in cli("fit", "skill", drills[0])[2]
    assert "twice" in cli("fit", "skill", *drills, drills[0])[2]


def test_a_newer_a_damaged_and_a_truncated_model_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    arrays = load_file(SHIPPED_SKILL_MODEL)
    for version, cause in ((2, "newer"), (1, "damaged")):
        header = json.dumps({"format": version, "kind": "skill", "commands": []})
        save_file(arrays | {"2d.backhand.means": np.zeros((5, 7))}, path, {"asobi": header})
        with pytest.raises(AsobiError, match=cause):
            Skill(path)
    path.write_bytes(SHIPPED_SKILL_MODEL.read_bytes()[:-9])
    with pytest.raises(AsobiError, match="truncated"):
        Skill(path)
