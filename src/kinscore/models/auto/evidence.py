"""Gather every source of evidence about some rows, from the first layer and from the labels that are known."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.models.auto.coding import Coding
from kinscore.models.auto.first_layer import Predicted
from kinscore.models.auto.links import Links
from kinscore.models.auto.spreading import LABELS, Key, Spreading
from kinscore.stored import stored

# The residuals' size at the fit counts as much as this many labels of a later graph.
_PRIOR_LABELS = 10


@dataclass(frozen=True, eq=False)
class Evidence:
    """:param sources: rows × outputs × keys, on the scale of margins.
    :param amounts: how many labels each row has within each range.
    :param others: the job's other targets at each row and around it, if it has any.
    """

    keys: tuple[Key, ...]
    sources: np.ndarray
    amounts: np.ndarray
    others: np.ndarray | None = None

    @classmethod
    def join(cls, parts: list["Evidence"]) -> "Evidence":
        sources, amounts = np.vstack([each.sources for each in parts]), np.vstack([each.amounts for each in parts])
        others = [each.others for each in parts if each.others is not None]
        return cls(parts[0].keys, sources, amounts, np.vstack(others) if others else None)


@stored("gathering")
@dataclass(frozen=True, eq=False)
class Gathering:
    """:param share: of the nodes that were labelled at the fit.
    :param variances: of each kind of residual at the fit. The first layer had seen those labels, so a later graph's
        residuals are larger, and are scaled to match.
    """

    coding: Coding
    share: float
    variances: dict[str, float]

    @classmethod
    def fit(cls, coding: Coding, data: Dataset, predicted: Predicted) -> "Gathering":
        residuals = _residuals(coding.values(data), data.labelled, predicted)
        variances = {
            name: float(each[data.labelled].var(axis=0, dtype=float).sum()) for name, each in residuals.items()
        }
        return cls(coding, float(data.labelled.mean()), variances)

    def gather(self, data: Dataset, links: Links, predicted: Predicted, rows: np.ndarray) -> Evidence:
        return self.evidence(self.spread(data, links, predicted, rows), predicted, slice(None))

    def spread(self, data: Dataset, links: Links, predicted: Predicted, rows: np.ndarray) -> Spreading:
        """This walks the whole graph, however few the rows are."""
        visible, labels = data.labelled, self.coding.values(data)
        values = {LABELS: labels}
        for name, residuals in _residuals(labels, visible, predicted).items():
            values[name] = residuals * np.float32(1 if links.timeline else self._shrinkage(name, residuals[visible]))
        beliefs = np.where(visible[:, None], labels, predicted.best)
        return Spreading(visible, values, beliefs, self.share, rows).along(links)

    def evidence(self, spread: Spreading, predicted: Predicted, part: slice) -> Evidence:
        """Of a part of the rows that the labels were spread to."""
        coding, rows = self.coding, spread.rows[part]
        carried = {key: each[part] for key, each in spread.sources.items()}
        plain: dict[Key, np.ndarray] = {(name, None): each[rows] for name, each in predicted.values.items()}
        sources = {key: coding.linear(each) for key, each in (plain | carried).items()}
        if coding.has_classes:
            for (name, relation), votes in carried.items():
                if name.startswith((f"{LABELS} one hop", f"{LABELS} in the middle")):
                    sources[f"log of {name}", relation] = coding.logarithmic(votes)
            for name, margins in predicted.margins.items():
                sources[name, None] = coding.change(margins[rows])
        stacked = np.stack(list(sources.values()), axis=-1, dtype=np.float32)
        return Evidence(tuple(sources), stacked, np.column_stack([each[part] for each in spread.amounts]))

    def _shrinkage(self, name: str, residuals: np.ndarray) -> float:
        """Neither a shift of all the labels nor a few wild ones may move it."""
        if not (usual := self.variances[name]) or not len(residuals):
            return 1.0
        squares = np.sum((residuals - np.median(residuals, axis=0)) ** 2, axis=1, dtype=float)
        found = (np.minimum(squares, 25 * usual).sum() + _PRIOR_LABELS * usual) / (len(squares) + _PRIOR_LABELS)
        return min(1.0, float(np.sqrt(usual / found)))


def _residuals(labels: np.ndarray, visible: np.ndarray, predicted: Predicted) -> dict[str, np.ndarray]:
    fits = {"residuals of own features": predicted.own, "residuals": predicted.best}
    return {name: (labels - fit) * visible[:, None] for name, fit in fits.items() if fit is not None}
