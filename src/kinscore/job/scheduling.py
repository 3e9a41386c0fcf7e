"""How a job file that gets a DAG of its own is run. Nothing else reads this section."""

from typing import Annotated, Any

from pydantic import Field

from kinscore.job.durations import Duration
from kinscore.job.fields import Integer, Section, Text


class Scheduling(Section):
    """A schedule is a cron expression, a preset such as @daily, ``sources`` for when they are updated, or null.

    :param train_schedule: if given, a second DAG trains on this schedule, and the first only scores.
    :param timeout: of each task.
    :param fan_out: the most mapped tasks that share a stage's work.
    """

    schedule: Text | None = None
    train_schedule: Text | None = None
    start_date: Text | None = None
    catchup: bool = False
    tags: tuple[Text, ...] = ()
    owner: Text | None = None
    retries: Annotated[Integer, Field(ge=0)] | None = None
    timeout: Duration | None = None
    pool: Text | None = None
    queue: Text | None = None
    fan_out: Annotated[Integer, Field(ge=1)] | None = None

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)
