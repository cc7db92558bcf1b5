"""The ball at a post, and at the robot in Goalie's fast world."""

import numpy as np
import pytest

import asobi
from asobi.core.random_streams import Stream
from asobi.envs.goalie.ball_contact import Ball, Box, ContactModel, Obstacle, roll_ball
from asobi.envs.goalie.state import HOLD, LEGS, Truth
from asobi.rigs.goalie import GoalieRig
from tests.support.helpers import Constant, history

RADIUS = 0.07


def bounced_off_wall(velocity, restitution):
    """The velocity just after a ball meets a frictionless wall at x = 0."""
    truth = Truth.zeros(1)[0]
    truth["ball"] = 1.5 * RADIUS
    truth["velocity"] = velocity
    wall = Box.one(centre=(-1, 0, 0), axes=np.eye(3).ravel(), half_size=(1, 5, 1), part=LEGS)
    obstacle = Obstacle.one(first_box=0, end_box=1, low=-2 - 5j, high=RADIUS + 5j)[0]
    model = ContactModel.zeros(1)[0]
    model["body_restitution"] = restitution
    model["radius_share"] = 1
    roll_ball(truth, Ball.zeros(1)[0], obstacle, wall, RADIUS, 0.0, 0.0, model, Stream.zeros(1)[0])
    assert truth["touched"]
    return truth["velocity"]


@pytest.mark.parametrize("restitution", [0.2, 0.8])
def test_a_ball_leaves_a_wall_as_its_restitution_says(restitution):
    """The floor's friction then takes back up to 0.1 m/s in the rest of the frame."""
    assert bounced_off_wall(-3 + 1j, restitution) == pytest.approx(3 * restitution + 1j, abs=0.1)


@pytest.mark.parametrize(("aim", "comes_back", "saved"), [(0.85, False, 0), (1 + 0.05 / 0.75, True, np.nan)])
def test_a_ball_that_hits_a_post_squarely_comes_back_and_one_that_clears_it_goes_in(aim, comes_back, saved):
    options = {"aim": aim, "speed": 4, "distance": 1.5}
    env, _, truths = history("asobi/Goalie-v0", Constant.of(HOLD), 120, 36, posts=True, **options)
    shots = env.batch.task.scenarios["shot"]
    straight = np.abs(shots["direction"].imag) < 0.2
    assert straight.sum() > 3
    assert ((truths[-1]["velocity"].real > 0) == comes_back)[straight].all()
    np.testing.assert_array_equal(env.batch.task.reports["save"][straight], saved)


@pytest.mark.parametrize("backend", ["fast", "bullet"])
def test_a_post_stops_a_robot_that_dives_into_it(backend):
    shot = {"goal_width": 0.8, "aim": 0.9, "speed": 2, "distance": 2, "body_variation": 0, "backend": backend}
    with_posts, without = (
        asobi.evaluate("GoalieDive-v1", "keyframes", 3, posts=posts, **shot).episodes for posts in (True, False)
    )
    assert with_posts["reach"].mean() < without["reach"].mean() - 0.05
    assert with_posts["head_contact"].any() and not without["head_contact"].any()


def test_the_newest_version_sees_the_ball_as_unsteadily_as_a_real_camera():
    scatters = []
    for env_id in ("asobi/Goalie-v0", "asobi/Goalie-v1"):
        env, observations, _ = history(env_id, Constant.of(HOLD), 200, 5, distance=2, skip_idle=False)
        sideways = observations[-2:, :, env.batch.task.observation_layout.index("ball.y")]
        scatters.append(np.median(np.abs(np.diff(sideways, axis=0))))
    assert scatters[1] / scatters[0] == pytest.approx(0.3 / GoalieRig().camera.pixel_error, rel=0.3)
