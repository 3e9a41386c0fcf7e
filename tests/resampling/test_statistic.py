import numpy as np
import pytest
from scipy import stats

import kinscore
from kinscore.errors import DataError, JobError
from kinscore.graph import SharedEntities
from tests import synthetic


def cliques(count, size, random):
    """Separate groups, whose mean has the variance (1 + 1/size) / count."""
    links = [(at * size + a, at * size + b) for at in range(count) for a in range(size) for b in range(a)]
    target = random.standard_normal(count).repeat(size) + random.standard_normal(count * size)
    return synthetic.dataset(synthetic.from_links(count * size, links), target)


def mean(data):
    return np.nanmean(data.target)


@pytest.mark.parametrize("as_function", [True, False])
@pytest.mark.parametrize("method", ["community", "subgraph", "iid"])
def test_the_error_of_a_mean_of_groups_is_the_textbooks(method, as_function):
    data = cliques(100, 8, np.random.default_rng(0))
    found = kinscore.bootstrap(data, mean if as_function else data.target, method=method)
    units = data.target if method == "iid" else data.target.reshape(100, 8).mean(axis=1)
    assert found.value == pytest.approx(data.target.mean())
    assert found.std_error == pytest.approx(units.std(ddof=1) / np.sqrt(len(units)), rel=0.2)
    assert found.upper - found.value == pytest.approx(2 * found.std_error, rel=0.03)


def test_a_function_gets_the_dependence_between_communities_too():
    random = np.random.default_rng(0)
    relation = synthetic.graph("communities", 2000, random)
    values = synthetic.autoregress(relation, 0.8, random.standard_normal((2000, 12)))
    found = [kinscore.bootstrap(synthetic.dataset(relation, each), mean).std_error for each in values.T]
    loadings = np.linalg.solve(np.eye(2000) - 0.8 * synthetic.row_standardised(relation).T, np.full(2000, 1 / 2000))
    assert np.sqrt(np.mean(np.square(found))) == pytest.approx(np.linalg.norm(loadings), rel=0.2)


@pytest.mark.parametrize("method", ["community", "subgraph", "iid"])
def test_a_statistic_may_use_the_links_and_return_a_dict(method):
    def statistic(data):
        return {"moran": kinscore.moran(data.graph, data.target, permutations=0).value, "one": 1}

    data = cliques(40, 6, np.random.default_rng(1))
    found, again = (kinscore.bootstrap(data, statistic, method, replicates=20) for _ in range(2))
    assert 0 < found.lower["moran"] < found.value["moran"] < found.upper["moran"] < 1
    assert found.lower["moran"] == again.lower["moran"]
    assert np.isnan(found.lower["one"])
    assert "no row moves it" in found.note


def test_a_panel_is_resampled_by_id():
    data = kinscore.load(**synthetic.panel(400, 5, 1.0, np.random.default_rng(0)))
    by_function, by_values = (kinscore.bootstrap(data, each) for each in (mean, data.target))
    assert by_function.std_error == pytest.approx(by_values.std_error, rel=0.3)


@pytest.mark.parametrize("statistic", [mean, np.arange(6)])
def test_a_tiny_graph_gets_a_reason_and_no_interval(statistic):
    found = kinscore.bootstrap(cliques(2, 3, np.random.default_rng(0)), statistic)
    assert np.isnan(found.lower)
    assert "6 rows" in found.note


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "block"}, "community, subgraph, iid"),
        ({"level": 95}, "between 0 and 1"),
        ({"replicates": 1}, "at least 10"),
        ({"size": 5}, 'only method="subgraph"'),
        ({"bandwidth": 2}, 'only method="hac"'),
        ({"method": "hac"}, "a value for each row"),
        ({"statistic": lambda data: "high"}, "not str"),
        ({"statistic": lambda data: data.target}, "pass those values"),
        ({"statistic": [1, 2]}, "120 numbers"),
        ({"statistic": np.full(120, np.nan)}, "all NaN"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises((JobError, DataError), match=message):
        kinscore.bootstrap(cliques(20, 6, np.random.default_rng(0)), **{"statistic": mean} | keywords)


def test_a_total_is_as_uncertain_as_its_mean():
    random = np.random.default_rng(0)
    data = synthetic.dataset(
        synthetic.graph("nearest", 1000, random), synthetic.hide(100 + random.random(1000), 0.5, random)
    )
    found = kinscore.bootstrap(data, lambda each: [np.nansum(each.target), mean(each), len(each)])
    assert found.std_error[0] == pytest.approx(found.std_error[1] * data.labelled.sum(), rel=0.1)
    assert np.isnan(found.std_error[2])


def test_masked_values_are_left_out():
    data = cliques(20, 6, np.random.default_rng(0))
    assert kinscore.bootstrap(data, np.ma.masked_greater(data.target, 0)).value == data.target[data.target <= 0].mean()


@pytest.mark.parametrize("as_function", [True, False])
def test_large_shared_entities_are_resampled_too(as_function):
    random, region = np.random.default_rng(0), np.arange(1200) % 12
    target = random.standard_normal(12)[region] + random.standard_normal(1200)
    data = synthetic.dataset(SharedEntities.of(1200, np.arange(1200), region), target)
    found = kinscore.bootstrap(data, mean if as_function else target)
    textbook = stats.ttest_1samp(target.reshape(100, 12).mean(axis=0), 0).confidence_interval()
    assert found.upper - found.lower == pytest.approx(textbook.high - textbook.low, rel=0.1)
