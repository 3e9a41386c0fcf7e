"""The report of a job on links, and its positions as another job's features."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import yaml
from scipy.spatial.distance import pdist

from kinscore.models.links import Layout
from kinscore.report.charts import Axis
from kinscore.report.facts import Facts
from kinscore.report.link_aggregates import of_layout
from kinscore.report.sections import layout
from tests.links.graphs import communities
from tests.links.jobs import follows_job
from tests.report.test_runs import report
from tests.support.warehouse import query
from tests.test_guides import blocks


def test_a_node_model_that_is_trained_on_mondays_positions_scores_with_tuesdays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, (first, second) = np.random.default_rng(0), np.triu_indices(120, 1)
    places = random.uniform(-2, 2, (120, 2))
    # Tuesday's newcomers stretch the graph the other way, which turns a fit's principal axes.
    places[:80, 1] *= 0.6
    places[80:, 1] = random.choice([-1, 1], 40) * random.uniform(1.2, 3, 40)
    is_linked = random.random(len(first)) < 1 / (1 + np.exp(4 * pdist(places) - 4))
    spend = pa.array(places[:, 0], mask=np.arange(120) >= 60)
    contacts, spending = (yaml.safe_load(each) for each in blocks("links.md#positions-and-blocks", "yaml"))
    for day, size, mode in (1, 80, "train"), (2, 120, "score"):
        tables = {"customers": pa.table({"id": np.arange(120), "spend": spend})[:size]}
        tables["calls"] = pa.table({"src": first, "dst": second}).filter(is_linked & (second < size))
        with duckdb.connect("warehouse.duckdb") as connection:
            for name, table in tables.items():
                connection.from_arrow(table).query("rows", f"CREATE OR REPLACE TABLE {name} AS FROM rows")
        page = report(contacts, "both" if day == 1 else mode, day)
        report(spending, mode, day)
    rows, predicted = np.array(query(spending, "SELECT id, prediction FROM spending")).T
    assert len(rows) == 60
    assert np.corrcoef(predicted, places[rows.astype(int), 0])[0, 1] > 0.9
    assert "Positions" in page.texts["h3"]


def test_the_reports_of_a_fit_of_scoring_and_of_a_refusal_agree_with_the_tables(tmp_path):
    job = follows_job(tmp_path)
    job["output"] |= {"positions": True}
    job["edges"].pop("time")
    page = report(job)
    lifts = "metric = 'loss_reduction' AND baseline <> 'constant'"
    lift, lower, upper = min(query(job, f"SELECT value, lower, upper FROM kinscore_metrics WHERE {lifts}"))
    verdict = rf"The model is better than the simple scores.* {lift:.1%} less .*interval {lower:.1%} to {upper:.1%}\)"
    assert re.match(verdict, page.texts["li"][0])
    drawn = {"Degree distribution", "AUC", "Calibration", "Block matrix", "Degrees", "Shared partners", "Distances"}
    assert drawn <= set(page.texts["h3"])
    assert not re.search(r"\bm\d+\b|hidden labels", page.text)

    with duckdb.connect(job["output"]["database"]) as connection:
        connection.execute("UPDATE scores_positions SET block = block + 700")
    page = report(job, "score", 2)
    assert query(job, "SELECT min(block), count(*) FROM scores_positions GROUP BY as_of") == [(700, 102)] * 2
    assert {"700", "701", "702"} <= set(page.texts["text"])
    assert drawn & set(page.texts["h3"]) == {"Degree distribution", "Block matrix"}

    page = report(job | {"gate": {"require": [{"metric": "auc", "at_least": 0.999}]}}, day=3)
    assert page.headline == "Nothing was published: the gate refused"
    assert drawn <= set(page.texts["h3"])
    assert query(job, "SELECT count(DISTINCT as_of) FROM scores_positions") == [(2,)]


def test_the_guides_fit_has_its_goodness_of_fit_and_takes_earlier_numbers():
    exec("".join(blocks("links.md#goodness-of-fit", "python")), names := {})
    fit = names["fit"]
    assert set(fit.goodness_of_fit["statistic"].to_pylist()) == {"degree", "shared_partners", "distance"}
    assert "simulat" in fit.misses
    earlier = {"id": fit.positions["id"], "block": 9 - fit.positions["block"].to_numpy()}
    assert fit.positions_like(earlier)["block"].to_pylist() == earlier["block"].tolist()


@pytest.mark.parametrize("dimensions", [1, 5])
def test_the_drawings_of_a_large_graph_are_of_a_sample_and_of_the_largest_blocks(dimensions):
    data, random = communities(3000), np.random.default_rng(0)
    fitted = Layout(random.normal(size=(3000, dimensions)), np.arange(3000) % 30, None, random.random((30, 30)))
    facts = Facts(record=None, table="", level=0.95, bootstrap="", aggregates={"": of_layout(data, fitted, 0)})
    positions, matrix = layout.section(facts).figures
    assert sum(shape.attributes.get("d", "").count("M") for shape in positions.chart.shapes) == 1500
    assert list(positions.chart.legend) == ["block 0", "block 1", "block 2", "block 3", "others"]
    assert matrix.title == "Block matrix: the largest 24 of 30"


def test_a_logarithmic_axis_has_ticks_around_a_single_value():
    assert all(len(Axis.of_logarithms("", [value], str).ticks) >= 2 for value in np.linspace(-3, 1, 97))
