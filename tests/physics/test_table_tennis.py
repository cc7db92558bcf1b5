"""The ball, the table and the rackets, against closed forms and an independent integrator."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from asobi.physics.table_tennis.ball import (
    BESIDE_TABLE,
    FAR_HALF,
    NEAR_HALF,
    NOMINAL_MATERIALS,
    Ball,
    Materials,
    acceleration,
    bounce_off_net,
    bounce_off_racket,
    bounce_off_table,
    fly_with_bounces,
    next_landing,
    solve_stroke,
)
from asobi.physics.vectors import ZERO, Vec

R = 0.02
VACUUM = NOMINAL_MATERIALS._replace(drag=0.0, magnus=0.0)


def ball(position, velocity, spin=ZERO):
    return Ball(*(Vec(*map(float, part)) for part in (position, velocity, spin)))


def energy(one):
    return np.dot(one.velocity, one.velocity) / 2 + R**2 / 3 * np.dot(one.spin, one.spin)


def test_a_ball_dropped_from_30_cm_rebounds_about_as_the_laws_ask():
    dropped = ball((0, -0.5, 0.3 + R), ZERO)
    heights = [fly_with_bounces(dropped, time, NOMINAL_MATERIALS).position.z - R for time in np.arange(0.3, 0.6, 0.005)]
    assert max(heights) == pytest.approx(0.23, abs=0.015)


def test_drag_holds_a_fall_to_its_terminal_speed():
    assert acceleration(Vec(0.0, 0.0, -np.sqrt(9.81 / 0.135)), ZERO, NOMINAL_MATERIALS) == pytest.approx(ZERO, abs=1e-9)


@pytest.mark.parametrize("speed", [5, 12, 20])
def test_a_flight_lands_where_and_when_a_fine_integrator_says(speed):
    start = ball((0.2, 1.5, 0.45), (-0.8, -speed, 3.2 - speed / 4), (25 * speed, 30, -80))

    def rate(_, state):
        v = state[3:]
        w = np.array(start.spin)
        lift = 0.00465 / (1 + 2.44 * R * np.linalg.norm(w) / np.linalg.norm(v))
        return [*v, *((0, 0, -9.81) - 0.135 * np.linalg.norm(v) * v + lift * np.cross(w, v))]

    fine = solve_ivp(rate, (0, 1), [*start.position, *start.velocity], rtol=1e-10, events=lambda _, state: state[2] - R)
    landed, time, _ = next_landing(start, NOMINAL_MATERIALS)
    assert landed.position == pytest.approx(fine.y_events[0][0][:3], abs=0.0004 * speed)
    assert time == pytest.approx(fine.t_events[0][0], abs=5e-4)


@pytest.mark.parametrize(("x", "y", "half"), [(0, -1.36, NEAR_HALF), (0.76, 1, FAR_HALF), (0.77, 1, BESIDE_TABLE)])
def test_contacts_come_at_their_exact_time_and_only_on_the_table(x, y, half):
    _, time, contact = next_landing(ball((x, y, 0.33), ZERO), VACUUM)
    assert (time, contact) == (pytest.approx(np.sqrt(2 * 0.31 / 9.81), abs=1e-9), half)


@pytest.mark.parametrize("speed", [3, 10, 30])
def test_no_ball_tunnels_through_the_net(speed):
    for start in np.linspace(0.1, 0.2, 21):
        assert fly_with_bounces(ball((0, start, 0.14), (0, -speed, 0)), 0.2, NOMINAL_MATERIALS).position.y > 0
        assert fly_with_bounces(ball((0, start, 0.21), (0, -speed, 0)), 0.2, NOMINAL_MATERIALS).velocity.y < -1


def test_a_steep_bounce_leaves_rolling_and_a_flat_one_slides():
    steep, flat = (bounce_off_table(ball(ZERO, (0, -speed, -3)), NOMINAL_MATERIALS) for speed in (2, 10))
    assert (steep.velocity.y, steep.spin.x) == pytest.approx((-2 * 3 / 5, 2 * 3 / 5 / R))
    assert (flat.velocity.y, flat.velocity.z) == pytest.approx((-10 + 0.25 * 1.92 * 3, 0.92 * 3))


def test_no_contact_with_a_still_surface_gains_energy():
    random = np.random.default_rng(0)
    for _ in range(500):
        before = ball(ZERO, random.uniform((-9, -9, -9), (9, 9, 0)), random.normal(0, 300, 3))
        assert energy(bounce_off_table(before, NOMINAL_MATERIALS)) <= energy(before)
        assert energy(bounce_off_racket(before, Vec(0.0, 0.0, 1.0), ZERO, NOMINAL_MATERIALS)) <= energy(before)


def test_no_contact_gains_energy_in_its_surfaces_frame_at_any_angle_with_any_materials():
    random = np.random.default_rng(1)
    for _ in range(2000):
        materials = Materials(*np.multiply(NOMINAL_MATERIALS, random.uniform(0.7, 1.3, len(NOMINAL_MATERIALS))))
        normal, racket, velocity, spin = random.normal(0, (1, 3, 8, 300), (3, 4)).T
        normal *= -np.sign(normal @ velocity) / np.linalg.norm(normal)
        before = ball(ZERO, velocity, spin)
        falling = ball(ZERO, (*velocity[:2], -abs(velocity[2])), spin)
        after = bounce_off_racket(ball(ZERO, velocity + racket, spin), Vec(*normal), Vec(*racket), materials)
        assert energy(ball(ZERO, after.velocity - Vec(*racket), after.spin)) <= energy(before) * (1 + 1e-12)
        assert energy(bounce_off_net(before, Vec(*normal))) <= energy(before)
        assert energy(bounce_off_table(falling, materials)) <= energy(falling) * (1 + 1e-12)


def test_the_inverted_racket_model_gives_the_wanted_velocity_and_topspin():
    coming = ball(ZERO, (0, -5, -1), (150, 0, 0))
    velocity = Vec(0.0, 5.0, 2.0)
    spin = Vec(-60.0, 0.0, 0.0)
    leaving = bounce_off_racket(coming, *solve_stroke(coming, velocity, spin, NOMINAL_MATERIALS), NOMINAL_MATERIALS)
    assert (*leaving.velocity, *leaving.spin) == pytest.approx((*velocity, *spin))
