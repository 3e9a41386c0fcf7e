"""The community bootstrap: resample whole communities, and correct for the dependence that crosses them.

For a statistic whose error is Σz over the rows, the variance of the replicates has a closed form,
V = Σ_g (Σ_{i∈g} z_i)² / (1 − p_g) with p_g a community's share, so none are drawn. V misses the covariance
between communities, which ``crossing`` sizes from processes simulated on the same graph.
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
from kinscore.resampling.crossing import RHOS, Candidates, Correction, Moments
from kinscore.seeds import generator

_TOLERANCE = 0.05
# A community holds at most this share of the labelled rows, or eight of them.
_MAX_SHARE = 1 / 25
_LEAST_GIANT = 30
_MIN_DEGREES_OF_FREEDOM = 2
_MIN_ROWS = 10
# The variance that the candidates expect counts as this many communities. It is all there is for a term that rests
# on one community, as that leaves no residual there.
_PRIOR_COMMUNITIES = 2
_LEAST_DEGREES_OF_FREEDOM = 3
# Doubt about the factor costs this share of the degrees of freedom that a χ² with the same variance would. It is
# under one because the doubt is lopsided: mostly none, sometimes much.
_COST_OF_DOUBT = 0.6


class CommunityBootstrap(Bootstrap):
    """Finds the communities and simulates the reference processes once, for any number of statistics.

    A shared entity too large for one community is a fixed effect: it joins nobody, and what its members
    have in common is taken as given instead of resampled.

    :param labelled: marks, or weighs, the rows that the communities should share out evenly.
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
        self._last: RowSample | None = None

    @cached_property
    def references(self) -> list[np.ndarray]:
        """(I − ρW)⁻¹ε for each ρ, from the same ε."""
        size = len(self.communities)
        draws = 4 * int(np.clip(150_000 // size, 1, 32))
        noise = generator(self._seed, "community reference").standard_normal((size, draws), np.float32)
        return resolvents(self.weights, list(RHOS), noise, _TOLERANCE)

    def on(self, rows: np.ndarray) -> "RowSample":
        # Coefficients and metrics mostly ask for the same rows.
        if self._last is None or not np.array_equal(self._last.rows, rows):
            self._last = RowSample(self, rows)
        return self._last


class RowSample(Sample):
    def __init__(self, bootstrap: CommunityBootstrap, rows: np.ndarray) -> None:
        self.rows = rows
        self._nodes, units = np.unique(bootstrap.units[rows], return_inverse=True)
        self._bootstrap, self._giants = bootstrap, bootstrap.giants[self._nodes].astype(float)
        groups = np.unique(bootstrap.communities[self._nodes], return_inverse=True)[1]
        self._units, self._members = sums_by(units), sums_by(groups)
        self._shares = np.bincount(groups)[:, None] / len(groups)

    @cached_property
    def refusal(self) -> str | None:
        """Why these rows can support no interval."""
        if len(self._nodes) < _MIN_ROWS:
            return f"no interval: it rests on {len(self._nodes)} rows, and needs {_MIN_ROWS}"
        if degrees_of_freedom(self._shares)[0] < _MIN_DEGREES_OF_FREEDOM:
            return "no interval: its rows lie in fewer than about three communities"
        return None

    def spread(self, influence: np.ndarray) -> Spread:
        if self.refusal:
            return Spread.refused(influence.shape[1], self.refusal)
        parts = [self._spread(influence[:, start : start + LANES]) for start in range(0, influence.shape[1], LANES)]
        return Spread.of(*map(np.concatenate, zip(*parts, strict=True)))

    def correction(self, influence: np.ndarray) -> Correction:
        return self._correction(self._standardised(influence)[0])

    def _spread(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, sizes = self._standardised(influence)
        correction = self._correction(values)
        # A community's share is between that of its rows and that of the statistic's squares. The second is noisy,
        # so it counts in full only where one community holds them all.
        squares = self._members @ values**2 / len(values)
        shares = self._shares + (squares - self._shares) * (1 + squares.max(axis=0)) / 2
        expected = len(values) * correction.between
        errors, freedom = corrected(self._members @ values, shares, expected, correction)
        return sizes * errors, freedom

    def _standardised(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each unit's values, centred and scaled so that float32 can hold any of them, and the scales."""
        values = self._less_fixed_effects(self._units @ influence)
        values -= values.mean(axis=0)
        sizes = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
        return values / np.where(sizes > 0, sizes, 1), sizes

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

    def _correction(self, values: np.ndarray) -> Correction:
        if self._bootstrap.crossing.relation.degrees.any():
            return self._candidates.correct(self._moments(values))
        none = np.zeros(values.shape[1])
        return Correction(none, none, none + 1)

    def _block(self, values: np.ndarray) -> np.ndarray:
        block = empty_block(len(self._bootstrap.communities), values.shape[1])
        block[:] = 0
        block[self._nodes] = values
        return block

    @cached_property
    def _centring(self) -> float:
        """Centring takes this share of the communities' variance from the covariance on the crossing links."""
        marks = self._block(np.ones((1, 1)))
        return column_dots(marks, self._bootstrap.crossing @ marks)[0] / len(self._nodes) ** 2

    def _moments(self, values: np.ndarray) -> Moments:
        bootstrap, block = self._bootstrap, self._block(values)
        between = (1 / (1 - self._shares[:, 0])) @ (self._members @ values) ** 2
        lagged = bootstrap.crossing @ block
        crossing = column_dots(block, lagged) + self._centring * between
        bootstrap.weights.product(block, out=lagged)
        square, near = column_dots(block, block), column_dots(block, lagged)
        far = column_dots(lagged, bootstrap.weights.product(lagged, out=block))
        return Moments(square, near, far, crossing, between)

    @cached_property
    def _candidates(self) -> Candidates:
        """The variance of Σ a_i u_i with u = Gε is ‖Gᵀa‖². A sum has a = 1, and a product has the other factor."""
        references = self._bootstrap.references
        factors = int(np.clip(references[0].shape[1] // 8, 1, 15))
        loadings = np.ones((len(self._nodes), len(RHOS), 1 + factors), np.float32)
        moments, squares = [], []
        for at, reference in enumerate(references):
            field = _centred(reference.take(self._nodes, axis=0))
            both = np.hstack([field, _centred(field * np.roll(field, 1, axis=1))])
            moments.append(self._moments(both))
            loadings[:, at, 1:] = field[:, :factors]
            others = np.mean(field[:, factors:] ** 2, axis=1, dtype=float)
            squares.append([moments[-1].square[: field.shape[1]].mean(), np.mean(others @ field[:, :factors] ** 2)])
        block = self._block(loadings.reshape(len(loadings), -1))
        del loadings
        reach = resolvents(self._bootstrap.weights.transposed, [RHOS.repeat(1 + factors)], block, _TOLERANCE)[0]
        true = column_dots(reach, reach).reshape(len(RHOS), -1)
        true = np.column_stack([true[:, 0], true[:, 1:].mean(axis=1)]) / squares
        families = np.split(np.stack(moments, axis=1), 2, axis=2)
        return Candidates.of_families([(Moments(*each), own) for each, own in zip(families, true.T, strict=True)])


def degrees_of_freedom(shares: np.ndarray) -> np.ndarray:
    """Satterthwaite's, for V with a column of the communities' shares for each statistic."""
    ratios = shares**2 / np.maximum(1 - shares, 1e-6)
    freedom = 1 / (np.sum(shares**2, axis=0) + ratios.sum(axis=0) ** 2 - np.sum(ratios**2, axis=0))
    return np.where(shares.max(axis=0) < 1 - 1e-6, freedom, 0)


def corrected(
    sums: np.ndarray, shares: np.ndarray, expected: np.ndarray, correction: Correction
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors and degrees of freedom, from the communities' sums and shares and the expected V."""
    freedom = degrees_of_freedom(shares)
    between = np.sum(sums**2 / np.maximum(1 - shares, 1e-6), axis=0)
    between = (freedom * between + _PRIOR_COMMUNITIES * expected) / (freedom + _PRIOR_COMMUNITIES)
    freedom = 1 / (1 / np.maximum(freedom, _LEAST_DEGREES_OF_FREEDOM) + _COST_OF_DOUBT * correction.doubt / 2)
    return np.sqrt(between * np.exp(correction.log_factor)), freedom


def sums_by(groups: np.ndarray) -> csc_array:
    """The matrix that adds up the rows of each group."""
    return csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=float).astype(values.dtype)
