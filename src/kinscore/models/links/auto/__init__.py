"""The default model of links: a blend of the other models, the simple scores, walks and spectra."""

from kinscore.models.links.auto.model import AutoLinks

__all__ = ["AutoLinks"]
