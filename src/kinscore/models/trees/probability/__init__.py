"""Relational probability trees (Neville, Jensen, Friedland and Hay, 2003)."""

from kinscore.models.trees.probability.learner import TreeLearner
from kinscore.models.trees.probability.model import ProbabilityTree

__all__ = ["ProbabilityTree", "TreeLearner"]
