"""A picture of a rig's robot, in which a wrong role, rest angle, camera or halt pose can be seen."""

from math import pi, radians

import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.meshes import posed_meshes
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import DOFS
from asobi.envs.rendering.canvas import captioned, text_bar
from asobi.envs.rendering.perspective import Perspective
from asobi.envs.rendering.style import DARK_GREY, OFF_WHITE, Colour
from asobi.envs.task import Image
from asobi.physics.humanoid import JOINT_AXES, JOINT_ROLES

WIDTH = 1440  # pixels
ROLES_IN_ROW = 6
SHOWN_ANGLE = radians(40)  # by which each joint is turned
CAMERA_COLOUR: Colour = (205, 45, 45)
MOVED_COLOUR: Colour = (235, 90, 60)
FROM_THE_FRONT = 0.0  # rad, the azimuth of a view
FROM_THE_RIGHT = -pi / 2
EXPECTED_MOTIONS = {
    "shoulder_pitch": "arms forwards",
    "shoulder_roll": "arms outwards",
    "elbow": "forearms out or forwards",
    "hip_yaw": "toes outwards",
    "hip_roll": "legs outwards",
    "hip_pitch": "thighs forwards",
    "knee": "knees bent",
    "ankle_pitch": "toes up",
    "ankle_roll": "outer edges up",
    "head_pan": "head to its left",
    "head_tilt": "head up",
}


def draw_rig(table: MotionTable) -> Image:
    """The robot at rest and in its halt pose, with its camera's view in red, and then with each role turned in turn."""
    body = table.body
    size = (WIDTH // 4, WIDTH // 3)
    views = {"the front": FROM_THE_FRONT, "its right": FROM_THE_RIGHT}
    body.stand_on_mark(np.zeros(DOFS))
    poses = [captioned(_draw_pose(body, azimuth, size), f"At rest, from {side}") for side, azimuth in views.items()]
    body.set_state(table.start)
    poses += [captioned(_draw_pose(body, azimuth, size), f"Halt pose, from {side}") for side, azimuth in views.items()]

    roles = [_draw_role(body, joint) for joint in EXPECTED_MOTIONS if _dofs_of(body, joint)]
    roles += [np.full_like(roles[0], OFF_WHITE)] * (-len(roles) % ROLES_IN_ROW)
    rows = [roles[start : start + ROLES_IN_ROW] for start in range(0, len(roles), ROLES_IN_ROW)]
    return np.vstack([np.hstack(row) for row in (poses, *rows)])


def _dofs_of(body: Body, joint: str) -> list[int]:
    return [JOINT_ROLES.index(role) for role in body.rig.joints.present if role.endswith(joint)]


def _view(body: Body, azimuth: float, elevation: float, size: tuple[int, int]) -> Perspective:
    return Perspective((0, 0, body.height / 2), 1.15 * body.height * size[0] / size[1], azimuth, elevation, size)


def _draw_pose(body: Body, azimuth: float, size: tuple[int, int]) -> Image:
    view = _view(body, azimuth, 0, size)
    view.draw(posed_meshes(body))
    view.canvas.line(body.height * (np.array([-1, 1]) - 0.5j), DARK_GREY)  # the floor
    position, corners = _camera_frustum(body)
    view.canvas.line(view.project([*corners, corners[0]]), CAMERA_COLOUR)
    for corner in corners:
        view.canvas.line(view.project([position, corner]), CAMERA_COLOUR)
    return view.canvas.image


def _camera_frustum(body: Body) -> tuple[Array, Array]:
    """The camera's position, and the corners of its view a little way in front of it."""
    camera = body.rig.camera
    half_view = np.array([camera.width, camera.height]) / camera.focal_length / 2
    corners = [(1, *half_view * signs) for signs in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
    pose = body.camera()
    return pose[:3, 3], pose[:3, 3] + 0.2 * body.height * np.array(corners) @ pose[:3, :3].T


def _draw_role(body: Body, joint: str) -> Image:
    """The robot with this joint turned on both sides. What the joint moves is red."""
    dofs = _dofs_of(body, joint)
    position, quaternion = body.stand_on_mark(np.zeros(DOFS))
    at_rest = posed_meshes(body)
    angles = np.zeros(DOFS)
    angles[dofs] = SHOWN_ANGLE
    body.set_pose(angles, position, quaternion)
    meshes = [
        mesh if np.allclose(mesh.vertices, before.vertices) else mesh._replace(colour=MOVED_COLOUR)
        for mesh, before in zip(posed_meshes(body), at_rest, strict=True)
    ]
    rolls, pitches, _ = JOINT_AXES[JOINT_ROLES[dofs[0]]]
    width = WIDTH // ROLES_IN_ROW
    view = _view(body, 0.8 * FROM_THE_RIGHT * abs(pitches) / (1 + abs(rolls)), 0.2, (width, width * 5 // 4))
    view.draw(meshes)
    expected = text_bar(EXPECTED_MOTIONS[joint], width, DARK_GREY, OFF_WHITE)
    return captioned(np.vstack([view.canvas.image, expected]), joint)
