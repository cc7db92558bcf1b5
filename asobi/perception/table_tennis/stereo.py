"""A table-tennis ball's flight, from two fixed cameras that need not be synchronised (the FORPHEUS paper, 2.1).

A table-tennis ball's track, from the videos of two fixed cameras.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from heapq import merge
from itertools import groupby
from math import ceil, dist
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.ndimage import median_filter

from asobi.core.errors import AsobiError
from asobi.core.kernel import kernel
from asobi.perception.camera.lens import Eye
from asobi.perception.football.field_segmentation import Pixels
from asobi.perception.table_tennis.ball_detector import NEAREST, Spots, Spotter, warm_up
from asobi.physics.vectors import Vec, dot, norm, unit

# All assumed.
SLOWEST, FASTEST = 1.5, 35.0  # m/s, of a ball as its flight is first seen
JOLT, BOUNCE, DRIFT = 20.0, 7.0, 1.5  # m/s by which its velocity may change: at a stroke, at a bounce, and unseen
SLACK = 0.02  # m, for error
PROOF, STRAIGHT = 0.012, 0.02  # a flight is so many s, and three frames, within so many m of a straight course
ALOFT, PATIENCE = 0.04, 0.1  # a ball is given up unless seen so many m high, and as far on, every so many s
SKEW = 0.025  # m by which the two rays may miss each other
SMALLEST, LARGEST = 0.7, 1.5  # a ball's apparent size, as a share of what its distance calls for
TOGETHER, APART = 1e-4, 0.06  # s between frames: that count as simultaneous, and that are too far to interpolate
MOST_MATCHES, BACKLOG = 16, 64  # in a pair of frames; and frames that may wait for the other camera's


class Fix(NamedTuple):
    stamp: float  # s
    position: Vec  # m, in the table's frame


@kernel
def _ray(spot: Any) -> Vec:
    return Vec(spot[0], spot[1], spot[2])


@kernel
def _is_sized(spot: Any, distance: float) -> bool:
    return distance > NEAREST and bool(SMALLEST < distance / spot[3] < LARGEST)


@kernel
def _match(ours: Any, before: Any, after: Any, share: float, travel: float, origins: Any, places: Any) -> int:
    """Fill `places` with those at which one of our rays meets one of theirs, and count them.

    Their ray is a `share` of the way between two of their frames, in which a ball goes at most `travel` metres.
    """
    origin = _ray(origins[0])
    baseline = _ray(origins[1]) - _ray(origins[0])
    count = 0
    for spot in ours:
        for early in before:
            for late in after:
                ray = _ray(spot)
                theirs = unit((1 - share) * _ray(early) + share * _ray(late))
                cosine = dot(ray, theirs)
                near = (dot(baseline, ray) - cosine * dot(baseline, theirs)) / (1 - cosine**2)
                far = near * cosine - dot(baseline, theirs)
                miss = baseline + far * theirs - near * ray
                sized = _is_sized(spot, near) and _is_sized(early, far) and _is_sized(late, far)
                if sized and norm(miss) < SKEW and far * norm(_ray(late) - _ray(early)) <= travel:
                    places[count, 0], places[count, 1], places[count, 2] = origin + near * ray + 0.5 * miss
                    count += 1
                    if count == len(places):
                        return count
    return count


class Flight:
    """Picks the one ball in flight from among the places that might be a ball's."""

    def __init__(self, rate: float, slowest: float = SLOWEST) -> None:
        self._recent: deque[tuple[float, list[Vec]]] = deque(maxlen=max(ceil(PROOF * rate) + 1, 3))
        self._period = 1 / rate
        self._slowest = slowest
        self._fixes: list[Fix] = []  # the last two
        self._aloft = Fix(-np.inf, Vec(0.0, 0.0, 0.0))

    def expected(self, stamp: float) -> tuple[Vec, float] | None:
        """Where the ball should be, and within how many metres of there it must; None unless one is being followed."""
        if stamp - self._aloft.stamp > PATIENCE:
            return None
        (then, before), (now, place) = self._fixes
        return place + (stamp - now) / (now - then) * (place - before), SLACK + JOLT * abs(stamp - now)

    def follow(self, stamp: float, places: list[Vec]) -> list[Fix]:
        """The new fixes, which are several as a flight is first made out, or made out again after a stroke."""
        fixes = []
        if (expected := self.expected(stamp)) and places:
            miss, place = min((dist(place, expected[0]), place) for place in places)
            if miss < SLACK + BOUNCE * self._period + DRIFT * (stamp - self._fixes[-1].stamp):
                fixes = [Fix(stamp, place)]
        self._recent.append((stamp, places))
        if not fixes and len(self._recent) == self._recent.maxlen:
            fixes = self._proven()
        for fix in fixes:
            self._recent.clear()
            self._fixes = [*self._fixes[-1:], fix]
            if fix.position.z > ALOFT and (not expected or dist(fix.position, self._aloft.position) > ALOFT):
                self._aloft = fix
        return fixes

    def _proven(self) -> list[Fix]:
        (start, firsts) = self._recent[0]
        (end, lasts) = self._recent[-1]
        for first, last in ((first, last) for first in firsts for last in lasts if last.z > ALOFT):
            if self._slowest * (end - start) < dist(first, last) < FASTEST * (end - start):
                fixes = []
                for stamp, places in self._recent:
                    due = first + (stamp - start) / (end - start) * (last - first)
                    fixes += [Fix(stamp, place) for place in places if dist(place, due) < STRAIGHT][:1]
                if len(fixes) == len(self._recent):
                    return fixes
        return []


class Stereo:
    """Gives a fix at each frame of the slower camera, or of the first, once the other's frames have passed it."""

    def __init__(self, eyes: Sequence[Eye], colour: str, *, slow: bool = False) -> None:
        """A `slow` ball is carried, at any speed. It must not join the empty scene, which would shift its centre."""
        self._lead = int(eyes[1].rate < eyes[0].rate)
        self._spotters = [Spotter(eye, colour, renews=not slow) for eye in eyes]
        self._flight = Flight(eyes[self._lead].rate, 0.0 if slow else SLOWEST)
        self._origins = np.array([eyes[index].pose[:3, 3] for index in (self._lead, 1 - self._lead)])
        self._ours: deque[tuple[float, Spots]] = deque(maxlen=BACKLOG)
        self._theirs: deque[tuple[float, Spots]] = deque(maxlen=BACKLOG)
        self._stamps = [-np.inf, -np.inf]
        nothing = np.empty((0, 4))
        warm_up()
        _match(nothing, nothing, nothing, 0.0, 0.0, self._origins, nothing)

    def see(self, camera: int, stamp: float, image: Pixels, within: tuple[Vec, float] | None = None) -> list[Fix]:
        """Take in a BGR frame of camera 0 or 1, unless it is no later than its last. Returns the new fixes.

        With `within`, it takes only what is nearest to that place, and no more than so many metres from it.
        """
        if stamp <= self._stamps[camera]:
            return []
        spotter = self._spotters[camera]
        expected = self._flight.expected(stamp)
        self._stamps[camera] = stamp
        expected = within or expected
        spots = spotter.see(image, spotter.window(*expected) if expected else None)
        (self._ours if camera == self._lead else self._theirs).append((stamp, spots))
        fixes = []
        while self._ours and self._theirs and self._ours[0][0] < self._theirs[-1][0] + TOGETHER:
            stamp, spots = self._ours.popleft()
            places = self._places(stamp, spots)
            if within and places:
                gap, nearest = min((dist(place, within[0]), place) for place in places)
                places = [nearest] if gap < within[1] else []
            fixes += self._flight.follow(stamp, places)
        return fixes

    def _places(self, stamp: float, spots: Spots) -> list[Vec]:
        theirs = self._theirs
        while len(theirs) > 1 and theirs[1][0] < stamp + TOGETHER:
            theirs.popleft()
        start, before = theirs[0]
        end, after = theirs[0] if start > stamp - TOGETHER else theirs[1]
        if start > stamp + TOGETHER or end - start > APART:
            return []
        places = np.empty((MOST_MATCHES, 3))
        share = (stamp - start) / (end - start) if end > start else 0.0
        count = _match(spots, before, after, share, FASTEST * (end - start), self._origins, places)
        return [Vec(*place) for place in places[:count].tolist()]


RATE_TOLERANCE = 0.05  # the share by which a video's rate may differ from its camera's
# A flight is at least so many fixes and m, at over so many m/s one way along the table, with no gap of so many s.
FEWEST, SHORTEST, ALONG, GAP = 4, 0.3, 0.7, 1.0  # assumed


class Sample(NamedTuple):
    t: float  # s from the first video's first frame
    x: float  # m, in the table's frame
    y: float
    z: float
    flight: int  # counted from 1, or 0 between flights


class Video:
    """`start` is the time of its first frame. One in `slow_motion` was taken at its camera's rate, whatever it says."""

    def __init__(self, path: Path, eye: Eye, start: float, slow_motion: bool) -> None:
        path.open("rb").close()  # for the system's own words about a file that is not there
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet
        self.path = path
        self.eye = eye
        self.start = start
        self.end = start
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        self._slow_motion = slow_motion
        if not self._capture.grab():
            raise AsobiError(f"{path}: not a video that OpenCV can read")
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 1)
        (height, width, _) = self._capture.retrieve()[1].shape
        lens = eye.lens
        if (width, height) != (lens.width, lens.height):
            raise AsobiError(f"{path}: it is {width} x {height}, but the rig's camera is {lens.width} x {lens.height}")
        if not slow_motion and abs((rate := self._capture.get(cv2.CAP_PROP_FPS)) / eye.rate - 1) > RATE_TOLERANCE:
            raise AsobiError(
                f"{path}: it has {rate:.4g} frames a second, but the rig's camera has {eye.rate:g}; "
                "correct the rig's rate, or give --slow-motion if the rig is right"
            )

    def frames(self, camera: int) -> Iterator[tuple[float, int, Pixels]]:
        first = self._capture.get(cv2.CAP_PROP_POS_MSEC)
        count = 0
        more = True
        while more:
            played = (self._capture.get(cv2.CAP_PROP_POS_MSEC) - first) / 1000
            self.end = self.start + (count / self.eye.rate if self._slow_motion else played)
            yield self.end, camera, np.asarray(self._capture.retrieve()[1], np.uint8)
            count = count + 1
            more = self._capture.grab()


def track(videos: Sequence[Video], colour: str, update: Callable[[int], None]) -> list[Sample]:
    """`update` is told how many frames are done."""
    stereo = Stereo([video.eye for video in videos], colour)
    fixes = []
    for done, (stamp, camera, image) in enumerate(merge(*(video.frames(at) for at, video in enumerate(videos))), 1):
        fixes += stereo.see(camera, stamp, image)
        update(done)
    if max(video.start for video in videos) >= min(video.end for video in videos):
        spans = " and ".join(f"{video.start:g} to {video.end:.3g} s" for video in videos)
        raise AsobiError(f"the videos have no time in common: they run from {spans}")
    if len(fixes) < FEWEST or not any(flights := _flights(fixes)):  # a few rays may meet by chance
        raise AsobiError(
            f"no {colour} ball was seen in flight by both cameras; "
            "check the order of the videos, --offset, and the rig's ball colour and calibration"
        )
    return [Sample(stamp, *place, flight) for (stamp, place), flight in zip(fixes, flights, strict=True)]


def _flights(fixes: list[Fix]) -> list[int]:
    stamps, ys = np.transpose([(fix.stamp, fix.position.y) for fix in fixes])
    speeds = median_filter(np.gradient(ys, stamps), 5, mode="nearest")
    ways = np.sign(speeds) * (abs(speeds) > ALONG)
    spells = np.cumsum(np.diff(stamps, prepend=stamps[0]) > GAP)
    numbers: list[int] = []
    count = 0
    for (way, _), run in groupby(zip(ways, spells, strict=True)):
        length = len(list(run))
        flies = bool(way and length >= FEWEST and np.ptp(ys[len(numbers) : len(numbers) + length]) > SHORTEST)
        count += flies
        numbers += [count * flies] * length
    return numbers
