"""The shape of the graph, and how far the labels reach into it."""

import numpy as np

from kinscore.data import Dataset
from kinscore.graph import Relation
from kinscore.graph.components import components


def summarise(data: Dataset, graph: Relation) -> dict[str, float]:
    """Degrees count neighbours, whatever their weights. A panel's rows only look back, so they form no components."""
    degrees = graph.count_neighbours(np.ones(len(data), bool))
    return {
        "nodes": len(data),
        "links": degrees.sum() / (1 if graph.directed else 2),
        "mean_degree": degrees.mean(),
        "max_degree": degrees.max(),
        "linkage": linkage(graph, degrees),
        "labelled_nodes": data.labelled.sum(),
        "scored_without_labelled_neighbour": np.sum(data.scored & (graph.count_neighbours(data.labelled) == 0)),
    } | (_components(data, graph) if data.timeline is None else {})


def linkage(graph: Relation, degrees: np.ndarray) -> float:
    """Jensen and Neville's linkage: the mean of (s − 1) / s over each node's links, then over the nodes.

    Their s is the size of the object that a link leads to. Here it counts the neighbour and the nodes that link to it,
    which is the same where nodes share one entity each, and is defined for any graph. An isolated node has 0.
    """
    others = graph.transposed.count_neighbours(np.ones(graph.size, bool)) if graph.directed else degrees
    return float(np.mean(graph.row_standardised @ (others / (others + 1))))


def _components(data: Dataset, graph: Relation) -> dict[str, float]:
    component = components(graph)
    sizes, has_label = np.bincount(component), np.bincount(component, data.labelled) > 0
    return {
        "isolated_nodes": np.sum(sizes == 1),
        "components": np.count_nonzero(sizes),
        "largest_component": sizes.max(),
        "scored_without_label_in_component": np.sum(data.scored & ~has_label[component]),
    }
