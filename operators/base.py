"""What the operators share: retries, the handling of errors, and the shape of their XCom."""

from abc import abstractmethod
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, Context, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from kinscore.errors import GateRefusedError, KinscoreError, TransientError
from kinscore.plugin.links import ReportLink

if TYPE_CHECKING:
    from kinscore.stages import Run
    from kinscore.stages.shares import Work

# Airflow's own default is no retry, with which one locked file would lose a night's scores.
RETRIES = conf.getint("core", "default_task_retries", fallback=0) or 2


class RunOperator(BaseOperator):
    """Works on a run, and stops promptly when told to.

    A bad job, bad data and a refusal by the gate fail at once, unless the gate is set to skip the write.
    Any other fault is retried.
    """

    ui_color = "#d8ecdf"
    _has_ended = False

    def __init__(
        self, *, retries: int | None = RETRIES, retry_delay: timedelta | float = timedelta(minutes=1), **kwargs: Any
    ) -> None:
        super().__init__(retries=retries, retry_delay=retry_delay, **kwargs)
        # The next stage finds the run through XCom, whatever the DAG's default_args say.
        self.do_xcom_push = True

    @abstractmethod
    def work(self, context: Context) -> Any:
        """Return the task's XCom."""

    def execute(self, context: Context) -> Any:
        from kinscore.progress import Lines, listening
        from kinscore.stopping import stoppable

        try:
            with listening(Lines()):
                return stoppable(partial(self._work_or_fail, context))
        finally:
            self._has_ended = True

    def on_kill(self) -> None:
        """Airflow calls this from its handler of SIGTERM, and lets the task go on unless it raises."""
        if not self._has_ended:
            raise TransientError("The task was told to stop.")

    def _work_or_fail(self, context: Context) -> Any:
        from kinscore.stages import ModelRefusedError, WriteSkippedError

        try:
            return self.work(context)
        except (WriteSkippedError, ModelRefusedError) as skipped:
            self.log.warning("%s", skipped)
            raise AirflowSkipException("Nothing is published or promoted.") from None
        except GateRefusedError as error:
            raise AirflowFailException(f"{error}\nAfter changing the job or its data, clear the load task.") from None
        except KinscoreError as error:
            raise AirflowFailException(str(error)) from None


class SharesWork:
    """An operator whose units mapped tasks may compute ahead of it."""

    @abstractmethod
    def shared_work(self, run: "Run") -> "Work": ...


class StageOperator(RunOperator):
    """Runs one stage, and returns ``{"location": the run's folder, "summary": a few figures}``."""

    stage: ClassVar[str]
    operator_extra_links = (ReportLink(),)
    # The name of its run's folder, once a task has opened the run.
    run_folder: str | None = None
    # The run, once this stage of it has succeeded.
    _finished: "Run | None" = None

    @abstractmethod
    def open_run(self, context: Context) -> "Run":
        """Return the run that this task works on."""

    def work(self, context: Context) -> dict[str, Any]:
        from kinscore.stages import STAGES, describe

        run = self.open_run(context)
        self.run_folder = run.folder.name
        summary = STAGES[self.stage](run)
        self._finished = run
        self.log.info("%s", describe(self.stage, summary))
        return {"location": str(run.folder), "summary": summary}
