"""The whole job as one task group."""

import os
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, TaskGroup

from kinscore.errors import JobError
from kinscore.job.fields import is_template
from kinscore.modes import MODES
from kinscore.operators.arguments import JobArgument, split_keywords
from kinscore.operators.base import StageOperator
from kinscore.operators.load import LoadGraphOperator, check_mode
from kinscore.operators.resuming import (
    DiagnoseOperator,
    FitModelOperator,
    ScoreOperator,
    ValidateModelOperator,
)
from kinscore.operators.write import WriteScoresOperator

_BETWEEN = {each.stage: each for each in (DiagnoseOperator, FitModelOperator, ValidateModelOperator, ScoreOperator)}


def scoring_group(
    job: JobArgument = None,
    mode: str = "both",
    *,
    as_of: str | date | None = None,
    group_id: str | None = None,
    assets: bool = True,
    fan_out: int | None = None,
    **kwargs: Any,
) -> TaskGroup:
    """Add the tasks load, diagnose, fit, validate, score and write to a DAG.

    :param job: a YAML file, a dict or a ``Job``, as for ``LoadGraphOperator``.
    :param mode: "both" trains a model and scores with it in the same run. "train" leaves out the score task, and
        promotes the model if it passes. "score" leaves out the fit task, and uses the promoted model.
    :param as_of: as for ``LoadGraphOperator``, and so is ``assets``.
    :param group_id: defaults to the job file's name without its ending, else to the job's name.
    :param fan_out: the most mapped tasks that share the work of the fit task, or the shards of the score task.
    :param kwargs: any of the job's keys, and Airflow's keywords for every task. ``trigger_rule`` and ``inlets`` go
        to the first task alone, and ``outlets`` to the last, so that the group starts and ends as one task would.
    """
    check_mode(mode)
    shared, job_keywords = split_keywords(kwargs)
    if "task_id" in shared:
        raise JobError("scoring_group names its own tasks. Give group_id in place of task_id.")
    first = {key: shared.pop(key) for key in ("trigger_rule", "inlets") if key in shared}
    last = {key: shared.pop(key) for key in ("outlets",) if key in shared}
    place = {name: shared.pop(key) for key, name in (("dag", "dag"), ("task_group", "parent_group")) if key in shared}
    group = TaskGroup(group_id=group_id or _default_group_id(job, job_keywords), **place)
    shared |= {"dag": group.dag, "task_group": group}
    load = LoadGraphOperator(
        task_id="load", job=job, as_of=as_of, mode=mode, assets=assets, **job_keywords, **first, **shared
    )
    previous: BaseOperator = load
    for stage in MODES[mode][1:-1]:
        task = _BETWEEN[stage](task_id=stage, **shared)
        previous.set_downstream(task if fan_out is None else _fanned_out(task, load, fan_out, shared))
        previous = task
    previous.set_downstream(write := WriteScoresOperator(task_id="write", **last, **shared))
    write.prepare_template()
    return group


def _fanned_out(task: StageOperator, load: LoadGraphOperator, fan_out: int, shared: dict[str, Any]) -> BaseOperator:
    """Return the first of a stage's tasks."""
    from kinscore.job.rounds import rounds_for
    from kinscore.operators.units import check_fan_out, plan_for

    check_fan_out(fan_out)
    rounds = rounds_for(task.stage, load.job | load.job_keywords if isinstance(load.job, dict) else None)
    return plan_for(task, fan_out, rounds=rounds, **shared) if rounds else task


def _default_group_id(job: JobArgument, job_keywords: Mapping[str, Any]) -> str:
    if "name" in job_keywords:
        name = job_keywords["name"]
    elif isinstance(job, str | os.PathLike):
        name = Path(job).name if is_template(Path(job).name) else Path(job).stem
    else:
        name = job.get("name") if isinstance(job, Mapping) else getattr(job, "name", None)
    if not isinstance(name, str) or is_template(name):
        return "kinscore"
    return re.sub(r"[^\w-]+", "_", name)[:100] or "kinscore"
