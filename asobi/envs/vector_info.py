"""A vector environment's `info`: an array for each field of the reports, and a mask of the rows that have it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Indices
from asobi.envs.batch import Batch

Info = dict[str, Any]


@kernel
def _gather(
    rows: Indices,
    mask: Flags,
    reports: NDArray[Any],
    columns: Indices,
    sparse: Flags,
    values: NDArray[Any],
    known: Flags,
) -> None:
    for row in rows:
        for field, column in enumerate(columns):
            value = reports[row, column]
            is_known = mask[row] and not (sparse[field] and value != value)  # only NaN differs from itself
            known[field, row] = is_known
            values[field, row] = value if is_known else 0


class _FieldGroup:
    """The fields of one type. The reports' memory can be read as a table of that type, with a column for each field."""

    def __init__(self, batch: Batch, dtype: np.dtype[Any]) -> None:
        fields = batch.task.reports.dtype.fields
        self.dtype = dtype
        self.names = [name for name in batch.info_names if fields[name][0] == dtype]
        self.columns = np.array([fields[name][1] // dtype.itemsize for name in self.names])
        self.sparse = np.array([name in batch.task.sparse_metrics for name in self.names])


class InfoCollector:
    """Collects one step's `info`. Call `begin`, then `gather` for all rows, on any threads, and then `info`."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        types = dict.fromkeys(batch.task.reports.dtype[name] for name in batch.info_names)
        self._groups = [_FieldGroup(batch, dtype) for dtype in types]
        self._tables: list[tuple[NDArray[Any], Flags]] = []

    def begin(self) -> None:
        shapes = [((len(group.names), self._batch.task.size), group.dtype) for group in self._groups]
        self._tables = [(np.empty(shape, dtype), np.empty(shape, np.bool_)) for shape, dtype in shapes]

    def gather(self, rows: Indices, mask: Flags) -> None:
        """Copy the reports of `rows`. Those that are not in `mask` get no `info`."""
        reports = np.asarray(self._batch.task.reports)
        for group, (values, known) in zip(self._groups, self._tables, strict=True):
            table = reports.view(group.dtype).reshape(len(reports), -1)
            _gather(rows, mask, table, group.columns, group.sparse, values, known)

    def info(self) -> Info:
        """The `info` in Gymnasium's vector form. It leaves out the fields that no row has."""
        info = {}
        for group, (values, known) in zip(self._groups, self._tables, strict=True):
            for field in np.flatnonzero(known.any(axis=1)).tolist():
                name = group.names[field]
                info[name] = values[field]
                info[f"_{name}"] = known[field]
        return info
