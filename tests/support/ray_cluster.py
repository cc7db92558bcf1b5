"""A real Ray cluster on loopback, which connects to no other host."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory

import pytest

HOST = "127.0.0.1"
TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, so every cluster has the same
# Every Python process of the cluster notes the hosts that it reaches for, and is refused all but this one.
LOOPBACK_ONLY = f"""
import os, sys

def fence(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open(os.path.join(os.path.dirname(__file__), "hosts"), "a") as log:
        print(host, file=log)
    if host != "{HOST}":
        raise PermissionError(host)

sys.addaudithook(fence)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def processes_with(mark):
    """Return the ids of the processes that have `mark`, a NAME=VALUE, in their environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (folder / "environ").read_bytes().split(b"\0"):
                found.append(int(folder.name))
    return found


def kill_all_with(mark):
    while processes := processes_with(mark):
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


class Cluster:
    """Each node has one core, and works in a folder that is not the tests'. Its tasks find its name in `NODE`."""

    def __init__(self, folder):
        # Even with usage reporting off, a head asks the clouds' metadata services where it is, unless it finds this.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        (folder / "sitecustomize.py").write_text(LOOPBACK_ONLY)
        environment = os.environ | {
            "HOME": str(folder),
            "RAY_TMPDIR": str(folder),
            "TMPDIR": str(folder),  # where a killed task leaves its scratch folder
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # the compiled kernels
            "PYTHONPATH": os.pathsep.join(path for path in [str(folder), *sys.path] if Path(path).is_absolute()),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or the head reports that reporting is off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, without asking for a route to 8.8.8.8
            "RAY_memory_monitor_refresh_ms": "0",
            "SPT_NOENV": "1",  # or a worker's title overwrites the environment that it is found by
        }
        self._folder = folder
        self._started = 0
        self._launcher = subprocess.Popen(
            [sys.executable, __file__], stdin=PIPE, stdout=PIPE, text=True, env=environment, cwd=folder
        )

    def start_node(self):
        """Start a node, and return its name."""
        name = f"{self._folder.name}-{self._started}"
        self._started = self._started + 1
        print(name, file=self._launcher.stdin, flush=True)
        self.address = self._launcher.stdout.readline().strip()
        assert self.address.startswith(f"{HOST}:")
        return name

    def kill_node(self, name):
        kill_all_with(f"NODE={name}")

    def hosts_reached(self):
        return set((self._folder / "hosts").read_text().split())

    def close(self):
        kill_all_with(f"RAY_TMPDIR={self._folder}")
        self._launcher.communicate()


@contextmanager
def two_nodes():
    """Yields a cluster with an `address`, and the names of its `head` and its `other` node."""
    # pytest's own folders are too long for a socket's name.
    with TemporaryDirectory(prefix="ray") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", TOKEN)
        with closing(Cluster(Path(folder))) as cluster:
            cluster.head, cluster.other = cluster.start_node(), cluster.start_node()
            yield cluster


def _launch():
    """Start a node for each line of input, and end them all when the input does."""
    from ray.cluster_utils import Cluster as RayCluster

    cluster = RayCluster()
    quick_to_miss_a_node = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": quick_to_miss_a_node}
    for name in sys.stdin:
        os.environ["NODE"] = name.strip()
        cluster.add_node(node_ip_address=HOST, include_log_monitor=False, **({} if cluster.head_node else head))
        print(cluster.address, flush=True)


if __name__ == "__main__":
    _launch()
