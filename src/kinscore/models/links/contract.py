"""What a model of the links themselves must offer. Validation, scoring, storage and the report rest on this alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kinscore.data import LinkData
from kinscore.models.contract import Term


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a fit puts the nodes. Every array but the matrix has a row for each.

    :param positions: any rotation or reflection of them gives the same scores.
    :param effects: further numbers by name. Those in ``positions.EFFECTS`` are written.
    :param blocks: numbered from 0, the largest first.
    :param block_matrix: the share of pairs that are linked, from each block to each.
    :param is_by_distance: only the distances between positions count, so that they may be shifted too.
    """

    positions: np.ndarray | None = None
    blocks: np.ndarray | None = None
    effects: dict[str, np.ndarray] | None = None
    block_matrix: np.ndarray | None = None
    is_by_distance: bool = False


class LinkRule(ABC):
    """A stored dataclass of what a fit learnt about links in general. It holds nothing about any node."""

    @property
    def reads_time(self) -> bool:
        """Whether it learnt which links come next. It then needs dates, and finds any old link unlikely."""
        return False

    @abstractmethod
    def on(self, data: LinkData, seed: int = 0) -> "LinkFit":
        """Keep these parameters, and infer from another graph whatever belongs to its nodes."""

    def given_reports(self, log_odds: np.ndarray, reports: np.ndarray, rounds: int) -> np.ndarray:
        """Turn calibrated log-odds into those that are published, given how many rounds reported each pair, if any did.

        A model that allows for faulty reports returns those of a true link. Pairs with equal reports keep their order.
        """
        return log_odds


class LinkFit(ABC):
    """A stored dataclass that describes one graph, by row position. Its methods are given that same graph."""

    rule: LinkRule

    @abstractmethod
    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """Return the log-odds that pairs are linked, given the rest of the graph, at the graph's own density.

        The pairs are ones that the data has as unlinked, in either order if it is undirected. To judge a link, hide it.
        """

    def values(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray | None:
        """Return the value that each pair would carry if it were linked, where the model has one."""
        return None

    def suggestions(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        """Return, for each of some nodes, likely targets of its new links, found without visiting all pairs.

        The matrix has about ``count`` columns, and −1 where there is none. Those two hops away, and the hubs, are tried
        in any case.
        """
        return np.empty((len(rows), 0), np.int32)

    def simulate(self, data: LinkData, count: int, seed: int) -> list[LinkData]:
        """Draw graphs on the same nodes, in time that is linear in their links. Empty if the model makes none."""
        return []

    def layout(self) -> Layout:
        return Layout()

    def terms(self) -> list[Term]:
        """Intervals come from each one's ``best_std_error``."""
        return []

    def statistics(self) -> dict[str, float]:
        return {}

    def remarks(self) -> list[str]:
        return []


class LinkModel(ABC):
    """A frozen dataclass of options."""

    def check(self, data: LinkData) -> None:  # noqa: B027
        """Refuse, without a fit, a graph that this model cannot be fitted to."""

    @abstractmethod
    def fit(self, data: LinkData, seed: int = 0, *, final: bool = True) -> LinkFit:
        """A fit that is not ``final`` only has to give log-odds and values, so it may skip the errors."""
