"""The collective classifiers from a job, in panels, and what joint inference buys."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from benchmarks import joint_inference
from kinscore.cli import main
from kinscore.models import build_model
from tests import synthetic
from tests.support.warehouse import query
from tests.test_guides import blocks

pytestmark = pytest.mark.usefixtures("few_trees")

MODELS = ["neighbour_vote", "markov_network", "bayesian_network"]


@pytest.mark.parametrize("model", joint_inference.MODELS)
def test_joint_inference_gains_most_with_strong_autocorrelation_and_few_labels(model):
    weak, strong, labelled = (
        joint_inference.gain(model, *case, 1500, 0) for case in ((0.2, 0.1), (0.9, 0.1), (0.9, 0.7))
    )
    assert strong > max(weak, labelled, 0) + 5


@pytest.fixture(scope="module")
def panel():
    return kinscore.load(**synthetic.panel(400, 6, 3, np.random.default_rng(0)))


@pytest.mark.parametrize("model", MODELS)
def test_in_a_panel_a_row_hears_its_neighbours_past_and_nothing_later(panel, model):
    period, middle = panel.timeline.period, np.unique(panel.timeline.period)[3]
    fitted, rows = build_model(model, panel.task).fit(panel), np.flatnonzero(period == middle)
    seen = panel.hide(rows)
    expected = fitted.predict(seen, rows)
    later, earlier = (
        replace(seen, target=np.where(side, 1 - seen.target, seen.target))
        for side in (period > middle, period < middle)
    )
    assert fitted.predict(later, rows) == pytest.approx(expected, abs=1e-7)
    assert np.abs(fitted.predict(earlier, rows) - expected).mean() > 0.05


def write_job(folder, model, links):
    relation, labels, features = joint_inference.draw(400, 0.9, np.random.default_rng(0))
    src, dst = links(relation).to_scipy().nonzero()
    nodes = {"id": np.arange(400), "y": pa.array(labels, mask=np.arange(400) % 3 == 0), "x": features[:, 0]}
    pq.write_table(pa.table(nodes | {"region": ["north", "south"] * 200}), folder / "nodes.parquet")
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")
    job = {
        "name": "collective",
        "nodes": "nodes.parquet",
        "relations": {"cites": {"path": "edges.parquet", "directed": True}},
        "target": "y",
        "features": ["x", "region"],
        "output": {"database": str(folder / "out.duckdb"), "table": "scores"},
    } | model
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    return job


@pytest.mark.parametrize("source", [blocks(f"collective.md#{name}", "yaml")[0] for name in MODELS], ids=MODELS)
def test_the_manuals_examples_publish(tmp_path, source, monkeypatch):
    monkeypatch.setattr("kinscore.models.collective.descent._WORK", 0)
    job = write_job(tmp_path, yaml.safe_load(source), synthetic.time_ordered)
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    assert query(job, "SELECT count(probability) FROM scores") == [(134,)]
    reported = query(job, "SELECT estimate FROM kinscore_coefficients WHERE term = 'propagation_converged'")
    assert reported == ([(1,)] if "markov" in source else [])


def test_check_shows_a_cycle(tmp_path, capsys):
    write_job(tmp_path, {"model": "bayesian_network"}, lambda relation: relation)
    assert main(["check", str(tmp_path / "job.yaml")]) == 2
    assert "such as 0 → " in capsys.readouterr().err
