"""Checks that asobi works when it is installed outside the checkout, from a wheel and from a git URL.

    python -m benchmarks.install python3.11 python3.12

Each Python gets a new virtual environment in a scratch folder. The wheel is installed with no extras, and everything
but training and tuning must work. Then its `[train]` extra is added, and then asobi is installed again from the URL.
Both hold the last commit, and no uncommitted change. The script needs a package index, and 7 GB of disk with a CUDA
build of torch.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from asobi.games import ENTRIES

ROOT = Path(__file__).resolve().parents[1]
RIG = 'format = 1\ngame = "tag"\n'
WITHOUT_TRAIN = [
    "list",
    *(f"eval {entry.name} {policy} --episodes 2" for entry in ENTRIES for policy in ("tuned", "learned")),
    "eval TagArena-v0 learned --episodes 1 --backend bullet",
    "bench TagArena-v0 --episodes 4",
    "play TagArena-v0 learned --episodes 1 --video clip.mp4",
    "export learned learned.safetensors --env TagArena-v0",
    "rig new goalie",
    "rig check tag.toml --emulate",
    "deploy tag.toml learned --emulate",
]
NEEDING_TRAIN = ["train TagArena-v0 --steps 4096", "tune TagArena-v0 --trials 2 --episodes 8 --out tuned.safetensors"]
TRAINED = "runs/TagArena-v0/policy.safetensors"
WITH_TRAIN = [*NEEDING_TRAIN, f"eval TagArena-v0 {TRAINED} --episodes 8", f"deploy tag.toml {TRAINED} --emulate"]


def run(folder: Path, *words: object, check: bool = True) -> subprocess.CompletedProcess[str]:
    """Run a command without PYTHONPATH, which could lead back to the checkout."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, words)), cwd=folder, env=variables, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{shlex.join(map(str, words))} failed:\n{done.stdout}{done.stderr}")
    return done


def count_failures(title: str, programs: Path, working: list[str], refused: list[str]) -> int:
    """Run the commands, and count the failures. A `refused` command must fail and say what to install."""
    count = 0
    folder = Path(tempfile.mkdtemp(dir=programs.parents[1]))
    (folder / "tag.toml").write_text(RIG)
    for line in [*working, *refused]:
        done = run(folder, programs / "asobi", *line.split(), check=False)
        right = (done.returncode == 2 and "[train]" in done.stderr) if line in refused else done.returncode == 0
        verdict = f"FAILED, with status {done.returncode}\n{done.stderr}" if not right else "ok"
        expectation = " is refused" if line in refused else ""
        print(f"{title}: asobi {line}{expectation}: {verdict}", flush=True)
        count += not right
    return count


def try_python(python: str, scratch: Path) -> int:
    run(scratch, python, "-m", "venv", "venv")
    programs = scratch / "venv/bin"
    version = run(scratch, programs / "python", "--version").stdout.strip()
    install = programs / "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt"
    url = f"git+{ROOT.as_uri()}@{run(ROOT, 'git', 'rev-parse', 'HEAD').stdout.strip()}"
    run(scratch, programs / "pip", "wheel", "--no-deps", url)
    (wheel,) = scratch.glob("asobi-*.whl")

    run(scratch, *install, wheel)
    count = count_failures(f"{version}, wheel", programs, WITHOUT_TRAIN, NEEDING_TRAIN)
    run(scratch, *install, f"{wheel}[train]")
    count += count_failures(f"{version}, wheel with [train]", programs, WITH_TRAIN, [])
    run(scratch, programs / "pip", "uninstall", "--yes", "asobi")
    run(scratch, *install, url)  # [train] is still there
    return count + count_failures(f"{version}, git URL with [train]", programs, WITH_TRAIN, [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    count = 0
    for python in parser.parse_args().pythons:
        with tempfile.TemporaryDirectory(prefix="asobi-install-") as scratch:
            count += try_python(python, Path(scratch))
    print(f"{count} failed")
    return bool(count)


if __name__ == "__main__":
    sys.exit(main())
