"""CPU kernels for `BinaryMatrix` that add a row of 8 or 16 float32 values as one SIMD register.

numba does not vectorise across a gather, so the two inner loops are written as LLVM intrinsics.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import inner


def _row_loop(gather: bool) -> Any:
    """Over `members[low:high]`, adds `table[member]` to `rows[row]` (gather) or the other way round.

    It handles `columns` columns from `first` on. Both arrays are C-contiguous float32 of one width.
    """

    def typed(
        context: Any,
        table: Any,
        rows: Any,
        members: Any,
        low: Any,
        high: Any,
        row: Any,
        first: Any,
        columns: Any,
    ) -> Any:
        if not all(array.dtype == types.float32 and array.layout == "C" for array in (table, rows)):
            raise TypingError("the rows must be C-contiguous float32")

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            arrays = [context.make_array(signature.args[i])(context, builder, args[i]) for i in range(3)]
            width = builder.extract_value(arrays[0].shape, 1)
            vector = ir.VectorType(ir.FloatType(), columns.literal_value)

            def address(array: Any, index: Any) -> Any:
                offset = builder.add(builder.mul(index, width), args[6])
                return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

            own = address(arrays[1], args[5])
            held = cgutils.alloca_once_value(builder, builder.load(own, align=4))
            with cgutils.for_range(builder, args[4], start=args[3]) as loop:
                member = builder.sext(builder.load(builder.gep(arrays[2].data, [loop.index])), width.type)
                other = address(arrays[0], member)
                total = builder.fadd(builder.load(held), builder.load(other, align=4))
                builder.store(total, held if gather else other, align=4)
            builder.store(builder.load(held), own, align=4)
            return context.get_dummy_value()

        return types.none(table, rows, members, *[types.intp] * 4, columns), generate

    return intrinsic(prefer_literal=True)(typed)


_gather, _scatter = _row_loop(gather=True), _row_loop(gather=False)


@inner
def gather_rows(table: Floats, rows: Floats, members: Ints, start: Ints) -> None:
    """rows[i] += Σ table[members[start[i]:start[i + 1]]]"""
    for row in range(len(rows)):
        if rows.shape[1] == 16:
            _gather(table, rows, members, start[row], start[row + 1], row, 0, 16)
        elif rows.shape[1] == 8:
            _gather(table, rows, members, start[row], start[row + 1], row, 0, 8)
        else:
            for column in range(rows.shape[1]):
                _gather(table, rows, members, start[row], start[row + 1], row, column, 1)


@inner
def scatter_rows(table: Floats, rows: Floats, members: Ints, start: Ints) -> None:
    """table[members[start[i]:start[i + 1]]] += rows[i]"""
    for row in range(len(rows)):
        if rows.shape[1] == 16:
            _scatter(table, rows, members, start[row], start[row + 1], row, 0, 16)
        elif rows.shape[1] == 8:
            _scatter(table, rows, members, start[row], start[row + 1], row, 0, 8)
        else:
            for column in range(rows.shape[1]):
                _scatter(table, rows, members, start[row], start[row + 1], row, column, 1)
