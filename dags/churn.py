"""Predict who will leave this month, from their own columns and from who has left among those they call.

`kinscore demo` generates the data and runs this DAG.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from kinscore.operators import scoring_group

with DAG("kinscore_churn", schedule="@monthly", start_date=datetime(2025, 1, 1, tzinfo=UTC), doc_md=__doc__):
    scoring_group("jobs/churn.yaml")
