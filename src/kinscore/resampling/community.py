"""The community bootstrap: resample whole communities, and correct for the dependence that crosses them.

For a statistic whose error is Σz over the rows, the variance of the replicates has a closed form,
V = Σ_g (Σ_{i∈g} z_i)² / (1 − p_g) with p_g a community's share of the rows, so none are drawn.
V misses the covariance between communities. To size that, z is matched, by its autocorrelation at
one and three hops, to a mixture of noise and autoregression on the same graph, where the true variance
is known. The correction is then scaled by the dependence that z shows on the links between communities.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from kinscore.graph import Relation, Weights
from kinscore.graph.communities import find_communities
from kinscore.linalg.blocks import column_dots
from kinscore.linalg.conjugate_gradients import solve_positive
from kinscore.linalg.product import LANES, empty_block
from kinscore.linalg.series import resolvents
from kinscore.resampling.contract import Bootstrap, Sample, Spread
from kinscore.seeds import generator

_RHOS = np.array([0, 0.2, 0.45, 0.65, 0.8, 0.89, 0.94, 0.97])
_GRID = np.linspace(-np.log(0.8), -np.log(0.03), 30)
_TOLERANCE = 0.05
# A community holds at most this share of the labelled rows, or eight of them.
_MAX_SHARE = 1 / 25
_LEAST_GIANT = 30
_MIN_DEGREES_OF_FREEDOM = 2
_MIN_ROWS = 10


class CommunityBootstrap(Bootstrap):
    """Finds the communities and simulates the reference processes once, for any number of statistics.

    A shared entity too large for one community is a fixed effect: it joins nobody, and what its members
    have in common is taken as given instead of resampled.

    :param entities: in a panel, each row's entity. An entity's rows are resampled as one.
    """

    def __init__(self, graph: Relation, labelled: np.ndarray, seed: int, entities: np.ndarray | None = None) -> None:
        self.units = np.arange(graph.size) if entities is None else entities
        if entities is not None:
            labelled = np.bincount(entities, labelled) > 0
            graph = graph.regroup(entities, entities, len(labelled))
        graph, self.giants = graph.without_giants(max(_LEAST_GIANT, _MAX_SHARE * graph.size))
        graph = graph.undirected()
        self.communities = find_communities(graph, labelled, max(8, _MAX_SHARE * labelled.sum()))
        self.weights = graph.row_standardised
        self.crossing = Weights(graph.across(self.communities), graph.inverse_degrees, None)
        self._seed = seed

    @cached_property
    def references(self) -> list[np.ndarray]:
        """(I − ρW)⁻¹ε for each ρ, from the same ε."""
        size = len(self.communities)
        draws = 4 * int(np.clip(150_000 // size, 1, 32))
        noise = generator(self._seed, "community reference").standard_normal((size, draws), np.float32)
        return resolvents(self.weights, list(_RHOS), noise, _TOLERANCE)

    def on(self, rows: np.ndarray) -> "RowSample":
        """Prepare for statistics to which only these rows contribute."""
        return RowSample(self, rows)


class RowSample(Sample):
    def __init__(self, bootstrap: CommunityBootstrap, rows: np.ndarray) -> None:
        rows, units = np.unique(bootstrap.units[rows], return_inverse=True)
        self._bootstrap, self._rows, self._giants = bootstrap, rows, bootstrap.giants[rows].astype(float)
        self._units = _sums_by(units)
        groups = np.unique(bootstrap.communities[rows], return_inverse=True)[1]
        self._members = _sums_by(groups)
        self._shares = np.bincount(groups) / len(rows)
        self.degrees_of_freedom = 0.0
        if len(self._shares) > 1:
            ratios = self._shares**2 / (1 - self._shares)
            self.degrees_of_freedom = 1 / (np.sum(self._shares**2) + ratios.sum() ** 2 - np.sum(ratios**2))

    def spread(self, influence: np.ndarray) -> Spread:
        """Return the standard error of each statistic, given its influence values as a column."""
        errors = np.full(influence.shape[1], np.nan)
        if self.degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM and len(self._rows) >= _MIN_ROWS:
            for start in range(0, len(errors), LANES):
                part = self._less_fixed_effects(self._units @ influence[:, start : start + LANES])
                # Scaled so that float32 can hold any unit.
                sizes = np.sqrt(np.einsum("ij,ij->j", part, part) / len(part))
                moments = self._moments(part / np.where(sizes > 0, sizes, 1))
                errors[start : start + LANES] = sizes * np.sqrt([self._variance(each) for each in moments.T])
        return Spread(errors, np.full(len(errors), self.degrees_of_freedom), [None] * len(errors))

    def _less_fixed_effects(self, values: np.ndarray) -> np.ndarray:
        giants = self._giants
        if not giants.nnz:
            return values
        sizes = np.maximum(giants.power(2).sum(axis=0), 1)
        for column in values.T:
            column -= giants @ solve_positive(
                lambda each: giants.T @ (giants @ each), sizes, giants.T @ column, 1e-6, 200
            )
        return values

    def _moments(self, values: np.ndarray) -> np.ndarray:
        """Return zᵀz, zᵀWz, (Wz)ᵀW(Wz), zᵀWz between communities, and V, for each centred column z."""
        bootstrap, values = self._bootstrap, values - values.mean(axis=0, dtype=float).astype(values.dtype)
        block = empty_block(len(bootstrap.communities), values.shape[1])
        block[:] = 0
        block[self._rows] = values
        between = (1 / (1 - self._shares)) @ (self._members @ values) ** 2
        lagged = bootstrap.crossing @ block
        crossing = column_dots(block, lagged)
        bootstrap.weights.product(block, out=lagged)
        square, near = column_dots(block, block), column_dots(block, lagged)
        far = column_dots(lagged, bootstrap.weights.product(lagged, out=block))
        return np.array([square, near, far, crossing, between])

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """The last four moments and the true variance, each over zᵀz: for noise, and for a grid of ρ."""
        bootstrap, marked = self._bootstrap, np.zeros((len(self._bootstrap.communities), 1), np.float32)
        marked[self._rows] = 1
        reach = resolvents(bootstrap.weights.transposed, list(_RHOS), marked, _TOLERANCE)
        table = np.array(
            [
                [*self._moments(process.take(self._rows, axis=0)).mean(axis=1), column_dots(each, each)[0]]
                for process, each in zip(bootstrap.references, reach, strict=True)
            ]
        )
        table = table[:, 1:] / table[:, :1]
        return table[0], np.column_stack([np.interp(_GRID, -np.log1p(-_RHOS), column) for column in table.T])

    def _variance(self, moments: np.ndarray) -> float:
        if moments[0] <= 0 or not self._bootstrap.crossing.relation.degrees.any():
            return float(moments[-1])
        near, far, crossing, between = moments[1:] / moments[0]
        noise, processes = self._table
        excess = processes - noise
        mix = np.maximum((near - noise[0]) / np.maximum(excess[:, 0], 1e-12), 0)
        best = np.argmin(np.abs(noise[1] + mix * excess[:, 1] - far) + 1000 * np.maximum(mix - 1, 0))
        _, _, matched_crossing, matched_between, matched_truth = noise + min(mix[best], 1) * excess[best]
        factor = max(1, (matched_truth / matched_between) / (noise[4] / noise[3]))
        # Centring alone puts some covariance on the crossing links; this takes it out.
        centring = noise[2] / noise[3]
        expected = matched_crossing - centring * matched_between
        power = np.clip((crossing - centring * between) / expected, 0, 1.25) if expected > 0 else 0
        return float(moments[-1] * factor**power)


def _sums_by(groups: np.ndarray) -> csc_array:
    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
