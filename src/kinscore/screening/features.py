"""Test each feature against the target, allowing for the autocorrelation of both.

Two unrelated variables that each vary smoothly over the graph look correlated far more often than the usual test
allows. The statistic is the same, Σ x y of the centred values, but its variance is the community bootstrap's or,
for a few long series, that of blocks of time.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from kinscore.data import Dataset, Features
from kinscore.data.encoding import Encoding
from kinscore.data.targets import check_labels
from kinscore.linalg.product import LANES
from kinscore.linalg.threads import own_threads
from kinscore.records import to_table
from kinscore.resampling import CommunityBootstrap, Sample
from kinscore.resampling.community_moments import sums_by
from kinscore.resampling.methods import community_bootstrap
from kinscore.resampling.pseudo_units import Units
from kinscore.resampling.time_blocks import TimeBootstrap, suits_time_blocks
from kinscore.screening.terms import Terms
from kinscore.seeds import generator

_GROUPS = 64
_MOST_LABELS = 64
# By chance about a 25th of pairs share a community.
_MOST_SHARED_WITHIN = 0.25
_LOCAL = "undefined: each of its many values lies in a community or two, so its effect cannot be told from theirs"
_CONSTANT = "undefined: it or the target is constant among the training rows"

SCREENING = pa.schema(
    [(name, pa.string()) for name in ("feature", "term", "label")]
    + [(name, pa.float64()) for name in ("correlation", "p_value", "naive_p_value")]
    + [("note", pa.string())]
)


@own_threads()
def screen(data: Dataset, *, seed: int = 0, bootstrap: CommunityBootstrap | None = None) -> pa.Table:
    """Return a row for each feature, with its strongest correlation with the target and two p-values.

    A feature with several terms, or a target with several classes, has a test for each pair. Simes' rule makes them
    one p-value, from the 16 strongest. More than 16 sparse terms are also tested together.
    """
    Units.of(data)
    check_labels(data)
    data, names = data.observed, list(data.features.columns)
    if not names or len(data.training_rows) < 3:
        return to_table([{"feature": name, "note": "undefined: there are too few labels"} for name in names], SCREENING)
    (encoding, design), rows = data.features.encoded, data.training_rows
    target, classes = data.task.named_columns(data.target[rows], _MOST_LABELS)
    terms = Terms.of(design.take(rows), target)
    bootstrap, columns = bootstrap or community_bootstrap(data, seed), _columns_by_feature(encoding)
    sample = (TimeBootstrap(data, seed) if suits_time_blocks(data) else bootstrap).on(rows)
    found, groups = _by_term(terms, columns, sample), bootstrap.communities[bootstrap.units[rows]] % _GROUPS
    for name, each in found.items():
        each |= {"term": encoding.terms[each["term"]], "label": classes[each["label"]]}
        sparse = columns[name][columns[name] >= design.dense.shape[1]]
        if len(sparse) > LANES and each["p_value"] >= 0:
            each |= _pooled(terms, sparse, sums_by(groups).tocsr(), each["p_value"], generator(seed, "screening"))
    return to_table([{"feature": name} | found.get(name, {"note": _CONSTANT}) for name in names], SCREENING)


def _by_term(terms: Terms, columns: dict[str, np.ndarray], sample: Sample) -> dict[str, dict[str, Any]]:
    """Return the figures of each feature that varies, with its strongest term and class as positions."""
    strongest = {name: _strongest(terms.correlations, own) for name, own in columns.items()}
    cells = np.concatenate([own for own, _ in strongest.values()], axis=1)
    p_values, notes = np.empty(cells.shape[1]), []
    for start in range(0, len(p_values), LANES):
        part = slice(start, start + LANES)
        p_values[part], refused = terms.p_values(cells[0, part], cells[1, part], sample)
        notes += refused
    naive, found, end = terms.naive_p_values(*cells), {}, 0
    for name, (own, tests) in strongest.items():
        start, end = end, end + own.shape[1]
        if tests:
            found[name] = {
                "term": own[0, 0],
                "label": own[1, 0],
                "correlation": terms.correlations[own[0, 0], own[1, 0]],
                "p_value": _simes(p_values[start:end], tests),
                "naive_p_value": _simes(naive[start:end], tests),
                "note": notes[start],
            }
    return found


def _pooled(
    terms: Terms, columns: np.ndarray, groups: csr_array, by_term: float, random: np.random.Generator
) -> dict[str, Any]:
    """Many small categories can each say little and together much. The two tests share the level."""
    if terms.shared_within(columns, groups) > _MOST_SHARED_WITHIN:
        return {"p_value": None, "note": _LOCAL}
    return {"p_value": min(1.0, 2 * by_term, 2 * terms.pooled_p_value(columns, groups, random))}


def select_features(data: Dataset, level: float | None, seed: int) -> Dataset:
    """Drop the features whose p-value is above the level, if one is given. One that cannot be tested stays."""
    if level is None:
        return data
    dropped = {row["feature"] for row in screen(data, seed=seed).to_pylist() if (row["p_value"] or 0) > level}
    columns = {name: column for name, column in data.features.columns.items() if name not in dropped}
    return replace(data, features=Features(len(data), columns, data.features.basis)) if dropped else data


def _columns_by_feature(encoding: Encoding) -> dict[str, np.ndarray]:
    owners = np.array(encoding.owners, object)
    return {feature.name: np.flatnonzero(owners == feature.name) for feature in encoding.features}


def _strongest(correlations: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the terms and classes of the largest correlations, as two rows, and how many are defined."""
    sizes = np.abs(correlations[columns])
    tests = int(np.count_nonzero(~np.isnan(sizes)))
    terms, labels = np.divmod(np.argsort(-sizes.ravel(), kind="stable")[: min(tests, LANES)], correlations.shape[1])
    return np.array([columns[terms], labels]), tests


def _simes(p_values: np.ndarray, tests: int) -> float:
    adjusted = np.sort(p_values) * tests / np.arange(1, len(p_values) + 1)
    return np.nan if np.isnan(adjusted[0]) else min(1.0, float(np.nanmin(adjusted)))
