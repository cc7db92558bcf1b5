"""`Lanes`: four floats that a kernel treats as one number, so that each SIMD instruction serves four environments.

A kernel that does not branch on its numbers accepts `Lanes` in place of any float, and each lane gets exactly the
result that the float would. A comparison gives a `Mask`, which has `&` and `|`. All this exists only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model
from numba.np.arrayobj import populate_array

from asobi.core.records import Rows

LANE_COUNT = 4  # a 256-bit register. With more lanes, more of them wait idle for the slowest.

# mypy sees the scalar types, so that a kernel needs only one set of annotations.
Lanes = float
Mask = bool

Value = TypeVar("Value")


class _VectorType(types.Type):  # type: ignore[misc]
    """numba's type for one `scalar` in each lane. A scalar that is mixed with it applies to every lane."""

    def __init__(self, name: str, scalar: Any, element: Any) -> None:
        super().__init__(name)
        self.scalar = scalar
        self.llvm_type = ir.VectorType(element, LANE_COUNT)

    def unify(self, context: Any, other: Any) -> Any:
        return self if types.unliteral(other) == self.scalar else None


_LANES = _VectorType("Lanes", types.float64, ir.DoubleType())
_MASK = _VectorType("Mask", types.boolean, ir.IntType(1))

register_model(_VectorType)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm_type))


def _broadcast(context: Any, builder: Any, scalar_type: Any, vector_type: Any, scalar: Any) -> Any:
    element = context.cast(builder, scalar, scalar_type, vector_type.scalar)
    vector = builder.insert_element(vector_type.llvm_type(None), element, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, LANE_COUNT)(None))


lower_cast(types.Number, _VectorType)(_broadcast)
lower_cast(types.Boolean, _VectorType)(_broadcast)


def _define(function: object, operands: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    """Compile `function` as `emit(builder, *operands)`, if at least one operand is a vector."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: tuple[Any, ...], keywords: Any) -> Any:
            all_numbers = all(isinstance(kind, _VectorType | types.Number | types.Boolean) for kind in given)
            return result(*operands) if operands[0] in given and len(given) == len(operands) and all_numbers else None

    infer_global(function)(Template)
    lower_builtin(function, *operands)(lambda context, builder, signature, values: emit(builder, *values))


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{LANE_COUNT}f64" if kind == _LANES.llvm_type else "f64"
        signature = ir.FunctionType(kind, [kind] * len(values))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a)


for _function, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.isub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    min: _choice("<"),
    max: _choice(">"),
}.items():
    _define(_function, (_LANES, _LANES), _LANES, _emit)
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _define(_function, (_LANES, _LANES), _MASK, _comparison(_symbol))
_define(operator.neg, (_LANES,), _LANES, ir.IRBuilder.fneg)
_define(abs, (_LANES,), _LANES, _llvm_function("fabs"))
_define(math.floor, (_LANES,), _LANES, _llvm_function("floor"))
_define(math.sqrt, (_LANES,), _LANES, _llvm_function("sqrt"))
_define(operator.and_, (_MASK, _MASK), _MASK, ir.IRBuilder.and_)
_define(operator.iand, (_MASK, _MASK), _MASK, ir.IRBuilder.and_)
_define(operator.or_, (_MASK, _MASK), _MASK, ir.IRBuilder.or_)


def _where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    kind = _LANES if condition == _MASK else types.float64
    return kind(condition, kind, kind), generate


def _multiply_add(_: Any, a: Any, b: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _llvm_function("fmuladd")(builder, *values)

    kind = _LANES if _LANES in (a, b, addend) else types.float64
    return kind(kind, kind, kind), generate


def _any_lane(_: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if condition != _MASK:
            return values[0]
        bits = builder.bitcast(values[0], ir.IntType(LANE_COUNT))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_MASK if condition == _MASK else types.boolean), generate


def _map_type(kind: Any, change: Callable[[Any], Any]) -> Any:
    """The type of a number, or of nested tuples of numbers, after `change` is applied to the type of each number."""
    if not isinstance(kind, types.BaseTuple):
        return change(kind)
    members = [_map_type(member, change) for member in kind]
    return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))


def _as_vectors(kind: Any) -> Any:
    return _map_type(kind, lambda member: _MASK if member == _MASK or isinstance(member, types.Boolean) else _LANES)


def _as_scalars(kind: Any) -> Any:
    return _map_type(_as_vectors(kind), lambda member: member.scalar)


def _map_values(context: Any, builder: Any, result: Any, emit: Callable[..., Any], *values: Any) -> Any:
    """Build a value of the type `result`, by calling `emit(type, *numbers)` for each number in the nested `values`."""
    if not isinstance(result, types.BaseTuple):
        return emit(result, *values)
    members = [
        _map_values(context, builder, member, emit, *(builder.extract_value(value, index) for value in values))
        for index, member in enumerate(result)
    ]
    return context.make_tuple(builder, result, members)


def _in_all_lanes(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def emit(kind: Any, scalar: Any) -> Any:
            return _broadcast(context, builder, kind.scalar, kind, scalar)

        return _map_values(context, builder, signature.return_type, emit, values[0])

    return _as_vectors(value)(_as_scalars(value)), generate


def _with_lane(_: Any, vectors: Any, lane: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # LLVM's own insertion goes through memory on some processors, so this blends instead.
        wanted = _broadcast(context, builder, types.intp, _LANES, values[1])
        chosen = builder.fcmp_ordered("==", wanted, _LANES.llvm_type([float(index) for index in range(LANE_COUNT)]))

        def emit(kind: Any, vector: Any, scalar: Any) -> Any:
            return builder.select(chosen, _broadcast(context, builder, kind.scalar, kind, scalar), vector)

        return _map_values(context, builder, vectors, emit, values[0], values[2])

    return vectors(vectors, types.intp, _as_scalars(vectors)), generate


def _get_lane(_: Any, vectors: Any, lane: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def emit(kind: Any, vector: Any) -> Any:
            return builder.extract_element(vector, values[1])

        return _map_values(context, builder, signature.return_type, emit, values[0])

    return _as_scalars(vectors)(_as_vectors(vectors), types.intp), generate


def _stack_array(_: Any, like: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, values[0].type, size=length.literal_value)

    return (types.CPointer(like)(like, length), generate) if isinstance(length, types.IntegerLiteral) else None


def _lane_view(_: Any, array: Any, lane: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, index = values
        view = context.make_array(signature.return_type)(context, builder)
        data = builder.gep(builder.bitcast(start, ir.DoubleType().as_pointer()), [index])
        size = context.get_abi_sizeof(ir.DoubleType())
        populate_array(view, data, [cgutils.intp_t(0)], [cgutils.intp_t(size * LANE_COUNT)], size, None)
        return view._getvalue()

    return types.float64[:](array, types.intp), generate


where = cast(Callable[[Mask, Lanes, Lanes], Lanes], intrinsic(_where))
"""`where(condition, chosen, otherwise)` chooses between two numbers, in each lane."""

multiply_add = cast(Callable[[Lanes, Lanes, Lanes], Lanes], intrinsic(_multiply_add))
"""`multiply_add(a, b, addend)` is `a * b + addend`, in one instruction and with one rounding if the processor can."""

any_lane = cast(Callable[[Mask], bool], intrinsic(_any_lane))
"""`any_lane(condition)` is whether it holds in at least one lane."""

in_all_lanes = cast(Callable[[Value], Value], intrinsic(_in_all_lanes))
"""`in_all_lanes(value)` copies a float, a bool, or nested tuples of them such as a `Vec`, to every lane."""

with_lane = cast(Callable[[Value, int, Value], Value], intrinsic(_with_lane))
"""`with_lane(vectors, lane, value)` is `vectors` with one lane replaced."""

get_lane = cast(Callable[[Value, int], Value], intrinsic(_get_lane))
"""`get_lane(vectors, lane)` is the value in one lane."""

stack_array = cast(Callable[[Value, int], Rows[Value]], intrinsic(prefer_literal=True)(_stack_array))
"""`stack_array(like, length)` is room for a constant number of values of the type of `like`, a float or `Lanes`.

It is not initialised, has no `len`, and lasts only until the kernel that asked for it returns.
"""

lane_view = cast(Callable[[Rows[Lanes], int], Rows[float]], intrinsic(_lane_view))
"""`lane_view(array, lane)` is one lane of a `stack_array` of `Lanes`, as an array of floats that can be written to."""
