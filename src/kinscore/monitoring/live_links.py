"""Pairs that were scored while unlinked, measured against the links that have been made since."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.data import LinkData
from kinscore.monitoring.live import LIVE, LIVE_METRICS, plain
from kinscore.records import to_table


def live_link_metrics(data: LinkData, scores: pa.Table, as_of: datetime) -> pa.Table:
    """Return the share of one run's unlinked pairs that are links now. A pair with an id that is gone is left out."""
    scores, ids = scores.filter(pc.invert(scores["is_linked"])), plain(data.keys.column(0))
    src, dst = (pc.index_in(plain(scores[end]), ids).fill_null(-1).to_numpy() for end in ("src", "dst"))
    is_known = (src >= 0) & (dst >= 0)
    # Each end of an undirected pair may have been offered the other.
    src, dst = data.distinct(src[is_known], dst[is_known])
    if not len(src):
        return LIVE_METRICS.empty_table()
    linked = np.count_nonzero(data.find(src, dst) >= 0)
    note = f"{linked:,} of the {len(src):,} pairs that were scored while unlinked are links now."
    row = {"model": LIVE, "scored_as_of": as_of, "metric": "became_links", "value": linked / len(src), "note": note}
    return to_table([row], LIVE_METRICS)
