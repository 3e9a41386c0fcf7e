"""What the nodes add to a pair's predictor: sᵢ + rⱼ + the closeness of zᵢ and zⱼ.

A *table* is float32, with a row for each node: its sender effect s, its receiver effect r, and its position z.
In an undirected graph the first column serves both ends, and the second stays zero.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from kinscore.linalg.kernels import kernel
from kinscore.linalg.prefetch import prefetch_row
from kinscore.linalg.product import read_only
from kinscore.linalg.splat import emit_splat
from kinscore.stored import stored

EFFECTS = 2
# Added to a squared length, so that it has a slope at zero.
SOFTENING = 1e-4
# Pairs to look ahead: enough to cover a trip to main memory.
_AHEAD = 32
_LANES = 8


@stored("latent_geometry")
@dataclass(frozen=True)
class Geometry:
    """Closeness is −‖zᵢ − zⱼ‖ by distance. By projection it is zᵢᵀzⱼ / ‖zⱼ‖, or zᵢᵀzⱼ where links have no direction."""

    is_distance: bool
    directed: bool

    @property
    def normalises(self) -> bool:
        return self.directed and not self.is_distance

    def targets(self, table: np.ndarray) -> np.ndarray:
        """Return the table as the receiving end of a pair sees it."""
        if not self.normalises:
            return table
        return np.hstack([table[:, :EFFECTS], table[:, EFFECTS:] / lengths(table[:, EFFECTS:])])

    def parts(self, table: np.ndarray, targets: np.ndarray, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return two rows: the pairs' sums of effects, and their closeness."""
        out = np.empty((2, len(src)), np.float32)
        _parts(*map(read_only, (table, targets, src, dst)), self.is_distance, int(self.directed), out)
        return out

    def predictor(self, table: np.ndarray, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        return np.add(*self.parts(table, self.targets(table), src, dst))

    def pull(
        self, tables: tuple[np.ndarray, ...], src: np.ndarray, dst: np.ndarray, closeness: np.ndarray, force: np.ndarray
    ) -> None:
        """Add the gradient of Σ force × predictor to the last two of: a table, its targets, and a slope for each."""
        inputs = map(read_only, (*tables[:2], src, dst, closeness, force))
        _pull(*inputs, self.is_distance, int(self.directed), *tables[2:])

    def slopes(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return zeros for ``pull`` to add to."""
        slope = np.zeros_like(table)
        return slope, np.zeros_like(table) if self.normalises else slope

    def joined(self, table: np.ndarray, targets: np.ndarray, slope: np.ndarray, of_targets: np.ndarray) -> np.ndarray:
        """Return the whole gradient in the table, by the chain rule."""
        if self.normalises:
            unit, turning = targets[:, EFFECTS:], of_targets[:, EFFECTS:]
            slope[:, :EFFECTS] += of_targets[:, :EFFECTS]
            along = np.einsum("ij,ij->i", unit, turning)[:, None]
            slope[:, EFFECTS:] += (turning - along * unit) / lengths(table[:, EFFECTS:])
        return slope


def lengths(positions: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", positions, positions) + SOFTENING)[:, None]


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def _parts(
    table: np.ndarray,
    targets: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    is_distance: bool,
    end: int,
    out: np.ndarray,
) -> None:
    for at in range(len(src)):
        prefetch_row(targets, dst[min(at + _AHEAD, len(dst) - 1)])
        own, other, total = table[np.uint32(src[at])], targets[np.uint32(dst[at])], np.float32(0)
        if is_distance:
            for axis in range(np.uint64(EFFECTS), np.uint64(len(own))):
                total += (own[axis] - other[axis]) * (own[axis] - other[axis])
            total = -np.sqrt(total + np.float32(SOFTENING))
        else:
            for axis in range(np.uint64(EFFECTS), np.uint64(len(own))):
                total += own[axis] * other[axis]
        out[0, at], out[1, at] = own[0] + other[end], total


@intrinsic
def _exchange(typing: Any, own: Any, other: Any, own_slope: Any, other_slope: Any, across: Any, back: Any) -> Any:
    """The last loop of ``_pull`` for eight axes, as one vector. Numba cannot know that the rows do not overlap."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        vector, word = ir.VectorType(ir.FloatType(), _LANES), ir.IntType(32)
        rows = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in range(4))
        cells = [builder.bitcast(builder.gep(row.data, [word(EFFECTS)]), vector.as_pointer()) for row in rows]
        here, there = (builder.load(each, align=4) for each in cells[:2])
        factors = [emit_splat(builder, each, _LANES) for each in arguments[4:]]
        for slope, ends in zip(cells[2:], [(there, here), (here, there)], strict=True):
            change = builder.fsub(*map(builder.fmul, factors, ends))
            builder.store(builder.fadd(builder.load(slope, align=4), change), slope, align=4)
        return context.get_dummy_value()

    return numba.void(own, other, own_slope, other_slope, numba.float32, numba.float32), emit


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def _pull(
    table: np.ndarray,
    targets: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    closeness: np.ndarray,
    force: np.ndarray,
    is_distance: bool,
    end: int,
    slope: np.ndarray,
    of_targets: np.ndarray,
) -> None:
    for at in range(len(src)):
        ahead = dst[min(at + _AHEAD, len(dst) - 1)]
        prefetch_row(targets, ahead)
        prefetch_row(of_targets, ahead)
        first, second = np.uint32(src[at]), np.uint32(dst[at])
        own, other, own_slope, other_slope = table[first], targets[second], slope[first], of_targets[second]
        own_slope[0] += force[at]
        other_slope[end] += force[at]
        across = -force[at] / closeness[at] if is_distance else force[at]
        back = across if is_distance else np.float32(0)
        if len(own) == EFFECTS + _LANES:
            _exchange(own, other, own_slope, other_slope, across, back)
            continue
        for axis in range(np.uint64(EFFECTS), np.uint64(len(own))):
            here, there = own[axis], other[axis]
            own_slope[axis] += across * there - back * here
            other_slope[axis] += across * here - back * there
