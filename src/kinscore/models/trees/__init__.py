"""Single trees that people can read."""

from kinscore.models.trees.columns import Column
from kinscore.models.trees.tree import FittedTree, Tree

__all__ = ["Column", "FittedTree", "Tree"]
