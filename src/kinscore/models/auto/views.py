"""The features as the blend sees them: a node's own, its neighbours', and smoothed. None reads a label."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.models.auto.links import Links
from kinscore.models.auto.matrices import Filter, Filtered, Table, Waves
from kinscore.models.auto.scaling import COMPONENTS, Scaling
from kinscore.models.learners import Rule

# The weights of a node's own features and of those one to four hops away, when they are smoothed.
_SMOOTHING = (0.15, 0.3, 0.25, 0.18, 0.12)

OWN_VIEWS = ("ridge on own features", "ridge on own features by rarity", "curve on own features")
OWN_TREES, NEIGHBOURS_TREES = "trees on own features", "trees on neighbours' features"
VIEWS = (*OWN_VIEWS, "ridge on smoothed features", "ridge on neighbours' features")


@dataclass(frozen=True, eq=False)
class Views:
    design: Design
    scaling: Scaling
    links: Links
    _margins: dict[Rule, np.ndarray] = field(default_factory=dict)

    @cached_property
    def designs(self) -> dict[str, Design]:
        """What each set of trees is fitted on."""
        return {OWN_TREES: self.design, NEIGHBOURS_TREES: Design(self._summary, csr_array((len(self.design), 0)))}

    def forget_matrices(self) -> None:
        """Free what only the first layer reads."""
        self._margins.clear()
        for name in "matrices", "_table":
            vars(self).pop(name, None)

    def margins(self, name: str, rule: Rule) -> np.ndarray:
        """Return what some trees say of every node, worked out once."""
        if rule not in self._margins:
            self._margins[rule] = rule.margins(self.designs[name])
        return self._margins[rule]

    @cached_property
    def _table(self) -> Table:
        return self.scaling.table(self.design)

    @cached_property
    def condensed(self) -> np.ndarray:
        """The dense columns, and the sparse ones themselves or, where they are many, their leading components."""
        table, summary = self._table, self.scaling.summary
        if summary is None or not self.design.sparse.shape[1]:
            return np.ascontiguousarray(table.dense[:, 1:])
        return np.hstack([table.dense[:, 1:], table.dot(summary[:, -COMPONENTS:])], dtype=np.float32)

    @property
    def smoothing(self) -> Filter:
        return Filter(self.links.graph, _SMOOTHING)

    @cached_property
    def _apart(self) -> list[Filter]:
        """A node itself, the mean over each kind of its neighbours, and the mean two hops away."""
        means = [Filter(each.row_standardised, (0, 1)) for each in self.links.directions.values()]
        return [Filter(self.links.graph, (1,)), *means, Filter(self.links.graph.relation.row_standardised, (0, 0, 1))]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The graph's shape around a node."""
        own = np.nan_to_num(self.links.sizes - self.scaling.usual_sizes).round(5).astype(np.float32)
        if self.links.timeline is None:
            own = np.column_stack([own, self.links.graph.relation.return_chances.astype(np.float32)])
        return np.hstack([apply(own) for apply in self._apart])

    @cached_property
    def _summary(self) -> np.ndarray:
        """A constant, then a few columns of features and the nodes' sizes at each range."""
        table, summary = self._table, self.scaling.summary
        own = np.ascontiguousarray(table.dense[:, 1:]) if summary is None else table.dot(summary)
        width, ranges, mean = own.shape[1], len(self._apart) + 1, own
        columns = np.ones((len(own), 1 + ranges * width + self.sizes.shape[1]), np.float32)
        for at in range(ranges if own.size else 0):
            # The last range is a hop beyond the one before it.
            mean = self._apart[at](own) if at < ranges - 1 else self.links.graph.relation.row_standardised @ mean
            columns[:, 1 + at * width : 1 + (at + 1) * width] = mean
        columns[:, -self.sizes.shape[1] :] = self.sizes
        return columns

    def shown_to_trees(self, rows: np.ndarray, outputs: int) -> np.ndarray:
        """Trees that several classes share can make nothing of a feature, whose meaning differs by class."""
        return self._summary[rows, 1:] if outputs == 1 else self.sizes[rows]

    @cached_property
    def matrices(self) -> dict[str, Table | Filtered | Waves]:
        """What each ridge regression is fitted on."""
        table, smoothing, (own, rare, curve, smoothed, apart) = self._table, self.smoothing, VIEWS
        found: dict[str, Table | Filtered | Waves] = {own: table} if table.width > 1 else {}
        if self.scaling.bags is not None:
            found = {own: self.scaling.table(self.design, by_rarity=False), rare: table}
        if self.scaling.waves is not None:
            found[curve] = Waves(table, self.scaling.waves)
        if self.scaling.summary is not None:
            return found | {smoothed: Filtered(table, [smoothing]), apart: Filtered(table, self._apart)}
        return found | ({smoothed: Table(smoothing(table.dense))} if found else {}) | {apart: Table(self._summary)}
