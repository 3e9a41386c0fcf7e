import re
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from kinscore.cli import main
from kinscore.errors import JobError
from kinscore.job import check_unrendered, parse_job
from kinscore.job.gate import GAINS, LOSSES
from kinscore.validation import Limit
from tests.support.warehouse import leak_the_target, query, rewrite
from tests.test_guides import blocks

IMPOSSIBLE = {"metric": "r2", "at_least": 1.5}


@pytest.fixture
def job(job, no_screening):
    rewrite(
        job["nodes"], "SELECT *, coalesce(price, 1e5) * exp(sin(area)) AS old, hash(parcel) % 2 AS fold FROM source"
    )
    return job | {"model": "linear", "validation": {"folds": {"column": "fold"}, "current": "old", "bootstrap": "iid"}}


def run(job, command="run"):
    path = Path(job["output"]["database"]).with_name("job.yaml")
    path.write_text(yaml.safe_dump(job))
    return main([command, str(path)])


def test_a_run_that_meets_its_limits_publishes_and_records_its_folds(job, capsys):
    lift = {"metric": "loss_reduction", "over": "current", "at_least": 0, "by": "lower_bound"}
    assert run(job | {"gate": {"require": [lift, {"metric": "rmse", "at_most": 1, "by": "upper_bound"}]}}) == 0
    assert re.search(r'over the current scoring: \d.*\n.*2 folds, from the column "fold"', capsys.readouterr().out)
    assert query(job, "SELECT label, value FROM kinscore_metrics WHERE metric = 'folds'") == [("column", 2)]
    assert not {"old", "fold"} & {name for name, *_ in query(job, "DESCRIBE scores")}


@pytest.mark.parametrize(
    ("gate", "leaks", "code"),
    [
        ({"require": [IMPOSSIBLE]}, False, 3),
        ({"require": [IMPOSSIBLE], "otherwise": "skip"}, False, 0),
        ({"require": [IMPOSSIBLE | {"otherwise": "skip"}]}, False, 0),
        ({"require": [IMPOSSIBLE | {"otherwise": "skip"}]}, True, 3),
    ],
)
def test_a_refusal_fails_or_skips_and_is_recorded_either_way(job, capsys, gate, leaks, code):
    if leaks:
        leak_the_target(job)
    assert run(job | {"gate": gate}) == code
    assert "requires at least 1.5" in "".join(capsys.readouterr())
    assert query(job, "SELECT status, gate, len(reasons) FROM kinscore_runs") == [("refused", "refused", 1 + leaks)]
    assert ("scores",) not in query(job, "SHOW TABLES")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gate": {"require": [{"metric": "auc", "at_least": 0.7}]}}, '"price" has no auc. Choose from: rmse'),
        ({"validation": {"folds": {"labelled": 0.95}}}, "Use at most"),
        ({"validation": {"current": "olde"}}, 'Did you mean "old"'),
        ({"validation": {"current": "parcel"}}, "must hold numbers"),
    ],
)
def test_what_the_data_cannot_measure_is_refused_before_any_fit(job, capsys, changes, message):
    assert run(job | changes, "check") == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ({"metric": "acu", "at_least": 1}, r'require\[0\].metric: .* Did you mean "auc"'),
        ({"metric": "auc"}, "give at_least or at_most"),
        ({"metric": "rmse", "at_least": 1}, "better when lower"),
        ({"metric": "rmse", "at_most": 1, "by": "lower_bound"}, "by: upper_bound"),
        ({"metric": "rmse", "over": "linear", "at_most": 1}, "a lift is better when higher"),
        ({"metric": "loss_reduction", "at_least": 0}, "Add over"),
        ({"metric": "mae", "over": "current", "at_least": 0}, "validation.current"),
        ({"metric": "recall_at_5", "at_least": 0}, "validation.k is 100"),
    ],
)
def test_a_requirement_that_makes_no_sense_is_refused_when_parsed(job, requirement, message):
    with pytest.raises(JobError, match=message):
        check_unrendered(job | {"validation": {}, "gate": {"require": [requirement]}})


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"folds": "bloked"}, 'Did you mean "blocked"'),
        ({"folds": "network"}, "labelled: 0.1"),
        ({"folds": {"scheme": "random", "hops": 1}}, "hops is for the scheme buffered"),
        ({"folds": {"column": "AREA"}}, "cannot be a feature"),
        ({"current": "price"}, "is the target"),
    ],
)
def test_validation_that_makes_no_sense_is_refused_when_parsed(job, validation, message):
    with pytest.raises(JobError, match=message):
        check_unrendered(job | {"validation": validation})


def test_new_keys_may_be_templates_and_survive_a_round_trip(job):
    unknown = "{{ params.x }}"
    gate = {"otherwise": unknown, "require": [dict.fromkeys(("metric", "over", "at_least", "by"), unknown)]}
    check_unrendered(job | {"gate": gate, "select": unknown, "validation": {"folds": {"scheme": unknown, "hops": 1}}})
    parsed = parse_job(job | {"select": "true", "gate": {"require": [IMPOSSIBLE]}}, Path())
    assert parsed.select.level == 0.05
    assert parse_job(parsed.model_dump(mode="json"), Path()) == parse_job(parsed.redacted(), Path()) == parsed


@pytest.mark.parametrize(
    ("lower", "by", "passes"),
    [(0.6, "estimate", True), (0.6, "lower_bound", False), (0.7, "lower_bound", True), (None, "lower_bound", False)],
)
def test_a_missing_or_low_bound_never_passes(lower, by, passes):
    metrics = pa.Table.from_pylist([{"metric": "auc", "baseline": None, "value": 0.8, "lower": lower, "note": None}])
    assert (Limit("auc", at_least=0.7, by=by).objection(metrics) is None) == passes


def test_a_loss_is_held_to_its_upper_bound():
    metrics = pa.Table.from_pylist([{"metric": "rmse", "baseline": None, "value": 0.8, "upper": 1.1}])
    assert Limit("rmse", at_most=1).objection(metrics) is None
    assert "is 1.1, and the gate allows at most 1." in Limit("rmse", at_most=1, by="upper_bound").objection(metrics)


def test_the_manuals_examples_parse_and_it_lists_every_metric(job):
    for block in blocks("validation.md", "yaml"):
        parse_job(job | yaml.safe_load(block), Path())
    manual = (Path(__file__).parents[2] / "docs" / "validation.md").read_text()
    assert all(f"`{name}`" in manual for name in (*GAINS, *LOSSES))


def test_the_manuals_library_example_runs(job, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("validation.md", "python")), {})
    assert capsys.readouterr().out.startswith('2 folds, from the column "fold" 0.')
