from dataclasses import replace

import numpy as np
import pytest
import yaml

import kinscore
from kinscore import artifacts
from kinscore.cli import main
from kinscore.errors import JobError
from kinscore.graph import SharedEntities
from kinscore.job.parsing import parse_model
from kinscore.models import MODELS, build_model
from kinscore.models.trees.probability import ProbabilityTree
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.subgraph import SubgraphBootstrap
from kinscore.validation import Settings
from kinscore.validation.bagging import Bagging
from kinscore.validation.choice import model_for
from tests import synthetic
from tests.models.test_contract import CASES, mixed, suited
from tests.support.warehouse import query, small_job, unlabelled
from tests.test_guides import blocks

BOOTSTRAPS = {"subgraph": SubgraphBootstrap, "iid": IidBootstrap}
# One task for each model, and a set of labels for one of them.
SOME_CASES = [*dict(reversed(CASES)).items(), ("linear", "multilabel")]


@pytest.mark.parametrize(("name", "kind"), SOME_CASES)
def test_every_model_can_be_bagged_and_stored(name, kind, tmp_path, few_trees):
    data = suited(name, mixed(kind, 60))
    rows, fitted = np.flatnonzero(data.scored), Bagging(build_model(name, data.task), members=1).fit(data)
    artifacts.save(fitted, tmp_path / "model")
    assert np.isfinite(found := artifacts.restore(tmp_path / "model").predict(data, rows)).all()
    assert np.array_equal(found, fitted.members[0].predict(data, rows))


@pytest.mark.parametrize("method", BOOTSTRAPS)
def test_it_is_the_mean_of_fits_to_pseudosamples_that_are_keyed_by_number(method):
    data = synthetic.dataset(synthetic.graph("nearest", 80, np.random.default_rng(0)), np.arange(80.0))
    few, more = (Bagging(MODELS["constant"]["regression"](), method, count) for count in (2, 3))
    means = [more.sample(data, BOOTSTRAPS[method](data, 7), member).target.mean() for member in range(3)]
    assert len(set(means)) == 3
    assert few.fit(data, 7).predict(data, np.arange(1)) == pytest.approx(np.mean(means[:2]))
    assert more.fit(data, 7).predict(data, np.arange(1)) == pytest.approx(np.mean(means))


@pytest.mark.parametrize("method", BOOTSTRAPS)
@pytest.mark.parametrize("kind", ["classification", "positive_only"])
def test_no_row_is_shown_its_own_copy(method, kind):
    data = mixed(kind, 90)
    data = replace(data, relations=data.relations | {"shop": SharedEntities.of(90, np.arange(90), np.arange(90) % 9)})
    sample = Bagging(ProbabilityTree(), method).sample(data, BOOTSTRAPS[method](data), 0)
    src, dst = sample.graph.to_scipy().nonzero()
    assert not np.any(sample.origin[src] == sample.origin[dst])
    # Models of confirmed cases look two hops away, so there the copies become weights.
    assert (len(np.unique(sample.origin)) == 90) == (sample.weight.max() > 1) == (kind == "positive_only")


def test_copies_do_not_vouch_for_each_other_when_a_penalty_is_chosen():
    random = np.random.default_rng(0)
    data = synthetic.dataset(synthetic.from_links(60, []), np.arange(60) % 2, random.normal(size=(60, 50)), 2)
    copied = data.take(np.repeat(np.arange(60), 4))
    model = build_model("linear", data.task)
    assert model.fit(copied, final=False).penalty > 30 * model.fit(replace(copied, origin=np.arange(240))).penalty


def test_a_lone_case_is_in_every_members_sample():
    data = synthetic.dataset(synthetic.from_links(8, []), [1, 0, 0, 0, 0, 0, np.nan, np.nan], None, 2)
    samples = [Bagging(ProbabilityTree(), "iid").sample(data, IidBootstrap(data), member) for member in range(10)]
    assert all(1 in each.target for each in samples)


def test_candidates_are_compared_bagged():
    spec = parse_model({"name": "probability_tree", "significance": [0.05, 1], "bagging": "iid"})
    models = model_for(mixed("regression"), spec.name, spec.options, Settings()).models
    assert list(models.values()) == [Bagging(ProbabilityTree(significance=each), "iid") for each in (0.05, 1)]


def test_the_ways_to_write_it_agree():
    expected = parse_model({"name": "lag", "bagging": {"method": "subgraph", "members": 25}})
    for keys in ({"bagging": "subgraph"}, {"bagging": True}, {"name": "bagging", "model": "lag"}):
        assert parse_model({"name": "lag"} | keys).options == expected.options
    assert parse_model({"name": "lag", "bagging": False}).options == {}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": "arch", "bagging": "iid"}, "cannot be bagged"),
        ({"name": "lag", "bagging": "community"}, "subgraph"),
        ({"name": "lag", "bagging": {"members": 0}}, "members"),
        ("bagging", "needs a model"),
    ],
)
def test_what_cannot_be_bagged_is_refused_with_the_job(model, message):
    with pytest.raises(JobError, match=message):
        parse_model(model)


def test_a_bagged_regression_has_intervals_and_reasons_but_no_coefficients():
    data = mixed("regression", 120)
    fitted = kinscore.fit(data, {"name": "slx", "bagging": {"members": 2}}, folds=2)
    scores = fitted.score(data)
    assert np.all(scores["lower"].to_numpy() < scores["upper"].to_numpy())
    assert len(fitted.reasons(data)) >= len(scores)
    assert len(fitted.coefficients) == 0


@pytest.mark.parametrize("page", ["bootstrap.md#bagging", "trees.md#probability_tree"])
def test_the_documented_models_are_valid(page):
    assert all(parse_model(yaml.safe_load(each)["model"]).options for each in blocks(page, "yaml"))


def test_a_job_trains_bagged_trees_and_scores_with_them_later(tmp_path, few_trees):
    model = {"name": "probability_tree", "depth": 2, "bagging": {"members": 2}}
    job = small_job(tmp_path) | {"model": model, "validation": {"folds": 2}}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    assert [main(["run", str(tmp_path / "job.yaml"), "--mode", mode]) for mode in ("train", "score")] == [0, 0]
    assert query(job, "SELECT count(*) FROM scores WHERE lower < upper") == [(unlabelled(job),)]
