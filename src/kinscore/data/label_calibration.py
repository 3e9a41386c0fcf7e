"""Correct the probabilities of labels by one rising curve for them all, which leaves no child above its parent."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from kinscore.data.calibration import Likelihood, supported_correction
from kinscore.data.metrics import FLOOR
from kinscore.stored import stored

# The cells are summed in bins of log odds, so that the fit takes the same time however many there are.
_BINS_PER_UNIT = 32
_REACH = 28
_MAX_MARGIN = 0.25


@stored("label_curve")
@dataclass(frozen=True)
class LabelCurve:
    """Log odds x become a·x + b. The slope a is 1 and the shift b is 0 unless the labels clearly ask for others.

    :param margins: how often the model was wrong where it said 0, and where it said 1. Probabilities are first
        squeezed to stay that far from either.
    """

    slope: float = 1.0
    shift: float = 0.0
    margins: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def fit(cls, marks: sparse.csr_array, probabilities: np.ndarray, weight: np.ndarray) -> "LabelCurve":
        if not len(weight):
            return cls()
        rows, labels = marks.nonzero()
        of_true = probabilities[rows, labels]
        zeros, ones = np.count_nonzero(probabilities == 0), np.count_nonzero(probabilities == 1)
        margins = _margin(np.sum(of_true == 0), zeros), _margin(ones - np.sum(of_true == 1), ones)
        odds = _log_odds(_squeezed(probabilities, margins))
        bins = ((odds + _REACH) * _BINS_PER_UNIT).astype(np.intp)
        # Unequal weights carry less information than equal ones, and a row's labels come together.
        weight = weight * weight.sum() / (weight @ weight) / max(1, marks.nnz / len(weight))
        cells = np.repeat(weight, bins.shape[1])
        totals, sums = np.bincount(bins.ravel(), cells), np.bincount(bins.ravel(), cells * odds.ravel())
        true, used = np.bincount(bins[rows, labels], weight[rows], len(totals)), np.flatnonzero(totals)
        logs = -np.logaddexp(0, np.outer([1, -1], np.tile(sums[used] / totals[used], 2)))
        counts = np.append(np.maximum(totals - true, 0)[used], true[used])
        slope, without, with_ = supported_correction(Likelihood(np.repeat([0, 1], len(used)), logs, counts))
        return cls(float(slope), float(with_ - without), margins)

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        probabilities = _squeezed(probabilities, self.margins)
        if (self.slope, self.shift) == (1, 0):
            return probabilities
        return np.asarray(expit(self.slope * _log_odds(probabilities) + self.shift))


def _margin(wrong: int | np.integer, sure: int | np.integer) -> float:
    """With half a case added, as being right so far does not show a mistake to be impossible."""
    return float(min((wrong + 0.5) / (sure + 1), _MAX_MARGIN)) if sure else 0.0


def _squeezed(probabilities: np.ndarray, margins: tuple[float, float]) -> np.ndarray:
    return margins[0] + (1 - sum(margins)) * probabilities if any(margins) else probabilities


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    odds = np.clip(probabilities, FLOOR, 1 - FLOOR, dtype=float)
    odds /= 1 - odds
    return np.asarray(np.log(odds, out=odds))
