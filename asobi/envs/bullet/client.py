"""PyBullet itself, loaded in silence, and a connection to it."""

import importlib
import os
import weakref
from functools import partial
from typing import Any


def _import_quietly() -> Any:
    """PyBullet writes a banner to standard error from C."""
    errors = os.dup(2)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        return importlib.import_module("pybullet")
    finally:
        os.dup2(errors, 2)
        os.close(errors)
        os.close(nowhere)


pybullet = _import_quietly()


class Client:
    """One simulation of its own, with PyBullet's functions as methods. It takes about 30 MB."""

    def __init__(self, *, draws: bool = False) -> None:
        self._id = pybullet.connect(pybullet.DIRECT)
        self._disconnect = weakref.finalize(self, pybullet.disconnect, self._id)
        if not draws:  # the renderer would make a mesh of every body, at each reset
            self.unloadPlugin(self.loadPlugin("tinyRendererPlugin"))

    def __getattr__(self, name: str) -> Any:
        if not self._disconnect.alive:  # its number may be another simulation's by now
            raise RuntimeError("the environment is closed")
        method = self.__dict__[name] = partial(getattr(pybullet, name), physicsClientId=self._id)
        return method

    def close(self) -> None:
        self._disconnect()
        self.__dict__ = {"_disconnect": self._disconnect}
