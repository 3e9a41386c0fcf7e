"""Rebuild one relation among the copies: a list of links, or shared entities."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from kinscore.graph import EdgeList, Relation, SharedEntities
from kinscore.linalg.product import compact
from kinscore.resampling.relinking.attributes import Attributes
from kinscore.resampling.relinking.copies import Copies, Links, join_copies
from kinscore.resampling.relinking.stand_ins import find_stand_ins
from kinscore.resampling.subgraph_search import with_entities

# Two copies of a node are not linked, so only an entity this large can afford to fill a seat with its own members.
_ROOMY_ENTITY = 20
# Bounds the pairs of a hub's copies that meet in one entity.
_SEATED_COPIES = 16


class Relinker(ABC):
    """Holds what depends on one relation alone, for any number of pseudosamples."""

    @abstractmethod
    def relink(self, copies: Copies, rows: np.ndarray | None, random: np.random.Generator) -> Relation:
        """Return the relation among the copies. ``rows`` gives each its row there, if that is not its own number."""


def relinker(relation: Relation, attributes: Attributes, alpha: float, size: int) -> Relinker:
    if isinstance(relation, SharedEntities):
        return _Entities(relation, attributes, alpha, size)
    return _Pairs(relation, attributes, alpha)


class _Pairs(Relinker):
    """No copy gets more links than its original has, and links are added only up to the original's mean degree.

    The second limit matters because a breadth-first search finds hubs more often than other nodes.
    """

    def __init__(self, relation: Relation, attributes: Attributes, alpha: float) -> None:
        matrix, self._directed = relation.to_scipy(), relation.directed
        self._attributes, self._alpha, self._neighbours = attributes, alpha, relation.symmetrised.to_scipy()
        degrees = np.diff(matrix.indptr)
        src, dst = np.repeat(np.arange(relation.size, dtype=np.int32), degrees), matrix.indices
        once = slice(None) if self._directed else np.flatnonzero(src < dst)
        self._src, self._dst = src[once], dst[once]
        self._weights = None if (matrix.data == 1).all() else matrix.data[once]
        self._capacity = np.bincount(dst, minlength=relation.size) if self._directed else degrees

    def relink(self, copies: Copies, rows: np.ndarray | None, random: np.random.Generator) -> EdgeList:
        directed, count = self._directed, len(copies)
        budget = len(self._src) * count / len(self._capacity)
        links, requests = join_copies(self._src, self._dst, copies, copies, budget, directed=directed)
        crossing = np.flatnonzero(copies.subgraph[links.src] != copies.subgraph[links.dst])
        if len(links.src) > budget:
            links = _thinned(links, crossing, copies, len(links.src) - round(budget), random)
        elif len(requests.src):
            taken = [links.dst] if directed else [links.dst, links.src, requests.src]
            room = self._capacity[copies.node] - sum(np.bincount(ends, minlength=count) for ends in taken)
            search = room, self._neighbours, self._attributes, self._alpha
            links = links.plus(
                find_stand_ins(requests, links.take(crossing), copies, copies, *search, directed=directed)
            )
        src, dst = (links.src, links.dst) if rows is None else (rows[links.src], rows[links.dst])
        weights = None if self._weights is None else self._weights[links.link]
        return EdgeList.from_pairs(count, src, dst, weights, directed=directed)


def _thinned(links: Links, crossing: np.ndarray, copies: Copies, surplus: int, random: np.random.Generator) -> Links:
    """Drop links between subgraphs, most readily those that were made most often."""
    repeats = np.minimum(*(copies.counts[copies.node[ends[crossing]]] for ends in (links.src, links.dst)))
    keep = np.ones(len(links.src), bool)
    keep[crossing[np.argsort(-repeats * random.random(len(crossing)))[:surplus]]] = False
    return links.take(keep)


class _Entities(Relinker):
    """An entity is copied too, with a seat for each member, and the seats are filled as missing neighbours are.

    It gets about as many copies as its members have on average, in the subgraphs that hold most of them. So entities
    keep their sizes, and no pair is listed.
    """

    def __init__(self, relation: SharedEntities, attributes: Attributes, alpha: float, size: int) -> None:
        self._relation, self._attributes, self._alpha, self._size = relation, attributes, alpha, size
        pairs, either = relation.structure()
        self._holders = compact(either.T)
        self._sizes = np.diff(self._holders.indptr)
        self._neighbours = with_entities(pairs, either[:, self._sizes >= _ROOMY_ENTITY])
        dependants, members = (side.sum(axis=0, dtype=float) for side in (relation.dependants, relation.members))
        self._pairs = dependants * np.maximum(members - (not relation.directed), 0)

    def relink(self, copies: Copies, rows: np.ndarray | None, random: np.random.Generator) -> SharedEntities:
        relation, is_early = self._relation, np.arange(len(copies)) - copies.starts[copies.node] < _SEATED_COPIES
        entities = self._copy_entities(copies, is_early, random)
        sides = [relation.dependants, relation.members] if relation.directed else [relation.members]
        seats = [self._fill(side, entities, copies, is_early) for side in sides]
        taken = np.concatenate([each.dst for each in seats])
        kin = np.concatenate([each.src for each in seats]).astype(np.int64) << 32
        kin |= self._attributes.identity[copies.node[taken]]
        distinct, kin = np.unique(kin, return_inverse=True)
        members, relatives = [], []
        for each, own in zip(seats, np.split(kin, [len(seats[0].src)]), strict=False):
            ones, row = np.ones(len(own), bool), each.dst if rows is None else rows[each.dst]
            members.append(compact(csr_array((ones, (row, each.src)), shape=(len(copies), len(entities)))))
            relatives.append(compact(csr_array((ones, (row, own)), shape=(len(copies), len(distinct)))))
        return SharedEntities(members[0], members[-1], compact(relatives[0] @ relatives[-1].T), relation.directed)

    def _copy_entities(self, copies: Copies, is_early: np.ndarray, random: np.random.Generator) -> Copies:
        due = self._holders @ copies.counts / np.maximum(self._sizes, 1)
        due *= self._pairs.sum() * len(copies) / self._relation.size / (self._pairs @ due or 1)
        # An entity that spans many subgraphs is due about one copy, and chance should not give it none or two.
        chance = np.minimum(1, 2 * self._size / np.maximum(self._sizes, 1))
        counts = np.floor(due + 0.5 + chance * random.uniform(-0.5, 0.5, len(due)))
        places = copies.node[is_early], copies.subgraph[is_early]
        held = csr_array((np.ones(len(places[0])), places), shape=(self._relation.size, copies.subgraph.max() + 1))
        parts = compact(self._holders @ held).tocoo()
        ranked = np.lexsort((-parts.data, parts.row))
        chosen = np.sort(ranked[np.arange(parts.nnz) - np.searchsorted(parts.row, parts.row) < counts[parts.row]])
        starts = np.searchsorted(parts.row[chosen], np.arange(len(due) + 1))
        return Copies(starts.astype(np.int32), parts.col[chosen].astype(np.int32))

    def _fill(self, side: csr_array, entities: Copies, copies: Copies, is_early: np.ndarray) -> Links:
        """Return links from the entities' copies to the rows that are seated in them."""
        member, entity = (each.astype(np.int32) for each in side.tocoo().coords)
        links, requests = join_copies(entity, member, entities, copies, np.inf, directed=True)
        room = is_early * (np.diff(side.indptr)[copies.node] - np.bincount(links.dst, minlength=len(copies)))
        search = room, self._neighbours, self._attributes, self._alpha
        return links.plus(find_stand_ins(requests, links, entities, copies, *search, directed=True))
