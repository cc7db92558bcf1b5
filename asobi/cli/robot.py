"""The commands for robots: rig, deploy and replay. Each imports its work late, so that --help is quick."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from asobi.cli.common import POLICY_HELP, Episodes, Json, Seed, Settings, environment_options, print_json
from asobi.core.errors import AsobiError

RigFile = Annotated[Path, Argument(metavar="RIG", help="A file that began as the output of 'asobi rig new'.")]
Emulate = Annotated[bool, Option("--emulate", help="Use emulated devices, and none of the rig's ports.")]
EmulateAs = Annotated[Path | None, Option(metavar="RIG", help="Emulate the robot of this other rig.")]
PARTS_HELP = (
    "Tag: touch. Darumasan: arm. Goalie: offsets or camera. Ping-pong: left, right, player, table, clock or racket."
)

rig_app = Typer(help="Describe a robot in a rig file, and check, commission and calibrate it.", rich_markup_mode=None)


@rig_app.command()
def new(game: Annotated[str, Argument(metavar="GAME", help="tag, darumasan, goalie or pingpong.")]) -> None:
    """Print a commented rig file for the paper's robot, with the changes that make it safer."""
    from asobi.rigs.file import rig_text, rig_type

    print(rig_text(rig_type(game).template()), end="")


@rig_app.command()
def check(
    rig: RigFile,
    emulate: Emulate = False,
    emulate_as: EmulateAs = None,
    as_json: Json = False,
) -> None:
    """Find each device and test it. Nothing moves."""
    from asobi.hardware.commissioning.workbench import true_rig, workshop
    from asobi.rigs.file import read_rig

    settings = read_rig(rig)
    emulated = true_rig(settings, emulate_as) if emulate_as else settings if emulate else None
    findings = workshop(settings.game).check(settings, emulated)
    if emulated is settings:
        print("The devices were emulated from this rig, so its ports and ids are untested", file=sys.stderr)
    if as_json:
        print_json({"devices": [finding._asdict() for finding in findings]})
    else:
        print(*(_row(finding, width=9) for finding in findings), sep="\n")
    _raise_failures(findings)


def _row(finding: tuple[str, bool, str], width: int) -> str:
    name, ok, detail = finding
    return f"{name:{width}} {'ok' if ok else 'FAILED':7} {detail}"


def _raise_failures(findings: Iterable[tuple[str, bool, str]]) -> None:
    if failures := [f"{name}: {detail}" for name, ok, detail in findings if not ok]:
        raise AsobiError("; ".join(failures))


@rig_app.command()
def commission(
    rig: RigFile,
    closed_field: Annotated[
        bool | None,
        Option("--closed-field/--open-field", help="Declare whether only the rig's players can get into the field."),
    ] = None,
    again: Annotated[bool, Option("--again", help="Repeat the checks that have passed, as after a repair.")] = False,
    emulate: Emulate = False,
    emulate_as: EmulateAs = None,
    as_json: Json = False,
) -> None:
    """Lead the operator through the checks that a robot must pass before it plays, and store the results in the rig.

    The results of --emulate-as count only for deploy --emulate-as, and --emulate stores none.
    """
    from asobi.hardware.commissioning import checks as commissioning
    from asobi.hardware.commissioning.workbench import true_rig, workshop
    from asobi.rigs.file import read_rig

    settings = read_rig(rig)
    emulated = true_rig(settings, emulate_as) if emulate_as else settings if emulate else None
    stores = emulated is not settings
    results = commissioning.Results(settings, emulated, rig if stores else None)
    robot = workshop(settings.game)
    open_station = partial(robot.open_station, settings, emulated)
    findings = []
    for finding in commissioning.commission(robot.PLAN, results, open_station, closed_field=closed_field, again=again):
        findings.append(finding)
        print(_row(finding, width=20))
    if as_json:
        checks = [{"check": name, "ok": ok, "detail": detail} for name, ok, detail in findings]
        print_json({"checks": checks, "written": stores})
    _raise_failures(findings)
    print(
        f"The results are in {rig}" if stores else f"{rig} is unchanged, since the robot was emulated", file=sys.stderr
    )


@rig_app.command()
def calibrate(
    rig: RigFile,
    part: Annotated[str, Argument(metavar="PART", help=PARTS_HELP)],
    emulate: Emulate = False,
    as_json: Json = False,
) -> None:
    """Measure a setting on the robot, which may move, and write it into the rig file. --emulate only prints it."""
    from asobi.hardware.commissioning.workbench import workshop
    from asobi.rigs.file import read_rig, update_rig

    settings = read_rig(rig)
    measured, changes = workshop(settings.game).calibrate(settings, part, emulate)
    if as_json:
        print_json({"measured": measured, "settings": changes, "written": not emulate})
    else:
        print(*_lines(measured | changes), sep="\n")
    if not emulate:
        update_rig(rig, changes)
    print(f"{rig} is unchanged, since the robot was emulated" if emulate else f"Wrote {rig}", file=sys.stderr)


@rig_app.command()
def board(file: Annotated[Path, Argument(metavar="FILE", help="A new .png file.")]) -> None:
    """Draw the ChArUco board for ping-pong's cameras, to be printed on A1 paper."""
    from asobi.perception.camera.boards import write_charuco

    write_charuco(file)
    print(f"Wrote {file}. Print it 770 mm wide, trim it to the pattern, and mount it on something flat.")


def _lines(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        yield from _lines(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [f"{prefix}{name} = {value}"]


def deploy(
    rig: RigFile,
    policy: Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)],
    env: Annotated[str | None, Option(help="The default is the policy's own, or else the game's first.")] = None,
    emulate: Emulate = False,
    emulate_as: Annotated[
        Path | None, Option(metavar="RIG", help="Emulate the robot of this other rig, and treat it as a real one.")
    ] = None,
    speed: Annotated[float | None, Option(metavar="M/S", help="A speed cap, under which any policy runs.")] = None,
    realtime: Annotated[bool, Option("--realtime", help="Pace the emulated devices by the clock.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Decide, with the motors off. A goalie lifts an arm.")] = False,
    episodes: Episodes = 1,
    seed: Seed = 0,
    record: Annotated[Path | None, Option(metavar="FILE", help="Write an MCAP file, for Foxglove and replay.")] = None,
    frames: Annotated[bool, Option("--frames", help="Record a goalie's frames too, in a file for you alone.")] = False,
    shots: Annotated[Path | None, Option(metavar="FILE", help="A new CSV file for a goalie's dry run.")] = None,
    drill: Annotated[Path | None, Option(metavar="FILE", help="A new CSV file for the limit-speed drill.")] = None,
    questionnaire: Annotated[Path | None, Option(metavar="FILE", help="One for answers after each rally.")] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Play on a robot, under the safety supervisor."""
    from asobi.cli.watch import show_result
    from asobi.evaluation.deploy import Deployment, choose_entry
    from asobi.rigs.file import read_rig

    if (drill or questionnaire) and episodes > 1:
        raise AsobiError("a drill or a questionnaire is one player's, so it has one episode")
    tell = partial(print, file=sys.stderr)
    logs = {"shots": shots, "drill": drill, "questionnaire": questionnaire}
    entry = choose_entry(read_rig(rig), policy, env or ("PingPongRally-v0" if drill or questionnaire else None))
    deployment = Deployment(entry, policy, environment_options(settings, rig), episodes, seed)
    options: dict[str, Any] = {"emulate": emulate, "realtime": realtime, "dry_run": dry_run, "record": record}
    options |= {"emulate_as": emulate_as, "speed_cap": speed}
    options |= {name: path for name, path in logs.items() if path}
    if frames:
        options["frames"] = True
    if realtime or dry_run or not (emulate or emulate_as):
        options["tell"] = tell
    try:
        deployment.run(options, tell)
    finally:
        if result := deployment.result():
            show_result(result, as_json)


def replay(
    recording: Annotated[Path, Argument(metavar="RECORDING", help="A file from 'asobi deploy --record'.")],
    policy: Annotated[str | None, Argument(metavar="[POLICY]", help=POLICY_HELP)] = None,
    rig: Annotated[
        Path | None, Option(metavar="FILE", help="Gives the URDF and keyframes to an old recording that lacks them.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each step.")] = False,
) -> None:
    """Run a recording through perception, and compare a policy's commands with those that were recorded."""
    from asobi.evaluation.replay import Replay
    from asobi.policies.loading import load_policy

    with closing(Replay(recording, rig)) as recorded:
        player = load_policy(policy, recorded.env) if policy else None
        if as_json:
            for step in recorded.steps(player):
                print_json(step)
        else:
            print(recorded.table(player))
    if not recorded.recording.whole:
        print(f"{recording} was cut short; every step that it holds was read", file=sys.stderr)
