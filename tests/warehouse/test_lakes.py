"""What is particular to stores that are made of files. What all stores promise is in the contract's tests."""

from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from kinscore.errors import JobError
from kinscore.job import parse_job
from kinscore.warehouse.lakes.tables import LakeTables
from tests.support import stores
from tests.support.lakes import Lake
from tests.test_guides import blocks

KINDS = ["parquet", "delta", "iceberg"]
METRICS = pa.table({"metric": ["rmse"]})


@pytest.fixture
def lake(request, tmp_path, monkeypatch):
    kind, _, on_s3 = request.param.partition(" ")
    return Lake.make(kind, tmp_path, monkeypatch, request.getfixturevalue("s3") if on_s3 else None)


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


def day(number):
    """Finer than the milliseconds of Delta's statistics."""
    return stores.day(number) + timedelta(microseconds=123456)


def write(sink, model_id, number=1, ids=(1, 2), side=None, **fields):
    scores, details = pa.table({"id": list(ids)}), (None, None, METRICS)
    stores.write(
        sink, model_id, scores=scores, side=side and {side: scores}, details=details, as_of=day(number), **fields
    )


def holding(lake, text):
    return [file for file in Path(lake.place["path"]).rglob("*") if file.is_file() and text in file.read_bytes()]


def before_commit(monkeypatch, sink, table, action):
    """Do something once, after a write has read its tables and just before it commits to one."""
    with sink.store.open(write=False) as tables:
        kind = type(tables)
    assert issubclass(kind, LakeTables)
    commit, pending = kind.commit, [action]

    def hooked(self, change, unit):
        if change.table == table and pending:
            pending.pop()()
        return commit(self, change, unit)

    monkeypatch.setattr(kind, "commit", hooked)


@on("parquet", "delta")
def test_a_write_that_dies_between_tables_is_not_recorded_and_its_retry_gives_the_right_rows(lake, monkeypatch):
    def die():
        raise KeyboardInterrupt

    sink = lake.sink({"name": (job := "it's \\ a/b")})
    write(sink, "a", job=job, side="local")
    for table in "scores", "kinscore_runs":
        before_commit(monkeypatch, sink, table, die)
        with pytest.raises(KeyboardInterrupt):
            write(sink, "b", ids=[2, 3], job=job, side="local")
        assert lake.rows("id") == ([(1,), (2,)] if table == "scores" else [(2,), (3,)])
        assert sink.records("metrics", job, until=day(9))["model_id"].to_pylist() == ["a"]
    write(sink, "b", ids=[2, 3], job=job, side="local")
    assert lake.rows("model_id", "id") == lake.rows("model_id", "id", table="scores_local") == [("b", 2), ("b", 3)]
    for table in "kinscore_runs", "kinscore_metrics":
        assert lake.rows("model_id", table=table) == [("a",), ("b",)]


@on("parquet s3", "delta s3", "iceberg")
def test_a_writer_that_is_overtaken_starts_again_and_nothing_is_lost(lake, monkeypatch):
    sink = lake.sink(mode="merge")
    before_commit(monkeypatch, sink, "scores", lambda: write(sink, "b", 2, [2, 3]))
    write(sink, "a", 1, [1, 2])
    assert lake.rows("id", "model_id") == [(1, "a"), (2, "b"), (3, "b")]
    before_commit(monkeypatch, sink, "scores", lambda: write(sink, "d", 4, [4, 5]))
    write(sink, "c", 3, [3, 4])
    assert lake.rows("id", "model_id") == [(1, "a"), (2, "b"), (3, "c"), (4, "d"), (5, "d")]
    assert lake.rows("model_id", table="kinscore_runs") == [(name,) for name in "abcd"]


@on("delta s3", "iceberg")
def test_two_writers_of_a_new_day_leave_the_scores_of_one(lake, monkeypatch):
    sink = lake.sink()
    write(sink, "a")
    before_commit(monkeypatch, sink, "scores", lambda: write(sink, "b", 2))
    write(sink, "c", 2)
    assert lake.rows("model_id") == [("a",), ("a",), ("c",), ("c",)]


@on("parquet s3", "iceberg s3")
def test_retention_and_erasing_on_s3(lake):
    sink = lake.sink(retention="2 days")
    for number, model_id in (30, "a"), (32, "b"), (33, "c"):
        write(sink, model_id, number)
    assert sink.erase("j", "id", "2") == {"scores": 2}
    assert lake.rows("model_id", "id") == [("b", 1), ("c", 1)]
    assert sink.records("runs", "j", since=day(31), until=day(32))["model_id"].to_pylist() == ["b"]


@on(*KINDS)
def test_a_type_that_would_not_come_back_is_refused_before_any_fit(lake):
    with pytest.raises(JobError, match=r'"My Wait" is INTERVAL, which .* cannot keep exactly'):
        lake.sink().check(pa.schema({"id": pa.int64(), "My Wait": pa.month_day_nano_interval()}))


@on("parquet", "delta", "delta s3")
def test_a_name_that_looks_like_a_url_or_a_pattern_is_only_a_name(lake):
    name = "Sc or%41es#?*'"
    write(lake.sink(table=f"ml.{name}"), "a")
    sink = lake.sink(table=f"ml.{name.lower()}")
    write(sink, "b")
    assert sink.scores("j", [day(1)], ["model_id"])[0].to_pylist() == ["b", "b"]
    parent = f"{lake.place['path']}/ml"
    found = lake.s3.files.ls(parent) if lake.s3 else map(str, Path(parent).iterdir())
    assert [each.rpartition("/")[2] for each in found if "kinscore" not in each.rpartition("/")[2]] == [name]


@on("parquet")
def test_a_glob_meets_only_whole_files_and_an_erased_id_is_in_none(lake, monkeypatch):
    sink, seen, replace = lake.sink(mode="replace"), [], Path.replace
    write(sink, "a", ids=["kept", "to be erased"])
    monkeypatch.setattr(Path, "replace", lambda *paths: (seen.append(lake.rows("model_id")), replace(*paths)))
    write(sink, "b", 2, ["kept", "to be erased"])
    assert seen[0] == [("a",), ("a",)]
    assert seen[1] == seen[-1] == [("b",), ("b",)]
    sink.erase("j", "id", "to be erased")
    assert not holding(lake, b"erased")
    sink.erase("j", "id", "kept")
    assert lake.rows("id") == []


@on("parquet")
def test_plain_files_do_not_change_over_between_one_and_many(lake):
    write(lake.sink(), "a")
    with pytest.raises(JobError, match="holds this job's scores from mode run"):
        lake.sink(mode="merge").check(pa.schema({"id": pa.int64()}))
    with pytest.raises(JobError, match="holds this job's scores from mode run"):
        write(lake.sink(mode="merge"), "b", 2)
    assert lake.rows("model_id", table="kinscore_runs") == [("a",)]


@on("parquet", "delta")
def test_a_table_of_the_other_format_is_left_alone(lake):
    write(lake.sink(), "a")
    with pytest.raises(JobError, match=rf"Set output\.format to {lake.kind}"):
        write(lake.sink(format={"parquet": "delta", "delta": "parquet"}[lake.kind]), "b")
    assert lake.rows("model_id") == [("a",), ("a",)]


@on("iceberg")
def test_an_iceberg_table_keeps_few_snapshots_and_no_id_in_its_manifests(lake):
    sink = lake.sink()
    write(sink, "a")
    table = lake.catalog.load_table("ml.scores")
    table.transaction().set_properties({"kinscore.snapshots-to-keep": "1"}).commit_transaction()
    write(sink, "b")
    assert len(table.refresh().snapshots()) == 1
    assert lake.rows("model_id") == [("b",), ("b",)]
    (task,) = table.scan().plan_files()
    assert {table.schema().find_column_name(number) for number in task.file.lower_bounds} == {"job", "as_of"}


@on("delta")
def test_after_erasing_from_delta_a_vacuum_leaves_the_id_in_no_file(lake):
    write(sink := lake.sink(), "a", ids=["kept", "to be erased"])
    sink.erase("j", "id", "to be erased")
    assert holding(lake, b"erased")
    (erasing,) = blocks("sources.md#lakes", "python")
    exec(erasing.replace("/data/lake/ml/churn_scores", lake.folder("scores")), {})
    assert (holding(lake, b"erased"), lake.rows("id")) == ([], [("kept",)])


@on("parquet s3")
def test_a_bucket_that_is_missing_or_closed_is_refused_at_once(lake):
    schema = pa.schema({"id": pa.int64()})
    with pytest.raises(JobError, match="Access Denied"):
        lake.sink(conn_id=None).check(schema)
    with pytest.raises(JobError, match="bucket does not exist"):
        lake.sink(path="s3://misspelt/lake").check(schema)


@pytest.mark.parametrize(
    ("output", "nodes", "message"),
    [
        ({"path": "/data/out"}, "/data", "would lie in the source of the nodes"),
        ({"path": "/data"}, "/data/*/*.parquet", "would lie in the source of the nodes"),
        ({"path": "s3://bucket"}, "s3a://bucket/scores/", "would lie in the source of the nodes"),
        ({"path": "/data", "table": '"..".scores'}, "/n", "may not start with a dot"),
        ({"path": "/data/scores.parquet"}, "/n", "and not a file"),
        ({"path": "gs://bucket/lake"}, "/n", "or an s3:// URL"),
        ({"path": "s3://key:hunter/2@bucket/lake"}, "/n", "may hold no login"),
        ({"database": "/w.duckdb", "format": "delta"}, "/n", "format goes with path"),
    ],
)
def test_a_mistake_about_the_path_is_named(output, nodes, message):
    with pytest.raises(JobError, match=message):
        stores.Place({"table": "scores"} | output).sink({"nodes": nodes})


def test_the_guides_examples_are_parts_of_jobs():
    job = {"name": "j", "nodes": "n.parquet", "edges": "e.parquet", "target": "y", "features": []}
    job |= {"output": {"database": "w.duckdb", "table": "scores"}}
    jobs = [parse_job(job | yaml.safe_load(example), Path()) for example in blocks("sources.md#lakes", "yaml")]
    assert {each.output.format for each in jobs} == {None, "delta"}
