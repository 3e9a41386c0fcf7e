"""Name the features in which the rows to score are unlike any that a model learnt from."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import Dataset
from kinscore.data.columns import as_matrix, is_known
from kinscore.data.encoding import FeatureEncoding

log = logging.getLogger(__name__)

_NOTABLE_SHARE = 0.25


def warn_of_gaps(data: Dataset) -> None:
    if data.scored.any() and data.features.basis is not None:
        for feature in data.features.encoded[0].features:
            for gap in _gaps(feature, data.features.columns[feature.name], data.features.basis, data.scored):
                log.warning('Feature "%s" %s', feature.name, gap)


def _gaps(feature: FeatureEncoding, column: pa.Array, basis: np.ndarray, scored: np.ndarray) -> Iterator[str]:
    known = is_known(column)
    missing, usual = 1 - known[scored].mean(), 1 - known[basis].mean()
    if missing - usual > _NOTABLE_SHARE:
        yield f"is NULL in {missing:.0%} of the rows to score and {usual:.0%} of those fitted on: the metrics flatter."
    if feature.kind == "category":
        is_seen = pc.is_in(column.filter(scored & known), column.filter(basis).unique())
        if (unseen := is_seen.false_count) > _NOTABLE_SHARE * scored.sum():
            yield f"has a category with no label in {unseen:,} rows to score. They count as the commonest one."
    if feature.reach is not None and (far := np.sum(np.abs(as_matrix(column) - feature.centre) > feature.reach)):
        yield f"has {far:,} values far outside those fitted on, which are capped. Make any placeholder NULL."
