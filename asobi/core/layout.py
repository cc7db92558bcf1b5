"""Layouts: the name, unit and bounds of every element of an observation or an action.

A layout is read off a record of `float32` fields, so kernels write by name what a policy reads as a flat vector.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, prod
from typing import Annotated, Any, cast, get_args, get_origin

import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import AsobiError
from asobi.core.records import Floats, Record, Rows, Single


@dataclass(frozen=True)
class Quantity:
    """What a field measures: `Annotated[Single, Quantity("m", 0, 15, "to the player")]`."""

    unit: str
    low: float
    high: float
    meaning: str


def unbounded(unit: str, meaning: str = "") -> Quantity:
    return Quantity(unit, -inf, inf, meaning)


class Layout:
    """The flat view of a record. `fields` maps names such as `players[0].x` to their quantities, in order."""

    def __init__(self, record: type[Record]) -> None:
        self.record = record
        self.fields = dict(_flatten("", record))
        self.shape: tuple[int, ...] = (len(self.fields),)

    def __len__(self) -> int:
        return len(self.fields)

    def space(self) -> Space[Any]:
        """A new Gymnasium space for the layout."""
        low, high = np.array([(field.low, field.high) for field in self.fields.values()], np.float32).T
        return Box(low, high, dtype=np.float32)

    def index(self, name: str) -> int:
        """Where the field `name` lies in the flat vector."""
        return list(self.fields).index(name)

    def units(self) -> list[tuple[str, str]]:
        """Each field's name and unit: what a stored policy must agree on."""
        return [(name, field.unit) for name, field in self.fields.items()]


class ChoiceIndex(Record):
    index: Annotated[Single, Quantity("", 0, inf, "")]


class Choice(Layout):
    """A discrete action: the index of one of the `names`. Kernels get it as a vector of one number."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(ChoiceIndex)
        self.names = names
        self.shape = ()

    def space(self) -> Space[Any]:
        return Discrete(len(self.names))

    def units(self) -> list[tuple[str, str]]:
        return [(name, "choice") for name in self.names]


class ImageLayout(Layout):
    """An observation that is a grey image, of shape (height, width, 1). Its one field stands for all the pixels."""

    def __init__(self, height: int, width: int, meaning: str) -> None:
        self.fields = {"pixels": Quantity(f"{height} x {width} x 1 bytes", 0, 255, meaning)}
        self.shape = (height, width, 1)

    def __len__(self) -> int:
        return prod(self.shape)

    def space(self) -> Space[Any]:
        return Box(0, 255, self.shape, np.uint8)


def checked_action(actions: ArrayLike, layout: Layout) -> Floats:
    """Check a policy's action for a batch of one, and return it in the shape that a task takes."""
    given = np.ascontiguousarray(actions, np.float32)
    width = len(layout)
    if given.shape != (1, *layout.shape) or not np.isfinite(given).all():
        numbers = "numbers" if width > 1 else "number"
        raise AsobiError(f"an action must be {width} finite {numbers}, not {actions!s}")
    if isinstance(layout, Choice) and given[0] not in range(len(layout.names)):
        raise AsobiError(f"an action must be the index of one of {', '.join(layout.names)}, not {actions!s}")
    return given.reshape(1, width)


class Buffer:
    """One block of memory seen three ways: as `records` for kernels, as `flat` vectors, and `shaped` for policies.

    The last two differ only for an image, which has no records.
    """

    def __init__(self, layout: Layout, flat: NDArray[Any]) -> None:
        self._layout = layout
        self.flat = flat
        self.shaped = flat.reshape(len(flat), *layout.shape)
        if not isinstance(layout, ImageLayout):
            self.records = cast(Rows[Any], flat.view(layout.record.dtype)[:, 0])

    @classmethod
    def zeros(cls, layout: Layout, length: int) -> "Buffer":
        """A zeroed buffer for a batch of `length`."""
        return cls(layout, np.zeros((length, len(layout)), np.uint8 if isinstance(layout, ImageLayout) else np.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled as they are, the views would become separate arrays.
        return Buffer, (self._layout, self.flat)


def _flatten(name: str, hint: Any) -> Iterator[tuple[str, Quantity]]:
    if get_origin(hint) is not Annotated:
        for field, inner in hint.hints().items():
            yield from _flatten(f"{name}.{field}" if name else field, inner)
        return
    inner, note = get_args(hint)
    if isinstance(note, Quantity):
        yield name, note
    else:
        if isinstance(note, int):
            suffixes = [f"[{index}]" for index in range(note)]
        else:
            suffixes = [f".{row_name}" for row_name in note]
        for suffix in suffixes:
            yield from _flatten(name + suffix, get_args(inner)[0])
