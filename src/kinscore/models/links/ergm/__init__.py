"""Exponential random graph models: P(y) ∝ exp(θᵀg(y)), for statistics g of the graph y."""

from kinscore.models.links.ergm.model import Ergm

__all__ = ["Ergm"]
