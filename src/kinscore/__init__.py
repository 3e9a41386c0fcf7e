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

__all__ = ["diagnose", "fit", "geary", "latent_groups", "load", "load_model", "moran", "validate"]
__all__ += ["correlogram", "getis_ord", "join_counts", "relational_autocorrelation"]
__all__ += ["local_geary", "local_getis_ord", "local_moran"]

_MODULES = {"load": "loading", "diagnose": "diagnostics", "moran": "diagnostics", "geary": "diagnostics"}
_MODULES["latent_groups"] = "resampling.latent_groups"
_MODULES |= dict.fromkeys(("correlogram", "getis_ord", "join_counts", "relational_autocorrelation"), "diagnostics")
_MODULES |= dict.fromkeys(("local_geary", "local_getis_ord", "local_moran"), "diagnostics")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kinscore' has no attribute {name!r}")
    return getattr(import_module(f"kinscore.{_MODULES.get(name, 'api')}"), name)
