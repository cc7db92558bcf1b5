"""Print the shell commands that make every `tuned` and `learned` again, in a folder. `make policies` runs them.

    python -m asobi.train.shipped.commands FOLDER

Each command resumes its earlier work, so the whole can be run again after an interruption.
"""

import shlex
import sys
from collections.abc import Iterator

from asobi.core.registry import Entry, all_entries, find_entry


def commands(entry: Entry, folder: str) -> Iterator[str]:
    """The commands for one environment. Those of its parts, if it has any, must have run."""
    if entry.parts:
        learned = f"{folder}/{entry.name}-learned.safetensors"
        parts = "+".join(f"{folder}/{find_entry(part).name}-learned.safetensors" for part in entry.parts.values())
        yield f"test -e {learned} || asobi export {parts} {learned} --env {entry.name}"
    stem = f"{folder}/{entry.name}"
    # A controller's parameters serve every version, so only the version that has the file searches for them.
    has_own_tuned = entry.name in str(entry.policy_files().get("tuned", entry.name))
    if has_own_tuned:
        yield from _searches(entry, stem, "", "")
    yield from _training(entry, stem, "")
    for name, options in entry.variants.items():
        settings = "".join(f" --set {option}={value}" for option, value in options.items())
        if has_own_tuned:
            yield from _searches(entry, f"{stem}-{name}", settings, f" --init {stem}-tuned.safetensors")
        yield from _training(entry, f"{stem}-{name}", settings)


def _training(entry: Entry, stem: str, settings: str) -> Iterator[str]:
    if entry.recipe and not entry.parts:
        yield f"asobi train {entry.name}{settings} --out {stem} --resume"
        yield f"cp {stem}/policy.safetensors {stem}-learned.safetensors"


def _searches(entry: Entry, stem: str, settings: str, init: str) -> Iterator[str]:
    """Each search starts from the result of the last, and the first from `init`."""
    for number, flags in enumerate(entry.tuning, 1):
        label = "tuned" if number == len(entry.tuning) else f"search-{number}"
        result = f"{stem}-{label}.safetensors"
        yield f"test -e {result} || asobi tune {entry.name} {flags}{settings}{init} --out {result} --resume"
        init = f" --init {result}"


if __name__ == "__main__":
    for environment in sorted(all_entries(), key=lambda entry: bool(entry.parts)):
        print(*commands(environment, shlex.quote(sys.argv[1])), sep="\n")
