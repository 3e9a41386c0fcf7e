"""The reports of real runs, of every kind and outcome."""

import re
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from kinscore.cli import main
from kinscore.demo.churn import churn
from kinscore.errors import GateRefusedError, KinscoreError
from kinscore.job import parse_as_of, parse_job
from kinscore.modes import MODES
from kinscore.stages import STAGES, Run, report_file
from tests.support.pages import Page
from tests.support.warehouse import leak_the_target, query, rewrite, unlabelled

QUICK = {"allow_undated": True, "validation": {"folds": 2}}


def start(job, mode="both", day=1, **options):
    as_of = parse_as_of(f"2025-01-{day:02}")
    return Run.start(parse_job(QUICK | job, Path()), f"{mode} {day}", as_of, mode=mode, in_process=True, **options)


def read(run):
    page = Page(report_file(run).read_text())
    assert not re.search(r"\b(nan|inf|None)\b", page.html)
    return page


def report(job, mode="both", day=1, **options):
    run = start(job, mode, day, **options)
    with suppress(GateRefusedError):
        for name in MODES[mode]:
            STAGES[name](run)
    return read(run)


def test_a_run_prints_and_records_a_report_that_agrees_with_its_tables(job, tmp_path, capsys):
    job["nodes"]["sql"] = f"FROM '{job['nodes'].pop('path')}' WHERE 'hunter2' <> ''"
    job["nodes"]["database"] = job["output"]["database"]
    duckdb.connect(job["output"]["database"]).close()
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | QUICK))
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    ((location, scores),) = query(job, "SELECT report, (SELECT count(*) FROM scores) FROM kinscore_runs")
    assert f"report    {location}\n" in capsys.readouterr().out

    page = Page(Path(location).read_text())
    assert page.headline == f"{scores} scores were published to scores"
    blind = "metric = 'loss_reduction' AND baseline <> 'constant'"
    lift, lower, upper = min(query(job, f"SELECT value, lower, upper FROM kinscore_metrics WHERE {blind}"))
    assert re.match(rf"The links help.* {lift:.1%} less .*interval {lower:.1%} to {upper:.1%}\)", page.texts["li"][0])
    pictures = "Moran scatter", "Correlogram", "Lift over", "Calibration", "Coverage", "Coefficients", "rows of edges"
    alternatives = [value for name, value in page.attributes if name == "aria-label"]
    assert all(any(name in each for each in alternatives) for name in pictures)
    assert not re.search(r"P\d{5}|hunter2|://|url\(", page.html)
    assert not {"script", "link", "img", "a"} & set(page.tags)


def test_the_page_does_not_claim_a_write_that_fails_until_a_retry_makes_it(job):
    run = start(job | {"model": "linear"})
    for name in MODES["both"][:-1]:
        STAGES[name](run)
    with duckdb.connect(job["output"]["database"]) as connection:
        connection.execute("CREATE TABLE scores (other INTEGER)")
    with pytest.raises(KinscoreError):
        STAGES["write"](run)
    page = read(run)
    assert (page.headline, "published" in page.text) == ("The write has not been seen to finish", False)
    with duckdb.connect(job["output"]["database"]) as connection:
        connection.execute("DROP TABLE scores")
    for _ in range(2):
        STAGES["write"](run)
        page = read(run)
        assert page.headline == f"{unlabelled(job)} scores were published to scores"
        assert "Over the job's runs" not in page.text


def test_a_refusal_gives_its_reasons_and_its_report(job, tmp_path, capsys):
    leak_the_target(job)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | QUICK))
    assert main(["run", str(tmp_path / "job.yaml")]) == 3
    ((location, reasons),) = query(job, "SELECT report, reasons FROM kinscore_runs")
    assert location in capsys.readouterr().out
    page = Page(Path(location).read_text())
    assert page.headline == "Nothing was published: the gate refused"
    assert reasons[0] in page.texts["p"]


def test_runs_that_publish_nothing_say_why(job):
    job["model"] = "linear"
    assert report(job | {"score": {"where": "false"}}).headline.endswith("there are no rows to score")
    assert report(job | {"output": job["output"] | {"mode": "none"}}).headline.startswith("A shadow run")
    assert report(job, "train", backfill="a backfill").headline == "The new model was stored, and not promoted"


def test_a_schedule_shows_promotion_drift_and_live_metrics(job):
    assert report(job, "train", 1).headline == "A new model was promoted"
    calm = report(job, "score", 2)
    assert "Nothing measured has drifted" in calm.text
    assert "How good is the model?" not in calm.text
    rejected = report(job | {"model": "linear"}, "train", 3)
    assert rejected.headline == "The new model was not promoted"
    assert "refused or rejected" in rejected.text

    late = "coalesce(price, if(hash(parcel) % 4 = 0, 250000, NULL))"
    rewrite(job["nodes"], f"SELECT * REPLACE (area * 2 AS area, {late} AS price) FROM source")
    drifted = report(job, "score", 4)
    ((index,),) = query(job, "SELECT max(value) FROM kinscore_diagnostics WHERE statistic = 'drift_feature'")
    assert f"{index:.3f}, over the limit" in drifted.texts["text"]
    ((live,),) = query(job, "SELECT value FROM kinscore_metrics WHERE model = 'live' AND metric = 'rmse'")
    assert f"2025-01-02 00:00 UTC\nlive\n{live:#.3g}\n" in drifted.text
    # A backfill's page shows nothing of what came after it.
    assert "2025-01-04" not in report(job, "score", 3).text


def test_several_targets_without_links_each_get_their_sections(job):
    rewrite(job["nodes"], "SELECT *, price > 250000 AS dear FROM source")
    del job["edges"], job["transform"]
    page = report(job | {"target": ["price", "dear"], "relations": {}, "model": "linear", "gate": False})
    assert {"price: How good is the model?", "dear: How good is the model?"} <= set(page.texts["h2"])
    assert (page.texts["td"].count("rmse"), page.texts["td"].count("auc")) == (1, 1)
    assert "There are no links" in page.text
    assert "The links help" not in page.text


def test_forty_classes_and_hundreds_of_terms_make_a_page_of_bounded_size(job):
    random, label = np.random.default_rng(0), np.arange(400) // 10
    names = np.array([f'<b id="{number}">' for number in range(40)])
    nodes = pq.read_table(job["nodes"]["path"]).append_column(
        "y", pa.array(names[label], mask=random.random(400) < 0.1)
    )
    pq.write_table(nodes, job["nodes"]["path"])
    del job["transform"]
    page = report(job | {"target": "y", "model": "linear", "features": ["area", "age", "style"], "gate": False})
    assert "33 others" in page.texts["text"]
    assert "b" not in page.tags
    assert any('<b id="7">' in cell for cell in page.texts["td"])
    assert len(page.html) < 100_000


def test_confirmed_cases_get_a_ranking_and_placeholders_their_remedy_but_no_id(job):
    cases = "if(price > 330000, true, NULL) AS bad, if(hash(parcel) % 2 = 0, 'unknown', parcel) AS agent"
    rewrite(job["nodes"], f"SELECT *, {cases} FROM source")
    rewrite(job["edges"], "FROM source UNION ALL SELECT parcel, (SELECT min(parcel) FROM source) FROM source")
    relations = {"near": job.pop("edges"), "agent": {"same": "agent"}}
    del job["transform"]
    page = report(job | {"target": "bad", "labels": "positive_only", "relations": relations, "model": "linear"})
    assert {"Cases found by working down the ranking", "Class mixing, along agent"} <= set(page.texts["h3"])
    assert 'add ignore: ["unknown"] to relations.agent' in page.text
    assert "relations.near: one id, which the log names, is in 399" in page.text
    assert not re.search(r"P\d{5}", page.html)


def test_a_panels_scatter_has_the_slope_of_its_space_time_statistic(job, tmp_path):
    for name, table in churn(200, parse_as_of("2025-01-01")).items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    nodes = {"path": str(tmp_path / "customer_months.parquet"), "id": "customer_id", "time": "month"}
    rewrite(nodes, "SELECT *, churned::INTEGER + tenure / 100 AS y FROM source")
    edges = {"path": str(tmp_path / "calls.parquet"), "src": "caller", "dst": "callee", "time": "called_at"}
    panel = {"nodes": nodes, "edges": edges, "target": "y", "horizon": "1 month", "features": ["tenure"]}
    page = report({"name": "panel", "model": "linear", "output": job["output"]} | panel)
    ((value,),) = query(job, "SELECT value FROM kinscore_diagnostics WHERE statistic = 'space_time' AND variable = 'y'")
    assert f"Moran's I, {value:.2f}, as a slope" in page.text
