from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logit

import kinscore
from kinscore.errors import JobError
from kinscore.graph import EdgeList, SharedEntities, WeightedSum
from kinscore.models import build_model
from kinscore.validation import Scorer
from tests import synthetic
from tests.models.test_contract import CASES, mixed

PARTS = ("base", "from_features", "from_links")


def scorer(data, name, **options):
    """Reasons need no intervals, so this runs no folds."""
    return Scorer(name, data.task, build_model(name, data.task, options).fit(data, final=False), None)


def columns(table):
    return {name: table[name].to_numpy() for name in table.column_names}


def firsts(table):
    return columns(table.filter(table["position"].to_numpy() == 1))


def named(table):
    return columns(table.filter(table["neighbour_id"].is_valid()))


def numbers(model, rho, share=0.8, size=400, **graph):
    random = np.random.default_rng(0)
    relation = synthetic.graph("nearest", size, random, **graph)
    features, target = synthetic.autoregressive(model, relation, random, rho)
    return synthetic.dataset(relation, synthetic.hide(target, share, random), features)


@pytest.mark.parametrize(("name", "kind"), [each for each in CASES if each[1] != "multilabel"])
def test_every_model_gives_parts_that_add_up_and_names_only_labelled_neighbours(name, kind):
    data = mixed(kind, 120)
    data = replace(data, weight=np.ones(len(data)), scored=~data.labelled)
    try:
        # So few rows would pass no test, and the tree would never ask about a neighbour.
        model = scorer(data, name, **({"significance": 1} if name == "probability_tree" else {}))
    except kinscore.errors.DataError:
        # A model for ordered links refuses undirected ones.
        src, dst = data.graph.to_scipy().nonzero()
        ordered = EdgeList.from_pairs(len(data), src[src > dst], dst[src > dst], directed=True)
        model = scorer(data := replace(data, relations={"edges": ordered}), name)
    table, rows = model.reasons(data), np.flatnonzero(data.scored)
    first, some, predictions = firsts(table), named(table), model.fitted.predict(data, rows)
    if kind != "regression":
        predictions = logit(np.clip(predictions[np.arange(len(rows)), first["label"].astype(int)], 1e-12, 1 - 1e-12))
    assert first["id"].tolist() == rows.tolist()
    assert sum(first[part] for part in PARTS) == pytest.approx(predictions)
    if name in ("constant", "linear", "boosting", "clustering_tree"):
        assert not first["from_links"].any() and not len(some["id"])
    else:
        assert data.graph.symmetrised.to_scipy()[some["id"], some["neighbour_id"]].all()
        assert np.array_equal(some["neighbour_label"], data.target[some["neighbour_id"]])
        assert 0 < np.bincount(some["id"], some["share"]).max() < 1 + 1e-6


@pytest.mark.parametrize("rho", [0.7, -0.7])
def test_in_the_error_model_the_first_neighbour_is_the_one_whose_residual_moved_the_score_most(rho):
    data = numbers("error", rho, weighted=True)
    model, known, rows = scorer(data, "error"), data.labelled, np.flatnonzero(data.scored)
    intercept, *slopes, estimate = (term.estimate for term in model.fitted.terms())
    own = intercept + np.column_stack(list(data.features.columns.values())) @ slopes
    filter_ = np.eye(len(data)) - estimate * synthetic.row_standardised(data.graph).toarray()
    exact = -np.linalg.pinv(filter_[:, ~known]) @ filter_[:, known] * (data.target - own)[known]
    first = firsts(model.reasons(data))
    assert first["from_links"] == pytest.approx(exact.sum(axis=1), abs=1e-5)
    assert first["base"] + first["from_features"] == pytest.approx(own[rows])
    pushes = exact * np.sign(exact.sum(axis=1, keepdims=True)) * (data.graph.to_scipy().toarray()[rows][:, known] > 0)
    assert np.mean(np.flatnonzero(known)[pushes.argmax(axis=1)] == first["neighbour_id"]) > 0.85


@pytest.mark.parametrize("rho", [0.7, -0.7])
def test_in_the_lag_model_an_average_label_in_the_first_neighbours_place_undoes_the_push(rho):
    data = numbers("lag", rho)
    model = scorer(data, "lag")
    first = firsts(model.reasons(data))
    for at in np.argsort(-np.abs(first["from_links"]))[:20]:
        target = data.target.copy()
        target[int(first["neighbour_id"][at])] = np.nanmean(target)
        without = model.fitted.predict(replace(data, target=target), first["id"][[at]])[0]
        assert (first["total"][at] - without) * first["from_links"][at] > 0


def test_a_relation_that_says_nothing_is_seldom_named():
    data = numbers("lag", 0.8)
    data = synthetic.dataset(
        data.graph, np.where(data.labelled, data.target > np.nanmedian(data.target), np.nan), None, 2
    )
    noise = data.graph.take(np.random.default_rng(1).permutation(len(data)))
    data = replace(data, relations={"noise": noise, "real": data.graph})
    assert np.mean(named(scorer(data, "ising").reasons(data, 1))["relation"] == "real") > 0.9


def test_labelled_rows_are_explained_by_the_fit_that_scored_them_and_saw_neither_them_nor_their_fold():
    data = replace(numbers("error", 0.7, size=200), scored=np.ones(200, bool))
    fitted = kinscore.fit(data, "error", folds=3)
    table, cross_fit = fitted.reasons(data, 5), fitted._trainer.cross_fit
    assert sum(firsts(table)[part] for part in PARTS) == pytest.approx(fitted.score(data)["prediction"].to_numpy())
    folds, some = np.full(200, -1), named(table)
    folds[cross_fit.rows] = cross_fit.folds
    assert np.all(folds[some["id"]] != folds[some["neighbour_id"]])
    assert not firsts(kinscore.fit(data, "linear", folds=3).reasons(data))["from_links"].any()


def test_a_loaded_model_explains_a_labelled_row_the_same_whatever_its_label(tmp_path):
    data = numbers("lag", 0.7, size=200)
    kinscore.fit(data, "lag", folds=2).save(tmp_path / "model")
    row, model = data.training_rows[0], kinscore.load_model(tmp_path / "model")
    data = replace(data, scored=np.arange(200) == row)
    one, other = (firsts(model.reasons(replace(data, target=data.target + shift * data.scored))) for shift in (0, 3))
    assert all(one[name] == pytest.approx(other[name]) for name in (*PARTS, "neighbour_id"))
    with pytest.raises(JobError, match="from 1 to 100"):
        model.reasons(data, 0)
    with pytest.raises(JobError, match="has no classes"):
        model.classes(data)


@pytest.mark.parametrize("kind", ["classification", "positive_only"])
def test_classes_and_reasons_agree_with_the_calibrated_scores(kind):
    data = mixed(kind)
    fitted = kinscore.fit(data, "ising", folds=2)
    scores, chances = columns(fitted.score(data)), fitted.classes(data)["probability"].to_numpy()
    assert chances.reshape(len(scores["id"]), -1).max(axis=1) == pytest.approx(scores["confidence"])
    assert firsts(fitted.reasons(data))["total"] == pytest.approx(
        logit(scores.get("probability", scores["confidence"]))
    )


def test_a_row_without_links_owes_them_nothing_and_data_without_labels_names_nobody():
    data = numbers("lag", 0.7)
    src, dst = data.graph.to_scipy().nonzero()
    data = replace(
        data, relations={"edges": EdgeList.from_pairs(400, *(each[(src > 50) & (dst > 50)] for each in (src, dst)))}
    )
    model = scorer(data, "lag")
    first = firsts(model.reasons(data))
    assert np.array_equal(first["from_links"] == 0, data.graph.degrees[first["id"]] == 0)
    assert len(named(model.reasons(data.hide(np.arange(400))))["id"]) == 0


def test_a_panel_names_the_neighbours_earlier_period():
    data = kinscore.load(**synthetic.panel(300, 5, 4, np.random.default_rng(0)))
    some = named(scorer(data, "ising").reasons(data))
    assert np.all(some["neighbour_time"] < some["month"]) and np.all(some["neighbour_id"] != some["id"])
    assert np.mean(some["neighbour_label"] == (some["from_links"] > 0)) == 1


@pytest.mark.parametrize("kind", ["plain", "one way", "sum"])
def test_shared_entities_give_the_shortlist_of_their_pairs(kind):
    random = np.random.default_rng(0)
    sides = [(random.integers(60, size=150), random.integers(20, size=150)) for _ in range(2)]
    relation = SharedEntities.between(*sides, np.arange(60)) if kind == "one way" else SharedEntities.of(60, *sides[0])
    rows, values = np.arange(0, 60, 2), random.random(60) * (random.random(60) < 0.7)
    relation = WeightedSum((relation, relation), (1.0, 2.0)) if kind == "sum" else relation
    expected, (entries, sums) = relation.to_scipy().toarray()[rows] * values, relation.shortlist(rows, values, 3)
    assert sums == pytest.approx(expected.sum(axis=1))
    assert entries.toarray() == pytest.approx(expected * (expected >= np.sort(expected)[:, [-3]]))


def test_an_entity_too_large_to_list_is_explained_with_ids_in_their_own_type():
    size, random = 60_000, np.random.default_rng(0)
    region = np.arange(size) % 3
    target = synthetic.hide(region + random.standard_normal(size), 0.5, random)
    data = synthetic.dataset(SharedEntities.of(size, np.arange(size), region), target)
    data = replace(data, keys=pa.table({"id": np.arange(size, dtype=np.uint64) + np.uint64(2**63)}))
    fitted = scorer(data.take(np.arange(300)), "error").fitted
    fitted = replace(fitted, estimate=replace(fitted.estimate, dependence=np.array([0.9])))
    table = Scorer("error", data.task, fitted, None).reasons(data, 2)
    some = named(table)
    assert table["neighbour_id"].type == pa.uint64() and len(some["id"]) == 2 * data.scored.sum()
    assert np.array_equal(some["id"] % 3, some["neighbour_id"] % 3)
