"""All the diagnostics of a dataset, as one table."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.diagnostics import panel
from kinscore.diagnostics.assortativity import assortativity
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.summary import summarise
from kinscore.diagnostics.variables import Variable, features, outcomes
from kinscore.graph import Relation
from kinscore.linalg.threads import own_threads
from kinscore.records import to_table

DIAGNOSTICS = pa.schema(
    [("variable", pa.string()), ("relation", pa.string()), ("hop", pa.int32()), ("statistic", pa.string())]
    + [(name, pa.float64()) for name in ("value", "expected", "std_error", "p_value")]
    + [("note", pa.string())]
)
# With more values than this the normal approximation is precise enough.
_PERMUTED_CELLS = 50_000

Row = dict[str, Any]


@own_threads()
def diagnose(data: Dataset, seed: int = 0, permutations: int = 999) -> pa.Table:
    """Summarise each relation, and measure the autocorrelation of the target, the residuals and the features on it.

    A panel is measured that way within its latest labelled period, and then across periods.
    """
    rows: list[Row] = [
        {"relation": name, "statistic": key, "value": float(value)}
        for name, graph in data.relations.items()
        for key, value in summarise(data, graph).items()
    ]
    data = data.observed
    main, relations, columns = outcomes(data, seed), data.relations, data.features
    across_time: Iterable[Row] = ()
    if data.timeline is not None:
        across_time = _across_time(data, main, permutations, seed)
        section, point = panel.latest_section(data, data.timeline)
        relations = {name: point(graph) for name, graph in relations.items()}
        main, columns = [variable.among(section) for variable in main], columns.take(section)
    for name, graph in relations.items():
        for variables in (main, features(columns)):
            rows += [{"relation": name} | row for row in _measure(graph, variables, permutations, seed)]
    return to_table([*rows, *across_time], DIAGNOSTICS)


def _across_time(data: Dataset, main: list[Variable], permutations: int, seed: int) -> Iterator[Row]:
    """Moran's I between each row and its own previous one, and between each row and its neighbours' known past."""
    assert data.timeline is not None
    centred = [panel.within_periods(variable, data.timeline) for variable in main]
    graphs = [("temporal", None, panel.own_past(data.labelled, data.timeline))]
    for statistic, name, graph in [*graphs, *(("space_time", *each) for each in data.relations.items())]:
        for row in _measure(graph, centred, permutations, seed):
            if row["statistic"] == "moran":
                yield row | {"relation": name, "statistic": statistic}


def _measure(graph: Relation, variables: Iterable[Variable], permutations: int, seed: int) -> Iterator[Row]:
    observed, mask = None, np.empty(0)
    for variable in variables:
        if observed is None or not np.array_equal(mask, variable.is_known):
            observed, mask = Observed(graph, variable.is_known), variable.is_known
        for row in _statistics(observed, variable, permutations, seed):
            yield {"variable": variable.name, "hop": 1} | row


def _statistics(observed: Observed, variable: Variable, permutations: int, seed: int) -> Iterator[Row]:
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
