"""Many Gibbs chains of two classes that share their noise, at little more than the cost of one.

A node's state is a word with a bit for its label in each chain, so one trip along a link serves them all.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import LANES, empty_block
from kinscore.linalg.splat import emit_splat
from kinscore.models.ising.stack import Stack, logistic_noise

# The last bit says that the node has a label yet.
CHAINS = LANES - 1
_HAS_LABEL = 1 << CHAINS


class Abreast:
    """Each chain makes the draws that ``redraw`` would, but for rounding. The stack must have no shared entities.

    :param labels: where every chain starts, with −1 for none.
    :param chains: for each, the own logits of the stack's nodes, and an effect for each J.
    """

    def __init__(self, stack: Stack, labels: np.ndarray, chains: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        self._stack, self._states = stack, np.array([_HAS_LABEL, 2 * _HAS_LABEL - 1, 0], np.uint16)[labels]
        self._leads, self._count = empty_block(len(stack.nodes)), 0
        self._leads[:], self._effects = 0, np.zeros((len(stack.scales) // len(labels), LANES), np.float32)
        for own, effects in chains:
            self._leads[:, self._count], self._effects[:, self._count] = own[:, 1] - own[:, 0], effects
            self._count += 1

    def sweep(self, random: np.random.Generator) -> None:
        noise = logistic_noise(random.random(len(self._leads)))
        _sweep(self._stack, self._states, self._leads, self._effects, noise, np.empty(LANES, np.float32))

    def labels(self) -> Iterator[np.ndarray]:
        """Yield each chain's, once a sweep has left none unknown."""
        return ((self._states >> chain & 1).astype(np.int8) for chain in range(self._count))


@intrinsic
def _add_pulls(typing: Any, arrays: Any, first: Any, end: Any) -> Any:
    """Add to each chain's lead its effect times Σ ±weight over some links, with the sign of the neighbour's label."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        neighbours, weights, states, effects, leads = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        )
        index, word, real = ir.IntType(64), ir.IntType(32), ir.FloatType()
        words, reals = ir.VectorType(word, LANES), ir.VectorType(real, LANES)
        total = cgutils.alloca_once_value(builder, reals([0.0] * LANES))
        with cgutils.for_range_slice(builder, arguments[1], arguments[2], index(1)) as (link, _):
            other = builder.zext(builder.load(builder.gep(neighbours, [link])), index)
            state = builder.zext(builder.load(builder.gep(states, [other])), word)
            weight = builder.bitcast(builder.load(builder.gep(weights, [link])), word)
            weight = builder.and_(weight, builder.neg(builder.lshr(state, word(CHAINS))))
            # Each lane moves its own bit to the place of a float's sign.
            signs = builder.shl(emit_splat(builder, state, LANES), words([31 - lane for lane in range(LANES)]))
            against = builder.xor(emit_splat(builder, weight, LANES), builder.and_(signs, words([-(2**31)] * LANES)))
            builder.store(builder.fsub(builder.load(total), builder.bitcast(against, reals)), total)
        effects, leads = (builder.bitcast(each, reals.as_pointer()) for each in (effects, leads))
        pulls = builder.fmul(builder.load(effects, align=4), builder.load(total))
        builder.store(builder.fadd(builder.load(leads, align=4), pulls), leads, align=4)
        return context.get_dummy_value()

    return numba.void(arrays, numba.int64, numba.int64), emit


@kernel(_nrt=False)
def _sweep(
    stack: Stack, states: np.ndarray, own: np.ndarray, effects: np.ndarray, noise: np.ndarray, leads: np.ndarray
) -> None:
    for at in range(len(stack.nodes)):
        for chain in range(LANES):
            leads[chain] = own[at, chain]
        for effect in range(len(effects)):
            arrays, row = (stack.neighbours, stack.weights, states, effects[effect], leads), effect * len(own) + at
            _add_pulls(arrays, stack.starts[row], stack.starts[row + 1])
        state, threshold = _HAS_LABEL, -noise[at]
        for chain in range(CHAINS):
            state |= (leads[chain] > threshold) << chain
        states[np.uint32(stack.nodes[at])] = state
