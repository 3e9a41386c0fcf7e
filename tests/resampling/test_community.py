import numpy as np
import pytest

from kinscore.models import build_model
from kinscore.resampling import CommunityBootstrap
from kinscore.validation import Settings
from kinscore.validation.coefficients import coefficient_table, own_threads
from tests import synthetic


@pytest.mark.parametrize("shape", synthetic.SHAPES)
@pytest.mark.parametrize(("rho", "share"), [(0, 1), (0.8, 1), (0.8, 0.3)])
def test_intervals_for_a_mean_cover_and_are_not_wide(shape, rho, share):
    random = np.random.default_rng(0)
    relation, labelled = synthetic.graph(shape, 3000, random), random.random(3000) < share
    values = synthetic.autoregress(relation, rho, random.standard_normal((3000, 600)))[labelled]
    sample = CommunityBootstrap(relation, labelled, 0).on(np.flatnonzero(labelled))
    reach, means = sample.spread(values / len(values)).half_widths(0.95), values.mean(axis=0)
    assert 0.92 <= np.mean(np.abs(means) <= reach) <= 0.98
    assert np.median(reach) < 1.25 * 1.96 * means.std()


@own_threads()
@pytest.mark.parametrize(
    ("model", "share"), [("linear", 0.5), ("lag", 1), ("lag", 0.3), ("error", 0.3), ("ising", 0.3)]
)
def test_coefficients_errors_match_their_spread_over_draws(model, share):
    random = np.random.default_rng(0)
    relation, labelled = synthetic.graph("nearest", 2000, random), random.random(2000) < share
    bootstrap, tables = CommunityBootstrap(relation, labelled, 0), []
    for seed in range(100):
        features = synthetic.autoregress(relation, 0.7, random.standard_normal((2000, 1)))
        if model == "ising":
            target = synthetic.gibbs(relation, features * [0, 0.7], 1.0, random, sweeps=20)
        else:
            noise = random.standard_normal(2000)
            target = synthetic.autoregress(relation, 0.7, noise + features[:, 0] * (model == "lag")) + features[
                :, 0
            ] * (model != "lag")
        data = synthetic.dataset(
            relation, np.where(labelled, target, np.nan), features, 2 if model == "ising" else None
        )
        tables.append(
            coefficient_table(data, build_model(model, data.task).fit(data, seed), bootstrap, Settings(seed=seed))
        )
    estimates, errors = (np.array([table[name].to_numpy() for table in tables]) for name in ("estimate", "std_error"))
    assert np.sqrt(np.mean(errors**2, axis=0)) == pytest.approx(estimates.std(axis=0, ddof=1), rel=0.3)


def test_too_few_communities_give_no_interval():
    relation = synthetic.from_links(6, [(node, node + 1) for node in range(5)])
    spread = CommunityBootstrap(relation, np.ones(6, bool), 0).on(np.arange(6)).spread(np.arange(6.0)[:, None])
    assert np.isnan(spread.half_widths(0.95)).all()
