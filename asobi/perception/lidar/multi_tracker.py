"""Following any number of people from scan to scan, each under an id."""

from cmath import isfinite, phase, rect
from dataclasses import dataclass, field
from math import inf, tau
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from asobi.core.errors import AsobiError
from asobi.core.records import Rows
from asobi.perception.lidar.people import Sees, find_bodies
from asobi.perception.lidar.scan import Scan
from asobi.perception.lidar.segmentation import Body, find_outlines
from asobi.perception.lidar.tracking import (
    COAST,
    GATE,
    GATE_GROWTH,
    MEMORY,
    Track,
    correct_track,
    predicted_position,
    start_track,
)
from asobi.physics.geometry import Point

LidarPose = tuple[float, float, float]
"""x and y in metres and the heading in radians, of the lidar in a fixed frame."""

# All assumed.
PROOF = 0.15  # s for which someone must be seen, net of the time unseen, to get an id ...
SIGHTINGS = 3  # ... and in how many scans at least
WALKING = 0.5  # m/s, above which a doubtful body that stands clear is proof too, since boards do not walk
WIDEST_GATE = 1.2  # m; a person unseen for long must not claim a newcomer far away
DOUBT_GATE = 0.35  # m within which a doubtful body keeps a person followed
STALENESS = 0.5  # m per second unseen, added to a distance so that whoever was just seen has the first claim
GRACE = 0.15  # s for which a person is still reported who ought to be in plain view, and is not
BODY = 0.2  # m beyond a person's centre; a beam that ends before that has not shown them to be absent


@dataclass(frozen=True)
class Person:
    """Points are x + iy: `position` (m) and `velocity` (m/s) in the fixed frame, and `local` (m) in the lidar's."""

    id: int  # counts up from 1, and is never used again
    position: Point
    velocity: Point
    local: Point
    seen: bool  # whether this scan showed them; if not, the position is a prediction


@dataclass
class _Followed:
    sure_at: float  # s
    clear_at: float  # s; when last sure, or at least apart from any wall
    seen_at: float  # s
    id: int = 0  # until confirmed
    proof: float = 0.0  # s
    sightings: int = 1
    track: Any = field(default_factory=lambda: Track.zeros(1)[0])


class PeopleTracker:
    """Give it the scans of one lidar in order. `sees` is as for `find_people`."""

    def __init__(self, sees: Sees = "either") -> None:
        self._sees = sees
        self._time = -inf
        self._last_id = 0
        self._followed: list[_Followed] = []

    def update(self, scan: Scan, pose: LidarPose = (0.0, 0.0, 0.0)) -> list[Person]:
        """The people at the time of the scan, by rising id. With no `pose`, the lidar's frame is the fixed one."""
        time = float(scan.time)
        origin = complex(pose[0], pose[1])
        facing = rect(1.0, pose[2])
        if not (isfinite(time + origin + facing) and time >= self._time):
            raise AsobiError(f"a scan needs a finite pose and a time after {self._time} s, not {pose} at {time} s")
        interval = min(time - self._time, PROOF)
        self._time = time
        bodies = find_bodies(*find_outlines(scan), self._sees)
        bodies["centre"] = origin + facing * bodies["centre"]
        sure = bodies[bodies["sure"]]
        doubtful = bodies[~bodies["sure"]]

        known = [one for one in self._followed if one.id and time - one.clear_at <= MEMORY]
        new = [one for one in self._followed if not one.id and one.proof > -GRACE and time - one.seen_at < COAST]
        sure = self._match(known, sure, WIDEST_GATE)
        sure = self._match(new, sure, GATE)
        self._match([one for one in known + new if 0 < time - one.seen_at < COAST], doubtful, DOUBT_GATE)
        for one in new:
            walks = one.clear_at == time and abs(one.track["velocity"]) > WALKING
            one.proof += interval * (1.0 if one.sure_at == time or walks else -0.5 if one.seen_at == time else -1.0)
            if one.proof >= PROOF and one.sightings >= SIGHTINGS:
                one.id = self._last_id = self._last_id + 1
        for centre in sure["centre"]:
            new.append(_Followed(time, time, time))
            start_track(new[-1].track, centre, time)
        self._followed = known + new

        people = []
        for one in self._followed:
            position = predicted_position(one.track, time)
            unseen = time - one.seen_at
            local = (position - origin) / facing
            if one.id and (unseen < GRACE or (unseen < COAST and _is_hidden(scan, local))):
                people.append(Person(one.id, position, complex(one.track["velocity"]), local, unseen == 0))
        return sorted(people, key=lambda person: person.id)

    def _match(self, followed: list[_Followed], bodies: Rows[Body], widest: float) -> Rows[Body]:
        """Correct the tracks with the bodies that suit them best overall, and return the rest."""
        if not followed or not len(bodies):
            return bodies
        centres = bodies["centre"]
        expected = np.array([[predicted_position(one.track, self._time)] for one in followed])
        unseen = np.array([[self._time - one.seen_at] for one in followed])
        distances = abs(centres - expected)
        allowed = distances < np.minimum(GATE + GATE_GROWTH * unseen, widest)
        costs = np.where(allowed, distances + STALENESS * unseen, WIDEST_GATE + STALENESS * MEMORY)
        left = np.ones(len(centres), bool)
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if allowed[row, column]:
                one = followed[row]
                left[column] = False
                correct_track(one.track, centres[column], self._time)
                one.seen_at = self._time
                if bodies["sure"][column] or bodies["clear"][column]:
                    one.clear_at = self._time
                if bodies["sure"][column]:
                    one.sure_at = self._time
                    one.sightings = one.sightings + 1
        rest: Rows[Body] = bodies[left]
        return rest


def _is_hidden(scan: Scan, local: Point) -> bool:
    """Whether the beam towards a place ends on something before it has passed a person there."""
    if scan.step == 0:
        return False
    beam = round((phase(local) - scan.first_angle) * np.sign(scan.step) % tau / abs(scan.step))
    return bool((scan.ranges[max(beam - 1, 0) : beam + 2] < abs(local) + BODY).any())
