"""The ways in which the blend looks along the links."""

from dataclasses import dataclass

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Dataset, Timeline
from kinscore.graph import Relation, Weights
from kinscore.models.contract import other_relations

# With more relations than this, long walks follow only their sum.
_WALKED_APART = 4


@dataclass(frozen=True, eq=False)
class Links:
    """:param directions: each relation by its name and "", and the reverse of a directed one by " in reverse".
    :param walks: the matrices whose powers reach further, by relation. None stands for all of them together.

    In a panel every link points to the past, and none is ever reversed, which would look into the future.
    """

    directions: dict[tuple[str, str], Relation]
    walks: dict[str | None, Weights]
    timeline: Timeline | None

    @classmethod
    def of(cls, data: Dataset, order: tuple[str, ...] = ()) -> "Links":
        is_panel, directions = data.timeline is not None, {}
        relations = {name: data.relations[name] for name in order if name in data.relations} | data.relations
        for name, relation in relations.items():
            directions[name, ""] = relation
            if relation.directed and not is_panel:
                directions[name, " in reverse"] = relation.transposed
        walked: dict[str | None, Relation] = {None: data.graph} if len(relations) != 1 else {}
        if len(relations) <= _WALKED_APART:
            walked.update(relations.items())
        walks = {
            name: each.row_standardised if is_panel else each.symmetrised.normalised for name, each in walked.items()
        }
        return cls(directions, walks, data.timeline)

    @classmethod
    def like(cls, layout: tuple[tuple[str, str], ...], data: Dataset) -> "Links":
        """Return a later dataset's links, in the order of those that were fitted."""
        links = cls.of(data, tuple(name for name, _ in layout))
        if links.layout != layout:
            raise other_relations((name for name, _ in layout), data)
        return links

    @property
    def layout(self) -> tuple[tuple[str, str], ...]:
        """What a later dataset must share with the one that was fitted."""
        return tuple((name, way if self.timeline is None else "over time") for name, way in self.directions)

    @property
    def graph(self) -> Weights:
        return next(iter(self.walks.values()))

    @cached_property
    def counts(self) -> dict[tuple[str, str], np.ndarray]:
        """Each node's number of neighbours."""
        return {key: each.count_neighbours(np.ones(each.size, bool)) for key, each in self.directions.items()}

    def known_means(self, block: np.ndarray) -> list[np.ndarray]:
        """For each direction, the mean over the neighbours whose values are known, with one more of value zero.

        :param block: the values, zero where unknown, and then a column that is 1 where they are known.
        """
        sums = {key: each.row_standardised @ block for key, each in self.directions.items()}
        return [
            each[:, :-1] / (each[:, -1:] + 1 / np.maximum(self.counts[key], 1)[:, None]) for key, each in sums.items()
        ]

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each direction, the logarithms of a node's number of neighbours and of their mean weight, or NaN."""
        columns = []
        for key, relation in self.directions.items():
            count = self.counts[key]
            weight = np.divide(relation.degrees, count, out=np.full(len(count), np.nan), where=count > 0)
            columns += [np.log1p(count), np.log(np.maximum(weight, 1e-300))]
        return np.column_stack(columns).astype(np.float32)
