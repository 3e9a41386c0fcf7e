"""Errors in the reports of links.

In each round, independently, a true link goes unreported with the chance ``missed``, and a pair that has no link is
reported with the chance ``false``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, expit, xlog1py, xlogy

from kinscore.data import LinkData
from kinscore.errors import DataError
from kinscore.stored import stored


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
            return log_chance(reports, rounds, 1 - self.missed) - log_chance(reports, rounds, self.false)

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
        kept = np.cumsum(report_counts(data)[:0:-1])[::-1]
        signal = (seen - invented) ** 2 * (kept > 0) / ((kept + 1) * (data.pairs - kept + 1))
        return data.hide(np.flatnonzero(data.reports <= signal.argmax()))


def _log_excess(chance: np.ndarray, floor: float | np.ndarray) -> np.ndarray:
    """Return log(chance − floor), bent near the floor so that it stays finite and rising."""
    excess, bend = chance - floor, 1e-4 * chance * floor
    far = np.sqrt(excess**2 + 4 * bend) + np.abs(excess) + 1e-300
    return np.log(np.where(excess > 0, far / 2, 2 * bend / far) + 1e-300)


def log_chance(reports: np.ndarray, rounds: int, rate: float) -> np.ndarray:
    return xlogy(reports, rate) + xlog1py(rounds - reports, -rate)


def report_counts(data: LinkData) -> np.ndarray:
    """Count the pairs that have no report, one, two and so on."""
    counts = np.bincount(data.reports_at(np.arange(data.links)), minlength=data.rounds + 1).astype(float)
    counts[0] = data.pairs - data.links
    return counts
