"""Summaries of a row's neighbours, as named inputs that a tree can ask about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.caching import cached_property
from kinscore.data import Dataset
from kinscore.data.columns import category_codes, commonest_levels, kind_of
from kinscore.graph import Relation, SharedEntities
from kinscore.models.contract import directions, other_relations
from kinscore.models.trees.columns import Column, columns_of, read_columns
from kinscore.stored import stored

# Of a feature's categories, only the commonest are counted among the neighbours.
_COUNTED_LEVELS = 32
# A shared entity's total less the row's own part leaves this much rounding, as a share of the degree.
_ROUNDING = 1e-9


@stored("tree_aggregate")
@dataclass(frozen=True)
class Aggregate:
    """:param link: a relation's name, and whether it is followed backwards.
    :param source: the neighbours' feature or target; None for ``degree``. A category lists the levels that count.
    """

    function: str
    link: tuple[str, bool]
    source: Column | None = None

    @property
    def name(self) -> str:
        over, source = f"over {self.link[0]}{' (incoming)' * self.link[1]}", self.source
        if source is None:
            return f"{self.function} {over}"
        part = source.levels[0] if source.is_category and self.function != "mode" else source.part
        suffix = "" if part is None else f"[{part}]" if source.kind == "vector" else f" = {part}"
        return f"{self.function} of {source.feature}{suffix} {over}"

    @property
    def column(self) -> Column:
        if self.source is not None and self.function == "mode":
            return Column(self.name, "category", levels=self.source.levels)
        return Column(self.name, "number")

    def read(self, data: Dataset) -> pa.Array:
        """Return its value on every row."""
        relation = directions(data).get(self.link)
        if relation is None:
            raise other_relations([self.link[0]], data)
        if self.source is None:
            return pa.array(rounded(relation.degrees))
        is_label = self.source.feature == data.task.target
        values = source_values([self.source], labels_of(data) if is_label else data.features.columns, len(data))
        found = Summary(relation, values, data.ids).of(self.function)[:, 0]
        if self.function == "mode":
            return pa.array(self.source.levels).take(pa.array(np.nan_to_num(found).astype(int), mask=np.isnan(found)))
        return pa.array(found, mask=np.isnan(found))


def labels_of(data: Dataset) -> dict[str, pa.Array]:
    """Return the known labels as if they were a feature."""
    return {data.task.target: data.task.as_feature(data.observed.target)}


def sources_of(name: str, feature: pa.Array) -> list[Column]:
    """Return the parts of a feature that are summarised. Every row counts, as neighbours may all be unlabelled."""
    if (kind := kind_of(feature)) in ("number", "vector"):
        return list(columns_of({name: feature}, np.arange(0)))
    levels = tuple(sorted(commonest_levels(feature, _COUNTED_LEVELS)))
    if kind == "category" and levels:
        return [Column(name, kind, levels=levels)]
    return [Column(name, kind, level) for level in levels]


def source_values(sources: list[Column], features: Mapping[str, pa.Array], size: int) -> np.ndarray:
    """Return a column for each source, or for each level of a single category. NaN stands for NULL."""
    values = read_columns(sources, features, np.arange(size)).T
    if sources[0].is_category:
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(sources[0].levels)))
    return np.ascontiguousarray(values)


def rounded(values: np.ndarray) -> np.ndarray:
    """Keep 24 bits, so that sums which differ by their order alone are equal."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.astype(np.float32).astype(float), exponent)


@dataclass(frozen=True, eq=False)
class Summary:
    """What each row's neighbours hold, of some columns. Means and counts are weighted as the links are.

    :param noise: is added to the means, and so to the counts and the mode.
    """

    relation: Relation
    values: np.ndarray
    ids: pa.Array
    noise: np.ndarray | float = 0.0

    def every(self, sources: list[Column], link: tuple[str, bool], extremes: bool) -> Iterator["Found"]:
        """Yield the aggregates that suit the sources, and their values. Of equal splits the first is kept."""
        is_flag = np.all((self.values == 0) | (self.values == 1) | np.isnan(self.values), axis=0)
        is_flag &= extremes or sources[0].is_category
        if sources[0].is_category:
            yield [Aggregate("mode", link, sources[0])], self.of("mode")
            sources = [replace(sources[0], levels=(level,)) for level in sources[0].levels]
        numeric = ("mean", "min", "max") if extremes else ("mean",)
        for functions, suited in ((("exists", "proportion", "count"), is_flag), (numeric, ~is_flag)):
            for function in functions if suited.any() else ():
                aggregates = [Aggregate(function, link, sources[at]) for at in np.flatnonzero(suited)]
                yield aggregates, self.of(function)[:, suited]

    def of(self, function: str) -> np.ndarray:
        """Where no neighbour has a value, ``count`` and ``exists`` are 0 and the others NaN."""
        if function in ("min", "max"):
            sign = 1 if function == "max" else -1
            return sign * self._largest(sign * self.values)
        if function == "mode":
            return np.where(self._mass[:, :1] > 0, np.nan_to_num(rounded(self._mean)).argmax(axis=1)[:, None], np.nan)
        if function in ("mean", "proportion"):
            return rounded(self._mean)
        count = np.nan_to_num(self._mean * self._mass)
        return rounded(count) if function == "count" else (count > _ROUNDING * self._mass).astype(float)

    @cached_property
    def _mass(self) -> np.ndarray:
        is_known, degrees = ~np.isnan(self.values), self.relation.degrees[:, None]
        return degrees if is_known.all() else self.relation.product(is_known.astype(float))

    @cached_property
    def _mean(self) -> np.ndarray:
        sums = self.relation.product(np.nan_to_num(self.values))
        return np.divide(sums, self._mass, out=np.full(sums.shape, np.nan), where=self._mass > 0) + self.noise

    def _largest(self, values: np.ndarray) -> np.ndarray:
        relation = self.relation
        if isinstance(relation, SharedEntities):
            holders, ids = csr_array(relation.members.T), category_codes(self.ids)
            found = [_largest_of_others(relation.dependants, holders, ids, each) for each in values.T.copy()]
        else:
            links = relation.to_scipy()
            found = [_row_maxima(links, each[links.indices]) for each in values.T.copy()]
        return np.column_stack(found)


Found = tuple[list[Aggregate], np.ndarray]


def _row_maxima(matrix: csr_array, entries: np.ndarray) -> np.ndarray:
    found, filled = np.full(matrix.shape[0], np.nan), np.diff(matrix.indptr) > 0
    found[filled] = np.fmax.reduceat(entries, matrix.indptr[:-1][filled])
    return found


def _largest_of_others(dependants: csr_array, holders: csr_array, ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each entity keeps its largest value, the id that holds it, and the largest of any other id."""
    held, holder, sizes = values[holders.indices], ids[holders.indices], np.diff(holders.indptr)
    first = _row_maxima(holders, held)
    leader = _row_maxima(holders, np.where(held == np.repeat(first, sizes), holder, np.nan))
    second = _row_maxima(holders, np.where(holder == np.repeat(leader, sizes), np.nan, held))
    entity, asker = dependants.indices, np.repeat(ids, np.diff(dependants.indptr))
    return _row_maxima(dependants, np.where(leader[entity] == asker, second[entity], first[entity]))
