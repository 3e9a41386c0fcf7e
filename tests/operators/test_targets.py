import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.warehouse import query


def test_a_dag_scores_two_targets_jointly_with_reasons_in_each_segment_that_can_be_fitted(airflow, tmp_path):
    random, ids = np.random.default_rng(0), np.arange(300)
    spend, hidden = np.sin(ids / 10) + random.normal(0, 0.3, 300), random.random(300) < 0.4
    nodes = {"id": ids, "spend": pa.array(spend, mask=hidden), "stays": pa.array(spend > 0, mask=hidden)}
    nodes["region"] = np.select([ids < 150, ids < 292], ["north", "south"], "isles")
    pq.write_table(pa.table(nodes), tmp_path / "nodes.parquet")
    pq.write_table(pa.table({"src": ids[1:], "dst": ids[:-1]}), tmp_path / "edges.parquet")
    job = {name: str(tmp_path / f"{name}.parquet") for name in ("nodes", "edges")}
    job |= {"name": "two", "target": ["spend", "stays"], "features": [], "model": "dependency_network"}
    job["partition_by"] = "region"
    job["output"] = {"database": str(tmp_path / "out.duckdb"), "table": "scores", "reasons": True}
    run = airflow.run(airflow.write("scoring_group(job, validation={'folds': 2})", job=job))
    assert run.state == "success", run.log
    assert list(run.xcoms["validate"]["summary"]["withheld"]) == ["isles"]
    assert list(run.xcoms["validate"]["summary"]["segments"]) == ["north", "south"]
    for table in ("scores", "scores_reasons"):
        counts = query(job, f"SELECT target, count(DISTINCT id) FROM {table} GROUP BY 1 ORDER BY 1")
        assert counts == [("spend", hidden[:292].sum()), ("stays", hidden[:292].sum())]
