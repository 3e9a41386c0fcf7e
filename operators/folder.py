"""A DAG for each job file in a folder."""

import inspect
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from kinscore.errors import JobError
from kinscore.job import check_unrendered, parse_as_of, read_job_file
from kinscore.job.durations import mean_length
from kinscore.job.parsing import parse_scheduling
from kinscore.job.scheduling import Scheduling
from kinscore.operators.assets import assets_of
from kinscore.operators.group import scoring_group
from kinscore.warehouse import redact
from kinscore.warehouse.names import suggest

_DAG_KEYWORDS = frozenset(inspect.signature(DAG).parameters) - {"dag_id"}
_TASK_KEYS = ("owner", "retries", "pool", "queue")


def airflow_dags(folder: str | os.PathLike[str], *, prefix: str = "", **defaults: Any) -> list[DAG]:
    """Make a DAG of each ``.yaml`` or ``.yml`` file in a folder, named after the file.

    An import error would take every DAG down. So a bad file keeps its DAG, with one task that fails and says why.

    :param folder: a relative path starts at the calling file.
    :param prefix: goes before each DAG's id.
    :param defaults: the keys of a job's ``airflow`` section, for files that leave them out, and any of DAG's keywords.
    """
    for key in defaults.keys() - (known := _DAG_KEYWORDS | Scheduling.model_fields.keys()):
        raise JobError(f'airflow_dags: unknown keyword "{key}". {suggest(key, known)}')
    defaults |= parse_scheduling(
        {key: defaults[key] for key in defaults.keys() & {"timeout", "fan_out", *_TASK_KEYS}}
    ).given()
    root = Path(inspect.stack(0)[1].filename).absolute().parent / folder
    if not root.is_dir():
        raise JobError(f"airflow_dags: {root} is not a folder.")
    files = [file for file in root.iterdir() if file.suffix in (".yaml", ".yml") and not file.name.startswith(".")]
    builder = _Builder(prefix, defaults)
    # Of two files that clash, the one with the longer name is likely the copy.
    for file in sorted(files, key=lambda file: (len(file.stem), file.name)):
        builder.add(file)
    for dag in builder.dags.values():
        # Leaving its block is what hands a DAG to Airflow.
        with dag:
            pass
    return list(builder.dags.values())


class BadJobFileOperator(BaseOperator):
    """Stands in for the tasks of a job file that cannot be used."""

    ui_color = "#f6d5d5"

    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.problem)


@dataclass
class _Builder:
    prefix: str
    defaults: Mapping[str, Any]
    dags: dict[str, DAG] = field(default_factory=dict)
    # The file that has each job's name and output.
    _writers: dict[str, str] = field(default_factory=dict)

    def add(self, file: Path) -> None:
        dag_id, settings = re.sub(r"[^\w-]+", "_", self.prefix + file.stem)[:200], dict(self.defaults)
        try:
            raw = read_job_file(file)
            settings |= parse_scheduling(raw.get("airflow") or {}).given()
            check_unrendered(raw)
            dags = [self._working(name, file, mode, own) for name, mode, own in _plans(dag_id, settings)]
            self._claim(file, raw)
        except Exception as error:
            problem = redact(f"{file.name}: {error}")
            dags = [self._broken(name, problem, own) for name, _, own in _plans(dag_id, settings)]
        self.dags |= {dag.dag_id: dag for dag in dags}

    def _working(self, dag_id: str, file: Path, mode: str, settings: dict[str, Any]) -> DAG:
        if dag_id in self.dags:
            raise JobError(f'another file gives the DAG "{dag_id}" too. Rename one of them.')
        if settings.get("schedule") == "sources":
            if not (sources := assets_of(read_job_file(file), {}, file.parent).sources):
                raise JobError("airflow.schedule: no source has an asset, as each is a query or a template.")
            settings = settings | {"schedule": sources}
        dag = _dag(dag_id, settings)
        scoring_group(file, mode, fan_out=settings.get("fan_out"), dag=dag, task_group=dag.task_group)
        return dag

    def _claim(self, file: Path, raw: Mapping[str, Any]) -> None:
        scores = assets_of(raw, {}, file.parent).scores.name
        if (other := self._writers.setdefault(f"{raw['name']}\0{scores}", file.name)) != file.name:
            raise JobError(f"{other} has the same name and output, so each would replace the other's scores.")

    def _broken(self, dag_id: str, problem: str, settings: dict[str, Any]) -> DAG:
        """It keeps a schedule, so that the scores do not stop unnoticed."""
        while dag_id in self.dags:
            dag_id += "_broken"
        shown = {
            "description": problem[:500],
            "doc_md": f"This job file cannot be used.\n\n{textwrap.indent(problem, '    ')}",
            "tags": [*self.defaults.get("tags", ()), "broken"],
            "catchup": False,
        }
        schedule = settings.get("schedule", "sources")
        try:
            dag = _dag(dag_id, settings | shown | {"schedule": "@daily" if schedule == "sources" else schedule})
        except Exception:
            # The file's settings are themselves the problem.
            dag = _dag(dag_id, dict(self.defaults) | shown | {"schedule": "@daily"})
        BadJobFileOperator(task_id="bad_job_file", problem=problem, dag=dag, task_group=dag.task_group)
        return dag


def _plans(dag_id: str, settings: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Return each DAG's id, mode and settings."""
    if settings.get("train_schedule") is None:
        return [(dag_id, "both", settings)]
    training = settings | {"schedule": settings["train_schedule"]}
    return [(dag_id, "score", settings), (f"{dag_id}_train", "train", training)]


def _dag(dag_id: str, settings: Mapping[str, Any]) -> DAG:
    keywords: dict[str, Any] = {"max_active_runs": 1} | {
        key: value for key, value in settings.items() if key in _DAG_KEYWORDS
    }
    tasks = {key: settings[key] for key in _TASK_KEYS if settings.get(key) is not None}
    if timeout := settings.get("timeout"):
        tasks["execution_timeout"] = timedelta(microseconds=mean_length(timeout))
    if isinstance(start := keywords.get("start_date"), str):
        keywords["start_date"] = parse_as_of(start, "airflow.start_date")
    keywords["default_args"] = (settings.get("default_args") or {}) | tasks
    dag = DAG(dag_id, **keywords)
    dag.validate()
    return dag
