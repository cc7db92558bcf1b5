"""Vectors in space, with arithmetic that works in kernels. A `Vec` is a value; a `Triple` stores one in a record."""

import operator
from math import sqrt
from typing import Any, NamedTuple

from numba.extending import overload

from asobi.core.kernel import kernel
from asobi.core.random_streams import Stream, normal_pair
from asobi.core.records import Record

GRAVITY = 9.81  # m/s²


class Vec(NamedTuple):
    x: float
    y: float
    z: float

    def __add__(self, other: "Vec") -> "Vec":  # type: ignore[override]
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec") -> "Vec":
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __rmul__(self, factor: float) -> "Vec":  # type: ignore[override]
        return Vec(factor * self.x, factor * self.y, factor * self.z)


class Triple(Record):
    x: float
    y: float
    z: float


ZERO = Vec(0.0, 0.0, 0.0)
UP = Vec(0.0, 0.0, 1.0)


def _teach_numba(symbol: Any, method: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
    def for_types(left: Any, right: Any) -> Any:
        return method if getattr(right, "instance_class", None) is Vec else None


_teach_numba(operator.add, Vec.__add__)
_teach_numba(operator.sub, Vec.__sub__)
_teach_numba(operator.mul, lambda factor, vec: Vec(factor * vec.x, factor * vec.y, factor * vec.z))
_teach_numba(operator.iadd, Vec.__add__)
_teach_numba(operator.isub, Vec.__sub__)


@kernel
def load(triple: Triple) -> Vec:
    return Vec(triple.x, triple.y, triple.z)


@kernel
def store(triple: Triple, value: Vec) -> None:
    triple.x, triple.y, triple.z = value


@kernel
def dot(a: Vec, b: Vec) -> float:
    return a.x * b.x + a.y * b.y + a.z * b.z


@kernel
def cross(a: Vec, b: Vec) -> Vec:
    return Vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@kernel
def norm(a: Vec) -> float:
    return sqrt(dot(a, a))


@kernel
def unit(a: Vec) -> Vec:
    return 1 / max(norm(a), 1e-12) * a


@kernel
def across(a: Vec, normal: Vec) -> Vec:
    """The part of `a` that is square to a unit vector."""
    return a - dot(a, normal) * normal


@kernel
def shortened(a: Vec, most: float) -> Vec:
    return min(1.0, most / max(norm(a), 1e-12)) * a


@kernel
def normal_vec(stream: Stream) -> Vec:
    """Three independent standard normal draws."""
    pair = normal_pair(stream)
    return Vec(pair.real, pair.imag, normal_pair(stream).real)
