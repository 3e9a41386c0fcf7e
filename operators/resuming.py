"""The operators that carry on a run that a LoadGraphOperator upstream of them started."""

from typing import TYPE_CHECKING, Any, TypeVar

from airflow.sdk import BaseOperator, Context

from kinscore.errors import JobError
from kinscore.job import Job
from kinscore.operators.base import SharesWork, StageOperator

if TYPE_CHECKING:
    from kinscore.stages import Run
    from kinscore.stages.shares import Work

S = TypeVar("S", bound=StageOperator)


class ResumingOperator(StageOperator):
    """Takes its run from the nearest kinscore tasks upstream, so other tasks may stand between the stages."""

    def __init__(self, **kwargs: Any) -> None:
        if misplaced := kwargs.keys() & {"job", "as_of", "assets", *Job.model_fields}:
            raise JobError(
                f"Give {', '.join(sorted(misplaced))} to the LoadGraphOperator. "
                f"{type(self).__name__} takes the whole job from the run that it starts."
            )
        super().__init__(**kwargs)

    def open_run(self, context: Context) -> "Run":
        return upstream_run(self, context)


def upstream_run(task: BaseOperator, context: Context, *, ended: bool = False) -> "Run":
    """Open the run of the nearest stages upstream. Unless it may have ``ended``, a write task is not among them."""
    from kinscore.operators.connections import connect
    from kinscore.stages import Run

    results = [stage.output.resolve(context) for stage in nearest(task, StageOperator, ended=ended)]  # type: ignore[type-abstract]
    locations = {result["location"] for result in results if result}
    if len(locations) != 1:
        raise JobError(
            f"{task.task_id} must follow one finished LoadGraphOperator, and it follows {len(locations)}. "
            "Wire load >> diagnose >> fit >> validate >> score >> write, or use scoring_group."
        )
    return Run.resume(locations.pop(), connect)


def nearest(task: BaseOperator, kind: type[S], *, ended: bool = False) -> list[S]:
    tasks: list[Any] = list(task.upstream_list)
    seen: set[str] = set()
    while tasks:
        # A write task ends its run, so what follows it belongs to another.
        tasks = [each for each in tasks if ended or not (isinstance(each, StageOperator) and each.stage == "write")]
        if found := [each for each in tasks if isinstance(each, kind)]:
            return found
        seen |= {each.task_id for each in tasks}
        tasks = list({up.task_id: up for each in tasks for up in each.upstream_list if up.task_id not in seen}.values())
    return []


class _SharingOperator(ResumingOperator, SharesWork):
    def shared_work(self, run: "Run") -> "Work":
        from kinscore.stages.shares import Work

        return Work.of_stage(run, self.stage)


class DiagnoseOperator(ResumingOperator):
    """Measure how much linked rows resemble each other."""

    stage = "diagnose"


class FitModelOperator(_SharingOperator):
    """Fit the job's model, and make the out-of-fold predictions that validation reads."""

    stage = "fit"


class ValidateModelOperator(ResumingOperator):
    """Compare the model with its baselines. If the gate refuses, record the run and fail without a retry.

    A gate that is set to skip leaves that to the write task.
    """

    stage = "validate"


class ScoreOperator(_SharingOperator):
    """Predict the rows that the job asks for."""

    stage = "score"
