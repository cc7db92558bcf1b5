"""Code runs, and a file is read, only when the user names it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mcap.writer import Writer

from asobi.rigs.goalie import OP3_URDF
from asobi.rigs.keyframes import DEFAULT_KEYFRAMES
from tests.support import ROOT
from tests.support.helpers import TINY, python, write_tracks

SAMPLES = ROOT / "tests/frozen/files"
MARKER = "open(f'{__name__}.ran', 'w').close()\n"
PLAYERS = MARKER + (ROOT / "examples/own_players.py").read_text("utf-8")


@pytest.fixture(autouse=True)
def forget_modules():
    yield
    for name in ("marker", "my_rules", "my_late", "my_driver"):
        sys.modules.pop(name, None)


def modules_that_ran():
    return sorted(path.stem for path in Path().glob("*.ran"))


def write_recording(env, options, files=None, version=1):
    """One with a header and no steps."""
    with Path("run.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        writer.add_metadata("asobi", {"header": json.dumps({"format": version, "env": env, "options": options})})
        for name, contents in (files or {}).items():
            writer.add_attachment(0, 0, name, "", contents)
        writer.finish()


def edit_checkpoint(folder, change):
    contents = torch.load(path := Path(folder, "checkpoint.pt"))
    change(contents["run"])
    torch.save(contents, path)


@pytest.mark.parametrize("start", [["-m", "asobi"], ["-P", "-c", "from asobi.cli.main import main; exit(main())"]])
def test_a_command_imports_from_the_current_folder_only_what_the_user_named(tmp_path, monkeypatch, start):
    monkeypatch.chdir(tmp_path)
    for name in ("coverage", "gymnasium", "numba", "typer", "sitecustomize", "my_sibling", "my_game"):
        Path(f"{name}.py").write_text(MARKER)
    Path("my_policy.py").write_text(
        f"{MARKER}import my_sibling, asobi\nmake = lambda env: asobi.load_policy('tuned', env)"
    )
    words = ["eval", "Tag-v0", "my_policy:make", "--episodes", "1"]
    done = subprocess.run([sys.executable, *start, *words], env=os.environ | {"ASOBI_GAMES": "my_game"})
    assert (done.returncode, modules_that_ran()) == (0, ["my_game", "my_policy", "my_sibling"])


def test_a_named_module_can_import_its_siblings_later_and_a_library_that_it_calls_cannot(cli):
    Path("my_late.py").write_text(MARKER)
    Path("marker.py").write_text(MARKER)
    Path("my_rules.py").write_text(
        "import pkgutil, pytest\nfrom tests.support import helpers\n"
        "def make(env):\n"
        "    import my_late\n"
        "    pytest.raises(ImportError, pkgutil.resolve_name, 'marker')\n"
        "    return helpers.make_still(env)\n"
    )
    assert cli("eval", "Tag-v0", "my_rules:make", "--episodes", 1)[0] == 0
    assert modules_that_ran() == ["my_late"]


@pytest.mark.parametrize("command", ["replay", "collect --out datasets"])
@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("PingPongRally-v0", {"players": "marker:Plodders"}, "no robot records"),
        ("Tag-v0", {"tracks": "people.csv"}, "no copy of its tracks"),
        ("Tag-v0", {"rig": "tag.toml"}, "its rig is not a table"),
        ("Goalie-v0", {"rig": {"body": {"keyframes": str(DEFAULT_KEYFRAMES)}}}, "no copy of its keyframes"),
        ("Goalie-v0", {"rig": {"body": {"urdf": str(OP3_URDF)}}}, "no copy of its urdf"),
        ("Tag-v0", [], "damaged header: options"),
        (["Tag-v0"], {}, "damaged header: env"),
    ],
)
def test_a_recording_that_names_code_or_a_path_is_refused(cli, command, env, options, cause):
    Path("marker.py").write_text(PLAYERS)
    write_tracks(Path("people.csv"), [(0, 1, 0, 0), (4, 1, 4, 0)])
    shutil.copy(SAMPLES / "tag.toml", ".")
    write_recording(env, options)
    status, _, error = cli(*command.split(), "run.mcap")
    assert (status, error.count("\n"), modules_that_ran()) == (2, 1, [])
    assert error.startswith("asobi: run.mcap: ") and cause in error


def test_a_recordings_attachments_reach_no_file_outside_it(cli, tmp_path):
    for name in (str(tmp_path / "written"), "inputs/../../written"):
        write_recording("Tag-v0", {}, {name: b"text"}, version=2)
        assert "is not the name of an input file" in cli("replay", "run.mcap")[2]
    assert not Path("written").exists()
    for mesh in (tmp_path / "secret.stl", "../secret.stl", "package://robot/secret.stl"):
        shape = f'<collision><geometry><mesh filename="{mesh}"/></geometry></collision>'
        urdf = f'<robot><link name="a">{shape}</link></robot>'
        files = {"inputs/urdf/a.urdf": urdf.encode()}
        write_recording("Goalie-v0", {"rig": {"body": {"urdf": "a.urdf"}}}, files, version=2)
        assert "no copy of its urdf" in cli("replay", "run.mcap")[2]


def test_a_recordings_driver_is_not_imported(cli):
    Path("my_driver.py").write_text(MARKER)
    write_recording("Tag-v0", {"rig": {"base": {"driver": "my_driver:Base"}}})
    assert (cli("replay", "run.mcap")[0], modules_that_ran()) == (0, [])


def test_a_checkpoints_code_runs_only_if_the_user_names_it_again(cli):
    resume = "train", "PingPongRally-v0", "--out", "run", "--resume", "--steps", 1024
    assert cli("train", "PingPongRally-v0", *TINY, "--out", "run")[0] == 0
    Path("marker.py").write_text(PLAYERS)
    for players, cause in ((b"marker:Plodders", "not an asobi checkpoint"), ("marker:Plodders", "--set players=")):
        edit_checkpoint("run", lambda run, players=players: run["options"].update(players=players))
        for more in ([], ["--set", "players=flow"]):
            status, _, error = cli(*resume, *more)
            assert (status, cause in error, modules_that_ran()) == (2, True, [])
    edit_checkpoint("run", lambda run: run.update(init="my_rules:make"))
    Path("my_rules.py").write_text(MARKER)
    assert (cli(*resume, "--set", "players=marker:Plodders")[0], modules_that_ran()) == (0, ["marker"])


def test_a_checkpoint_leads_to_no_file_outside_its_folder(cli, tmp_path):
    resume = "train", "Tag-v0", "--out", "run", "--resume"
    tracks = write_tracks(tmp_path / "people.csv", [(0, 1, 0, 0), (4, 1, 4, 0)])
    assert cli("train", "Tag-v0", *TINY, "--out", "run")[0] == 0
    Path("run/inputs/tracks").mkdir(parents=True)
    Path("run/inputs/tracks/link.csv").symlink_to(tracks)
    for name in (str(tracks), "people.csv", "../../../people.csv", "link.csv"):
        edit_checkpoint("run", lambda run, name=name: run["options"].update(tracks=name))
        assert "name that file yourself, with --set tracks=FILE" in cli(*resume)[2]
    assert cli(*resume, "--set", "tracks=people.csv")[0] == 0
    edit_checkpoint("run", lambda run: run["options"].update(rig=str(SAMPLES / "tag.toml")))
    assert "its rig is not a table" in cli(*resume)[2]


OUTSIDE_GAME = """
from pathlib import Path
import pytest
from asobi import AsobiError
from asobi.core.options import Keywords
from asobi.core.privacy import shareable_options
from asobi.core.registry import register
from asobi.envs.input_files import input_files, restored_options
from asobi.envs.rally.options import RallyOptions

class Camera(Keywords):
    lens: Path | None = None

class Options(RallyOptions):
    camera: Camera = Camera()
    unmarked: str = ""

class Task:
    def __init__(self, size, options):
        self.options = Options.check(options)

register("Mine-v0", summary="", task=Task, worlds={"fast": Task}, controllers={"none": Task}, max_episode_steps=1)
lens = Path("lens.txt").absolute()
lens.write_text("wide")
for stored in ({"players": "marker:A"}, {"faces": "marker"}, {"returner": "marker:A"}, {"unmarked": "marker:A"}):
    with pytest.raises(AsobiError, match="names the code"):
        restored_options("Mine-v0", stored, Path("run"), {})
for stored in ({"returner": str(lens)}, {"camera": {"lens": str(lens)}}):
    with pytest.raises(AsobiError, match="holds no copy"):
        restored_options("Mine-v0", stored, Path("run"), {})
assert input_files("Mine-v0", {"camera": {"lens": str(lens)}}) == {"inputs/lens/lens.txt": b"wide"}
assert shareable_options({"camera": {"lens": str(lens)}}) == {"camera": {"lens": "lens.txt"}}
"""


def test_the_stored_options_of_an_outside_game_name_no_code_and_no_path_either(tmp_path):
    python(OUTSIDE_GAME, cwd=tmp_path)
