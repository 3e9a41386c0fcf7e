"""The examples and tables of the pages on jobs, panels, relations and results."""

import re
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kinscore.demo.churn import churn
from kinscore.demo.files import store_panel
from kinscore.demo.fraud import fraud
from kinscore.job import (
    MODELS,
    Edges,
    Job,
    Nearby,
    Nodes,
    Output,
    Previous,
    Same,
    Then,
    Through,
    Validation,
    parse_job,
    read_job_file,
)
from kinscore.loading import load_dataset, open_output
from kinscore.stages import STAGES, Run
from kinscore.warehouse import Connection, RunRecord
from kinscore.warehouse.layout import layouts
from kinscore.warehouse.names import RESULT_COLUMNS

pytestmark = pytest.mark.usefixtures("few_trees", "quick_diagnostics")

DOCS = Path(__file__).parents[2] / "docs"
JOB, RESULTS, PANELS, RELATIONS, LIBRARY = (
    (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("job", "results", "panels", "relations", "library")
)
AS_OF = datetime(2025, 1, 3, tzinfo=UTC)
WAREHOUSE = """
    copy (select range parcel, nullif(range, 0) * 100 price, 50 area, 9 age, 2134 zip from range(5)) to '{houses}';
    create table adjoining as select range a, range + 1 b from range(4);
    create schema crm;
    create table crm.customers as
        select range customer_id, ['yes', 'no'][range % 2 + 1] churned, range tenure, 'basic' "plan", 'north' region,
            if(range < 2, 'open', 'closed') status
        from range(6);
    create table calls as
        select range caller, 9 callee, 2.5 "minutes", date '2025-01-01' + range::int called_at from range(6);
"""


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "data").mkdir()
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute(WAREHOUSE.format(houses=tmp_path / "data/houses.parquet"))
    jobs = []
    for text in re.findall(r"```yaml\n(.*?)```", JOB, re.DOTALL):
        (tmp_path / "job.yaml").write_text(text)
        jobs.append(parse_job(read_job_file(tmp_path / "job.yaml"), tmp_path))
    return jobs


def test_the_example_jobs_load(jobs, tmp_path):
    houses, calls = (
        load_dataset(job, AS_OF, lambda name: Connection(name, "duckdb", str(tmp_path / "warehouse.duckdb")))
        for job in jobs
    )
    assert (houses.counts["links"], houses.counts["rows_to_score"], houses.task.transform) == (4, 1, "log")
    assert [calls.counts[name] for name in ("nodes", "links", "training_rows", "rows_to_score")] == [7, 2, 4, 2]
    assert (calls.task.classes.to_pylist(), calls.kept.column_names) == (["no", "yes"], ["region"])
    assert [name for name in houses.counts if f"`{name}`" not in RESULTS] == []


def test_the_example_queries_find_the_latest_run(jobs, tmp_path):
    for day in 2, 1:
        moment = datetime(2025, 1, day, tzinfo=UTC)
        record = RunRecord(job=jobs[0].name, run_id=str(day), as_of=moment, model_id="m", status="published")
        scores = pa.table({"parcel": [day], "prediction": [2.0], "lower": [1.0], "upper": [3.0]})
        open_output(jobs[0]).write(record, scores, None, None, pa.table({"value": [day / 2]}))
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        scores, metrics, runs = (db.sql(sql).fetchall() for sql in blocks(RESULTS, "sql") if "_reasons" not in sql)
    assert (scores, [row[3] for row in metrics], [row[0].day for row in runs]) == ([(2, 2, 1, 3)], [1], [1, 2])


def test_every_key_and_column_is_described():
    keys = [
        *Job.model_fields,
        *Edges.model_fields,
        *Nodes.model_fields,
        *Output.model_fields,
        *Validation.model_fields,
        *MODELS,
    ]
    linking = [
        *Same.model_fields,
        *Through.model_fields,
        *Then.model_fields,
        *Nearby.model_fields,
        *Previous.model_fields,
    ]
    assert [key for key in linking if f"`{key}`" not in RELATIONS] == []
    columns = [*RESULT_COLUMNS, *(name for layout in layouts(None).values() for name in layout.names)]
    assert [key for key in keys if f"`{key}`" not in JOB] == []
    assert [column for column in columns if f"`{column}`" not in RESULTS] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run(text, folder, sql):
    """Run a job file through every stage, and query what it wrote."""
    (folder / "job.yaml").write_text(text)
    job = parse_job(read_job_file(folder / "job.yaml") | {"artifacts": "artifacts"}, folder)
    file = folder / "warehouse.duckdb"
    started = Run.start(
        job, "manual", AS_OF, connections=lambda name: Connection(name, "duckdb", str(file)), in_process=True
    )
    for stage in STAGES.values():
        stage(started)
    with duckdb.connect(file) as db:
        return db.sql(sql).fetchall()


def test_the_panel_example_scores_the_open_month(tmp_path):
    store_panel(churn(400, datetime(2025, 6, 1, tzinfo=UTC)), tmp_path / "warehouse.duckdb")
    sql = "select month::varchar, count(distinct customer_id), count(probability), count(region) from ml.churn_scores"
    assert run(blocks(PANELS, "yaml")[0], tmp_path, f"{sql} group by all") == [("2025-01-01", 400, 400, 400)]


def test_the_relations_example_ranks_the_open_accounts(tmp_path):
    tables = fraud(2000)
    for name, table in tables.items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    sql = "select count(distinct rank), count(probability) from fraud_scores"
    job = blocks(RELATIONS, "yaml")[0] + "validation: {folds: 2}\n"
    assert run(job, tmp_path, sql) == [(tables["accounts"]["confirmed_fraud"].null_count, 0)]


def test_the_chain_example_links_accounts_that_paid_one_merchant(tmp_path):
    tables = {
        "accounts": {"id": [1, 2, 3], "y": [1.0, 2.0, 3.0]},
        "cards": {"account_id": [1, 2, 3], "card_id": [10, 20, 30]},
        "payments": {
            "card": [10, 20, 30],
            "merchant_id": [5, 5, 5],
            "paid_at": [datetime(2025, 1, day) for day in (1, 2, 3)],
        },
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    (tmp_path / "job.yaml").write_text(blocks(RELATIONS, "yaml")[1])
    rest = {
        "name": "j",
        "nodes": "accounts.parquet",
        "target": "y",
        "features": [],
        "output": {"database": "w", "table": "s"},
    }
    job = parse_job(read_job_file(tmp_path / "job.yaml") | rest, tmp_path)
    assert load_dataset(job, AS_OF).graph.degrees.tolist() == [1, 1, 0]


def test_the_networkx_example_comes_back_as_it_went_in():
    names = {}
    exec("".join(blocks(LIBRARY, "python")[-1:]), names)
    assert sorted(names["back"].edges(data="weight")) == sorted(names["club"].edges(data="weight"))
    assert (names["again"].graph.to_scipy() != names["matrix"]).nnz == 0
