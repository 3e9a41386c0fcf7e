import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import kinscore
from tests import synthetic


def diagnosed(data):
    return {(row["variable"], row["statistic"]): row for row in kinscore.diagnose(data).to_pylist()}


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
    assert (row["value"], row["p_value"]) == pytest.approx((kinscore.moran(relation, residual).value, 0.002))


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
