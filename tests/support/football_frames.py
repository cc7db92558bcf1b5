"""Camera frames with a known ball: the real ones under other light or with the ball painted out, and drawn ones."""

from xml.etree import ElementTree

import cv2
import numpy as np
from scipy.spatial.transform import Rotation


def real_frames(data):
    """Each frame, with the labelled box as left, top, right and bottom."""
    return [
        (
            cv2.imread(str(path)),
            [int(side.text) for side in ElementTree.parse(path.with_suffix(".xml")).find(".//bndbox")],
        )
        for path in sorted((data / "soccer/ball_images").glob("*.jpg"))
    ]


def in_box(found, box):
    return found is not None and box[0] <= found[0] <= box[2] and box[1] <= found[1] <= box[3]


def _levels(change):
    return lambda image, box: (np.clip(change(image.astype(np.float32)), 0, 255).astype(np.uint8), box)


def _noise(spread):
    return _levels(lambda image: image + spread * np.random.default_rng(0).standard_normal(image.shape, np.float32))


def _blur(sigma):
    return lambda image, box: (cv2.GaussianBlur(image, (0, 0), sigma), box)


def _jpeg(quality):
    return lambda image, box: (
        cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1),
        box,
    )


def _scale(factor):
    return lambda image, box: (cv2.resize(image, None, fx=factor, fy=factor), [int(factor * side) for side in box])


def at_random(seed):
    """Turn, zoom, gamma, gain, cast and noise together. No threshold was chosen on these."""

    def change(image, box):
        random = np.random.default_rng([seed, *box])
        matrix = cv2.getRotationMatrix2D((320, 240), random.uniform(-15, 15), random.uniform(0.8, 1.2))
        gains = random.uniform(0.5, 1.5) * random.uniform(0.85, 1.15, 3)
        power = random.uniform(0.7, 1.4)
        noise = random.normal(0, random.uniform(0, 6), image.shape)
        middle = matrix @ [np.mean(box[::2]), np.mean(box[1::2]), 1]
        half = (box[2] - box[0]) * 0.4
        light = _levels(lambda image: 255 * (image / 255) ** power * gains + noise)
        return light(cv2.warpAffine(image, matrix, (640, 480)), [*(middle - half), *(middle + half)])

    return change


CHANGES = {
    "as recorded": lambda image, box: (image, box),
    **{f"gain {gain}": _levels(lambda image, gain=gain: gain * image) for gain in (0.5, 0.7, 1.3, 1.5)},
    **{f"gamma {power}": _levels(lambda image, power=power: 255 * (image / 255) ** power) for power in (0.6, 1.6)},
    "warm: red +25 %, blue -25 %": _levels(lambda image: image * np.float32([0.75, 1, 1.25])),
    "cold: red -25 %, blue +25 %": _levels(lambda image: image * np.float32([1.25, 1, 0.75])),
    "green +15 %": _levels(lambda image: image * np.float32([1, 1.15, 1])),
    "haze": _levels(lambda image: 0.7 * image + 50),
    "gain 0.5 to 1.4 across": _levels(lambda image: image * np.linspace(0.5, 1.4, image.shape[1])[:, None]),
    "noise of 8 levels": _noise(8),
    "noise of 16 levels": _noise(16),
    "blur of 1.5 px": _blur(1.5),
    "blur of 3 px": _blur(3),
    "JPEG quality 25": _jpeg(25),
    "mirrored": lambda image, box: (image[:, ::-1], [639 - box[2], box[1], 639 - box[0], box[3]]),
    "upside down": lambda image, box: (image[::-1], [box[0], 479 - box[3], box[2], 479 - box[1]]),
    "half size": _scale(0.5),
    "double size": _scale(2),
}


def _region(box, margin=4):
    return np.s_[box[1] - margin : box[3] + margin, box[0] - margin : box[2] + margin]


def _flat(image, box):
    painted = image.copy()
    painted[_region(box)] = np.median(image[120:360, 160:480], axis=(0, 1))
    return painted


def _flat_disc(image, box):
    centre = ((box[0] + box[2]) // 2, (box[1] + box[3]) // 2)
    colour = np.median(image[_region(box, 40)], axis=(0, 1))
    return cv2.circle(image.copy(), centre, (box[2] - box[0]) // 2 + 4, colour.tolist(), cv2.FILLED)


def _copied(image, box):
    painted = image.copy()
    painted[_region(box)] = np.roll(image, box[2] - box[0] + 10, axis=1)[_region(box)]
    return painted


def _inpainted(image, box):
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[_region(box)] = 1
    return cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA)


PAINTS = {"flat box": _flat, "flat disc": _flat_disc, "copied turf": _copied, "inpainted": _inpainted}


def head(tilt=24.0, pan=0.0, height=0.44):
    """The pose of a camera above the field's origin. Angles are degrees, down and to the left."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZY", [pan, tilt], degrees=True).as_matrix()
    pose[2, 3] = height
    return pose
