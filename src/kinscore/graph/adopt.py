"""Take a user's own graph where a relation is expected."""

from typing import Any

import numpy as np
from scipy import sparse

from kinscore.errors import DataError
from kinscore.graph.edge_list import EdgeList
from kinscore.graph.relation import Relation


def as_relation(graph: Any) -> Relation:
    """Accept a relation, a SciPy matrix, or a networkx graph with its nodes in their own order."""
    if isinstance(graph, Relation):
        return graph
    if hasattr(graph, "is_multigraph"):
        import networkx

        graph = networkx.to_scipy_sparse_array(graph)
    if not sparse.issparse(graph) or graph.shape[0] != graph.shape[-1]:
        raise DataError("graph: expected a dataset's graph, a square SciPy matrix or a networkx graph.")
    links = sparse.coo_array(graph, dtype=float)
    if not (np.isfinite(links.data) & (links.data >= 0)).all():
        raise DataError("graph: some weights are negative, NaN or infinite. Remove those links.")
    return EdgeList.from_pairs(graph.shape[0], links.row, links.col, links.data, directed=True)
