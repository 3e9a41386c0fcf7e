"""Objects on disk or in an object store, as versioned JSON plus arrays. Nothing is ever pickled."""

from kinscore.artifacts.folder import ArtifactError, exists, fingerprint, restore, save
from kinscore.artifacts.location import Location, locate, remove

__all__ = ["ArtifactError", "Location", "exists", "fingerprint", "locate", "remove", "restore", "save"]
