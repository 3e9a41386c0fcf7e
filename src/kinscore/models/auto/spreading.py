"""What the known labels say about other nodes: labels, residuals and beliefs, carried along the links."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from kinscore.graph import Weights
from kinscore.models.auto.links import Links

# A source of evidence: its name, and its relation if it has just one.
Key: TypeAlias = tuple[str, str | None]

LABELS = "labels"
LEVEL: Key = ("the level of recent labels", None)
# How much a walk's weight falls at each hop, for each range.
_RANGES = {"near": 0.4, "in the middle distance": 0.75, "far": 0.95}
_HOPS = 12
# The share of a walk that stops at a label, which so screens those behind it.
_ABSORBED = 0.5
# A mean over walks is shrunk by half where they reach this share of the usual amount of labels.
_DOUBT = 0.3


@dataclass(eq=False)
class Spreading:
    """Collects each source's word on some rows whose own labels are hidden, and how much evidence they have.

    :param values: by name, the labels first: a row per node and a column per output; zero where no label is visible.
    :param beliefs: the label where it is visible, else its prediction.
    :param share: of the nodes that were labelled at the fit.
    """

    visible: np.ndarray
    values: dict[str, np.ndarray]
    beliefs: np.ndarray
    share: float
    rows: np.ndarray
    sources: dict[Key, np.ndarray] = field(default_factory=dict)
    amounts: list[np.ndarray] = field(default_factory=list)

    def along(self, links: Links) -> "Spreading":
        block = np.column_stack([*self.values.values(), self.visible]).astype(np.float32, copy=False)
        for (name, way), relation in links.directions.items():
            sums, counts = relation.row_standardised @ block, links.counts[name, way]
            if links.timeline is None:
                self.sources[f"beliefs one hop away{way}", name] = (relation.row_standardised @ self.beliefs)[self.rows]
            else:
                # Or a trend that all share would pass for the neighbours' word.
                sums[:, :-1] = links.timeline.centred(sums[:, :-1], counts > 0)
            self._add(f"one hop away{way}", name, sums[self.rows], 1 / np.maximum(counts[self.rows], 1))
        if links.timeline is not None:
            means = links.graph @ block[:, : self.beliefs.shape[1]]
            levels = means - links.timeline.centred(means, np.ones(len(means), bool))
            self.sources[LEVEL] = levels[self.rows]
            return self
        for walked, matrix in links.walks.items():
            self._walk(walked, matrix, block)
            self._diffuse(walked, matrix)
        return self

    def _add(self, where: str, relation: str | None, sums: np.ndarray, doubt: np.ndarray | float) -> None:
        """The last column of the sums is the amount of labels that they are over."""
        # A shared entity's product is a difference, whose rounding can leave a trace where there is nothing.
        amount = np.where(sums[:, -1] > 1e-6, sums[:, -1], 0)
        means = sums[:, :-1] * ((amount > 0) / (amount + doubt)).astype(np.float32)[:, None]
        for name, part in zip(self.values, np.split(means, len(self.values), axis=1), strict=True):
            self.sources[f"{name} {where}", relation] = part
        self.amounts.append(amount)

    def _walk(self, relation: str | None, matrix: Weights, block: np.ndarray) -> None:
        """The ranges are sums over the same walks, with other discounts."""
        assert matrix.right is not None
        passing = replace(matrix, right=matrix.right * (1 - _ABSORBED * self.visible))
        step = matrix @ block
        self._add("two hops away", relation, (matrix @ step)[self.rows], _DOUBT**2 * self.share)
        totals = {reach: step.take(self.rows, axis=0) for reach in _RANGES}
        for hop in range(1, _HOPS):
            step = passing @ step
            here = step.take(self.rows, axis=0)
            for reach, discount in _RANGES.items():
                totals[reach] += np.float32(discount**hop) * here
        for reach, discount in _RANGES.items():
            usual = self.share / (1 - discount * (1 - _ABSORBED * self.share))
            self._add(reach, relation, totals[reach], _DOUBT * usual)

    def _diffuse(self, relation: str | None, matrix: Weights) -> None:
        step, further = matrix @ (matrix @ self.beliefs), np.zeros_like(self.beliefs[self.rows])
        self.sources["beliefs two hops away", relation] = step[self.rows]
        for _ in range(4):
            step = matrix @ step
            further += step[self.rows] / 4
        self.sources["beliefs far", relation] = further
