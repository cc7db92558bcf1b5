"""One small network for every element of the action, such as the judge's call for each player.

A *slot* is a group of the observation's fields that is named after an element of the action. The network sees one slot,
and the fields that belong to none, so each slot's samples teach all of them. The stored network is an ordinary one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import Tensor, nn

from asobi.core.errors import AsobiError
from asobi.envs.task import Task
from asobi.policies.network import Network

Columns = NDArray[np.int64]
"""For each slot, the columns of the observation that belong to no slot, and then its own."""


def slot_columns(task: Task) -> Columns:
    fields = list(task.observation_layout.fields)
    slots = [
        [column for column, name in enumerate(fields) if name.startswith(f"{slot}.")]
        for slot in task.action_layout.fields
    ]
    if not all(slots) or len({len(slot) for slot in slots}) > 1:
        raise AsobiError("this environment's observation has no slot for each element of its action; leave out slots")
    shared = [column for column in range(len(fields)) if not any(column in slot for slot in slots)]
    return np.array([shared + slot for slot in slots])


class SplitIntoSlots(nn.Module):
    """A first layer, which gives a row for each slot of each observation."""

    def __init__(self, columns: Columns) -> None:
        super().__init__()
        self._columns = columns

    def forward(self, observations: Tensor) -> Tensor:
        return observations[:, self._columns].flatten(0, 1)


def for_every_slot(network: Network, columns: Columns) -> Network:
    """A network for the whole observation, which holds a copy of one slot's `network` for each slot."""
    copies = len(columns)
    width = columns.max() + 1
    arrays = {}
    for name, array in network.arrays.items():
        if name.startswith("observation."):
            arrays[name] = np.empty(width, array.dtype)
            arrays[name][columns] = array
        else:
            arrays[name] = block_diag(*[array] * copies) if array.ndim == 2 else np.tile(array, copies)
    arrays["layers.0.weight"] = arrays["layers.0.weight"] @ np.eye(width, dtype=np.float32)[columns.ravel()]
    return Network(network.architecture, arrays)
