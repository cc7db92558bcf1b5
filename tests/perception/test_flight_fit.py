"""`predict_flight` and `asobi perceive flight`, against an integrator of the published equations and real balls."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from asobi.core.errors import AsobiError
from asobi.perception import predict_flight
from tests.support import pingpong_data

RALLY = (0.3, 1.5, 0.3, -0.8, -5.5, 1.6, 100, 0, 30)
SERVE = (0.2, 1.5, 0.3, -0.5, -4.8, -1.8, 20, 0, 0)
INTO_THE_NET = (0, 1.2, 0.25, 0, -6, 0.3, 0, 0, 0)
LONG = (0, 1.5, 0.3, 0, -9, 2.5, 0, 0, 0)
T = np.arange(0, 0.9, 1 / 180)


@cache
def flown(start):
    """Positions at `T`, and the time and place of each fall to the table's level. It bounces once or twice; no net."""

    def rates(_, state):
        velocity = state[3:6]
        spin = state[6:]
        speed = np.linalg.norm(velocity)
        magnus = 0.00465 / (1 + 2.44 * 0.02 * np.linalg.norm(spin) / speed) * np.cross(spin, velocity)
        return [*velocity, *(magnus - 0.135 * speed * velocity - (0, 0, 9.81)), 0, 0, 0]

    def lands(_, state):
        return state[2] - 0.02

    lands.terminal = True
    lands.direction = -1
    state = np.array(start, float)
    now = 0
    xyz = np.empty((len(T), 3))
    landings = []
    up = np.array([0, 0, 1])
    while now < T[-1]:
        leg = solve_ivp(rates, (now, T[-1]), state, events=lands, dense_output=True, rtol=1e-8, atol=1e-9)
        xyz[now <= T] = leg.sol(T[now <= T])[:3].T
        now = leg.t[-1]
        state = leg.y[:, -1]
        landings.append((now, *state[:2]))
        if abs(state[1]) > 1.37:
            lands.terminal = False
            continue
        restitution = 0.98 + 0.02 * state[5]
        slip = state[3:6] * (1, 1, 0) - 0.02 * np.cross(state[6:], up)
        share = min(0.25 * (1 + restitution) * -state[5] / np.linalg.norm(slip), 0.4)
        state[3:6] -= share * slip + (1 + restitution) * state[5] * up
        state[6:] += 1.5 * share / 0.02 * np.cross(up, slip)
    return xyz, landings[:-1]


def seen(start, since, until):
    taken = (since <= T) & (until > T)
    return T[taken], flown(start)[0][taken] + np.random.default_rng(0).normal(0, 0.003, (taken.sum(), 3))


def worst(start, t, xyz, until=0.75):
    wanted = (t[0] <= T) & (until > T)
    return np.linalg.norm(predict_flight(t, xyz, T[wanted]) - flown(start)[0][wanted], axis=1).max()


@pytest.mark.parametrize(("start", "since", "until"), [(RALLY, 0, 0.4), (SERVE, 0, 0.35), (LONG, 0, 0.5)])
def test_a_forecast_follows_the_ball_through_its_next_bounce_or_past_the_table(start, since, until):
    assert worst(start, *seen(start, since, until), until + 0.25) < 0.04


@pytest.mark.parametrize("before", [0.3, 0.02, 0.005, -0.003])
def test_a_bounce_may_be_anywhere_in_the_samples(before):
    bounce = flown(RALLY)[1][0][0]
    assert worst(RALLY, *seen(RALLY, bounce - before, bounce + 0.15), bounce + 0.25) < 0.02


def test_the_way_of_the_ball_the_origin_of_time_and_the_order_of_the_times_do_not_matter():
    (t, xyz) = seen(RALLY, 0, 0.3)
    at = np.array([0.7, 0.1, 0.5, 0.1])
    turn = (-1, -1, 1)
    one_by_one = np.vstack([predict_flight(t, xyz, time) for time in at])
    assert predict_flight(t + 1.7e9, xyz * turn, at + 1.7e9) * turn == pytest.approx(one_by_one, abs=0.002)
    assert predict_flight(t, xyz, []).shape == (0, 3)


def test_gaps_and_outliers_are_seen_through_even_at_the_ends():
    t, xyz = seen(RALLY, 0, 0.6)
    kept = np.random.default_rng(1).random(len(t)) < 0.5
    t = t[kept]
    xyz = xyz[kept]
    xyz[[0, 9, 20, 21, -1]] += [(0.4, 0, 0), (0, -2, 1), (0.05, 0.05, 0), (30, 0, 0), (0, 0.3, -0.3)]
    assert worst(RALLY, t, xyz) < 0.02


def test_the_net_stops_a_low_ball():
    assert flown(INTO_THE_NET)[0][-1, 1] < -1
    assert 0 < predict_flight(*seen(INTO_THE_NET, 0, 0.15), [0.4])[0, 1] < 0.15


def test_a_ball_that_the_cord_has_slowed_is_followed_on_both_sides_of_it():
    off_the_cord = (0, 0, 0.17, 0, -2.5, 1.2, 0, 0, 0)
    t, xyz = seen(off_the_cord, 0, 0.25)
    earlier = -T[25:0:-1]
    coming = np.outer(earlier, (0, -6, -0.5)) + np.outer(earlier**2, (0, 2.4, -4.9)) + off_the_cord[:3]
    found = predict_flight(np.r_[earlier, t], np.r_[coming, xyz], [earlier[3], T[70]])
    assert found == pytest.approx(np.array([coming[3], flown(off_the_cord)[0][70]]), abs=0.03)


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, xyz: (t[:3], xyz[:3], 1), "at least 4 samples, and there are 3"),
        (lambda t, xyz: (t, xyz.T, 1), r"shapes \(n,\) and \(n, 3\), not \(72,\) and \(3, 72\)"),
        (lambda t, xyz: (t, "track.csv", 1), "xyz must be an array of numbers"),
        (lambda t, xyz: (t, changed(xyz, (7, 1), np.nan), 1), "sample 7: it is not a number"),
        (lambda t, xyz: (t, changed(xyz, (7, 1), 1e300), 1), "sample 7: the ball is nowhere near"),
        (lambda t, xyz: (changed(t, 9, 0), xyz, 1), "sample 9: time runs backwards"),
        (lambda t, xyz: (changed(t, 9, t[8]), xyz, 1), "sample 9: time stands still"),
        (lambda t, xyz: (1000 * t, xyz, 1), "sample 1: .* t in seconds"),
        (lambda t, xyz: (t / 60, xyz, 1), "over 60 m/s"),
        (lambda t, xyz: (t, 100 * xyz, 1), "sample 0: .* not centimetres"),
        (lambda t, xyz: (t, xyz[:, [1, 0, 2]], 1), "x must be across the table"),
        (lambda t, xyz: (t[:20], xyz[:20, [1, 0, 2]], 1), "x must be across the table"),
        (lambda t, xyz: (t, np.r_[xyz[:50], xyz[48:26:-1]], 1), "sample 5[0-3]: the samples stop following one flight"),
        (lambda t, xyz: (t + 10, xyz, 0.2), r"at has 0.2; .* from the first \(10 s\)"),
        (lambda t, xyz: (t, xyz, [1, np.nan]), "at has nan"),
        (lambda t, xyz: (t, xyz, 1e9), "until 5 s after the last"),
        (lambda t, xyz: (t, xyz, [[1]]), r"at must have the shape \(m,\)"),
    ],
)
def test_bad_input_is_named(spoil, message):
    with pytest.raises(AsobiError, match=message):
        predict_flight(*spoil(*seen(RALLY, 0, 0.399)))


def write(path, t, xyz):
    np.savetxt(path, np.column_stack([t, xyz]), "%.5f", ",", header="t,x,y,z", comments="")
    return path


def test_the_command_says_where_and_when_the_ball_bounces_and_draws_it(cli, tmp_path):
    t, xyz = seen(SERVE, 0, 0.35)
    file = write(tmp_path / "serve.csv", t + 100, xyz)
    told = json.loads(cli("perceive", "flight", file, "--json", "--at", 100 + T[126], "--plot", "serve.png")[1])
    bounces = [(one["t"] - 100, one["x"], one["y"]) for one in told["contacts"]]
    assert np.array(bounces) == pytest.approx(np.array(flown(SERVE)[1][:2]), abs=0.02)
    assert [told["positions"][0][axis] for axis in "xyz"] == pytest.approx(flown(SERVE)[0][126], abs=0.04)
    assert len(np.unique(cv2.imread("serve.png").reshape(-1, 3), axis=0)) > 10
    status, text, _ = cli("perceive", "flight", file)
    assert (status, text.count("It bounced at 100.1"), text.count("| 100.")) == (0, 1, 10)
    assert "It will bounce at" in text


def test_the_command_names_the_row_at_which_a_second_track_starts(cli, tmp_path):
    t, xyz = seen(RALLY, 0, 0.099)
    status, _, error = cli("perceive", "flight", write(tmp_path / "two.csv", np.r_[t, t], np.r_[xyz, xyz]))
    assert status == 2
    assert f"row {len(t) + 2}: time runs backwards; if another track starts here" in error


def test_a_plot_cannot_replace_the_table(cli, tmp_path):
    before = (file := write(tmp_path / "one.csv", *seen(RALLY, 0, 0.1))).read_text()
    assert "unknown picture format '.csv'" in cli("perceive", "flight", file, "--plot", file)[2]
    assert file.read_text() == before


def test_real_balls_are_forecast_within_4_cm_from_their_bounce_and_8_cm_from_their_start(data):
    _, whole, early = np.array(list(pingpong_data.flight_errors(data))).T
    assert len(whole) == 72
    assert np.median(whole) <= 0.04
    assert np.median(early) <= 0.08


def test_the_racket_model_is_within_0_7_m_s_of_real_contacts(data):
    errors = pingpong_data.racket_errors(data)
    assert len(errors) == 38
    assert np.median(errors[:, 0]) <= 0.7
