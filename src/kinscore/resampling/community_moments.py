"""The moments of values on some nodes of a graph with communities, for data and for simulated processes alike."""

import numpy as np
from scipy.sparse import csc_array

from kinscore.caching import cached_property
from kinscore.graph import Relation, Weights
from kinscore.graph.relation import positions
from kinscore.linalg.blocks import column_dots
from kinscore.linalg.product import empty_block
from kinscore.linalg.series import resolvents
from kinscore.resampling.crossing import RHOS, Moments, Process
from kinscore.resampling.miniature import miniature
from kinscore.seeds import generator

_TOLERANCE = 0.05
# A miniature has at least this many nodes, nodes with values, and effective communities.
_MINIATURE = (125_000, 3000, 100)
# On a smaller graph, cutting out the surroundings of a few nodes saves less than it costs.
_LARGE = 200_000


class Partition:
    """An undirected graph and its nodes' communities."""

    def __init__(self, graph: Relation, communities: np.ndarray, seed: int) -> None:
        self.graph, self.communities, self._seed = graph, communities, seed
        self.crossing = Weights(graph.across(communities), graph.inverse_degrees, None)
        self._miniatures: dict[int, tuple[np.ndarray, Partition]] = {}

    def miniature(self, every: int) -> tuple[np.ndarray, "Partition"]:
        """Return the nodes of one community in ``every``, and their partition."""
        if every not in self._miniatures:
            nodes, graph = miniature(self.graph.structure()[0], self.communities, every)
            self._miniatures[every] = nodes, Partition(graph, self.communities[nodes], self._seed)
        return self._miniatures[every]

    @cached_property
    def references(self) -> list[np.ndarray]:
        """(I − ρW)⁻¹ε for each of ``RHOS``, from the same ε. A large graph needs few draws."""
        draws = 4 * int(np.clip(150_000 // self.graph.size, 1, 32))
        noise = generator(self._seed, "community reference").standard_normal((self.graph.size, draws), np.float32)
        return resolvents(self.graph.row_standardised, list(RHOS), noise, _TOLERANCE)


class Observed:
    """The nodes that have values. ``members`` adds them up by community, and ``shares`` is a column."""

    def __init__(self, partition: Partition, nodes: np.ndarray) -> None:
        self._partition, self._nodes = partition, nodes
        groups = np.unique(partition.communities[nodes], return_inverse=True)[1]
        self.members, self.shares = sums_by(groups), np.bincount(groups)[:, None] / len(groups)

    @cached_property
    def simulated(self) -> "Observed":
        """What processes are simulated on: these nodes or, where they are plenty, those of a miniature.

        Signatures and factors are ratios, which the number of communities does not change.
        """
        partition = self._partition
        plenty = partition.graph.size, len(self._nodes), 1 / np.sum(self.shares**2)
        every = int(np.min(np.divide(plenty, _MINIATURE)))
        # A shared entity has no ends to join.
        if every < 2 or partition.graph.structure()[1].shape[1]:
            return self
        kept, smaller = partition.miniature(every)
        nodes = positions(kept, partition.graph.size)[self._nodes]
        # Where few communities have values, those that are kept may have too few.
        return Observed(smaller, nodes[nodes >= 0]) if np.mean(nodes >= 0) > 0.5 / every else self

    @cached_property
    def _surroundings(self) -> tuple[Weights, Weights, np.ndarray]:
        """W and its crossing links, and the nodes' places in them. No moment reaches past their neighbours."""
        graph, crossing, nodes = self._partition.graph, self._partition.crossing, self._nodes
        if graph.size > _LARGE and len(nodes) < graph.size / 10:
            is_own = positions(nodes, graph.size) >= 0
            near = np.flatnonzero(is_own | (graph.count_neighbours(is_own) > 0))
            if len(near) < graph.size / 2:
                parts = (
                    Weights(each.take(near), graph.inverse_degrees[near], None) for each in (graph, crossing.relation)
                )
                return next(parts), next(parts), near.searchsorted(nodes)
        return graph.row_standardised, crossing, nodes

    def moments(self, values: np.ndarray) -> Moments:
        """Of each centred column."""
        weights, across, places = self._surroundings
        block = _block(weights.relation.size, places, values)
        between = (1 / (1 - self.shares[:, 0])) @ (self.members @ values) ** 2
        lagged = across @ block
        crossing = column_dots(block, lagged) + self._centring * between
        weights.product(block, out=lagged)
        square, near = column_dots(block, block), column_dots(block, lagged)
        far = column_dots(lagged, weights.product(lagged, out=block))
        return Moments(square, near, far, crossing, between)

    @cached_property
    def families(self) -> list[Process]:
        """The autoregressions, and their products.

        The variance of Σ a_i u_i with u = Gε is ‖Gᵀa‖². A plain sum has a = 1, and a product has its other factor.
        """
        references = self._partition.references
        draws = references[0].shape[1]
        factors = int(np.clip(draws // 8, 1, 15))
        loadings = np.ones((len(self._nodes), len(RHOS), 1 + factors), np.float32)
        moments, squares = [], []
        for at, reference in enumerate(references):
            field = _centred(reference.take(self._nodes, axis=0))
            moments.append(self.moments(np.hstack([field, _centred(field * np.roll(field, 1, axis=1))])))
            loadings[:, at, 1:] = field[:, :factors]
            others = np.mean(field[:, factors:] ** 2, axis=1, dtype=float)
            squares.append([moments[-1].square[:draws].mean(), np.mean(others @ field[:, :factors] ** 2)])
        block, weights = self._block(loadings.reshape(len(loadings), -1)), self._partition.graph.row_standardised
        del loadings
        reach = resolvents(weights.transposed, [RHOS.repeat(1 + factors)], block, _TOLERANCE)[0]
        true = column_dots(reach, reach).reshape(len(RHOS), -1)
        true = np.column_stack([true[:, 0], true[:, 1:].mean(axis=1)]) / np.maximum(squares, 1e-300)
        halves = np.split(np.stack(moments, axis=1), 2, axis=2)
        return [Process.simulated(Moments(*each), own) for each, own in zip(halves, true.T, strict=True)]

    @cached_property
    def pairs(self) -> Process | None:
        """ε_i Σ_j J_ij ε_j among the nodes. Each pair is in it twice, so its sum has twice the variance of noise."""
        noise = self._partition.references[0].take(self._nodes, axis=0)
        votes = (self._partition.graph.normalised @ self._block(noise)).take(self._nodes, axis=0)
        if not votes.any():
            return None
        return Process.simulated(Moments(*np.array(self.moments(_centred(noise * votes)))[:, None]), np.full(1, 2.0))

    @cached_property
    def _centring(self) -> float:
        """Centring takes this share of the communities' variance from the covariance on the crossing links."""
        _, across, places = self._surroundings
        marks = _block(across.relation.size, places, np.ones((1, 1)))
        return column_dots(marks, across @ marks)[0] / len(places) ** 2

    def _block(self, values: np.ndarray) -> np.ndarray:
        return _block(self._partition.graph.size, self._nodes, values)


def _block(size: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    block = empty_block(size, values.shape[1])
    block[:] = 0
    block[rows] = values
    return block


def sums_by(groups: np.ndarray) -> csc_array:
    """The matrix that adds up the rows of each group."""
    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=float).astype(values.dtype)
