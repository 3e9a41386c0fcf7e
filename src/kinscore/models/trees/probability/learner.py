"""The probability tree as a conditional model, on a design whose last dense columns come from other labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.design import Design
from kinscore.models.learners import Examples, Learner, Rule
from kinscore.models.trees.columns import Column
from kinscore.models.trees.probability.bins import Family, bin_columns, in_strips
from kinscore.models.trees.probability.growth import Correction, Growth
from kinscore.models.trees.probability.null import Smoothing
from kinscore.models.trees.tree import Tree
from kinscore.stored import stored


@stored("tree_rule")
@dataclass(frozen=True, eq=False)
class TreeRule(Rule):
    """Its columns are named by their places in the design."""

    tree: Tree

    def margins(self, design: Design) -> np.ndarray:
        columns = self.tree.columns
        inputs = {each.feature: pa.array(own) for each, own in zip(columns, _read(design, columns), strict=True)}
        predictions = self.tree.predictions[self.tree.leaves(inputs, np.arange(len(design)))]
        return predictions[:, None] if predictions.ndim == 1 else np.log(predictions)


@dataclass(frozen=True, eq=False)
class TreeLearner(Learner):
    """:param data: holds the links among the examples, which its tests allow for."""

    data: Dataset

    def fit(self, examples: Examples, seed: int) -> TreeRule:
        examples = examples.take(np.argsort(examples.origin, kind="stable"))
        design, own = examples.design, self.data.features.encoded[1].dense.shape[1]
        columns, dense = [Column(str(at), "number") for at in range(design.width)], design.dense.shape[1]

        def parts() -> Iterator[tuple[Family, Sequence[Column], np.ndarray]]:
            for of_labels, some in ((False, columns[:own] + columns[dense:]), (True, columns[own:dense])):
                for strip in in_strips(some, len(design)):
                    yield Family(of_labels=of_labels), strip, _read(design, strip)

        labels = np.eye(examples.classes)[examples.codes] if examples.classes else examples.target[:, None]
        links = Correction(Smoothing(self.data, self._rows(examples.origin), seed), {})
        return TreeRule(Growth().grow(bin_columns(parts()), labels, examples.weight, links, seed))

    def _rows(self, origins: np.ndarray) -> np.ndarray:
        """Return a row for each of some sorted origins. Copies take the rows that share theirs, in turn."""
        order, turn = np.argsort(self.data.origin, kind="stable"), np.arange(len(origins))
        return order[np.searchsorted(self.data.origin[order], origins) + turn - np.searchsorted(origins, origins)]


def _read(design: Design, columns: Sequence[Column]) -> np.ndarray:
    places, dense = np.array([int(each.feature) for each in columns], int), design.dense.shape[1]
    values = np.empty((len(places), len(design)))
    values[places < dense] = design.dense[:, places[places < dense]].T
    if (places >= dense).any():
        values[places >= dense] = design.sparse[:, places[places >= dense] - dense].toarray().T
    return values
