"""The bootstrap of a user's own statistic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kinscore import units
from kinscore.data import Dataset
from kinscore.data.targets import check_labels
from kinscore.errors import DataError, JobError
from kinscore.linalg.threads import own_threads
from kinscore.resampling.arguments import check_whole
from kinscore.resampling.contract import Spread
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.jackknife import community_jackknife
from kinscore.resampling.methods import METHODS, make_bootstrap, method_for
from kinscore.resampling.pseudo_units import Units
from kinscore.resampling.subgraph import SubgraphBootstrap
from kinscore.resampling.time_blocks import TimeBootstrap

_LEAST_REPLICATES = 10
_TAKEN_BY = {"size": "subgraph", "alpha": "subgraph", "bandwidth": "hac"}


@dataclass(frozen=True, eq=False)
class Resampled:
    """The figures have the statistic's shape: a number, an array, or a dict. They are NaN where ``note`` says why.

    :param replicates: the statistic on each pseudosample, a row each. The community method draws none.
    """

    value: Any
    std_error: Any
    lower: Any
    upper: Any
    method: str
    replicates: np.ndarray | None = None
    note: str | None = None


@dataclass(frozen=True, eq=False)
class Resampling:
    """A bootstrap before its replicates are computed. ``combine`` takes their results, in order."""

    value: np.ndarray
    replicates: units.Units[Any]
    combine: Callable[[list[Any]], Resampled]

    @own_threads()
    def result(self) -> Resampled:
        return self.combine(list(units.gather(self.replicates, "Replicates").values()))


class _Statistic:
    """A user's function, made to return a flat array."""

    def __init__(self, function: Callable[[Dataset], Any], data: Dataset) -> None:
        self._function, first = function, function(data)
        self._names = list(first) if isinstance(first, Mapping) else None
        self._shape = self._numbers(first).shape
        self.value = self._numbers(first).ravel()

    def __call__(self, data: Dataset) -> np.ndarray:
        numbers = self._numbers(self._function(data))
        if numbers.shape != self._shape:
            raise DataError(
                f"statistic: it has shape {self._shape} on the data and {numbers.shape} on a resample. Return the "
                "same figures each time or, for the mean of a value per row, pass those values in its place."
            )
        return numbers.ravel()

    def _numbers(self, result: Any) -> np.ndarray:
        if self._names is not None:
            result = [result.get(name, np.nan) for name in self._names]
            if any(map(np.ndim, result)):
                raise JobError("statistic: each value of its dict must be one number. Give each figure its own key.")
        numbers = np.asarray(result)
        if numbers.dtype.kind not in "biuf" or not numbers.size:
            raise JobError(f"statistic: return a number, an array or a dict of numbers, not {type(result).__name__}.")
        return numbers.astype(float)

    def shaped(self, numbers: np.ndarray) -> Any:
        numbers = numbers.reshape(self._shape)
        if self._names is not None:
            return dict(zip(self._names, numbers.tolist(), strict=True))
        return numbers if self._shape else float(numbers)


def bootstrap(
    data: Dataset,
    statistic: Callable[[Dataset], Any] | np.ndarray,
    method: str = "community",
    *,
    level: float = 0.95,
    replicates: int = 100,
    seed: int = 0,
    size: int | None = None,
    alpha: float | None = None,
    bandwidth: int | None = None,
) -> Resampled:
    """Return a statistic with its standard error and interval.

    :param statistic: a function of a dataset. Or a value for each row, NaN where there is none, for their mean.
    :param replicates: the pseudosamples to draw or, for ``community``, the most groups to leave out in turn.
    :param size: of a subgraph, and ``alpha`` the weight of attributes in relinking; for ``subgraph`` alone.
    :param bandwidth: in hops; for ``hac`` alone.
    """
    return resampling(
        data, statistic, method, level, replicates, seed, size=size, alpha=alpha, bandwidth=bandwidth
    ).result()


@own_threads()
def resampling(
    data: Dataset,
    statistic: Callable[[Dataset], Any] | np.ndarray,
    method: str,
    level: float,
    replicates: int,
    seed: int,
    **given: float | None,
) -> Resampling:
    options: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
    _check(data, method, level, replicates, seed, options)
    method = method_for(data, method)
    if not callable(statistic):
        mean = _of_mean(data, _row_values(statistic, len(data)), method, level, seed, options)
        return Resampling(mean.value, {}, lambda _: mean)
    if method == "hac":
        raise JobError('method: hac needs a value for each row. Pass those, or use "community" for a function.')
    function = _Statistic(statistic, data)
    bounded = partial(_result, function.value, level=level, method=method, shaped=function.shaped)
    if method == "community":
        left_out, spread_of = community_jackknife(data, function, function.value, replicates, seed)
        return Resampling(function.value, left_out, lambda results: bounded(spread_of(results)))
    resampler = make_bootstrap(data, method, seed, **options)
    assert isinstance(resampler, SubgraphBootstrap | IidBootstrap | TimeBootstrap)
    freedom = min(replicates - 1.0, resampler.degrees_of_freedom if isinstance(resampler, TimeBootstrap) else np.inf)

    def replicate(number: int) -> list[float]:
        return list(function(resampler.pseudosample(number)))

    def combine(results: list[list[float]]) -> Resampled:
        """Pseudo-graphs can be off centre, so their spread is used and not their quantiles."""
        drawn = np.array(results)
        spread = Spread.of(drawn.std(axis=0, ddof=1), np.full(drawn.shape[1], freedom))
        return replace(bounded(spread), replicates=drawn)

    each = {f"replicate {number + 1}": partial(replicate, number) for number in range(replicates)}
    return Resampling(function.value, each, combine)


def _of_mean(
    data: Dataset, values: np.ndarray, method: str, level: float, seed: int, options: Mapping[str, Any]
) -> Resampled:
    is_known = ~np.isnan(values)
    mean = values[is_known].mean(keepdims=True)
    sample = make_bootstrap(data, method, seed, is_known, **options).on(np.flatnonzero(is_known))
    spread = sample.spread((values[is_known, None] - mean) / is_known.sum())
    return _result(mean, spread, level, method, np.ndarray.item)


def _result(
    value: np.ndarray, spread: Spread, level: float, method: str, shaped: Callable[[np.ndarray], Any]
) -> Resampled:
    reach, note = spread.half_widths(level), next(filter(None, spread.notes), None)
    return Resampled(
        shaped(value), shaped(spread.std_errors), shaped(value - reach), shaped(value + reach), method, note=note
    )


def _check(data: Dataset, method: str, level: float, replicates: int, seed: int, options: Mapping[str, Any]) -> None:
    Units.of(data)
    check_labels(data)
    check_whole("replicates", replicates, _LEAST_REPLICATES)
    check_whole("seed", seed, 0)
    if method not in METHODS:
        raise JobError(f"method: expected one of {', '.join(METHODS)}, not {method!r}.")
    if not isinstance(level, float) or not 0 < level < 1:
        raise JobError(f"level: expected a number between 0 and 1, such as 0.95, not {level!r}.")
    for name in options:
        if method != _TAKEN_BY[name]:
            raise JobError(f'{name}: only method="{_TAKEN_BY[name]}" takes it.')


def _row_values(statistic: Any, rows: int) -> np.ndarray:
    values = np.ma.asarray(statistic)
    if values.dtype.kind not in "biuf" or values.shape != (rows,):
        raise JobError(f"statistic: expected a function of a dataset, or {rows:,} numbers in the order of data.ids.")
    numbers = np.ma.filled(values.astype(float), np.nan)
    if np.isinf(numbers).any() or np.isnan(numbers).all():
        raise DataError("statistic: the values are all NaN, or some are infinite. Use NaN for the rows to leave out.")
    return numbers
