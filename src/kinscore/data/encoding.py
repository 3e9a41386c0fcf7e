"""How a model turns feature columns into a design matrix, and its coefficients back into the user's units."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from kinscore.caching import cached_property
from kinscore.data.columns import as_matrix, commonest_levels, find_feature, indicators, is_known, kind_of
from kinscore.data.design import Design
from kinscore.errors import DataError
from kinscore.linalg.threads import parallel_map
from kinscore.stored import stored

MAX_LEVELS = 1000
MAX_WIDTH = 20_000
# A vector with a smaller share of non-zero cells is held sparse.
_SPARSE_SHARE = 0.2
# A linear effect is trusted this many times as far from the mean as any training row lies.
REACH = 5
_ROWS_FOR_A_RANGE = 20
# Past this many dense cells, half the memory matters more than the last digits.
_SINGLE_PRECISION_CELLS = 30_000_000


@stored("feature_encoding")
@dataclass(frozen=True, eq=False)
class FeatureEncoding:
    """One feature's columns: (value − centre) / scale with NULL at the centre, or indicators of ``levels``.

    :param marks_null: adds a column that is 1 where the feature is NULL.
    :param reach: how far from the centre a value may lie. One beyond it, such as a placeholder, counts as that far.
    """

    name: str
    kind: str
    is_sparse: bool
    centre: np.ndarray
    scale: np.ndarray
    levels: tuple[str, ...]
    marks_null: bool
    reach: np.ndarray | None = None

    @classmethod
    def fit(cls, name: str, column: pa.Array) -> "FeatureEncoding":
        kind, marks_null = kind_of(column), 0 < column.null_count < len(column)
        if kind in ("category", "categories"):
            # The commonest category is the reference, so an unseen or very rare one is scored like it.
            levels = commonest_levels(column, MAX_LEVELS)[1 if kind == "category" else 0 :]
            return cls(name, kind, True, np.zeros(len(levels)), np.ones(len(levels)), levels, marks_null)
        values = as_matrix(column)
        known = ~np.isnan(values)
        used = known & (values != 0)
        if kind == "vector" and used.mean() < _SPARSE_SHARE:
            # One scale for all: standardising word counts one by one would magnify the rarest words.
            size = np.sqrt(np.mean(values[used].astype(float) ** 2)) if used.any() else 1.0
            return cls(name, kind, True, np.zeros(values.shape[1]), np.full(values.shape[1], size), (), marks_null)
        count = np.maximum(known.sum(axis=0), 1)
        centre = np.sum(values, axis=0, where=known, dtype=float) / count
        spread = np.sqrt(np.sum((values - centre.astype(values.dtype)) ** 2, axis=0, where=known, dtype=float) / count)
        is_binary = np.all(values == 1, axis=0, where=used)
        is_constant = spread <= 1e-13 * np.abs(centre)
        extent = np.max(np.abs(values - centre.astype(values.dtype)), axis=0, where=known, initial=0)
        reach = np.where(is_binary | is_constant | (count < _ROWS_FOR_A_RANGE), np.inf, REACH * extent)
        return cls(name, kind, False, centre, np.where(is_binary | is_constant, 1.0, spread), (), marks_null, reach)

    @property
    def terms(self) -> list[str]:
        if self.kind == "number":
            return [self.name]
        if self.kind == "vector":
            return [f"{self.name}[{position}]" for position in range(len(self.centre))]
        return [f"{self.name}={level}" for level in self.levels]

    def apply(self, column: pa.Array) -> np.ndarray | csr_array:
        if self.kind in ("category", "categories"):
            return indicators(column, self.levels)
        values = as_matrix(column)
        if self.is_sparse:
            matrix = csr_array(values).astype(float)
            matrix.data = np.nan_to_num(matrix.data) / self.scale[0]
            return matrix
        assert self.reach is not None
        return np.nan_to_num(np.clip(values - self.centre, -self.reach, self.reach) / self.scale, copy=False)

    def find(self, columns: dict[str, pa.Array]) -> pa.Array:
        return find_feature(columns, self.name, self.kind, len(self.centre))


@stored("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """The design's columns, in order: the intercept, dense features, sparse features, marks of NULL."""

    features: tuple[FeatureEncoding, ...]

    @classmethod
    def fit(cls, columns: dict[str, pa.Array], basis: np.ndarray | None) -> "Encoding":
        def fit_one(name: str) -> FeatureEncoding:
            return FeatureEncoding.fit(
                name, columns[name] if basis is None or basis.all() else columns[name].filter(basis)
            )

        features = parallel_map(fit_one, columns)
        encoding = cls(tuple(sorted(features, key=lambda feature: feature.is_sparse)))
        if len(encoding.terms) > MAX_WIDTH:
            widest = max(features, key=lambda feature: len(feature.centre))
            raise DataError(
                f"features: they make {len(encoding.terms):,} columns, and the limit is {MAX_WIDTH:,}. "
                f'Drop or shorten the widest, "{widest.name}" ({len(widest.centre):,}).'
            )
        return encoding

    @cached_property
    def terms(self) -> list[str]:
        own = [term for feature in self.features for term in feature.terms]
        return ["intercept", *own, *(f"{feature.name} is null" for feature in self.features if feature.marks_null)]

    @property
    def owners(self) -> list[str | None]:
        """The feature that each term belongs to."""
        own = [feature.name for feature in self.features for _ in feature.centre]
        return [None, *own, *(feature.name for feature in self.features if feature.marks_null)]

    def apply(self, columns: dict[str, pa.Array], size: int) -> Design:
        dense_features = [feature for feature in self.features if not feature.is_sparse]
        bounds = np.cumsum([1, *(len(feature.centre) for feature in dense_features)])
        dense = np.empty((size, bounds[-1]), np.float32 if size * bounds[-1] > _SINGLE_PRECISION_CELLS else float)
        dense[:, 0] = 1

        def fill(at: int) -> None:
            dense[:, bounds[at] : bounds[at + 1]] = dense_features[at].apply(dense_features[at].find(columns))

        parallel_map(fill, range(len(dense_features)))
        parts = [feature.apply(feature.find(columns)) for feature in self.features if feature.is_sparse]
        for feature in self.features:
            if feature.marks_null:
                parts.append(csr_array(~is_known(columns[feature.name])[:, None], dtype=float))
        return Design(dense, hstack(parts, format="csr") if parts else csr_array((size, 0)))

    def to_original(self, coefficients: np.ndarray) -> np.ndarray:
        """Map coefficients of the design, a row per term, to those of the raw columns. Further rows pass through."""
        centre = np.concatenate([[0.0], *(feature.centre for feature in self.features)])
        scale = np.concatenate([[1.0], *(feature.scale for feature in self.features)])
        original = np.array(coefficients, dtype=float)
        original[: len(scale)] /= scale[:, None]
        original[0] -= centre @ original[: len(scale)]
        return original
