"""Measures how long asobi takes to start: the import, --help, and the first step of each environment.

    python -m benchmarks.startup [ENV...]

Each is timed in a new process, in CPU time, which other programs disturb less than wall time. The cold start has an
empty compile cache. The other times are the best of a few runs. The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from asobi.core.registry import find_entry
from asobi.games import ENTRIES

IMPORT_TARGET = 0.05  # s
HELP_TARGET = 0.5  # s
COLD_TARGET = 15.0  # s
WARM_TARGET = 2.0  # s
RUNS = 3
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # idle threads spin, which counts as CPU time


def seconds(code: str, before: str = "", **variables: str) -> float:
    """Return the time that `code` takes after `before`. With no `before`, the interpreter's start counts too."""
    start = "time.process_time()" if before else "0"
    program = f"import time\n{before}\nstart = {start}\n{code}\nprint(time.process_time() - start)"
    environment = os.environ | ONE_THREAD | variables
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()[-1])


def best(code: str, before: str = "", **variables: str) -> float:
    return min(seconds(code, before, **variables) for _ in range(RUNS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", metavar="ENV")
    entries = [find_entry(name) for name in parser.parse_args().envs] or ENTRIES
    missed = []

    def report(what: str, taken: float, target: float) -> None:
        missed.append(taken > target)
        print(f"{what:32}{taken:7.3f} s  {'MISSES' if missed[-1] else 'within'} {target:g} s", flush=True)

    report("import asobi, after gymnasium", best("import asobi", "import gymnasium"), IMPORT_TARGET)
    report("asobi --help", best("from asobi.cli.main import main; main(['--help'])"), HELP_TARGET)
    for entry in entries:
        code = f"env = gym.make({entry.id!r}); env.reset(seed=0); env.step(env.action_space.sample())"
        imports = "import gymnasium as gym, asobi"
        with tempfile.TemporaryDirectory() as cache:
            report(f"{entry.name}, cold", seconds(code, imports, NUMBA_CACHE_DIR=cache), COLD_TARGET)
            report(f"{entry.name}, compiled", best(code, imports, NUMBA_CACHE_DIR=cache), WARM_TARGET)
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
