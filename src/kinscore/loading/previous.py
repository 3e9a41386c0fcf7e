"""Links from each row to the rows before it in time, within its own entity."""

import logging
from collections.abc import Sequence

import numpy as np

from kinscore.graph import EdgeList
from kinscore.job.candidates import Options
from kinscore.loading.nodes import NodeRows, link_role
from kinscore.loading.periods import Entries, check_entries
from kinscore.loading.values import Linked, numbered
from kinscore.loading.wording import count

log = logging.getLogger(__name__)


def link_previous(key: str, wanted: Sequence[Options], nodes: NodeRows) -> Linked:
    timeline, counts = nodes.periods.timeline, {}
    if timeline is not None:
        rows = np.arange(len(timeline.entity))
        entity, times, known_from = timeline.entity, timeline.period, timeline.known_from
        latest = nodes.periods.own_past
    else:
        rows, entity, times = _in_order(key, nodes)
        is_new = np.append(True, (entity[1:] != entity[:-1]) | (times[1:] != times[:-1]))[: len(rows)]
        known_from, latest = times, np.maximum.accumulate(np.arange(len(rows)) * is_new) - 1
        if missing := len(nodes.ids) - len(rows):
            log.warning("%s: the order or the entity is NULL in %s, with no such links.", key, count(missing, "row"))
        counts["rows_without_order"] = missing
    src, dst, lags = _earlier(key, entity, times, known_from, latest, max(each["previous"] for each in wanted))

    def linked(options: Options) -> EdgeList:
        kept = lags < options["previous"]
        weights = (options["decay"] or 1.0) ** lags[kept]
        return EdgeList.from_pairs(len(nodes.ids), rows[src[kept]], rows[dst[kept]], weights, directed=True)

    return Linked([linked(each) for each in wanted], counts)


def _in_order(key: str, nodes: NodeRows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that have an order and an entity, sorted by both, with the entity and the order of each."""
    times, entities = nodes.values[link_role(key, 0)], nodes.values.get(link_role(key, 1))
    rows = np.flatnonzero(times.is_valid())
    if entities is not None:
        rows = np.intersect1d(rows, np.flatnonzero(entities.is_valid()), assume_unique=True)
    entity = np.zeros(len(rows), np.int32) if entities is None else numbered(entities.take(rows))[1]
    order = np.lexsort((times := times.take(rows).to_numpy(), entity))
    return rows[order], entity[order], times[order]


def _earlier(
    key: str, entity: np.ndarray, times: np.ndarray, known_from: np.ndarray, latest: np.ndarray, most: int
) -> list[np.ndarray]:
    """Walk back from each row's ``latest``. Return the pairs, and how many links of its row precede each."""
    first = np.searchsorted(entity, entity)
    check_entries(key, np.clip(latest - first + 1, 0, most).sum())
    entries, rows, found = Entries(key), np.arange(len(entity), dtype=np.int32), np.zeros(len(entity), np.int32)
    while True:
        is_open = (latest >= first[rows]) & (found < most)
        rows, latest, found = rows[is_open], latest[is_open], found[is_open]
        is_known = known_from[latest] <= times[rows]
        entries.add(rows[is_known], latest[is_known], found[is_known])
        if not len(rows):
            return entries.joined()
        latest, found = latest - 1, found + is_known
