"""The operators that carry on a run that a LoadGraphOperator upstream of them started."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from kinscore.errors import JobError
from kinscore.job import Job
from kinscore.operators.base import StageOperator
from kinscore.operators.connections import connect

if TYPE_CHECKING:
    from kinscore.stages import Run


class ResumingOperator(StageOperator):
    """Takes its run from the nearest kinscore tasks upstream, so other tasks may stand between the stages."""

    def __init__(self, **kwargs: Any) -> None:
        if misplaced := kwargs.keys() & {"job", "as_of", *Job.model_fields}:
            raise JobError(
                f"Give {', '.join(sorted(misplaced))} to the LoadGraphOperator. "
                f"{type(self).__name__} takes the whole job from the run that it starts."
            )
        super().__init__(**kwargs)

    def open_run(self, context: Context) -> "Run":
        from kinscore.stages import Run

        results = [task.output.resolve(context) for task in self._nearest_stages()]
        locations = {result["location"] for result in results if result}
        if len(locations) != 1:
            raise JobError(
                f"{self.task_id} must follow one finished LoadGraphOperator, and it follows {len(locations)}. "
                "Wire load >> diagnose >> fit >> validate >> score >> write, or use scoring_group."
            )
        return Run.resume(locations.pop(), connect)

    def _nearest_stages(self) -> list[StageOperator]:
        tasks: list[Any] = list(self.upstream_list)
        while tasks:
            # A write task ends its run, so what follows it belongs to another.
            if stages := [task for task in tasks if isinstance(task, StageOperator) and task.stage != "write"]:
                return stages
            others = [task for task in tasks if not isinstance(task, StageOperator)]
            tasks = list({above.task_id: above for task in others for above in task.upstream_list}.values())
        return []


class DiagnoseOperator(ResumingOperator):
    """Measure how much linked rows resemble each other."""

    stage = "diagnose"


class FitModelOperator(ResumingOperator):
    """Fit the job's model, and make the out-of-fold predictions that validation reads."""

    stage = "fit"


class ValidateModelOperator(ResumingOperator):
    """Compare the model with its baselines. If the gate refuses, record the run and fail without a retry.

    A gate that is set to skip leaves that to the write task.
    """

    stage = "validate"


class ScoreOperator(ResumingOperator):
    """Predict the rows that the job asks for."""

    stage = "score"


class WriteScoresOperator(ResumingOperator):
    """Write the scores and the records of the run, in one transaction. Skip if the gate says so."""

    stage = "write"
