"""A large graph with its nodes renumbered by community, so that most pairs' rows are near each other in memory."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinscore.data import LinkData
from kinscore.data.columns import category_codes
from kinscore.data.pair_covariates import Covariate
from kinscore.graph.communities import find_communities
from kinscore.models.links.guides import Guide, group_factors, relation_factors
from kinscore.models.links.latent.design import Columns, columns_of
from kinscore.models.links.latent.space import Space

# The table of a graph with fewer nodes stays in the cache in any order.
_LARGE = 150_000
_MOST_MEMBERS = 2000


@dataclass(frozen=True, eq=False)
class Renumbered:
    """:param graph: the links alone are renumbered, so covariates come from ``columns``.
    :param rank: each node's new row, or None if it keeps its own.
    """

    graph: LinkData
    columns: Columns
    rank: np.ndarray | None = None

    @classmethod
    def of(cls, data: LinkData) -> "Renumbered":
        if len(data) < _LARGE:
            return cls(data, columns_of(data))
        order = np.argsort(find_communities(data.undirected, np.ones(len(data)), _MOST_MEMBERS), kind="stable")
        rank = np.argsort(order).astype(np.int32)
        columns = {name: partial(_through, order, column) for name, column in columns_of(data).items()}
        return cls(data.with_links(rank[data.src], rank[data.dst]), columns, rank)

    def rare_covariates(self) -> list[tuple[Guide, Covariate]]:
        """Return the categories and further relations that mark too few pairs for other draws of controls to find."""
        data, order = self.graph, slice(None) if self.rank is None else np.argsort(self.rank)
        factors = {
            key: group_factors(category_codes(column))
            for name, column in data.features.columns.items()
            if (key := f"nodematch({name})") in self.columns
        }
        for name, relation in data.others.items():
            factors[f"edgecov({name})"] = relation_factors(relation if data.directed else relation.symmetrised)
        guides = {name: Guide.of(0, left[order], right[order]) for name, (left, right) in sorted(factors.items())}
        return [(guide, self.columns[name]) for name, guide in guides.items() if guide and guide.is_rare]

    def restored(self, space: Space) -> Space:
        if self.rank is None:
            return space
        return replace(space, table=space.table[self.rank], spread=space.spread[self.rank])


def _through(order: np.ndarray, column: Covariate, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    return column(order[src], order[dst])
