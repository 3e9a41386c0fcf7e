"""The stages as Airflow calls them: each in a run opened afresh from its location."""

import json
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import duckdb
import pytest
import yaml

from kinscore.artifacts import ArtifactError, restore, save
from kinscore.errors import GateRefusedError, JobError
from kinscore.job import parse_job
from kinscore.stages import STAGES, Run, WriteSkippedError
from kinscore.stages import run as run_module
from tests.support.warehouse import leak_the_target, query, rewrite, unlabelled
from tests.test_guides import blocks

AS_OF = datetime(2025, 1, 1, tzinfo=UTC)
SCORES = "SELECT * EXCLUDE (run_id, scored_at) FROM scores ORDER BY ALL"


def start(job, run_id="nightly", **options):
    return Run.start(parse_job(job, Path()), run_id, AS_OF, **options)


def load(job, run_id="nightly", **options):
    run = start(job, run_id, **options)
    STAGES["load"](run)
    return run.folder


def carry_on(folder, *stages):
    return {stage: STAGES[stage](Run.resume(str(folder))) for stage in stages or list(STAGES)[1:]}


def bulky(folder):
    return {name for name in ("dataset", "training", "scores", "local") if (folder / name).exists()}


@pytest.fixture
def job(job):
    return job | {"model": "linear", "validation": {"folds": 2}}


def test_one_process_gives_the_same_scores_as_six_and_reads_nothing_back(job, monkeypatch):
    job["model"] = "error"
    carry_on(load(job))
    apart = query(job, SCORES)
    monkeypatch.setattr(run_module, "restore", lambda folder: pytest.fail(f"read {folder}"))
    run = start(job, "other", in_process=True)
    for stage in STAGES.values():
        stage(run)
        assert not bulky(run.folder)
    assert query(job, SCORES) == apart
    assert query(job, "SELECT DISTINCT run_id FROM scores") == [("other",)]


def test_local_statistics_are_written_on_request_and_a_retry_adds_none(job):
    folder = load(job | {"output": job["output"] | {"local": True}})
    verdict = carry_on(folder)["diagnose"]["verdict"]
    carry_on(folder, "write")
    assert query(job, "SELECT count(*), count(DISTINCT parcel) FROM scores_local") == [(400, 400)]
    assert query(job, "SELECT note FROM kinscore_diagnostics WHERE statistic = 'verdict'") == [(verdict,)]


def test_the_manuals_reasons_explain_the_scores_and_are_replaced_with_them(job):
    job["model"] = "error"
    asked = yaml.safe_load(blocks("results.md#reasons", "yaml")[0])["output"]
    for run_id, reasons in ("first", asked["reasons"]), ("second", "1"):
        carry_on(load(job | {"output": job["output"] | {"reasons": reasons}}, run_id))
        most = query(job, "SELECT run_id, max(position), count(DISTINCT parcel) FROM scores_reasons GROUP BY ALL")
        assert most == [(run_id, 3 if reasons is True else 1, unlabelled(job))]
    predictions = dict(query(job, "SELECT parcel, prediction FROM scores"))
    found = {parcel: value for parcel, value, *_ in query(job, blocks("results.md#reasons", "sql")[0])}
    assert len(found) == 10 and found == pytest.approx({parcel: predictions[parcel] for parcel in found})


def test_every_classes_probability_is_written_on_request_and_refused_for_a_number(job):
    job |= {"output": job["output"] | {"classes": True}}
    with pytest.raises(JobError, match=r"output\.classes.*is a number"):
        load(job)
    rewrite(job["nodes"], "SELECT * REPLACE (if(price IS NULL, NULL, style) AS style) FROM source")
    carry_on(load(job | {"target": "style", "transform": None, "features": ["area"], "gate": False}))
    joined = (
        "scores JOIN scores_classes c USING (parcel, run_id) WHERE label = prediction AND c.probability = confidence"
    )
    assert query(job, f"SELECT count(*) FROM {joined}") == [(unlabelled(job),)]
    assert query(job, "SELECT sum(probability) FROM scores_classes")[0][0] == pytest.approx(unlabelled(job))


def test_a_score_task_after_a_gate_that_skips_still_has_its_files(job):
    folder = load(job | {"gate": {"require": [{"metric": "r2", "at_least": 1}], "otherwise": "skip"}})
    assert carry_on(folder, "diagnose", "fit", "validate", "score")["validate"]["gate"] == "refused"
    for _ in range(2):
        with pytest.raises(WriteSkippedError):
            carry_on(folder, "write")
    assert (bulky(folder), query(job, "SELECT status FROM kinscore_runs")) == (set(), [("refused",)])


def test_artifacts_may_be_in_an_object_store(job, tmp_path):
    job["artifacts"] = f"memory://{uuid.uuid4().hex}/kinscore"
    first = load(job, "first")
    carry_on(first)
    assert query(job, "SELECT count(*) FROM scores") == [(unlabelled(job),)]
    assert bulky(first) == {"scores"}
    load(job, "second")
    assert not bulky(first)
    assert not (tmp_path / ".kinscore").exists()


def test_the_record_has_timings_versions_counts_and_the_job(job):
    summaries = carry_on(load(job))
    ((model_id, gate, *fields),) = query(
        job, "SELECT model_id, gate, timings, versions, counts, resolved_job FROM kinscore_runs"
    )
    timings, versions, counts, resolved = map(json.loads, fields)
    assert (model_id, gate) == (summaries["fit"]["model_id"], "passed")
    assert list(timings) == ["load", "diagnose", "fit", "validate", "score"]
    assert timings["fit"] == summaries["fit"]["seconds"] > 0
    assert (versions["kinscore"], versions["duckdb"]) == (version("kinscore"), duckdb.__version__)
    assert (counts["nodes"], counts["rows_to_score"]) == (400, unlabelled(job))
    assert resolved["features"] == job["features"]


def test_model_id_changes_with_the_labels_and_not_with_row_order(job):
    job["model"] = "error"

    def model_id():
        return carry_on(load(job), "fit")["fit"]["model_id"]

    first = model_id()
    rewrite(job["nodes"], "FROM source ORDER BY hash(parcel)")
    assert model_id() == first
    rewrite(job["nodes"], "SELECT * REPLACE (price + age AS price) FROM source")
    assert model_id() != first


@pytest.mark.parametrize("changes", [{"model": "lag"}, {"model": "ising", "transform": None, "target": "dear"}])
def test_a_saved_model_gives_the_same_scores_in_a_new_process(job, tmp_path, changes):
    rewrite(job["nodes"], "SELECT *, price > 250000 AS dear FROM source")
    run = start(job | changes)
    for stage in "load", "fit", "score":
        STAGES[stage](run)
    code = (
        "import sys; from kinscore.artifacts import restore, save;"
        "save(restore(sys.argv[1] + '/model').score(restore(sys.argv[1] + '/dataset')), sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", code, run.folder, tmp_path / "again"], check=True)
    assert restore(tmp_path / "again") == run.get("scores")["table"]


def test_an_output_that_does_not_fit_is_refused_at_load(job, tmp_path):
    with duckdb.connect(job["output"]["database"]) as connection:
        connection.execute("CREATE TABLE scores AS SELECT 1 AS precious")
    with pytest.raises(JobError, match="scores"):
        load(job)
    assert query(job, "FROM scores") == [(1,)]
    assert not (tmp_path / ".kinscore").exists()


def test_artifacts_that_cannot_be_written_name_the_key(job):
    with pytest.raises(JobError, match='Set "artifacts"'):
        load(job | {"artifacts": job["nodes"]["path"]})


def test_names_stay_inside_the_artifacts_folder_and_owners_keep_apart(job, tmp_path):
    job["name"], run_id = "../../*é", "../" + "x" * 300
    first, second = (load(job, run_id, owner=[dag]) for dag in ("one_dag", "another"))
    assert first != second
    for folder in first, second:
        assert folder.resolve().parents[1] == tmp_path / ".kinscore" / "artifacts"
        assert bulky(folder) == {"dataset"}
        run = Run.resume(str(folder))
        assert (run.job.name, run.run_id) == (job["name"], run_id)


def test_loading_again_shares_nothing_with_the_earlier_try(job):
    earlier = load(job)
    carry_on(earlier, "diagnose", "fit", "validate", "score")
    later = load(job)
    with pytest.raises(ArtifactError, match="needs the validate task to have finished"):
        carry_on(later, "write")
    with pytest.raises(ArtifactError, match=r"no longer in .* clear the load task"):
        carry_on(earlier, "write")


def test_scores_of_another_fit_than_the_validated_one_are_not_written(job):
    folder, other = load(job), load(job | {"model": "slx"}, "other")
    carry_on(folder, "diagnose", "fit", "validate")
    carry_on(other, "fit")
    save(restore(other / "training"), folder / "training")
    with pytest.raises(ArtifactError, match="another fit"):
        carry_on(folder, "score", "write")


def test_a_truncated_artifact_says_how_to_recover(job):
    folder = load(job)
    next(folder.glob("dataset/*/*.npy")).write_bytes(b"")
    with pytest.raises(ArtifactError, match=r"is damaged.*clear the load task"):
        carry_on(folder, "fit")


def test_a_finished_run_can_write_again_until_the_next_one_loads_and_keeps_its_model(job):
    job["model"] = "error"
    folder = load(job)
    carry_on(folder)
    written = query(job, SCORES)
    Path(job["output"]["database"]).unlink()
    for _ in range(2):
        carry_on(folder, "write")
        assert query(job, SCORES) == written
        assert query(job, "SELECT count(*) FROM kinscore_runs") == [(1,)]
    with pytest.raises(ArtifactError, match="clear the load task"):
        carry_on(folder, "fit")
    load(job, "tomorrow")
    assert not bulky(folder)
    assert restore(folder / "model").name == "error"


def test_an_unfinished_run_keeps_its_files_until_it_is_abandoned(job):
    recent, old = load(job, "recent"), load(job, "old")
    old = old.rename(old.with_name("2001" + old.name[4:]))
    foreign = old.with_name("0 mine")
    (foreign / "dataset").mkdir(parents=True)
    load(job, "today")
    assert (bulky(recent), bulky(old), bulky(foreign)) == ({"dataset"}, set(), {"dataset"})


def test_a_refused_run_keeps_no_bulky_files_and_cannot_be_written(job):
    leak_the_target(job)
    folder = load(job)
    carry_on(folder, "diagnose", "fit", "score")
    for stage in "validate", "write":
        with pytest.raises(GateRefusedError, match='"area"'):
            carry_on(folder, stage)
    assert not bulky(folder)
    assert query(job, "SELECT status, gate, len(reasons) FROM kinscore_runs") == [("refused", "refused", 1)]
    assert ("scores",) not in query(job, "SHOW TABLES")


@pytest.mark.parametrize(("gate", "verdict"), [({"trusted": ["area"]}, "passed"), (False, "off")])
def test_the_gate_can_trust_a_feature_or_be_off(job, gate, verdict):
    leak_the_target(job)
    carry_on(load(job | {"gate": gate}))
    assert query(job, "SELECT status, gate FROM kinscore_runs") == [("published", verdict)]


def test_the_gate_compares_with_the_last_published_run(job):
    carry_on(load(job))
    rewrite(job["edges"], "FROM source LIMIT 500")
    with pytest.raises(GateRefusedError, match="links, under half"):
        carry_on(load(job, "next"))
