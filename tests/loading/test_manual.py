"""The examples and tables of docs/job.md and docs/results.md."""

import re
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from kinscore.job import MODELS, Edges, Job, Output, parse_job, read_job_file
from kinscore.loading import load_dataset, open_output
from kinscore.warehouse import RunRecord
from kinscore.warehouse.layout import layouts
from kinscore.warehouse.names import RESULT_COLUMNS

DOCS = Path(__file__).parents[2] / "docs"
JOB, RESULTS = ((DOCS / name).read_text(encoding="utf-8") for name in ("job.md", "results.md"))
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
    houses, churn = (
        load_dataset(job, AS_OF, lambda _, read_only: duckdb.connect(tmp_path / "warehouse.duckdb", read_only))
        for job in jobs
    )
    assert (houses.counts["links"], houses.counts["rows_to_score"], houses.task.transform) == (4, 1, "log")
    assert [churn.counts[name] for name in ("nodes", "links", "training_rows", "rows_to_score")] == [7, 2, 4, 2]
    assert (churn.task.classes.to_pylist(), churn.kept.column_names) == (["no", "yes"], ["region"])
    assert [name for name in houses.counts if f"`{name}`" not in RESULTS] == []


def test_the_example_queries_find_the_latest_run(jobs, tmp_path):
    for day in 2, 1:
        moment = datetime(2025, 1, day, tzinfo=UTC)
        record = RunRecord(job=jobs[0].name, run_id=str(day), as_of=moment, model_id="m", status="published")
        scores = pa.table({"parcel": [day], "prediction": [2.0], "lower": [1.0], "upper": [3.0]})
        open_output(jobs[0]).write(record, scores, None, None, pa.table({"value": [day / 2]}))
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        scores, metrics, runs = (db.sql(sql).fetchall() for sql in re.findall(r"```sql\n(.*?)```", RESULTS, re.DOTALL))
    assert (scores, [row[3] for row in metrics], [row[0].day for row in runs]) == ([(2, 2, 1, 3)], [1], [1, 2])


def test_every_key_and_column_is_described():
    keys = [*Job.model_fields, *Edges.model_fields, *Output.model_fields, *MODELS]
    columns = [*RESULT_COLUMNS, *(name for layout in layouts(None).values() for name in layout.types)]
    assert [key for key in keys if f"`{key}`" not in JOB] == []
    assert [column for column in columns if f"`{column}`" not in RESULTS] == []
