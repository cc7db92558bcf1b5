"""The command that reads a face in a video. It imports its work late, so that --help is quick."""

from collections import deque
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import Json, print_json, progress
from asobi.core.errors import unknown
from asobi.core.files import check_new


def vitals(
    file: Annotated[Path, Argument(metavar="VIDEO", help="A colour video of one face, from the front.")],
    every: Annotated[float, Option(help="Seconds for each row of the table.")] = 2.0,
    band: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="The pulse's range in hertz, if not 0.7 to 3.")
    ] = None,
    faces: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Makes your own reader of faces, in place of the cascades.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the signs, in a new .png or .jpg file.")
    ] = None,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="Also store a marked copy, face and all, in a new .mp4 or .webm file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Read the pulse, smile, seriousness and blinks of a face in a video."""
    from asobi.analysis.flight_report import PICTURES
    from asobi.analysis.vitals_report import in_words, marked, report, write_plot
    from asobi.evaluation.video import write_video
    from asobi.perception.faces.pulse import BAND
    from asobi.perception.faces.vitals import FaceVideo

    if plot and plot.suffix.lower() not in PICTURES:
        raise unknown("picture format", plot.suffix, PICTURES)
    for out in (plot, video):
        check_new(out)
    recording = FaceVideo(file, every, faces, band or BAND)
    with progress("Frames", recording.length) as update:
        frames = recording.play(update)
        if video:
            write_video(video, (marked(*frame, recording.stretches) for frame in frames), recording.rate)
        else:
            deque(frames, maxlen=0)
    told = report(recording.stretches)
    if plot:
        write_plot(plot, told)
    if as_json:
        print_json(told)
    else:
        print(in_words(file, told) + "".join(f"\n\nWrote {out}" for out in (plot, video) if out))
