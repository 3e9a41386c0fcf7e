"""The rows of the diagnostics table that describe variables on one relation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from kinscore.data import Features
from kinscore.diagnostics.assortativity import assortativity
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.joins import count_joins
from kinscore.diagnostics.pairs import PERMUTED_CELLS, Autocorrelation
from kinscore.diagnostics.regression import LeastSquares
from kinscore.diagnostics.rings import at_distance, rings
from kinscore.diagnostics.variables import Variable, feature
from kinscore.diagnostics.verdict import Row
from kinscore.graph import Relation
from kinscore.linalg.threads import parallel_map
from kinscore.progress import counting

_HOPS = 4
# The correlogram may take this many steps for each hop.
_STEPS = 200_000
# Features with more values than this among them are tested by the approximation. No verdict rests on them.
_PERMUTED_FEATURE_CELLS = 4 * PERMUTED_CELLS
APPROXIMATE = "p from the large-sample approximation"


def row(variable: str, statistic: str, found: Autocorrelation, *notes: str | None, hop: int | None = 1) -> Row:
    """``p_analytic`` is no column. The verdict reads it, so as not to depend on the number of permutations."""
    return {"variable": variable, "hop": hop, "statistic": statistic, "p_analytic": found.p_analytic} | found.as_row(
        *notes
    )


@dataclass(eq=False)
class Measures:
    graph: Relation
    permutations: int
    seed: int
    _latest: tuple[np.ndarray, Observed] | None = None

    def _observed(self, is_known: np.ndarray) -> Observed:
        latest = self._latest
        if latest is None or not np.array_equal(latest[0], is_known):
            latest = self._latest = is_known, Observed(self.graph, is_known)
        return latest[1]

    def _plan(self, variable: Variable) -> tuple[int, list[str | None]]:
        """Return the permutations that a variable gets, and the notes on its rows."""
        permutations = self.permutations if variable.values.size <= PERMUTED_CELLS else 0
        known, nodes = len(variable.values), len(variable.is_known)
        method = f"p from {permutations} permutations" if permutations else APPROXIMATE
        return permutations, [method, f"among the {known:,} of {nodes:,} nodes with a value" if known < nodes else None]

    def of_any(self, variable: Variable, fit: LeastSquares | None = None) -> Iterator[Row]:
        """:param fit: the fit whose residual the variable is, if its null moments are known."""
        observed, (permutations, notes) = self._observed(variable.is_known), self._plan(variable)
        moran, geary = observed.measure(variable.values, permutations, self.seed, variable.units)
        if fit is None:
            yield row(variable.name, "moran", moran, *notes, variable.note)
        else:
            found = fit.moran(self._observed(fit.is_known), self.seed)
            yield row(variable.name, "moran", found, "p from the moments of regression residuals", notes[1])
        yield row(variable.name, "geary", geary, *(notes if variable.units is None else notes[1:]), variable.note)
        if variable.groups is not None:
            value = assortativity(observed.graph, variable.groups)
            undefined = Autocorrelation(note="undefined: the links touch fewer than two classes")
            yield row(
                variable.name, "assortativity", undefined if np.isnan(value) else Autocorrelation(value), notes[1]
            )

    def of_features(self, features: Features) -> list[Row]:
        is_permuted = len(features.columns) * self.graph.size <= _PERMUTED_FEATURE_CELLS
        measures = self if is_permuted else replace(self, permutations=0)
        with counting("Features", len(features.columns)) as step:

            def measure(name: str) -> list[Row]:
                rows = list(measures.of_any(feature(name, features.columns[name])))
                step()
                return rows

            return list(chain.from_iterable(parallel_map(measure, features.columns)))

    def of_target(self, target: Variable, classes: Sequence[object]) -> Iterator[Row]:
        observed, (permutations, notes), name = self._observed(target.is_known), self._plan(target), target.name
        relational, getis_ord = observed.on_links(target.values, permutations, self.seed)
        yield row(name, "relational_autocorrelation", relational, *notes, target.note)
        if target.groups is None:
            if target.values.shape[1] == 1:
                yield row(name, "getis_ord", getis_ord, *notes)
            return
        joins = count_joins(observed.plain, target.groups, classes, permutations, self.seed)
        yield row(name, "contingency", joins.contingency, *notes)
        yield row(name, "joins_between", joins.between, *notes)
        yield from (row(f"{name}={label}", "joins_within", found, *notes) for label, found in joins.within.items())

    def of_label(self, label: Variable) -> Row:
        moran = self._observed(label.is_known).measure(label.values, 0, self.seed)[0]
        return row(label.name, "moran", moran, APPROXIMATE)

    def by_hop(self, variables: Sequence[Variable]) -> list[Row]:
        """The correlogram beyond one hop, for variables that are known on the same nodes."""
        distances = rings(self.graph, variables[0].is_known, _HOPS, _STEPS, self.seed)
        return [
            row(each.name, "moran", at_distance(*ring, each.values, 0, self.seed, each.units), APPROXIMATE, hop=hop)
            for hop, ring in enumerate(distances, 2)
            for each in variables
        ]
