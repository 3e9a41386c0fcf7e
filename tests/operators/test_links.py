import pyarrow as pa
import pyarrow.parquet as pq

from kinscore.operators.assets import job_assets
from tests.links.jobs import follows_job
from tests.support.warehouse import query


def test_a_dag_scores_candidate_links_and_checks_the_graph(airflow):
    job, pairs = follows_job(airflow.dags), airflow.dags / "pairs.parquet"
    pq.write_table(pa.table({"src": ["m0", "m0"], "dst": ["m1", "m3"], "why": ["stranger", "friend"]}), pairs)
    del job["score"]
    job |= {"candidates": str(pairs), "output": job["output"] | {"keep": ["why"]}}
    assert job_assets(job).sources[-1].uri == pairs.as_uri()
    body = """
        group = scoring_group(job)
        group["diagnose"] >> DiagnosticCheckOperator(task_id="check", statistic="transitivity", at_least=0.1)
    """
    run = airflow.run(airflow.write(body, job=job), "2025-03-01")
    assert run.state == "success", run.log
    assert query(job, "SELECT why FROM scores ORDER BY rank") == [("friend",), ("stranger",)]
