"""The operator that takes the job and starts a run."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Context
from airflow.sdk._shared.secrets_masker import redact
from airflow.sdk.exceptions import AirflowFailException
from jinja2 import Environment, TemplateError

from kinscore.errors import JobError
from kinscore.job import check_unrendered, parse_as_of, parse_job, read_job_file
from kinscore.job.fields import is_template
from kinscore.modes import MODES
from kinscore.operators.arguments import JobArgument, is_reference, plain, split_keywords, with_placeholders
from kinscore.operators.assets import assets_of, same_as
from kinscore.operators.base import StageOperator
from kinscore.plugin.links import announce

if TYPE_CHECKING:
    from kinscore.loading.reads import Read
    from kinscore.stages import Run


def check_mode(mode: str) -> None:
    if mode not in MODES:
        raise JobError(f'mode: there is no mode "{mode}". Choose from: {", ".join(MODES)}.')


class LoadGraphOperator(StageOperator):
    """Read a job's nodes and links, check its output, and start a run for the other operators to carry on.

    The job is rendered here, once, so that every task of a run sees the same one.

    :param job: a YAML file, a dict or a ``Job``. A relative path starts at the DAG's file. The path, and every
        value in the job, is templated.
    :param as_of: the time that the scores are for. It is templated, and defaults to the run's
        ``data_interval_end``, else its ``run_after``.
    :param mode: "both", "train", or "score" with the promoted model.
    :param assets: make the job's sources inlets of this task, and its scores and model outlets of the write task.
    :param kwargs: Airflow's keywords, and any of the job's keys, each of which replaces that key in ``job``.
    """

    stage = "load"
    template_fields: Sequence[str] = ("job", "job_keywords", "as_of")
    template_fields_renderers: ClassVar[dict[str, str]] = {"job": "json", "job_keywords": "json"}

    def __init__(
        self,
        *,
        job: JobArgument = None,
        as_of: str | date | None = None,
        mode: str = "both",
        assets: bool = True,
        **kwargs: Any,
    ) -> None:
        check_mode(mode)
        airflow_keywords, job_keywords = split_keywords(kwargs)
        super().__init__(**airflow_keywords)
        self.job_keywords = job_keywords
        self.as_of = as_of
        self.mode = mode
        self.job: Any = job if is_reference(job) else plain(job)
        self._base = Path(self.dag.folder) if self.has_dag() else None
        if isinstance(self.job, str) and not is_template(self.job) and self._base:
            self._read_file()
        if isinstance(self.job, dict):
            check_unrendered(with_placeholders(self.job | job_keywords))
        if isinstance(as_of, str) and not is_template(as_of):
            parse_as_of(as_of)
        self.job_assets = assets_of(self.job, job_keywords, self._base) if assets else None
        sources = self.job_assets.sources if self.job_assets else []
        schedule = [self.dag.timetable.asset_condition] if self.has_dag() else []
        self._sources = [same_as(each, schedule) or each for each in sources if not same_as(each, self.inlets)]
        self.inlets = [*self.inlets, *self._sources]
        self._reads: dict[str, Read] = {}

    def render_template_fields(self, context: Context, jinja_env: Environment | None = None) -> None:
        # Airflow is about to fail a task with inlets if another DAG has another name for one. Ours are not worth that.
        self.inlets = [each for each in self.inlets if each not in self._sources]
        self._base = self._base or Path(self.dag.folder)
        try:
            super().render_template_fields(context, jinja_env)
            self.job = plain(self.job)
            if isinstance(self.job, str):
                self._read_file()
                self.job = self.render_template(self.job, context, jinja_env)
        except (TemplateError, JobError) as error:
            raise AirflowFailException(f"The job cannot be rendered: {error}") from None

    def open_run(self, context: Context) -> "Run":
        from kinscore.operators.backfill import backfill_kind
        from kinscore.operators.connections import connect
        from kinscore.stages import Run

        job = parse_job(self.job | self.job_keywords, self._base or Path(self.dag.folder))
        default = context.get("data_interval_end") or context["dag_run"].run_after
        as_of = parse_as_of(default if self.as_of is None else self.as_of)
        owner = self.dag_id, self.task_id, str(context["ti"].map_index)
        run = Run.start(
            job,
            context["run_id"],
            as_of,
            owner,
            connections=connect,
            mask=_mask,
            backfill=backfill_kind(context),
            mode=self.mode,
            dag_id=self.dag_id,
        )
        announce(context, run)
        return run

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from kinscore.operators import lineage

        return lineage.of_load(self, self._finished, self._reads)

    def work(self, context: Context) -> dict[str, Any]:
        from kinscore.loading.reads import noting_reads

        with noting_reads(self._reads):
            return super().work(context)

    def _read_file(self) -> None:
        path = Path(self._base or "", self.job)
        self.job, self._base = read_job_file(path), path.parent


def _mask(text: str) -> str:
    """Hide the passwords and secret variables that a template may have put into the job."""
    return str(redact(text))
