"""Errors in the reports of links.

In each round, independently, a true link goes unreported with the chance ``missed``, and a pair that has no link is
reported with the chance ``false``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import bdtrc, expit, logit, xlog1py, xlogy

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.models.contract import Term
from kinscore.models.links.blocks.tally import log_choose
from kinscore.stored import stored

_NAMES = ("missed_rate", "false_rate")
# The log-likelihood by which two kinds of pair must beat one, before the rounds are taken to agree.
_AGREEMENT = 5.0


@stored("report_errors")
@dataclass(frozen=True)
class ReportErrors:
    missed: float = 0.0
    false: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.missed or self.false)

    def chances(self, rounds: int, times: int | np.ndarray = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the chances that a true link, and that any other pair, is reported at least so many times."""
        return bdtrc(times - 1, rounds, 1 - self.missed), bdtrc(times - 1, rounds, self.false)

    def reported(self, linked: np.ndarray, rounds: int) -> np.ndarray:
        """Turn the chance of a true link into that of any report."""
        seen, invented = self.chances(rounds)
        return invented + (seen - invented) * linked

    def true_log_odds(self, log_odds: np.ndarray, rounds: int) -> np.ndarray:
        """Undo ``reported``. Chances beyond its range, as calibration may give, keep their order."""
        invented, unseen = self.chances(rounds)[1], self.missed**rounds
        return _log_excess(expit(log_odds), invented) - _log_excess(expit(-log_odds), unseen)

    def log_ratio(self, reports: np.ndarray, rounds: int) -> np.ndarray:
        """Return what so many reports add to the log-odds of a true link. It is infinite where a rate is zero."""
        with np.errstate(invalid="ignore"):
            return _log_chance(reports, rounds, 1 - self.missed) - _log_chance(reports, rounds, self.false)

    def check(self, data: LinkData) -> None:
        expected = self.chances(data.rounds)[1] * data.pairs
        if self.false and expected >= data.links:
            raise DataError(
                f"model.false_rate: {self.false:g} of {data.pairs:,} pairs would give {expected:,.0f} false links, and "
                f"there are only {data.links:,} links. It is the chance that an unlinked pair is reported: for 5% of "
                f"these links to be false, give {0.05 * data.density / data.rounds:.2g}."
            )

    def clearest(self, data: LinkData) -> LinkData:
        """Return the graph of the pairs with enough reports, by the threshold that leaves the most signal to noise.

        Whatever the threshold, a plain block model stays one, with the same blocks.
        """
        if data.reports is None or not self.false:
            return data
        seen, invented = self.chances(data.rounds, np.arange(1, data.rounds + 1))
        kept = np.cumsum(_histogram(data)[:0:-1])[::-1]
        signal = (seen - invented) ** 2 * (kept > 0) / ((kept + 1) * (data.pairs - kept + 1))
        return data.hide(np.flatnonzero(data.reports <= signal.argmax()))


def _log_excess(chance: np.ndarray, floor: float | np.ndarray) -> np.ndarray:
    """Return log(chance − floor), bent near the floor so that it stays finite and rising."""
    excess, bend = chance - floor, 1e-4 * chance * floor
    far = np.sqrt(excess**2 + 4 * bend) + np.abs(excess) + 1e-300
    return np.log(np.where(excess > 0, far / 2, 2 * bend / far) + 1e-300)


def _log_chance(reports: np.ndarray, rounds: int, rate: float) -> np.ndarray:
    return xlogy(reports, rate) + xlog1py(rounds - reports, -rate)


def _histogram(data: LinkData) -> np.ndarray:
    """Count the pairs that have no report, one, two and so on."""
    counts = np.bincount(data.reports_at(np.arange(data.links)), minlength=data.rounds + 1).astype(float)
    counts[0] = data.pairs - data.links
    return counts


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
    counts, names = _histogram(data), np.compress(is_free[:2], _NAMES).tolist()
    overall = counts @ np.arange(len(counts)) / data.rounds / data.pairs
    start = np.array([0.3, min(overall, 0.5) / 4, data.density / 2])
    rates = _most_likely(counts, np.where(is_free, start, [given.missed, given.false, 0]), is_free)
    alike = counts[counts > 0] @ _log_chance(np.flatnonzero(counts), data.rounds, overall)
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
        np.log(share) + _log_chance(reports, rounds, 1 - missed),
        np.log1p(-share) + _log_chance(reports, rounds, false),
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
