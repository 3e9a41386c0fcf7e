"""The diagnostics that rest on the community bootstrap: the effective sample size, and feature screening."""

from math import sqrt

import numpy as np

from kinscore.data import Dataset
from kinscore.diagnostics.inputs import standardised
from kinscore.diagnostics.likelihood import NOT_RUN
from kinscore.diagnostics.measures import row
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.variables import Variable
from kinscore.diagnostics.verdict import Row
from kinscore.resampling import Bootstrap
from kinscore.resampling.methods import community_bootstrap
from kinscore.screening import screen

# Communities take a few seconds to find on this many nodes.
_QUICK_NODES = 300_000


def resampled_rows(data: Dataset, target: Variable, seed: int, thorough: bool) -> list[Row]:
    """Return each feature's screening, and last the effective sample size."""
    if thorough or len(data) <= _QUICK_NODES:
        bootstrap = community_bootstrap(data, seed)
        size, features = (
            _effective_size(data, target, bootstrap),
            screen(data, seed=seed, bootstrap=bootstrap).to_pylist(),
        )
    else:
        size, features = (
            Autocorrelation(note=NOT_RUN),
            [{"feature": name, "note": NOT_RUN} for name in data.features.columns],
        )
    rows = [
        {"variable": each["feature"], "statistic": statistic, "note": each["note"] or _strongest(each)}
        | {"value": each.get("correlation"), "p_value": each.get(p_value)}
        for each in features
        for statistic, p_value in (("screening", "p_value"), ("naive_screening", "naive_p_value"))
    ]
    return [*rows, row(target.name, "effective_sample_size", size, hop=None)]


def _strongest(screened: Row) -> str:
    return f"the correlation of {screened['term']} with " + (
        f"class {screened['label']}" if screened["label"] else "the target"
    )


def _effective_size(data: Dataset, target: Variable, bootstrap: Bootstrap) -> Autocorrelation:
    """The number of independent labels whose mean would be as precise as that of the training rows.

    That is m times the mean's variance under independence, over its variance by the community bootstrap. The
    variances of several columns are summed.
    """
    values = target.values[data.weight[target.is_known] > 0]
    if np.all(values == values[:1]):
        return Autocorrelation(note="undefined: every node has the same value")
    labels = len(values)
    spread = bootstrap.on(data.training_rows).spread(standardised(values)[0] / labels)
    variance = float(np.nansum(spread.std_errors**2))
    if not variance > 1e-9 / labels:
        reason = next(filter(None, spread.notes), "the communities are too few, or do not differ")
        return Autocorrelation(note=f"undefined: {reason}")
    size = labels / (labels - 1) / variance
    error = size * sqrt(2 / np.nanmean(spread.degrees_of_freedom))
    return Autocorrelation(size, labels, error, note="for the mean, by the community bootstrap")
