"""The operators that spread a task's work over mapped tasks, which run ahead of it."""

from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import BaseOperator, Context, TriggerRule, conf

from kinscore.errors import JobError
from kinscore.operators.base import RunOperator, SharesWork
from kinscore.operators.resuming import upstream_run

if TYPE_CHECKING:
    from kinscore.stages.shares import Work

# A plan with nothing to share skips its mapped task. A plan that is itself skipped must still skip what follows.
_AFTER_UNITS = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS


class PlanUnitsOperator(RunOperator):
    """Deal a later task's units into shares, and return a ticket for each share.

    :param serves: the task that combines them.
    :param fan_out: the most shares.
    :param afresh: discard the units that are done. A second round goes on from them.
    """

    def __init__(self, *, serves: BaseOperator, fan_out: int, afresh: bool = True, **kwargs: Any) -> None:
        _check(serves, fan_out)
        super().__init__(**kwargs)
        self.serves, self.fan_out, self.afresh = serves.task_id, fan_out, afresh

    def work(self, context: Context) -> list[dict[str, Any]]:
        tickets = _work_of(self.serves, self, context).plan(self.fan_out, afresh=self.afresh)
        return [{"serves": self.serves} | ticket for ticket in tickets]


class ComputeUnitsOperator(RunOperator):
    """Compute one share, and save each unit in the run's folder. A retry goes on where the last try stopped.

    :param share: a ticket of a ``PlanUnitsOperator``.
    """

    def __init__(self, *, share: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def work(self, context: Context) -> dict[str, int]:
        return {"units": _work_of(self.share["serves"], self, context).compute(self.share)}


def plan_for(task: BaseOperator, fan_out: int, *, rounds: int = 1, **kwargs: Any) -> PlanUnitsOperator:
    """Put a plan and a mapped task ahead of a task, and return the plan, to be wired where the task would have been.

    :param task: a ``FitModelOperator``, a ``ScoreOperator`` or a ``BootstrapOperator``.
    :param fan_out: the most mapped tasks in a round.
    :param rounds: a second one shares the work that rests on bagged members or on the choice among candidates.
    :param kwargs: Airflow's keywords for the new tasks.
    """
    _check(task, fan_out)
    if rounds not in (1, 2):
        raise JobError(f"rounds: expected 1 or 2, not {rounds!r}.")
    # Airflow gives a mapped task its own default retries, and not those of the operator's class.
    retries = {"retries": task.retries, "retry_delay": task.retry_delay}
    shared = {"dag": task.dag, "task_group": task.task_group} | retries | kwargs
    plans: list[PlanUnitsOperator] = []
    before: list[Any] = []
    for suffix in ("", "_2")[:rounds]:
        rule = {"trigger_rule": _AFTER_UNITS if plans else task.trigger_rule}
        plan = PlanUnitsOperator(
            task_id=f"{task.label}_plan{suffix}", serves=task, fan_out=fan_out, afresh=not plans, **shared | rule
        )
        plan.set_upstream(before)
        mapped = ComputeUnitsOperator.partial(task_id=f"{task.label}_units{suffix}", **shared)
        plans, before = [*plans, plan], [plan, mapped.expand(share=plan.output)]
    task.set_upstream(before)
    task.trigger_rule = _AFTER_UNITS
    return plans[0]


def _check(task: object, fan_out: Any) -> None:
    if not isinstance(task, SharesWork):
        raise JobError(
            f"A {type(task).__name__} has no work to share. Fan out a FitModelOperator, a ScoreOperator or a "
            "BootstrapOperator."
        )
    check_fan_out(fan_out)


def check_fan_out(fan_out: Any) -> None:
    most = conf.getint("core", "max_map_length", fallback=1024)
    if not isinstance(fan_out, int) or isinstance(fan_out, bool) or not 1 <= fan_out <= most:
        raise JobError(
            f"fan_out: expected a number of tasks from 1 to {most:,} (Airflow's max_map_length), not {fan_out!r}."
        )


def _work_of(task_id: str, asking: BaseOperator, context: Context) -> "Work":
    return cast("SharesWork", asking.dag.get_task(task_id)).shared_work(upstream_run(asking, context))
