"""What every model in the registry must do."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from kinscore import artifacts
from kinscore.data import Features, PositiveOnly
from kinscore.errors import DataError, JobError
from kinscore.models import MODELS, build_model
from kinscore.models.temporal import Temporal
from kinscore.validation import Settings, assess, train
from tests import synthetic

# The temporal models need periods, so tests/models/temporal holds them to the same.
CASES = [(name, kind) for name, kinds in MODELS.items() for kind in kinds if not issubclass(kinds[kind], Temporal)]
CLASSES = {"regression": None, "classification": 3, "positive_only": 2, "multilabel": 3}


def posed(kind, data):
    if kind == "multilabel":
        marks = np.where(data.labelled[:, None], data.target[:, None] == [0, 1, 2, 1], np.nan)
        return synthetic.multilabel(data.graph, marks, data.features.columns, parents=[(1, 0)])
    if kind != "positive_only":
        return data
    target = np.where(data.target == 1, 1, np.nan)
    return replace(data, task=PositiveOnly("y", pa.array([False, True]), 0.6), target=target)


def suited(name, data):
    """A Bayesian network needs acyclic links, so each of them runs from the later row to the earlier."""
    if name != "bayesian_network":
        return data
    return replace(data, relations={"edges": synthetic.time_ordered(data.graph)})


def mixed(kind, size=240):
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", size, random)
    numbers, target = synthetic.autoregressive("lag", relation, random)
    if CLASSES[kind]:
        target = np.digitize(target, np.quantile(target, [0.3, 0.6]))
    features = {
        "number": pa.array(numbers[:, 0], mask=random.random(size) < 0.1),
        "category": pa.array(random.choice(["a", "b", "c"], size), mask=random.random(size) < 0.1),
        "vector": pa.array([None, *random.random((size - 1, 2)).tolist()], pa.list_(pa.float32(), 2)),
        "tags": pa.array([["p", "q", "r"][:count] for count in random.integers(4, size=size)]),
    }
    return posed(kind, synthetic.dataset(relation, synthetic.hide(target, 0.7, random), features, CLASSES[kind]))


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request):
    name, kind = request.param
    data = suited(name, mixed(kind))
    fitted, rows = build_model(name, data.task).fit(data), np.flatnonzero(data.scored)
    return name, data, fitted, rows, fitted.predict(data, rows)


def test_a_stored_model_predicts_the_same(case, tmp_path):
    _, data, fitted, rows, expected = case
    artifacts.save(fitted, tmp_path / "model")
    assert np.array_equal(artifacts.restore(tmp_path / "model").predict(data, rows), expected)


def test_a_second_fit_is_identical(case):
    name, data, _, rows, expected = case
    assert np.array_equal(build_model(name, data.task).fit(data).predict(data, rows), expected)


def test_predictions_follow_nodes_and_features_by_name_not_position(case):
    _, data, fitted, rows, expected = case
    order = np.random.default_rng(1).permutation(len(data))
    moved = data.take(order)
    moved = replace(moved, features=Features(len(data), dict(reversed(moved.features.columns.items()))))
    assert fitted.predict(moved, np.argsort(order)[rows]) == pytest.approx(expected, abs=1e-6)


def test_it_scores_unseen_categories_and_data_without_labels(case):
    _, data, fitted, _, _ = case
    columns = data.features.columns | {"category": pa.array(["new"] * len(data))}
    later = replace(data, features=Features(len(data), columns)).hide(np.arange(len(data)))
    assert np.isfinite(fitted.predict(later, np.arange(len(data)))).all()


def test_the_prediction_from_own_features_reads_no_link_and_no_label(case):
    _, data, fitted, rows, expected = case
    relinked = replace(data, relations={"edges": data.graph.take(np.random.default_rng(2).permutation(len(data)))})
    own = fitted.predict_own(data, rows)
    assert own.shape == expected.shape
    assert fitted.predict_own(relinked.hide(np.arange(0, len(data), 2)), rows) == pytest.approx(own, abs=1e-6)


@pytest.mark.parametrize("name", ["linear", "lag"])
def test_a_missing_or_retyped_feature_is_named(name):
    data = mixed("regression")
    fitted, columns = build_model(name, data.task).fit(data), data.features.columns
    for changed in ({"number": columns["number"]}, columns | {"category": columns["number"]}):
        with pytest.raises(DataError, match=r'"(vector|category)"'):
            fitted.predict(replace(data, features=Features(len(data), changed)), np.flatnonzero(data.scored))


@pytest.mark.filterwarnings("ignore::kinscore.errors.BoundaryWarning")
@pytest.mark.parametrize(("name", "kind"), CASES)
@pytest.mark.parametrize("links", [[(0, 1), (1, 2), (2, 3)], []], ids=["path", "no links"])
@pytest.mark.parametrize("features", [None, np.array([[1.0, 0], [3, 1], [2, 5], [0, 0], [4, 4]])], ids=["none", "two"])
def test_three_labels_are_enough_to_run(name, kind, links, features):
    data = synthetic.dataset(synthetic.from_links(5, links), [0, 1, 1, np.nan, np.nan], features, CLASSES[kind] and 2)
    data = suited(name, posed(kind, data))
    training = train(data, name, {}, Settings())
    scores = training.scorer.score(data)
    lines = len(data.task.labels) if kind == "multilabel" else 1
    assert scores["labelled_neighbours"].to_pylist() == [1 if links else 0] * lines + [0] * lines
    assert not any(column.null_count for column in scores.columns)
    assert assess(data, training, Settings()).metrics["lower"].null_count > 0


def test_a_model_for_another_task_is_refused_with_those_that_suit():
    with pytest.raises(JobError, match="linear, boosting, ising"):
        build_model("lag", mixed("classification").task)
