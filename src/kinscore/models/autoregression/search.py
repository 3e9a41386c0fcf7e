"""Find the dependence at which the likelihood peaks, by the cheapest method that suits the problem."""

import numpy as np

from kinscore.linalg.product import LANES
from kinscore.models.autoregression.complete import CompleteSurface
from kinscore.models.autoregression.problem import Problem
from kinscore.models.autoregression.scores import ExactScore, SimulatedScore
from kinscore.models.autoregression.surface import Estimate, Peak, Surface, ascend, highest
from kinscore.models.autoregression.traces import Probed, Spectrum

_MAX_PROBES = 256
# Past this many nodes a whole simulated search costs less than one exact step, so the exact one starts from its peak.
_SLOW_TO_FACTOR = 700
# The share of a standard error by which the series, or its probes, may move a parameter.
_SERIES_ERROR = 0.05


def most_likely(problem: Problem, seed: int, final: bool) -> tuple[Estimate, Surface]:
    if problem.is_complete and not problem.penalty and not problem.is_exact(final):
        return _by_series(problem, seed, final)
    surface = surface_for(problem, seed, final)
    if isinstance(surface, ExactScore) and problem.size > _SLOW_TO_FACTOR:
        peak = ascend(surface, _highest(problem, SimulatedScore(problem, seed), 0.1), 1e-7)
    elif not isinstance(surface, SimulatedScore):
        peak = _highest(problem, surface, 1e-7)
    else:
        # A rough ρ predicts as well as the best one, and is a cheap start for finding that.
        peak = _highest(problem, surface, max(0.1, 0.01 * np.sqrt(len(problem.known))))
        if final:
            surface.tolerance = problem.tight_tolerance
            peak = ascend(surface, peak, 0.05)
    return Estimate(peak.dependence, surface.coefficients, surface.variance), surface


def surface_for(problem: Problem, seed: int, final: bool) -> Surface:
    """Return one that needs no search first, as the series does to find its length."""
    if not problem.is_exact(final):
        return SimulatedScore(problem, seed, problem.probe_columns if final else LANES)
    return CompleteSurface(problem, Spectrum(problem.weights)) if problem.is_complete else ExactScore(problem)


def _highest(problem: Problem, surface: Surface, tolerance: float) -> Peak:
    has_links = bool(problem.graph.degrees[problem.known].any())
    return highest(surface, len(problem.known), len(problem.form.parameters), tolerance, has_links)


def _by_series(problem: Problem, seed: int, final: bool) -> tuple[Estimate, Surface]:
    """Lengthen the series, then add probes, until neither can move a parameter by much of its error."""
    traces = Probed(problem.weights, seed)
    surface = CompleteSurface(problem, traces)
    peak = _highest(problem, surface, 1e-4)

    def allowed() -> float:
        return _SERIES_ERROR * float(np.sqrt(peak.curvature.min()))

    while traces.lengthen(peak.dependence, allowed()):
        peak = ascend(surface, peak, 1e-4) if len(peak.dependence) == 1 else _highest(problem, surface, 1e-4)
    while final and traces.probes < _MAX_PROBES:
        is_precise = max(map(traces.series.sampling_error, peak.dependence)) <= allowed()
        if is_precise and traces.probes >= problem.probe_columns:
            break
        traces.widen(peak.dependence)
        peak = ascend(surface, peak, 1e-4)
    products = np.array([[traces.product(one, other) for one in peak.dependence] for other in peak.dependence])
    return Estimate(peak.dependence, surface.coefficients, surface.variance, products=products), surface
