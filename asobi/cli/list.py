"""`asobi list`, which shows the registered environments."""

from asobi.cli.common import JsonFlag, print_json
from asobi.core.registry import Entry, newest_entries


def list_environments(as_json: JsonFlag = False) -> None:
    """List the newest version of each environment, and its policies."""
    if as_json:
        print_json([_entry_as_json(entry) for entry in newest_entries()])
        return
    for entry in newest_entries():
        policies = [f"{name} (baseline)" if name == entry.baseline else name for name in entry.policies]
        print(entry.name)
        print(f"  {entry.summary}")
        print(f"  policies: {', '.join(policies)}")
        print(f"  backends: {', '.join(entry.worlds)}")
        if older := entry.versions[1:]:
            print(f"  older versions: {', '.join(version.name for version in older)}")


def _entry_as_json(entry: Entry) -> dict[str, object]:
    return {
        "env": entry.id,
        "summary": entry.summary,
        "baseline": entry.baseline,
        "policies": entry.policies,
        "backends": list(entry.worlds),
        "older_versions": [version.id for version in entry.versions[1:]],
    }
