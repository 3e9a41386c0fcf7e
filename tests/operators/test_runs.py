"""Whole DAG runs."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
import yaml

from tests.support.warehouse import endless_nodes, leak_the_target, query, rewrite, unlabelled

STAGES = ["load", "diagnose", "fit", "validate", "score", "write"]
QUICK_RETRY = "default_args={'retry_delay': timedelta(0)}"
SCORES = "SELECT as_of, model_id, parcel, prediction, lower, upper FROM scores ORDER BY ALL"


@pytest.fixture
def job(job):
    return job | {"model": "linear", "validation": {"folds": 2}}


def connection(**fields):
    return {"AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "duckdb"} | fields)}


def assert_failed_once_at(run, stage, message):
    assert (run.state, run.states[stage], run.tries[stage]) == ("failed", "failed", 1)
    assert message in run.log


def test_a_run_publishes_scores_and_passes_on_only_a_small_summary(airflow, job):
    job["model"] = "error"
    run = airflow.run(airflow.write("scoring_group(job)", "default_args={'do_xcom_push': False}", job=job))
    assert run.states == dict.fromkeys(STAGES, "success"), run.log
    model_id, as_of = run.xcoms["fit"]["summary"]["model_id"], datetime(2025, 1, 1, tzinfo=UTC)
    found = query(job, "SELECT job, run_id, as_of, model_id, count(*) FROM scores GROUP BY ALL")
    assert found == [("prices", run.run_id, as_of, model_id, unlabelled(job))]
    assert run.xcoms.keys() == set(STAGES)
    assert all(xcom.keys() == {"location", "summary"} and len(json.dumps(xcom)) < 1500 for xcom in run.xcoms.values())
    assert "Lift over the graph-blind model" in run.log


def test_a_rerun_leaves_the_same_scores_and_another_date_adds_its_own(airflow, job):
    dag = airflow.write("scoring_group(job)", job=job)
    airflow.run(dag)
    first = query(job, SCORES)
    assert airflow.run(dag).state == "success"
    assert query(job, SCORES) == first
    airflow.run(dag, "2025-01-02")
    assert query(job, SCORES)[: len(first)] == first
    assert len(query(job, SCORES)) == 2 * unlabelled(job)


def test_a_connection_serves_as_source_and_output(airflow, job):
    with duckdb.connect(job["output"]["database"]) as database:
        database.read_parquet(job["nodes"]["path"]).create("houses")
        database.read_parquet(job["edges"]["path"]).create("adjoining")
    keywords = {
        "nodes": {"conn_id": "warehouse", "table": "houses", "id": "parcel"},
        "edges": {"conn_id": "warehouse", "sql": "SELECT parcel AS src, neighbour AS dst FROM adjoining"},
        "output": {"conn_id": "warehouse", "table": "ml.scores"},
    }
    dag = airflow.write("scoring_group(**job)", job=job | keywords)
    run = airflow.run(dag, env=connection(host=job["output"]["database"]))
    assert run.state == "success", run.log
    assert query(job, "SELECT count(*) FROM ml.scores") == [(unlabelled(job),)]
    assert Path(run.xcoms["load"]["location"]).is_relative_to(airflow.home / ".kinscore")


@pytest.mark.parametrize(
    ("conn_id", "env", "message"),
    [
        ("warehouse", {"AIRFLOW_CONN_WAREHOUSE": "duckdb:///some/file.duckdb"}, "opens an in-memory database"),
        ("duckdb_default", {}, 'Airflow has no connection "duckdb_default"'),
        ("warehouse", connection(conn_type="sqlite"), "is of type sqlite"),
    ],
)
def test_a_connection_that_would_lose_the_scores_is_refused_at_load(airflow, job, conn_id, env, message):
    dag = airflow.write("scoring_group(job)", QUICK_RETRY, job=job | {"output": {"conn_id": conn_id, "table": "t"}})
    assert_failed_once_at(airflow.run(dag, env=env), "load", message)


@pytest.mark.parametrize("path", ["jobs/prices.yaml", "jobs/{{ params.file }}.yaml"])
def test_a_job_file_is_rendered_and_its_paths_start_beside_it(airflow, job, path):
    folder = airflow.dags / "jobs"
    folder.mkdir()
    shutil.move(job["nodes"]["path"], folder / "houses_20250101.parquet")
    job["nodes"]["path"] = "houses_{{ ds_nodash }}.parquet"
    job |= {"seed": "{{ params.seed }}", "validation": {"folds": "{{ params.seed - 4 }}"}}
    (folder / "prices.yaml").write_text(yaml.safe_dump(job))
    body = "scoring_group(path, as_of='{{ macros.ds_add(ds, -1) }}', model='{{ params.model }}')"
    run = airflow.run(airflow.write(body, "params={'seed': 7, 'model': 'lag', 'file': 'prices'}", path=path))
    assert run.state == "success", run.log
    ((as_of, resolved),) = query(job, "SELECT as_of, resolved_job FROM kinscore_runs")
    resolved = json.loads(resolved)
    assert as_of == datetime(2024, 12, 31, tzinfo=UTC)
    assert (resolved["seed"], resolved["validation"]["folds"], resolved["model"]["name"]) == (7, 3, "lag")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ("seed='{{ ds }}'", "seed: must be a valid integer"),
        ("as_of='{{ run_id }}'", "is not a date or time"),
        ("target='{{ no_such_name }}'", "The job cannot be rendered"),
    ],
)
def test_a_template_that_renders_badly_fails_without_a_retry(airflow, job, keywords, message):
    dag = airflow.write(f"scoring_group(job, {keywords})", QUICK_RETRY, job=job)
    assert_failed_once_at(airflow.run(dag), "load", message)


def test_as_of_is_the_end_of_the_data_interval(airflow, job):
    schedule = "schedule=__import__('airflow.sdk').sdk.CronDataIntervalTimetable('0 6 * * *', 'UTC')"
    airflow.run(airflow.write("scoring_group(job)", schedule, job=job), "2025-01-05")
    assert query(job, "SELECT as_of FROM kinscore_runs") == [(datetime(2025, 1, 4, 6, tzinfo=UTC),)]


def test_as_of_is_run_after_where_there_is_no_interval_and_a_job_can_come_from_python(airflow, job):
    body = """
        from kinscore.job import Job
        scoring_group(Job(**job), seed=task(lambda: 3, task_id="seed")())
    """
    when = datetime(2025, 3, 1, 12, tzinfo=UTC)
    airflow.run(airflow.write(body, job=job), None, run_after=when)
    assert query(job, "SELECT as_of, resolved_job ->> 'seed' FROM kinscore_runs") == [(when, "3")]


def test_a_secret_rendered_into_the_job_goes_no_further(airflow, job, tmp_path):
    job["train"] = {"where": "style <> '{{ conn.warehouse.password }}'"}
    run = airflow.run(airflow.write("scoring_group(job)", job=job), env=connection(password="correct-horse"))
    ((recorded,),) = query(job, "SELECT resolved_job FROM kinscore_runs")
    assert json.loads(recorded)["train"]["where"] == "style <> '***'"
    files = [path.read_text() for path in (tmp_path / ".kinscore").rglob("*.json")]
    assert files
    assert "correct-horse" not in "".join([run.log, json.dumps(run.xcoms), *files])


def test_bad_data_fails_without_a_retry_and_writes_nothing(airflow, job, tmp_path):
    rewrite(job["nodes"], "FROM source UNION ALL FROM source WHERE parcel = 'P00007'")
    before = set(tmp_path.iterdir())
    run = airflow.run(airflow.write("scoring_group(job)", QUICK_RETRY, job=job))
    assert_failed_once_at(run, "load", "P00007")
    assert set(tmp_path.iterdir()) == before


def test_a_locked_warehouse_is_retried(airflow, job):
    body = """
        import subprocess, sys
        holders = []
        HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"

        def lock():
            command = [sys.executable, "-c", HOLD, job["output"]["database"]]
            holders.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            holders[0].stdout.readline()

        chain(
            LoadGraphOperator(task_id="load", job=job),
            [DiagnoseOperator(task_id="diagnose"), FitModelOperator(task_id="fit")],
            ValidateModelOperator(task_id="validate"),
            ScoreOperator(task_id="score"),
            task(lock)(),
            WriteScoresOperator(task_id="write", on_retry_callback=lambda context: holders[0].communicate()),
        )
    """
    run = airflow.run(airflow.write(body, QUICK_RETRY, job=job), env={"KINSCORE_LOCK_WAIT": "0.1"})
    assert (run.state, run.tries["write"]) == ("success", 2), run.log
    assert "another process still holds" in run.log
    assert query(job, "SELECT count(*) FROM scores") == [(unlabelled(job),)]


def test_a_refusal_is_recorded_fails_without_a_retry_and_leaves_earlier_scores(airflow, job):
    dag = airflow.write("scoring_group(job)", QUICK_RETRY, job=job)
    airflow.run(dag)
    published = query(job, "FROM scores ORDER BY parcel")
    leak_the_target(job)
    run = airflow.run(dag)
    assert_failed_once_at(run, "validate", "gives the target away")
    assert run.states["write"] == "upstream_failed"
    assert query(job, "FROM scores ORDER BY parcel") == published
    assert query(job, f"SELECT status FROM kinscore_runs WHERE run_id = '{run.run_id}'") == [("refused",)]
    for table in "diagnostics", "coefficients", "metrics":
        assert query(job, f"FROM kinscore_{table} WHERE run_id = '{run.run_id}'")


def test_a_gate_set_to_skip_skips_the_write_and_what_follows_it_and_the_run_succeeds(airflow, job):
    job |= {"gate": {"require": [{"metric": "r2", "at_least": 0.999}], "otherwise": "skip"}}
    run = airflow.run(airflow.write("scoring_group(job) >> task(lambda: 1, task_id='after')()", QUICK_RETRY, job=job))
    expected = dict.fromkeys(STAGES, "success") | {"write": "skipped", "after": "skipped"}
    assert (run.state, run.states, run.tries["write"]) == ("success", expected, 1), run.log
    assert "requires at least 0.999" in run.log
    assert query(job, "SELECT status, gate FROM kinscore_runs") == [("refused", "refused")]
    assert ("scores",) not in query(job, "SHOW TABLES")


def test_with_no_links_the_features_score_and_undefined_figures_are_null(airflow, job):
    rewrite(job["edges"], "FROM source LIMIT 0")
    run = airflow.run(airflow.write("scoring_group(job, model='auto')", job=job))
    assert run.state == "success", run.log
    assert "There are no links" in run.log
    assert {row["value"] for row in run.xcoms["diagnose"]["summary"]["statistics"]} == {None}
    assert query(job, "SELECT count(prediction), max(labelled_neighbours) FROM scores") == [(unlabelled(job), 0)]


def test_with_nothing_to_score_the_run_is_recorded_and_earlier_scores_stay(airflow, job):
    airflow.run(airflow.write("scoring_group(job)", job=job))
    published = query(job, SCORES)
    run = airflow.run(airflow.write("scoring_group(job, score={'where': 'false'})", job=job))
    assert run.state == "success", run.log
    assert "Nothing to score" in run.log
    assert query(job, f"SELECT status FROM kinscore_runs WHERE run_id = '{run.run_id}'") == [("empty",)]
    assert query(job, SCORES) == published


def test_two_groups_of_one_job_in_a_row_each_keep_to_their_own_run(airflow, job):
    body = """
        second = job | {"output": job["output"] | {"table": "plain_scores"}}
        scoring_group(job | {"model": "error"}, group_id="a") >> scoring_group(second, group_id="b")
    """
    assert airflow.run(airflow.write(body, job=job)).state == "success"
    models = "SELECT DISTINCT model FROM {} JOIN kinscore_runs USING (model_id)"
    assert query(job, models.format("scores")) == [("error",)]
    assert query(job, models.format("plain_scores")) == [("linear",)]


def test_a_group_can_be_mapped_over_jobs(airflow, job):
    jobs = [job | {"name": model, "model": model} for model in ("linear", "lag")]
    body = """
        @task_group
        def each(job):
            scoring_group(job)

        each.expand(job=jobs)
    """
    run = airflow.run(airflow.write(body, jobs=jobs))
    found = query(job, "SELECT DISTINCT scores.job, model FROM scores JOIN kinscore_runs USING (model_id) ORDER BY 1")
    assert found == [("lag", "lag"), ("linear", "linear")], run.log


def test_a_task_that_cannot_see_the_files_says_what_to_set(airflow, job):
    body = """
        import shutil
        load = LoadGraphOperator(task_id="load", job=job)
        task(lambda run: shutil.rmtree(run["location"]), task_id="lose")(load.output) >> FitModelOperator(task_id="fit")
    """
    assert_failed_once_at(airflow.run(airflow.write(body, QUICK_RETRY, job=job)), "fit", "a folder that they all mount")


def test_a_stage_with_no_load_upstream_says_how_to_wire_it(airflow):
    run = airflow.run(airflow.write("FitModelOperator(task_id='fit')", QUICK_RETRY))
    assert_failed_once_at(run, "fit", "must follow one finished LoadGraphOperator")


@pytest.mark.parametrize(
    ("run_type", "catchup", "hours_late", "refusal"),
    [
        ("backfill", False, 0, "is a backfill"),
        ("scheduled", True, 30, "is a catch-up run"),
        ("scheduled", True, 3, None),
        ("scheduled", False, 30, None),
        ("manual", True, 30, None),
    ],
)
def test_a_run_for_the_past_over_undated_sources_is_refused_at_load(
    airflow, job, run_type, catchup, hours_late, refusal
):
    options = f"schedule='@daily', start_date=datetime(2025, 1, 1), catchup={catchup}, {QUICK_RETRY}"
    dag = airflow.write("LoadGraphOperator(task_id='load', job=job)", options, job=job)
    airflow.mark_runs(dag, run_type)
    run = airflow.run(dag, run_after=datetime.now(UTC) - timedelta(hours=hours_late))
    if refusal:
        assert_failed_once_at(run, "load", refusal)
    else:
        assert run.state == "success", run.log


def test_a_timeout_stops_a_query_and_frees_its_file(airflow, job):
    job["nodes"], is_held = endless_nodes(job)
    body = """
        import kinscore.stages
        LoadGraphOperator(task_id="load", job=job, retries=0, execution_timeout=timedelta(seconds=1))
    """
    run = airflow.run(airflow.write(body, job=job))
    assert_failed_once_at(run, "load", "AirflowTaskTimeout")
    assert "Not waiting" not in run.log
    assert not is_held()
