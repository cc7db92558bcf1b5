"""TODO"""

import gc
import os
from pathlib import Path


def resident() -> float:
    """MB."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
