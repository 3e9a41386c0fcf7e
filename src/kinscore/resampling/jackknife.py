"""The community bootstrap for a statistic without influence values: leave out a group of communities at a time.

That gives the communities' sums but not the rows' values, whose autocorrelation sizes the dependence between
communities. So that is sized on the dataset's variable that the sums follow most closely, and scaled by how the
statistic's design effect compares with that variable's. Leaving out random rows gives the design effect.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from kinscore.data import Dataset
from kinscore.linalg.product import LANES
from kinscore.resampling.community import CommunityBootstrap, corrected, refusal, resamples_giants, with_giants
from kinscore.resampling.community_moments import sums_by
from kinscore.resampling.contract import Spread
from kinscore.resampling.crossing import Correction
from kinscore.resampling.methods import community_bootstrap
from kinscore.seeds import generator
from kinscore.units import Units

# The statistic without a set of rows, and that set's shares of all rows and of the labelled ones.
_LeftOut: TypeAlias = tuple[list[float], list[float]]


def community_jackknife(
    data: Dataset, statistic: Callable[[Dataset], np.ndarray], value: np.ndarray, most_groups: int, seed: int
) -> tuple[Units[_LeftOut], Callable[[list[_LeftOut]], Spread]]:
    """Return a unit for each set of rows to leave out, and the function that makes the spread of their results."""
    data_seen, random = data.observed, generator(seed, "jackknife")
    labelled = data_seen.labelled if data_seen.labelled.any() else np.ones(len(data), bool)
    # The statistic may rest on the labelled rows or on all, so both are shared out.
    mass = (labelled + labelled.mean()) / 2
    bootstrap = community_bootstrap(data, seed, mass)
    by_unit = _dealt(bootstrap.communities, np.bincount(bootstrap.units, mass), most_groups)
    groups = by_unit[bootstrap.units]
    shares = np.bincount(groups, mass)[:, None] / mass.sum()
    if note := refusal(len(by_unit), shares):
        return {}, lambda _: Spread.refused(len(value), note)
    giants = (bootstrap.giants[bootstrap.units] != 0).T.tocsr()
    giant_shares = giants @ mass / mass.sum()
    has_giants = resamples_giants(giant_shares, contrasts=False)
    chosen = np.flatnonzero(has_giants & (giant_shares > 0) & (giant_shares < 1 - 1e-9))[:most_groups]
    count, shuffled = len(shares), random.permutation(by_unit)[bootstrap.units]
    sets: list[Callable[[], np.ndarray]] = [
        *(partial(np.equal, dealt, group) for dealt in (groups, shuffled) for group in range(count)),
        *(partial(lambda at: giants[at].toarray(), at) for at in chosen),
    ]

    def without(marks: Callable[[], np.ndarray]) -> _LeftOut:
        is_out = marks()
        return list(statistic(data.take(np.flatnonzero(~is_out)))), [is_out.mean(), is_out[labelled].mean()]

    def spread_of(results: list[_LeftOut]) -> Spread:
        sums, scattered = _sums(value, results[:count]), _sums(value, results[count : 2 * count])
        between, independent = (np.sum(each**2 / (1 - shares), axis=0) for each in (sums, scattered))
        design_effect = np.divide(between, independent, out=np.ones(len(value)), where=independent > 0)
        correction = _borrowed(data_seen, np.flatnonzero(labelled), bootstrap, groups, sums, design_effect)
        found = corrected(sums, shares.repeat(len(value), axis=1), np.fmax(between, independent), correction)
        if has_giants:
            found = with_giants(*found, _sums(value, results[2 * count :]), giant_shares[chosen])
        return Spread.of(*found)

    return {f"without set {number}": partial(without, marks) for number, marks in enumerate(sets, 1)}, spread_of


def _sums(value: np.ndarray, found: Sequence[_LeftOut]) -> np.ndarray:
    """Return each set's summed influence, from the change that leaving it out makes."""
    left, shares = map(np.array, zip(*found, strict=True))
    # A total falls with the size of what is left out, which is no sampling error. It may be over all rows or labels.
    options = [
        (1 - own[:, None]) * (value - left - np.outer(own / own.sum(), np.sum(value - left, axis=0)))
        for own in shares.T
        if own.any()
    ]
    sums = np.where(np.sum(options[0] ** 2, axis=0) < np.sum(options[-1] ** 2, axis=0), options[0], options[-1])
    # Rounding alone can move a statistic that is in truth constant.
    return np.where(np.abs(sums) < 1e-13 * np.abs(value), 0, sums)


def _dealt(communities: np.ndarray, mass: np.ndarray, most: int) -> np.ndarray:
    """Number each unit's group. Communities go to the groups in turn, largest first."""
    order = np.argsort(-np.bincount(communities, mass), kind="stable")
    return (np.argsort(order) % most)[communities]


def _borrowed(
    data: Dataset,
    rows: np.ndarray,
    bootstrap: CommunityBootstrap,
    groups: np.ndarray,
    sums: np.ndarray,
    design_effect: np.ndarray,
) -> Correction:
    design, sample = data.features.encoded[1], bootstrap.on(rows)
    variables = design.take(rows).dot(np.eye(design.width, min(LANES, design.width)))[:, 1:]
    if data.labelled.any():
        variables = np.hstack([data.task.as_columns(data.target[rows])[:, :LANES], variables])
    variables = variables[:, np.ptp(variables, axis=0) > 0]
    if sample.refusal or not variables.size:
        return Correction(*np.zeros((3, len(design_effect))))
    variables = variables - variables.mean(axis=0)
    own_sums = sums_by(groups)[:, rows] @ variables
    closest = np.argmax(np.abs(np.nan_to_num(sums).T @ own_sums) / (np.linalg.norm(own_sums, axis=0) + 1e-300), axis=1)
    log_factor, doubt, between = (each[closest] for each in sample.correction(variables))
    power = np.clip(np.log(np.fmax(design_effect, 1)) / np.log(np.maximum(between, 1.01)), 0, 1)
    return Correction(power * log_factor, power**2 * doubt, between)
