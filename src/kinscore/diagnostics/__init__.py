"""Measures of how much linked nodes resemble each other."""

from kinscore.diagnostics.autocorrelation import geary, getis_ord, moran, relational_autocorrelation
from kinscore.diagnostics.joins import JoinCounts, join_counts
from kinscore.diagnostics.local import LocalStatistic, local_geary, local_getis_ord, local_moran
from kinscore.diagnostics.node_table import local_schema, local_table
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.rings import correlogram
from kinscore.diagnostics.table import diagnose, diagnose_links

__all__ = [
    "Autocorrelation",
    "JoinCounts",
    "LocalStatistic",
    "correlogram",
    "diagnose",
    "diagnose_links",
    "geary",
    "getis_ord",
    "join_counts",
    "local_geary",
    "local_getis_ord",
    "local_moran",
    "local_schema",
    "local_table",
    "moran",
    "relational_autocorrelation",
]
