"""What every model of links must do."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit

from kinscore import artifacts
from kinscore.artifacts.encoding import encode
from kinscore.data import Features
from kinscore.models.links import LINK_MODELS
from tests.links.graphs import communities


def graph(size, seed, directed):
    data, random = communities(size, seed, directed, members=30), np.random.default_rng(seed)
    features = {"age": pa.array(random.normal(size=size)), "town": pa.array(random.choice(["a", "b"], size))}
    return replace(data, features=Features(size, features))


@pytest.fixture(scope="module", params=[(name, each) for name in LINK_MODELS for each in (False, True)], ids=str)
def case(request):
    name, directed = request.param
    data = graph(151, 0, directed)
    fit, pairs = LINK_MODELS[name]().fit(data, final=False), data.non_links(data.pairs, np.random.default_rng(0))
    return data, fit, pairs, fit.log_odds(data, *pairs)


def test_a_stored_fit_scores_the_same(case, tmp_path):
    data, fit, pairs, expected = case
    artifacts.save(fit, tmp_path / "fit")
    assert np.array_equal(artifacts.restore(tmp_path / "fit").log_odds(data, *pairs), expected)


def test_probabilities_are_at_the_density_of_the_graph(case):
    data, _, _, log_odds = case
    assert 0.5 < expit(log_odds).mean() / data.density < 1.2


def test_an_undirected_pair_has_one_score(case):
    data, fit, (src, dst), expected = case
    assert data.directed or fit.log_odds(data, dst, src) == pytest.approx(expected, abs=1e-4)


def test_the_rule_holds_no_node_and_scores_another_graph(case):
    data, fit, _, _ = case
    assert not any(len(data) in np.shape(part) for part in encode(fit.rule)[1])
    later = graph(90, 1, data.directed)
    assert np.isfinite(fit.rule.on(later).log_odds(later, *later.non_links(100, np.random.default_rng(0)))).all()
