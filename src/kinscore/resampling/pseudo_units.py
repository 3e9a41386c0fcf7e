"""What is resampled as one, and the random stream that draws each pseudosample."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.targets import one_target
from kinscore.errors import DataError
from kinscore.graph import Relation
from kinscore.resampling.arguments import check_whole
from kinscore.seeds import generator


@dataclass(frozen=True, eq=False)
class Units:
    """A unit is a row or, in a panel, all the rows of an id, which are adjacent.

    :param starts: each unit's first row, and then the number of rows.
    """

    starts: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "Units":
        if not len(one_target(data)):
            raise DataError("data: it has no rows to resample.")
        if data.timeline is None:
            return cls(np.arange(len(data) + 1, dtype=np.int32))
        return cls(np.append(np.flatnonzero(np.diff(data.timeline.entity, prepend=-1)), len(data)).astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def are_rows(self) -> bool:
        return bool(len(self) == self.starts[-1])

    @cached_property
    def of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def linked_by(self, graph: Relation) -> Relation:
        """Return a relation among rows as one among their units."""
        return graph if self.are_rows else graph.regroup(self.of_row, self.of_row, len(self))

    def rows(self, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the drawn units, unit after unit, and how many each has."""
        if self.are_rows:
            return drawn, np.ones(len(drawn), np.int32)
        lengths = np.diff(self.starts)[drawn]
        return np.arange(lengths.sum()) + np.repeat(self.starts[drawn] - np.cumsum(lengths) + lengths, lengths), lengths


def split_giants(graph: Relation) -> tuple[Relation, csr_array]:
    """Split off the shared entities that are too large to resample: over a 25th of the units, and over 30."""
    return graph.without_giants(max(30, graph.size / 25))


def replicate_stream(seed: int, method: str, replicate: int) -> np.random.Generator:
    return generator(seed, f"{method} pseudosample", check_whole("replicate", replicate, 0))
