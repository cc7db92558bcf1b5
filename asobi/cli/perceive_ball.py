"""The command that turns two videos into a ball's track. It imports its work late, so that --help is quick."""

from itertools import groupby
from math import isfinite
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import Json, print_json, progress
from asobi.core.errors import AsobiError
from asobi.core.files import check_new, reserved, write_whole


def ball(
    left: Annotated[Path, Argument(metavar="LEFT", help="A video from the rig's left camera.")],
    right: Annotated[Path, Argument(metavar="RIGHT", help="One from its right camera.")],
    rig: Annotated[Path, Option(metavar="FILE", help="A ping-pong rig, with the cameras and the ball's colour.")],
    offset: Annotated[float, Option(help="Seconds by which RIGHT began after LEFT.")] = 0.0,
    slow_motion: Annotated[
        bool, Option("--slow-motion", help="The frames were taken at the rig's rates, whatever the files say.")
    ] = False,
    flight: Annotated[int | None, Option(min=1, metavar="N", help="Keep only that flight, counted from 1.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the table to a new CSV file.")] = None,
    as_json: Json = False,
) -> None:
    """Turn two videos into a table-tennis ball's track: a table of t, x, y, z."""
    from asobi.perception.table_tennis.stereo import Sample, Video, track
    from asobi.rigs.file import read_rig
    from asobi.rigs.pingpong import PingPongRig

    if not isinstance(robot := read_rig(rig), PingPongRig):
        raise AsobiError(f"{rig} is for {robot.game}; start from what 'asobi rig new pingpong' prints")
    if not isfinite(offset):
        raise AsobiError(f"--offset must be a number of seconds, not {offset}")
    check_new(out)
    videos = [Video(left, robot.left.eye, 0.0, slow_motion), Video(right, robot.right.eye, offset, slow_motion)]
    with progress("Frames", sum(video.length for video in videos)) as update:
        samples = track(videos, robot.ball.colour, update)
    if flight and flight > (count := max(sample.flight for sample in samples)):
        raise AsobiError(f"there is no flight {flight}; the videos show {count}")
    samples = [sample for sample in samples if flight in (None, sample.flight)]
    table = "\n".join([",".join(Sample._fields), *("{:.5f},{:.4f},{:.4f},{:.4f},{}".format(*one) for one in samples)])
    if out:
        with reserved(out):
            write_whole(out, table + "\n")
    if as_json:
        print_json(dict(zip(Sample._fields, zip(*samples, strict=True), strict=True)))
    elif out:
        print("\n".join(f"{video.path}: {video.start:.3f} to {video.end:.3f} s" for video in videos))
        for number, run in groupby((sample for sample in samples if sample.flight), lambda sample: sample.flight):
            first, *_, last = run
            print(
                f"Flight {number}: {first.t:.3f} to {last.t:.3f} s, to the {'robot' if last.y < first.y else 'player'}"
            )
        print(f"\nWrote {len(samples):,} samples to {out}")
    else:
        print(table)
