"""How far two shards disagree about the rows that both have scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kinscore.diagnostics.table import DIAGNOSTICS
from kinscore.records import to_table

TYPICAL, LARGEST, RELATIVE = "shard_difference", "shard_difference_max", "shard_difference_ratio"


class Predicted(NamedTuple):
    rows: np.ndarray
    predictions: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Predicted"]) -> "Predicted":
        """Predictions of no rows may lack the classes' axis."""
        return cls(*map(np.concatenate, zip(*([each for each in parts if len(each.rows)] or parts[:1]), strict=True)))

    def only(self, which: np.ndarray | slice) -> "Predicted":
        return Predicted(self.rows[which], self.predictions[which])


def disagreement(target: str, own: Predicted, guests: Predicted, predictions: np.ndarray) -> pa.Table:
    """Return rows for the diagnostics: the root mean square of the differences, the largest, and the first over the
    standard deviation of ``predictions``.

    With classes a difference is √(Σ Δp² / 2), which for two is that in either's probability.

    :param own: what some rows got in their own shards.
    :param guests: what the same rows got in others.
    """
    values: list[float | None] = [None] * 3
    note = "undefined: no row to score is linked to another shard"
    if len(guests.rows):
        order = np.argsort(own.rows)
        at_home = own.predictions[order[np.searchsorted(own.rows, guests.rows, sorter=order)]]
        squares, spread = _squares(at_home - guests.predictions), _squares(predictions - predictions.mean(axis=0))
        ratio = np.sqrt(squares.mean() / spread.mean()) if spread.any() else None
        values = [np.sqrt(squares.mean()), np.sqrt(squares.max()), ratio]
        note = f"of {len(squares):,} second scores, for rows at the border of a shard"
    rows = zip((TYPICAL, LARGEST, RELATIVE), values, strict=True)
    return to_table(
        [{"variable": target, "statistic": name, "value": value, "note": note} for name, value in rows], DIAGNOSTICS
    )


def _squares(differences: np.ndarray) -> np.ndarray:
    squares = np.square(differences, dtype=float)
    return np.asarray(squares if squares.ndim == 1 else squares.sum(axis=1) / 2)
