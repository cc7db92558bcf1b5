"""3D vectors, with arithmetic that works in kernels. A `Vec` is a value, and a `StoredVec` holds one in a record."""

import operator
from collections.abc import Callable
from math import sqrt
from typing import NamedTuple, TypeVar

from numba.extending import overload

from asobi.core.kernel import kernel
from asobi.core.lanes import multiply_add
from asobi.core.random_streams import Stream, normal_pair
from asobi.core.records import Record

GRAVITY = 9.81  # m/s²

_Left = TypeVar("_Left")


class Vec(NamedTuple):
    """A 3D vector. To scale it, put the number on the left: `2.0 * vec`."""

    x: float
    y: float
    z: float

    def __add__(self, other: "Vec") -> "Vec":  # type: ignore[override]
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec") -> "Vec":
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __rmul__(self, factor: float) -> "Vec":  # type: ignore[override]
        return Vec(factor * self.x, factor * self.y, factor * self.z)


class StoredVec(Record):
    x: float
    y: float
    z: float


ZERO = Vec(0.0, 0.0, 0.0)
UP = Vec(0.0, 0.0, 1.0)


def _overload_in_kernels(operation: object, implementation: Callable[[_Left, Vec], Vec]) -> None:
    """Make numba compile `implementation` for a function of `operator`, when the right operand is a `Vec`."""

    @overload(operation, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
    def select(left_type: object, right_type: object) -> Callable[[_Left, Vec], Vec] | None:
        return implementation if getattr(right_type, "instance_class", None) is Vec else None


def _scale(factor: float, vec: Vec) -> Vec:
    return Vec(factor * vec.x, factor * vec.y, factor * vec.z)


_overload_in_kernels(operator.add, Vec.__add__)
_overload_in_kernels(operator.sub, Vec.__sub__)
_overload_in_kernels(operator.mul, _scale)
_overload_in_kernels(operator.iadd, Vec.__add__)
_overload_in_kernels(operator.isub, Vec.__sub__)


@kernel
def load_vec(stored: StoredVec) -> Vec:
    return Vec(stored.x, stored.y, stored.z)


@kernel
def store_vec(stored: StoredVec, value: Vec) -> None:
    stored.x, stored.y, stored.z = value


@kernel
def dot(a: Vec, b: Vec) -> float:
    return multiply_add(a.z, b.z, multiply_add(a.y, b.y, a.x * b.x))


@kernel
def add_dot(total: float, a: Vec, b: Vec) -> float:
    """`total + dot(a, b)`, in fewer instructions."""
    return multiply_add(a.z, b.z, multiply_add(a.y, b.y, multiply_add(a.x, b.x, total)))


@kernel
def add_scaled(a: Vec, factor: float, b: Vec) -> Vec:
    """`a + factor * b`, in fewer instructions."""
    return Vec(multiply_add(factor, b.x, a.x), multiply_add(factor, b.y, a.y), multiply_add(factor, b.z, a.z))


@kernel
def cross(a: Vec, b: Vec) -> Vec:
    return Vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@kernel
def norm(a: Vec) -> float:
    return sqrt(dot(a, a))


@kernel
def unit(a: Vec) -> Vec:
    """The unit vector along `a`, or zero if `a` is zero."""
    return 1 / max(norm(a), 1e-12) * a


@kernel
def perpendicular_part(a: Vec, normal: Vec) -> Vec:
    """The component of `a` that is perpendicular to the unit vector `normal`."""
    return a - dot(a, normal) * normal


@kernel
def clip_norm(a: Vec, max_norm: float) -> Vec:
    """Scale `a` down to the length `max_norm`, if it is longer than that."""
    return min(1.0, max_norm / max(norm(a), 1e-12)) * a


@kernel
def sample_normal_vec(stream: Stream) -> Vec:
    """Sample a vector whose three components are independent and standard normal."""
    pair = normal_pair(stream)
    return Vec(pair.real, pair.imag, normal_pair(stream).real)
