"""Ping-pong's PyBullet scene: the table, a player and the robot; and what each camera sees of the first two."""

from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from asobi.envs.bullet.engine import UPRIGHT, Vector
from asobi.envs.bullet.human_figures import Build, Stance
from asobi.envs.rendering.canvas import Colour
from asobi.envs.rendering.renderer import Studio, drum, pill
from asobi.envs.rendering.visuals import DARK, METAL, SIDEWAYS, Person, open_floor
from asobi.envs.task import Image
from asobi.perception.camera.lens import Lens, Pose, rays
from asobi.physics.table_tennis.ball import HALF_LENGTH, HALF_WIDTH, HEIGHT, NET_HALF_WIDTH, NET_HEIGHT, RADIUS
from asobi.rigs.pingpong import FixedCamera, PingPongRig

BALLS: dict[str, Colour] = {"orange": (245, 135, 25), "white": (238, 238, 232)}
TOP: Colour = (28, 78, 150)
WHITE: Colour = (235, 235, 235)
RUBBER: Colour = (190, 36, 40)
SHIRT: Colour = (40, 130, 140)
BOARDS, WALL = (128, 92, 66), (96, 104, 108)  # as the cameras see them; a wooden floor has an orange ball's hue
LINE, CENTRE_LINE, TAPE = 0.02, 0.003, 0.015  # m wide (ITTF)
HALL = 6.0  # m from the net to the wall
PLAYER = Stance(2.4j, -1j, 0.0, 0.0)
LIFT = np.array([0, 0, HEIGHT])  # from the table's frame to the floor's, which is the studio's
_COARSE = 8  # px between the rays that are worked out; those between them are interpolated


def furnished() -> Studio:
    studio = Studio()
    length = 2 * HALF_LENGTH
    width = 2 * HALF_WIDTH

    def box(size: Vector, x: float, y: float, top: float, colour: Colour) -> None:
        studio.box(size, (x, y, HEIGHT + top - size[2] / 2), colour)

    box((width, length, 0.03), 0, 0, -0.001, TOP)
    box((CENTRE_LINE, length, 0.001), 0, 0, 0, WHITE)
    box((2 * NET_HALF_WIDTH, 0.002, NET_HEIGHT - TAPE), 0, 0, NET_HEIGHT - TAPE, DARK)
    box((2 * NET_HALF_WIDTH, 0.003, TAPE), 0, 0, NET_HEIGHT, WHITE)
    for side in (1, -1):
        box((LINE, length, 0.001), side * (HALF_WIDTH - LINE / 2), 0, 0, WHITE)
        box((width, LINE, 0.001), 0, side * (HALF_LENGTH - LINE / 2), 0, WHITE)
        box((0.02, 0.02, NET_HEIGHT + 0.03), side * NET_HALF_WIDTH, 0, NET_HEIGHT, DARK)
        for end in (1, -1):
            box((0.05, 0.05, HEIGHT - 0.03), side * 0.6, end * 1.05, -0.03, DARK)
    Person(studio, Build(1.7), SHIRT).place(PLAYER)
    return studio


class Backdrop(NamedTuple):
    image: Image  # BGR
    rays: NDArray[np.float32]  # each pixel's unit direction, in the table's frame
    clear: NDArray[np.float32]  # m along each ray to the table or the net, which hide a ball


def photograph(studio: Studio, lens: Lens, pose: Pose) -> Backdrop:
    """PyBullet's picture through a lens with its distortion. The floor and the wall are painted, for speed."""
    grid = np.meshgrid(*(np.arange(0, side + _COARSE, _COARSE) for side in (lens.width, lens.height)))
    coarse = rays(np.stack(grid, axis=-1), lens).astype(np.float32)
    spread = _COARSE * np.eye(2, 3)
    own: Any = cv2.warpAffine(coarse, spread, (lens.width, lens.height))
    own /= np.sqrt(np.einsum("ijk,ijk->ij", own, own))[..., None]
    xs = -lens.fx * own[..., 1] / own[..., 0]
    ys = -lens.fy * own[..., 2] / own[..., 0]
    left = float(xs.min())
    top = float(ys.min())
    pinhole = Lens(ceil(xs.max() - left) + 1, ceil(ys.max() - top) + 1, lens.fx, lens.fy, -left, -top)
    lifted = pose.copy()
    lifted[:3, 3] += LIFT
    colours, depth = studio.photograph(pinhole, lifted)
    colours[np.isinf(depth)] = 0
    maps = (xs - left, ys - top)
    bare = cv2.remap(np.isinf(depth).astype(np.float32), *maps, cv2.INTER_LINEAR)
    depth = cv2.remap(depth, *maps, cv2.INTER_NEAREST) / own[..., 0]
    directions = own @ pose[:3, :3].T.astype(np.float32)
    (_, y, z) = lifted[:3, 3].tolist()
    floor = z * directions[..., 1] < (y - HALL) * directions[..., 2]
    painted = np.array([WALL, BOARDS], np.float32)[floor.view(np.uint8)]
    image = cv2.convertScaleAbs(cv2.remap(colours, *maps, cv2.INTER_LINEAR) + bare[..., None] * painted)
    # The player's figure stands still, so it must not hide a ball that they strike from further back.
    depth[np.minimum(depth, HALL) * directions[..., 1] + y > HALF_LENGTH + RADIUS] = np.inf
    return Backdrop(np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), np.uint8), directions, depth)


@lru_cache(maxsize=6)
def backdrop(camera: FixedCamera) -> Backdrop:
    return photograph(furnished(), camera.lens, camera.pose)


class Film:
    """Pictures of the whole scene. The robot is a gantry, whose beam, carriage and rod follow the racket."""

    def __init__(self, rig: PingPongRig) -> None:
        self._studio = studio = furnished()
        (left, right) = rig.racket.x
        (back, front) = rig.racket.y
        (low, high) = rig.racket.z
        self._top = HEIGHT + high + 0.3
        radius = rig.racket.radius
        self._middle = (left + right) / 2
        for x in (left - 0.15, right + 0.15):
            studio.box((0.06, front - back + 0.26, 0.06), (x, (back + front) / 2, self._top), METAL)
            studio.box((0.07, 0.07, self._top), (x, back - 0.1, self._top / 2), METAL)
        for camera in (rig.left, rig.right, rig.player):
            turned = Rotation.from_matrix(camera.pose[:3, :3]).as_quat()
            studio.place(studio.box((0.12, 0.06, 0.06), (0, 0, 0), DARK), camera.position + LIFT, turned)
        rod = high - low + 0.35 - radius
        self._beam = studio.box((right - left + 0.3, 0.07, 0.07), (0, 0, 0), DARK)
        self._carriage = studio.box((0.16, 0.14, 0.14), (0, 0, 0), (30, 110, 200))
        self._rod = studio.turned(drum(0.016, rod), METAL, (0, 0, radius + rod / 2))
        self._racket = studio.turned(drum(radius, 0.012), RUBBER, tilt=SIDEWAYS)
        self._ball = studio.turned(pill(RADIUS, 2 * RADIUS), BALLS[rig.ball.colour], scale=(1.5, 1.5, 1.5))

    def draw(self, truth: Any) -> Image:
        """RGB, of one row of `Truth`. The ball is half as large again as it should be, or it would be a speck."""
        studio = self._studio
        racket = truth["racket"]
        x, y, _ = place = racket["position"].item() + LIFT
        studio.place(self._beam, (self._middle, y, self._top), UPRIGHT)
        studio.place(self._carriage, (x, y, self._top), UPRIGHT)
        studio.place(self._rod, place, UPRIGHT)
        studio.place(self._racket, place, Rotation.from_euler("xz", (racket["pitch"], -racket["yaw"])).as_quat())
        studio.place(self._ball, truth["ball"]["position"].item() + LIFT, UPRIGHT)
        return studio.shoot((7.9, 2.8, 3.9), (0, 0.1, 0.85), open_floor(0j))
