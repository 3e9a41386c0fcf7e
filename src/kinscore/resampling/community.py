"""The community bootstrap: resample whole communities, and correct for the dependence that crosses them.

For a statistic whose error is Σz over the rows, the variance of the replicates has a closed form,
V = Σ_g (Σ_{i∈g} z_i)² / (1 − p_g) with p_g a community's share, so none are drawn. V misses the covariance
between communities, which ``crossing`` sizes from processes simulated on the same graph.
"""

import numpy as np

from kinscore.caching import cached_property
from kinscore.graph import Relation
from kinscore.graph.communities import find_communities
from kinscore.linalg.conjugate_gradients import solve_positive
from kinscore.linalg.product import LANES
from kinscore.resampling.community_moments import Observed, Partition, sums_by
from kinscore.resampling.contract import Bootstrap, Sample, Spread
from kinscore.resampling.crossing import Candidates, Correction
from kinscore.resampling.pseudo_units import split_giants

# A community holds at most this share of the labelled rows, or eight of them.
_MAX_SHARE = 1 / 25
_MIN_DEGREES_OF_FREEDOM = 2
_MIN_ROWS = 20
_GIANTS_FOR_A_LEVEL = 5
# The variance that the candidates expect counts as this many communities. It is all there is for a term that rests
# on one community, as that leaves no residual there.
_PRIOR_COMMUNITIES = 2
_LEAST_DEGREES_OF_FREEDOM = 3
# Doubt about the factor costs this share of the degrees of freedom that a χ² with the same variance would. It is
# under one because the doubt is lopsided: mostly none, sometimes much.
_COST_OF_DOUBT = 0.6
# A giant hub makes the doubt large, and Student's t with a fraction of a degree has quantiles in the billions.
_DEGREES_IN_ANY_DOUBT = 2


class CommunityBootstrap(Bootstrap):
    """Finds the communities and simulates the reference processes once, for any number of statistics.

    A shared entity too large for one community joins nobody. What its members have in common is taken out
    before the communities are resampled, and such giants are then resampled by themselves.

    :param labelled: marks, or weighs, the rows that the communities should share out evenly.
    :param entities: in a panel, each row's entity. An entity's rows are resampled as one.
    """

    def __init__(self, graph: Relation, labelled: np.ndarray, seed: int, entities: np.ndarray | None = None) -> None:
        self.units = np.arange(graph.size) if entities is None else entities
        if entities is not None:
            labelled = np.bincount(entities, labelled) > 0
            graph = graph.regroup(entities, entities, len(labelled))
        self._graph, self.giants = split_giants(graph)
        self._labelled, self.is_labelled, self._seed = labelled, labelled > 0, seed
        self._last: RowSample | None = None

    @cached_property
    def partition(self) -> Partition:
        graph, labelled = self._graph.undirected(), self._labelled
        return Partition(graph, find_communities(graph, labelled, max(8, _MAX_SHARE * labelled.sum())), self._seed)

    @property
    def communities(self) -> np.ndarray:
        return self.partition.communities

    def on(self, rows: np.ndarray) -> "RowSample":
        # Coefficients and metrics mostly ask for the same rows.
        sample = self._last
        if sample is None or not np.array_equal(sample.rows, rows):
            sample = self._last = RowSample(self, rows)
        return sample


class RowSample(Sample):
    def __init__(self, bootstrap: CommunityBootstrap, rows: np.ndarray) -> None:
        nodes, units = np.unique(bootstrap.units[rows], return_inverse=True)
        self.rows, self._units, self._giants = rows, sums_by(units), bootstrap.giants[nodes].astype(float)
        self._observed = Observed(bootstrap.partition, nodes)
        self._has_crossing = bool(bootstrap.partition.crossing.relation.degrees.any())
        self.refusal = refusal(int(bootstrap.is_labelled[nodes].sum()), self._observed.shares)

    def spread(self, influence: np.ndarray, contrasts: bool = False) -> Spread:
        if self.refusal:
            return Spread.refused(influence.shape[1], self.refusal)
        starts = range(0, influence.shape[1], LANES)
        parts = [self._spread(influence[:, start : start + LANES], contrasts) for start in starts]
        return Spread.of(*map(np.concatenate, zip(*parts, strict=True)))

    def correction(self, influence: np.ndarray) -> Correction:
        return self._correction(self._standardised(influence)[0], contrasts=False)

    def _spread(self, influence: np.ndarray, contrasts: bool) -> tuple[np.ndarray, np.ndarray]:
        values, sizes = self._standardised(influence)
        correction, members, shares = self._correction(values, contrasts), self._observed.members, self._observed.shares
        # A community's share is between that of its rows and that of the statistic's squares. The second is noisy,
        # so it counts in full only where one community holds them all.
        squares = members @ values**2 / len(values)
        shares = shares + (squares - shares) * (1 + squares.max(axis=0)) / 2
        errors, freedom = corrected(members @ values, shares, len(values) * correction.between, correction)
        giant_shares = self._giants.sum(axis=0) / len(values)
        if not resamples_giants(giant_shares, contrasts):
            return sizes * errors, freedom
        totals = self._units @ influence
        return with_giants(sizes * errors, freedom, self._giants.T @ (totals - totals.mean(axis=0)), giant_shares)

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

    def _correction(self, values: np.ndarray, contrasts: bool) -> Correction:
        if not self._has_crossing:
            none = np.zeros(values.shape[1])
            return Correction(none, none, none + 1)
        return (self._for_contrasts if contrasts else self._for_any).correct(self._observed.moments(values))

    @cached_property
    def _for_any(self) -> Candidates:
        return Candidates.of(self._observed.simulated.families, self._observed.simulated.pairs)

    @cached_property
    def _for_contrasts(self) -> Candidates:
        """A contrast's influence is a product, which the slow drift of a whole graph does not reach."""
        return Candidates.of(self._observed.simulated.families[1:], self._observed.simulated.pairs)


def refusal(rows: int, shares: np.ndarray) -> str | None:
    """Say why so many rows, with a column of their communities' shares, can support no interval."""
    if rows < _MIN_ROWS:
        return f"no interval: it rests on {rows} rows, and needs {_MIN_ROWS}"
    if degrees_of_freedom(shares)[0] < _MIN_DEGREES_OF_FREEDOM:
        return "no interval: its rows lie in fewer than about three communities"
    return None


def degrees_of_freedom(shares: np.ndarray) -> np.ndarray:
    """Satterthwaite's, for V with a column of the communities' shares for each statistic."""
    ratios = shares**2 / np.maximum(1 - shares, 1e-6)
    inverse = np.sum(shares**2, axis=0) + ratios.sum(axis=0) ** 2 - np.sum(ratios**2, axis=0)
    return np.divide(1, inverse, out=np.zeros_like(inverse), where=shares.max(axis=0) < 1 - 1e-6)


def corrected(
    sums: np.ndarray, shares: np.ndarray, expected: np.ndarray, correction: Correction
) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors and degrees of freedom, from the communities' sums and shares and the expected V."""
    freedom = degrees_of_freedom(shares)
    between = np.sum(sums**2 / np.maximum(1 - shares, 1e-6), axis=0)
    between = (freedom * between + _PRIOR_COMMUNITIES * expected) / (freedom + _PRIOR_COMMUNITIES)
    freedom = 1 / (1 / np.maximum(freedom, _LEAST_DEGREES_OF_FREEDOM) + _COST_OF_DOUBT * correction.doubt / 2)
    return np.sqrt(between * np.exp(correction.log_factor)), np.maximum(freedom, _DEGREES_IN_ANY_DOUBT)


def resamples_giants(shares: np.ndarray, contrasts: bool) -> bool:
    """A few giants are the whole population, so a level takes them as given. They can still confound a contrast."""
    return bool(np.count_nonzero((shares > 0) & (shares < 1)) >= (1 if contrasts else _GIANTS_FOR_A_LEVEL))


def with_giants(
    errors: np.ndarray, freedom: np.ndarray, sums: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add the variance that the giants' sums show beyond what the communities explain."""
    sums, shares = sums[shares < 1], shares[shares < 1]
    excess = np.maximum((1 / (1 - shares)) @ sums**2 - shares.sum() * errors**2, 0)
    total = errors**2 + excess
    part = np.divide(excess, total, out=np.zeros_like(total), where=total > 0)
    own_freedom = max(1, shares.sum() ** 2 / (shares @ shares) - 1)
    return np.sqrt(total), 1 / ((1 - part) ** 2 / freedom + part**2 / own_freedom)
