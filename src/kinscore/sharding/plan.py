"""Which rows make each shard, and the sample."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from kinscore.data import Dataset
from kinscore.job.shards import Shards
from kinscore.seeds import generator
from kinscore.sharding.halo import with_influential, within_hops
from kinscore.sharding.order import order_nodes
from kinscore.sharding.sample import draw_sample
from kinscore.sharding.strips import Strips

_LEAST_COMMUNITIES = 32
# A shard also scores some of its neighbours' rows: this share of its own number, within these bounds.
_GUEST_SHARE, _GUESTS = 0.005, (10, 500)


class Piece(NamedTuple):
    """Rows of the whole, in ascending order.

    :param rows: all that are loaded.
    :param core: those that are scored or fitted on here.
    :param guests: rows of other shards that are scored here too, to be compared.
    """

    rows: np.ndarray
    core: np.ndarray
    guests: np.ndarray


def plan_pieces(graph: Strips, targets: Collection[Dataset], spec: Shards, seed: int) -> list[Piece]:
    """Return the shards and, last, the sample."""
    nodes = len(next(iter(targets)))
    count, sample = spec.count_for(nodes), spec.sample_for(nodes)
    order, communities = order_nodes(graph, nodes, min(sample / _LEAST_COMMUNITIES, nodes / count), nodes / count)
    cores = [np.sort(each) for each in np.array_split(order, count)]
    guests = _guests(graph, targets, cores, seed)
    cores.append(draw_sample(targets, communities, sample, seed))
    guests.append(np.zeros(0, np.int32))
    del order, communities
    served = [np.sort(np.concatenate(pair)) for pair in zip(cores, guests, strict=True)]
    rows = within_hops(graph, nodes, served, 1 if spec.halo == "auto" else spec.halo, count)
    if spec.halo == "auto":
        rows = with_influential(graph, nodes, served, rows)
    return list(map(Piece, rows, cores, guests))


def _guests(graph: Strips, targets: Collection[Dataset], cores: list[np.ndarray], seed: int) -> list[np.ndarray]:
    """Choose among the rows to score that are linked to each core. Labelled ones serve only if there are no others."""
    wanted = np.logical_or.reduce([each.scored & ~each.labelled for each in targets])
    wanted = wanted if wanted.any() else np.logical_or.reduce([each.scored for each in targets])
    found = []
    for number, (core, near) in enumerate(
        zip(cores, within_hops(graph, len(wanted), cores, 1, len(cores)), strict=True)
    ):
        border = np.setdiff1d(near[wanted[near]], core, assume_unique=True)
        most = int(np.clip(_GUEST_SHARE * len(core), *_GUESTS))
        found.append(np.sort(generator(seed, "guests", number).permutation(border)[:most]))
    return found
