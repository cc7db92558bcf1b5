"""Calibrating ping-pong's cameras with the ChArUco board."""

import json

import cv2
import numpy as np
import pytest

import asobi
from asobi.hardware.robots.pingpong import emulated_setup, extrinsics
from asobi.perception.camera.boards import BoardCorners, find_charuco
from asobi.perception.camera.lens import project
from asobi.rigs.file import rig_to_toml
from asobi.rigs.pingpong import PingPongRig
from tests.support.pingpong_rigs import low_resolution_rig

RIG = PingPongRig()
PLACES = np.indices((6, 4)).T.reshape(-1, 2) - (2.5, 1.5)
NEAR = list(extrinsics.TABLE_CORNERS)[:2]


def calibrated(cli, folder, part, settings):
    (path := folder / "rig.toml").write_text(text := rig_to_toml(PingPongRig.check(settings)))
    found = json.loads(cli("rig", "calibrate", path, part, "--emulate", "--json")[1])["settings"]
    assert path.read_text() == text
    return found


def seen(camera, middle, across=(1, 0, 0), down=(0, -1, 0), square=0.11):
    points = middle + square * PLACES @ np.array([across, down])
    pixels = [project(point, camera.lens, camera.pose)[0] for point in points]
    return BoardCorners(PLACES, np.c_[np.real(pixels), np.imag(pixels)])


def lying(corner, **changes):
    return seen(RIG.left, extrinsics.board_middle(RIG.board, corner), **changes)


def waved(camera, late, swing=0.15):
    random = np.random.default_rng(round(1000 * late) + 100)
    views = {t: seen(camera, (0, -1, 0.5 + swing * np.sin(6 * t)), down=(0, 0, -1)) for t in np.arange(late, 4, 0.08)}
    return [(t + late, one._replace(pixels=random.normal(one.pixels, 0.3))) for t, one in views.items()]


def test_the_board_that_is_drawn_is_the_one_that_is_found_and_no_file_is_overwritten(cli, tmp_path):
    cli("rig", "board", path := tmp_path / "board.png")
    small = cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (700, 500), interpolation=cv2.INTER_AREA)
    places, pixels = find_charuco(np.pad(small, 50, constant_values=255))
    assert len(places) == 24
    assert pixels == pytest.approx(100 * places + (399.5, 299.5), abs=0.1)
    assert "exists already" in cli("rig", "board", path)[2]


def test_a_lens_is_found_from_the_board(cli, tmp_path):
    found = calibrated(cli, tmp_path, "right", rig := low_resolution_rig(rate=30))["right"]
    for name, within in (("focal_length", 1.5), ("centre", 1.5), ("distortion", 0.01)):
        assert found[name] == pytest.approx(np.add(rig["right"][name], emulated_setup.LENS_ERRORS[name]), abs=within)


def test_each_camera_is_placed_from_the_board_in_the_tables_corners(cli, tmp_path):
    for name, found in calibrated(cli, tmp_path, "table", low_resolution_rig(rate=30, shrink=1)).items():
        for setting, within in (("position", 0.003), ("turned", 0.05)):
            truly = np.add(getattr(getattr(RIG, name), setting), emulated_setup.POSE_ERRORS[setting])
            assert found[setting] == pytest.approx(truly, abs=within)


def test_a_late_camera_is_found_from_the_moving_board(cli, tmp_path):
    found = calibrated(cli, tmp_path, "clock", low_resolution_rig(rate=30))
    assert found == {"right": {"latency": pytest.approx(0.02 + emulated_setup.LATENCY_ERROR, abs=0.001)}}


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ({NEAR[0]: lying(NEAR[0])}, "needs two"),
        ({corner: lying(corner, square=0.1) for corner in NEAR}, "check board.square"),
        ({corner: lying(corner, across=(0, 1, 0), down=(1, 0, 0)) for corner in NEAR}, "no place for left fits"),
        ({NEAR[0]: lying(NEAR[1]), NEAR[1]: lying(NEAR[0])}, "left"),
    ],
)
def test_a_board_that_is_unseen_misprinted_crosswise_or_in_the_wrong_corner_is_refused(views, cause):
    with pytest.raises(asobi.AsobiError, match=cause):
        extrinsics.fit_pose("left", RIG.left, RIG.board, views)


def test_the_latency_of_whichever_camera_is_late_is_raised():
    _, settings = extrinsics.fit_clock_offset(RIG, waved(RIG.left, 0.04), waved(RIG.right, 0.0))
    assert settings == {"left": {"latency": pytest.approx(0.06, abs=0.001)}}


def test_a_board_that_is_held_still_or_seldom_seen_gives_no_offset():
    with pytest.raises(asobi.AsobiError, match="in doubt"):
        extrinsics.fit_clock_offset(RIG, waved(RIG.left, 0.0, swing=0), waved(RIG.right, 0.01, swing=0))
    with pytest.raises(asobi.AsobiError, match="right 5 times"):
        extrinsics.fit_clock_offset(RIG, waved(RIG.left, 0.0), waved(RIG.right, 0.0)[:5])
