"""Relational subgraph resampling (Eldardiry and Neville, 2008)."""

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.errors import JobError
from kinscore.linalg.threads import own_threads
from kinscore.resampling.arguments import check_whole, is_between
from kinscore.resampling.blocks import BlockSample
from kinscore.resampling.contract import Bootstrap
from kinscore.resampling.pseudo_units import Units, replicate_stream, split_giants
from kinscore.resampling.relinking.attributes import Attributes
from kinscore.resampling.relinking.copies import Copies
from kinscore.resampling.relinking.relinkers import Relinker, relinker
from kinscore.resampling.subgraph_search import Search
from kinscore.seeds import generator

# A standard error rests on this many subgraphs, but on at least one pseudosample's worth and at most this many.
_POOLED_SUBGRAPHS = 4000
_POOLED_PSEUDOSAMPLES = 32


class SubgraphBootstrap(Bootstrap):
    """Draws breadth-first subgraphs with replacement, and links their peripheral nodes up again.

    Dependence between subgraphs is lost, so where groups are linked its intervals are too narrow.

    :param size: the number of ids in a subgraph. By default it is chosen from the links alone.
    :param alpha: the weight of attributes, against shared neighbours, in choosing a missing neighbour's stand-in.
    """

    def __init__(self, data: Dataset, seed: int = 0, size: int | None = None, alpha: float = 0.15) -> None:
        self._data, self._units, self._seed = data, Units.of(data), check_whole("seed", seed, 0)
        count = len(self._units)
        if size is not None and check_whole("size", size, 1) > count:
            raise JobError(f"size: a subgraph cannot hold {size:,} of {count:,} ids. Lower it, or leave it out.")
        if not is_between(alpha, 0, 1):
            raise JobError(f"alpha: expected a number from 0 (links alone) to 1 (attributes alone), not {alpha!r}.")
        self._search = Search(split_giants(self._units.linked_by(data.graph))[0])
        self.size = self._search.best_size(generator(seed, "subgraph size")) if size is None else int(size)
        self.alpha = float(alpha)

    def on(self, rows: np.ndarray) -> BlockSample:
        """Relinking cannot change a sum over rows, so this needs only the subgraphs."""
        return BlockSample(self._pool, self._units.of_row[rows], f"subgraphs of {self.size:,}")

    @cached_property
    def _pool(self) -> csr_array:
        count = len(self._units)
        total = int(np.clip(_POOLED_SUBGRAPHS * self.size, count, _POOLED_PSEUDOSAMPLES * count))
        return self._search.draw(self.size, total, generator(self._seed, "subgraph pool"))

    @own_threads()
    def pseudosample(self, replicate: int) -> Dataset:
        """Return a pseudo-graph of as many ids as the data has. Rows keep their id and ``origin``, in that order."""
        random = replicate_stream(self._seed, "subgraph", replicate)
        held = self._search.draw(self.size, len(self._units), random).tocsc()
        copies, places = Copies(held.indptr.astype(np.int32), held.indices.astype(np.int32)), None
        rows, lengths = self._units.rows(copies.node)
        if not self._units.are_rows:
            places = np.argsort(rows, kind="stable")
            starts = np.searchsorted(rows[places], np.arange(len(self._data) + 1))
            copies = Copies(starts.astype(np.int32), np.repeat(copies.subgraph, lengths)[places])
        relations = {name: each.relink(copies, places, random) for name, each in self._relinkers.items()}
        return self._data.take(rows, relations)

    @cached_property
    def _relinkers(self) -> dict[str, Relinker]:
        attributes = Attributes.of(self._data, self._units)
        return {name: relinker(each, attributes, self.alpha, self.size) for name, each in self._data.relations.items()}
