"""The pulse, the reader of faces and `asobi perceive vitals`, on closed forms, drawn faces and public traces."""

import json
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest

from asobi.core.errors import AsobiError
from asobi.envs.rally.face_model import FaceCameraModel, FaceState
from asobi.perception import estimate_pulse
from asobi.perception.faces import Box, Face
from asobi.perception.faces.haar_reader import CascadeReader
from asobi.perception.faces.vitals import VitalsEstimator, skin_colour
from tests.support.pulse_data import finger_windows, patch_windows

SKIN, BLOOD = np.array([180.0, 120.0, 100.0]), np.array([0.33, 0.77, 0.53])  # RGB; blood from de Haan and van Leest
RATE = 20


def wave(bpm, seconds=10, fps=30):
    return np.sin(2 * np.pi * bpm / 60 * np.arange(round(seconds * fps)) / fps)[:, None]


def trace(bpm, seconds=10, fps=30, seed=0):
    beats = wave(bpm, seconds, fps) + 0.4 * wave(2 * bpm, seconds, fps)
    return SKIN * (1 + 0.005 * BLOOD * beats + np.random.default_rng(seed).normal(0, 5e-4, (len(beats), 3)))


def usable(bpm, within=1.5):
    return pytest.approx(bpm, abs=within), pytest.approx(0.75, abs=0.25)


@pytest.mark.parametrize(("seconds", "fps"), [(8, 30), (10, 15), (10, 29.97), (20, 40), (90, 120)])
def test_any_pulse_in_the_band_is_found(seconds, fps):
    for bpm in (45, 58, 72, 101, 140, 175):
        assert estimate_pulse(trace(bpm, seconds, fps), fps) == usable(bpm)


def test_the_colours_scale_makes_no_difference():
    assert estimate_pulse(trace(80) / 255, 30) == pytest.approx(estimate_pulse(trace(80).tolist(), 30))


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.95, 0.9)])
def test_flicker_is_no_pulse_and_hides_none(tint):
    light = 1 + 0.04 * wave(110) * tint
    assert estimate_pulse(trace(70) * light, 30) == usable(70)
    assert estimate_pulse(trace(0) * light, 30).confidence < 0.5
    assert estimate_pulse(SKIN * light, 30).confidence < 0.5


@pytest.mark.parametrize("walk", [False, True])
def test_noise_is_seldom_usable(walk):
    noise = np.random.default_rng(0).normal(0, 0.2, (200, 300, 3))
    assert np.mean([estimate_pulse(SKIN + one, 30)[1] >= 0.5 for one in (noise.cumsum(1) if walk else noise)]) < 0.05


def test_two_equal_rhythms_are_not_usable():
    assert estimate_pulse(trace(70) + trace(105, seed=1), 30).confidence < 0.5


@pytest.mark.parametrize(
    "rgb", [trace(70, 3), np.empty((0, 3)), np.tile(SKIN, (300, 1)), np.zeros((300, 3)), np.full((300, 3), np.nan)]
)
def test_a_trace_that_tells_nothing_has_no_confidence(rgb):
    assert estimate_pulse(rgb, 30) == (0, 0)


def test_lost_frames_are_bridged():
    rgb = trace(88)
    rgb[::7] = np.nan
    rgb[100:130] = 0
    rgb[200, 1] = np.inf
    assert estimate_pulse(rgb, 30) == usable(88)


def test_the_papers_band_misses_a_resting_pulse():
    assert estimate_pulse(trace(50), 30, band=(1, 3)).bpm >= 60


@pytest.mark.parametrize(
    ("rgb", "fps", "band", "cause"),
    [
        (trace(70).T, 30, (0.7, 3), r"shape \(n, 3\)"),
        ("red", 30, (0.7, 3), "array of numbers"),
        (trace(70), 5, (0.7, 3), "over 6 frames a second"),
        (trace(70), np.nan, (0.7, 3), "frames a second"),
        (trace(70), 30, (3, 1), "low, high"),
    ],
)
def test_a_mistake_is_named(rgb, fps, band, cause):
    with pytest.raises(AsobiError, match=cause):
        estimate_pulse(rgb, fps, band=band)


def test_the_pulse_of_fingertips_agrees_with_oximeters(data):
    _, truth, bpm, confidence = np.transpose(list(finger_windows(data)))
    assert np.mean(abs(bpm - truth)) <= 2
    assert np.mean(confidence >= 0.5) >= 0.95


def test_hard_patches_of_skin_are_right_or_unusable(data):
    _, truth, bpm, confidence = np.transpose(list(patch_windows(data)))
    assert np.mean((abs(bpm - truth) <= 5) | (confidence < 0.5)) >= 0.95


def test_only_skin_counts_towards_the_colour():
    image = np.full((100, 100, 3), SKIN[::-1], np.uint8)
    image[:40] = (200, 90, 30)  # a blue cap
    assert skin_colour(image, Box(-30, 0, 100, 100)) == pytest.approx(SKIN)
    assert skin_colour(image, Box(0, 0, 50, 50)) is None
    assert skin_colour(image, Box(-300, 200, 50, 50)) is None


def film(seed, stamps, smile=0.5, seriousness=0.5, bpm=84):
    """The eyes close for 0.15 s in every 2 s."""
    portrait = FaceCameraModel(320, 240, seed)
    for t in stamps:
        yield t, portrait.frame(t, FaceState(smile, seriousness, 1.01 < t % 2 < 1.16, 2 * np.pi * bpm / 60 * t))


def watch(vitals, frames):
    for stamp, image in frames:
        vitals.see(stamp, image)
    return vitals.take()


@pytest.mark.parametrize(("seed", "bpm"), [(12, 55), (17, 150)], ids=["lightest", "darkest"])
def test_a_moving_faces_pulse_and_blinks_are_read(seed, bpm):
    signs = watch(VitalsEstimator(RATE), film(seed, np.arange(0, 10, 1 / RATE), bpm=bpm))
    assert (signs.face, signs.blinks, signs[-2:]) == (1, 5, usable(bpm, 3))


def test_stamps_may_be_uneven_and_have_gaps():
    stamps = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 200)) / RATE
    assert watch(VitalsEstimator(RATE), film(2, stamps[abs(stamps - 5) > 0.4]))[-2:] == usable(84, 3)


@pytest.mark.parametrize("seed", range(6, 12))
def test_smile_and_seriousness_follow_the_drawn_ones(seed):
    for smile, seriousness in ((0, 1), (1, 0)):
        signs = watch(VitalsEstimator(RATE), film(seed, np.arange(0, 0.5, 1 / RATE), smile, seriousness))
        assert (signs.smile, signs.seriousness) == pytest.approx((smile, seriousness), abs=0.3)


def test_a_face_that_leaves_is_missed_and_found_again():
    vitals = VitalsEstimator(RATE)
    room = FaceCameraModel(320, 240, 3)
    assert watch(vitals, film(3, np.arange(0, 1, 1 / RATE))).face == 1
    assert watch(vitals, ((t, room.frame(t, None)) for t in np.arange(1, 2, 1 / RATE))) == (0,) * 6
    assert watch(vitals, film(3, np.arange(2, 4, 1 / RATE))).face >= 0.75
    assert vitals.take() == (0,) * 6


def test_the_box_keeps_up_between_detections():
    reader = CascadeReader()
    (_, image) = next(film(1, [0]))
    first = reader.read(0, image).box
    moved = reader.read(0.01, np.roll(image, (-9, 17), (0, 1))).box
    assert np.subtract(moved, first) == pytest.approx((17, -9, 0, 0), abs=0.7)


def test_no_frame_is_kept():
    vitals = VitalsEstimator(RATE)
    (_, image) = next(film(1, [0]))
    vitals.see(0, image)
    kept = weakref.ref(image)
    del image
    assert vitals.face and kept() is None


class Scripted:
    """Eyes that close for a frame, then for a blink, and then for a second."""

    smile = 0.25

    def read(self, stamp, image):
        frame = round(stamp * 40)
        return Face(Box(0, 0, 50, 50), self.smile, 0.75, frame == 5 or 10 <= frame < 16 or 30 <= frame < 70)


def test_a_blink_is_neither_a_slip_nor_a_rest():
    frames = [(frame / 40, np.zeros((60, 60, 3), np.uint8)) for frame in range(80)]
    assert watch(VitalsEstimator(40, Scripted()), frames) == (1, 0.25, 0.75, 1, 0, 0)


def test_a_wrong_frame_or_reading_is_named():
    reader = Scripted()
    reader.smile = 80
    with pytest.raises(AsobiError, match="from 0 to 1"):
        VitalsEstimator(40, reader).see(0, np.zeros((60, 60, 3), np.uint8))
    with pytest.raises(AsobiError, match="uint8"):
        VitalsEstimator(40).see(0, np.zeros((60, 60, 3)))


def write(path, frames):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), RATE, (320, 240))
    for _, image in frames:
        video.write(image)
    video.release()
    return path


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write(tmp_path_factory.mktemp("vitals") / "face.avi", film(1, np.arange(0, 10, 1 / RATE)))


def test_the_command_reads_a_video_and_stores_nothing(cli, video):
    status, out, _ = cli("perceive", "vitals", video, "--json", "--every", 4)
    told = json.loads(out)
    assert (status, told["frames"], told["blinks"], told["bpm"]) == (0, 200, 5, pytest.approx(84, abs=3))
    assert [row["t"] for row in told["rows"]] == [4, 8, 10]
    assert not list(Path().iterdir()) and list(video.parent.iterdir()) == [video]


def test_the_command_takes_a_users_reader_and_draws_when_asked(cli, video):
    words = "--faces", "tests.perception.test_vitals:Scripted", "--plot", "signs.png", "--video", "marked.mp4"
    assert "Smile 0.25, seriousness 0.75" in cli("perceive", "vitals", video, *words)[1]
    assert cv2.imread("signs.png") is not None
    assert cv2.VideoCapture("marked.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 200


def test_the_command_says_when_there_is_no_face(cli):
    room = write("room.avi", [(0, FaceCameraModel(320, 240, 0).frame(0, None))] * 10)
    assert "no face was found" in cli("perceive", "vitals", room, "--plot", "signs.png")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("gone.mp4", "No such file"),
        ("notes.png", "not a video"),
        ("VIDEO --plot notes.png", "exists already"),
        ("VIDEO --video VIDEO", "exists already"),
        ("VIDEO --plot signs.pdf", "picture format"),
        ("VIDEO --video marked.gif", "video format"),
        ("VIDEO --every 0", "above 0"),
        ("VIDEO --band 42 180", "hertz"),
        ("VIDEO --faces nowhere:reader", "cannot import"),
        ("VIDEO --faces builtins:dict", "no read method"),
    ],
)
def test_the_command_names_a_mistake(cli, video, words, cause):
    Path("notes.png").write_text("mine")
    status, _, error = cli("perceive", "vitals", *(video if word == "VIDEO" else word for word in words.split()))
    assert (status, cause in error, Path("notes.png").read_text()) == (2, True, "mine")
