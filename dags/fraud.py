"""Rank the open accounts from a few confirmed cases of fraud, and from what the accounts have in common.

`kinscore demo fraud` generates the data and runs this DAG.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from kinscore.operators import scoring_group

with DAG("kinscore_fraud", schedule="@daily", start_date=datetime(2025, 1, 1, tzinfo=UTC), doc_md=__doc__):
    scoring_group("jobs/fraud.yaml")
