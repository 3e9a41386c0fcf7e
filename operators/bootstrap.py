"""An operator for the error bar of a user's own statistic."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from kinscore.errors import JobError
from kinscore.operators.arguments import split_keywords
from kinscore.operators.base import RunOperator, SharesWork
from kinscore.operators.resuming import upstream_run
from kinscore.warehouse.names import suggest

if TYPE_CHECKING:
    from kinscore.stages import Run
    from kinscore.stages.shares import Work
    from kinscore.stages.statistics import RunStatistic

_KEYWORDS = ("method", "level", "replicates", "seed", "size", "alpha")


class BootstrapOperator(RunOperator, SharesWork):
    """Run ``kinscore.bootstrap`` on the data of the nearest kinscore run upstream, before its write task.

    Its XCom has the ``value``, ``std_error``, ``lower``, ``upper``, ``method`` and ``note``.

    :param statistic: a function of a dataset that returns a number, an array or a dict of numbers.
    :param target: whose dataset it gets, in a job that has several.
    :param kwargs: Airflow's keywords, and those of ``kinscore.bootstrap``.
    """

    def __init__(self, *, statistic: Callable[[Any], Any], target: str | None = None, **kwargs: Any) -> None:
        airflow_keywords, options = split_keywords(kwargs)
        for key in options.keys() - set(_KEYWORDS):
            raise JobError(f'BootstrapOperator: unknown keyword "{key}". {suggest(key, _KEYWORDS)}')
        if not callable(statistic):
            raise JobError(f"statistic: expected a function of a dataset, not a {type(statistic).__name__}.")
        super().__init__(**airflow_keywords)
        self.statistic, self.target, self.options = statistic, target, options

    def work(self, context: Context) -> dict[str, Any]:
        return self._on(upstream_run(self, context)).summary()

    def shared_work(self, run: "Run") -> "Work":
        return self._on(run).work

    def _on(self, run: "Run") -> "RunStatistic":
        from kinscore.stages.statistics import RunStatistic

        return RunStatistic(run, self.task_id, self.statistic, self.target, self.options)
