"""The clustering tree's options, and its fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.data.encoding import MAX_LEVELS
from kinscore.models.contract import Model
from kinscore.models.trees.clustering.growth import Growth
from kinscore.models.trees.clustering.links import Links
from kinscore.models.trees.clustering.orders import Orders
from kinscore.models.trees.clustering.responses import Responses
from kinscore.models.trees.columns import columns_of, read_columns
from kinscore.models.trees.tree import FittedTree, Tree
from kinscore.stored import stored

# Each category of a list is held as a dense column, so with many rows only the commonest are: about this many cells.
_LIST_CELLS, _LEAST_LISTED = 5_000_000, 50


@dataclass(frozen=True)
class ClusteringTree(Model):
    """Links decide where it splits. Its predictions read a row's own features alone.

    :param alpha: the weight of variance reduction; the rest goes to autocorrelation.
    :param significance: of the F-test, shared among the columns (Bonferroni). 1 turns it off.
    :param min_leaf: in rows; by default half the square root of their number.
    """

    alpha: float = 0.5
    measure: str = "moran"
    significance: float = 0.05
    min_leaf: int | None = None
    depth: int = 30
    tries: ClassVar[Mapping[str, tuple[Any, ...]]] = {"alpha": (1.0, 0.75, 0.5)}

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedClusteringTree":
        data = data.observed
        responses, features = Responses.of(data), data.features.columns
        of_list = min(max(_LIST_CELLS // len(responses.rows), _LEAST_LISTED), MAX_LEVELS)
        columns = columns_of(features, responses.rows, of_list)
        growth = Growth(
            responses,
            columns,
            Orders(columns, read_columns(columns, features, responses.rows)),
            self._links(data, responses.rows) if final or self.alpha < 1 else None,
            self.alpha,
            self.measure,
            self.significance / max(len(columns), 1) if self.significance < 1 else 1,
            self.min_leaf or max(2, round(np.sqrt(len(responses.rows)) / 2)),
            self.depth,
        )
        return FittedClusteringTree(growth.tree(np.asarray(data.constant)))

    def _links(self, data: Dataset, rows: np.ndarray) -> Links:
        """Standardise once, among all the training rows. Randić's index divides a link by √(D_i D_j)."""
        graph = data.graph if len(rows) == len(data) else data.graph.take(rows)
        return Links.of(graph.symmetrised.normalised if self.measure == "connectivity" else graph.row_standardised)


@stored("clustering_tree")
@dataclass(frozen=True, eq=False)
class FittedClusteringTree(FittedTree):
    tree: Tree

    def inputs(self, data: Dataset) -> Mapping[str, pa.Array]:
        return data.features.columns

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.predict(data, rows)
