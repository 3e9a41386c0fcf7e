"""The model's options, what a fit keeps, and the scores of pairs."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from kinscore.data import LinkData
from kinscore.ergm_terms import ErgmTerm, parse_terms
from kinscore.errors import DataError
from kinscore.linalg.threads import own_threads
from kinscore.models.contract import Term
from kinscore.models.links.contract import LinkFit, LinkModel, LinkRule
from kinscore.models.links.ergm.chain import Graph, RunawayError
from kinscore.models.links.ergm.diagnosis import DegenerateModelError, InfiniteEstimateError, degeneracy
from kinscore.models.links.ergm.dyads import draw_dyads
from kinscore.models.links.ergm.estimation import REDUNDANT, Estimates, Estimation
from kinscore.models.links.ergm.monte_carlo import simulated_graphs
from kinscore.models.links.ergm.statistics import Statistics, default_terms
from kinscore.models.links.ergm.suggestions import Suggestions
from kinscore.seeds import generator
from kinscore.stored import stored

log = logging.getLogger(__name__)

# The most links for which MCMC is the default.
_FEW_LINKS = 2000
_DENSITY_DYADS = 50_000


@dataclass(frozen=True)
class Ergm(LinkModel):
    """:param terms: as a job writes them. The default ones are for scoring, so no graph makes them fail.
    :param estimator: ``mple`` or ``mcmc``. Left out, given terms get the likelihood's maximum where that is quick.
    """

    terms: Sequence[Any] | None = None
    estimator: str | None = None

    def check(self, data: LinkData) -> None:
        self._statistics(data)

    def _statistics(self, data: LinkData) -> Statistics:
        if not 0 < data.links < data.pairs:
            state = "every pair is linked" if data.links else "there are no links"
            raise DataError(f"edges: {state}, so an ergm has nothing to estimate. Check the source and its window.")
        return Statistics(default_terms(data) if self.terms is None else parse_terms(self.terms), data)

    @own_threads()
    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> "ErgmFit":
        graph = Graph(self._statistics(data), data)
        estimates = self._estimates(graph, data, seed, final)
        estimates = replace(estimates, remarks=(*estimates.remarks, *_unused(graph.statistics.terms, data)))
        names, excess = tuple(graph.statistics.names), _excess(graph, data, estimates.coefficients)
        fit = ErgmFit(ErgmRule(graph.statistics.terms, names, data.directed, estimates, excess))
        fit.graphs[data] = graph
        return fit

    def _estimates(self, graph: Graph, data: LinkData, seed: int, final: bool) -> Estimates:
        estimation, is_given = Estimation(graph, data, seed, final), self.terms is not None
        suits = is_given and data.links <= _FEW_LINKS and not graph.statistics.is_independent
        if self.estimator == "mcmc" or (self.estimator is None and suits):
            try:
                return estimation.monte_carlo()
            except (DegenerateModelError, InfiniteEstimateError):
                # Hiding links can take away a graph's only triangle, and the fit to the whole graph is the judge.
                if final:
                    raise
        return estimation.pseudo(finite=is_given and final, sound=is_given and final and self.estimator is None)


def _unused(terms: tuple[ErgmTerm, ...], data: LinkData) -> Iterator[str]:
    if unused := sorted({*data.features.columns, *data.others} - {term.argument for term in terms}):
        yield f"No term names {', '.join(unused)}, which the model therefore leaves out."


@stored("ergm_rule")
@dataclass(frozen=True, eq=False)
class ErgmRule(LinkRule):
    """:param excess: on the graph that it was fitted to. Another graph's scores are moved to have the same."""

    terms: tuple[ErgmTerm, ...]
    names: tuple[str, ...]
    directed: bool
    estimates: Estimates
    excess: float

    @own_threads()
    def on(self, data: LinkData, seed: int = 0) -> "ErgmFit":
        if data.directed != self.directed:
            raise DataError(f"edges.directed: the model was fitted with {str(self.directed).lower()}. Fit it again.")
        graph = Graph(Statistics(self.terms, data), data)
        fit = ErgmFit(self, self.excess - _excess(graph, data, self.estimates.coefficients))
        fit.graphs[data] = graph
        return fit


def _excess(graph: Graph, data: LinkData, coefficients: np.ndarray) -> float:
    """Return by how much all log-odds must fall for the probabilities to sum to the number of links."""
    if not data.pairs:
        return 0.0
    strips = draw_dyads(graph, data, _DENSITY_DYADS, generator(0, "ergm density"))
    odds = np.hstack([strip.changes(graph) @ coefficients for strip in strips])
    weights = np.concatenate([strip.weights for strip in strips])
    wanted = np.clip(data.links, 0.5, len(odds) * weights.sum() - 0.5)
    return float(
        brentq(
            lambda by: expit(odds - by).sum(axis=0) @ weights - wanted, odds.min() - 50, odds.max() + 50, maxiter=500
        )
    )


@stored("ergm_fit")
@dataclass(frozen=True, eq=False)
class ErgmFit(LinkFit):
    """:param shift: added to all log-odds, for a graph of another size or density than the one that was fitted."""

    rule: ErgmRule
    shift: float = 0.0
    graphs: WeakKeyDictionary[LinkData, Graph] = field(default_factory=WeakKeyDictionary, init=False)
    suggesters: WeakKeyDictionary[LinkData, Suggestions] = field(default_factory=WeakKeyDictionary, init=False)

    def _graph(self, data: LinkData) -> Graph:
        if data not in self.graphs:
            self.graphs[data] = Graph(Statistics(self.rule.terms, data), data)
        return self.graphs[data]

    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        return self._graph(data).log_odds(self.rule.estimates.coefficients, src, dst) + self.shift

    def suggestions(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        if data not in self.suggesters:
            self.suggesters[data] = Suggestions(self._graph(data), self.rule.estimates.coefficients)
        return self.suggesters[data](rows, count)

    def simulate(self, data: LinkData, count: int, seed: int) -> list[LinkData]:
        """A degenerate model gives none."""
        statistics, estimates = self._graph(data).statistics, self.rule.estimates
        if estimates.is_degenerate:
            return []
        coefficients = estimates.coefficients + self.shift * (np.array(statistics.names) == "edges")
        try:
            return list(simulated_graphs(statistics, data, coefficients, count, generator(seed, "ergm simulation")))
        except RunawayError:
            log.warning("No graphs were simulated, as %s", degeneracy(statistics, "they fill up with links"))
            return []

    def terms(self) -> list[Term]:
        own = self.rule.estimates
        classical = own.errors if own.naive_errors is None else own.naive_errors
        parts = zip(
            self.rule.names, own.coefficients.tolist(), classical.tolist(), own.errors.tolist(), own.notes, strict=True
        )
        return [
            Term(name, np.nan if note == REDUNDANT else value, naive, note=note, robust_std_error=error)
            for name, value, naive, error, note in parts
        ]

    def statistics(self) -> dict[str, float]:
        return dict(self.rule.estimates.figures)

    def remarks(self) -> list[str]:
        return list(self.rule.estimates.remarks)
