"""The command that compares policies. It imports its work late, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from asobi.cli.common import (
    RUNS,
    Backend,
    Jobs,
    Json,
    Ray,
    RigOption,
    Seed,
    Settings,
    environment_options,
    parse_pairs,
    print_json,
    progress,
)
from asobi.core.errors import AsobiError
from asobi.core.privacy import shareable_names, shareable_setting
from asobi.core.registry import Entry, all_entries, find_entry

POLICY_HELP = "One more: a policy file, a folder of runs, or module:function. Entries with one NAME are its seeds."


def bench(
    envs: Annotated[list[str] | None, Argument(metavar="[ENV]...", help="Without any, all that suit the rig.")] = None,
    policies: Annotated[list[str] | None, Option("--policy", metavar="[NAME=]POLICY", help=POLICY_HELP)] = None,
    backend: Backend = "fast",
    quick: Annotated[bool, Option("--quick", help="Play a twentieth of the episodes.")] = False,
    hard: Annotated[bool, Option("--hard", help="Play the protocol's hard settings.")] = False,
    sweep: Annotated[str | None, Option(metavar="KEY=A,B,...", help="Also play each value of an option.")] = None,
    papers: Annotated[bool, Option("--papers", help="Also set the papers' figures beside ours.")] = False,
    episodes: Annotated[int | None, Option(min=1, help="The default is the protocol's.")] = None,
    seed: Seed = 0,
    rig: RigOption = None,
    settings: Settings = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The default is a new runs/bench.")] = None,
    clips: Annotated[bool, Option("--clips/--no-clips", help="Whether the report shows an episode of each.")] = True,
    jobs: Jobs = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Compare policies on the same episodes, and write tables, each episode's result and a report."""
    from asobi.evaluation.benchmark import report, run, schedule
    from asobi.evaluation.parallel.workers import open_workers

    entries = _entries(envs, rig, hard)
    swept = schedule.Sweep(*_sweep(sweep)) if sweep else None
    options = environment_options(settings, rig)
    request = schedule.Request(entries, policies or (), backend, episodes, seed, options, quick, hard, swept)
    with run.free_folder(out, RUNS / "bench") as place:
        contests = schedule.plan(request)
        for reason in (reason for contest in contests for reason in contest.left_out):
            print(reason, file=sys.stderr)
        with open_workers(1 if backend == "robot" else jobs, ray) as workers, progress("Benchmark, %", 100) as update:
            tell = lambda done, total: update(100 * done // total)  # noqa: E731
            found = run.carry_out(request, contests, place, workers, tell, with_papers=papers, with_clips=clips)
    if as_json:
        print_json(found)
    else:
        print(report.markdown(found))
    print(f"Wrote {place / run.REPORT}, with the tables and every episode beside it", file=sys.stderr)


def _entries(envs: list[str] | None, rig: Path | None, hard: bool) -> list[Entry]:
    from asobi.rigs.file import read_rig

    if envs:
        return list({entry.id: entry for entry in map(find_entry, envs)}.values())
    game = read_rig(rig).game if rig else None
    return [entry for entry in all_entries() if game in (None, entry.game.name) and (entry.benchmark.hard or not hard)]


def _sweep(text: str) -> tuple[str, dict[str, dict[str, Any]]]:
    option, _, listed = (part.strip() for part in text.partition("="))
    values = [value.strip() for value in listed.split(",")]
    if len(set(values)) < 2 or not all(values):
        raise AsobiError(f"--sweep takes an option and two or more values, such as latency=0,0.05,0.1, not {text!r}")
    changes = {value: parse_pairs([f"{option}={value}"]) for value in values}
    shown = {value: shareable_setting(option, value) for value in values}
    if None in shown.values():
        raise AsobiError(f"{option} is a device's address, which a report does not show, so it cannot be swept")
    titles = shareable_names(value for value in values if shown[value] != value)
    return option, {titles.get(value, value): changes[value] for value in values}
