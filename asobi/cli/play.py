"""`asobi play`, which shows policies in a window or a video."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from asobi.cli.common import (
    POLICY_HELP,
    BackendOption,
    EnvArgument,
    EpisodesOption,
    RigOption,
    SeedOption,
    SetOption,
    environment_options,
    progress_bar,
)


def play(
    env: EnvArgument,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=f"{POLICY_HELP} Several play side by side.")],
    video: Annotated[Path | None, Option(help="Write an .mp4 or .webm file, and open no window.")] = None,
    backend: BackendOption = "fast",
    episodes: EpisodesOption = 3,
    seed: SeedOption = 0,
    rig: RigOption = None,
    settings: SetOption = None,
) -> None:
    """Watch the first episodes that eval scores."""
    from asobi.envs.task import Image
    from asobi.evaluation.video import SideBySide, show_in_window, write_video

    options = environment_options(settings, rig)
    frames = SideBySide(env, policies, options, episodes=episodes, seed=seed, backend=backend)
    if video is None:
        show_in_window(f"asobi: {env}", iter(frames), frames.fps)
        return
    with progress_bar("Episodes", episodes) as update:

        def frames_with_progress() -> Iterator[Image]:
            for frame in frames:
                update(frames.episodes_done)
                yield frame

        write_video(video, frames_with_progress(), frames.fps)
    print(f"Wrote {video}")
