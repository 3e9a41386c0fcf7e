"""The matrix J of each network effect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinscore.data import Dataset
from kinscore.graph import Relation, Weights


@dataclass(frozen=True, eq=False)
class TwoHops:
    """J² less its diagonal, for an undirected relation: a node's own label does not come back to it."""

    relation: Relation

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return self.relation.inverse_degrees * self.relation.column_squares(self.relation.inverse_degrees)

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        return self.relation.normalised @ (self.relation.normalised @ block) - self._diagonal[:, None] * block


def couplings(data: Dataset, two_hops: bool) -> dict[tuple[str, str], Weights | TwoHops]:
    """Return each J by term and relation.

    In a panel J is the mean over the neighbours' past, since scaling by how many rows depend on a row,
    or letting them vote, would look into the future.
    """
    found: dict[tuple[str, str], Weights | TwoHops] = {}
    for name, relation in data.relations.items():
        if data.timeline is not None:
            found["network_effect", name] = relation.row_standardised
            continue
        found["network_effect", name] = relation.normalised
        if relation.directed:
            found["network_effect_reverse", name] = relation.normalised.transposed
        if two_hops:
            found["network_effect_two_hops", name] = TwoHops(relation.undirected())
    return found
