from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse.csgraph import shortest_path

import kinscore
from benchmarks import held_out
from kinscore.errors import DataError, JobError
from kinscore.validation import Settings, Trainer
from kinscore.validation.folds import plan_folds
from tests import synthetic

pytestmark = pytest.mark.usefixtures("few_trees")

SCHEMES = ["random", "blocked", {"hops": 2, "count": 8}, {"labelled": 0.2}, {"column": "Fold"}]


@pytest.fixture(scope="module")
def data():
    found = held_out.simulated("error", "nearest", "scattered", 0, 400)[0]
    folds = pa.array(np.array(list("abc"))[np.arange(400) % 3], mask=np.arange(400) % 4 == 0)
    return replace(found, reserved={"fold": folds})


@pytest.mark.parametrize("scheme", ["random", "blocked", "buffered"])
def test_each_label_is_held_out_once(data, scheme):
    plan = plan_folds(data, {"scheme": scheme, "count": 5}, 0)
    assert (plan.scheme, len(plan.folds)) == (scheme, 5)
    assert np.array_equal(np.sort(np.concatenate([fold.rows for fold in plan.folds])), data.training_rows)


def test_blocks_keep_linked_labels_together(data):
    def share_cut(scheme):
        links, number = data.graph.to_scipy().tocoo(), np.full(len(data), -1)
        for at, fold in enumerate(plan_folds(data, scheme, 0).folds):
            number[fold.rows] = at
        return np.mean((number[links.row] != number[links.col])[data.labelled[links.row] & data.labelled[links.col]])

    assert share_cut("blocked") < 0.2 < 0.8 < share_cut("random")


def test_a_buffer_hides_exactly_the_labels_within_its_hops(data):
    distances = shortest_path(data.graph.to_scipy(), unweighted=True)
    for fold in plan_folds(data, {"scheme": "buffered", "hops": 2}, 0).folds:
        assert np.array_equal(fold.apply(data)[0].labelled, data.labelled & (distances[fold.rows].min(axis=0) > 2))


def test_network_folds_leave_the_chosen_share_of_nodes_labelled_and_draw_it_afresh(data):
    folds = plan_folds(data, {"scheme": "network", "labelled": 0.1}, 0).folds
    seen = np.array([fold.apply(data)[0].labelled for fold in folds])
    assert seen.sum(axis=1).tolist() == [40] * 10
    assert not any(marks[fold.rows].any() for marks, fold in zip(seen, folds, strict=True))
    assert seen.any(axis=0).sum() > 150


def test_a_column_gives_the_folds_and_its_nulls_are_never_held_out(data):
    values = np.array(data.reserved["fold"].to_pylist())
    for fold, value in zip(plan_folds(data, {"scheme": "column", "column": "fold"}, 0).folds, "abc", strict=True):
        assert np.array_equal(fold.rows, np.flatnonzero(data.labelled & (values == value)))


def test_a_buffer_round_a_columns_folds_hides_no_neighbour_from_a_labelled_rows_score(data):
    data = replace(data, scored=data.labelled)
    buffered, at_random = (
        Trainer(data, "neighbour_vote", {"joint": False}, Settings(folds)).out_of_fold
        for folds in ({"scheme": "column", "column": "fold", "hops": 1}, "random")
    )
    for found, expected in zip(buffered, at_random, strict=True):
        assert np.array_equal(found.rows, expected.rows)
        assert found.predictions == pytest.approx(expected.predictions)


@pytest.mark.parametrize(
    ("folds", "scheme"), list(zip(SCHEMES, ["random", "blocked", "buffered", "network", "column"], strict=True))
)
def test_the_scheme_is_recorded_and_a_folds_labels_never_reach_its_fit(data, folds, scheme):
    assert kinscore.validate(data, "linear", folds=folds).folds["scheme"] == scheme
    settings = Settings(**kinscore.job.parse_validation({"folds": folds}).model_dump())
    first = plan_folds(data, settings.folds, 0).folds[0]
    target = data.target.copy()
    target[np.append(first.rows, first.withheld)] += 5
    before, after = (Trainer(each, "linear", {}, settings).cross_fit for each in (data, replace(data, target=target)))
    is_same = before.predictions["linear"] == after.predictions["linear"]
    assert np.array_equal(is_same, before.folds == 0)


@pytest.mark.parametrize(
    ("folds", "error", "message"),
    [
        ({"labelled": 0.8}, DataError, "Use at most 0.4"),
        ({"hops": 10, "count": 2}, DataError, "fewer hops"),
        ("forward", JobError, "need a panel"),
        ({"column": "other"}, JobError, "reserved="),
        ({"column": "one"}, DataError, "has 0 of the"),
        ({"column": "many"}, DataError, "distinct values"),
    ],
)
def test_folds_that_the_data_cannot_give_are_refused(data, folds, error, message):
    data = replace(data, reserved={"one": pa.array([1] * 400), "many": pa.array(range(400))})
    with pytest.raises(error, match=message):
        kinscore.validate(data, "linear", folds=folds)


@pytest.mark.parametrize(
    ("shape", "layout", "schemes"),
    [
        ("communities", "scattered", {"random"}),
        ("communities", "region", {"blocked"}),
        ("communities", "both", {"mixed"}),
        ("nearest", "region", {"buffered", "mixed"}),
    ],
)
def test_auto_follows_where_the_rows_to_score_lie(shape, layout, schemes):
    assert plan_folds(held_out.simulated("error", shape, layout, 0)[0], "auto", 0).scheme in schemes


@pytest.mark.parametrize("folds", [*SCHEMES[:2], "buffered", *SCHEMES[3:], "forward"])
@pytest.mark.parametrize("labels", [None, "positive_only"])
def test_every_scheme_and_current_scores_work_in_a_panel(folds, labels, caplog):
    keys = synthetic.panel(200, 4, 2.0, np.random.default_rng(0))
    nodes = keys["nodes"]["table"]
    keys["nodes"]["table"] = nodes.append_column("fold", [np.arange(800) % 2]).append_column("old", nodes["x"])
    data = kinscore.load(**keys, labels=labels, reserved=["fold", "old"])
    folds = {"labelled": 0.05} if labels and folds == SCHEMES[3] else folds
    rows = kinscore.validate(data, "linear", folds=folds, current="old").metrics.to_pylist()
    (auc,) = (row["value"] for row in rows if (row["model"], row["metric"]) == ("current", "auc"))
    assert 0.58 < auc < 0.75
    assert ("may flatter" in caplog.text) == (folds != "forward")


@pytest.mark.parametrize("folds", ["auto", "blocked", "buffered", {"labelled": 0.2}])
@pytest.mark.parametrize("links", ["none", "shared", "directed and shared"])
def test_schemes_work_on_shared_values_directed_links_and_no_links(links, folds):
    ids, random = np.arange(300), np.random.default_rng(0)
    nodes = pa.table({"id": ids, "street": ids // 10, "y": pa.array(random.standard_normal(300), mask=ids >= 200)})
    chain = {"table": pa.table({"src": ids[:250], "dst": ids[1:251], "w": 1.0 + ids[:250]}), "directed": True}
    relations = {"street": {"same": "street"}} if "shared" in links else {}
    relations |= {"next": chain | {"weight": "w"}} if "directed" in links else {}
    data = kinscore.load(nodes=nodes, relations=relations, target="y", features=[])
    scheme = kinscore.validate(data, "linear", folds=folds).folds["scheme"]
    if folds == "auto":
        assert (scheme == "random") == (links == "none")
    else:
        assert scheme == (folds if isinstance(folds, str) else "network")
