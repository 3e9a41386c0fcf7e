"""Sampling error under dependence along the links."""

from kinscore.resampling.community import CommunityBootstrap
from kinscore.resampling.contract import Bootstrap, Sample, Spread
from kinscore.resampling.methods import make_bootstrap

__all__ = ["Bootstrap", "CommunityBootstrap", "Sample", "Spread", "make_bootstrap"]
