"""TODO"""

import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from asobi.analysis.freeze_report import RecordedJudge
from asobi.analysis.people_report import TrackedScan
from asobi.cli.main import main
from asobi.perception.lidar.bags import RecordedScan, open_bag

Scans = list[dict[int, complex]]  # each scan's people by id

CORRIDOR = "robair/2017-09-07-16-55-12.bag"
CORRIDOR_2 = "robair/2017-09-07-16-57-44.bag"
DEMO = "leg_tracker/demo_stationary_simple_environment.bag"
WALKING = range(92, 245)  # the scans of CORRIDOR from the first sight of the walker to the last
STANDER, STANDING = 2.43 - 0.96j, (range(50), range(1170, 1265))  # in DEMO
NEAR = 0.3  # m within which a person counts as found
WALK = 0.5  # m in a second, over which a person walks
HOP = 0.25  # m between two scans, over which a track has jumped to something else
SECOND = 10  # scans


def perceive(path: Path, topic: str) -> Scans:
    with redirect_stdout(io.StringIO()) as output:
        assert main(["perceive", "people", str(path), "--topic", topic, "--json"]) == 0
    lines = map(json.loads, output.getvalue().splitlines())
    return [{one["id"]: complex(one["x"], one["y"]) for one in line["people"]} for line in lines]


def foreground(path: Path, topic: str) -> list[int]:
    """The scans in which 8 returns lie 0.3 m before their beam's median. A background model serves only to score."""
    with open_bag(path, topic) as bag:
        ranges = np.nan_to_num([sweep.scan.ranges for sweep in bag], nan=99.0, posinf=99.0)
    runs = np.lib.stride_tricks.sliding_window_view(ranges < np.median(ranges, axis=0) - 0.3, 8, axis=1)
    return [int(index) for index in np.flatnonzero(np.any(runs.all(axis=2), axis=1))]


def passes(lidar: Path) -> list[range]:
    """The walker's two passes, which the longest stretch with nothing in the foreground parts."""
    scans = [index for index in foreground(lidar / CORRIDOR, "/scan2") if index in WALKING]
    gap = int(np.argmax(np.diff(scans)))
    return [range(scans[0], scans[gap] + 1), range(scans[gap + 1], scans[-1] + 1)]


def ids_in(scans: Scans, stretch: range) -> Counter[int]:
    return Counter(number for index in stretch for number in scans[index])


def stander(scans: Scans, stretch: range) -> list[tuple[int, complex]]:
    return [one for index in stretch for one in scans[index].items() if abs(one[1] - STANDER) < NEAR]


def marked_pairs(path: Path) -> list[tuple[int, complex]]:
    """The scans with exactly two marked legs, under 0.6 m apart, and the point half way between those."""
    pairs = []
    with AnyReader([path]) as reader:
        for index, (link, _, raw) in enumerate(reader.messages(reader.topics["/leg_cluster_positions"].connections)):
            message: Any = reader.deserialize(raw, link.msgtype)
            legs = [complex(pose.position.x, pose.position.y) for pose in message.poses]
            if len(legs) == 2 and abs(legs[0] - legs[1]) < 0.6:
                pairs.append((index, sum(legs) / 2))
    return pairs


def paired(path: Path, people: list[list[complex]]) -> list[bool]:
    """For each marked pair of legs, whether one person is found near it and no other within a stride."""
    distances = [abs(np.array(people[index], complex) - middle) for index, middle in marked_pairs(path)]
    return [np.sum(each < NEAR) == np.sum(each < 0.6) == 1 for each in distances]


def read(path: Path, topic: str) -> list[RecordedScan]:
    with open_bag(path, topic) as bag:
        return list(bag)


def walked(moments: list[TrackedScan], person: int, since: float) -> bool:
    """A track that only hops between two things, as it does along a wall at the end of the lidar's range, has not."""
    seen = [{one.id: one.local for one in at.people if one.seen} for at in moments[round(10 * since) :]]
    places = np.array([people.get(person, np.nan) for people in seen])
    stretches = (places[first : first + SECOND + 1] for first in range(len(places) - SECOND))
    return any(abs(one[-1] - one[0]) > WALK and (abs(np.diff(one)) < HOP).all() for one in stretches)


def walkers_out(judge: RecordedJudge, freezes: list[list[TrackedScan]]) -> Iterator[bool]:
    for moments in freezes:
        yield from (one.out_at is not None for one in judge.judge(moments) if walked(moments, one.id, one.seen_from))
