"""`Lanes`, a number type for kernels: eight float32 values in one SIMD register.

numba does not vectorise across a gather. With this type a kernel reads as if it fitted one model, say, and fits eight.
Arithmetic takes plain numbers too, and a comparison gives 1 or 0 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .arrays import Floats

LANES = 8
Lanes: TypeAlias = Any

_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
# The Taylor series of 2^x, highest power first. It is within 3e-7 where |x| ≤ 1/2.
_POWER_OF_TWO = (1.5403530e-4, 1.3333558e-3, 9.6181291e-3, 5.5504109e-2, 0.24022651, 0.69314718, 1.0)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, own_type: Any) -> None:
        super().__init__(manager, own_type, _FLOATS)


_lanes = _LanesType()


def aligned_zeros(arrays: int, rows: int) -> Floats:
    """[array, row, lane], with no row across two cache lines."""
    room = np.zeros((arrays * rows + 1) * LANES, np.float32)
    skipped = -room.__array_interface__["data"][0] // room.itemsize % LANES
    return room[skipped : skipped + arrays * rows * LANES].reshape(arrays, rows, LANES)


def _all(value: float, vector: Any = _FLOATS) -> Any:
    return ir.Constant(vector, [value] * LANES)


def _defined(function: Any, inputs: int, build: Callable[..., Any]) -> Any:
    """Lets kernels call `function` on lanes. `build` takes an LLVM builder and the vectors."""

    def typed(*given: Any) -> Any:
        fits = all(isinstance(one, _LanesType | types.Number) for one in given)
        return _lanes if fits and (_lanes in given or function is spread) else None

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def vector(value: Any, kind: Any) -> Any:
            if kind == _lanes:
                return value
            first = context.cast(builder, value, kind, types.float32)
            return builder.shuffle_vector(
                builder.insert_element(_all(0), first, ir.IntType(32)(0)), _all(0), _all(0, _INTS)
            )

        return build(builder, *map(vector, values, signature.args))

    type_callable(function)(lambda _: (lambda a: typed(a), lambda a, b: typed(a, b))[inputs - 1])
    shapes = [(_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)]
    for shape in shapes if inputs == 2 else [(types.Number if function is spread else _lanes,)]:
        lower_builtin(function, *shape)(lowered)
    return function


def _for_kernels(inputs: int, build: Callable[..., Any]) -> Any:
    def function(*_: Lanes) -> Lanes:
        raise TypeError("only a kernel can work on lanes")

    return _defined(function, inputs, build)


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, x: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32"), [x]
        )

    return build


def _exp2(builder: Any, x: Any) -> Any:
    """For |x| < 126. The nearest integer goes straight into the exponent's bits."""
    biased = builder.fptosi(builder.fadd(x, _all(127.5)), _INTS)
    rest, power = builder.fsub(x, builder.fsub(builder.sitofp(biased, _FLOATS), _all(127))), _all(0)
    for coefficient in _POWER_OF_TWO:
        power = builder.fadd(builder.fmul(power, rest), _all(coefficient))
    return builder.fmul(power, builder.bitcast(builder.shl(biased, _all(23, _INTS)), _FLOATS))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), _all(1), _all(0))


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _shuffle(*places: int) -> Callable[..., Any]:
    """The second vector's lanes are numbered after the first's."""
    return lambda builder, a, b: builder.shuffle_vector(a, b, ir.Constant(_INTS, list(places)))


def spread(number: float) -> Lanes:
    """The number in every lane."""
    raise TypeError("only a kernel can work on lanes")


_defined(spread, 1, lambda _, x: x)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _defined(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _instruction))
for _name, _sign in {"lt": "<", "gt": ">", "eq": "=="}.items():
    _defined(getattr(operator, _name), 2, _comparison(_sign))
_defined(abs, 1, _llvm("fabs"))
larger, smaller = _for_kernels(2, _choice(">")), _for_kernels(2, _choice("<"))
# The first half of a, and the second of b.
halves = _for_kernels(2, _shuffle(0, 1, 2, 3, 12, 13, 14, 15))
# Each half of a moves up by a lane, and b fills the gaps.
shifted = _for_kernels(2, _shuffle(8, 0, 1, 2, 12, 4, 5, 6))
exp2, log, sqrt = _for_kernels(1, _exp2), _for_kernels(1, _llvm("log")), _for_kernels(1, _llvm("sqrt"))


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(rows.data, _FLOATS.as_pointer()), [index])


def _holds_lanes(rows: Any) -> bool:
    return bool(rows.dtype == types.float32 and rows.layout == "C")


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`, of an array [rows, LANES]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature, values), align=4)

    return (_lanes(rows, index), build) if _holds_lanes(rows) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, rows: Any, index: Any, value: Any) -> Any:
    """`rows[index] = value`"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return (types.none(rows, index, _lanes), build) if _holds_lanes(rows) else None
