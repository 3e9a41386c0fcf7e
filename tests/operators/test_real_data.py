"""Public data through the ``airflow dags test`` command, with half of the labels hidden."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.support.warehouse import query


def half_labelled(shared, name, folder):
    """Return a job on a data set under the scoreboard's rule, and the hidden labels by id."""
    entry = json.loads((shared / "reference" / "scoreboard.json").read_text())[name]
    nodes, target = pq.read_table(shared / "data" / name / "nodes.parquet"), entry["target"]
    hidden = pa.array(np.random.RandomState(0).random_sample(len(nodes)) >= 0.5)
    known = pc.if_else(hidden, None, nodes[target])
    pq.write_table(nodes.drop_columns(target).append_column(target, known), folder / "nodes.parquet")
    job = {
        "nodes": str(folder / "nodes.parquet"),
        "edges": str(shared / "data" / name / "edges.parquet"),
        "target": target,
        "features": entry["features"],
        "output": {"database": str(folder / "out.duckdb"), "table": "scores"},
    }
    truth = nodes.filter(hidden)
    return job, dict(zip(truth["id"].to_pylist(), truth[target].to_pylist(), strict=True))


def predictions(job, name, truth):
    found = dict(query(job, f"SELECT id, prediction FROM scores WHERE job = '{name}'"))
    assert found.keys() == truth.keys()
    return np.array([found[node] for node in truth])


def test_ising_errs_on_at_most_14_percent_of_coras_hidden_topics(airflow, shared, tmp_path):
    job, truth = half_labelled(shared, "cora", tmp_path)
    airflow.command("dags", "test", airflow.write("scoring_group(job, name='cora', model='ising')", job=job))
    error = np.mean(predictions(job, "cora", truth) != list(truth.values()))
    print(f"cora: {error:.4f}")
    assert error <= 0.14


def test_autoregression_has_at_most_six_tenths_of_the_linear_error_on_house_prices(airflow, shared, tmp_path):
    job, truth = half_labelled(shared, "house", tmp_path)
    # The regression of the reference results. benchmarks/real_data.py has wider ones, of which the widest is over 0.6.
    nodes = pq.read_table(job["nodes"])
    for name in ("tla", "lotsize"):
        nodes = nodes.append_column(f"log_{name}", pc.ln(nodes[name]))
    pq.write_table(nodes, job["nodes"])
    job["features"], models = ["age", "log_tla", "log_lotsize", "rooms", "beds"], ["linear", "lag", "error"]
    body = "for model in models: scoring_group(job, name=model, model=model, transform='log')"
    airflow.command("dags", "test", airflow.write(body, job=job, models=models))
    loss = {model: np.mean(np.log(predictions(job, model, truth) / list(truth.values())) ** 2) for model in models}
    print(f"house: {loss}")
    assert min(loss["lag"], loss["error"]) <= 0.6 * loss["linear"]
