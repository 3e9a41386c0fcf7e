"""All the diagnostics of a dataset, as one table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.diagnostics.assortativity import assortativity
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.summary import summarise
from kinscore.diagnostics.variables import Variable, variables
from kinscore.linalg.threads import own_threads
from kinscore.records import to_table

DIAGNOSTICS = pa.schema(
    [("variable", pa.string()), ("relation", pa.string()), ("hop", pa.int32()), ("statistic", pa.string())]
    + [(name, pa.float64()) for name in ("value", "expected", "std_error", "p_value")]
    + [("note", pa.string())]
)
# With more values than this the normal approximation is precise enough.
_PERMUTED_CELLS = 50_000


@own_threads()
def diagnose(data: Dataset, seed: int = 0, permutations: int = 999) -> pa.Table:
    """Summarise each relation, and measure the autocorrelation of the target, the residuals and the features on it."""
    rows = []
    for name, graph in data.relations.items():
        summary = summarise(data, graph).items()
        rows += [{"relation": name, "statistic": key, "value": float(value)} for key, value in summary]
        observed, mask = None, np.empty(0)
        for variable in variables(data, seed):
            if observed is None or not np.array_equal(mask, variable.is_known):
                observed, mask = Observed(graph, variable.is_known), variable.is_known
            shared = {"variable": variable.name, "relation": name, "hop": 1}
            rows += [shared | row for row in _measure(observed, variable, permutations, seed)]
    return to_table(rows, DIAGNOSTICS)


def _measure(observed: Observed, variable: Variable, permutations: int, seed: int) -> Iterator[dict[str, Any]]:
    permutations = permutations if variable.values.size <= _PERMUTED_CELLS else 0
    known, nodes = len(variable.values), len(variable.is_known)
    notes = [
        f"p from {permutations} permutations" if permutations else "p from the normal approximation",
        f"among the {known:,} of {nodes:,} nodes with a value" if known < nodes else None,
        variable.note,
    ]
    for statistic, found in zip(("moran", "geary"), observed.measure(variable.values, permutations, seed), strict=True):
        numbers = {key: getattr(found, key) for key in ("value", "expected", "std_error", "p_value")}
        yield {"statistic": statistic, **numbers, "note": found.note or "; ".join(filter(None, notes))}
    if variable.groups is not None:
        value = assortativity(observed.graph, variable.groups)
        note = "undefined: the links touch fewer than two classes" if np.isnan(value) else notes[1]
        yield {"statistic": "assortativity", "value": value, "note": note}
