"""The compiled filter that tracks people from their detections."""

import numpy as np
import pytest

from asobi.envs.tag.observations import Tracker
from asobi.perception.lidar.tracking import TRACK_TIMEOUT, predicted_position, update_tracks


def see(tracker, time, *positions, capacity=3):
    tracker["detections"]["valid"] = np.arange(3) < len(positions)
    tracker["detections"]["position"][: len(positions)] = positions
    update_tracks(tracker["tracks"], tracker["detections"], time, capacity)


def test_the_filter_beats_its_detections_and_finds_the_velocity():
    tracker = Tracker.zeros(1)[0]
    random = np.random.default_rng(0)
    errors = []
    for time in np.arange(0, 60, 0.1):
        see(tracker, time, 0.8 * time + complex(*random.normal(0, 0.03, 2)))
        errors.append((tracker["tracks"][0]["position"].imag, tracker["tracks"][0]["velocity"].real - 0.8))
    position_errors, velocity_errors = np.transpose(errors[10:])
    assert position_errors.std() < 0.03
    assert velocity_errors.std() < 0.03 * np.sqrt(2) / 0.1 / 2  # half that of plain differences
    assert abs(velocity_errors.mean()) < 0.02


def test_people_who_pass_keep_their_tracks_in_any_order_of_detections():
    tracker = Tracker.zeros(1)[0]
    for step, time in enumerate(np.arange(0, 4, 0.1)):
        people = [time - 2 + 0.2j, 2 - time - 0.2j]
        see(tracker, time, *people[:: -1 if step % 2 else 1])
    assert tracker["tracks"]["velocity"][:2] == pytest.approx([1, -1], abs=0.01)
    assert not tracker["tracks"][2]["alive"]


def test_a_hidden_person_coasts_and_is_then_forgotten():
    tracker = Tracker.zeros(1)[0]
    for time in np.linspace(0, 2, 21):
        see(tracker, time, time)
    see(tracker, 2.5)
    assert tracker["tracks"][0]["alive"]
    assert predicted_position(tracker["tracks"][0], 2.5) == pytest.approx(2.5, abs=0.01)
    see(tracker, 2.1 + TRACK_TIMEOUT)
    assert not tracker["tracks"][0]["alive"]


def test_a_newcomer_takes_the_place_of_the_person_unseen_for_longest():
    tracker = Tracker.zeros(1)[0]
    see(tracker, 0.0, 0, 3, capacity=2)
    see(tracker, 0.1, 0, capacity=2)
    see(tracker, 0.2, 5j, capacity=2)
    assert list(tracker["tracks"]["position"][:2]) == [0, 5j]
