"""The filter that estimates a ball's velocity and spin from noisy positions."""

import numpy as np
import pytest

from asobi.perception.table_tennis import spin_filter
from asobi.physics.table_tennis.ball import (
    NOMINAL_MATERIALS,
    Ball,
    fly_with_bounces,
    next_landing,
)
from asobi.physics.vectors import Vec


def followed(start, until, spoil=lambda time, position: position, seed=0):
    track = spin_filter.SpinTrack.zeros(1)[0]
    random = np.random.default_rng(seed)
    for time in np.arange(0, until, 1 / 220):
        position = spoil(time, np.array(fly_with_bounces(start, time, NOMINAL_MATERIALS).position)) + random.normal(
            0, 0.004, 3
        )
        spin_filter.update_with_position(track, time, Vec(*position), 0.004, True)
    return track, fly_with_bounces(start, time, NOMINAL_MATERIALS)


LOOP = Ball(Vec(0.0, 1.5, 0.3), Vec(0.5, -6.0, 1.9), Vec(120.0, 0.0, 40.0))
PUSH = Ball(Vec(0.0, 1.4, 0.3), Vec(0.0, -4.5, 1.5), Vec(-90.0, 0.0, 0.0))


@pytest.mark.parametrize("start", [LOOP, PUSH])
def test_the_filter_finds_the_spin_before_the_bounce_and_keeps_it_through(start):
    bounce = next_landing(start, NOMINAL_MATERIALS)[1]
    for until, bounces in ((bounce - 0.02, 0), (bounce + 0.15, 1)):
        track, truth = followed(start, until)
        found = spin_filter.estimated_ball(track)
        assert found.spin.x == pytest.approx(truth.spin.x, abs=25)
        assert found.velocity == pytest.approx(truth.velocity, abs=0.1)
        assert (track["bounces"], track["first_stamp"]) == (bounces, 0)


def test_the_filter_overlooks_a_stray_sighting_and_starts_again_for_another_flight():
    track, truth = followed(LOOP, 0.3, lambda time, position: position + 0.5 * (0.2 < time < 0.205))
    assert (track["first_stamp"], spin_filter.estimated_ball(track).position) == (
        0,
        pytest.approx(truth.position, abs=0.01),
    )
    track, truth = followed(LOOP, 0.3, lambda time, position: position + np.array([0.5 * (time > 0.2), 0, 0]))
    assert track["first_stamp"] > 0.2
    assert spin_filter.estimated_ball(track).position.x == pytest.approx(truth.position.x + 0.5, abs=0.01)
