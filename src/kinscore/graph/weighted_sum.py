"""Several relations as one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add as plus

import numpy as np
from scipy.sparse import csr_array, hstack

from kinscore.graph.relation import Relation
from kinscore.graph.strongest import strongest


def typical_degree(degrees: np.ndarray) -> float:
    return float(np.median(degrees[degrees > 0])) if degrees.any() else 1.0


@dataclass(frozen=True, eq=False)
class WeightedSum(Relation):
    """Σ weight · part. The parts stay as they are, so a factored one stays factored."""

    parts: tuple[Relation, ...]
    weights: tuple[float, ...]

    @classmethod
    def balanced(cls, parts: list[Relation], strengths: list[float]) -> "WeightedSum":
        """Scale each part so that the typical node with such links has its strength as their total weight.

        Unscaled, a relation with large entities or weights in a small unit would drown the others.
        """
        typical = [typical_degree(part.degrees) for part in parts]
        return cls(tuple(parts), tuple(float(each) for each in np.divide(strengths, typical)))

    @property
    def directed(self) -> bool:  # type: ignore[override]
        return any(part.directed for part in self.parts)

    @property
    def size(self) -> int:
        return self.parts[0].size

    @property
    def links(self) -> int:
        return sum(part.links for part in self.parts)

    @property
    def transposed(self) -> "WeightedSum":
        return self._each(lambda part: part.transposed) if self.directed else self

    def _each(self, change: Callable[[Relation], Relation]) -> "WeightedSum":
        return WeightedSum(tuple(map(change, self.parts)), self.weights)

    @property
    def _terms(self) -> list[tuple[Relation, float]]:
        return list(zip(self.parts, self.weights, strict=True))

    def product(
        self,
        block: np.ndarray,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        *,
        scale: float = 1.0,
        add: np.ndarray | None = None,
        add_scale: float = 1.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        for part, weight in self._terms:
            add = out = part.product(block, left, right, scale=scale * weight, add=add, add_scale=add_scale, out=out)
            add_scale = 1.0
        assert out is not None
        return out

    def column_squares(self, left: np.ndarray) -> np.ndarray:
        return reduce(np.add, (weight**2 * part.column_squares(left) for part, weight in self._terms))

    def mutual_sum(self, scale: np.ndarray) -> float:
        return np.nan

    def count_neighbours(self, among: np.ndarray) -> np.ndarray:
        """A neighbour counts once in each relation."""
        return reduce(np.add, (part.count_neighbours(among) for part in self.parts))

    def shortlist(self, rows: np.ndarray, values: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
        entries, sums = zip(*(part.shortlist(rows, values, count) for part in self.parts), strict=True)
        total = reduce(plus, (weight * each for weight, each in zip(self.weights, entries, strict=True)))
        return strongest(total, count), np.dot(self.weights, sums)

    def take(self, rows: np.ndarray) -> "WeightedSum":
        return self._each(lambda part: part.take(rows))

    def regroup(self, sources: np.ndarray, targets: np.ndarray, size: int) -> "WeightedSum":
        return self._each(lambda part: part.regroup(sources, targets, size))

    def undirected(self) -> "WeightedSum":
        """Each directed part is added to its transpose."""
        return self._each(lambda part: part.undirected()) if self.directed else self

    def across(self, groups: np.ndarray) -> "WeightedSum":
        return self._each(lambda part: part.across(groups))

    def structure(self) -> tuple[csr_array, csr_array]:
        scaled = [[weight * each for each in part.structure()] for part, weight in self._terms]
        return reduce(plus, (pairs for pairs, _ in scaled)), hstack([members for _, members in scaled], format="csr")

    def factors(self) -> tuple[csr_array, csr_array, csr_array]:
        pairs, left, right = zip(*(part.factors() for part in self.parts), strict=True)
        scaled = [[weight * each for weight, each in zip(self.weights, side, strict=True)] for side in (pairs, left)]
        return reduce(plus, scaled[0]), hstack(scaled[1], format="csr"), hstack(right, format="csr")

    def without_giants(self, limit: float) -> tuple[Relation, csr_array]:
        rest, giants = zip(*(part.without_giants(limit) for part in self.parts), strict=True)
        return WeightedSum(rest, self.weights), hstack(giants, format="csr")

    def to_scipy(self) -> csr_array:
        return reduce(plus, (weight * part.to_scipy() for part, weight in self._terms))
