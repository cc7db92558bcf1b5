"""Rendering a simulated player's face as a camera sees it, with an expression, and with a pulse in its skin.

`FaceDrawing` draws a head from the front. `FaceCameraModel` places that drawing in a room, and adds motion, changing
light, the pulse and sensor noise. Every size, colour and motion is assumed.

Positions on the face are in face widths from its centre, with x to the right and y down.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.envs.task import Image

# The drawing.
FACE_WIDTH = 128  # pixels
DRAWING_WIDTH = 150  # pixels
DRAWING_HEIGHT = 196  # pixels
FACE_CENTRE = (75.0, 92.0)  # pixels
SKIN_TONES = ((172, 192, 226), (140, 170, 212), (112, 146, 192), (88, 120, 168), (66, 92, 136), (50, 68, 102))  # BGR
EYE_X = 0.185
EYE_Y = -0.11
BROW_Y = -0.215
MOUTH_Y = 0.29
# Gaussian patches of light and shade, on both sides of the face: x, y, the radius in x, the radius in y, and the gain.
SHADING = (
    (0.18, -0.125, 0.125, 0.075, -0.42),  # the eye socket
    (0.22, 0.07, 0.13, 0.08, 0.08),  # the cheek
    (0.0, -0.02, 0.04, 0.13, 0.05),  # the ridge of the nose
    (0.085, 0.06, 0.03, 0.09, -0.14),  # the side of the nose
    (0.05, 0.15, 0.04, 0.02, -0.45),  # the nostril
    (0.0, 0.42, 0.11, 0.025, -0.1),  # under the lip
    (0.0, -0.36, 0.25, 0.1, 0.03),  # the forehead
)
_SUBPIXEL_BITS = 4
_CURVE_X = np.linspace(-1, 1, 13)  # the points along a brow, an eye or the mouth, from one end to the other
_ARCH = 1 - _CURVE_X**2  # a parabola that is 0 at both ends, and 1 in the middle

# The pulse.
PULSE_DIRECTION = np.array([0.53, 0.77, 0.33])  # in blue, green and red (de Haan and van Leest, 2014)
PULSE_AMPLITUDE = 0.005  # the relative change along that direction, which comes to 0.39 % in green
PULSE_OVERTONE = 0.3  # the amplitude of the first overtone, as a fraction of that

# The camera.
SENSOR_NOISE = 2.0  # grey levels, as one standard deviation at `noise=1`
FACE_FRACTION = 0.3  # the face's width, as a fraction of the frame's shorter side
_SPARE_NOISE_PIXELS = 4096  # The stored noise is this much longer than a frame, so that each frame can start elsewhere.

# Six quantities drift slowly: x and y in face widths, the size, the tilt in radians, the brightness and the light's
# warmth. Each is its amplitude times a weighted sum of three sine waves.
DRIFT_AMPLITUDES = np.array([0.7, 0.2, 0.08, 0.08, 0.1, 0.01])
DRIFT_FREQUENCY_RANGES = np.array([[0.03, 0.1], [0.2, 0.4], [0.5, 1.2]])  # Hz
DRIFT_WEIGHTS = np.array([0.55, 0.37, 0.08])


class FaceDrawing:
    """Draws one person's head. `head_mask` and `skin_mask` mark the pixels of the head, and those of its bare skin.

    Args:
        tone_index: Selects one of `SKIN_TONES`. Any whole number will do.
        rng: The generator of the details in which people differ.
    """

    def __init__(self, tone_index: int, rng: np.random.Generator) -> None:
        self._skin_colour = np.array(SKIN_TONES[tone_index % len(SKIN_TONES)]) * rng.uniform(0.97, 1.03, 3)
        self._hair_colour = self._skin_colour * rng.uniform(0.15, 0.3)
        x, y = np.meshgrid(
            (np.arange(DRAWING_WIDTH) - FACE_CENTRE[0]) / FACE_WIDTH,
            (np.arange(DRAWING_HEIGHT) - FACE_CENTRE[1]) / FACE_WIDTH,
        )

        # The face is an ellipse that narrows towards the chin. `radius` is 1 at its edge.
        radius = np.hypot(x / (0.44 - 0.3 * np.maximum(y, 0) ** 2), (y - 0.02) / 0.56)
        below_hairline = y > 0.9 * x**2 - 0.5
        face = (radius < 1) & below_hairline
        hair = (np.hypot(x / 0.5, (y + 0.12) / 0.56) < 1) & (y < 0.1) & ~face
        neck = (abs(x) < 0.2) & (y > 0) & (y < 0.78) & ~face
        skin = face | neck

        # The skin is darker at the edge of the face, and is lit a little from one side.
        brightness = 1 - 0.3 * np.minimum(radius, 1) ** 4 + rng.uniform(-0.15, 0.15) * x
        for centre_x, centre_y, radius_x, radius_y, gain in SHADING:
            for side in (-1, 1):
                exponent = -(((x - side * centre_x) / radius_x) ** 2) - ((y - centre_y) / radius_y) ** 2
                brightness *= 1 + gain * np.exp(exponent)
        brightness = np.where(neck, 0.6, brightness) * rng.normal(1, 0.015, brightness.shape)

        colours = np.where(skin[..., None], brightness[..., None] * self._skin_colour, self._hair_colour)
        self._blank_head = np.clip(colours, 0, 255).astype(np.uint8)
        self.head_mask = (skin | hair).astype(np.uint8)
        self.skin_mask = skin.astype(np.uint8)

    def draw(self, smile: float, seriousness: float, eyes_closed: bool) -> Image:
        """Return the BGR drawing of the head with an expression. `smile` and `seriousness` are from 0 to 1."""
        image = self._blank_head.copy()
        smile = min(max(smile, 0), 1)
        seriousness = min(max(seriousness, 0), 1)
        for side in (-1, 1):
            self._draw_brow(image, side, seriousness)
            self._draw_eye(image, side, eyes_closed)
        self._draw_mouth(image, smile)
        return np.asarray(cv2.GaussianBlur(image, (5, 5), 0.9), np.uint8)

    def _draw_brow(self, image: Image, side: int, seriousness: float) -> None:
        """Seriousness lowers the brow's inner end, and darkens a furrow beside it."""
        x = side * (0.2 + 0.105 * _CURVE_X)
        y = BROW_Y - 0.02 * _ARCH + 0.012 * seriousness * (1 - _CURVE_X)
        _fill_between(image, x, y - 0.016 * _ARCH**0.5, y + 0.014 * _ARCH**0.5, self._hair_colour)
        top = round(FACE_CENTRE[1] - 0.31 * FACE_WIDTH)
        bottom = round(FACE_CENTRE[1] - 0.16 * FACE_WIDTH)
        column = round(FACE_CENTRE[0] + side * 0.025 * FACE_WIDTH)
        furrow = np.s_[top:bottom, column - 1 : column + 2]
        image[furrow] = image[furrow] * (1 - 0.3 * seriousness)

    def _draw_eye(self, image: Image, side: int, closed: bool) -> None:
        x = side * EYE_X + 0.075 * _CURVE_X
        y = EYE_Y
        skin = self._skin_colour
        if closed:
            _fill_between(image, x, y - 0.05 * _ARCH, y + 0.025 * _ARCH, skin * 0.78)  # the lid
            _fill_between(image, x, y + 0.02 * _ARCH + 0.005, y + 0.025 * _ARCH + 0.007, skin * 0.4)  # the lashes
            return
        _fill_between(image, x, y - 0.045 * _ARCH - 0.004, y + 0.026 * _ARCH, self._hair_colour)  # the lashes
        _fill_between(image, x, y - 0.026 * _ARCH, y + 0.026 * _ARCH, 0.4 * skin + 80)  # the white
        iris_x = side * EYE_X + 0.032 * _CURVE_X
        iris_y = y - 0.004
        iris_half_height = 0.03 * _ARCH**0.5
        _fill_between(image, iris_x, iris_y - iris_half_height, iris_y + iris_half_height, self._hair_colour * 0.6)

    def _draw_mouth(self, image: Image, smile: float) -> None:
        """A smile widens the mouth, lifts its corners, and opens it to show the teeth."""
        skin = self._skin_colour
        half_width = 0.125 + 0.075 * smile
        x = half_width * _CURVE_X
        y = MOUTH_Y + 0.012 - (0.07 * smile - 0.012) * (1 - _ARCH)
        upper = y - 0.035 * smile * _ARCH
        lower = y + 0.035 * smile * _ARCH
        _fill_between(image, x, upper - 0.022 * _ARCH, lower + 0.035 * _ARCH, skin * (0.66, 0.6, 0.78))  # the lips
        _fill_between(image, x, upper - 0.003, lower + 0.003, skin * 0.3)  # the opening
        if smile:
            teeth_colour = skin * 0.3 + min(4 * smile, 1) * (0.2 * skin + 110)
            _fill_between(image, 0.8 * x, upper + 0.02 * smile * (1 - _ARCH), y + 0.02 * smile, teeth_colour)


def _fill_between(
    image: Image, x: NDArray[np.float64], top: NDArray[np.float64], bottom: NDArray[np.float64], colour: ArrayLike
) -> None:
    """Fill the shape between two curves, whose points are positions on the face."""
    points = np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([top, bottom[::-1]])])
    pixels = ((points * FACE_WIDTH + FACE_CENTRE) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(image, [pixels], np.asarray(colour).tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)


class FaceState(NamedTuple):
    """What a face shows at one moment."""

    smile: float  # from 0 to 1
    seriousness: float  # from 0 to 1
    eyes_closed: bool
    pulse_phase: float  # rad


class FaceCameraModel:
    """A camera that looks at one person in a room.

    Args:
        width: The frame's width in pixels.
        height: The frame's height in pixels.
        seed: The seed of the skin tone, the room, the motion and the noise.
        noise: Scales the noise of the image sensor.
    """

    def __init__(self, width: int, height: int, seed: int, noise: float = 1.0) -> None:
        rng = np.random.default_rng(seed)
        self._seed = seed
        self._drawing = FaceDrawing(seed, rng)
        self._drawn_expression: tuple[float, float, bool] | None = None  # an expression lasts for many frames
        self._drawn_head = np.zeros((DRAWING_HEIGHT, DRAWING_WIDTH, 3), np.float32)

        lowest, highest = DRIFT_FREQUENCY_RANGES.T
        self._drift_frequencies = rng.uniform(lowest, highest, (len(DRIFT_AMPLITUDES), len(DRIFT_WEIGHTS)))
        self._drift_phases = rng.uniform(0, 2 * np.pi, self._drift_frequencies.shape)

        # The room is a smooth blend of 4 × 5 random, nearly grey colours.
        greys = rng.uniform(70, 170, (4, 5, 1))
        tints = rng.uniform([1.0, 0.95, 0.85], [1.15, 1.05, 1.0], (4, 5, 3))
        self._room = cv2.resize((greys * tints).astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)

        self._noise = rng.normal(0, SENSOR_NOISE * noise, (width * height + _SPARE_NOISE_PIXELS, 3)).astype(np.float32)
        # The same noise in whole levels around 128 is faster to add, and is exact enough for the room.
        self._rounded_noise = np.clip(self._noise + 128.5, 0, 255).astype(np.uint8)

    def frame(self, time: float, state: FaceState | None) -> Image:
        """Return the BGR frame at `time`, in seconds. If `state` is None, the room is empty."""
        waves = np.sin(2 * np.pi * self._drift_frequencies * time + self._drift_phases)
        offset_x, offset_y, size, tilt, brightness, warmth = DRIFT_AMPLITUDES * (waves @ DRIFT_WEIGHTS)
        noise, rounded_noise = self._noise_at(time)
        image = np.asarray(cv2.addWeighted(self._room, 1 + brightness, rounded_noise, 1, -128), np.uint8)
        if state is None:
            return image

        region, transform = self._place_head(offset_x, offset_y, size, tilt)
        region_height, region_width, _ = image[region].shape
        light = (1 + brightness) * (1 + warmth * np.array([-1, 0, 1]))
        head = cv2.warpAffine(self._lit_head(state, light), transform, (region_width, region_height))
        mask = cv2.warpAffine(
            self._drawing.head_mask, transform, (region_width, region_height), flags=cv2.INTER_NEAREST
        )
        # The noise is added before the rounding. Otherwise a pulse of less than one grey level would be lost.
        cv2.copyTo(cv2.add(head, noise[region], dtype=cv2.CV_8U), mask, image[region])
        return image

    def _noise_at(self, time: float) -> tuple[NDArray[np.float32], Image]:
        """Return the noise of the frame at `time`, in the frame's shape: as floats, and rounded."""
        shape = self._room.shape
        start = np.random.default_rng([self._seed, abs(round(time * 1e4))]).integers(_SPARE_NOISE_PIXELS)
        end = start + shape[0] * shape[1]
        return self._noise[start:end].reshape(shape), self._rounded_noise[start:end].reshape(shape)

    def _place_head(
        self, offset_x: float, offset_y: float, size: float, tilt: float
    ) -> tuple[tuple[slice, slice], NDArray[np.float64]]:
        """Return the region of the frame that the drawing covers, and the affine transform from the drawing into it."""
        height, width, _ = self._room.shape
        face_pixels = FACE_FRACTION * min(width, height)
        scale = face_pixels / FACE_WIDTH * (1 + size)
        transform = np.asarray(cv2.getRotationMatrix2D(FACE_CENTRE, np.degrees(tilt), scale), np.float64)
        centre = np.array([width / 2 + offset_x * face_pixels, height / 2 + offset_y * face_pixels])
        transform[:, 2] += centre - FACE_CENTRE

        drawing_corners = [[0, 0], [DRAWING_WIDTH, 0], [0, DRAWING_HEIGHT], [DRAWING_WIDTH, DRAWING_HEIGHT]]
        corners = cv2.transform(np.array([drawing_corners], np.float32), transform)[0]
        left, top = np.maximum(corners.min(axis=0), 0).astype(int)
        right, bottom = corners.max(axis=0).astype(int)
        transform[:, 2] -= left, top
        return np.s_[top:bottom, left:right], transform

    def _lit_head(self, state: FaceState, light: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return the drawing of the head, times the `light` in each channel, and with the pulse in its skin."""
        expression = (state.smile, state.seriousness, state.eyes_closed)
        if expression != self._drawn_expression:
            self._drawn_expression = expression
            self._drawn_head = self._drawing.draw(*expression).astype(np.float32)
        pulse = PULSE_AMPLITUDE * (np.sin(state.pulse_phase) + PULSE_OVERTONE * np.sin(2 * state.pulse_phase))
        without_pulse = cv2.transform(self._drawn_head, np.diag(light))
        with_pulse = cv2.transform(self._drawn_head, np.diag(light * (1 + pulse * PULSE_DIRECTION)))
        return np.asarray(cv2.copyTo(with_pulse, self._drawing.skin_mask, without_pulse), np.float32)
