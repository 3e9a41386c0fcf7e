"""Network HAC errors: the variance of Σz is Σ_ij K_ij z_i z_j, for a kernel K of how near two nodes are.

With N_i the nodes within ``bandwidth`` hops of i, the flat kernel is 1 where j is in N_i. It misses no covariance
within that distance, but its sum can be negative. The overlap kernel, |N_i ∩ N_j| / √(|N_i| |N_j|), gives a sum of
squares, and on a line it is Bartlett's. Both are those of Leung's networkinference, which turns to the second where
the first fails. Here the larger variance is used.

Centring takes the share p = Σ_ij K_ij / m² off the variance of m independent rows, so each sum is divided by 1 − p,
and there are 1/p − 1 degrees of freedom. On separate cliques of one size that is the cluster-robust variance.
"""

import logging

import numpy as np
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.errors import DataError
from kinscore.resampling.arguments import check_whole
from kinscore.resampling.balls import Balls
from kinscore.resampling.contract import Bootstrap, Sample, Spread
from kinscore.resampling.pseudo_units import Units
from kinscore.seeds import generator

log = logging.getLogger(__name__)

# The chosen bandwidth's mean ball: a tenth of the nodes leaves nine degrees of freedom, and 500 keeps the work linear.
_BALL_SHARE, _BALL_NODES = 0.1, 500
_TRIAL_CENTRES = 1000
# The steps allowed in finding every ball: so many for each node, link and membership, or the second on a small graph.
_STEPS_PER_ENTRY, _STEPS_ANYWAY = 1000, 1e9
_MOST_SHARE = 1 / 3
# Statistics in one search of the balls. Each holds about ten numbers for every node.
_COLUMNS = 8
_TOO_NEAR = "no interval: over a third of the pairs of its rows are near each other. Use the bootstrap `community`"


class HacBootstrap(Bootstrap):
    """In a panel a node is an id, with all its rows and every link that it ever had.

    :param bandwidth: in hops. By default the largest at which a linked node's ball holds, on average, at most a tenth
        of the nodes and at most 500; or 1.
    """

    def __init__(self, data: Dataset, seed: int = 0, bandwidth: int | None = None) -> None:
        self.units = Units.of(data)
        if len(self.units) == 1 and not self.units.are_rows:
            raise DataError(
                "bootstrap: hac measures distance along links, and one series has none. Use `time_blocks`, which "
                "allows for autocorrelation and changing variance as Newey and West's errors do."
            )
        self.balls = balls = Balls(self.units.linked_by(data.graph))
        centres = generator(seed, "hac").permutation(balls.linked if len(balls.linked) else 1)
        self._centres = centres[:_TRIAL_CENTRES]
        self.bandwidth = self._widest() if bandwidth is None else check_whole("bandwidth", bandwidth, 1)
        if np.isinf(self._mean_ball(self.bandwidth)):
            remedy = "Lower `bandwidth`, or use" if self.bandwidth > 1 else "Use"
            raise DataError(
                f"bootstrap: hac visits every pair of nodes within its bandwidth of {self.bandwidth}, and this graph's "
                f"hubs or shared entities make too many. {remedy} `community`, which lists no pairs."
            )

    def _mean_ball(self, radius: int) -> float:
        steps = max(_STEPS_PER_ENTRY * self.balls.entries, _STEPS_ANYWAY) / max(len(self.balls.linked), 1)
        return self.balls.mean_size(self._centres, radius, steps)

    def _widest(self) -> int:
        most, radius, size = min(_BALL_SHARE * self.balls.nodes, _BALL_NODES), 1, self._mean_ball(1)
        while size < (wider := self._mean_ball(radius + 1)) <= most:
            radius, size = radius + 1, wider
        return radius

    @cached_property
    def scales(self) -> np.ndarray:
        """1 / √|N_i|, as a column."""
        sizes = self.balls.sums(np.ones((self.balls.nodes, 1)), self.bandwidth)
        log.info(
            "HAC errors have a bandwidth of %d, which reaches %.0f nodes on average.", self.bandwidth, sizes.mean()
        )
        return sizes**-0.5

    def on(self, rows: np.ndarray) -> "HacSample":
        return HacSample(self, rows)


class HacSample(Sample):
    def __init__(self, bootstrap: HacBootstrap, rows: np.ndarray) -> None:
        places = bootstrap.units.of_row[rows], np.arange(len(rows))
        self._by_node = csr_array((np.ones(len(rows)), places), shape=(len(bootstrap.units), len(rows)))
        self._bootstrap = bootstrap

    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        rows, count = influence.shape
        if rows * _MOST_SHARE < 1:
            return Spread.refused(count, f"no interval: it rests on {rows} rows")
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = [self._variances(influence[:, start : start + _COLUMNS]) for start in range(0, count, _COLUMNS)]
            variances, shares = map(np.concatenate, zip(*parts, strict=True))
            is_refused = shares > _MOST_SHARE
            found = Spread.of(np.sqrt(np.where(is_refused, np.nan, variances)), 1 / shares - 1)
        notes = [_TOO_NEAR if refused else note for refused, note in zip(is_refused, found.notes, strict=True)]
        return Spread(found.std_errors, found.degrees_of_freedom, notes)

    def _variances(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's variance, and the larger of its two kernels' p."""
        rows, centred = len(influence), influence - influence.mean(axis=0)
        squares = centred**2 / np.einsum("ij,ij->j", centred, centred)
        columns = np.column_stack([np.full(rows, 1 / rows), centred, squares])
        sums = self._kernel_sums(self._by_node @ columns)
        of_rows, (variances, of_squares) = sums[:, :1], np.hsplit(sums[:, 1:], 2)
        # A statistic that rests on one part of the graph, as a region's term does, is centred there. So p also counts
        # the pairs by their share of its squares, leaving out a row with itself, which one outlier would dominate.
        shares = np.fmax(of_rows, of_squares - np.einsum("ij,ij->j", squares, squares) + 1 / rows)
        return np.max(variances / (1 - shares), axis=0), shares.max(axis=0)

    def _kernel_sums(self, values: np.ndarray) -> np.ndarray:
        """Return vᵀKv of each column v, in a row for the flat kernel and a row for the overlap kernel."""
        bootstrap = self._bootstrap
        sums = bootstrap.balls.sums(np.hstack([values, values * bootstrap.scales]), bootstrap.bandwidth)
        plain, scaled = np.hsplit(sums, 2)
        return np.array([np.einsum("ij,ij->j", values, plain), np.einsum("ij,ij->j", scaled, scaled)])
