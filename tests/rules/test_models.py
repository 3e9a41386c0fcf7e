"""Fitted trees: their SQL against the scores that kinscore writes."""

import csv
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import kinscore
from kinscore.cli import main
from kinscore.data.calibration import Tempering
from kinscore.errors import JobError
from kinscore.report.tree import of_tree
from kinscore.rules import ReadableTree
from tests.support.pages import Page
from tests.support.warehouse import query
from tests.test_guides import blocks

TREE = {"name": "clustering_tree", "alpha": 0.5, "depth": 3}
ODD = "<b>it's</b>"


def tables(size=300):
    """The links leave half of the rows with no labelled neighbour."""
    random, ids = np.random.default_rng(0), np.arange(size)
    x, kind, hidden = random.normal(size=size), random.choice([ODD, "plain"], size), random.random(size) < 0.3
    signal = x + 2 * (kind == ODD) - 1 + random.normal(0, 0.5, size)
    targets = {
        "price": np.exp(signal),
        "stays": signal > 0,
        "tier": np.array([ODD, "b", "c"])[np.digitize(signal, [-1, 1])],
    }
    nodes = {"id": ids, "x": x, "kind": kind, "case": pa.array(signal > 0, mask=hidden | (signal <= 0))}
    nodes |= {name: pa.array(values, mask=hidden) for name, values in targets.items()}
    return pa.table(nodes), pa.table({"src": ids[1 : size // 2], "dst": ids[: size // 2 - 1]})


NODES, EDGES = tables()


def load(**keys):
    return kinscore.load(**{"nodes": NODES, "edges": EDGES, "features": ["x", "kind"]} | keys)


def evaluated(sql, inputs, nodes=NODES):
    keys = ", ".join(name for name in inputs.column_names if name in nodes.column_names)
    found = duckdb.sql(f"SELECT {sql} FROM nodes JOIN inputs USING ({keys}) ORDER BY {keys}")
    return [value for (value,) in found.fetchall()]


def assert_same_scores(model, data, columns, nodes=NODES, **options):
    scores, inputs = model.score(data, **options), model.inputs(data)
    assert len(set(scores[columns[-1]].to_pylist())) > 1
    for column in columns:
        assert evaluated(model.sql("duckdb", column, **options), inputs, nodes) == scores[column].to_pylist()


def test_a_saved_tree_on_chosen_weights_gives_numbers_and_intervals_in_the_targets_unit(tmp_path):
    near = {"near": {"nearest": [2, 4], "coordinates": ["x", "id"]}}
    data = load(target="price", transform="log", edges=None, relations=near)
    fitted = kinscore.fit(data, TREE, folds=2)
    fitted.save(tmp_path / "model")
    model = kinscore.load_model(tmp_path / "model")
    assert len(fitted.ranking) == 2
    assert_same_scores(model, data, ["prediction", "lower", "upper"], interval=0.8)
    assert model.rules == fitted.rules
    assert sum(model.rules["rows"].to_pylist()) == len(data.training_rows)
    assert model.rules.column_names == ["leaf", "rule", "rows", "prediction", "lower", "upper", "moran"]


def test_several_targets_keep_their_calibration_and_threshold(tmp_path, postgres):
    data = load(target=["stays", "tier"])
    fitted = kinscore.fit(data, TREE, folds=2)
    fitted.save(tmp_path / "model")
    model = kinscore.load_model(tmp_path / "model")
    assert model.sql() == fitted.sql()
    assert set(model.rules["target"].to_pylist()) == {"stays", "tier"}
    # Rows with and without a labelled neighbour would be corrected in opposite ways.
    stays = replace(model["stays"], calibration=Tempering((3.0, 0.3), np.array([[0, 0], [-1, 1.0]])))
    assert_same_scores(stays, data["stays"], ["prediction", "confidence", "probability"], threshold=0.8)
    assert stays.sql(threshold=0.8) != stays.sql()
    tier, inputs = model["tier"], model["tier"].inputs(data["tier"])
    assert_same_scores(tier, data["tier"], ["confidence", "prediction"])
    odd = [row["probability"] for row in tier.classes(data["tier"]).to_pylist() if row["label"] == ODD]
    assert evaluated(tier.sql(label=ODD), inputs) == odd

    with postgres.connect() as connection:
        connection.execute("CREATE TABLE nodes (id bigint, x float8, kind text)")
        rows = NODES.filter(NODES["tier"].is_null()).select(["id", "x", "kind"]).to_pylist()
        connection.cursor().executemany("INSERT INTO nodes VALUES (%(id)s, %(x)s, %(kind)s)", rows)
    for target in "stays", "tier":
        expressions = ", ".join(model[target].sql("postgres", column) for column in ("prediction", "confidence"))
        scores = model[target].score(data[target]).select(["prediction", "confidence"]).to_pylist()
        assert postgres.sql(f"SELECT {expressions} FROM nodes ORDER BY id") == [tuple(row.values()) for row in scores]


def test_confirmed_cases_give_the_score_that_they_are_ranked_by():
    data = load(target="case", labels="positive_only")
    fitted = kinscore.fit(data, TREE, folds=2)
    scores = np.array(evaluated(fitted.sql(), fitted.inputs(data)))[np.argsort(fitted.score(data)["rank"])]
    assert (np.diff(scores) <= 0).all() and scores[0] > scores[-1]
    with pytest.raises(JobError, match='gives no "prediction"'):
        fitted.sql(column="prediction")


def test_a_panels_past_outcome_and_shares_of_related_rows_are_inputs():
    ids, months = np.tile(np.arange(60), 5), np.repeat(np.datetime64("2024-01") + np.arange(5), 60).astype("M8[D]")
    level = 3.0 * (ids % 2) + np.random.default_rng(0).normal(0, 0.1, 300) + (ids % 3 == 0) * (np.arange(300) // 60)
    nodes = pa.table({"id": ids, "month": months, "y": np.exp(level)})
    orders = {"table": pa.table({"id": ids[:60], "by": np.where(ids[:60] % 3, "web", "Web")}), "features": ["by"]}
    keys = {"horizon": "1 month", "as_of": "2024-05-01", "tables": {"orders": orders}, "transform": "log"}
    data = kinscore.load(nodes={"table": nodes, "time": "month"}, target="y", features=[], **keys)
    fitted = kinscore.fit(data, TREE | {"alpha": 1}, folds=2)
    assert "last known y" in fitted.inputs(data).column_names
    assert_same_scores(fitted, data, ["prediction"], nodes)


def test_a_multi_label_tree_gives_its_leaf_and_each_labels_probability_there():
    labels = [None if at % 3 == 0 else ["high"] if x > 0 else [ODD] for at, x in enumerate(NODES["x"].to_pylist())]
    hierarchy = pa.table({"label": ["high", ODD], "parent": ["any", "any"]})
    data = load(nodes=NODES.append_column("y", pa.array(labels)), target="y", task="multilabel", hierarchy=hierarchy)
    fitted = kinscore.fit(data, TREE, folds=2)
    joined = f"FROM nodes JOIN leaves ON leaf = {fitted.sql()} WHERE id % 3 = 0 ORDER BY ALL"
    with duckdb.connect() as connection:
        connection.register("nodes", NODES).register("leaves", fitted.leaves)
        found = connection.sql(f"SELECT id, label, probability {joined}").to_arrow_table()
    assert found.to_pydict() == fitted.score(data).select(found.column_names).to_pydict()
    assert [text.split()[2] for text in fitted.rules["likeliest"].to_pylist()] == [ODD, "high"]
    assert of_tree(ReadableTree(fitted._tree_scorer()))["drawing"]["outcome"].startswith("any (")


def test_a_probability_trees_aggregates_are_inputs_with_a_rows_own_label_hidden(tmp_path):
    ids, hidden = np.arange(300), NODES["stays"].is_null().to_numpy()
    nodes = pa.table({"id": ids, "y": pa.array(ids // 25 % 2 == 0, mask=hidden)})
    edges = pa.table({"src": np.append(ids[1:], ids[2:]), "dst": np.append(ids[:-1], ids[:-2])})
    data = kinscore.load(nodes=nodes, edges=edges, target="y", features=[], score="all")
    kinscore.fit(data, {"name": "probability_tree", "correction": False}, folds=2).save(tmp_path / "model")
    model = kinscore.load_model(tmp_path / "model")
    assert len(model.inputs(data)) == 300
    assert_same_scores(model, data, ["prediction", "probability"], nodes)


def test_what_cannot_be_exported_is_named():
    data = load(target="price")
    with pytest.raises(JobError, match="linear is not one tree"):
        kinscore.fit(data, "linear").sql()
    fitted = kinscore.fit(data, TREE, folds=2)
    for options, message in [
        ({"dialect": "postgresql"}, 'Did you mean "postgres"'),
        ({"column": "probability"}, 'gives no "probability"'),
        ({"label": "a"}, "is a number"),
    ]:
        with pytest.raises(JobError, match=message):
            fitted.sql(**options)


def test_the_guides_examples_give_the_fits_own_scores(capsys):
    names = {}
    for source in blocks("trees.md#reading-a-tree", "python"):
        # DuckDB finds the tables among the caller's variables.
        exec(source, names)
        assert (
            names["scores"].sort_by("id").to_pydict() == names["fitted"].score(names["data"]).select([0, 1]).to_pydict()
        )
    assert capsys.readouterr().out == "area ≤ 120 and garden is false\n"
    assert names["inputs"].column_names == ["id", "visits.count"]


def test_a_dag_publishes_what_the_commands_and_the_report_export(airflow, tmp_path, capsys):
    job = {name: str(tmp_path / f"{name}.parquet") for name in ("nodes", "edges")}
    pq.write_table(NODES, job["nodes"])
    pq.write_table(EDGES, job["edges"])
    job |= {"name": "stays", "target": "stays", "features": ["x", "kind"], "model": TREE, "validation": {"folds": 2}}
    job["output"] = {"database": str(tmp_path / "out.duckdb"), "table": "scores", "threshold": 0.9}
    (file := tmp_path / "job.yaml").write_text(yaml.safe_dump(job))

    def command(action, *arguments, code=0):
        assert main(["models", action, str(file), *arguments]) == code
        return capsys.readouterr()[bool(code)]

    assert "has no promoted model" in command("sql", code=2)
    run = airflow.run(airflow.write("scoring_group(job)", job=job))
    assert run.state == "success", run.log
    ((model_id, report),) = query(job, "SELECT model_id, report FROM kinscore_runs")
    sql, chance = command("sql"), command("sql", model_id, "--label", "true")
    same = f"SELECT DISTINCT prediction = {sql}, probability = {chance} FROM scores JOIN '{job['nodes']}' USING (id)"
    assert query(job, same) == [(True, True)]
    assert "keeps no model other" in command("rules", "other", code=2)
    assert 'Did you mean "stays"' in command("rules", "--target", "stay", code=2)

    page, rules = Page((tmp_path / report).read_text()), command("rules").splitlines()[::2]
    assert page.texts["pre"] == [sql.strip()]
    assert {rule.partition(": ")[2] for rule in rules} < set(page.texts["td"])
    assert page.tags.count("b") == 2 * len(rules) - 1
    assert ODD not in page.html and ODD in page.text
    assert len(list(csv.DictReader(command("leaves").splitlines()))) == 2 * len(rules)
