"""The links between the nodes."""

from kinscore.graph.edge_list import EdgeList
from kinscore.graph.relation import Relation, Weights
from kinscore.graph.shared_entities import SharedEntities
from kinscore.graph.weighted_sum import WeightedSum

__all__ = ["EdgeList", "Relation", "SharedEntities", "WeightedSum", "Weights"]
