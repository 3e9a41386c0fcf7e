"""Coefficients and their errors, by the estimator that suits the terms and the graph."""

from dataclasses import dataclass, field

import numpy as np

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.linalg.newton import inverse_of
from kinscore.models.contract import information_criteria
from kinscore.models.links.constant import base_log_odds
from kinscore.models.links.ergm import diagnosis
from kinscore.models.links.ergm.chain import Graph, RunawayError
from kinscore.models.links.ergm.changes import EDGES, MUTUAL
from kinscore.models.links.ergm.dyads import draw_dyads
from kinscore.models.links.ergm.likelihood import Likelihood, Maximum, at_least
from kinscore.models.links.ergm.monte_carlo import Search, simulated_graphs
from kinscore.seeds import generator
from kinscore.stored import stored

# The unlinked dyads that are drawn for each link, within limits, and those of the fit that finds a start.
_PER_LINK, _FEWEST, _MOST, _PILOT = 4, 250_000, 4_000_000, 20_000
# With few links, a handful of nodes can decide a coefficient, and graphs are simulated for the score's variance.
# With few nodes, the observed scores are too noisy to add anything to that.
_FEW_LINKS, _FEW_NODES, _SIMULATED = 3000, 100, 100
_EFFECTIVE_DRAWS = {True: 400, False: 50}


@stored("ergm_estimates")
@dataclass(frozen=True, eq=False)
class Estimates:
    """By statistic. A redundant one has a coefficient of 0 and a note.

    :param naive_errors: from the information alone, where ``errors`` allow for more.
    """

    coefficients: np.ndarray
    errors: np.ndarray
    notes: tuple[str | None, ...]
    remarks: tuple[str, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)
    is_degenerate: bool = False
    naive_errors: np.ndarray | None = None


REDUNDANT = "the other terms already say all that this one does"
_HELD = "its estimate is infinite, and a weak prior holds it back"


class Estimation:
    def __init__(self, graph: Graph, data: LinkData, seed: int, final: bool) -> None:
        self._graph, self._data, self._seed, self._final = graph, data, seed, final
        self._statistics = graph.statistics
        self._base = base_log_odds(data) * (self._statistics.kinds == EDGES)
        self._likelihood = self._drawn(int(np.clip(_PER_LINK * data.links, _FEWEST, _MOST)))
        self._basis, start = self._likelihood.basis, self._base
        if not len(self._basis.kept):
            raise DataError("model.terms: no term differs between linked and unlinked pairs. Add edges.")
        if len(self._likelihood.strips) > 8:
            pilot = self._drawn(_PILOT)
            start = pilot.basis.matrix @ pilot.maximum(start, held=np.ones(len(start), bool)).point
        self._best = self._likelihood.maximum(start)
        self._unbounded = self._by_statistic(self._best.unbounded, 0)
        if self._unbounded.any():
            self._best = self._likelihood.maximum(start, held=self._unbounded != 0)

    def _drawn(self, count: int) -> Likelihood:
        random = generator(self._seed, "ergm dyads", count)
        return Likelihood(self._graph, draw_dyads(self._graph, self._data, count, random))

    def _by_statistic(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        out = np.full(len(self._statistics), float(otherwise))
        out[self._basis.kept] = values
        return out

    def _errors(self, covariance: np.ndarray) -> np.ndarray:
        rows = self._basis.matrix[self._basis.kept]
        largest = np.abs(rows).max(axis=1, keepdims=True)
        variances = np.einsum("ij,jk,ik->i", rows / largest, covariance, rows / largest)
        return self._by_statistic(largest[:, 0] * np.sqrt(np.maximum(variances, 0)), np.nan)

    def _figures(self, kind: str, covariance: np.ndarray) -> dict[str, float]:
        return {f"{kind}.{n}": float(e) for n, e in zip(self._statistics.names, self._errors(covariance), strict=True)}

    def _notes(self, unbounded: np.ndarray) -> tuple[str | None, ...]:
        return tuple(
            REDUNDANT if at not in self._basis.kept else _HELD if each else None for at, each in enumerate(unbounded)
        )

    def _prefers_complete(self, coefficients: np.ndarray) -> bool:
        arguments = self._graph, self._data, self._likelihood.strips, coefficients
        return not self._statistics.is_independent and diagnosis.prefers_complete(*arguments)

    def pseudo(self, *, finite: bool, sound: bool) -> Estimates:
        """Maximise the pseudo-likelihood. Raise unless the estimate is ``finite``, or the model ``sound``, if asked."""
        best, coefficients = self._best, self._basis.matrix @ self._best.point
        is_degenerate = self._prefers_complete(coefficients)
        if finite and self._unbounded.any():
            raise diagnosis.infinite(self._statistics, self._unbounded)
        if sound and is_degenerate:
            raise diagnosis.degenerate(self._statistics, diagnosis.COMPLETE)
        errors, figures, notes = np.full(len(coefficients), np.nan), {}, self._notes(self._unbounded)
        naive = None
        if self._final:
            inverse = inverse_of(best.information)
            errors = self._errors(inverse @ self._score_variance(best, is_degenerate) @ inverse)
            naive = self._errors(inverse)
            errors[self._unbounded != 0] = naive[self._unbounded != 0] = np.nan
            if self._statistics.is_independent:
                figures = information_criteria(best.value, len(self._basis.kept), self._data.pairs)
        remarks = [self._method()]
        if is_degenerate:
            advice = diagnosis.degeneracy(self._statistics, diagnosis.COMPLETE)
            remarks.append(f"The scores hold, but the coefficients do not describe the graph, as {advice}")
        return Estimates(coefficients, errors, notes, tuple(remarks), figures, is_degenerate, naive)

    def _method(self) -> str:
        strips, size = self._likelihood.strips, len(self._data)
        used, whole = sum(len(strip.src) for strip in strips), size * (size - 1) // 2
        sample = f", on {used:,} of {whole:,} dyads. The errors allow for that sampling" * (used < whole)
        kind = "likelihood" if self._statistics.is_independent else "pseudo-likelihood with Godambe's errors"
        return f"Fitted by maximum {kind}{sample}."

    def _score_variance(self, best: Maximum, is_degenerate: bool) -> np.ndarray:
        sampling = self._likelihood.sampling_variance(best.point)
        variance = best.information + sampling
        if self._statistics.is_independent:
            return variance
        is_small = self._data.links <= _FEW_LINKS and not is_degenerate
        simulated = self._simulated_variance(best.point) if is_small else None
        if simulated is None or len(self._data) > _FEW_NODES:
            variance = at_least(self._likelihood.score_variance(best), variance)
        return variance if simulated is None else at_least(simulated + sampling, variance)

    def _simulated_variance(self, point: np.ndarray) -> np.ndarray | None:
        """Return the variance of the score over graphs from the model, unless they fill up."""
        random, scores, sampling = generator(self._seed, "ergm errors"), [], []
        try:
            for each in simulated_graphs(self._statistics, self._data, self._basis.matrix @ point, _SIMULATED, random):
                graph = Graph(self._statistics, each)
                own = Likelihood(graph, draw_dyads(graph, each, _PER_LINK * _FEW_LINKS, random), self._basis)
                scores.append(own.at(point)[1])
                sampling.append(own.sampling_variance(point))
        except RunawayError:
            return None
        return np.cov(np.transpose(scores)) - np.mean(sampling, axis=0)

    def monte_carlo(self) -> Estimates:
        """Maximise the likelihood. It can have a maximum where the pseudo-likelihood has none."""
        kinds, basis = self._statistics.kinds, self._basis
        independent = self._likelihood.maximum(self._base, free=kinds < MUTUAL)
        is_absent = (kinds >= MUTUAL) & (self._graph.totals == 0) & (self._unbounded != 0)
        if (signs := self._by_statistic(independent.unbounded, 0) - is_absent).any():
            raise diagnosis.infinite(self._statistics, signs)
        search = Search(self._statistics, self._data, basis, generator(self._seed, "ergm chain"))
        start = independent if self._unbounded.any() else self._best
        found = search.maximum(start.point, independent.point, _EFFECTIVE_DRAWS[self._final])
        if self._prefers_complete(coefficients := basis.matrix @ found.point):
            raise diagnosis.degenerate(self._statistics, diagnosis.COMPLETE)
        notes, figures = self._notes(np.zeros(len(kinds))), self._figures("monte_carlo_error", found.noise)
        remark = "Fitted by MCMC maximum likelihood. The errors include the Monte Carlo error."
        return Estimates(coefficients, self._errors(found.covariance), notes, (remark,), figures)
