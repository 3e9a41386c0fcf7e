"""The links between the nodes."""

from kinscore.graph.edge_list import EdgeList
from kinscore.graph.relation import Relation, Weights

__all__ = ["EdgeList", "Relation", "Weights"]
