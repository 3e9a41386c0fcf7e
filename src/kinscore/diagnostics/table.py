"""All the diagnostics of a dataset, as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from kinscore.data import Classification, Dataset, LinkData, Regression, Segments
from kinscore.data.part_work import per_target
from kinscore.data.targets import Targets, check_labels
from kinscore.diagnostics import likelihood, panel, verdict
from kinscore.diagnostics.autocorrelation import Observed
from kinscore.diagnostics.inputs import check_permutations
from kinscore.diagnostics.links.table import link_rows
from kinscore.diagnostics.measures import APPROXIMATE, Measures, row
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.regression import LAGRANGE, LeastSquares
from kinscore.diagnostics.resampled import resampled_rows
from kinscore.diagnostics.serial import serial_tests
from kinscore.diagnostics.summary import summarise
from kinscore.diagnostics.variables import labels, outcomes
from kinscore.diagnostics.verdict import Row
from kinscore.linalg.threads import own_threads, together
from kinscore.models import MODELS, build_model
from kinscore.models.linear import FittedLinear
from kinscore.records import to_table
from kinscore.validation.segments import fit_for
from kinscore.validation.settings import LINEAR

DIAGNOSTICS = pa.schema(
    [("variable", pa.string()), ("relation", pa.string()), ("hop", pa.int32()), ("statistic", pa.string())]
    + [(name, pa.float64()) for name in ("value", "expected", "std_error", "p_value")]
    + [("note", pa.string())]
)


@own_threads()
def diagnose(
    data: Dataset | Targets | LinkData, seed: int = 0, permutations: int = 999, thorough: bool = False
) -> pa.Table:
    """Summarise each relation, measure the dependence of target, residuals and features, and give a verdict.

    A panel is measured within its latest labelled period, and then across periods.

    :param thorough: run the likelihood tests, screening and the effective sample size however large the graph is.
    """
    if isinstance(data, LinkData):
        return diagnose_links(data, seed)
    if isinstance(data, Segments):
        data = fit_for(data, check_labels)
    check_labels(data)
    check_permutations(permutations)
    if isinstance(data, Targets):
        return per_target(data, lambda each: diagnose(each, seed, permutations, thorough))
    rows: list[Row] = [
        {"relation": name, "statistic": key, "value": float(value)}
        for name, graph in data.relations.items()
        for key, value in summarise(data, graph).items()
    ]
    return to_table(rows + _Diagnosis(data.observed, seed, permutations, thorough).rows(), DIAGNOSTICS)


@own_threads()
def diagnose_links(data: LinkData, seed: int = 0) -> pa.Table:
    """Describe the degrees and which nodes the links join, each statistic beside what chance would give."""
    return to_table(link_rows(data, seed), DIAGNOSTICS)


@dataclass(frozen=True)
class _Choice:
    """A model's name, the test that decided whether it uses the links, and the rows that the choice added."""

    model: str
    test: Row | None
    rows: list[Row]


class _Diagnosis:
    def __init__(self, data: Dataset, seed: int, permutations: int, thorough: bool) -> None:
        self._data, self._seed, self._permutations, self._thorough = data, seed, permutations, thorough
        fitted = build_model(LINEAR, data.task).fit(data, seed, final=False)
        self._target, self._residual = outcomes(data, fitted)
        self._fit = None
        if isinstance(fitted, FittedLinear) and fitted.sensitivity.size and data.timeline is None:
            least = 1e-20 * np.ptp(data.target[data.training_rows]) ** 2
            self._fit = LeastSquares(data, fitted) if fitted.variance > least > 0 else None
        # The rows that bear on the verdict, kept apart because a feature may have the name of either variable.
        self._evidence: dict[str, list[Row]] = {"target": [], "residual": []}

    def rows(self) -> list[Row]:
        data, name, rows = self._data, self._target.name, list(self._by_relation())
        *screening, size = resampled_rows(data, self._target, self._seed, self._thorough)
        if data.timeline is not None:
            choice = self._along_time()
        elif isinstance(data.task, Regression):
            choice = self._for_numbers()
        else:
            choice = self._by_residual("ising" if data.task.kind in MODELS["ising"] else "auto", [])
        target, residual = self._strongest("target"), self._strongest("residual")
        note = verdict.sentence(name, target, residual, size, choice.model)
        if data.timeline is not None and self._target.groups is None:
            serial = serial_tests(data, self._thorough)
            rows += serial.rows
            if serial.model and serial.test and choice.model == LINEAR:
                choice, residual = replace(choice, test=serial.test), serial.test
                note = verdict.over_time(serial.test, serial.model, bool(data.graph.degrees.any()))
        figures = {"value": residual and residual["value"], "p_value": choice.test and choice.test["p_value"]}
        return [
            *rows,
            *choice.rows,
            *screening,
            size,
            {"variable": name, "statistic": "verdict", "note": note} | figures,
        ]

    def _by_relation(self) -> Iterator[Row]:
        data, target, residual = self._data, self._target, self._residual
        relations, columns = data.relations, data.features
        if data.timeline is not None:
            section, point = panel.latest_section(data, data.timeline)
            relations = {name: point(graph) for name, graph in relations.items()}
            target, residual, columns = target.among(section), residual.among(section), columns.take(section)
        classes = data.task.classes.to_pylist() if isinstance(data.task, Classification) else []
        for name, graph in relations.items():
            measures = Measures(graph, self._permutations, self._seed)
            own = [
                *measures.of_any(target),
                *measures.of_target(target, classes),
                *map(measures.of_label, labels(data)),
            ]
            left = list(measures.of_any(residual, self._fit))
            others, further = together(
                partial(measures.of_features, columns), partial(measures.by_hop, [target, residual])
            )
            if data.timeline is None:
                self._evidence["target"] += own[0], further[0]
                self._evidence["residual"] += left[0], further[1]
            yield from ({"relation": name} | each for each in (*own, *left, *others, *further))

    def _strongest(self, variable: str) -> Row | None:
        """Two hops count only where one shows nothing, as when few labelled nodes are linked."""
        rows = [each | {"p_value": each["p_analytic"]} for each in self._evidence[variable]]
        near, both = verdict.strongest(each for each in rows if each["hop"] == 1), verdict.strongest(rows)
        return both if near is None or (verdict.is_found(both) and not verdict.is_found(near)) else near

    def _by_residual(self, model: str, rows: list[Row]) -> _Choice:
        """Name a model if the residuals are dependent."""
        test = self._strongest("residual")
        if test is None:
            has_links = self._data.graph.degrees.any() and self._residual.values.any()
            return _Choice("auto" if has_links else LINEAR, None, rows)
        return _Choice(model if verdict.is_found(test) else LINEAR, test, rows)

    def _for_numbers(self) -> _Choice:
        if self._fit is None:
            reason = "the features need a penalty, or leave no residual"
            tests = dict.fromkeys((*LAGRANGE, *likelihood.LIKELIHOOD), Autocorrelation(note=f"undefined: {reason}"))
            return self._by_residual("auto", list(self._model_rows(tests).values()))
        scores = self._fit.scores()
        found = self._model_rows(scores.tests() | likelihood.likelihood_tests(self._data, self._seed, self._thorough))
        rows, ratios = list(found.values()), [found["likelihood_ratio_error"], found["likelihood_ratio_lag"]]
        if all(each["value"] is not None for each in ratios):
            # The ratios have different nulls where nodes lack neighbours. Without features the two models are one.
            lag, error = (found[f"log_likelihood_{name}"]["value"] for name in ("lag", "error"))
            is_lag = found["robust_lagrange_lag"]["value"] is not None and lag > error
            test, model = verdict.strongest(ratios), "lag" if is_lag else "error"
        else:
            test, model = verdict.strongest([found["lagrange_error"], found["lagrange_lag"]]), verdict.by_scores(scores)
        if verdict.is_found(test):
            return _Choice(model, test, rows)
        # One relation of several, or the second hop, can show what the tests on all links together miss.
        choice = self._by_residual("auto", rows)
        return choice if test is None or verdict.is_found(choice.test) else _Choice(LINEAR, test, rows)

    def _model_rows(self, tests: dict[str, Autocorrelation]) -> dict[str, Row]:
        relation = {"relation": "+".join(self._data.relations)}
        return {
            name: relation | row("residual" if name in LAGRANGE else self._target.name, name, found)
            for name, found in tests.items()
        }

    def _along_time(self) -> _Choice:
        data, variables = self._data, {"target": self._target, "residual": self._residual}
        along = panel.AlongTime(data, self._residual, self._seed)
        rows = [row(each.name, "temporal", along.temporal(each), APPROXIMATE) for each in variables.values()]
        for name, graph in data.relations.items():
            observed = Observed(graph, data.labelled)
            for role, each in variables.items():
                rows.append(
                    {"relation": name} | row(each.name, "space_time", along.space_time(observed, each), APPROXIMATE)
                )
                self._evidence[role].append(rows[-1])
        if self._target.groups is not None or not verdict.is_found(self._strongest("residual")):
            return self._by_residual("ising", rows)
        observed = Observed(data.graph, data.labelled)
        is_lag = along.gain(observed, self._target) > along.gain(observed, self._residual)
        return self._by_residual("lag" if is_lag else "error", rows)
