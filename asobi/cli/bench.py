"""`asobi bench`, which compares policies."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from asobi.cli.common import (
    RUNS_FOLDER,
    BackendOption,
    JobsOption,
    JsonFlag,
    RayOption,
    RigOption,
    SeedOption,
    SetOption,
    environment_options,
    parse_pairs,
    print_json,
    progress_bar,
)
from asobi.core.errors import AsobiError
from asobi.core.privacy import shareable_names, shareable_setting
from asobi.core.registry import Entry, all_entries, find_entry

if TYPE_CHECKING:
    from asobi.evaluation.benchmark.plan import Sweep

POLICY_HELP = (
    "Add a policy: a policy file, a folder of runs, or module:function. "
    "Policies with the same NAME are the training seeds of one algorithm."
)


def bench(
    envs: Annotated[
        list[str] | None, Argument(metavar="[ENV]...", help="The default is all, or with --rig all of its game.")
    ] = None,
    policies: Annotated[list[str] | None, Option("--policy", metavar="[NAME=]POLICY", help=POLICY_HELP)] = None,
    backend: BackendOption = "fast",
    quick: Annotated[bool, Option("--quick", help="Play a twentieth of the episodes.")] = False,
    hard: Annotated[bool, Option("--hard", help="Play the hard track.")] = False,
    sweep: Annotated[str | None, Option(metavar="KEY=A,B,...", help="Also play each value of an option.")] = None,
    papers: Annotated[bool, Option("--papers", help="Also compare the papers' figures with ours.")] = False,
    episodes: Annotated[int | None, Option(min=1, help="The default is the protocol's.")] = None,
    seed: SeedOption = 0,
    rig: RigOption = None,
    settings: SetOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The default is a new runs/bench.")] = None,
    clips: Annotated[
        bool, Option("--clips/--no-clips", help="Whether the report shows an episode of each environment.")
    ] = True,
    jobs: JobsOption = None,
    ray: RayOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare policies on the same episodes, and write tables, each episode's result and a report."""
    from asobi.evaluation.benchmark.plan import BenchmarkRequest, plan_benchmark
    from asobi.evaluation.benchmark.report import markdown_report
    from asobi.evaluation.benchmark.run import REPORT_FILE, locked_output_folder, run_benchmark
    from asobi.evaluation.parallel.workers import open_workers

    request = BenchmarkRequest(
        entries=_select_entries(envs, policies or [], rig, hard),
        sweep=_parse_sweep(sweep) if sweep else None,
        options=environment_options(settings, rig),
        policies=policies or (),
        backend=backend,
        episodes=episodes,
        seed=seed,
        quick=quick,
        hard=hard,
    )
    if backend == "robot":
        jobs = 1  # there is only one robot
    with locked_output_folder(out, RUNS_FOLDER / "bench") as folder:
        benchmarks = plan_benchmark(request)
        for benchmark in benchmarks:
            for message in benchmark.left_out:
                print(message, file=sys.stderr)
        with open_workers(jobs, ray) as workers, progress_bar("Benchmark, %", 100) as update:

            def show_progress(done: int, total: int) -> None:
                update(100 * done // total)

            results = run_benchmark(
                request, benchmarks, folder, workers, show_progress, with_papers=papers, with_clips=clips
            )
    if as_json:
        print_json(asdict(results))
    else:
        print(markdown_report(results))
    print(f"Wrote {folder / REPORT_FILE}, with the tables and every episode beside it", file=sys.stderr)


def _select_entries(envs: list[str] | None, policies: list[str], rig: Path | None, hard: bool) -> list[Entry]:
    """Return each environment that is named, once.

    If none is named, return all that suit --rig and --hard: the newest versions, and any that the user's files are for.
    """
    from asobi.evaluation.benchmark.policies import parse_policy_groups, stored_env_id
    from asobi.rigs.file import read_rig

    if envs:
        entries_by_id = {entry.id: entry for entry in map(find_entry, envs)}
        return list(entries_by_id.values())
    made_for = {stored_env_id(run) for group in parse_policy_groups(policies) for run in group.runs}
    entries = [entry for entry in all_entries() if entry.is_newest or entry.id in made_for]
    if rig:
        game = read_rig(rig).game
        entries = [entry for entry in entries if entry.game.name == game]
    if hard:
        entries = [entry for entry in entries if entry.benchmark.hard]
    return entries


def _parse_sweep(text: str) -> "Sweep":
    """Parse `KEY=A,B,...`. A value that is an absolute path gets a shorter label, since a report may be shared."""
    from asobi.evaluation.benchmark.plan import Sweep

    option, _, value_list = (part.strip() for part in text.partition("="))
    values = [value.strip() for value in value_list.split(",")]
    if len(set(values)) < 2 or not all(values):
        raise AsobiError(f"--sweep takes an option and two or more values, such as latency=0,0.05,0.1, not {text!r}")
    changes = {value: parse_pairs([f"{option}={value}"]) for value in values}
    shareable = {value: shareable_setting(option, value) for value in values}
    if None in shareable.values():
        raise AsobiError(f"{option} is a device's address, which a report does not show, so it cannot be swept")
    short_labels = shareable_names(value for value in values if shareable[value] != value)
    return Sweep(option, {short_labels.get(value, value): changes[value] for value in values})
