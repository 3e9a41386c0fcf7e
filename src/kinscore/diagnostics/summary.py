"""The shape of the graph, and how far the labels reach into it."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from kinscore.data import Dataset
from kinscore.graph import Relation


def summarise(data: Dataset, graph: Relation) -> dict[str, float]:
    """Degrees count neighbours, whatever their weights; components ignore direction."""
    degrees, symmetric = graph.count_neighbours(np.ones(len(data), bool)), graph.undirected()
    # On a symmetric matrix the strong components are the components, and finding them needs no transpose.
    count, components = connected_components(symmetric.to_scipy(), connection="strong")
    has_label = np.bincount(components, data.labelled) > 0
    return {
        "nodes": len(data),
        "links": degrees.sum() / (1 if graph.directed else 2),
        "mean_degree": degrees.mean(),
        "max_degree": degrees.max(),
        "isolated_nodes": np.sum(symmetric.degrees == 0),
        "components": count,
        "largest_component": np.bincount(components).max(),
        "labelled_nodes": data.labelled.sum(),
        "scored_without_labelled_neighbour": np.sum(data.scored & (graph.count_neighbours(data.labelled) == 0)),
        "scored_without_label_in_component": np.sum(data.scored & ~has_label[components]),
    }
