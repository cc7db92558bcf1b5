import numpy as np
import pytest

from asobi import AsobiError
from asobi.perception import PeopleTracker
from tests.support.scans import ROOM, cast, person


def follow(paths, duration, *, sees="torsos", rate=10, walls=ROOM, lidar=lambda time: (0.0, 0.0, 0.0)):
    """The people at each scan. A path gives a centre for a time, or None for someone who is not there."""
    tracker = PeopleTracker(sees)
    random = np.random.default_rng(0)
    history = []
    for time in np.arange(round(duration * rate)) / rate:
        shapes = []
        (x, y, heading) = lidar(time)
        for path in paths:
            if (centre := path(time)) is not None:
                ahead = (path(time + 0.01) or centre) - centre
                shapes += person(sees, centre, np.angle(ahead), np.sin(6 * time) * bool(ahead))
        scan = cast(shapes, walls, at=complex(x, y), heading=heading, random=random, time=time)
        history.append(tracker.update(scan, (x, y, heading)))
    return history


def ids(history):
    return {one.id for people in history for one in people}


@pytest.mark.parametrize("sees", ["torsos", "legs"])
@pytest.mark.parametrize("rate", [10, 40])
def test_a_walker_has_one_id_and_their_velocity(sees, rate):
    history = follow([lambda time: 2 + (time - 2) * 1j], 4, sees=sees, rate=rate)
    assert ids(history) == {1} and all(history[rate // 2 :])
    assert np.mean([people[0].velocity for people in history[rate:]]) == pytest.approx(1j, abs=0.05)
    assert history[3 * rate][0].position == pytest.approx(2 + 1j, abs=0.05)


def test_someone_standing_stays_still_while_the_lidar_drives_and_turns():
    history = follow([lambda time: 2 + 1j], 3, lidar=lambda time: (time - 2, 0.0, 1.5 * np.sin(2 * time)))
    assert ids(history) == {1}
    assert max(abs(people[0].velocity) for people in history[10:]) < 0.2
    assert history[20][0].position == pytest.approx(2 + 1j, abs=0.05)
    assert history[20][0].local == pytest.approx((2 + 1j) * np.exp(-1.5j * np.sin(4)), abs=0.05)


def test_a_walker_who_passes_behind_another_is_predicted_and_keeps_their_id():
    history = follow([lambda time: 1.5, lambda time: 3 + 1.2j * (time - 2)], 4)
    assert ids(history) == {1, 2}
    [hidden] = [one for one in history[20] if not one.seen]
    assert hidden.position == pytest.approx(3, abs=0.25)


def test_people_who_cross_keep_their_ids():
    history = follow([lambda time: 2 + (time - 2) * 1j, lambda time: 2.6 - (time - 2) * 1j], 4)
    assert ids(history) == {1, 2}
    assert [one.position.real for one in history[-1]] == pytest.approx(
        [one.position.real for one in history[5]], abs=0.1
    )


def test_sixteen_people_are_followed_at_once():
    starts = [(2.4 + index % 2) * np.exp(0.27j * (index - 8)) for index in range(16)]
    history = follow([lambda time, start=start: start * np.exp(0.05j * time) for start in starts], 3)
    assert len(ids(history)) == len(history[-1]) == 16


@pytest.mark.parametrize("rate", [10, 40])
def test_what_shows_in_one_scan_of_three_is_nobody(rate):
    assert ids(follow([lambda time: 2 if round(time * rate) % 3 == 0 else None], 3, rate=rate)) == set()


def test_someone_who_vanishes_from_plain_view_is_soon_not_reported():
    history = follow([lambda time: 2 if time < 0.95 else None], 2)
    assert history[9] and not any(history[12:])


@pytest.mark.parametrize(("away", "expected"), [(1, {1}), (4, {1, 2})])
def test_an_id_outlasts_a_short_absence_and_not_a_long_one(away, expected):
    assert ids(follow([lambda time: None if 1 < time < 1 + away else 2], away + 2)) == expected


def test_a_newcomer_far_away_does_not_inherit_an_id():
    assert ids(follow([lambda time: 2 if time < 1 else 2j if time > 2.5 else None], 4)) == {1, 2}


def test_a_flat_back_keeps_a_person_followed_but_finds_nobody():
    fresh = PeopleTracker()
    tracker = PeopleTracker()
    for step in range(5):
        tracker.update(cast(person("torsos", 2), ROOM, time=step / 10))
    for step in range(5, 60):
        scan = cast((), [*ROOM, (1.9 - 0.23j, 1.9 + 0.23j)], time=step / 10)
        assert [(one.id, one.seen) for one in tracker.update(scan)] == [(1, True)]
        assert fresh.update(scan) == []


@pytest.mark.parametrize(("time", "pose"), [(0.9, (0, 0, 0)), (np.nan, (0, 0, 0)), (1.1, (0, np.nan, 0))])
def test_time_running_backwards_and_a_lost_pose_are_refused(time, pose):
    tracker = PeopleTracker()
    tracker.update(cast(time=1.0))
    with pytest.raises(AsobiError, match="finite pose and a time after"):
        tracker.update(cast(time=time), pose)
    assert tracker.update(cast(time=1.2)) == []
