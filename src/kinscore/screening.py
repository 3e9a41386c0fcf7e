"""Test each feature against the target, allowing for the autocorrelation of both.

Two unrelated variables that each vary smoothly over the graph look correlated far more often than the usual test
allows. The statistic is the same, Σ x y of the centred values, but its variance is the community bootstrap's.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import stdtr

from kinscore.data import Dataset, Features
from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.linalg.product import LANES
from kinscore.linalg.threads import own_threads
from kinscore.records import to_table
from kinscore.resampling import Bootstrap, Sample, make_bootstrap
from kinscore.resampling.pseudo_units import Units

_CONSTANT = "undefined: it or the target is constant among the training rows"

SCREENING = pa.schema(
    [(name, pa.string()) for name in ("feature", "term", "label")]
    + [(name, pa.float64()) for name in ("correlation", "p_value", "naive_p_value")]
    + [("note", pa.string())]
)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """The training rows' encoded features and centred target, and the correlation of each column with each."""

    design: Design
    target: np.ndarray
    means: np.ndarray
    correlations: np.ndarray

    @classmethod
    def of(cls, design: Design, target: np.ndarray) -> "_Pairs":
        ones, target = np.ones((len(design), 1)), target - target.mean(axis=0)
        means, squares = (each / len(design) for each in (design.transposed_dot(ones), design.gram_diagonal(ones)))
        variances = np.where(squares - means**2 > 1e-9 * squares, squares - means**2, np.nan)
        spreads = np.sqrt(variances * np.where(target.any(axis=0), np.mean(target**2, axis=0), np.nan))
        return cls(design, target, means[:, 0], np.clip(design.transposed_dot(target) / len(design) / spreads, -1, 1))

    def naive_p_values(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        freedom, squared = len(self.design) - 2, self.correlations[terms, labels] ** 2
        return 2 * stdtr(freedom, -np.sqrt(freedom * squared / np.maximum(1 - squared, 1e-300)))

    def p_values(self, terms: np.ndarray, labels: np.ndarray, sample: Sample) -> tuple[np.ndarray, list[str | None]]:
        picks = (np.arange(self.design.width)[:, None] == terms).astype(float)
        feature, target = self.design.dot(picks) - self.means[terms], self.target[:, labels]
        products = feature * target
        # A rare value that happens to miss a rare class shows less variance than it would have under the null.
        expected, seen = np.sum(feature**2, axis=0) * np.mean(target**2, axis=0), np.sum(products**2, axis=0)
        spread = sample.spread(products, contrasts=True)
        return spread.p_values(products.sum(axis=0) * np.sqrt(np.minimum(1, seen / expected))), spread.notes


@own_threads()
def screen(data: Dataset, *, seed: int = 0, bootstrap: Bootstrap | None = None) -> pa.Table:
    """Return a row for each feature, with its strongest correlation with the target and two p-values.

    A feature with several terms, or a target with several classes, has a test for each pair. Simes' rule makes them
    one p-value, from the 16 strongest.
    """
    Units.of(data)
    data, names = data.observed, list(data.features.columns)
    if not names or len(data.training_rows) < 3:
        return to_table([{"feature": name, "note": "undefined: there are too few labels"} for name in names], SCREENING)
    (encoding, design), rows = data.features.encoded, data.training_rows
    target, classes = data.task.as_columns(data.target[rows]), _class_names(data)
    pairs = _Pairs.of(design.take(rows), target[:, -len(classes) :])
    strongest = {name: _strongest(pairs.correlations, own) for name, own in _columns_by_feature(encoding).items()}
    terms, labels = np.concatenate([cells for cells, _ in strongest.values()], axis=1)
    sample, p_values, notes = (bootstrap or make_bootstrap(data, seed=seed)).on(rows), np.empty(len(terms)), []
    for start in range(0, len(terms), LANES):
        part = slice(start, start + LANES)
        p_values[part], refused = pairs.p_values(terms[part], labels[part], sample)
        notes += refused
    naive, end = pairs.naive_p_values(terms, labels), 0
    found: dict[str, dict[str, Any]] = {name: {"feature": name, "note": _CONSTANT} for name in names}
    for name, (cells, tests) in strongest.items():
        start, end = end, end + cells.shape[1]
        if tests:
            found[name] |= {
                "term": encoding.terms[terms[start]],
                "label": classes[labels[start]],
                "correlation": pairs.correlations[terms[start], labels[start]],
                "p_value": _simes(p_values[start:end], tests),
                "naive_p_value": _simes(naive[start:end], tests),
                "note": notes[start],
            }
    return to_table(found.values(), SCREENING)


def select_features(data: Dataset, level: float | None, seed: int) -> Dataset:
    """Drop the features whose p-value is above the level, if one is given. One that cannot be tested stays."""
    if level is None:
        return data
    dropped = {row["feature"] for row in screen(data, seed=seed).to_pylist() if (row["p_value"] or 0) > level}
    columns = {name: column for name, column in data.features.columns.items() if name not in dropped}
    return replace(data, features=Features(len(data), columns, data.features.basis)) if dropped else data


def _class_names(data: Dataset) -> list[str | None]:
    """The target's columns that are tested. Of two classes, the second says it all."""
    classes = getattr(data.task, "classes", None)
    names = [None] if classes is None else classes.cast("string").to_pylist()
    return names[1:] if len(names) == 2 else names


def _columns_by_feature(encoding: Encoding) -> dict[str, np.ndarray]:
    names = [feature.name for feature in encoding.features for _ in feature.terms]
    owners = np.array(names + [feature.name for feature in encoding.features if feature.marks_null], object)
    return {feature.name: 1 + np.flatnonzero(owners == feature.name) for feature in encoding.features}


def _strongest(correlations: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the terms and classes of the largest correlations, as two rows, and how many are defined."""
    sizes = np.abs(correlations[columns])
    tests = int(np.count_nonzero(~np.isnan(sizes)))
    terms, labels = np.divmod(np.argsort(-sizes.ravel(), kind="stable")[: min(tests, LANES)], correlations.shape[1])
    return np.array([columns[terms], labels]), tests


def _simes(p_values: np.ndarray, tests: int) -> float:
    adjusted = np.sort(p_values) * tests / np.arange(1, len(p_values) + 1)
    return np.nan if np.isnan(adjusted[0]) else min(1.0, float(np.nanmin(adjusted)))
