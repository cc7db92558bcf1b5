"""How long asobi takes to start: the import, --help, and the first step of each environment, cold and compiled.

    python -m benchmarks.startup [ENV...]

Each is timed in a new process, in seconds of CPU, which other programs disturb less than they do the clock. The cold
start has an empty cache of kernels. The others are the best of a few runs. A miss makes the exit status 1.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from asobi.core.registry import find_entry
from asobi.games import ENTRIES

IMPORT, HELP, COLD, WARM = 0.05, 0.5, 15.0, 2.0  # s, the targets
RUNS = 3
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # idle threads spin, which counts as CPU time


def seconds(code: str, before: str = "", **variables: str) -> float:
    """The time that `code` takes after `before`; without that, from the start of the interpreter."""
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

    report("import asobi, after gymnasium", best("import asobi", "import gymnasium"), IMPORT)
    report("asobi --help", best("from asobi.cli.main import main; main(['--help'])"), HELP)
    for entry in entries:
        code = f"env = gym.make({entry.id!r}); env.reset(seed=0); env.step(env.action_space.sample())"
        imports = "import gymnasium as gym, asobi"
        with tempfile.TemporaryDirectory() as cache:
            report(f"{entry.name}, cold", seconds(code, imports, NUMBA_CACHE_DIR=cache), COLD)
            report(f"{entry.name}, compiled", best(code, imports, NUMBA_CACHE_DIR=cache), WARM)
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
