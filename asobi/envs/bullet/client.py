"""The PyBullet module, imported without its banner, and a connection to one simulation."""

import importlib
import os
import weakref
from functools import partial
from typing import Any

_STDERR = 2  # the file descriptor


def _import_quietly() -> Any:
    """Import PyBullet with standard error redirected, because its C code writes a banner there."""
    saved_stderr = os.dup(_STDERR)
    null_device = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null_device, _STDERR)
        return importlib.import_module("pybullet")
    finally:
        os.dup2(saved_stderr, _STDERR)
        os.close(saved_stderr)
        os.close(null_device)


pybullet = _import_quietly()


class Client:
    """One independent simulation, which has PyBullet's functions as its methods. It takes about 30 MB."""

    def __init__(self, *, renders: bool = False) -> None:
        """Connect to a new simulation. It can make camera images only if `renders` is true."""
        self._id = pybullet.connect(pybullet.DIRECT)
        self._disconnect = weakref.finalize(self, pybullet.disconnect, self._id)
        if not renders:  # the renderer would make a mesh of every body, at each reset
            self.unloadPlugin(self.loadPlugin("tinyRendererPlugin"))

    def __getattr__(self, name: str) -> Any:
        """Bind one of PyBullet's functions to this simulation, and keep it for later calls."""
        if not self._disconnect.alive:  # PyBullet may have given this client's id to another simulation
            raise RuntimeError("the environment is closed")
        method = partial(getattr(pybullet, name), physicsClientId=self._id)
        self.__dict__[name] = method
        return method

    def close(self) -> None:
        """Disconnect, and forget the bound functions so that any later call raises an error."""
        self._disconnect()
        self.__dict__ = {"_disconnect": self._disconnect}
