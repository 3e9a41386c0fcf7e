"""A relation between the nodes that have something in common, held as memberships and never as pairs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from kinscore.caching import cached_property
from kinscore.errors import DataError
from kinscore.graph.overlaps import count_distinct, pair_products
from kinscore.graph.relation import Relation
from kinscore.graph.strongest import ranked, strongest
from kinscore.graph.weighted_sum import WeightedSum
from kinscore.linalg.product import compact, sparse_product
from kinscore.stored import stored

MAX_LISTED_PAIRS = 200_000_000
_SPARE_CANDIDATES = 16
# Rows whose candidates are held at a time.
_STRIP = 20_000


@stored("shared_entities")
@dataclass(frozen=True, eq=False)
class SharedEntities(Relation):
    """A = LRᵀ − S: a pair's weight is the number of entities that it shares.

    :param dependants: L, which marks with a 1 the entities that each node looks to.
    :param members: R, which marks the entities in which each node is seen. It is L, except in a panel.
    :param overlap: S, the entries of LRᵀ that join a node to itself, to a copy of itself or to its own past in a panel.
    """

    dependants: csr_array
    members: csr_array
    overlap: csr_array
    directed: bool

    @classmethod
    def of(cls, size: int, nodes: np.ndarray, entities: np.ndarray) -> "SharedEntities":
        """Link the nodes that share an entity. Both are given by number, and a repeated membership counts once."""
        members = _marks(nodes, entities, size, int(entities.max(initial=-1)) + 1)
        members = compact(members[:, members.sum(axis=0) > 1])
        return cls(members, members, _overlap(members, members, np.arange(size)), False)

    @classmethod
    def between(
        cls, dependants: tuple[np.ndarray, np.ndarray], members: tuple[np.ndarray, np.ndarray], own: np.ndarray
    ) -> "SharedEntities":
        """Make each dependant depend on the members of its entities. Both are (nodes, entities), by number.

        :param own: for each node, the one member that it must not depend on, or −1.
        """
        width = int(max(dependants[1].max(initial=-1), members[1].max(initial=-1))) + 1
        left, right = (_marks(*pairs, len(own), width) for pairs in (dependants, members))
        return cls(left, right, _overlap(left, right, own), True)._with_entities(
            left.sum(axis=0) * right.sum(axis=0) > 0
        )

    @property
    def size(self) -> int:
        return int(self.members.shape[0])

    @property
    def links(self) -> int:
        return int(self.degrees.sum()) // (1 if self.directed else 2)

    @property
    def transposed(self) -> "SharedEntities":
        return self._reversed if self.directed else self

    @cached_property
    def _reversed(self) -> "SharedEntities":
        return SharedEntities(self.members, self.dependants, compact(self.overlap.T), True)

    @cached_property
    def _by_entity(self) -> csr_array:
        return compact(self.members.T)

    def product(
        self,
        block: np.ndarray,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        *,
        scale: float = 1.0,
        add: np.ndarray | None = None,
        add_scale: float = 1.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        totals = sparse_product(self._by_entity, block, None, right)
        out = sparse_product(self.overlap, block, left, right, -scale, add, add_scale, out)
        return sparse_product(self.dependants, totals, left, None, scale, out, 1.0, out)

    def column_squares(self, left: np.ndarray) -> np.ndarray:
        pairs = pair_products(self._dependants_by_entity, self._by_entity, self.dependants, self.members, left)
        return np.maximum(pairs - left @ self.overlap.power(2), 0)

    def mutual_sum(self, scale: np.ndarray) -> float:
        pairs = pair_products(self._dependants_by_entity, self._by_entity, self.members, self.dependants, scale)
        return float(scale @ (pairs - self.overlap.multiply(self.overlap.T) @ scale))

    @cached_property
    def _dependants_by_entity(self) -> csr_array:
        return self._by_entity if self.dependants is self.members else compact(self.dependants.T)

    def count_neighbours(self, among: np.ndarray) -> np.ndarray:
        seen = compact(self.members.multiply(among[:, None]))
        return count_distinct(self.dependants, seen) - (self.overlap > 0) @ among.astype(np.int64)

    def shortlist(self, rows: np.ndarray, values: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
        """Each entity puts up its leading members, so one that leads in none is missed however many it shares."""
        dependants = self.dependants[rows]
        touched = np.unique(dependants.indices)
        dependants, members = dependants[:, touched], csr_array(self._by_entity[touched].multiply(values))
        leaders, found = strongest(members, count + _SPARE_CANDIDATES), []
        for start in range(0, max(len(rows), 1), _STRIP):
            strip = slice(start, start + _STRIP)
            at, others, _ = ranked(dependants[strip] @ leaders, count + _SPARE_CANDIDATES)
            shared = self.dependants[rows[strip][at]].multiply(self.members[others]).sum(axis=1)
            entries = csr_array((shared, (at, others)), shape=(len(rows[strip]), self.size)) - self.overlap[rows[strip]]
            found.append(strongest(csr_array(entries.multiply(values)), count))
        return vstack(found, format="csr"), dependants @ members.sum(axis=1) - self.overlap[rows] @ values

    def take(self, rows: np.ndarray) -> "SharedEntities":
        dependants = compact(self.dependants[rows])
        members = dependants if self.dependants is self.members else compact(self.members[rows])
        return SharedEntities(dependants, members, compact(self.overlap[rows][:, rows]), self.directed)

    def regroup(self, sources: np.ndarray, targets: np.ndarray, size: int) -> "SharedEntities":
        left, right = (_marks(new[new >= 0], np.flatnonzero(new >= 0), size, self.size) for new in (sources, targets))
        dependants = compact(left @ self.dependants)
        members = (
            dependants if self.dependants is self.members and sources is targets else compact(right @ self.members)
        )
        return SharedEntities(dependants, members, compact(left @ self.overlap @ right.T), self.directed)

    def undirected(self) -> Relation:
        if not self.directed:
            return self
        left, right = compact(hstack([self.dependants, self.members])), compact(hstack([self.members, self.dependants]))
        return SharedEntities(left, right, compact(self.overlap + self.overlap.T), False)

    def across(self, groups: np.ndarray) -> Relation:
        """All links less those within a group, which are those of each entity split by group."""
        sides = [side.tocoo().coords for side in (self.dependants, self.members)]
        keys = np.concatenate(
            [entities.astype(np.int64) * (groups.max() + 1) + groups[nodes] for nodes, entities in sides]
        )
        distinct, split = np.unique(keys, return_inverse=True)
        left, right = (
            _marks(nodes, entities, self.size, len(distinct))
            for (nodes, _), entities in zip(sides, np.split(split, [len(sides[0][0])]), strict=True)
        )
        overlap = self.overlap.tocoo(copy=True)
        overlap.data *= groups[overlap.row] == groups[overlap.col]
        return WeightedSum((self, SharedEntities(left, right, compact(overlap), self.directed)), (1.0, -1.0))

    def structure(self) -> tuple[csr_array, csr_array]:
        either = self.members if self.dependants is self.members else compact(self.dependants.maximum(self.members))
        return csr_array((self.size, self.size), dtype=np.float32), either

    def factors(self) -> tuple[csr_array, csr_array, csr_array]:
        return -self.overlap, self.dependants, self.members

    def without_giants(self, limit: float) -> tuple[Relation, csr_array]:
        memberships = self.structure()[1]
        is_giant = memberships.sum(axis=0) > limit
        return self._with_entities(~is_giant) if is_giant.any() else self, memberships[:, is_giant]

    def _with_entities(self, keep: np.ndarray) -> "SharedEntities":
        left = compact(self.dependants[:, keep])
        right = left if self.dependants is self.members else compact(self.members[:, keep])
        rows, own = self.overlap.tocoo().coords
        shared = left[rows].multiply(right[own]).sum(axis=1)
        return replace(
            self, dependants=left, members=right, overlap=compact(csr_array((shared, (rows, own)), self.overlap.shape))
        )

    def to_scipy(self) -> csr_array:
        if self.degrees.sum() > MAX_LISTED_PAIRS:
            raise DataError(
                f"This relation has {self.degrees.sum():,.0f} pairs, and at most {MAX_LISTED_PAIRS:,} can be listed. "
                "Take its memberships, from structure(), instead."
            )
        return compact(self.dependants @ self._by_entity - self.overlap)


def _marks(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> csr_array:
    return compact(csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(height, width)))


def _overlap(left: csr_array, right: csr_array, own: np.ndarray) -> csr_array:
    rows = np.flatnonzero(own >= 0)
    shared = left[rows].multiply(right[own[rows]]).sum(axis=1)
    return compact(csr_array((shared, (rows, own[rows])), shape=(len(own), len(own))))
