"""Measures of how much linked nodes resemble each other."""

from kinscore.diagnostics.autocorrelation import Autocorrelation, geary, moran
from kinscore.diagnostics.node_table import local_schema, local_table
from kinscore.diagnostics.table import diagnose

__all__ = ["Autocorrelation", "diagnose", "geary", "local_schema", "local_table", "moran"]
