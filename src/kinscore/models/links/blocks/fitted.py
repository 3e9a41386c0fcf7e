"""A block model of one graph."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.models.contract import Term
from kinscore.models.links.blocks.rates import BlockRates
from kinscore.models.links.blocks.reports import ReportErrors
from kinscore.models.links.blocks.simulation import draw_graph
from kinscore.models.links.contract import Layout, LinkFit, LinkRule
from kinscore.progress import counted
from kinscore.seeds import generator
from kinscore.stored import stored

_FAVOURITES = 4096


@stored("block_fit")
@dataclass(frozen=True, eq=False)
class BlockFit(LinkFit):
    """:param shares: of the pairs from each of the ``blocks`` to each, the share that is linked."""

    rule: LinkRule
    rates: BlockRates
    errors: ReportErrors
    blocks: np.ndarray
    shares: np.ndarray
    figures: dict[str, float]
    estimated: tuple[Term, ...] = ()
    notes: tuple[str, ...] = ()

    def log_odds(self, data: LinkData, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        """These are the odds of a report, which is what hiding links can test. ``given_reports`` goes on from them."""
        return logit(self.errors.reported(self.rates.between(*data.oriented(src, dst)), data.rounds))

    @cached_property
    def _favourites(self) -> np.ndarray:
        """For each block, the nodes that its members are likeliest to link to, in order."""
        count, favourites = min(len(self.blocks), _FAVOURITES), []
        for pull in self.rates.pull.T:
            best = np.argpartition(-pull, count - 1)[:count]
            favourites.append(best[np.lexsort((best, -pull[best]))])
        return np.array(favourites, np.int32)

    def suggestions(self, data: LinkData, rows: np.ndarray, count: int) -> np.ndarray:
        """Return the first favourites of a node's block that it has no link to."""
        out, waiting, width = np.full((len(rows), count), -1, np.int32), np.arange(len(rows)), count + 2
        while len(waiting):
            own, targets = rows[waiting, None], self._favourites[:, :width][self.blocks[rows[waiting]]]
            is_linked = data.find(np.repeat(own, targets.shape[1]), targets.ravel()).reshape(targets.shape) >= 0
            is_new = ~is_linked & (targets != own)
            places = is_new.cumsum(axis=1, dtype=np.int32)
            at, column = np.nonzero(is_new & (places <= count))
            out[waiting[at], places[at, column] - 1] = targets[at, column]
            waiting, width = waiting[(places[:, -1] < count) & (width < self._favourites.shape[1])], 2 * width
        return out

    def simulate(self, data: LinkData, count: int, seed: int) -> list[LinkData]:
        return [
            draw_graph(data, self.rates, self.errors, generator(seed, "block graph", at))
            for at in counted("Simulated graphs", range(count))
        ]

    def layout(self) -> Layout:
        confidence = self.rates.memberships[np.arange(len(self.blocks)), self.blocks].astype(float)
        return Layout(blocks=self.blocks, effects={"block_confidence": confidence}, block_matrix=self.shares)

    def terms(self) -> list[Term]:
        return list(self.estimated)

    def statistics(self) -> dict[str, float]:
        return self.figures

    def remarks(self) -> list[str]:
        return list(self.notes)
