import numpy as np
import pytest

import kinscore
from kinscore.errors import JobError


def test_the_mean_label_has_the_variance_of_the_closed_form():
    means = [kinscore.latent_groups(150, 15, noise_features=0, seed=seed).target.mean() for seed in range(800)]
    assert np.var(means) == pytest.approx(0.25 * (1 + 14 * 0.8**2) / 150, rel=0.12)


def test_links_labels_and_features_follow_their_chances():
    options = {"within": 0.3, "between": 2, "purity": 0.8, "signal": 0.7, "noise_purity": 0.9, "labelled": 0.4}
    data = kinscore.latent_groups(40_000, 20, **options)
    group, kind, label = (column.to_numpy() for column in data.kept.columns)
    src, dst = data.graph.to_scipy().nonzero()
    inside, noise = group[src] == group[dst], data.features.columns["noise_1"].to_numpy()
    assert set(np.bincount(group)) == {20}
    assert np.bincount(inside) / len(data) == pytest.approx([2, 0.3 * 19], rel=0.02)
    assert np.mean(label == kind) == pytest.approx(0.8, abs=0.01)
    assert np.mean(label == data.features.columns["signal"].to_numpy()) == pytest.approx(0.7, abs=0.01)
    assert np.corrcoef(noise[src[inside]], noise[dst[inside]])[0, 1] == pytest.approx(0.64, abs=0.02)
    assert abs(np.corrcoef(noise, label)[0, 1]) < 0.05
    assert data.labelled.mean() == pytest.approx(0.4, abs=0.01)
    assert np.array_equal(data.target[~data.scored], label[~data.scored])


@pytest.mark.parametrize(("within", "links"), [(1, 3 * 6 + 1), (0, 0), (1e-300, 0)])
def test_certain_links_make_cliques_and_the_last_group_takes_the_remainder(within, links):
    assert kinscore.latent_groups(14, 4, within=within, between=0).graph.links == links


def test_it_is_fitted_and_scored_like_loaded_data():
    data = kinscore.latent_groups(900, labelled=0.5)
    scores = kinscore.fit(data, "ising").score(data)
    assert np.mean(scores["prediction"].to_numpy() == scores["true_label"].to_numpy()) > 0.8


@pytest.mark.parametrize(
    "options",
    [{"nodes": 0}, {"nodes": 10**12}, {"group_size": 301}, {"within": 2}, {"between": -1}, {"purity": np.nan}],
    ids=str,
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(JobError, match=f"^{next(iter(options))}: "):
        kinscore.latent_groups(**options)
