from xml.etree.ElementTree import fromstring

import gymnasium as gym
import numpy as np
import pytest

from asobi.envs.goalie.body import Body
from asobi.envs.goalie.meshes import posed_meshes
from asobi.envs.goalie.render_2d import (
    FAILURE_COLOUR,
    PANEL_SIZE,
    PLAYING_COLOUR,
    SUCCESS_COLOUR,
)
from asobi.envs.goalie.state import LEFT, RIGHT
from asobi.envs.rendering.perspective import VIEW_DISTANCE, Perspective
from asobi.envs.rendering.style import BAR_HEIGHT, IMAGE_SIZE
from asobi.physics.humanoid import JOINTS
from tests.support.goalie_bodies import TALL, op3_with
from tests.support.helpers import truth


def columns(frame, colour):
    """Of each pixel in the view from in front that is the trunk's blue or the ball's orange."""
    red, green, blue = frame[: IMAGE_SIZE - PANEL_SIZE].astype(int).transpose(2, 0, 1)
    return np.nonzero({"blue": blue > red + 100, "orange": (red > 1.8 * green) & (red > 150)}[colour])[1]


def test_what_is_twice_as_far_looks_half_as_large():
    view = Perspective((0, 0, 0), 2, 0, 0, (IMAGE_SIZE, IMAGE_SIZE))
    assert view.project([(0, 1, 0.5), (-VIEW_DISTANCE, 1, 0.5)]) == pytest.approx([1 + 0.5j, 0.5 + 0.25j])


@pytest.mark.parametrize(("move", "side"), [(LEFT, 1), (RIGHT, -1)])
@pytest.mark.parametrize("options", [{}, {"goal_width": 2.6, "rig": TALL}], ids=["op3", "tall"])
def test_the_robots_left_is_the_viewers_right_and_the_bar_tells_the_outcome(move, side, options):
    env = gym.make("asobi/Goalie-v0", render_mode="rgb_array", **options)
    env.reset(seed=0)
    first = env.render()
    over = False
    while not over:
        _, _, over, _, info = env.step(move)
    last = env.render()
    assert first.shape == last.shape == (IMAGE_SIZE + BAR_HEIGHT, IMAGE_SIZE, 3)
    assert columns(first, "blue").mean() == pytest.approx(IMAGE_SIZE / 2, abs=2)
    assert side * (columns(last, "blue").mean() - IMAGE_SIZE / 2) > 40
    assert (tuple(first[-1, -1]), tuple(last[-1, -1])) == (
        PLAYING_COLOUR,
        SUCCESS_COLOUR if info["success"] else FAILURE_COLOUR,
    )


@pytest.mark.parametrize("name", ["Goalie-v0", "GoalieDive-v0"])
def test_the_ball_is_drawn_where_it_crosses_the_line(name):
    env = gym.make(f"asobi/{name}", render_mode="rgb_array", ball="orange", distance=1, speed=2)
    env.reset(seed=0)
    while (ball := truth(env)["ball"][0]).real > 0.15:
        env.step(np.zeros(env.action_space.shape))
    span = 2.3 * 0.75  # m across the picture, at the goal line
    assert columns(env.render(), "orange").mean() == pytest.approx(IMAGE_SIZE * (0.5 + ball.imag / span), abs=8)


@pytest.mark.parametrize(("file", "top"), [("aerial.obj", 0.9), ("missing.obj", 0.511)])
def test_a_link_is_drawn_by_its_visual_mesh_or_else_by_its_collision_shapes(file, top, tmp_path):
    corners = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.621\n"  # the trunk's origin is 0.279 m above the soles
    (tmp_path / "aerial.obj").write_text(corners + "f 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n")
    visual = fromstring(f'<visual><geometry><mesh filename="{file}"/></geometry></visual>')
    body = Body(op3_with(tmp_path, lambda robot: robot.find("link").append(visual)))
    body.stand_on_mark(np.zeros(JOINTS))
    assert max(mesh.vertices[:, 2].max() for mesh in posed_meshes(body)) == pytest.approx(top, abs=0.002)
