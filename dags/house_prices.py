"""Value the houses that have not sold, from their own columns and from the sales next door.

This DAG wires the six operators itself, which leaves room for tasks of your own between them.
`kinscore demo house_prices` generates the data and runs it.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG, chain

from kinscore.operators import (
    DiagnoseOperator,
    FitModelOperator,
    LoadGraphOperator,
    ScoreOperator,
    ValidateModelOperator,
    WriteScoresOperator,
)

with DAG("kinscore_house_prices", schedule="@weekly", start_date=datetime(2025, 1, 1, tzinfo=UTC), doc_md=__doc__):
    chain(
        LoadGraphOperator(task_id="load", job="jobs/house_prices.yaml"),
        DiagnoseOperator(task_id="diagnose"),
        FitModelOperator(task_id="fit"),
        ValidateModelOperator(task_id="validate"),
        ScoreOperator(task_id="score"),
        WriteScoresOperator(task_id="write"),
    )
