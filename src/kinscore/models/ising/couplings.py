"""The matrix J of each network effect."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.graph import Relation, Weights


@dataclass(frozen=True, eq=False)
class TwoHops:
    """J² less its diagonal, with direction ignored: a node's own label does not come back to it."""

    relation: Relation

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        relation = self.relation.symmetrised
        return relation.normalised @ (relation.normalised @ block) - relation.return_chances[:, None] * block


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
            found["network_effect_two_hops", name] = TwoHops(relation)
    return found
