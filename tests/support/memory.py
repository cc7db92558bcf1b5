"""Measures the memory of this process, on Linux."""

import gc
import os
from pathlib import Path


def resident_megabytes() -> float:
    """Collect garbage, and return the resident set size in MB."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
