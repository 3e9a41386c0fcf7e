"""A job with segments, through the stages."""

import json
from datetime import UTC, datetime
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.cli import main
from kinscore.diagnostics import diagnose
from kinscore.errors import DataError, GateRefusedError
from kinscore.job import parse_job
from kinscore.job.parsing import parse_check
from kinscore.modes import MODES
from kinscore.stages import STAGES, Run, describe, report_file
from kinscore.stages.limits import check_diagnostic
from kinscore.stages.promoted import open_store
from kinscore.stages.shares import Work
from kinscore.validation import training
from tests.support.segments import countries, only
from tests.test_guides import blocks

ODD = "<b>'%s', \"x\""
NODES, EDGES = countries({"DE": 420, ODD: 70, "LI": 3})
IS_ODD = np.asarray(pc.equal(NODES["country"], ODD))


def changed(table=NODES, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def y_where(rows, values):
    return changed(y=pc.if_else(rows & np.asarray(NODES["y"].is_valid()), values, NODES["y"]))


class Nightly:
    def __init__(self, folder):
        self.folder, self.day = folder, 0
        pq.write_table(EDGES, folder / "edges.parquet")
        self.keys = {
            "name": "spend",
            "nodes": "nodes.parquet",
            "edges": {"path": "edges.parquet", "unknown_ids": "drop"},
            "target": "y",
            "features": ["x"],
            "partition_by": "country",
            "model": "slx",
            "validation": {"folds": 2},
            "output": {"database": "out.duckdb", "table": "scores"},
        }

    def start(self, nodes=NODES, mode="both", in_process=True, **keys):
        pq.write_table(nodes, self.folder / "nodes.parquet")
        self.day += 1
        job, as_of = parse_job(self.keys | keys, self.folder), datetime(2024, 1, self.day, tzinfo=UTC)
        self.run = Run.start(job, f"day{self.day}", as_of, mode=mode, in_process=in_process)
        return self.run

    def __call__(self, *arguments, **keys):
        run = self.start(*arguments, **keys)
        return {stage: STAGES[stage](run) for stage in MODES[run.mode]}

    def rows(self, sql):
        with duckdb.connect(self.folder / "out.duckdb") as database:
            return database.execute(sql).fetchall()

    def scores(self, where="true", day=None):
        run = f"run_id = 'day{day or self.day}'"
        return self.rows(f"SELECT id, prediction, lower, upper FROM scores WHERE {run} AND {where} ORDER BY id")

    def withheld(self):
        sql = "SELECT segment, note FROM kinscore_diagnostics WHERE statistic = 'withheld' AND value = 1"
        return dict(self.rows(f"{sql} AND run_id = 'day{self.day}'"))


@pytest.fixture
def night(tmp_path, quick_diagnostics, monkeypatch):
    # Boosting is only a baseline here, and the gate does not read it.
    monkeypatch.setattr("kinscore.models.learners.trees._MAX_ROUNDS", 1)
    monkeypatch.setattr("kinscore.diagnostics.diagnose", partial(diagnose, permutations=0))
    return Nightly(tmp_path)


ODD_NAME, NOT_DE = json.dumps(ODD), "country <> 'DE'"


def test_a_run_publishes_what_each_segment_gets_alone_and_says_which_it_withholds(night):
    output = night.keys["output"] | {"reasons": 1, "local": True}
    summaries, run = night(output=output), night.run
    assert night.rows("SELECT count(DISTINCT model_id), count(DISTINCT country) FROM scores") == [(1, 2)]
    for table in "scores_reasons", "scores_local", "kinscore_metrics", "kinscore_coefficients":
        assert set(night.rows(f"SELECT DISTINCT segment FROM {table}")) == {("DE",), (ODD_NAME,)}
    assert list(night.withheld()) == ["LI"]
    assert "Withheld: Segment LI" in describe("validate", summaries["validate"])
    assert not any("[" in key for key in summaries["load"]["counts"])
    page = report_file(run).read_text()
    assert "1 segment is withheld" in page
    assert "DE: " in page
    assert "<b>'" not in page

    def check(**keys):
        return check_diagnostic(run, parse_check(keys))

    assert check(statistic="withheld", at_most=0) == (False, ['withheld in segment "LI" is 1, and must be at most 0.'])
    passed, findings = check(statistic="moran", at_least=0)
    assert (passed, len(findings)) == (True, 2)
    assert len(check(statistic="moran", at_least=0, segment="DE")[1]) == 1
    assert not check(statistic="moran", at_least=0, segment="LI")[0]

    night(only(NODES, ODD), name="alone", partition_by=None, output=output | {"keep": ["country"]})
    assert night.scores() == night.scores(NOT_DE, day=1) != []


def test_units_that_other_tasks_computed_give_the_same_model(night):
    expected = night()["fit"]["model_id"]
    run = night.start(in_process=False)
    STAGES["load"](run)

    def resumed():
        return Run.resume(str(run.folder))

    tickets = Work.of_stage(resumed(), "fit").plan(3)
    assert len(tickets) == 3
    assert all(Work.of_stage(resumed(), "fit").compute(ticket) for ticket in tickets)
    assert STAGES["fit"](resumed())["model_id"] == expected
    for stage in "diagnose", "score", "validate", "write":
        STAGES[stage](resumed())
    assert night.scores() == night.scores(day=1)


def test_a_segment_that_fails_the_gate_keeps_its_scores_and_its_earlier_fit(night):
    replacing = night.keys["output"] | {"mode": "replace"}
    night(output=replacing)
    before, leaking = night.scores(NOT_DE), y_where(IS_ODD, NODES["x"])
    night(leaking, output=replacing)
    assert "gives the target away" in night.withheld()[ODD_NAME]
    assert night.scores(day=1) == before
    assert len(night.scores()) == len(night.scores("country = 'DE'")) > 0
    night(mode="score", output=replacing)
    assert night.scores(NOT_DE) == before

    with pytest.raises(GateRefusedError, match=r"(?s)2 of 3 segments are withheld.*gives the target away"):
        night(leaking, output=replacing, gate={"max_withheld": 0.05})
    assert night.scores(NOT_DE, day=3) == before


def test_a_segment_whose_new_fit_is_worse_goes_on_with_the_promoted_one(night):
    night()
    noise = np.random.default_rng(0).normal(size=len(NODES)) * 0.8
    promotion = night(y_where(~IS_ODD, NODES["truth"].to_numpy() + noise), mode="train")["write"]["promotion"]
    assert promotion["outcome"] == "promoted"
    assert "In 1 of 2 segments the new fit is worse" in promotion["reasons"][0]
    night(mode="score")
    assert night.scores() == night.scores(day=1)
    assert len(open_store(night.run.job).versions()) == 2


def test_a_day_that_only_scores_withholds_new_segments_and_notices_those_that_are_gone(night):
    night()
    is_new = (np.arange(len(NODES)) < 12) & ~IS_ODD
    arrived = pc.if_else(np.arange(len(NODES)) % 4 == 0, NODES["truth"], NODES["y"])
    summaries = night(changed(country=pc.if_else(is_new, "IT", NODES["country"]), y=arrived), mode="score")
    assert "has no fit for it" in night.withheld()["IT"]
    assert set(summaries["validate"]["segments"]) == {"DE", ODD_NAME}
    live = "SELECT note FROM kinscore_metrics WHERE model = 'live' AND metric = 'rmse' AND segment = 'DE'"
    assert f"of {only(NODES, 'DE')['y'].null_count} rows" in night.rows(live)[0][0]
    assert len(night.rows("SELECT DISTINCT segment FROM kinscore_diagnostics WHERE statistic = 'drift_scores'")) == 2

    with pytest.raises(GateRefusedError, match="Segment DE: It is gone"):
        night(only(NODES, ODD), mode="score")


def test_a_fit_that_fails_costs_only_its_own_segment(night, monkeypatch):
    def needs_rows(data):
        if len(data) < 100:
            raise DataError("Too few rows.")

    monkeypatch.setattr(training, "warn_of_gaps", needs_rows)
    night()
    assert night.withheld()[ODD_NAME] == "Too few rows."
    assert night.rows("SELECT DISTINCT country FROM scores") == [("DE",)]


def test_the_manuals_examples_run(night, monkeypatch):
    nodes, edges = countries({"DE": 40, "FR": 30, "LI": 2})
    pq.write_table(nodes.rename_columns({"x": "tenure", "y": "spend"}), night.folder / "customers.parquet")
    pq.write_table(edges, night.folder / "calls.parquet")
    monkeypatch.chdir(night.folder)
    night.keys = yaml.safe_load(*blocks("segments.md", "yaml")) | {"model": "linear", "validation": {"folds": 2}}
    night(output={"database": "out.duckdb", "table": "scores"}, gate=False)
    assert [segment for segment, _ in night.rows(*blocks("segments.md", "sql"))] == ["LI"]
    exec(blocks("segments.md", "python")[0].replace('"lag"', '"linear", folds=2'), names := {})
    assert len(names["scores"]) == len(night.scores())


def test_a_drop_in_one_segment_does_not_become_its_standard(night):
    night(mode="both")
    halved = NODES.filter(IS_ODD | (np.arange(len(NODES)) % 5 >= 3))
    for _ in range(2):
        night(halved, mode="score", gate={"max_withheld": 1}, live_metrics=False)
        assert "under half of" in night.withheld()["DE"]


def test_a_segment_that_is_gone_keeps_its_scores_while_it_is_withheld(night):
    keys = {"model": "linear", "gate": False, "output": night.keys["output"] | {"mode": "replace", "local": True}}
    night(**keys)
    before = night.scores(NOT_DE)
    for expected in before, []:
        night(NODES.filter(~IS_ODD), mode="score", live_metrics=False, **keys)
        assert night.scores(NOT_DE, day=1) == expected
        assert (ODD_NAME in night.withheld()) == bool(expected)
        assert bool(night.rows("SELECT id FROM scores_local WHERE run_id = 'day1'")) == bool(expected)


def test_the_command_line_checks_the_segments_and_reads_one_tree(night, capsys):
    night(model="clustering_tree", mode="train", gate=False)
    (file := night.folder / "job.yaml").write_text(json.dumps(night.keys))
    assert not main(["check", str(file)])
    assert "Withheld: Segment LI" in capsys.readouterr().out
    assert main(["models", "sql", str(file)]) == 2
    assert "Choose one with --segment" in capsys.readouterr().err
    assert not main(["models", "rules", str(file), "--segment", "DE"])
    assert {line.partition(", leaf")[0] for line in capsys.readouterr().out.splitlines()[::2]} == {"DE, y"}
