import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import kinscore
from kinscore.diagnostics import local_table
from kinscore.graph import SharedEntities
from tests import synthetic


def diagnosed(data):
    rows = kinscore.diagnose(data).to_pylist()
    return {(row["variable"], row["statistic"]): row for row in rows if row["hop"] in (None, 1)}


def test_many_features_are_tested_by_the_approximation_and_the_target_still_by_permutations(monkeypatch):
    random = np.random.default_rng(0)
    data = synthetic.dataset(synthetic.graph("nearest", 300, random), random.random(300), random.random((300, 3)))
    permuted, key = diagnosed(data), (next(iter(data.features.columns)), "moran")
    monkeypatch.setattr("kinscore.diagnostics.measures._PERMUTED_FEATURE_CELLS", 899)
    rows, target = diagnosed(data), (data.task.target, "moran")
    assert "permutations" in permuted[key]["note"]
    assert "approximation" in rows[key]["note"]
    assert rows[key]["p_value"] == pytest.approx(permuted[key]["p_value"], abs=0.08)
    assert rows[target] == permuted[target]


def test_only_the_columns_that_have_no_statistic_are_null_and_say_why():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 50, random)
    columns = {"normal": random.random(50), "constant": np.full(50, 0.1), "zero": np.zeros(50), "one": ["a"] * 50}
    features = {name: pa.array(values) for name, values in columns.items()}
    features |= {"null": pa.nulls(50, pa.float64()), "null text": pa.nulls(50, pa.string())}
    rows = diagnosed(synthetic.dataset(relation, random.random(50), features))
    assert rows["normal", "moran"]["value"] == pytest.approx(kinscore.moran(relation, columns["normal"]).value)
    for name in features.keys() - {"normal"}:
        for row in (rows[name, "moran"], rows[name, "geary"]):
            assert (row["value"], row["p_value"], row["note"][:10]) == (None, None, "undefined:")


def test_residuals_are_those_of_least_squares_on_the_labelled_rows():
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", 300, random)
    features, target = synthetic.autoregressive("error", relation, random)
    target, design = synthetic.hide(target, 0.6, random), np.column_stack([np.ones(300), features])
    residual = target - design @ np.linalg.lstsq(design[target == target], target[target == target])[0]
    row = diagnosed(synthetic.dataset(relation, target, features))["residual", "moran"]
    assert (row["value"], row["p_value"] < 0.001) == (pytest.approx(kinscore.moran(relation, residual).value), True)


@pytest.mark.parametrize("directed", [False, True])
def test_assortativity_and_the_summary_match_networkx(directed):
    random = np.random.default_rng(0)
    relation = synthetic.from_links(205, np.transpose(synthetic.nearest_pairs(200, random, 2)), directed)
    classes = synthetic.gibbs(relation, np.zeros((205, 3)), 1.5, random)
    graph = nx.from_scipy_sparse_array(relation.to_scipy(), create_using=nx.DiGraph if directed else nx.Graph)
    nx.set_node_attributes(graph, dict(enumerate(classes)), "y")
    rows = diagnosed(synthetic.dataset(relation, classes, classes=3))
    assert rows["y", "assortativity"]["value"] == pytest.approx(nx.attribute_assortativity_coefficient(graph, "y"))
    found = [rows[None, name]["value"] for name in ("nodes", "links", "isolated_nodes", "components")]
    assert found == [205, graph.number_of_edges(), 5, nx.number_connected_components(graph.to_undirected())]


def test_linkage_and_effective_size_of_nodes_that_share_one_entity_each():
    random, entities = np.random.default_rng(0), np.arange(4000) // 10
    relation = SharedEntities.of(4000, np.arange(4000), entities)
    rows = diagnosed(synthetic.dataset(relation, random.standard_normal(400)[entities] + random.standard_normal(4000)))
    assert rows[None, "linkage"]["value"] == pytest.approx(1 - 400 / 4000)
    # n / (1 + (m − 1) r), for groups of m with a correlation of r.
    assert rows["y", "effective_sample_size"]["value"] == pytest.approx(4000 / (1 + 9 * 0.5), rel=0.15)


def test_the_manuals_example_runs_and_its_table_lists_every_statistic():
    page, random = (Path(__file__).parents[2] / "docs/diagnostics.md").read_text(), np.random.default_rng(0)
    relation = synthetic.graph("nearest", 300, random)
    features, target = synthetic.autoregressive("lag", relation, random)
    names = {"data": synthetic.dataset(relation, synthetic.hide(target, 0.7, random), features)}
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names)
    assert names["verdict"].endswith("Suggested model: lag.")
    assert len(names["hot_spots"]) > 0
    found = diagnosed(names["data"]) | diagnosed(synthetic.dataset(relation, target > 10, features, 2))
    assert [statistic for _, statistic in found if f"`{statistic}`" not in page] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_any_small_dataset_gets_a_figure_or_a_reason_in_every_row(seed):
    random = np.random.default_rng(seed)
    size, classes = random.choice([3, 5, 12, 40]), random.choice([None, None, 2, 4])
    relations = {
        "edges": synthetic.from_links(size, random.integers(size, size=(random.choice([1, size, 200]), 2)), seed % 2),
        "shared": SharedEntities.of(size, np.arange(size), random.integers(random.choice([1, 3, size]), size=size)),
    }
    target = random.integers(classes or random.choice([1, 2, 50]), size=size).astype(float)
    target[2:] = synthetic.hide(target[2:], random.choice([0.3, 1]), random)
    weight = np.append([1, 1], random.integers(random.choice([0, 2]), 3, size - 2))
    data = synthetic.dataset(
        relations["edges"], target, random.random((size, random.choice([0, 1, 8]))), classes, weight
    )
    data = replace(data, relations=dict(list(relations.items())[seed % 3 // 2 : 1 + (seed % 3 > 0)]))
    rows = kinscore.diagnose(data, permutations=19).to_pylist()
    assert [row for row in rows if row["value"] is None and not row["note"]] == []
    assert all(0 <= row["p_value"] <= 1 for row in rows if row["p_value"] is not None)
    assert "Suggested model" in rows[-1]["note"]
    assert all(row["local_note"] or 0 < row["local_g_q"] <= 1 for row in local_table(data, 0, 19).to_pylist())
