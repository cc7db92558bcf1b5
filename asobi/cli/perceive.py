"""The commands that run perception on a recording. Each imports its work late, so that --help is quick."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from asobi.cli.common import Json, print_json, progress
from asobi.cli.perceive_ball import ball
from asobi.cli.perceive_vitals import vitals
from asobi.cli.skill import swings

app = Typer(help="Run perception on a recording.", rich_markup_mode=None)
app.command()(ball)
app.command()(vitals)
app.command()(swings)

Bag = Annotated[Path, Argument(metavar="FILE", help="A ROS bag: .bag, .db3, .mcap, or a ROS 2 bag's folder.")]
Topic = Annotated[str | None, Option(help="The LaserScan topic, if there are several.")]


@app.command()
def people(
    file: Bag,
    topic: Topic = None,
    as_json: Json = False,
    video: Annotated[Path | None, Option(help="Also draw them, in an .mp4 or .webm file.")] = None,
) -> None:
    """Find and follow the people in 2D lidar scans."""
    from asobi.analysis.people_report import Moment, Summary, follow_people
    from asobi.perception.lidar.bags import open_bag

    summary = Summary()
    with open_bag(file, topic) as bag, progress("Scans", len(bag)) as update:

        def moments() -> Iterator[Moment]:
            for done, moment in enumerate(follow_people(bag), 1):
                summary.add(moment)
                update(done)
                if as_json:
                    print_json(moment.as_json())
                yield moment

        if video is None:
            deque(moments(), maxlen=0)
        else:
            from asobi.analysis.people_report import write_people_video

            write_people_video(video, moments())
    if not as_json:
        print(f"{file}, {bag.topic}: {bag.motion}\n{summary}" + (f"\n\nWrote {video}" if video else ""))


@app.command()
def flight(
    file: Annotated[Path, Argument(metavar="FILE", help="A table of t, x, y and z: one flight, in the table's frame.")],
    at: Annotated[
        list[float] | None,
        Option(metavar="T", help="A time on the file's clock, as often as needed. Without any, the next 0.5 s."),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw it, in a .png or .jpg file.")] = None,
    as_json: Json = False,
) -> None:
    """Forecast a table-tennis ball's flight, and say where and when it bounces."""
    from asobi.analysis.flight_report import forecast, in_words, write_plot
    from asobi.perception.table_tennis.flight_fit import read_flight

    told = forecast(followed := read_flight(file), at)
    if plot:
        write_plot(plot, followed, told)
    if as_json:
        print_json(told)
    else:
        print(f"{file}: {in_words(told)}" + (f"\n\nWrote {plot}" if plot else ""))


@app.command()
def freeze(
    file: Bag,
    start: Annotated[float, Option(help="Seconds from the first scan to the start of the freeze.")] = 0.0,
    policy: Annotated[str, Option(help="threshold, tuned, learned, or any policy for DarumasanJudge-v0.")] = "learned",
    strictness: Annotated[float, Option(help="Metres that a body may move.")] = 0.08,
    topic: Topic = None,
    as_json: Json = False,
) -> None:
    """Say who moved during 5 s of scans from a lidar that stood still."""
    from asobi.analysis.freeze_report import RecordedJudge, freeze_moments, verdict_table
    from asobi.envs.darumasan.layouts import FREEZE
    from asobi.envs.darumasan.state import PERIOD
    from asobi.perception.lidar.bags import open_bag

    judge = RecordedJudge(policy, strictness)
    with open_bag(file, topic) as bag:
        moments = freeze_moments(bag, start)
    verdicts = judge.judge(moments)
    seconds = round((len(moments) - 1) * PERIOD, 1)
    if as_json:
        people = [asdict(one) | {"out": one.out_at is not None} for one in verdicts]
        print_json({"start": start, "seconds": seconds, "policy": policy, "strictness": strictness, "people": people})
    else:
        print(f"{file}, {bag.topic}: {seconds} s from {start:g} s, by {policy} at {1000 * strictness:g} mm\n")
        print(verdict_table(verdicts) + "\n\nThe recording ends before the freeze does." * (seconds < FREEZE))
