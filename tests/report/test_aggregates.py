import json

import numpy as np
import pytest

import kinscore
from kinscore.data import Regression
from kinscore.graph import SharedEntities
from kinscore.report.aggregates import of_links, of_predictions
from kinscore.validation.cross_fit import CrossFit
from tests import synthetic


def only(data, kind):
    (found,) = of_links(data)["likeness"].values()
    return found[kind]


@pytest.mark.parametrize("directed", [False, True])
def test_the_scatters_slope_is_morans_i_among_the_labelled(directed):
    random = np.random.default_rng(0)
    graph = synthetic.graph("nearest", 500, random, directed, weighted=True)
    target = synthetic.hide(synthetic.autoregress(graph, 0.8, random.normal(size=500)), 0.3, random)
    found = only(synthetic.dataset(graph, target), "scatter")
    assert found["slope"] == pytest.approx(kinscore.moran(graph, target, permutations=0).value, rel=1e-5)
    is_linked = ~np.isnan(target) & (graph.to_scipy() @ ~np.isnan(target) > 0)
    assert np.sum(found["density"]) == sum(each["rows"] for each in found["bins"]) == is_linked.sum()


def test_class_mixing_is_each_classs_mean_share_of_labelled_neighbours():
    # The path a–a–b–?–b. The last row has no labelled neighbour.
    path = synthetic.from_links(5, [(0, 1), (1, 2), (2, 3), (3, 4)])
    found = only(synthetic.dataset(path, np.array([0, 0, 1, np.nan, 1]), classes=2), "mixing")
    assert (found["rows"], found["shares"]) == ([2, 1], [[0.75, 0.25], [1, 0]])
    assert found["all"] == pytest.approx([5 / 6, 1 / 6])


def test_a_row_is_not_its_own_neighbour_through_a_shared_value():
    shared = SharedEntities.of(5, np.arange(5), np.array([0, 0, 1, 1, 2]))
    found = only(synthetic.dataset(shared, np.array([0, 1, 0, np.nan, 1]), classes=2), "mixing")
    assert (found["rows"], found["shares"]) == ([1, 1], [[0, 1], [1, 0]])


@pytest.mark.parametrize("classes", [None, 40])
def test_the_aggregates_do_not_grow_with_the_rows(classes):
    def figures(size):
        random = np.random.default_rng(0)
        target = random.integers(40, size=size).astype(float)
        found = of_links(synthetic.dataset(synthetic.graph("nearest", size, random), target, classes=classes))
        return json.dumps(found, allow_nan=False).count(",")

    assert 50 < figures(1000) == figures(20_000) < 1000


def test_ordinary_intervals_and_calibration_match_their_definitions():
    size, random = 4000, np.random.default_rng(0)
    signal = random.normal(size=size)
    truth = signal + random.normal(size=size)
    data = synthetic.dataset(synthetic.from_links(size, []), truth)
    assert isinstance(data.task, Regression)
    predictions = {"ours": signal - 0.3} | dict.fromkeys(("linear", "boosting", "constant"), np.zeros(size))
    held_out = CrossFit(np.arange(size), np.arange(size) % 4, np.ones(size, int), predictions, "random", "")
    found = of_predictions(data, held_out, "ours", 0.95, 0.8)

    drawn = random.integers(size, size=(1000, size))
    lifts = 1 - ((truth - predictions["ours"]) ** 2)[drawn].mean(axis=1) / (truth**2)[drawn].mean(axis=1)
    assert found["ordinary"]["linear"] == pytest.approx(np.quantile(lifts, [0.025, 0.975]), abs=0.004)
    bins = found["numbers"]["bins"]
    assert [each["observed"] - each["predicted"] for each in bins] == pytest.approx([0.3] * 10, abs=0.15)
    assert [each["covered"] for each in bins] == pytest.approx([0.8] * 10, abs=0.08)
