"""The rates of missed and false reports, estimated from how well several rounds agree."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from kinscore.data import LinkData
from kinscore.models.contract import Term
from kinscore.models.links.blocks.reports import ReportErrors, log_chance, report_counts
from kinscore.models.links.blocks.tally import log_choose

_NAMES = ("missed_rate", "false_rate")
# The log-likelihood by which two kinds of pair must beat one, before the rounds are taken to agree.
_AGREEMENT = 5.0


def estimate_errors(
    data: LinkData, missed: float | None, false: float | None
) -> tuple[ReportErrors, list[Term], list[str]]:
    """Return the rates, with a term for each that was not given, and remarks.

    The counts of reports are a mixture of two binomials, whatever the blocks are, so the estimates do not rest on them.
    """
    given, remarks = ReportErrors(missed or 0.0, false or 0.0), []
    if data.reports is None or data.rounds == 1 or not data.links or None not in (missed, false):
        return given, [], []
    is_free = np.array([missed is None, false is None, True])
    if data.rounds == 2 and is_free.all():
        is_free[1] = False
        remarks = ["Two rounds can tell only one rate, so no report is taken to be false. Give false_rate if some are."]
    counts, names = report_counts(data), np.compress(is_free[:2], _NAMES).tolist()
    overall = counts @ np.arange(len(counts)) / data.rounds / data.pairs
    start = np.array([0.3, min(overall, 0.5) / 4, data.density / 2])
    rates = _most_likely(counts, np.where(is_free, start, [given.missed, given.false, 0]), is_free)
    alike = counts[counts > 0] @ log_chance(np.flatnonzero(counts), data.rounds, overall)
    if _log_likelihood(counts, rates) - alike < _AGREEMENT or rates[:2].sum() >= 1:
        note = "the rounds agree no more than chance would have them"
        remark = f"No rate of errors was estimated: {note}. Give missed_rate and false_rate to allow for errors."
        return given, [Term(name, np.nan, note=note) for name in names], [remark]
    errors = _std_errors(counts, rates, is_free)
    terms = [Term(name, float(rates[is_free][at]), float(errors[at])) for at, name in enumerate(names)]
    return ReportErrors(float(rates[0]), float(rates[1])), terms, remarks


def _joint(reports: np.ndarray, rounds: int, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-chances of one sequence with so many reports and a true link, and of it and none."""
    missed, false, share = rates
    return (
        np.log(share) + log_chance(reports, rounds, 1 - missed),
        np.log1p(-share) + log_chance(reports, rounds, false),
    )


def _log_likelihood(counts: np.ndarray, rates: np.ndarray) -> float:
    return float(counts[counts > 0] @ np.logaddexp(*_joint(np.flatnonzero(counts), len(counts) - 1, rates)))


def _most_likely(counts: np.ndarray, start: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Maximise over the free ones of the two rates and the share of true links. Half a count keeps each off zero."""

    def rates_at(logits: np.ndarray) -> np.ndarray:
        rates = start.copy()
        rates[is_free] = expit(np.clip(logits, -60, 30))
        return rates

    def loss(logits: np.ndarray) -> float:
        return float(np.logaddexp(logits / 2, -logits / 2).sum()) - _log_likelihood(counts, rates_at(logits))

    first = logit(start[is_free])
    options = {"initial_simplex": np.vstack([first, first + np.eye(len(first))]), "maxfev": 3000, "xatol": 1e-5}
    return rates_at(minimize(loss, first, method="Nelder-Mead", options=options).x)


def _std_errors(counts: np.ndarray, rates: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Invert the expected information of the logits, and return to the rates' own scale."""
    rounds, reports, (missed, false, share) = len(counts) - 1, np.arange(len(counts)), rates
    linked, unlinked = np.exp(np.array(_joint(reports, rounds, rates)) + log_choose(rounds, reports))
    slopes = np.array(
        [
            linked * (rounds * (1 - missed) - reports),
            unlinked * (reports - rounds * false),
            linked * (1 - share) - unlinked * share,
        ]
    )[is_free]
    information = counts.sum() * (slopes / np.maximum(linked + unlinked, 1e-300)) @ slopes.T
    return np.sqrt(np.linalg.inv(information).diagonal()) * (rates * (1 - rates))[is_free]
