"""Latent space models: nodes have unseen positions, and those that are close tend to link."""

from kinscore.models.links.latent.model import LatentSpace

__all__ = ["LatentSpace"]
