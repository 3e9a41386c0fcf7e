"""Measures of how much linked nodes resemble each other."""

from kinscore.diagnostics.autocorrelation import Autocorrelation, geary, moran
from kinscore.diagnostics.table import diagnose

__all__ = ["Autocorrelation", "diagnose", "geary", "moran"]
