"""Runs whose artifacts, models and results are not on the worker's disk."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from kinscore.artifacts import ArtifactError, exists, locate, restore, save
from kinscore.errors import JobError
from kinscore.job import parse_job
from kinscore.modes import MODES
from kinscore.stages import STAGES, Run
from kinscore.stages.folders import job_folder
from kinscore.stages.promoted import open_store
from kinscore.stages.pruning import remove_files_with_ids
from kinscore.warehouse import Connection
from tests.support.lakes import Lake
from tests.support.s3 import KEY, SECRET, TOKEN
from tests.support.warehouse import unlabelled


def test_a_run_in_a_bucket_that_only_a_connection_opens(job, s3, tmp_path, monkeypatch, caplog):
    lake = Lake.make("parquet", tmp_path, monkeypatch, s3)
    bucket = lake.place["path"].split("/")[2]
    job |= {"artifacts": f"s3://lake@{bucket}/runs", "store": f"s3://lake@{bucket}/models", "allow_undated": True}
    job |= {"output": lake.place | {"table": "ml.scores"}, "validation": {"folds": 2, "bootstrap": "iid"}}
    job |= {"model": "linear", "features": ["area"]}
    extra = {"endpoint_url": s3.endpoint, "aws_session_token": TOKEN}
    connections = {"lake": Connection("lake", "aws", login=KEY, password=SECRET, extra=extra)}.get
    caplog.set_level("INFO")
    with monkeypatch.context() as in_airflow:
        in_airflow.delenv("AIRFLOW_CONN_LAKE")
        run = Run.start(parse_job(job, Path()), "run", datetime(2025, 1, 1, tzinfo=UTC), connections=connections)
        summaries = [STAGES[name](run) for name in MODES["both"][:-1]]
        summaries.append(STAGES["write"](Run.resume(str(run.folder), connections)))
    (version,) = open_store(run.job).versions()
    assert open_store(run.job).promoted().model_id == version.model_id == summaries[-1]["model_id"]
    assert str(run.folder).startswith(f"s3://lake@{bucket}/runs/prices/")
    assert len(lake.read()) == summaries[-1]["rows"] == unlabelled(job)
    assert lake.rows("status", table="kinscore_runs") == [("published",)]
    written = b"".join(s3.files.cat(s3.files.find(bucket)).values())
    assert "hunter2" not in f"{written} {summaries} {caplog.text} {run!r}"
    assert remove_files_with_ids(run.job) > 0
    assert not exists(run.folder / "scores")


def test_an_artifact_in_s3_is_seen_as_it_is_now_and_damage_is_named(s3):
    url = f"{s3.bucket()}/artifact"
    save(np.arange(3), url)
    assert [child.name for child in locate(url).parent.iterdir()] == ["artifact"]
    (array,) = s3.files.glob(f"{url}/*/0.npy")
    s3.files.pipe({array: s3.files.cat(array)[:-1], f"{url}-of-another-task/file": b""})
    assert len(list(locate(url).parent.iterdir())) == 2
    with pytest.raises(ArtifactError, match="is damaged"):
        restore(url)


def test_a_misspelt_bucket_is_named_and_not_created(job, s3):
    run = Run.start(parse_job(job | {"artifacts": "s3://misspelt/runs"}, Path()), "run", datetime.now(UTC))
    with pytest.raises(JobError, match=r"^artifacts: .*bucket does not exist"):
        run.save()
    assert not s3.files.exists("misspelt")


def test_by_default_artifacts_lie_beside_a_folder_of_tables(job, tmp_path):
    job["output"] = {"path": "lake/", "table": "scores"}
    assert job_folder(parse_job(job, tmp_path)) == tmp_path / ".kinscore" / "artifacts" / "prices"
