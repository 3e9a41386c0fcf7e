"""Grow a clustering tree, a level at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse import csr_array, vstack

from kinscore.models.trees.clustering.cuts import Cuts, Search
from kinscore.models.trees.clustering.level import Level
from kinscore.models.trees.clustering.links import Links
from kinscore.models.trees.clustering.orders import Orders
from kinscore.models.trees.clustering.questions import questions
from kinscore.models.trees.clustering.responses import Responses
from kinscore.models.trees.clustering.similarity import Similarity
from kinscore.models.trees.clustering.variance import Variance
from kinscore.models.trees.columns import Column
from kinscore.models.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Growth:
    """:param links: None if nothing needs them.
    :param significance: of each test.
    """

    responses: Responses
    columns: tuple[Column, ...]
    orders: Orders
    links: Links | None
    alpha: float
    measure: str
    significance: float
    min_leaf: int
    depth: int

    def tree(self, prior: np.ndarray) -> Tree:
        """:param prior: the prediction that the root inherits."""
        levels = list(self._levels(prior))
        listed = vstack([each.pop("listed") for each in levels], format="csr")
        joined = {name: np.concatenate([each[name] for each in levels]) for name in levels[0]}
        is_split = joined["asks"] >= 0
        figures = {"p_value": np.where(is_split, joined.pop("p_value"), np.nan)}
        children = np.full((len(is_split), 2), -1)
        children[is_split] = np.arange(1, len(is_split)).reshape(-1, 2)
        similarity = joined.pop("similarity")
        figures[self.measure] = 1 - similarity if self.measure == "geary" else similarity
        joined["predictions"] = joined["predictions"].reshape(len(is_split), *prior.shape)
        return Tree(self.columns, listed=listed, children=children, figures=figures, **joined).without_unused_columns()

    def _levels(self, prior: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        level, links, inherited = self.responses.root, self.links, np.atleast_2d(prior)
        trust = np.ones(1)
        for depth in count():
            matrix, similarity = self.responses.at(level), None
            if links is not None:
                similarity = Similarity(self.measure, links, level, matrix, self.responses.block_of)
            cuts, p_values, excess = self._cuts(level, matrix, similarity if self.alpha < 1 else None, depth)
            arrays, goes_first = questions(self.orders, level, cuts)
            predictions = self.responses.own.on(level).predictions(level, inherited, trust)
            yield arrays | {
                "predictions": predictions,
                "sizes": level.sizes,
                "p_value": p_values,
                "similarity": similarity.of_nodes if similarity else np.full(level.count, np.nan),
            }
            if not (is_split := cuts.order >= 0).any():
                return
            renumbered, inherited = np.full(len(level), -1, np.int32), predictions[is_split].repeat(2, axis=0)
            trust = excess[is_split].repeat(2)
            level, kept = level.below(is_split, goes_first)
            renumbered[kept] = np.arange(len(kept))
            links = links and links.below(level, kept, renumbered)
            self.orders.descend(level, renumbered)

    def _cuts(
        self, level: Level, matrix: csr_array, similarity: Similarity | None, depth: int
    ) -> tuple[Cuts, np.ndarray, np.ndarray]:
        """Return the cuts, their p-values, and the share of each one's gain that is beyond what the test asks."""
        if depth == self.depth or not len(self.orders):
            none = np.full(level.count, -1)
            return Cuts(none, none, none), np.full(level.count, np.nan), none
        variance, freedom = Variance(level, matrix, self.orders, self.min_leaf), self.orders.arrange(level, matrix)
        least = variance.least_gains(freedom, self.significance)
        best = variance.best_gains((variance.squares > 0) & (level.sizes >= 2 * self.min_leaf))
        cuts = Search(variance, similarity, self.alpha, np.where(best >= least, best, 0), least).cuts()
        chosen = cuts.order, np.arange(level.count)
        p_values = np.minimum(variance.p_values(cuts.gain, freedom[chosen]) * len(self.columns), 1)
        return cuts, p_values, 1 - least[chosen] / np.where(cuts.order < 0, 1, cuts.gain)
