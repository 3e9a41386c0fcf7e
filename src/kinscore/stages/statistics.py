"""The bootstrap of a user's statistic on a run's dataset, whose replicates other tasks may compute."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kinscore.artifacts import fingerprint
from kinscore.data import Dataset
from kinscore.data.targets import each_target
from kinscore.errors import JobError
from kinscore.resampling.statistic import bootstrap, resampling
from kinscore.stages.run import Run, Summary
from kinscore.stages.shares import Work
from kinscore.stages.units import SavedUnits
from kinscore.units import drawing_on
from kinscore.warehouse.names import suggest


class RunStatistic:
    """:param name: tells it from the run's other statistics."""

    def __init__(
        self, run: Run, name: str, statistic: Callable[[Dataset], Any], target: str | None, options: Mapping[str, Any]
    ) -> None:
        call = inspect.signature(bootstrap).bind(_dataset(run, target), statistic, **options)
        call.apply_defaults()
        self._resampling = resampling(**call.arguments)
        # The DAG's file may be edited between two tasks. The value stands for the function's code.
        version = fingerprint([name, target, dict(options), self._resampling.value])
        # A user's function need not be safe on several threads.
        self.work = Work(self._resampling.replicates, SavedUnits(run, "bootstrap", version), parallel=False)

    def summary(self) -> Summary:
        with drawing_on(self.work.saved):
            figures = {key: value for key, value in vars(self._resampling.result()).items() if key != "replicates"}
        return dict(json.loads(json.dumps(figures, default=np.ndarray.tolist), parse_constant=lambda _: None))


def _dataset(run: Run, target: str | None) -> Dataset:
    if run.job.is_links:
        raise JobError("BootstrapOperator: it resamples a target on the nodes, and this job predicts links.")
    if run.job.partition_by:
        raise JobError("BootstrapOperator: it resamples one graph, and this job has segments. Write a job for one.")
    if run.job.shards:
        raise JobError("BootstrapOperator: it needs the whole graph, where shards leave a sample. Remove shards.")
    datasets = each_target(run.get("dataset"))
    if target is None and len(datasets) == 1:
        return next(iter(datasets.values()))
    if target not in datasets:
        raise JobError(f"target: name the one of this job's targets to resample. {suggest(target or '', datasets)}")
    return datasets[target]
