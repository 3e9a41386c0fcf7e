"""Several targets: through a job's stages and the library, and inferred jointly."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from kinscore import artifacts
from kinscore.cli import main
from kinscore.errors import DataError, GateRefusedError, JobError
from kinscore.job import parse_job
from kinscore.models.auto import Auto
from kinscore.models.dependency import DependencyNetwork
from kinscore.stages import STAGES, describe
from kinscore.validation import Settings, train
from tests import synthetic
from tests.stages.test_steps import carry_on, load
from tests.support.warehouse import query, rewrite
from tests.test_guides import blocks

pytestmark = pytest.mark.usefixtures("few_trees")


def customers(size, missing=(0.5, 0.5, 0.5), together=False):
    """Three noisy views of one trait that neighbours share. Return the truth, the nodes and the edges."""
    random = np.random.default_rng(0)
    src, dst = synthetic.nearest_pairs(size, random)
    relation, tenure = synthetic.from_links(size, np.column_stack([src, dst])), random.standard_normal(size)
    trait = synthetic.autoregress(relation, 0.8, random.standard_normal(size)) + 0.5 * tenure
    views = trait + 0.4 * random.standard_normal((3, size))
    truth = {
        "is_business": views[0] > 0,
        "plan": np.where(views[1] > 0.5, "premium", "basic"),
        "spend": np.exp(views[2] / 4),
    }
    draws = np.tile(random.random(size), (3, 1)) if together else random.random((3, size))
    known = {
        name: pa.array(truth[name], mask=draw < share) for name, draw, share in zip(truth, draws, missing, strict=True)
    }
    return truth, pa.table({"id": np.arange(size), "tenure": tenure} | known), pa.table({"src": src, "dst": dst})


def loaded(nodes, edges, target=("is_business", "spend")):
    return kinscore.load(nodes=nodes, edges=edges, target=target, features=["tenure"])


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The manual's job and its files, in the working directory."""
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("customers", "calls"), customers(300)[1:], strict=True):
        pq.write_table(table, f"{name}.parquet")
    return yaml.safe_load(blocks("targets.md#several-targets", "yaml")[0]) | {"validation": {"folds": 2}}


def test_the_manuals_job_writes_a_row_for_each_missing_value(job):
    summaries = carry_on(load(job | {"output": job["output"] | {"local": True, "classes": True, "reasons": 1}}))
    nodes, names = pq.read_table("customers.parquet"), ["is_business", "plan", "spend"]
    sql = "SELECT target, list(id ORDER BY id), count(lower) > 0, count(rank) > 0 FROM profiles GROUP BY 1 ORDER BY 1"
    missing = {name: nodes.filter(nodes[name].is_null())["id"].to_pylist() for name in names}
    assert query(job, sql) == [(name, missing[name], name == "spend", name != "spend") for name in names]
    classes = query(job, "SELECT DISTINCT prediction FROM profiles WHERE target <> 'spend' ORDER BY 1")
    assert classes == [("basic",), ("false",), ("premium",), ("true",)]
    assert all(
        lower < spend < upper for _, spend, lower, upper in query(job, blocks("targets.md#several-targets", "sql")[0])
    )
    for table in "kinscore_metrics", "kinscore_diagnostics", "profiles_local", "profiles_reasons":
        assert query(job, f"SELECT DISTINCT target FROM {table} ORDER BY 1") == [(name,) for name in names]
    assert query(job, "SELECT count(*) FROM profiles_classes") == [(2 * len(missing["is_business"] + missing["plan"]),)]
    assert "spend: Lift over" in describe("validate", summaries["validate"])


def test_other_models_fit_each_target_as_its_own_job_would(job, capsys):
    job |= {"model": "linear", "gate": False}
    alone = job | {"name": "alone", "target": "spend", "transform": "log"}
    for each in job, alone | {"output": job["output"] | {"table": "alone"}}:
        Path("job.yaml").write_text(yaml.safe_dump(each))
        assert (main(["check", "job.yaml"]), main(["run", "job.yaml"])) == (0, 0)
    assert "over the targets is_business, plan, spend" in capsys.readouterr().out
    assert query(job, blocks("targets.md#several-targets", "sql")[0]) == query(
        job, "SELECT id, prediction, lower, upper FROM alone"
    )
    sql = "SELECT term, estimate, std_error FROM kinscore_coefficients WHERE "
    assert query(job, sql + "target = 'spend'") == query(job, sql + "job = 'alone' AND target IS NULL") != []


def test_the_gate_holds_for_each_target(job):
    job |= {"model": "linear", "target": ["is_business", "spend"], "gate": True}
    carry_on(load(job))
    rewrite({"path": "customers.parquet"}, "SELECT * REPLACE (if(id % 3 = 0, spend, NULL) AS spend) FROM source")
    job["gate"] = {"require": [{"target": "is_business", "metric": "auc", "at_least": 0.999}]}
    with pytest.raises(
        GateRefusedError, match=r'(?s)"is_business": The estimate of auc.*"spend": There are \d+ labels'
    ):
        carry_on(load(job, "later"), *list(STAGES)[1:4])
    assert query(job, "SELECT DISTINCT run_id FROM profiles") == [("nightly",)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": []}, "the list is empty"),
        ({"target": ["spend", "SPEND"]}, "listed twice"),
        ({"target": ["spend", "tenure"]}, '"tenure" is the target'),
        ({"target": ["spend", {"name": "plan", "postive": 1}]}, r'target\[1\]: unknown key.*"positive"'),
        ({"model": "lag"}, 'do not go together for the target "plan"'),
        ({"target": ["is_business", "plan"], "labels": "positive_only"}, "Write a job for each"),
        ({"nodes": {"path": "customers.parquet", "time": "at"}, "horizon": "1 day"}, "Write a job for each"),
        ({"relations": {"peers": {"same": "spend"}}}, "would give the outcome away"),
        ({"output": {"database": "w.duckdb", "table": "s", "keep": ["Target"]}}, "already have a column"),
        ({"gate": {"require": [{"target": "spent", "metric": "r2", "at_least": 0}]}}, 'Did you mean "spend"'),
        ({"gate": {"require": [{"metric": "auc", "at_least": 0.5}]}}, '"spend" has no auc'),
        ({"features": [], "validation": {"current": "tenure"}}, "cannot score several targets"),
    ],
)
def test_what_is_not_supported_is_refused_before_any_fit(job, change, message):
    with pytest.raises(JobError, match=message):
        load(job | change)


def test_a_job_survives_being_handed_between_tasks(job):
    parsed = parse_job(job, Path())
    assert parse_job(parsed.model_dump(mode="json"), Path()) == parsed


def test_the_manuals_library_example_scores_the_same_after_saving(job):
    names = {}
    exec("".join(blocks("targets.md#several-targets", "python")), names)
    data, fitted = names["data"], names["fitted"]
    assert names["again"] == names["scores"]
    assert len(names["scores"]) == data.counts["rows_to_score"]
    assert pc.unique(fitted.metrics["target"]).to_pylist() == ["is_business", "spend"]
    assert pc.unique(fitted.classes(data)["target"]).to_pylist() == ["is_business"]
    _, nodes, edges = customers(200)
    assert len(fitted.score(loaded(nodes, edges, ["spend", "is_business"]))) == sum(
        c.null_count for c in nodes.drop(["plan"])
    )
    with pytest.raises(DataError, match="with the same targets"):
        fitted.score(loaded(nodes, edges, "spend"))
    with pytest.raises(DataError, match='also reads "is_business"'):
        fitted["spend"].score(loaded(nodes, edges, "spend"))
    with pytest.raises(JobError, match=r'data\["is_business"\]'):
        kinscore.screen(data)


def test_a_list_of_one_is_one_target():
    _, nodes, edges = customers(100)
    listed, plain = (loaded(nodes, edges, each) for each in (["spend"], "spend"))
    assert kinscore.fit(listed, "linear").score(listed) == kinscore.fit(plain, "linear").score(plain)


def test_known_at_blanks_every_target():
    _, nodes, edges = customers(100, (0, 0, 0))
    nodes = nodes.append_column("at", [np.datetime64("2025-01-01") + np.arange(100)])
    data = kinscore.load(
        nodes={"table": nodes, "known_at": "at"},
        edges=edges,
        target=["is_business", "spend"],
        features=[],
        as_of="2025-01-31",
    )
    assert [data.counts[f"targets.{name}.labels"] for name in ("is_business", "spend")] == [30, 30]


@pytest.mark.parametrize(
    ("model", "ratio"),
    [(DependencyNetwork(), 0.85), (DependencyNetwork(inference="gibbs"), 0.85), (Auto(), 0.9)],
    ids=["iterative", "gibbs", "auto"],
)
def test_joint_targets_beat_the_same_targets_fitted_apart(model, ratio):
    truth, nodes, edges = customers(1500)
    joint = loaded(nodes, edges)
    for name in "is_business", "spend":
        rows = np.flatnonzero(joint[name].scored)
        together, apart = (
            data.task.loss(truth[name][rows].astype(float), model.fit(data).predict(data, rows)).value
            for data in (joint[name], loaded(nodes, edges, name))
        )
        assert together < ratio * apart


@pytest.mark.parametrize(
    ("missing", "together"),
    [((0.5, 0, 0.5), True), ((0, 0, 0.5), True), ((0.3, 0, 0.5), True), ((0.4, 0, 0.5), False)],
    ids=["both missing", "the other known", "missing more on the rows to score", "missing at random"],
)
def test_validation_finds_the_loss_of_the_rows_to_score(missing, together):
    truth, nodes, edges = customers(3000, missing, together)
    data = loaded(nodes, edges)["spend"]
    (other,), rows = data.hide(data.training_rows).companions, np.flatnonzero(data.scored)
    lacks = np.isnan(other.target)
    already = np.isnan(data.companions[0].target[data.training_rows]).mean()
    assert lacks[data.training_rows].mean() == pytest.approx(max(lacks[rows].mean(), already), abs=0.03)
    training = train(data, "dependency_network", {}, Settings())
    held_out = training.cross_fit.loss(data, training.cross_fit.predictions["dependency_network"]).value
    scored = data.task.loss(truth["spend"][rows], training.scorer.fitted.predict(data, rows)).value
    assert held_out == pytest.approx(scored, rel=0.2)


def test_auto_does_not_lean_on_a_target_that_the_rows_to_score_lack(tmp_path):
    truth, nodes, edges = customers(600, together=True)
    joint, alone = loaded(nodes, edges)["spend"], loaded(nodes, edges, "spend")
    rows, fitted = np.flatnonzero(joint.scored), Auto().fit(joint)
    artifacts.save(fitted, tmp_path / "model")
    found = artifacts.restore(tmp_path / "model").predict(joint, rows), Auto().fit(alone).predict(alone, rows)
    together, apart = (joint.task.loss(truth["spend"][rows], each).value for each in found)
    assert together < 1.03 * apart
    with pytest.raises(DataError, match='also reads "is_business"'):
        fitted.predict(alone, rows)


@pytest.mark.parametrize("model", ["dependency_network", "auto"])
def test_a_held_out_rows_hidden_targets_never_reach_its_prediction(model):
    _, nodes, edges = customers(300, together=True)

    def held_out(table):
        return train(loaded(table, edges)["spend"], model, {}, Settings(folds=3)).cross_fit

    before = held_out(nodes)
    in_fold = np.isin(np.arange(len(nodes)), before.rows[before.folds == 0])
    for name, changed in ("spend", pc.negate(nodes["spend"])), ("is_business", pc.invert(nodes["is_business"])):
        nodes = nodes.set_column(nodes.column_names.index(name), name, pc.if_else(in_fold, changed, nodes[name]))
    first, second = (each.predictions[model] for each in (before, held_out(nodes)))
    assert np.array_equal(first[before.folds == 0], second[before.folds == 0])
    assert not np.allclose(first, second)
