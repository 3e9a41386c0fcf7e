"""Mapped tasks in a DAG. Their results on real workers are in ``test_scheduler.py``."""

import re

import pytest

from tests.operators.test_folder import TASKS, write_folder
from tests.test_guides import blocks, set_up

FIT = ["fit", "fit_plan", "fit_units"]
AGAIN = ["fit_plan_2", "fit_units_2"]
SCORE = ["score_plan", "score_units"]
OTHERS = ["load", "diagnose", "validate", "score", "write"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("job", FIT),
        ("job, 'score'", []),
        ("job, model={'name': 'lag', 'bagging': True}", FIT + AGAIN),
        ("job, edges=job['edges'] | {'hops': [1, 2]}", FIT + AGAIN),
        ("'{{ params.file }}'", FIT + AGAIN + SCORE),
    ],
)
def test_only_the_stages_with_work_to_share_get_more_tasks(airflow, job, arguments, expected):
    dag = airflow.write(f"scoring_group({arguments}, fan_out=3, pool='ml')", job=job)
    assert sorted(airflow.parse(dag, "[task.label for task in dag.tasks]")) == sorted(OTHERS + expected)
    assert airflow.parse(dag, "{(t.pool, t.retries, t.retry_delay.seconds) for t in dag.tasks}") == {("ml", 2, 60)}


def test_a_job_file_fans_out_its_own_dag(airflow, job):
    write_folder(airflow, {"prices.yaml": job | {"airflow": {"fan_out": 5}}})
    assert sorted(airflow.parse("folder", TASKS)["prices"]) == sorted(OTHERS + FIT)
    assert airflow.parse("folder", "dag.get_task('prices.fit_plan').fan_out") == 5


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("scoring_group(job, 'score', fan_out=0)", "from 1 to 1,024"),
        ("scoring_group(job, fan_out=True)", "not True"),
        ("plan_for(DiagnoseOperator(task_id='x'), 2)", "has no work to share"),
        ("BootstrapOperator(task_id='x', statistic=len, replicate=5)", 'Did you mean "replicates"?'),
    ],
)
def test_a_mistake_is_an_import_error(airflow, job, body, message):
    assert message in airflow.parse(airflow.write(body, job=job))


def test_a_stage_follows_an_empty_plan_and_not_a_skipped_one(airflow, job):
    body = """
        from airflow.sdk.exceptions import AirflowSkipException

        @task
        def skip():
            raise AirflowSkipException

        skip() >> plan_for(FitModelOperator(task_id="unwanted"), 2, rounds=2)
        load = LoadGraphOperator(task_id="load", job=job, model="linear")
        load >> FitModelOperator(task_id="fit") >> plan_for(ScoreOperator(task_id="score"), 2)
    """
    run = airflow.run(airflow.write(body, job=job))
    succeeded = {name for name, state in run.states.items() if state != "skipped"}
    assert (run.state, succeeded) == ("success", {"load", "fit", "score_plan", "score"}), run.log


def test_a_mapped_task_that_cannot_see_the_run_says_where_to_put_it(airflow, job):
    body = """
        import shutil

        def elsewhere(context):
            if context["ti"].map_index >= 0:
                shutil.rmtree(Path(job["output"]["database"]).parent / ".kinscore", ignore_errors=True)

        load = LoadGraphOperator(task_id="load", job=job)
        load >> plan_for(FitModelOperator(task_id="fit"), 1, on_execute_callback=elsewhere)
    """
    run = airflow.run(airflow.write(body, job=job))
    assert (run.states["fit_units"], run.tries["fit_units"], run.states["fit"]) == ("failed", 1, "upstream_failed")
    assert "object-store URL such as s3://bucket/kinscore" in run.log


def test_the_manuals_dags(airflow):
    set_up(airflow.dags)
    for source in blocks("many_machines.md", "python"):
        dag_id = re.search(r'DAG\("(\w+)"', source)[1]
        (airflow.dags / f"{dag_id}.py").write_text(source)
    assert airflow.parse("churn_fanned_out", "dag.get_task('churn.fit_plan').fan_out") == 4
    run = airflow.run("churn_rate", None)
    assert run.state == "success", run.log
    assert (len(run.xcoms["rate_plan"]), run.xcoms["rate_units"]) == (2, {"units": 20})
    assert 0 < run.xcoms["rate"]["lower"] < run.xcoms["rate"]["value"] < run.xcoms["rate"]["upper"] < 1
