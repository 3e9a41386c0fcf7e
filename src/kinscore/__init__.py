"""Graph-aware batch scoring for Apache Airflow.

The library's names are imported on first use, so that parsing a DAG loads no numerics.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinscore.api import fit, load_model, validate
    from kinscore.diagnostics import (
        correlogram,
        diagnose,
        geary,
        getis_ord,
        join_counts,
        local_geary,
        local_getis_ord,
        local_moran,
        moran,
        relational_autocorrelation,
    )
    from kinscore.loading import load
    from kinscore.resampling.latent_groups import latent_groups
    from kinscore.resampling.statistic import bootstrap
    from kinscore.screening import screen

__all__ = [
    "bootstrap",
    "correlogram",
    "diagnose",
    "fit",
    "geary",
    "getis_ord",
    "join_counts",
    "latent_groups",
    "load",
    "load_model",
    "local_geary",
    "local_getis_ord",
    "local_moran",
    "moran",
    "relational_autocorrelation",
    "screen",
    "validate",
]

# The other names are diagnostics.
_MODULES = {
    "bootstrap": "resampling.statistic",
    "fit": "api",
    "latent_groups": "resampling.latent_groups",
    "load": "loading",
    "load_model": "api",
    "screen": "screening",
    "validate": "api",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kinscore' has no attribute {name!r}")
    return getattr(import_module(f"kinscore.{_MODULES.get(name, 'diagnostics')}"), name)
