"""The hot primitive: a sparse matrix times a thin block of columns.

A row of 16 float32 columns is one cache line, so 16 columns cost about as much as one. Numba's
own loops do not keep such a row in registers and cannot prefetch, which makes them three to four
times slower; the inner loop is therefore spelt in LLVM's portable vector types.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.sparse import csr_array, sparray

from kinscore.errors import DataError
from kinscore.linalg.kernels import kernel
from kinscore.linalg.prefetch import emit_prefetch
from kinscore.linalg.splat import emit_splat
from kinscore.linalg.threads import over_rows

MAX_ENTRIES = 2**31 - 1
LANES = 16
# Links to look ahead: enough to cover a trip to main memory.
_PREFETCH = 64
# A block this small stays in the first-level cache, where aligning it costs more than it saves.
_CACHED_BYTES = 1 << 15
# More rows than this outgrow the second-level cache.
_CACHED_ROWS = 50_000
# A larger factor could take a value past the range of float32.
_SAFE_SCALE = 1e15
_NO_SCALE = np.empty(0)


def empty_block(rows: int, columns: int = LANES, dtype: Any = np.float32) -> np.ndarray:
    """Allocate a block that starts on a cache line, so that a row of 16 does not straddle two."""
    size = rows * columns * np.dtype(dtype).itemsize
    if size <= _CACHED_BYTES:
        return np.empty((rows, columns), dtype)
    memory = np.empty(size + 64, np.uint8)
    offset = -memory.ctypes.data % 64
    return memory[offset : offset + size].view(dtype).reshape(rows, columns)


def as_block(values: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Copy values into a new aligned block."""
    block = empty_block(len(values), values.shape[1], dtype)
    block[:] = values
    return block


def check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise DataError(
            f"edges: a step needs {count:,} links, counting each direction, over the limit of {MAX_ENTRIES:,}. "
            "Use fewer edges, or shards."
        )


def compact(matrix: sparray) -> csr_array:
    """Return a new matrix as the kernels take it: sorted rows of float32 with int32 indices, and no stored zeros."""
    matrix = matrix.tocsr()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    check_entries(matrix.nnz)
    indices = (np.ascontiguousarray(each, np.int32) for each in (matrix.indices, matrix.indptr))
    return csr_array((np.ascontiguousarray(matrix.data, np.float32), *indices), shape=matrix.shape)


def sparse_product(
    matrix: csr_array,
    block: np.ndarray,
    left: np.ndarray | None,
    right: np.ndarray | None,
    scale: float = 1.0,
    add: np.ndarray | None = None,
    add_scale: float = 1.0,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return scale · diag(left) A diag(right) · block + add_scale · add, for a ``compact`` A.

    The block is a vector or a matrix, of float32 or float64. Sums are accumulated in float64.
    """
    rows = matrix.indptr, matrix.indices, matrix.data
    size, shape = matrix.shape[0], block.shape[1:]
    columns = shape[0] if shape else 1
    block = np.ascontiguousarray(block).reshape(len(block), columns)
    result = empty_block(size, columns, block.dtype) if out is None else out.reshape(size, columns)
    addend = block[:0] if add is None else np.ascontiguousarray(add, block.dtype).reshape(size, columns)
    if right is not None and len(block) > _CACHED_ROWS and columns <= LANES and right.max() < _SAFE_SCALE:
        # One pass in order saves each link a second trip to memory.
        block, right = _scaled(block, right), None
    scales = (_NO_SCALE if left is None else left), (_NO_SCALE if right is None else right)
    inputs = [read_only(array) for array in (*rows, *scales, block, addend)]
    over_rows(
        lambda start, stop: _product(*inputs, float(scale), float(add_scale), result, start, stop),
        size,
        (len(rows[1]) + size) * -(-columns // LANES),
    )
    return result.reshape(size, *shape)


def _scaled(block: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return diag(factors) · block."""
    result, inputs = empty_block(len(block), block.shape[1], block.dtype), (read_only(block), read_only(factors))
    over_rows(lambda start, stop: _scale(*inputs, result, start, stop), len(block), block.size // 8)
    return result


@kernel(_nrt=False)
def _scale(block: np.ndarray, factors: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        factor = factors[row]
        for column in range(np.uint64(block.shape[1])):
            out[row, column] = factor * block[row, column]


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view: numba compiles a kernel again for every mix of writable and read-only arguments."""
    view = array.view()
    view.setflags(write=False)
    return view


def _emit_row(builder: ir.IRBuilder, lanes: int, real: ir.Type, arrays: list[Any], scalars: list[ir.Value]) -> None:
    """Emit the code for ``lanes`` adjacent columns of one row of the result."""
    neighbours, weights, right, block, add, out = arrays
    first, end, row, column, factor, add_scale = scalars
    index, double = ir.IntType(64), ir.DoubleType()
    narrow, wide = ir.VectorType(real, lanes), ir.VectorType(double, lanes)
    columns = builder.extract_value(block.shape, 1)

    def item(array: Any, at: ir.Value) -> ir.Value:
        return builder.load(builder.gep(array.data, [at]))

    def cells(array: Any, at: ir.Value) -> ir.Value:
        offset = builder.add(builder.mul(at, columns), column)
        return builder.bitcast(builder.gep(array.data, [offset]), narrow.as_pointer())

    def times(scalar: ir.Value, vector: ir.Value) -> ir.Value:
        return builder.fmul(emit_splat(builder, scalar, lanes), builder.fpext(vector, wide), flags=["contract"])

    def accumulate(scalar: ir.Value, address: ir.Value) -> None:
        term = times(scalar, builder.load(address, align=4))
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

    def is_given(array: Any) -> ir.Value:
        return builder.icmp_signed(">", array.nitems, index(0))

    total = cgutils.alloca_once_value(builder, wide([0.0] * lanes))
    weight = cgutils.alloca_once(builder, double)
    with cgutils.for_range_slice(builder, first, end, index(1)) as (link, _):
        ahead = builder.add(link, index(_PREFETCH))
        ahead = builder.select(builder.icmp_signed("<", ahead, neighbours.nitems), ahead, link)
        ahead = builder.zext(item(neighbours, ahead), index)
        emit_prefetch(builder, cells(block, ahead))
        other = builder.zext(item(neighbours, link), index)
        builder.store(builder.fpext(item(weights, link), double), weight)
        with builder.if_then(is_given(right)):
            emit_prefetch(builder, builder.gep(right.data, [ahead]))
            builder.store(builder.fmul(builder.load(weight), item(right, other)), weight)
        accumulate(builder.load(weight), cells(block, other))
    builder.store(times(factor, builder.load(total)), total)
    with builder.if_then(is_given(add)):
        accumulate(add_scale, cells(add, row))
    builder.store(builder.fptrunc(builder.load(total), narrow), cells(out, row), align=4)


@intrinsic
def _row(typing: Any, arrays: Any, scalars: Any, lanes: Any) -> Any:
    """Compute one group of a row's columns, where ``lanes`` is a power of two up to 16."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        unpacked = [
            context.make_array(kind)(context, builder, value) for kind, value in zip(arrays, values, strict=True)
        ]
        real = context.get_value_type(arrays[3].dtype)
        for width in (16, 8, 4, 2, 1):
            with builder.if_then(builder.icmp_signed("==", arguments[2], arguments[2].type(width))):
                _emit_row(builder, width, real, unpacked, cgutils.unpack_tuple(builder, arguments[1]))
        return context.get_dummy_value()

    return numba.void(arrays, scalars, lanes), emit


@kernel(_nrt=False)
def _product(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    block: np.ndarray,
    add: np.ndarray,
    scale: float,
    add_scale: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    arrays = neighbours, weights, right, block, add, out
    for row in range(start, stop):
        factor = scale * left[row] if len(left) else scale
        column, lanes = 0, LANES
        while column < block.shape[1]:
            while column + lanes > block.shape[1]:
                lanes //= 2
            _row(arrays, (np.int64(starts[row]), np.int64(starts[row + 1]), row, column, factor, add_scale), lanes)
            column += lanes
