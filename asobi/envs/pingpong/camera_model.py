"""The simulated cameras: PyBullet's still picture of the scene, with whatever moves drawn into it.

Colours, light and the exposure are assumed. There are no shadows, and no rolling shutter.

Balls and discs, drawn into a patch of a camera's frame by casting a ray through each pixel.
"""

from math import cos, dist, hypot, sin, sqrt, tanh, tau
from typing import Any, NamedTuple

import cv2
import numpy as np

from asobi.core.kernel import kernel
from asobi.envs.pingpong.scene import BALLS, RUBBER, backdrop
from asobi.envs.pingpong.state import CAMERAS
from asobi.envs.rendering.camera_noise import Sensor
from asobi.envs.rendering.canvas import Colour
from asobi.envs.rendering.visuals import SKIN
from asobi.envs.task import Image
from asobi.perception.camera.lens import project
from asobi.perception.table_tennis.colour_mask import Box
from asobi.physics.geometry import clamp
from asobi.physics.table_tennis.ball import RADIUS
from asobi.physics.table_tennis.racket import Racket, face
from asobi.physics.vectors import ZERO, Vec, dot, norm
from asobi.rigs.pingpong import FixedCamera

_LAMP = Vec(-0.3, -0.4, 0.87)  # towards the light, in the table's frame; assumed, as is ...
_AMBIENT = 0.68  # ... the share of full light where the lamp grazes a surface
_MOST_MOMENTS = 9  # of an exposure, that are averaged for blur


class Sprite(NamedTuple):
    """Plain numbers, which a kernel takes in quickly. It is a ball if the normal is zero."""

    x: float  # m from the camera, along the table's axes
    y: float
    z: float
    normal_x: float
    normal_y: float
    normal_z: float
    sweep_x: float  # m that it moves during the exposure
    sweep_y: float
    sweep_z: float
    blue: float
    green: float
    red: float
    radius: float  # m


@kernel
def _meet(ray: Vec, centre: Vec, normal: Vec, radius: float, focal: float) -> tuple[float, float]:
    """The share of a pixel that it covers, and the share of full light that falls there."""
    if dot(normal, normal):
        slope = dot(ray, normal)
        distance = dot(centre, normal) / slope
        offset = distance * ray - centre
        out = norm(offset) + 1e-9
        pixel = distance / focal * sqrt(1 + (dot(offset, ray) / (out * slope)) ** 2)  # m of its face, outwards
        cover = clamp((radius - out) / pixel + 0.5, 0.0, 1.0) if distance > 0 and out < 2 * radius else 0.0
        return cover, _AMBIENT + (1 - _AMBIENT) * abs(dot(normal, _LAMP))
    distance = dot(ray, centre)
    offset = 1 / radius * (distance * ray - centre)
    out = norm(offset)
    cover = clamp((1 - out) * radius * focal / distance + 0.5, 0.0, 1.0)
    facing = dot(offset, _LAMP) / max(out, 1.0) - sqrt(max(1 - out * out, 0.0)) * dot(ray, _LAMP)
    return cover, _AMBIENT + (1 - _AMBIENT) * facing


@kernel
def paint(image: Any, rays: Any, clear: Any, box: Box, sprite: Sprite, focal: float, draws: Any, scale: float) -> None:
    """Wherever nothing is nearer. What it covers loses its noise, and gets that of a `Sensor`'s `draws`."""
    centre = Vec(sprite.x, sprite.y, sprite.z)
    normal = Vec(sprite.normal_x, sprite.normal_y, sprite.normal_z)
    sweep = Vec(sprite.sweep_x, sprite.sweep_y, sprite.sweep_z)
    colour = (sprite.blue, sprite.green, sprite.red)
    moments = min(int(norm(sweep) * focal / norm(centre)) + 1, _MOST_MOMENTS)
    front = norm(centre) - sprite.radius
    for y in range(box[1], box[3]):
        for x in range(box[0], box[2]):
            ray = Vec(1.0 * rays[y, x, 0], 1.0 * rays[y, x, 1], 1.0 * rays[y, x, 2])
            cover = 0.0
            light = 0.0
            for moment in range(moments if clear[y, x] > front else 0):
                share, lit = _meet(ray, centre + ((moment + 0.5) / moments - 0.5) * sweep, normal, sprite.radius, focal)
                cover = cover + share / moments
                light = light + share * lit / moments
            if cover > 0:
                grain = scale * sqrt(cover * (2 - cover))
                for channel in range(3):
                    level = (1 - cover) * image[y, x, channel] + light * colour[channel]
                    image[y, x, channel] = clamp(level + grain * (draws[y, x, channel] - 128.0) + 0.5, 0.0, 255.0)


SHUTTER = 0.25  # of the time between frames
BUFFERS = 3  # frames that are used in turn, each with its own noise where nothing moves
STICKERS: dict[str, Colour] = {"green": (50, 215, 70), "magenta": (235, 70, 230)}
BLADE, HAND = 0.075, 0.04  # m, the radii of the player's racket and of the hand that holds it
SWING = 0.1  # s in which the player's racket slows, either side of the stroke
DECOY, SWAY, SWAY_RATE = 0.04, 0.2, 8.0  # an orange thing beside the table: its radius and swing in m, and rad/s


class Thing(NamedTuple):
    """A ball, or a disc if it has a normal."""

    centre: Vec  # m
    radius: float  # m
    colour: Colour
    velocity: Vec = ZERO  # m/s
    normal: Vec = ZERO


class View:
    """One camera in one episode. It redraws only the patches in which things are, or were."""

    def __init__(self, camera: FixedCamera, noise: float, seed: int, still: list[Thing]) -> None:
        self._camera = camera
        self._eye = camera.eye
        self._sensor = Sensor(noise, seed)
        self._still = still
        self._buffers: list[tuple[Image, list[tuple[Any, Image]]]] = []

    def frame(self, things: list[Thing]) -> Image:
        """With the things drawn in that order."""
        image, patches = self._buffers.pop(0) if len(self._buffers) == BUFFERS else (self._empty(), [])
        for window, before in reversed(patches):
            image[window] = before
        self._buffers.append((image, self._draw(image, things)))
        return image

    def _empty(self) -> Image:
        image: Any = cv2.transform(backdrop(self._camera).image, np.diag(self._sensor.gains))
        self._draw(self._sensor.add_noise(image), self._still)
        return image  # type: ignore[no-any-return]

    def _draw(self, image: Image, things: list[Thing]) -> list[tuple[Any, Image]]:
        """Returns each patch as it was before."""
        (lens, pose, rate) = self._eye
        (_, rays, clear) = backdrop(self._camera)
        sensor = self._sensor
        patches = []
        origin = Vec(*self._camera.position)
        draws = sensor.draws(image)
        gains = sensor.gains.tolist()
        for centre, radius, colour, velocity, normal in things:
            (pixel, depth) = project(centre, lens, pose)
            sweep = SHUTTER / rate * velocity
            extent = radius + hypot(*sweep) / 2
            if depth < 3 * extent:
                continue
            half = 1.5 + max(lens.fx, lens.fy) * extent * dist(centre, origin) / (depth * (depth - extent))
            left = max(int(pixel.real - half), 0)
            top = max(int(pixel.imag - half), 0)
            right = min(int(pixel.real + half) + 1, lens.width)
            bottom = min(int(pixel.imag + half) + 1, lens.height)
            if left < right and top < bottom:
                window = np.s_[top:bottom, left:right]
                patches.append((window, image[window].copy()))
                levels = (gain * level for gain, level in zip(gains, colour[::-1], strict=True))
                sprite = Sprite._make(map(float, (*(centre - origin), *normal, *sweep, *levels, radius)))
                paint(image, rays, clear, (left, top, right, bottom), sprite, lens.fx, draws, sensor.scale)
        return patches


class Views:
    """The rig's three cameras. Besides the ball they see a spare one on the table, an orange decoy, and the rackets."""

    def __init__(self, task: Any) -> None:
        self._rig = task.rig
        self._noise = task.options.noise

    def reset(self, scenario: Any, seed: int) -> None:
        """For one row of `Scenario`. The `seed` draws the light, the noise, and where the other things are."""
        random = np.random.default_rng(seed)
        stroke = scenario["stroke"]
        side, along, height, spare_x, spare_y, roll = random.uniform(-1, 1, 6).tolist()
        self._decoy = Vec(1.2 if side > 0 else -1.2, 0.8 + 0.5 * along, 0.3 + 0.2 * height)
        spare = Thing(Vec(0.7 * spare_x, 1.3 * spare_y, RADIUS), RADIUS, BALLS[self._rig.ball.colour])
        self._views = {
            name: View(getattr(self._rig, name), self._noise, int(random.integers(2**63)), [spare]) for name in CAMERAS
        }
        self._normal = Vec(*stroke["normal"].item())
        self._swing = Vec(*stroke["velocity"].item())
        self._blade = Vec(*scenario["ball"]["position"].item()) - RADIUS * self._normal
        level = np.array([-self._normal.y, self._normal.x, 0]) / hypot(self._normal.x, self._normal.y)
        level, upright = Vec(*level.tolist()), Vec(*np.cross(self._normal, level).tolist())
        turn = tau / 2 * roll
        right = cos(turn) * level + sin(turn) * upright
        up = cos(turn) * upright - sin(turn) * level
        self._hand = -(BLADE + HAND) * up
        self._markers = [x * right + y * up for x, y in self._rig.markers.layout] if stroke["marked"] else []
        self._last: dict[str, tuple[float, Vec | None]] = {}

    def blade(self, time: float) -> Thing:
        """The player's racket, which meets the ball at time 0."""
        share = tanh(time / SWING)
        return Thing(
            self._blade + SWING * share * self._swing, BLADE, RUBBER, (1 - share**2) * self._swing, self._normal
        )

    def frame(self, name: str, time: float, ball: Vec | None, racket: Racket | None = None) -> Image:
        """BGR, and good until that camera has made `BUFFERS` more. The robot's `racket` may hide the ball."""
        blade = self.blade(time)
        markers = self._rig.markers
        phase = SWAY_RATE * time
        things = [Thing(blade.centre + self._hand, HAND, SKIN, blade.velocity), blade]
        if name == "player":  # to the other two they are specks
            sticker = blade._replace(radius=markers.diameter / 2, colour=STICKERS[markers.colour])
            things += [sticker._replace(centre=blade.centre + offset) for offset in self._markers]
        things.append(Thing(self._decoy + Vec(0.0, SWAY * sin(phase), 0.0), DECOY, BALLS["orange"]))
        then, before = self._last.get(name, (time, None))
        self._last[name] = time, ball
        if ball:
            velocity = 1 / (time - then) * (ball - before) if before and time > then else ZERO
            things.append(Thing(ball, RADIUS, BALLS[self._rig.ball.colour], velocity))
        if racket:
            normal = face(racket.yaw, racket.pitch)
            camera = getattr(self._rig, name).position
            hides = (
                not ball or np.dot(ball - racket.position, normal) * np.dot(Vec(*camera) - racket.position, normal) < 0
            )
            things.insert(
                len(things) - (not hides), Thing(racket.position, self._rig.racket.radius, RUBBER, ZERO, normal)
            )
        return self._views[name].frame(things)
