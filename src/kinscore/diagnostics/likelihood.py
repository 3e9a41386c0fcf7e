"""Likelihood-ratio and Wald tests of the lag and error models against least squares."""

from functools import partial

from kinscore.data import Dataset
from kinscore.diagnostics.pairs import Autocorrelation
from kinscore.diagnostics.regression import chi_square
from kinscore.linalg.forks import FORKED_NODES
from kinscore.models.autoregression import Error, Lag, Likelihood
from kinscore.units import gather

_MODELS = {"lag": Lag(), "error": Error()}
NOT_RUN = "not run: it is slow on a graph this large. Ask for thorough diagnostics"
LIKELIHOOD = tuple(f"{test}_{model}" for test in ("likelihood_ratio", "wald", "log_likelihood") for model in _MODELS)
# Nodes plus links up to which the two fits take about a second, with every node labelled and without.
_QUICK_WORK = {True: 2_000_000, False: 150_000}
# Dense algebra is used up to this many nodes, where eigenvalues serve and where they do not.
_EXACT_NODES = {True: 600, False: 200}


def likelihood_tests(data: Dataset, seed: int, thorough: bool) -> dict[str, Autocorrelation]:
    """Fit both models on all nodes, for a regression that needs no penalty."""
    is_complete, graph = len(data.training_rows) == len(data), data.graph
    if not graph.degrees[data.training_rows].any():
        return undefined("undefined: no labelled node has a link")
    if not thorough and len(data) + graph.links > _QUICK_WORK[is_complete]:
        return undefined(NOT_RUN)
    limit = {} if thorough else {"exact_nodes": _EXACT_NODES[is_complete and not graph.directed]}
    units = {name: partial(model.likelihood, data, seed, **limit) for name, model in _MODELS.items()}
    found: dict[str, Autocorrelation] = {}
    for name, fit in gather(units, small=len(data) <= FORKED_NODES).items():
        tests = _tests(fit, _MODELS[name].form.parameters[0])
        found |= {f"{test}_{name}": result for test, result in tests.items()}
    return {name: found[name] for name in LIKELIHOOD}


def undefined(note: str) -> dict[str, Autocorrelation]:
    return dict.fromkeys(LIKELIHOOD, Autocorrelation(note=note))


def _tests(fit: Likelihood | None, parameter: str) -> dict[str, Autocorrelation]:
    if fit is None or not fit.std_error > 0:
        reason = "the labels are too few for the features" if fit is None else f"the labels say nothing of {parameter}"
        return dict.fromkeys(
            ("likelihood_ratio", "wald", "log_likelihood"), Autocorrelation(note=f"undefined: {reason}")
        )
    note, at_boundary = (
        f"{parameter} = {fit.rho:.3f}",
        Autocorrelation(note=f"undefined: {parameter} is at its boundary"),
    )
    return {
        "likelihood_ratio": chi_square(2 * fit.gain, note=note),
        "wald": at_boundary if fit.is_at_boundary else chi_square((fit.rho / fit.std_error) ** 2, note=note),
        "log_likelihood": Autocorrelation(float(fit.at_zero + fit.gain), note=note),
    }
