import numpy as np
import pytest

from asobi.envs.tag.observations import Tracker
from asobi.perception.lidar.tracking import TRACK_TIMEOUT, predicted_position, update_tracks
from asobi.physics.geometry import distance_to_segment, ray_to_circle, ray_to_walls
from asobi.physics.wheeled import Base, Motors, Twist, drive


def driven(speed, turn_rate, acceleration, period, steps):
    base = Base.zeros(1)[0]
    base["pose"]["facing"] = 1
    motors = Motors.one(acceleration=acceleration, turn_acceleration=1e9, gain=1)[0]
    for _ in range(steps):
        drive(base, Twist.one(speed=speed, turn_rate=turn_rate)[0], motors, period)
    return base


@pytest.mark.parametrize("steps", [4, 20, 80])
def test_a_base_loses_v_squared_over_2a_to_its_ramp_at_any_period(steps):
    assert driven(0.75, 0, 1.0, 2 / steps, steps)["pose"]["position"] == pytest.approx(0.75 * 2 - 0.75**2 / 2)


def test_a_base_turns_on_a_circle_of_speed_over_turn_rate():
    pose = driven(0.5, 1.0, 1e9, np.pi / 30, 30)["pose"]
    assert pose["position"] == pytest.approx(1j, abs=1e-3)
    assert pose["facing"] == pytest.approx(-1)


def test_closest_approach_finds_the_middle_and_the_ends_of_a_segment():
    assert distance_to_segment(-1 + 0.4j, 1 + 0.4j) == pytest.approx(0.4)
    assert distance_to_segment(3 + 4j, 6 + 4j) == distance_to_segment(3 + 4j, 3 + 4j) == pytest.approx(5)


def test_rays_meet_the_near_side_of_circles_and_walls():
    assert ray_to_circle(1 + 0j, 2 + 0.3j, 0.5) == pytest.approx(1.6)
    assert ray_to_circle(1 + 0j, -2 + 0j, 0.5) == ray_to_circle(1 + 0j, 2 + 0.6j, 0.5) == np.inf
    assert ray_to_walls(1 + 0j, 1 + 1j, 4.0) == pytest.approx(3)
    assert ray_to_walls(-0.6 - 0.8j, 1 + 0j, 4.0) == pytest.approx(5)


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
