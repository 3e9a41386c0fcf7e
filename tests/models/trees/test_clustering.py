"""The clustering tree against scikit-learn, and against a scan of every cut with dense formulas."""

import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kinscore
from kinscore.data.targets import Targets
from kinscore.graph import SharedEntities, WeightedSum
from kinscore.models.trees.clustering import ClusteringTree
from tests import synthetic

SIZE = 70
MEASURES = ["moran", "geary", "relational", "connectivity"]
PARENTS = [(2, 0), (3, 0), (4, 1), (5, 2), (5, 1), (6, 5), (7, 3), (8, 4)]


def leaves_of(fitted, data):
    return fitted.tree.leaves(data.features.columns, np.arange(len(data)))


def same_groups(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("classes", [None, 3])
def test_with_alpha_of_one_it_is_scikit_learns_tree(classes):
    random = np.random.default_rng(0)
    features = random.normal(size=(3000, 4)).astype(np.float32).astype(float)
    target = features[:, 0] * features[:, 1] + np.sin(3 * features[:, 2]) + random.normal(size=3000)
    features[(random.random(3000) < 0.3) & (target > 0), 1] = np.nan
    features[random.random(3000) < 0.1, 0] = np.nan
    target, weight = np.digitize(target, [-0.5, 0.5]) if classes else target, random.uniform(0.5, 2, 3000)
    columns = {f"x{at}": pa.array(each, from_pandas=True) for at, each in enumerate(features.T)}
    data = synthetic.dataset(synthetic.graph("nearest", 3000, random), target, columns, classes, weight)
    fitted = ClusteringTree(1, significance=1, min_leaf=15, depth=6).fit(data.hide(np.arange(2000, 3000)))
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=6, min_samples_leaf=15)
    peer.fit(features[:2000], target[:2000], weight[:2000])
    assert peer.get_n_leaves() > 25
    assert same_groups(leaves_of(fitted, data), peer.apply(features))
    if not classes:
        assert fitted.predict(data, np.arange(3000)) == pytest.approx(peer.predict(features))


def relation_of(shape, random):
    shared = SharedEntities.of(
        SIZE, np.tile(np.arange(SIZE), 2), np.append(np.arange(SIZE) // 7, random.integers(9, 30, SIZE))
    )
    listed = synthetic.graph("nearest", SIZE, random, directed=True, weighted=True)
    return {"listed": listed, "shared": shared, "both": WeightedSum((listed, shared), (1.0, 0.3))}[shape]


def posed(kind, shape, seed):
    """Return a dataset, and each of its targets as a matrix."""
    random = np.random.default_rng(seed)
    relation = relation_of(shape, random)
    smooth = synthetic.autoregress(relation, 0.8, random.normal(size=(SIZE, 9)))
    features = np.column_stack([smooth[:, :2], np.zeros((SIZE, 2))]) + random.normal(size=(SIZE, 4))
    features[:, 3] = np.where(random.random(SIZE) < 0.2, np.nan, features[:, 3].round())
    columns = {f"x{at}": pa.array(each, from_pandas=True) for at, each in enumerate(features.T)}
    weight = random.uniform(0.5, 2, SIZE)
    number = synthetic.dataset(relation, 1e6 + smooth[:, 0], columns, weight=weight)
    codes = smooth[:, 1:4].argmax(axis=1)
    classes = synthetic.dataset(relation, codes, columns, 3, weight)
    if kind == "labels":
        data = replace(synthetic.multilabel(relation, smooth > 1, columns, PARENTS), weight=weight)
        importance = np.array([1, 1, 0.75, 0.75, 0.75, 0.65625, 0.4921875, 0.5625, 0.5625])
        return data, [data.task.as_columns(data.target) * np.sqrt(importance)], features
    both = Targets.of([number, replace(classes, task=replace(classes.task, target="z"))])["y"]
    matrices = [smooth[:, :1], np.eye(3)[codes]]
    return *{"number": (number, matrices[:1]), "classes": (classes, matrices[1:]), "both": (both, matrices)}[
        kind
    ], features


class Dense:
    """The definitions, pair by pair."""

    def __init__(self, data, targets, measure):
        self.weight, self.measure = data.weight, measure
        self.targets = [each / np.sqrt(self.squares(each, np.ones(SIZE, bool))) for each in targets]
        links = data.graph.symmetrised if measure == "connectivity" else data.graph
        self.links = (synthetic.normalised if measure == "connectivity" else synthetic.row_standardised)(
            links
        ).toarray()

    def centred(self, values, rows):
        return values[rows] - np.average(values[rows], axis=0, weights=self.weight[rows])

    def squares(self, values, rows):
        return self.weight[rows] @ np.sum(self.centred(values, rows) ** 2, axis=1)

    def of_target(self, values, rows):
        z, w, count = self.centred(values, rows), self.links[np.ix_(rows, rows)], rows.sum()
        lengths, variance = np.sum(z**2, axis=1), self.squares(values, rows) / self.weight[rows].sum()
        if self.measure == "connectivity":
            return w.sum() / count
        if variance < 1e-20:
            return np.nan
        if self.measure == "geary":
            return 1 - np.sum(w * np.sum((z[:, None] - z) ** 2, axis=2)) * (count - 1) / (
                2 * count * variance * w.sum()
            )
        spread = variance * w.sum() if self.measure == "moran" else np.sum(w * (lengths[:, None] + lengths)) / 2
        return np.sum(w * (z @ z.T)) / spread

    def similarities(self, rows):
        return [self.of_target(each, rows) for each in self.targets]

    def of_child(self, rows, parent):
        if not self.links[np.ix_(rows, rows)].any():
            return 0
        return np.mean(np.clip(np.nan_to_num(self.similarities(rows), nan=parent), -1, 1))

    def scores(self, rows, firsts, alpha):
        parent = np.nanmean(self.similarities(rows))
        sides = [(first, rows & ~first) for first in firsts]
        gains = [
            sum(self.squares(y, rows) - self.squares(y, a) - self.squares(y, b) for y in self.targets) for a, b in sides
        ]
        means = [sum(side.sum() * self.of_child(side, parent) for side in pair) / rows.sum() for pair in sides]
        return alpha * 2 * np.array(gains) / max(gains) + (1 - alpha) * (1 + np.array(means))


def every_cut(features, rows, least):
    for column in features.T:
        for value in np.unique(column[rows & ~np.isnan(column)]):
            for first in (column <= value, ~(column > value))[: 1 + np.isnan(column).any()]:
                if least <= np.sum(rows & first) <= rows.sum() - least:
                    yield rows & first


def members(tree, leaves):
    """Mark each node's rows."""
    marks = leaves == np.arange(len(tree))[:, None]
    for node in np.flatnonzero(tree.asks >= 0)[::-1]:
        marks[node] = marks[tree.children[node]].any(axis=0)
    return marks


@pytest.mark.parametrize(
    ("kind", "shape", "measure", "alpha"),
    [("number", "both", measure, 0.5) for measure in MEASURES]
    + [("classes", "listed", "moran", 0.3), ("classes", "shared", "geary", 0), ("number", "shared", "moran", 0.1)]
    + [("labels", "both", "moran", 0.3), ("labels", "listed", "geary", 0.5), ("both", "shared", "relational", 0.2)],
)
def test_every_split_is_the_best_of_a_brute_force_scan(kind, shape, measure, alpha):
    data, targets, features = posed(kind, shape, len(kind + shape + measure))
    fitted, dense = ClusteringTree(alpha, measure, 1, 8, 2).fit(data), Dense(data, targets, measure)
    tree, marks = fitted.tree, members(fitted.tree, leaves_of(fitted, data))
    assert len(tree) >= 5
    assert marks.sum(axis=1).tolist() == tree.sizes.tolist()
    for node in np.flatnonzero(tree.asks >= 0):
        scores = dense.scores(marks[node], [marks[tree.children[node, 0]], *every_cut(features, marks[node], 8)], alpha)
        assert scores[0] == pytest.approx(scores.max(), abs=1e-6)
        own = np.nanmean(dense.similarities(marks[node]))
        assert tree.figures[measure][node] == pytest.approx(1 - own if measure == "geary" else own, abs=1e-6)


def test_the_roots_autocorrelation_is_the_diagnostics():
    data, *_ = posed("number", "listed", 1)
    root = ClusteringTree().fit(data).tree.figures["moran"][0]
    assert root != pytest.approx(kinscore.moran(data.graph, data.target).value)
    root = ClusteringTree().fit(replace(data, weight=np.ones(SIZE))).tree.figures["moran"][0]
    assert root == pytest.approx(kinscore.moran(data.graph, data.target).value, abs=1e-5)


@pytest.mark.parametrize("kind", ["number", "classes", "labels"])
def test_the_order_of_the_rows_changes_nothing(kind):
    data, _, features = posed(kind, "both", 2)
    more = {"twin": data.features.columns["x0"], "kind": pa.array((features[:, 1] * 2).round().astype(str))}
    data = replace(data, features=replace(data.features, columns=data.features.columns | more))
    model, order = ClusteringTree(0.4, significance=1, min_leaf=2), np.random.default_rng(0).permutation(SIZE)
    first, second = model.fit(data), model.fit(data.take(order))
    assert len(first.tree) > 15
    assert first.tree.columns == second.tree.columns
    assert np.array_equal(leaves_of(first, data), leaves_of(second, data))


@pytest.mark.parametrize("classes", [None, 2])
def test_a_category_is_cut_into_the_best_of_all_subsets(classes):
    random = np.random.default_rng(3)
    codes = random.integers(7, size=400)
    target = random.normal(size=7)[codes] + random.normal(size=400)
    target = (target > 0).astype(float) if classes else target
    column = pa.array(np.array(list("abcdefg"))[codes], mask=codes == 6)
    data = synthetic.dataset(synthetic.from_links(400, []), target, {"kind": column}, classes)
    fitted = ClusteringTree(1, min_leaf=1, depth=1).fit(data)
    subsets = [np.isin(codes, each) for size in (1, 2, 3) for each in combinations(range(7), size)]
    best = min(subsets, key=lambda first: first.sum() * target[first].var() + (~first).sum() * target[~first].var())
    assert same_groups(leaves_of(fitted, data), best)
    assert fitted.tree.leaves({"kind": pa.array(["new"])}, np.arange(1)) == 1 + fitted.tree.sizes[1:].argmax()


def test_autocorrelation_decides_between_categories_that_explain_as_much():
    """Both features part the same values. One keeps each chain of linked rows whole, and the other breaks them."""
    rows = np.arange(240)
    side, block = rows // 120, rows // 6 % 2
    links = [(row, row + 1) for row in rows[:-1] if (row + 1) % 6]
    target = 2.0 * side + 2.1 * (rows % 2) + 3 * block
    columns = {"alternating": pa.array((rows % 2).astype(str)), "side": pa.array(side.astype(str))}
    data = synthetic.dataset(synthetic.from_links(240, links), target, columns)
    assert [ClusteringTree(alpha, depth=1).fit(data).tree.columns[0].feature for alpha in (1, 0.5)] == list(columns)


def test_the_f_test_is_the_analysis_of_variance_and_stops_the_tree():
    random = np.random.default_rng(4)
    features = random.integers(2, size=(200, 5)).astype(float)
    target = 0.6 * features[:, 2] + random.normal(size=200)
    data = synthetic.dataset(synthetic.graph("nearest", 200, random), target, features)
    expected = 5 * stats.f_oneway(target[features[:, 2] == 0], target[features[:, 2] == 1]).pvalue
    assert ClusteringTree(significance=expected * 1.01).fit(data).tree.figures["p_value"][0] == pytest.approx(expected)
    assert len(ClusteringTree(significance=expected * 0.99).fit(data).tree) == 1


def test_the_f_test_holds_its_level_with_many_labels():
    random, relation = np.random.default_rng(5), synthetic.from_links(150, [])
    p_values = []
    for _ in range(100):
        marks = random.normal(size=(150, 4)).repeat(3, axis=1) + random.normal(size=(150, 12)) > 0.5
        data = synthetic.multilabel(relation, marks, np.arange(150.0)[:, None] % 2)
        p_values.append(ClusteringTree(1, significance=1, depth=1).fit(data, final=False).tree.figures["p_value"][0])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_child_label_never_outscores_its_parent():
    data, *_ = posed("labels", "listed", 6)
    predictions = ClusteringTree(significance=1, min_leaf=2).fit(data).predict(data, np.arange(SIZE))
    children, parents = np.transpose(PARENTS)
    assert len(np.unique(predictions, axis=0)) > 10
    assert (predictions[:, children] <= predictions[:, parents]).all()


def test_several_targets_share_one_tree_wherever_each_is_known():
    number, classes = posed("number", "listed", 7)[0], posed("classes", "listed", 7)[0]
    classes = replace(classes, task=replace(classes.task, target="z"))
    targets = Targets.of([number.hide(np.arange(0, SIZE, 3)), classes.hide(np.arange(0, SIZE, 4))])
    first, second = (ClusteringTree(significance=1).fit(each) for each in targets.datasets.values())
    leaves, known = leaves_of(first, number), targets["y"].labelled
    assert np.array_equal(leaves, leaves_of(second, number))
    for leaf in np.unique(leaves[known]):
        rows = known & (leaves == leaf)
        assert first.tree.predictions[leaf] == pytest.approx(
            np.average(number.target[rows], weights=number.weight[rows]), rel=1e-12
        )


def test_a_rarely_known_target_and_a_common_one_do_not_spoil_each_other():
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 3000))
    truth, relation = {"rare": x + noise, "common": np.sin(3 * z)}, synthetic.graph("nearest", 3000, random)
    whole = [synthetic.dataset(relation, each, {"x": pa.array(x), "z": pa.array(z)}) for each in truth.values()]
    apart = [
        replace(each, task=replace(each.task, target=name)).hide(np.arange(known, 3000))
        for each, name, known in zip(whole, truth, (100, 2000), strict=True)
    ]

    def error(data):
        rows = np.arange(2000, 3000)
        return np.mean((ClusteringTree(1).fit(data).predict(data, rows) - truth[data.task.target][rows]) ** 2)

    for alone, together in zip(apart, Targets.of(apart).datasets.values(), strict=True):
        assert error(together) < error(alone) + 0.1 * truth[alone.task.target].var()


def test_a_list_of_many_categories_is_not_held_whole():
    random, size = np.random.default_rng(0), 20_000
    tags = random.integers(1000, size=size) * (random.random(size) < 0.8)
    lists = pa.ListArray.from_arrays(np.arange(size + 1), pa.array(tags).cast(pa.string()))
    data = synthetic.dataset(synthetic.graph("nearest", size, random), 1.0 * (tags == 0), {"tags": lists})
    model = ClusteringTree(1, depth=1)
    tracemalloc.start()
    try:
        fitted, peak = model.fit(data, final=False), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [column.part for column in fitted.tree.columns] == ["0"]
    assert peak < 10 * size * 1000


def test_validation_chooses_alpha_and_the_bandwidth():
    random = np.random.default_rng(8)
    x, y = random.random((2, 300))
    price = pa.array(np.sin(5 * x) + y + random.normal(size=300) / 5, mask=np.arange(300) < 30)
    data = kinscore.load(
        nodes=pa.table({"id": np.arange(300), "x": x, "y": y, "price": price}),
        relations={"near": {"coordinates": ["x", "y"], "within": [0.1, 0.2], "kernel": "bisquare"}},
        target="price",
        features=["x", "y"],
    )
    ranking = kinscore.fit(data, "clustering_tree", folds=2).ranking
    expected = {f"near (within: {within}), alpha: {alpha}" for within in (0.1, 0.2) for alpha in (1.0, 0.75, 0.5)}
    assert set(ranking["weights"].to_pylist()) == expected
    assert max(ranking["excess_loss"].to_pylist()) > 0


def test_many_rare_labels_do_not_make_it_worse_than_a_constant():
    random = np.random.default_rng(9)
    features = random.normal(size=(1200, 3))
    chances = 0.01 * np.exp(np.sign(features) @ random.normal(size=(3, 150)) / 2)
    data = synthetic.multilabel(synthetic.from_links(1200, []), random.random(chances.shape) < chances, features)
    hidden = np.arange(600)
    tree = ClusteringTree(1).fit(data.hide(hidden), final=False).tree
    ours, root = (tree.predictions[each] for each in (tree.leaves(data.features.columns, hidden), hidden * 0))
    assert len(tree) > 3
    assert data.task.loss(data.target[hidden], ours).value < data.task.loss(data.target[hidden], root).value
