"""The features as the blend sees them: a node's own, its neighbours', and smoothed. None reads a label."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kinscore.data.design import Design
from kinscore.linalg.product import compact
from kinscore.models.auto.links import Links
from kinscore.models.auto.matrices import Filter, Filtered, Table, Waves
from kinscore.models.learners import Rule
from kinscore.seeds import generator
from kinscore.stored import stored

# A design with more columns is wide: it is not copied for each view, and trees see a summary of it.
NARROW = 48
_COMPONENTS = 16
# The weights of a node's own features and of those one to four hops away, when they are smoothed.
_SMOOTHING = (0.15, 0.3, 0.25, 0.18, 0.12)
# With few labels a smooth curve beats trees. It is a Gaussian kernel, by random waves.
_WAVES, _LABELS_FOR_WAVES = 192, 3000

OWN_VIEWS = ("ridge on own features", "curve on own features")
OWN_TREES, NEIGHBOURS_TREES = "trees on own features", "trees on neighbours' features"
VIEWS = (*OWN_VIEWS, "ridge on smoothed features", "ridge on neighbours' features")


@stored("scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """:param usual_sizes: the means of ``Links.sizes``.
    :param waves: maps the dense columns and their constant to the phases of the waves.
    :param rarity: the weight of each sparse column in a wide design, after which its rows get unit length.
    :param summary: maps a wide design to a few columns: its first dense ones, and its leading components.
    """

    usual_sizes: np.ndarray
    waves: np.ndarray | None = None
    rarity: np.ndarray | None = None
    summary: np.ndarray | None = None

    @classmethod
    def fit(cls, design: Design, links: Links, labels: int, seed: int) -> "Scaling":
        is_known = ~np.isnan(links.sizes)
        scaling = cls(np.sum(links.sizes, axis=0, where=is_known, dtype=float) / np.maximum(is_known.sum(axis=0), 1))
        if 1 < (width := design.dense.shape[1]) <= NARROW and labels <= _LABELS_FOR_WAVES:
            random = generator(seed, "waves")
            waves = random.standard_normal((width, _WAVES)) * np.geomspace(0.4, 2.5, _WAVES) / np.sqrt(width - 1)
            waves[0] = random.uniform(0, 2 * np.pi, _WAVES)
            scaling = replace(scaling, waves=waves.astype(np.float32))
        if design.width <= NARROW:
            return scaling
        used = np.bincount(design.sparse.indices, minlength=design.sparse.shape[1])
        scaling = replace(scaling, rarity=np.log((1 + len(design)) / (1 + used)) + 1)
        table = scaling.table(design)
        kept = design.dense.shape[1] - 1 if design.dense.shape[1] <= NARROW else 0
        basis = generator(seed, "components").standard_normal((table.width, _COMPONENTS + 8)).astype(np.float32)
        for _ in range(4):
            basis[: kept + 1] = 0
            scores = table.dot(np.linalg.qr(basis)[0])
            basis = table.transposed_dot(scores - scores.mean(axis=0))
        basis[: kept + 1] = 0
        components = np.linalg.svd(basis, full_matrices=False)[0][:, :_COMPONENTS]
        return replace(scaling, summary=np.hstack([np.eye(table.width, kept, -1), components]).astype(np.float32))

    def table(self, design: Design) -> Table:
        if self.rarity is None:
            dense = np.hstack([design.dense, design.sparse.toarray()], dtype=np.float32)
            return Table(dense)
        dense = design.dense.astype(np.float32)
        dense[:, 1:] /= np.sqrt(max(1, dense.shape[1] - 1))
        sparse = design.sparse.multiply(self.rarity).tocsr()
        lengths = np.sqrt(sparse.multiply(sparse).sum(axis=1))
        return Table(dense, compact(sparse.multiply(1 / np.maximum(lengths, 1e-30)[:, None])))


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

    def margins(self, name: str, rule: Rule) -> np.ndarray:
        """Return what some trees say of every node, worked out once."""
        if rule not in self._margins:
            self._margins[rule] = rule.margins(self.designs[name]).astype(np.float32)
        return self._margins[rule]

    @cached_property
    def _table(self) -> Table:
        return self.scaling.table(self.design)

    @cached_property
    def _apart(self) -> list[Filter]:
        """A node itself, the mean over each kind of its neighbours, and the mean two hops away."""
        means = [Filter(each.row_standardised, (0, 1)) for each in self.links.directions.values()]
        return [Filter(self.links.graph, (1,)), *means, Filter(self.links.graph.relation.row_standardised, (0, 0, 1))]

    @cached_property
    def _sizes(self) -> np.ndarray:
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
        filters = [*self._apart, Filter(self.links.graph.relation.row_standardised, (0, 0, 0, 1))] if own.size else []
        return np.hstack([table.dense[:, :1], *(apply(own) for apply in filters), self._sizes])

    def shown_to_trees(self, rows: np.ndarray, outputs: int) -> np.ndarray:
        """Trees that several classes share can make nothing of a feature, whose meaning differs by class."""
        return self._summary[rows, 1:] if outputs == 1 else self._sizes[rows]

    @cached_property
    def matrices(self) -> dict[str, Table | Filtered | Waves]:
        """What each ridge regression is fitted on."""
        table, smoothing, (own, curve, smoothed, apart) = self._table, Filter(self.links.graph, _SMOOTHING), VIEWS
        found: dict[str, Table | Filtered | Waves] = {own: table} if table.width > 1 else {}
        if self.scaling.waves is not None:
            found[curve] = Waves(table, self.scaling.waves)
        if self.scaling.summary is not None:
            return found | {smoothed: Filtered(table, [smoothing]), apart: Filtered(table, self._apart)}
        return found | ({smoothed: Table(smoothing(table.dense))} if found else {}) | {apart: Table(self._summary)}
