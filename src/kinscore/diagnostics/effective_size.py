"""How many independent labels the linked ones are worth."""

from math import sqrt

import numpy as np

from kinscore.data import Dataset
from kinscore.diagnostics.inputs import standardised
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.variables import Variable
from kinscore.resampling import make_bootstrap

# Communities take a few seconds to find on this many nodes.
_QUICK_NODES = 300_000


def effective_size(data: Dataset, target: Variable, seed: int, thorough: bool) -> Autocorrelation:
    """The number of independent labels whose mean would be as precise as that of the training rows.

    That is m times the mean's variance under independence, over its variance by the community bootstrap. The
    variances of several columns are summed.
    """
    values = target.values[data.weight[target.is_known] > 0]
    if np.all(values == values[:1]):
        return Autocorrelation(note="undefined: every node has the same value")
    if not thorough and len(data) > _QUICK_NODES:
        return Autocorrelation(note="not run: it finds a large graph's communities. Call diagnose with thorough=True")
    labels = len(values)
    spread = make_bootstrap(data, "community", seed).on(data.training_rows).spread(standardised(values)[0] / labels)
    variance = float(np.sum(spread.std_errors**2))
    if not variance > 1e-9 / labels:
        reason = next(filter(None, spread.notes), "the communities are too few, or do not differ")
        return Autocorrelation(note=f"undefined: {reason}")
    size = labels / (labels - 1) / variance
    error = size * sqrt(2 / np.mean(spread.degrees_of_freedom))
    return Autocorrelation(size, labels, error, note="for the mean, by the community bootstrap")
