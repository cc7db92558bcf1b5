"""The commands that run policies: list, eval and play. Each imports its work late, so that --help is quick."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from asobi.cli.common import (
    POLICY_HELP,
    Backend,
    Env,
    Episodes,
    Json,
    RigOption,
    Seed,
    Settings,
    environment_options,
    print_json,
    progress,
)
from asobi.core.registry import all_entries

if TYPE_CHECKING:
    from asobi.evaluation.evaluate import Evaluation


def list_environments(as_json: Json = False) -> None:
    """List the environments and their policies."""
    if as_json:
        print_json(
            [
                {
                    "env": e.id,
                    "summary": e.summary,
                    "baseline": e.baseline,
                    "policies": e.policies,
                    "backends": list(e.worlds),
                }
                for e in all_entries()
            ]
        )
        return
    for entry in all_entries():
        policies = ", ".join(f"{name} (baseline)" if name == entry.baseline else name for name in entry.policies)
        print(f"{entry.name}\n  {entry.summary}\n  policies: {policies}\n  backends: {', '.join(entry.worlds)}")


def evaluate(
    env: Env,
    policy: Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)],
    backend: Backend = "fast",
    episodes: Episodes = 1000,
    seed: Seed = 0,
    rig: RigOption = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Score a policy: each metric with its 95 % interval."""
    from asobi.evaluation import evaluate as evaluation

    with progress("Episodes", episodes) as update:
        result = evaluation.evaluate_with(
            env, policy, environment_options(settings, rig), episodes, seed, backend, update
        )
    show_result(result, as_json)


def show_result(result: "Evaluation", as_json: bool) -> None:
    from asobi.evaluation import tables

    if as_json:
        print_json(result.summary())
    else:
        where = "emulated robot" if result.options.get("emulate") else result.backend
        if cap := result.options.get("speed_cap"):
            where += f" capped at {cap:g} m/s"
        if result.options.get("contact") is False:
            where += ", with no contact"
        print(f"{result.env}, {result.policy}, {where}: {len(result.episodes['seed'])} episodes, seed {result.seed}")
        print(_intake(result))
        table = tables.markdown_table([("metric", "mean (95 % interval)"), *tables.cells(result).items()])
        print(table if result.metrics else "The robot cannot measure any of this game's metrics.")


def _intake(result: "Evaluation") -> str:
    return "".join(
        f"{option}: {one.read:,} read, {one.left_out:,} left out as {one.reason}\n"
        for option, one in result.intake.items()
    )


def play(
    env: Env,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=f"{POLICY_HELP} Several play side by side.")],
    video: Annotated[Path | None, Option(help="Write an .mp4 or .webm file, and open no window.")] = None,
    backend: Backend = "fast",
    episodes: Episodes = 3,
    seed: Seed = 0,
    rig: RigOption = None,
    settings: Settings = None,
) -> None:
    """Watch the first episodes that eval scores."""
    from asobi.evaluation.video import Show, show_in_window, write_video

    show = Show(env, policies, environment_options(settings, rig), episodes=episodes, seed=seed, backend=backend)
    if video is None:
        show_in_window(f"asobi: {env}", iter(show), show.fps)
        return
    with progress("Episodes", episodes) as update:

        def frames() -> Iterator[Any]:
            for frame in show:
                update(show.episodes_done)
                yield frame

        write_video(video, frames(), show.fps)
    print(f"Wrote {video}")
