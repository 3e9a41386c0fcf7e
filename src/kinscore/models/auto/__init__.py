"""The default model: a cross-fitted blend of own features, neighbours' features and neighbours' labels."""

from kinscore.models.auto.model import Auto

__all__ = ["Auto"]
