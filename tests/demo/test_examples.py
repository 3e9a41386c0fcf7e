"""The demo's jobs on its data, without Airflow."""

from datetime import UTC, date, datetime

import duckdb
import pytest

from kinscore.demo.churn import churn
from kinscore.demo.files import WAREHOUSE, set_up, store_panel
from kinscore.errors import JobError
from kinscore.job import parse_job, read_job_file
from kinscore.stages import STAGES, Run, describe
from kinscore.warehouse import Connection
from tests.support.warehouse import query


def run(example, folder, as_of, **changes):
    """Run an example as it is set up, and return what it prints."""
    file = folder / "dags" / "jobs" / f"{example}.yaml"
    job = parse_job(read_job_file(file) | {"artifacts": "artifacts"} | changes, file.parent)
    started = Run.start(
        job,
        str(as_of),
        as_of,
        connections=lambda name: Connection(name, "duckdb", str(folder / WAREHOUSE)),
        in_process=True,
    )
    return "\n".join(describe(name, stage(started)) for name, stage in STAGES.items())


def ask(folder, sql):
    return query({"output": {"database": str(folder / WAREHOUSE)}}, sql)


@pytest.mark.usefixtures("few_trees")
def test_churn_scores_the_current_month_and_again_in_a_later_one(tmp_path):
    set_up("churn", tmp_path)
    for now in datetime(2030, 1, 31, 23, tzinfo=UTC), datetime(2030, 3, 1, tzinfo=UTC):
        store_panel(churn(500, now), tmp_path / WAREHOUSE)
        printed = run("churn", tmp_path, now)
    scored = ask(tmp_path, "SELECT month, count(*) FROM ml.churn_scores GROUP BY as_of, month ORDER BY month")
    assert scored == [(date(2030, 1, 1), 500), (date(2030, 3, 1), 500)]
    assert all(text in printed for text in ("6,000 rows (one per id and period)", "rows follow their neighbours"))


def test_the_demo_keeps_this_months_edits_and_never_replaces_a_table_of_the_users(tmp_path):
    tables, file = churn(20), tmp_path / WAREHOUSE
    store_panel(tables, file)
    with duckdb.connect(file) as connection:
        connection.execute("DELETE FROM calls")
    store_panel(tables, file)
    assert ask(tmp_path, "FROM calls") == []
    with duckdb.connect(file) as connection:
        connection.execute("CREATE OR REPLACE TABLE calls AS SELECT 1")
    with pytest.raises(JobError, match='"calls" that the demo did not make'):
        store_panel(tables, file)
    assert ask(tmp_path, "FROM calls") == [(1,)]


@pytest.mark.usefixtures("quick_diagnostics")
def test_fraud_ranks_the_open_accounts_and_finds_the_rings(tmp_path):
    set_up("fraud", tmp_path)
    printed = run("fraud", tmp_path, datetime(2025, 1, 1, tzinfo=UTC), validation={"folds": 3})
    assert all(text in printed for text in ("(device, address, nearby)", "confirmed cases", "along nearby"))
    ((is_open,),) = ask(tmp_path, f"SELECT count(*) FROM '{tmp_path}/data/accounts.parquet' WHERE status = 'open'")
    assert ask(tmp_path, "SELECT count(DISTINCT rank), count(probability) FROM fraud_scores") == [(is_open, 0)]
    lift = "SELECT lower FROM kinscore_metrics WHERE metric = 'loss_reduction' AND baseline = 'linear'"
    assert ask(tmp_path, lift)[0][0] > 0.2
