"""The table of coefficients, with intervals from the relational bootstrap."""

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from kinscore.data import Dataset
from kinscore.linalg.product import LANES
from kinscore.linalg.threads import own_threads
from kinscore.models import Fitted
from kinscore.records import to_table
from kinscore.resampling import Bootstrap
from kinscore.validation.training import Settings

COEFFICIENTS = pa.schema(
    [(name, pa.string()) for name in ("term", "label", "relation")]
    + [(name, pa.float64()) for name in ("estimate", "std_error", "lower", "upper")]
    + [("method", pa.string()), ("classical_std_error", pa.float64()), ("note", pa.string())]
)


@own_threads()
def coefficient_table(data: Dataset, fitted: Fitted, bootstrap: Bootstrap, settings: Settings) -> pa.Table:
    terms, influence = fitted.terms(), fitted.influence(data, settings.seed)
    errors, reaches = np.full((2, len(terms)), np.nan)
    if influence is not None:
        sample = bootstrap.on(influence.rows)
        for start in range(0, len(influence.terms), LANES // 2):
            part = slice(start, start + LANES // 2)
            spread = sample.spread(influence.values(part))
            errors[influence.terms[part]] = spread.std_errors
            reaches[influence.terms[part]] = spread.half_widths(settings.level)
    # Resampling misses a term that rests on one community, which leaves no residual there, and part of the error
    # that a network term gets from links between communities. An intercept has neither fault.
    has_floor = np.array([term.name != "intercept" for term in terms], bool)
    classical = np.array([term.classical_std_error for term in terms]) * (has_floor & (errors > 0))
    errors, reaches = np.fmax(errors, classical), np.fmax(reaches, classical * ndtri((1 + settings.level) / 2))
    rows = [
        {
            "term": term.name,
            "label": term.label,
            "relation": term.relation,
            "estimate": term.estimate,
            "classical_std_error": term.classical_std_error,
        }
        for term in terms
    ]
    # No row moves a term whose error is zero, so the data cannot say how far it might be off.
    for at in np.flatnonzero(errors > 0):
        estimate, reach = terms[at].estimate, reaches[at]
        rows[at].update(std_error=errors[at], lower=estimate - reach, upper=estimate + reach, method=settings.bootstrap)
    return to_table(rows, COEFFICIENTS)
