"""Under Airflow's real scheduler, DAG processor and API server, with tasks on two Celery workers."""

import re
import time
from collections import Counter
from datetime import UTC, datetime

import duckdb
import pytest
import yaml

from tests.support.cluster import WORKERS, Cluster
from tests.support.servers import wait_for
from tests.support.warehouse import endless_nodes, query, small_job

pytestmark = pytest.mark.deployed

DAYS = [datetime(2025, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
BOTH = """
import time

def meet(context):
    folder = Path(shared["database"]).parent
    (folder / f"{dag.dag_id}.ready").touch()
    while len(list(folder.glob("*.ready"))) < 2:
        time.sleep(0.005)

group = scoring_group("daily.yaml", name=dag.dag_id, as_of="2025-01-03", output=shared, retries=0)
group.get_child_by_label("write").on_execute_callback = [meet]
"""
REPORT = """
@task
def report(triggering_asset_events=None):
    return [event.extra for events in triggering_asset_events.values() for event in events]

report()
"""
IN_S3 = """
from tests.support.stalling import stall

places = {"artifacts": f"{bucket}/{dag.dag_id}", "output": {"conn_id": "pg", "table": f"{dag.dag_id}.scores"}}
fan_out = {"single": None, "fanned": 2}[dag.dag_id]
scoring_group("bagged.yaml", as_of="2025-01-03", fan_out=fan_out, retry_delay=0, on_execute_callback=stall, **places)
"""
# The body and the options of each DAG.
DAGS = {
    "daily": (
        "scoring_group('daily.yaml', retries=0)",
        "schedule='@daily', start_date=datetime(2025, 1, 1), end_date=datetime(2025, 1, 3)",
    ),
    "left": (BOTH, ""),
    "right": (BOTH, ""),
    "downstream": (REPORT, "schedule=job_assets('daily.yaml', output=shared).scores"),
    "endless": ("LoadGraphOperator(task_id='load', job='endless.yaml')\nairflow_dags('jobs')", ""),
    "single": (IN_S3, ""),
    "fanned": (IN_S3, ""),
}


class Deployment(Cluster):
    preload = ("tests.support.quick_worker", *Cluster.preload)

    def unsold(self, day):
        sql = f"SELECT parcel FROM houses WHERE price IS NULL AND listed < TIMESTAMPTZ '{day}' ORDER BY 1"
        return [parcel for (parcel,) in query(self.job, sql)]


def dated_job(folder):
    """Each day lists more houses. The sources are in the file that the scores go to."""
    job = small_job(folder)
    database = job["output"]["database"]
    with duckdb.connect(database) as connection:
        listed = "TIMESTAMPTZ '2024-12-30 12:00Z' + INTERVAL (greatest(0, parcel[2:]::INT % 8 - 4)) DAY AS listed"
        connection.read_parquet(job["nodes"]["path"]).select(f"*, {listed}").create("houses")
        connection.read_parquet(job["edges"]["path"]).create("adjoining")
    known = "SELECT parcel FROM houses WHERE listed < $as_of"
    return job | {
        "nodes": {"database": database, "sql": "FROM houses WHERE listed < $as_of", "id": "parcel"},
        "edges": {
            "database": database,
            "sql": f"SELECT parcel AS src, neighbour AS dst FROM adjoining WHERE src IN ({known}) AND dst IN ({known})",
        },
        "model": "linear",
        "validation": {"folds": 2},
    }


def bagged_job(folder, s3, bucket):
    """Its sources are in the bucket."""
    job = small_job(folder) | {"model": {"name": "linear", "bagging": {"members": 3}}, "validation": {"folds": 2}}
    for key in "nodes", "edges":
        s3.files.put_file(job[key]["path"], url := f"{bucket}/{key}.parquet")
        job[key] |= {"path": url}
    return job | {"features": ["area"], "gate": False}


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, s3):
    folder, bucket = tmp_path_factory.mktemp("scheduler"), s3.bucket()
    job, shared = dated_job(folder), {"database": str(folder / "shared.duckdb"), "table": "scores"}
    nodes, is_held = endless_nodes(plain := small_job(folder))
    with Deployment(folder) as cluster:
        cluster.job, cluster.shared, cluster.is_held = job, shared, is_held
        (cluster.dags / "jobs").mkdir()
        files = {"daily": job, "endless": plain | {"nodes": nodes}, "jobs/good": job, "jobs/bad": job | {"tagret": 1}}
        for name, content in (files | {"bagged": bagged_job(folder, s3, bucket)}).items():
            (cluster.dags / f"{name}.yaml").write_text(yaml.safe_dump(content))
        for dag_id, (body, options) in DAGS.items():
            cluster.write(body, options, dag_id, shared=shared, bucket=bucket)
        cluster.start(DAGS)
        # No file changes from here on, and it would go on polling.
        cluster.servers.kill("dag-processor")
        yield cluster


@pytest.fixture(autouse=True)
def _both_workers(deployment):
    deployment.start_workers()


@pytest.fixture(scope="module")
def backfilled(deployment):
    """The id of each day's run."""
    days = {"from_date": DAYS[0].isoformat(), "to_date": DAYS[-1].isoformat()}
    deployment.call("POST", "backfills", {"dag_id": "daily", "max_active_runs": 3} | days)
    return dict(zip(DAYS, deployment.wait_for_success("daily", 3), strict=True))


def test_a_backfill_writes_each_days_rows_once(deployment, backfilled):
    expected = [(day, run_id, parcel) for day, run_id in backfilled.items() for parcel in deployment.unsold(day)]
    assert len({len(deployment.unsold(day)) for day in DAYS}) == 3
    assert query(deployment.job, "SELECT as_of, run_id, parcel FROM scores ORDER BY ALL") == expected
    runs = query(deployment.job, "SELECT as_of, run_id, status FROM kinscore_runs ORDER BY ALL")
    assert runs == [(*run, "published") for run in backfilled.items()]
    assert deployment.select("SELECT DISTINCT run_type FROM dag_run WHERE dag_id = 'daily'") == [("backfill",)]
    assert "Folds: 2 of 2" in deployment.logs("daily")


@pytest.mark.parametrize("task", ["load", "write"])
def test_clearing_a_task_writes_its_day_again_and_changes_no_row(deployment, backfilled, task):
    def snapshot():
        counts = [query(deployment.job, f"SELECT count(*) FROM kinscore_{name}") for name in ("runs", "diagnostics")]
        scores = query(deployment.job, "SELECT * EXCLUDE (scored_at) FROM scores ORDER BY ALL")
        return (counts, scores), dict(query(deployment.job, "SELECT DISTINCT as_of, scored_at FROM scores"))

    rows, times = snapshot()
    clear = {"dag_run_id": backfilled[DAYS[1]], "task_ids": [f"daily.{task}"], "include_downstream": True}
    deployment.call("POST", "dags/daily/clearTaskInstances", clear | {"dry_run": False, "only_failed": False})
    deployment.wait_for_success("daily", 3)
    rows_again, times_again = snapshot()
    assert rows_again == rows
    assert [times_again[day] > times[day] for day in DAYS] == [False, True, False]


def test_two_dags_write_one_new_file_at_once_and_trigger_the_dag_that_waits_for_it(deployment):
    runs = {name: deployment.trigger(name) for name in ("left", "right")}
    for name in runs:
        deployment.wait_for_success(name)
    unsold, shared = deployment.unsold(DAYS[-1]), {"output": deployment.shared}
    expected = [(*run, parcel) for run in runs.items() for parcel in unsold]
    assert query(shared, "SELECT job, run_id, parcel FROM scores ORDER BY ALL") == expected
    assert query(shared, "SELECT job, run_id FROM kinscore_runs ORDER BY ALL") == list(runs.items())

    def reported():
        entries = [
            f"dags/downstream/dagRuns/{run}/taskInstances/report/xcomEntries/return_value"
            for run in deployment.wait_for_success("downstream")
        ]
        found = [(each["job"], each["rows"]) for entry in entries for each in deployment.call("GET", entry)["value"]]
        return len(found) >= 2 and sorted(found)

    assert wait_for(reported) == [("left", len(unsold)), ("right", len(unsold))]


def test_a_task_that_is_marked_failed_stops_its_query_and_frees_its_file(deployment):
    run_id = deployment.trigger("endless")
    deployment.servers.wait_for(deployment.is_held)
    start = time.monotonic()
    deployment.call("PATCH", f"dags/endless/dagRuns/{run_id}/taskInstances/load", {"new_state": "failed"})
    wait_for(lambda: not deployment.is_held(), pause=0.05)
    # Airflow's own SIGKILL would come after a minute.
    assert time.monotonic() - start < 30
    wait_for(lambda: "The task was told to stop" in deployment.logs("endless"), lambda: deployment.logs("endless"), 30)


def test_the_api_shows_a_bad_job_file_beside_the_good_one(deployment):
    dags = {each["dag_id"]: each for each in deployment.call("GET", "dags")["dags"]}
    assert 'unknown key "tagret"' in dags["bad"]["description"]
    assert (dags["good"]["has_import_errors"], dags["good"]["tags"]) == (False, [])
    assert deployment.call("GET", "importErrors")["total_entries"] == 0


def test_a_fanned_out_run_equals_the_single_task_although_a_worker_is_killed_in_a_unit(deployment):
    deployment.trigger("fanned")
    deployment.servers.wait_for(lambda: all("Computing " in deployment.logs("fanned", each) for each in WORKERS))
    killed = deployment.kill_stalled_worker()
    deployment.trigger("single")
    for dag_id in "single", "fanned":
        deployment.wait_for_success(dag_id)
    results = deployment.results("fanned")
    assert results == deployment.results("single")
    assert results["scores"]
    assert results["kinscore_metrics"]
    retried = "SELECT task_id, try_number FROM task_instance WHERE dag_id = 'fanned' AND try_number > 1"
    assert deployment.select(retried) == [("bagged.fit_units", 2)]
    # The dead worker had saved one unit and lost another, and that alone is computed twice.
    begun = re.findall(r"Computing ([^\"]+)\.", deployment.logs("fanned"))
    (lost,) = [name for name, times in Counter(begun).items() if times > 1]
    assert f"Computing {lost}." in deployment.logs("fanned", killed)
    assert "price > final fit > member 3" in begun
