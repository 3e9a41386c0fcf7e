"""Join the copies of nodes that were linked, inside a subgraph where it holds both and otherwise across two."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinscore.caching import cached_property
from kinscore.data.link_data import place_of
from kinscore.linalg.kernels import kernel
from kinscore.linalg.product import read_only
from kinscore.linalg.threads import over_rows, parallel_map


@dataclass(frozen=True, eq=False)
class Copies:
    """The copies of some nodes, numbered node by node and then by subgraph. A subgraph holds a node at most once.

    :param starts: each node's first copy, and then the number of copies.
    """

    starts: np.ndarray
    subgraph: np.ndarray

    def __len__(self) -> int:
        return len(self.subgraph)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def node(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)


class Links(NamedTuple):
    """``link`` numbers the original link that each one stands for."""

    src: np.ndarray
    dst: np.ndarray
    link: np.ndarray

    def take(self, chosen: np.ndarray) -> "Links":
        return Links(self.src[chosen], self.dst[chosen], self.link[chosen])

    def plus(self, others: "Links") -> "Links":
        return Links(*map(np.concatenate, zip(self, others, strict=True)))


def join_copies(
    src: np.ndarray, dst: np.ndarray, sources: Copies, targets: Copies, budget: float, *, directed: bool
) -> tuple[Links, Links]:
    """Return links between copies, and requests, from a copy to the original neighbour that it still lacks.

    Each link is made as many times as its rarer end has copies. The other end's remaining copies are loose ends. As
    many of those ask for a stand-in as bring the total up to the budget; in an undirected relation at most half do,
    since the rest must answer. The time does not grow with the product of a hub's links and copies.
    """
    of_sources, of_targets = sources.counts, targets.counts

    def tally(start: int, stop: int) -> tuple[int, int, int, int]:
        left, right = of_sources[src[start:stop]], of_targets[dst[start:stop]]
        made = int(np.minimum(left, right).sum())
        return start, stop, made, int(left.sum()) - made + (0 if directed else int(right.sum()) - made)

    chunks = np.array(over_rows(tally, len(src), len(src)))
    made, loose = chunks[:, 2:].sum(axis=0)
    share = float(np.clip((budget - made) / max(loose, 1), 0, 1 if directed else 0.5))
    arrays = [
        read_only(each) for each in (src, dst, sources.starts, sources.subgraph, targets.starts, targets.subgraph)
    ]

    def join(chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, stop, made, loose = chunk
        links, requests = np.empty((3, made), np.int32), np.empty((3, int(share * loose) + 2), np.int32)
        asked = _join(*arrays, start, stop, directed, share, links, requests)
        return links, requests[:, :asked]

    links, requests = zip(*parallel_map(join, chunks), strict=True)
    return Links(*np.hstack(links)), Links(*np.hstack(requests))


@kernel(_nrt=False)
def _join(
    src: np.ndarray,
    dst: np.ndarray,
    src_starts: np.ndarray,
    src_subgraphs: np.ndarray,
    dst_starts: np.ndarray,
    dst_subgraphs: np.ndarray,
    start: int,
    stop: int,
    directed: bool,
    share: float,
    links: np.ndarray,
    requests: np.ndarray,
) -> int:
    """Copies are paired in the order of their subgraphs, so two subgraphs that meet are joined all along the seam."""
    made, asked, owed = 0, 0, 0.5
    for link in range(start, stop):
        few, few_end = np.int64(dst_starts[dst[link]]), np.int64(dst_starts[dst[link] + 1])
        many, many_end = np.int64(src_starts[src[link]]), np.int64(src_starts[src[link] + 1])
        of_few, of_many, is_swapped = dst_subgraphs, src_subgraphs, few_end - few > many_end - many
        if is_swapped:
            few, few_end, many, many_end, of_few, of_many = many, many_end, few, few_end, of_many, of_few
        loose = many
        for copy in range(few, few_end):
            other = place_of(of_many, many, many_end, of_few[copy])
            if other < 0:
                while place_of(of_few, few, few_end, of_many[loose]) >= 0:
                    loose += 1
                other, loose = loose, loose + 1
            links[0, made], links[1, made] = (copy, other) if is_swapped else (other, copy)
            links[2, made] = link
            made += 1
        if not (directed and is_swapped):
            owed += share * (many_end - many - few_end + few)
            while owed >= 1 and loose < many_end:
                if place_of(of_few, few, few_end, of_many[loose]) < 0:
                    requests[0, asked], requests[1, asked] = loose, src[link] if is_swapped else dst[link]
                    requests[2, asked] = link
                    asked, owed = asked + 1, owed - 1
                loose += 1
    return asked
