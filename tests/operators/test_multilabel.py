from pathlib import Path

import yaml

from kinscore.operators.assets import job_assets
from tests.support.articles import TOPICS, articles_job
from tests.support.warehouse import query
from tests.test_guides import blocks


def test_a_dag_scores_lists_of_labels_under_a_hierarchy(airflow):
    job, file = articles_job(airflow.dags), airflow.dags / "topics.yaml"
    file.write_text(yaml.safe_dump(job))
    assert job_assets(str(file)).sources[-1].uri == (airflow.dags / "topics.csv").as_uri()
    run = airflow.run(airflow.write("scoring_group(job)", job=str(file)))
    assert run.state == "success", run.log
    predicted = query(job, *blocks("targets.md#lists-of-labels", "sql"))
    assert sum(set(TOPICS[id]) <= set(topics) for id, topics in predicted) > 0.8 * len(predicted) > 50
    moran = dict(query(job, "SELECT variable, value FROM kinscore_diagnostics WHERE statistic = 'moran' AND hop = 1"))
    assert min(moran["topics"], moran["topics=music"]) > 0.5
    report = Path(*query(job, "SELECT report FROM kinscore_runs")[0]).read_text()
    assert all(words in report for words in ("Label mixing", "probability of a label", "macro_average_precision"))
