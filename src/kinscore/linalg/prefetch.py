"""Asking for memory ahead of its use, which numba has no word for."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    word, address = ir.IntType(32), builder.bitcast(address, ir.IntType(8).as_pointer())
    signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])


@intrinsic
def prefetch_row(typing: Any, matrix: Any, row: Any) -> Any:
    """In a kernel, fetch both ends of a row of a C-ordered matrix."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        width = builder.extract_value(array.shape, 1)
        first = builder.mul(arguments[1], width)
        for at in (first, builder.add(first, builder.sub(width, width.type(1)))):
            emit_prefetch(builder, builder.gep(array.data, [at]))
        return context.get_dummy_value()

    return numba.void(matrix, numba.int64), emit
