"""Airflow operators for the six stages and a check, and ways to wire them. Importing this loads no numerics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kinscore.operators.assets import job_assets
from kinscore.operators.group import scoring_group
from kinscore.operators.load import LoadGraphOperator
from kinscore.operators.resuming import (
    DiagnoseOperator,
    FitModelOperator,
    ScoreOperator,
    ValidateModelOperator,
)
from kinscore.operators.write import WriteScoresOperator

if TYPE_CHECKING:
    from kinscore.operators.bootstrap import BootstrapOperator
    from kinscore.operators.check import DiagnosticCheckOperator
    from kinscore.operators.folder import airflow_dags
    from kinscore.operators.units import ComputeUnitsOperator, PlanUnitsOperator, plan_for

__all__ = [
    "BootstrapOperator",
    "ComputeUnitsOperator",
    "DiagnoseOperator",
    "DiagnosticCheckOperator",
    "FitModelOperator",
    "LoadGraphOperator",
    "PlanUnitsOperator",
    "ScoreOperator",
    "ValidateModelOperator",
    "WriteScoresOperator",
    "airflow_dags",
    "job_assets",
    "plan_for",
    "scoring_group",
]

# Airflow imports this again for each file that it parses, so what a task group does not need waits until it is named.
_ON_DEMAND = {
    "BootstrapOperator": "bootstrap",
    "ComputeUnitsOperator": "units",
    "DiagnosticCheckOperator": "check",
    "PlanUnitsOperator": "units",
    "airflow_dags": "folder",
    "plan_for": "units",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
