"""The work of `asobi perceive freeze`: judging who moved in a lidar recording, by a policy for `DarumasanJudge`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, pi, remainder, tau

import numpy as np

from asobi.analysis.people_report import TrackedScan, track_people
from asobi.core.errors import AsobiError
from asobi.core.layout import Buffer
from asobi.core.policy import act
from asobi.core.records import Flags, Floats
from asobi.envs.darumasan.layouts import FREEZE_TIME
from asobi.envs.darumasan.observations import observe_player
from asobi.envs.darumasan.state import FREEZE_SCANS, MAX_PLAYERS, PERIOD
from asobi.envs.pacing import pacing_of
from asobi.evaluation.evaluate import make_batch_env
from asobi.evaluation.tables import markdown_table
from asobi.perception.lidar import bags
from asobi.perception.lidar.motion_detector import (
    MotionDetectorSettings,
    MotionTrack,
    find_free_slot,
    start_motion_track,
    update_motion_tracks,
)
from asobi.perception.lidar.multi_tracker import Person
from asobi.perception.lidar.scan import Scan
from asobi.policies.loading import load_policy, version_for

_GROUPS = 6  # of players; the policy sees each group as one environment of a batch
_SLOTS = _GROUPS * MAX_PLAYERS
_LEAD_IN = 2.0  # s before the freeze, from which people are tracked
_MAX_SCAN_GAP = 0.5  # s
_MAX_LIDAR_SHIFT = 0.02  # m
_MAX_LIDAR_TURN = 0.005  # rad


@dataclass(frozen=True)
class Verdict:
    """The result for one person. The fields are those that `--json` prints."""

    id: int  # as the tracker numbers people
    x: float  # m, in the lidar's frame, when they were first seen
    y: float  # m
    seen_from: float  # s into the freeze
    out_at: float | None  # s into the freeze, or None if they kept still
    centre_moved: float  # m, the largest shift of the centroid of their returns
    body_moved: float  # m, the largest shift of the part of their profile that kept its shape, while any part did


def select_freeze_scans(recording: Iterable[bags.RecordedScan], start: float) -> list[TrackedScan]:
    """Return the scan that is nearest to each step of a freeze, which begins `start` seconds into a recording.

    There are fewer scans than steps if the recording ends before the freeze does.
    """
    if not start >= 0:
        raise AsobiError(f"--start is in seconds from the first scan, so it cannot be {start}")
    first_stamp = None
    end = 0.0  # s into the recording, of the last scan that was read

    def around_the_freeze() -> Iterator[bags.RecordedScan]:
        nonlocal first_stamp, end
        for recorded in recording:
            if first_stamp is None:
                first_stamp = recorded.stamp
            end = recorded.stamp - first_stamp
            if end >= start - _LEAD_IN:
                yield recorded
            if end >= start + FREEZE_SCANS * PERIOD:
                return

    scans = list(track_people(around_the_freeze()))
    if start > end + PERIOD / 2:
        raise AsobiError(
            f"--start is in seconds from the first scan, and must lie between 0 and {end:.1f}, not {start}"
        )
    scan_times = np.array([tracked.recorded.stamp - (first_stamp or 0.0) for tracked in scans])
    step_times = start + PERIOD * np.arange(FREEZE_SCANS + 1)
    step_times = step_times[step_times <= end + PERIOD / 2]
    time_errors = abs(scan_times - step_times[:, None])
    missing = time_errors.min(axis=1) > _MAX_SCAN_GAP / 2
    if missing.any():
        raise AsobiError(f"the recording has no scan at {step_times[missing.argmax()]:.1f} s; a freeze needs them all")
    chosen = [scans[index] for index in time_errors.argmin(axis=1)]
    _check_lidar_is_still(chosen)
    return chosen


def _check_lidar_is_still(scans: list[TrackedScan]) -> None:
    x, y, heading = np.transpose([tracked.recorded.pose for tracked in scans])
    if np.hypot(x - x[0], y - y[0]).max() > _MAX_LIDAR_SHIFT or abs(heading - heading[0]).max() > _MAX_LIDAR_TURN:
        raise AsobiError("by its odometry the lidar moves during this freeze, and a judge must keep still")


def _beam_offset(scan: Scan, step: float) -> float:
    """The angle from straight behind the lidar to the nearest beam, if the beams went all the way round."""
    return remainder(scan.first_angle + pi, step)


def _full_circle_ranges(scan: Scan, step: float) -> Floats:
    """Return the ranges anticlockwise from straight behind, so that a person can be cut in two only there."""
    ranges = np.full(ceil(tau / step), np.nan, np.float32)
    beams = np.rint(((scan.angles + pi) % tau - _beam_offset(scan, step)) / step).astype(np.int64)
    ranges[beams % len(ranges)] = scan.ranges
    return ranges


class _Freeze:
    """The motion tracks of one recorded freeze, and who has been called out. Each array is indexed by slot."""

    def __init__(self, first_scan: Scan) -> None:
        self.step = abs(first_scan.step)
        first_angle = _beam_offset(first_scan, self.step) - pi
        self._settings = MotionDetectorSettings.one(first_angle=first_angle, step=self.step, girth=1.0)
        self._rays = np.exp(1j * (first_angle + self.step * np.arange(ceil(tau / self.step)))).astype(np.complex64)
        self.tracks = MotionTrack.zeros(_SLOTS)
        self._person_ids = np.zeros(_SLOTS, np.int64)
        self._seen_from = np.zeros(_SLOTS)  # s
        self._out_at = np.full(_SLOTS, np.nan)  # s

    def live_slots(self) -> list[int]:
        return [int(slot) for slot in np.flatnonzero(self.tracks["alive"])]

    def is_out(self, slot: int) -> bool:
        return bool(self._out_at[slot] >= 0)

    def update(self, tracked: TrackedScan, time: float) -> None:
        """Start tracks for the newcomers, the nearest first, and update all tracks with the scan."""
        for person in sorted(tracked.people, key=lambda person: abs(person.local)):
            self._start_track_if_new(person, time)
        if self.tracks["alive"].all():
            raise AsobiError(f"a freeze can have {_SLOTS - 1} people at most")
        ranges = _full_circle_ranges(tracked.recorded.scan, self.step)
        update_motion_tracks(self.tracks, self._settings[0], self._rays, ranges)

    def _start_track_if_new(self, person: Person, time: float) -> None:
        # A track can stay behind on a wall that its person stood by. That person then gets a second track.
        if not person.seen or person.id in self._person_ids[self._out_at >= 0]:
            return
        slot = find_free_slot(self.tracks, person.local)
        if slot >= 0:
            start_motion_track(self.tracks[slot], person.local)
            self._person_ids[slot] = person.id
            self._seen_from[slot] = time

    def mark_out(self, called: Flags, time: float) -> None:
        self._out_at[called & self.tracks["alive"] & np.isnan(self._out_at)] = time

    def verdicts(self) -> list[Verdict]:
        """Return a verdict for each person, in order of id. Somebody with several tracks is out if any of them is."""
        by_person: dict[int, Verdict] = {}
        for slot in self.live_slots():
            verdict = self._verdict(slot)
            earlier = by_person.get(verdict.id)
            if earlier is None or (earlier.out_at is None and verdict.out_at is not None):
                by_person[verdict.id] = verdict
        return sorted(by_person.values(), key=lambda verdict: verdict.id)

    def _verdict(self, slot: int) -> Verdict:
        origin = complex(self.tracks["origin"][slot])
        return Verdict(
            id=int(self._person_ids[slot]),
            x=round(origin.real, 3),
            y=round(origin.imag, 3),
            seen_from=round(float(self._seen_from[slot]), 1),
            out_at=round(float(self._out_at[slot]), 1) if self.is_out(slot) else None,
            centre_moved=round(float(self.tracks["centre_peak"][slot]), 3),
            body_moved=round(float(abs(self.tracks["quick_peak"][slot])), 3),
        )


class RecordedJudge:
    """Runs a judge's `policy`, given by name or by path, on recorded scans. `strictness` is in metres."""

    def __init__(self, policy: str, strictness: float) -> None:
        env = make_batch_env(version_for(policy, "DarumasanJudge-v0"), 1, "fast", {"strictness": strictness})
        self._policy = load_policy(policy, env)
        self._layout = env.batch.task.observation_layout
        self._strictness = strictness
        self._asked_once = pacing_of(env.batch.task).skip_idle

    def judge(self, scans: list[TrackedScan]) -> list[Verdict]:
        """Judge the scans from `select_freeze_scans`, and return a verdict for each person."""
        freeze = _Freeze(scans[0].recorded.scan)
        policy_state = None
        for index, tracked in enumerate(scans):
            time = index * PERIOD
            freeze.update(tracked, time)
            is_last = index == len(scans) - 1  # if the recording ends early, so does the freeze
            if self._asked_once and not is_last:
                continue
            observations = self._observe(freeze, time, is_last)
            episode_start = np.full(_GROUPS, index == 0 or self._asked_once)
            actions, policy_state = act(self._policy, observations.flat, policy_state, episode_start)
            freeze.mark_out(np.ravel(actions) > 0, time)
        return freeze.verdicts()

    def _observe(self, freeze: _Freeze, time: float, is_last: bool) -> Buffer:
        observations = Buffer.zeros(self._layout, _GROUPS)
        observations.records["freeze"] = (self._strictness, FREEZE_TIME if is_last else time, is_last)
        for slot in freeze.live_slots():
            player = observations.records["players"][divmod(slot, MAX_PLAYERS)]
            observe_player(player, freeze.tracks[slot], freeze.is_out(slot), freeze.step, time)
        return observations


def verdict_table(verdicts: list[Verdict]) -> str:
    """Format the verdicts as a Markdown table."""
    if not verdicts:
        return "Nobody is in view."
    rows = [["person", "x, y (m)", "seen from", "centre moved", "body moved", "verdict"]]
    for verdict in verdicts:
        position = f"{verdict.x:.2f}, {verdict.y:.2f}"
        shifts = [f"{1000 * metres:.0f} mm" for metres in (verdict.centre_moved, verdict.body_moved)]
        outcome = "still" if verdict.out_at is None else f"out at {verdict.out_at:.1f} s"
        rows.append([str(verdict.id), position, f"{verdict.seen_from:.1f} s", *shifts, outcome])
    return markdown_table(rows)
