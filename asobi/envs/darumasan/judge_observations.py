"""The robot's side of a freeze: whom it watches, what it observes of them, and whom it has called."""

from math import inf
from typing import Annotated, Any

from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Floats, Record, Rows
from asobi.envs.darumasan.layouts import FAR, FREEZE, SIGHT, JudgeObservation, Outline
from asobi.envs.darumasan.state import FREEZE_SCANS, LINE, MAX_PEOPLE, MAX_PLAYERS, OUT, PERIOD, Sensed, Show, Sight
from asobi.perception.lidar.motion_detector import Sweep, Watch, free_slot, start_watch, watch_scan
from asobi.physics.geometry import bearing, clamp, norm


class Bench(Record):
    """What the robot knows as a judge."""

    strictness: float  # m
    sweep: Sweep
    called: Annotated[Rows[int], MAX_PLAYERS]  # 1 or 0; numba has no arrays of flags within a record
    watches: Annotated[Rows[Watch], MAX_PLAYERS]


@kernel
def clear_bench(bench: Bench) -> None:
    for slot in range(MAX_PLAYERS):
        bench.watches[slot].alive = False
        bench.called[slot] = 0


@kernel
def watch_players(bench: Bench, sensed: Sensed, sight: Sight, rays: NDArray[Any], ranges: Floats) -> None:
    """Newcomers get the free slots, the nearest first."""
    beyond = 0.0
    for _ in range(MAX_PEOPLE):
        nearest = 0.0j
        least = inf
        for index in range(MAX_PEOPLE):
            detection = sensed.detections[index]
            if detection.valid and detection.position.real > LINE and beyond < norm(detection.position) < least:
                nearest = detection.position
                least = norm(detection.position)
        if least == inf:
            break
        beyond = least
        slot = free_slot(bench.watches, nearest - sight.mount)
        if slot >= 0:
            start_watch(bench.watches[slot], nearest - sight.mount)
    watch_scan(bench.watches, bench.sweep, rays, ranges)


@kernel
def _shift(metres: float) -> float:
    return clamp(metres, -FAR, FAR)


@kernel
def describe_outline(outline: Outline, watch: Watch, called: bool, step: float, time: float) -> None:
    """`outline` is all zero to begin with. `step` is the angle between beams."""
    first = watch.first
    last = watch.last
    profile = watch.profile
    distance = norm(watch.origin)
    outline.watched = 1.0
    outline.called = 1.0 if called else 0.0
    outline.distance = min(distance, SIGHT)
    outline.since = clamp(time - watch.scans * PERIOD, 0.0, FREEZE)
    outline.centre_x = _shift(watch.centre_shift.real)
    outline.centre_y = _shift(watch.centre_shift.imag)
    outline.centre_peak = _shift(watch.centre_peak)
    outline.right = _shift((last.right - first.right) * distance)
    outline.left = _shift((last.left - first.left) * distance)
    outline.width = min(first.count * step * distance, 2.0 * FAR)
    outline.growth = _shift(step * (last.count * norm(watch.position) - first.count * distance))
    outline.torso_x = _shift(watch.quick.real)
    outline.torso_y = _shift(watch.quick.imag)
    outline.torso_peak = _shift(norm(watch.quick_peak))
    outline.torso_peak_y = _shift(abs(watch.quick_peak.imag))
    outline.slow_peak = _shift(norm(watch.slow_peak))
    outline.raw_peak = _shift(watch.raw_peak)
    outline.top_speed = _shift(watch.top_speed / PERIOD)
    outline.agreement = profile.agreeing / max(profile.agreeing + profile.disagreeing, 1)
    outline.hidden = profile.hidden / profile.count
    outline.peak_agreement = watch.peak_agreement
    outline.peak_hidden = watch.peak_hidden
    outline.lost = min(watch.unfit * PERIOD, FREEZE)


@kernel
def describe_freeze(observation: JudgeObservation, bench: Bench, scans: int) -> None:
    """`observation` is all zero to begin with. `scans` have followed the first."""
    freeze = observation.freeze
    freeze.strictness = bench.strictness
    freeze.time = min(scans * PERIOD, FREEZE)
    freeze.last_call = 1.0 if scans >= FREEZE_SCANS else 0.0
    for slot in range(MAX_PLAYERS):
        if bench.watches[slot].alive:
            outline = observation.players[slot]
            watch = bench.watches[slot]
            describe_outline(outline, watch, bench.called[slot] > 0, bench.sweep.step, scans * PERIOD)


@kernel
def call_out(bench: Bench, action: Floats, show: Show) -> int:
    """Returns how many are newly called."""
    calls = 0
    for slot in range(MAX_PLAYERS):
        if action[slot] > 0.0 and bench.watches[slot].alive and not bench.called[slot]:
            bench.called[slot] = 1
            show.pointing = True
            show.says = OUT
            show.bearing = bearing(bench.watches[slot].position)
            calls += 1
    return calls
