"""Records: annotated classes from which NumPy's structured types are derived.

A kernel reads `robot.speed` from a row, and mypy checks the name against the class. The classes are never instantiated.
A field is a `bool`, `int`, `float`, `complex`, NumPy scalar or record, or `Annotated[Rows[one of those], length]`. In
place of the length there may be a name for each row, which a layout uses.
"""

from collections.abc import Iterator
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Protocol,
    Self,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import numpy as np
from numpy.typing import NDArray

Row_co = TypeVar("Row_co", covariant=True)

if TYPE_CHECKING:
    Single = float
else:
    Single = np.float32  # stored in 32 bits, and assigned from any float

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]


class Rows(Protocol[Row_co]):
    """A NumPy array as mypy should see it: an integer index gives a typed row, and any other index is untyped."""

    dtype: Any

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Row_co]: ...
    @overload
    def __getitem__(self, index: int | np.int64) -> Row_co: ...
    @overload
    def __getitem__(self, index: str | slice | NDArray[Any] | tuple[Any, ...]) -> Any: ...
    def __setitem__(self, index: Any, value: Any) -> None: ...
    def item(self, index: int) -> tuple[Any, ...]: ...
    def copy(self) -> Self: ...


class Record:
    """Subclass this with annotated fields to get `dtype`."""

    dtype: ClassVar[np.dtype[np.void]]

    if TYPE_CHECKING:  # Outside a kernel, a row is NumPy's `void`, whose fields are read as `robot["speed"]`.

        def __getitem__(self, field: str) -> Any: ...
        def __setitem__(self, field: str, value: object) -> None: ...
        def item(self) -> tuple[Any, ...]: ...
        def copy(self) -> Self: ...

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype([(name, _dtype(hint)) for name, hint in cls.hints().items()], align=True)

    @classmethod
    def hints(cls) -> dict[str, Any]:
        """The annotation of each field, inherited ones first."""
        hints = get_type_hints(cls, include_extras=True)
        return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}

    @classmethod
    def zeros(cls, length: int) -> Rows[Self]:
        """A batch of `length` records with every field zero."""
        return cast(Rows[Self], np.zeros(length, cls.dtype))

    @classmethod
    def one(cls, **values: object) -> Rows[Self]:
        """A batch of one record, the cheapest way to hand settings to a kernel.

        Every field must be given, a nested record as a dictionary. Values for which there is no field are ignored.
        """
        return cast(Rows[Self], np.array([_row(cls.dtype, values)], cls.dtype))


def rows_or_all(rows: Indices | None, size: int) -> Indices:
    """`rows`, or if that is `None`, every row of a batch of `size`."""
    return np.arange(size) if rows is None else rows


def as_bytes(batch: Any) -> NDArray[np.uint8]:
    """A view of a batch as a row of bytes for each of its rows. NumPy copies those many times faster than records."""
    view: NDArray[np.uint8] = batch.view(np.uint8).reshape(len(batch), -1)
    return view


def clear(rows: Indices, *batches: Any) -> None:
    """Set some rows of each batch to zero."""
    for batch in batches:
        as_bytes(batch)[rows] = 0


def _row(dtype: np.dtype[Any], value: Any) -> Any:
    if not dtype.names:
        return value
    return tuple(_row(dtype[name], value[name]) for name in dtype.names)


def _dtype(hint: Any) -> Any:
    """The NumPy type of a field with this annotation."""
    if get_origin(hint) is not Annotated:
        return hint.dtype if issubclass(hint, Record) else np.dtype(hint)
    inner, note, *_ = get_args(hint)
    if get_origin(inner) is not Rows:
        return _dtype(inner)
    length = note if isinstance(note, int) else len(note)
    return np.dtype((_dtype(get_args(inner)[0]), length))
