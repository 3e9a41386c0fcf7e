"""Hiding links, the sample of non-links, the metrics and their intervals."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from kinscore.errors import DataError, JobError
from kinscore.models.links.neighbours import simple_scores
from kinscore.models.links.sampling import weighted_non_links
from kinscore.validation import Settings
from kinscore.validation.assessment import find_metric
from kinscore.validation.links import LinkTrainer, Top, assess_links, link_metric_names, score_links
from kinscore.validation.links.folds import plan_link_folds
from kinscore.validation.links.metrics import WeightedPairs
from kinscore.validation.links.shared_nodes import SharedNodes
from tests.links.graphs import communities, link_data
from tests.links.known import Neighbourly, Told, known_graph, trainer_of


def assessed(trainer):
    return assess_links(trainer.data, trainer.training, trainer.settings)


@pytest.mark.parametrize("directed", [False, True])
def test_weighted_non_links_stand_for_all_of_them(directed):
    data, random = communities(400, directed=directed, members=20), np.random.default_rng(0)

    def totals(src, dst, weight):
        scores = simple_scores(data, src, dst)
        return np.array([*scores.values(), scores["common_neighbours"] >= 4, data.find(dst, src) >= 0]) @ weight

    everything = weighted_non_links(data, data.pairs, random)
    assert everything[2].tolist() == [1] * (data.pairs - data.links)
    draws = [weighted_non_links(data, 4000, random) for _ in range(60)]
    assert draws[0][2].sum() == pytest.approx(data.pairs - data.links)
    assert (data.find(*draws[0][:2]) < 0).all()
    found = np.array([totals(*each) for each in draws])
    assert np.all(np.abs(found.mean(axis=0) - totals(*everything)) <= 3.5 * found.std(axis=0) / np.sqrt(60))
    uniform = [totals(*data.non_links(4000, random), np.full(4000, len(everything[0]) / 4000))[3] for _ in range(30)]
    assert found[:, 3].std() < np.std(uniform) / 2


@pytest.mark.parametrize(
    ("size", "setting", "folds"), [(100, "auto", 10), (1500, "auto", 4), (5000, "auto", 1), (100, 3, 3)]
)
def test_random_folds_each_hide_another_tenth(size, setting, folds):
    data = communities(size)
    hidden = [np.append(fold.hidden, fold.withheld) for fold in plan_link_folds(data, setting, 0).folds]
    assert [len(each) for each in hidden] == pytest.approx([data.links / 10] * folds, abs=1)
    assert len(np.unique(np.concatenate(hidden))) == sum(map(len, hidden))


class Watchful(Neighbourly):
    def __init__(self, needed=None):
        self.seen, self.needed = [], needed

    def fit(self, data, seed=0, *, final=True):
        self.seen.append(data)
        if self.needed is not None and data.find(*self.needed) < 0:
            raise DataError("a term has no link")
        return self


def test_a_forward_fit_sees_only_what_came_before_its_hidden_links():
    data, model = communities(100), Watchful()
    data = replace(data, time=np.random.default_rng(0).integers(25, size=data.links))
    pairs = trainer_of(data, model).held_out
    times = np.unique(data.time[data.find(pairs.src, pairs.dst)[pairs.is_link]])
    ends = [each.time.max() for each in model.seen]
    assert (pairs.scheme, ends) == ("forward", sorted(set(ends), reverse=True))
    assert times.tolist() == list(range(ends[-1] + 1, 25))
    assert [each.links for each in model.seen] == [np.sum(data.time <= end) for end in ends]
    assert [each.links / data.links for each in model.seen] == pytest.approx([0.9, 0.8, 0.7], abs=0.04)


@pytest.mark.parametrize("alone", [0, 100])
def test_a_node_that_is_known_only_for_its_hidden_links_does_not_give_them_away(alone):
    core, model = communities(100), Watchful()
    # The first 30 nodes come last, with a link each.
    ends = np.append(core.src + 30, np.arange(30)), np.append(core.dst + 30, np.arange(30, 60))
    data = link_data(130 + alone, *ends, features={"row": pa.array(np.arange(130.0 + alone))})
    data = replace(data, time=np.where(data.src < 30, 1000, np.random.default_rng(0).integers(1000, size=data.links)))
    pairs = trainer_of(data, model, folds=2).held_out
    assert (data.time[data.find(pairs.src, pairs.dst)[pairs.is_link]] > model.seen[1].time.max()).all()
    assert model.seen[0].features.columns["row"].to_pylist() == model.seen[0].ids.to_pylist()
    # Where many nodes really have no link, finding their first is part of the task.
    assert np.sum(pairs.src[pairs.is_link] < 30) == (30 if alone else 0)
    assert len(model.seen[0]) == (230 if alone else 100)


def test_links_of_one_time_are_hidden_at_random_unless_forward_is_asked_for():
    data = communities(50)
    data = replace(data, time=np.zeros(data.links, np.int64))
    assert plan_link_folds(data, "auto", 0).scheme == "random"
    with pytest.raises(DataError, match="share the latest time"):
        plan_link_folds(data, {"scheme": "forward"}, 0)


def test_the_constant_stands_in_where_a_fold_cannot_be_fitted():
    data = communities(30)
    pairs = trainer_of(data, Watchful((data.src[:1], data.dst[:1]))).held_out
    assert "could not be fitted in 1," in pairs.description
    assert pairs.scores["plain"][data.find(pairs.src, pairs.dst) == 0] == [0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": {"scheme": "blocked"}}, "random or forward"),
        ({"folds": {"scheme": "forward"}}, "needs edges.time"),
        ({"bootstrap": "hac"}, "shared nodes"),
        ({"current": {"column": "x"}}, "validation.current"),
    ],
)
def test_settings_for_nodes_are_refused_before_a_fit(settings, message):
    with pytest.raises(JobError, match=message):
        LinkTrainer(communities(20), "constant", {}, Settings(**settings))


@pytest.mark.parametrize("data", [link_data(5, [], []), link_data(5, [0], [1]), link_data(3, [0, 0, 1], [1, 2, 2])])
def test_a_graph_with_nothing_to_hide_or_compare_is_refused(data):
    with pytest.raises(DataError, match="two links and one pair without"):
        plan_link_folds(data, "auto", 0)


@pytest.mark.parametrize("directed", [False, True])
def test_the_smallest_graph_is_assessed(directed):
    metrics = assessed(trainer_of(link_data(3, [0, 0], [1, 2], directed), Neighbourly())).metrics
    assert find_metric(metrics, "hits_at_10")["value"] == 1


def measures(is_link, weight, scores):
    pairs = WeightedPairs(is_link, weight)
    return [*pairs.ranking(scores).values(), pairs.log_loss(scores)]


def test_metrics_are_scikit_learns_and_their_influence_is_their_derivative():
    random = np.random.default_rng(0)
    is_link, weight = random.random(300) < 0.3, random.uniform(1, 9, 300)
    scores = (random.normal(size=300) + is_link).round(1)
    found, peers = measures(is_link, weight, scores), (roc_auc_score, average_precision_score, log_loss)
    assert [each.value for each in found] == pytest.approx(
        [f(is_link, expit(scores), sample_weight=weight) for f in peers]
    )
    for at in range(12):
        moved, side = weight * (1 + 1e-6 * (np.arange(300) == at)), is_link == is_link[at]
        moved[side] *= weight[side].sum() / moved[side].sum()
        changes = [
            (new.value - old.value) / 1e-6 for new, old in zip(measures(is_link, moved, scores), found, strict=True)
        ]
        assert changes == pytest.approx([each.influence[at] for each in found], abs=1e-7)


def test_the_variance_sums_over_every_two_pairs_that_share_a_node():
    random, data = np.random.default_rng(0), communities(60)
    effect = random.normal(size=60)
    influence = effect[data.src] + effect[data.dst] + random.normal(size=data.links)
    ends = np.array([data.src, data.dst])
    is_shared = (ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(0, 1))
    found = SharedNodes(data.src, data.dst).spread(influence[:, None]).std_errors
    assert found**2 == pytest.approx([influence @ is_shared @ influence])


def test_held_out_metrics_are_those_of_all_pairs_at_the_graphs_density():
    data, chance = known_graph(500, np.random.default_rng(0))
    found = assessed(trainer_of(data, Told(logit(chance), data.density), folds=2))
    upper = np.triu_indices(500, 1)
    for name, peer in {
        "auc": roc_auc_score,
        "average_precision": average_precision_score,
        "log_loss": log_loss,
    }.items():
        row, exact = find_metric(found.metrics, name), peer(data.find(*upper) >= 0, chance[upper])
        assert 0.8 * exact < row["lower"] < exact < row["upper"] < 1.2 * exact
    constant = {row["metric"]: row["value"] for row in found.metrics.to_pylist() if row["model"] == "constant"}
    assert list(constant) == link_metric_names(data, 100)
    assert [constant["auc"], constant["average_precision"]] == pytest.approx([0.5, data.density])
    assert found.lift["baseline"] == "adamic_adar"
    assert found.lift["lower"] > 0
    bins = found.reliability.to_pylist()
    assert sum(each["pairs"] for each in bins) == pytest.approx(data.pairs)
    assert sum(each["lower"] < each["predicted"] < each["upper"] for each in bins) >= 8


def test_hits_are_the_hidden_links_that_scoring_would_list():
    data, random = communities(200, directed=True), np.random.default_rng(0)
    trainer = trainer_of(data, Told(random.normal(size=(200, 200)), data.density), folds=2, k=50)
    found = []
    for fold in plan_link_folds(data, 2, 0).folds:
        listed = score_links(trainer.scorer, data.hide(fold.hidden), Top(50))
        found += list(np.isin(fold.hidden, data.find(listed["src"].to_numpy(), listed["dst"].to_numpy())))
    assert find_metric(assessed(trainer).metrics, "hits_at_50")["value"] == pytest.approx(np.mean(found))


def test_values_are_measured_on_the_hidden_links_that_have_one():
    class Valued(Neighbourly):
        def values(self, data, src, dst):
            return src - 2.0

    data = communities(60)
    data = replace(data, value=np.where(data.dst % 3, data.src, np.nan))
    metrics = assessed(trainer_of(data, Valued())).metrics
    assert find_metric(metrics, "rmse")["value"] == pytest.approx(2)
    assert find_metric(metrics, "rmse", "constant")["value"] == pytest.approx(np.nanstd(data.value) - 2, rel=0.02)


def test_noise_does_not_beat_the_constant():
    data, random = communities(60), np.random.default_rng(0)
    noise = random.normal(size=(60, 60))
    metrics = assessed(trainer_of(data, Told(noise + noise.T, data.density))).metrics
    assert find_metric(metrics, "loss_reduction", "constant")["value"] < 1e-6
