"""CPU kernels for `Bags` that treat a row of 8 or 16 models as one vector register.

numba does not vectorise across a gather, so the two inner loops are written as LLVM intrinsics.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._arrays import Floats, Ints
from .._grounding.jit import inner


def _row_loop(gather: bool) -> Any:
    """Over `members[low:high]`, adds `table[member]` to `rows[row]` (gather) or the other way round.

    It handles `lanes` columns from `first` on. Both arrays are C-contiguous float32 of one width.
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
        lanes: Any,
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            arrays = [context.make_array(signature.args[i])(context, builder, args[i]) for i in range(3)]
            width = builder.extract_value(arrays[0].shape, 1)
            vector = ir.VectorType(ir.FloatType(), lanes.literal_value)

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

        return types.none(table, rows, members, *[types.intp] * 4, lanes), generate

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
            for lane in range(rows.shape[1]):
                _gather(table, rows, members, start[row], start[row + 1], row, lane, 1)


@inner
def scatter_rows(table: Floats, rows: Floats, members: Ints, start: Ints) -> None:
    """table[members[start[i]:start[i + 1]]] += rows[i]"""
    for row in range(len(rows)):
        if rows.shape[1] == 16:
            _scatter(table, rows, members, start[row], start[row + 1], row, 0, 16)
        elif rows.shape[1] == 8:
            _scatter(table, rows, members, start[row], start[row + 1], row, 0, 8)
        else:
            for lane in range(rows.shape[1]):
                _scatter(table, rows, members, start[row], start[row + 1], row, lane, 1)
