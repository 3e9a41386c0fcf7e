"""The chance of a link between two nodes whose blocks are uncertain."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, gammaln, logit

from kinscore.caching import cached_property
from kinscore.data import LinkData
from kinscore.linalg.threads import over_rows, own_threads
from kinscore.models.links.blocks.reports import ReportErrors
from kinscore.models.links.blocks.tally import block_links, link_rates
from kinscore.stored import stored

_PAIRS_AT_ONCE = 1 << 13
_EM_STEPS = 12


@stored("block_rates")
@dataclass(frozen=True, eq=False)
class BlockRates:
    """A true link from i to j has the rate  activity_i · activity_j · Σ_rs memberships_ir matrix_rs memberships_js.

    :param activity: a row for sending and one for receiving, or one for both. In the plain model it is all ones.
    """

    memberships: np.ndarray
    matrix: np.ndarray
    activity: np.ndarray
    degree_corrected: bool

    @cached_property
    def pull(self) -> np.ndarray:
        """The rate of each node's links from a member of each block, of average activity."""
        with own_threads():
            pull = self.memberships @ self.matrix.T.astype(np.float32)
        pull *= self.activity[-1][:, None]
        return pull

    def chance(self, rates: np.ndarray) -> np.ndarray:
        """A corrected rate can pass one, so from ¾ on it is bent to stay below."""
        if self.degree_corrected:
            rates = np.where(rates < 0.75, rates, 1 - 1 / (16 * np.maximum(rates, 0.75) - 8))
        return np.clip(rates, 1e-30, 1 - 1e-7)

    def between(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
        rates, pull = np.empty(len(src)), self.pull

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, _PAIRS_AT_ONCE):
                part = slice(first, min(first + _PAIRS_AT_ONCE, stop))
                rates[part] = np.einsum("ij,ij->i", self.memberships.take(src[part], 0), pull.take(dst[part], 0))

        over_rows(fill, len(src), len(src))
        return self.chance(rates * self.activity[0][src])


def fit_rates(
    data: LinkData, memberships: np.ndarray, draws: list[np.ndarray], degree_corrected: bool, errors: ReportErrors
) -> tuple[BlockRates, np.ndarray]:
    """Return the rates, and the chance that each link is true, which EM finds where some may be false.

    Links are counted in ``draws`` of the blocks, because the blocks of a link's two ends are not independent.
    """
    count, seen, truth = memberships.shape[1], errors.chances(data.rounds)[0], np.ones(data.links)

    def rates_given(weights: np.ndarray) -> BlockRates:
        degrees = data.degrees(weights)
        activity = np.array(
            [_activity(each, draws[-1]) if degree_corrected else np.ones(len(data)) for each in degrees]
        )
        links = sum(block_links(data, blocks, count, weights) for blocks in draws) / len(draws)
        sent, received = (memberships * each[:, None].astype(np.float32) for each in activity[[0, -1]])
        pairs = np.outer(sent.sum(axis=0, dtype=float), received.sum(axis=0, dtype=float)) - sent.T @ received
        return BlockRates(memberships, link_rates(links / seen, np.maximum(pairs, 0)), activity, degree_corrected)

    rates = rates_given(truth)
    for _ in range(_EM_STEPS if errors.false else 0):
        ratio = errors.log_ratio(np.arange(data.rounds + 1), data.rounds)[data.reports_at(np.arange(data.links))]
        truth = expit(logit(rates.between(data.src, data.dst)) + ratio)
        rates = rates_given(truth)
    return rates, truth


def _activity(degrees: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return degree + a, scaled to a mean of one, where a block's links fall on its members by a Dirichlet(a) law.

    The likeliest a is large where degrees differ by chance alone, and small among hubs. It gives an isolate a chance.
    """
    whole = np.rint(degrees).astype(int)
    nodes, sizes, totals = np.bincount(whole), np.bincount(blocks), np.bincount(blocks, whole)
    values = np.flatnonzero(nodes)

    def loss(log_a: float) -> float:
        a = np.exp(log_a)
        own = nodes[values] @ (gammaln(values + a) - gammaln(a))
        return float((gammaln(sizes * a + totals) - gammaln(sizes * a)).sum() - own)

    activity = degrees + np.exp(minimize_scalar(loss, bounds=(-3, 8), options={"xatol": 0.01}).x)
    return activity / activity.mean()
