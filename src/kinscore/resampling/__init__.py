"""Sampling error under dependence along the links."""

from kinscore.resampling.community import CommunityBootstrap, Spread

__all__ = ["CommunityBootstrap", "Spread"]
