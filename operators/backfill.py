"""Whether Airflow made a run for a time that has passed."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import Context

# More than a queue or a few retries would explain.
_LEAST_DELAY = timedelta(days=1)


def backfill_kind(context: Context) -> str | None:
    """Say in a few words what kind of run for the past this is, if it is one.

    Airflow marks a backfill, but a catch-up run is an ordinary scheduled one that starts long after it was due.
    """
    run = context["dag_run"]
    if run.run_type == "backfill":
        return "a backfill"
    if run.run_type != "scheduled" or not context["dag"].catchup:
        return None
    start, end = run.data_interval_start, run.data_interval_end
    allowed = max(_LEAST_DELAY, end - start) if start and end else _LEAST_DELAY
    return "a catch-up run" if datetime.now(UTC) - run.run_after > allowed else None
