"""The weighted vote of a node's neighbours, p_i = Σ_j A_ij p_j / Σ_j A_ij, with the known labels held.

Relaxation labelling repeats that vote, and its fixed point is the harmonic solution. Repeating takes as many rounds as
a random walk needs to meet a label, so Krylov methods find the same point instead.
"""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, lgmres

from kinscore.data import Dataset
from kinscore.data.multilabel import MultiLabel
from kinscore.graph import Relation
from kinscore.linalg.conjugate_gradients import solve_positive
from kinscore.models.contract import Fitted, Model
from kinscore.stored import stored

log = logging.getLogger(__name__)

_TOLERANCE = 1e-10
_MAX_PRODUCTS, _RESTART = 30_000, 30
# A smaller probability is the solver's rounding of zero.
_NEGLIGIBLE = 1e-7
# With confirmed cases alone, the share of its vote that an unconfirmed row takes from its neighbours.
_PRESUMED = 0.5


@dataclass(frozen=True)
class NeighbourVote(Model):
    joint: bool = True

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedVote":
        return FittedVote(np.atleast_1d(data.observed.constant), self.joint)


@stored("neighbour_vote")
@dataclass(frozen=True, eq=False)
class FittedVote(Fitted):
    """:param prior: the classes' shares or the mean number, for the nodes that no label reaches."""

    prior: np.ndarray
    joint: bool

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        seen, graph = data.observed, data.graph
        # Votes are differences from the prior, so a node that no label reaches keeps the prior.
        votes = np.zeros((len(data), len(self.prior)))
        votes[seen.labelled] = seen.task.as_columns(seen.target[seen.labelled]) - self.prior
        if self.joint:
            openness = np.where(data.labelled, 0, np.where(seen.labelled, _PRESUMED, 1))
            votes, totals = _relaxed(graph, votes, openness), graph.degrees[rows]
        else:
            totals = graph.product(seen.labelled.astype(float))[rows]
        found = self.prior + graph.product(votes)[rows] / np.where(totals > 0, totals, np.inf)[:, None]
        if isinstance(data.task, MultiLabel):
            return data.task.consistent(np.clip(found, 0, 1))
        if len(self.prior) == 1:
            return found[:, 0]
        found[found < _NEGLIGIBLE] = 0
        return found / found.sum(axis=1, keepdims=True)


def _relaxed(graph: Relation, own: np.ndarray, openness: np.ndarray) -> np.ndarray:
    """Solve v = (1 − openness) · own + openness · Wv."""
    is_free = (openness > 0) & (graph.degrees > 0)
    held, left = (1 - openness[:, None]) * own, openness * graph.inverse_degrees
    # The unknown is what the neighbours add to the part that is held.
    pull = graph.product(held, left)
    if not pull.any():
        return held
    if graph.directed:
        added = np.column_stack([_solve_directed(graph, left, column) for column in pull.T])
    else:
        root = np.sqrt(left)
        right_side = pull / np.where(is_free, root, np.inf)[:, None]

        def product(block: np.ndarray) -> np.ndarray:
            return graph.product(block, root, root, scale=-1.0, add=block)

        added = root[:, None] * solve_positive(product, np.ones_like(pull), right_side, _TOLERANCE, _MAX_PRODUCTS)
    change = np.abs(pull + graph.product(added, left) - added).max() / np.abs(own).max()
    if change > 1e-4:
        log.warning("The neighbours' vote did not converge: a further round would change it by up to %.2g.", change)
    return held + added


def _solve_directed(graph: Relation, left: np.ndarray, pull: np.ndarray) -> np.ndarray:
    operator = LinearOperator(
        (graph.size, graph.size), lambda vector: vector - graph.product(vector, left), dtype=float
    )
    return lgmres(operator, pull, rtol=_TOLERANCE, maxiter=_MAX_PRODUCTS // _RESTART, inner_m=_RESTART)[0]
