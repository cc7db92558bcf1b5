"""The commands that run perception on a recording. Each imports its work late, so that --help is quick."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from asobi.cli.common import Json, print_json, progress

app = Typer(help="Run perception on a recording.", rich_markup_mode=None)


@app.command()
def people(
    file: Annotated[Path, Argument(metavar="FILE", help="A ROS bag: .bag, .db3, .mcap, or a ROS 2 bag's folder.")],
    topic: Annotated[str | None, Option(help="The LaserScan topic, if there are several.")] = None,
    as_json: Json = False,
    video: Annotated[Path | None, Option(help="Also draw them, in an .mp4 or .webm file.")] = None,
) -> None:
    """Find and follow the people in 2D lidar scans."""
    from asobi.perception.bags import open_bag
    from asobi.perception.recorded import Moment, Summary, follow_people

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
            from asobi.train.scan_video import write_people_video

            write_people_video(video, moments())
    if not as_json:
        print(f"{file}, {bag.topic}: {bag.motion}\n{summary}" + (f"\n\nWrote {video}" if video else ""))
