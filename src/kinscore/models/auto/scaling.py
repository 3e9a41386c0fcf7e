"""What the blend learns of the features and the graph before it reads a label."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from kinscore.data.design import Design
from kinscore.data.encoding import REACH, Encoding
from kinscore.linalg.product import compact
from kinscore.models.auto.links import Links
from kinscore.models.auto.matrices import Table
from kinscore.seeds import generator
from kinscore.stored import stored

# A design with more columns is wide: it is not copied for each view, and trees see a summary of it.
_NARROW = 48
COMPONENTS = 16
# With few labels a smooth curve beats trees. It is a Gaussian kernel, by random waves.
_WAVES, _LABELS_FOR_WAVES = 192, 3000


@stored("scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """:param usual_sizes: the means of ``Links.sizes``.
    :param bounds: on each dense column, as one wild value would spread to its neighbours. A constant column's is zero.
    :param waves: maps the dense columns and their constant to the phases of the waves.
    :param scales: of a wide design's dense columns, so that a whole vector counts as much as a number.
    :param bags: numbers each sparse column of a vector or a set by its feature, and the others −1.
    :param rarity: the weight of each sparse column, after which each bag's rows get unit length.
    :param summary: maps a wide design to a few columns: its numbers, and the leading components of the rest.
    """

    usual_sizes: np.ndarray
    bounds: np.ndarray
    waves: np.ndarray | None = None
    scales: np.ndarray | None = None
    bags: np.ndarray | None = None
    rarity: np.ndarray | None = None
    summary: np.ndarray | None = None

    @classmethod
    def fit(cls, encoding: Encoding, design: Design, links: Links, rows: np.ndarray, seed: int) -> "Scaling":
        is_known, fitted = ~np.isnan(links.sizes), design.dense[rows]
        usual_sizes = np.sum(links.sizes, axis=0, where=is_known, dtype=float) / np.maximum(is_known.sum(axis=0), 1)
        scaling = cls(usual_sizes, np.append(1, REACH * np.ptp(fitted[:, 1:], axis=0)))
        if 1 < (width := design.dense.shape[1]) <= _NARROW and len(rows) <= _LABELS_FOR_WAVES:
            random = generator(seed, "waves")
            waves = random.standard_normal((width, _WAVES)) * np.geomspace(0.4, 2.5, _WAVES) / np.sqrt(width - 1)
            waves[0] = random.uniform(0, 2 * np.pi, _WAVES)
            scaling = replace(scaling, waves=waves.astype(np.float32))
        return scaling if design.width <= _NARROW else scaling._widened(encoding, design, seed)

    def _widened(self, encoding: Encoding, design: Design, seed: int) -> "Scaling":
        lengths, bags = [1], []
        for at, feature in enumerate(encoding.features):
            if feature.is_sparse:
                bags += [-1 if feature.kind == "category" else at] * len(feature.centre)
            else:
                lengths += [len(feature.centre)] * len(feature.centre)
        scaling = replace(self, scales=1 / np.sqrt(lengths))
        if max(bags, default=-1) >= 0:
            used = np.bincount(design.sparse.indices, minlength=design.sparse.shape[1])
            padded = np.pad(bags, (0, len(used) - len(bags)), constant_values=-1)
            scaling = replace(scaling, bags=padded, rarity=np.log((1 + len(design)) / (1 + used)) + 1)
        kept = np.flatnonzero(np.equal(lengths, 1) | (len(lengths) <= _NARROW))[:_NARROW]
        return replace(scaling, summary=_summary(scaling.table(design), kept, seed))

    def table(self, design: Design, by_rarity: bool = True) -> Table:
        dense = np.clip(design.dense, -self.bounds, self.bounds, out=np.empty(design.dense.shape, np.float32))
        if self.scales is None:
            return Table(
                np.hstack([dense, design.sparse.astype(np.float32).toarray()]) if design.sparse.shape[1] else dense
            )
        dense *= self.scales
        return Table(dense, compact(self._by_rarity(design.sparse) if by_rarity else design.sparse.copy()))

    def _by_rarity(self, sparse: csr_array) -> csr_array:
        if self.bags is None or self.rarity is None:
            return sparse.copy()
        sparse, bags = sparse.copy(), self.bags[sparse.indices]
        rows = np.repeat(np.arange(sparse.shape[0]), np.diff(sparse.indptr))
        for bag in np.unique(self.bags[self.bags >= 0]):
            its = bags == bag
            values = sparse.data[its] * self.rarity[sparse.indices[its]]
            sparse.data[its] = values / np.maximum(np.sqrt(np.bincount(rows[its], values**2))[rows[its]], 1e-300)
        return sparse


def _summary(table: Table, kept: np.ndarray, seed: int) -> np.ndarray:
    """Subspace iteration on the columns that are not kept whole. The first that is kept is the constant."""
    basis = generator(seed, "components").standard_normal((table.width, COMPONENTS + 8)).astype(np.float32)
    for _ in range(4):
        basis[kept] = 0
        scores = table.dot(np.linalg.qr(basis)[0])
        basis = table.transposed_dot(scores - scores.mean(axis=0))
    basis[kept] = 0
    components = np.linalg.svd(basis, full_matrices=False)[0][:, :COMPONENTS]
    return np.hstack([np.arange(table.width)[:, None] == kept[1:], components], dtype=np.float32)
