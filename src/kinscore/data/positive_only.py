"""Ranking from confirmed cases alone, where the other rows are a mixture and not negatives.

Models predict the chance that a row *is confirmed*. If confirmed cases are a random sample of all cases,
that is a constant share of the chance that it is a case, so both give the same ranking.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import logit

from kinscore.data import metrics
from kinscore.data.metrics import Metric
from kinscore.data.plain_tasks import Classification
from kinscore.data.task import Calibration, HeldOut
from kinscore.data.top_k import Pool
from kinscore.errors import DataError
from kinscore.stored import stored

# The proportion passes 1 where the model overshoots, and no unconfirmed case is certain.
_SUREST = 0.99


@stored("positive_only")
@dataclass(frozen=True, eq=False)
class PositiveOnly(Classification):
    """The target is 1 for a confirmed case and unknown otherwise.

    A hidden case has no negatives to be compared with, so its held-out result is not a prediction but three
    numbers: how many unlabelled rows score at least as high; their share, ties counting half; and how many there are.

    :param prior: the share of all rows that are cases, confirmed or not.
    """

    prior: float | None = None
    kind = "positive_only"
    loss_name = "ranking error"
    gate_metric = "average_precision"
    holds_out_predictions = False

    def observed(self, target: np.ndarray, is_settled: np.ndarray) -> np.ndarray:
        return np.where(is_settled, np.nan_to_num(target), np.nan)

    def hold_out(self, predict: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        hidden, unlabelled = np.split(predict(np.concatenate([rows, others]))[:, 1], [len(rows)])
        level, above = (len(others) - np.searchsorted(np.sort(unlabelled), hidden, side) for side in ("left", "right"))
        return np.column_stack([level, (level + above) / 2 / max(1, len(others)), np.full(len(rows), len(others))])

    def among(self, held_out: np.ndarray, unlabelled: int) -> np.ndarray:
        """Scale what ``hold_out`` found among a sample of the unlabelled rows to the number of them all."""
        above, share, sampled = held_out.T
        found = np.column_stack([above * unlabelled / np.maximum(sampled, 1), share, np.full(len(above), unlabelled)])
        return np.where(sampled[:, None] > 0, found, np.nan)

    def loss(self, truth: np.ndarray, predictions: np.ndarray) -> Metric:
        return metrics.mean_of(predictions[:, 1], -1, (0, 1))

    def metrics(
        self, truth: np.ndarray, predictions: np.ndarray, folds: np.ndarray, k: int, pool: Pool | None = None
    ) -> dict[str, Metric]:
        # The top k of the rows to score is the same share of the unlabelled rows that a case was ranked among.
        top = k * predictions[:, 2] / pool.unlabelled if pool and pool.unlabelled else np.full(len(predictions), k)
        is_found = (predictions[:, 0] < top).astype(float)
        return {
            "average_precision": metrics.average_precision(predictions[:, 0]),
            f"precision_at_{k}": self._precision(is_found, predictions[:, 2], top, pool),
            f"recall_at_{k}": metrics.mean_of(is_found, 1, (0, 1)),
            "auc": metrics.mean_of(1 - predictions[:, 1], 1, (0, 1)),
        }

    def _precision(self, is_found: np.ndarray, unlabelled: np.ndarray, top: np.ndarray, pool: Pool | None) -> Metric:
        """The recall, times the cases that the prior leaves among the unlabelled rows, over the size of the top."""
        if self.prior is None or pool is None:
            return metrics.undefined(len(is_found), "Confirmed cases alone give no precision. State a prior.")
        cases = unlabelled * (self.prior - pool.labelled_share) / (1 - pool.labelled_share)
        found = metrics.mean_of(is_found * cases / np.maximum(np.minimum(unlabelled, top), 1), 1, (0, 1))
        return replace(found, value=min(found.value, 1.0))

    def as_published(self, held_out: HeldOut, others: HeldOut) -> np.ndarray:
        return held_out.predictions

    def calibrate(self, held_out: HeldOut, labels: int, predict_unlabelled: Callable[[], np.ndarray]) -> Calibration:
        """Return the shift in ``_chance`` at which the unlabelled rows hold the cases that the prior leaves."""
        if self.prior is None:
            return None
        log_odds = _log_odds(predict_unlabelled())
        rows = labels + len(log_odds)
        if self.prior * rows <= labels:
            raise DataError(
                f"prior: {self.prior:g} is the share of all rows that are cases, but {labels / rows:.3g} are "
                "confirmed already. Give a larger share."
            )
        low, high = -100.0, 100.0
        for _ in range(45):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if _chance(log_odds, middle).sum() < self.prior * rows - labels else (low, middle)
            )
        return low

    def columns(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration, interval: float, threshold: float
    ) -> list[np.ndarray | pa.Array]:
        columns = super().columns(predictions, evidence, calibration, interval, threshold)
        return [*columns[:-1], metrics.ranks(predictions[:, 1])]

    def probabilities(
        self, predictions: np.ndarray, evidence: np.ndarray, calibration: Calibration
    ) -> np.ndarray | None:
        if not isinstance(calibration, float):
            return None
        chance = _chance(_log_odds(predictions), calibration)
        return np.column_stack([1 - chance, chance])


def _log_odds(predictions: np.ndarray) -> np.ndarray:
    return logit(np.clip(predictions[:, 1], 1e-15, 1 - 1e-15))


def _chance(log_odds: np.ndarray, shift: float) -> np.ndarray:
    """An unlabelled row's chance of being a case is proportional to its odds of being confirmed."""
    return np.exp(np.minimum(log_odds + shift, np.log(_SUREST)))
