"""Which segments can be fitted and validated."""

from collections.abc import Callable
from functools import partial

from kinscore.data import Dataset, Segments, Targets
from kinscore.data.part_work import over_parts, sifted, spared
from kinscore.data.targets import each_target
from kinscore.errors import DataError
from kinscore.validation.folds import plan_folds
from kinscore.validation.settings import Settings

# With fewer than one label for each fold, the gate would pass or refuse a segment by chance.
MIN_SEGMENT_LABELS = 10


def fit_for(data: Dataset | Targets, check: Callable[[Dataset], object]) -> Dataset | Targets:
    """Return the data less the segments that have too few labels or fail a check. Without segments it must pass."""
    datasets = each_target(data)
    if not isinstance(data, Segments):
        for each in datasets.values():
            check(each)
        return data
    results = over_parts(datasets, lambda name: spared(name, partial(_check, datasets[name], check)))
    return data.without(sifted(results)[1])


def check_folds(data: Dataset, settings: Settings) -> None:
    """Find out before any fit that a segment cannot be divided into folds."""
    plan_folds(data, settings.folds, settings.seed)


def _check(data: Dataset, check: Callable[[Dataset], object]) -> None:
    if (labels := len(data.training_rows)) < MIN_SEGMENT_LABELS:
        raise DataError(
            f'"{data.task.target}" has too few labels to fit on: {labels}, and a segment needs {MIN_SEGMENT_LABELS}. '
            "Wait for more, or merge it with another segment in the source query."
        )
    if data.objection:
        raise data.objection.error()
    check(data)
