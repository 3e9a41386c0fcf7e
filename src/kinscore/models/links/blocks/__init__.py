"""Stochastic block models: nodes fall into blocks, and the chance of a link depends on the blocks of its ends."""

from kinscore.models.links.blocks.model import BlockModel

__all__ = ["BlockModel"]
