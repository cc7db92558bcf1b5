"""Judging a freeze in a lidar recording, with any policy for `DarumasanJudge-v0`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, pi, remainder, tau
from typing import Any

import numpy as np

from asobi.analysis.people_report import Moment, follow_people
from asobi.core.errors import AsobiError
from asobi.core.layout import Buffer
from asobi.core.policy import act
from asobi.core.records import Floats
from asobi.envs.darumasan.judge_observations import describe_outline
from asobi.envs.darumasan.layouts import FREEZE
from asobi.envs.darumasan.state import FREEZE_SCANS, MAX_PLAYERS, PERIOD
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.tables import markdown_table
from asobi.perception.lidar.bags import Sweep as RecordedSweep
from asobi.perception.lidar.motion_detector import Sweep, Watch, free_slot, start_watch, watch_scan
from asobi.perception.lidar.scan import Scan
from asobi.policies.loading import load_policy

GROUPS = 6  # of players, each of which the policy sees as one freeze
RUN_UP = 2.0  # s before the freeze from which people are followed
LONGEST_GAP = 0.5  # s between scans
STILL = (0.02, 0.005)  # m and rad that the lidar may move


@dataclass(frozen=True)
class Verdict:
    id: int  # as the tracker numbers people
    x: float  # m, in the lidar's frame, when first seen
    y: float
    seen_from: float  # s into the freeze
    out_at: float | None  # s into the freeze
    centre_moved: float  # m at most, by the mean of their returns
    body_moved: float  # m at most, by the part of their outline that kept its shape, while any did


def freeze_moments(sweeps: Iterable[RecordedSweep], start: float) -> list[Moment]:
    """One for each step of a freeze that begins `start` seconds into a recording; fewer if that ends sooner."""
    if not start >= 0:
        raise AsobiError(f"--start is in seconds from the first scan, so it cannot be {start}")
    origin = None
    end = 0.0

    def wanted() -> Iterator[RecordedSweep]:
        nonlocal origin, end
        for sweep in sweeps:
            origin = sweep.stamp if origin is None else origin
            end = sweep.stamp - origin
            if end >= start - RUN_UP:
                yield sweep
            if end >= start + FREEZE_SCANS * PERIOD:
                return

    moments = list(follow_people(wanted()))
    if start > end + PERIOD / 2:
        raise AsobiError(
            f"--start is in seconds from the first scan, and must lie between 0 and {end:.1f}, not {start}"
        )
    times = np.array([moment.sweep.stamp - (origin or 0.0) for moment in moments])
    ticks = start + PERIOD * np.arange(FREEZE_SCANS + 1)
    offsets = abs(times - ticks[ticks <= end + PERIOD / 2, None])
    if (missing := offsets.min(axis=1) > LONGEST_GAP / 2).any():
        raise AsobiError(f"the recording has no scan at {ticks[missing.argmax()]:.1f} s; a freeze needs them all")
    chosen = [moments[index] for index in offsets.argmin(axis=1)]
    x, y, heading = np.transpose([moment.sweep.pose for moment in chosen])
    if np.hypot(x - x[0], y - y[0]).max() > STILL[0] or abs(heading - heading[0]).max() > STILL[1]:
        raise AsobiError("by its odometry the lidar moves during this freeze, and a judge must keep still")
    return chosen


def _all_round(scan: Scan, step: float) -> Floats:
    """The ranges anticlockwise from straight behind, so that only there can a person be cut in two."""
    ranges = np.full(ceil(tau / step), np.nan, np.float32)
    beams = np.rint(((scan.angles + pi) % tau - _offset(scan, step)) / step).astype(np.int64)
    ranges[beams % len(ranges)] = scan.ranges
    return ranges


def _offset(scan: Scan, step: float) -> float:
    return remainder(scan.first_angle + pi, step)


class RecordedJudge:
    def __init__(self, policy: str, strictness: float) -> None:
        env = make_batch_env("DarumasanJudge-v0", 1, "fast", {"strictness": strictness})
        self._policy = load_policy(policy, env)
        self._layout = env.batch.task.observation_layout
        self._strictness = strictness

    def judge(self, moments: list[Moment]) -> list[Verdict]:
        first = moments[0].sweep.scan
        slots = GROUPS * MAX_PLAYERS
        step = abs(first.step)
        sweep = Sweep.one(first_angle=_offset(first, step) - pi, step=step, girth=1.0)[0]
        rays = np.exp(1j * (_offset(first, step) - pi + step * np.arange(ceil(tau / step))))
        watches: Any = Watch.zeros(slots)
        ids = np.zeros(slots, np.int64)
        began = np.zeros(slots)
        out_at = np.full(slots, np.nan)
        state = None
        for scans, moment in enumerate(moments):
            time = scans * PERIOD
            for person in sorted(moment.people, key=lambda person: abs(person.local)):
                # Somebody who leaves a watch behind, on a wall that they stood by, gets another.
                new = person.seen and person.id not in ids[out_at >= 0]
                if new and (slot := free_slot(watches, person.local)) >= 0:
                    start_watch(watches[slot], person.local)
                    ids[slot] = person.id
                    began[slot] = time
            if watches["alive"].all():
                raise AsobiError(f"a freeze can have {slots - 1} people at most")
            watch_scan(watches, sweep, rays, _all_round(moment.sweep.scan, step))
            seen = Buffer.zeros(self._layout, GROUPS)
            last = scans == len(moments) - 1  # where a recording ends early, so does the freeze
            seen.records["freeze"] = (self._strictness, FREEZE if last else time, last)
            for slot in np.flatnonzero(watches["alive"]).tolist():
                outline = seen.records["players"][divmod(slot, MAX_PLAYERS)]
                describe_outline(outline, watches[slot], bool(out_at[slot] >= 0), step, time)
            actions, state = act(self._policy, seen.flat, state, np.full(GROUPS, scans == 0))
            out_at[(np.ravel(actions) > 0) & watches["alive"] & np.isnan(out_at)] = time
        verdicts: dict[int, Verdict] = {}
        for slot in np.flatnonzero(watches["alive"]).tolist():
            one = _verdict(int(ids[slot]), watches[slot], float(began[slot]), float(out_at[slot]))
            if one.id not in verdicts or (verdicts[one.id].out_at is None and one.out_at is not None):
                verdicts[one.id] = one
        return sorted(verdicts.values(), key=lambda verdict: verdict.id)


def _verdict(person: int, watch: Any, began: float, out_at: float) -> Verdict:
    x, y, centre, body = (
        round(float(metres), 3)
        for metres in (watch["origin"].real, watch["origin"].imag, watch["centre_peak"], abs(watch["quick_peak"]))
    )
    return Verdict(person, x, y, round(began, 1), None if np.isnan(out_at) else round(out_at, 1), centre, body)


def verdict_table(verdicts: list[Verdict]) -> str:
    rows = [["person", "x, y (m)", "seen from", "centre moved", "body moved", "verdict"]]
    for one in verdicts:
        moves = [f"{1000 * metres:.0f} mm" for metres in (one.centre_moved, one.body_moved)]
        verdict = "still" if one.out_at is None else f"out at {one.out_at:.1f} s"
        rows.append([str(one.id), f"{one.x:.2f}, {one.y:.2f}", f"{one.seen_from:.1f} s", *moves, verdict])
    return markdown_table(rows) if verdicts else "Nobody is in view."
