"""Airflow operators for the six stages, and a task group that wires them. Importing this loads no numerics."""

from kinscore.operators.group import scoring_group
from kinscore.operators.load import LoadGraphOperator
from kinscore.operators.resuming import (
    DiagnoseOperator,
    FitModelOperator,
    ScoreOperator,
    ValidateModelOperator,
    WriteScoresOperator,
)

__all__ = [
    "DiagnoseOperator",
    "FitModelOperator",
    "LoadGraphOperator",
    "ScoreOperator",
    "ValidateModelOperator",
    "WriteScoresOperator",
    "scoring_group",
]
