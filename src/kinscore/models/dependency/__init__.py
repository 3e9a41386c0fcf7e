"""Relational dependency networks: a conditional model for each target, and inference that ties the rows together."""

from kinscore.models.dependency.model import DependencyNetwork

__all__ = ["DependencyNetwork"]
