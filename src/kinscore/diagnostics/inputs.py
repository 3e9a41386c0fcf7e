"""Check what a user hands to a statistic."""

from numbers import Integral

import numpy as np

from kinscore.errors import DataError
from kinscore.graph import Relation
from kinscore.graph.adopt import as_relation


def checked(graph: object, values: object, permutations: int) -> tuple[Relation, np.ndarray]:
    """Return the relation, and a number or NaN for each of its nodes."""
    relation = checked_graph(graph, permutations)
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"values: expected numbers, with NaN for an unknown one ({error}).") from None
    if numbers.shape != (relation.size,):
        raise DataError(f"values: expected one number for each of {relation.size:,} nodes, not shape {numbers.shape}.")
    if np.isinf(numbers).any():
        raise DataError("values: some are infinite. Replace them with NaN to leave those nodes out.")
    return relation, numbers


def checked_graph(graph: object, permutations: int) -> Relation:
    check_permutations(permutations)
    return as_relation(graph)


def check_permutations(permutations: int) -> None:
    if not isinstance(permutations, Integral) or permutations < 0:
        raise DataError(f"permutations: {permutations!r} is negative or not whole. Use 0 for the analytic test alone.")


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return z, centred and scaled to Σ‖z‖² = n whatever the unit, and the columns' means on that scale."""
    means = values.mean(axis=0)
    centred = values - means
    largest = np.abs(centred).max()
    centred /= largest
    spread = np.sqrt(np.vdot(centred, centred) / len(centred))
    centred /= spread
    return centred, means / largest / spread


def why_undefined(graph: Relation, values: np.ndarray) -> str | None:
    """Say why values, a row for each node of the graph, have no autocorrelation to measure."""
    if len(values) < 4:
        return f"undefined: it needs 4 nodes with a value, and there are {len(values)}"
    if np.all(values == values[0]):
        return "undefined: every node has the same value"
    return None if graph.degrees.any() else "undefined: no two nodes with a value are linked"
