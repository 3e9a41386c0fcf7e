"""Links between the nodes that share a value, in a column of their own or at the end of a chain of tables."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from kinscore.errors import DataError
from kinscore.graph import SharedEntities
from kinscore.job import Then, Through
from kinscore.loading.events import Events, cut_off, without_null_times
from kinscore.loading.ids import Ids, as_text, select_end, show_to
from kinscore.loading.nodes import NodeRows, link_role
from kinscore.loading.periods import Entries, Periods, check_entries
from kinscore.loading.places import Opener
from kinscore.loading.reads import MAX_ROWS, check_size, note_read
from kinscore.loading.uses import hop_uses
from kinscore.loading.values import Linked, numbered, select_value, warn_of_placeholders
from kinscore.loading.wording import count, shown
from kinscore.warehouse.source import Reader

log = logging.getLogger(__name__)

# Rows, and the value that each has.
_Memberships = tuple[np.ndarray, np.ndarray]


def link_same(key: str, nodes: NodeRows) -> Linked:
    """In a panel, a row's value is compared with that of the rows that it may link to."""
    column, periods = nodes.values[link_role(key, 0)], nodes.periods
    rows = np.flatnonzero(column.is_valid())
    values, codes = numbered(column.drop_null())
    holders = Events((len(nodes.entities), len(values)), periods.entity[rows], codes).whole()
    notes = warn_of_placeholders(key, nodes.columns[link_role(key, 0)], values, holders, "ids")
    counts = {"values": len(values), "rows_without_value": column.null_count, "placeholders": len(notes)}
    if not periods.is_panel:
        return Linked([SharedEntities.of(len(column), rows, codes)], counts, notes)
    code = np.full(len(column), -1, np.int32)
    code[rows] = codes

    def memberships(among: np.ndarray) -> _Memberships:
        among = among[code[among] >= 0]
        return among, code[among]

    sides = ((memberships(period.rows), memberships(period.latest[period.latest >= 0])) for period in periods)
    return Linked([_in_time(key, sides, periods)], counts, notes)


def link_through(key: str, spec: Through, nodes: NodeRows, open_: Opener) -> Linked:
    chain, counts, notes = read_chain(key, spec, nodes, open_)
    return Linked([link_chain(key, chain, nodes.periods)], counts, notes)


def read_chain(
    key: str, spec: Through, nodes: NodeRows, open_: Opener
) -> tuple[list[Events], dict[str, int], list[str]]:
    """Return each hop, from the ids or the values before it to its own values, with counts and notes."""
    periods, reached, chain, counts = nodes.periods, nodes.entities, [], Counter[str]()
    notes: list[str] = []
    for hop_key, hop in spec.hops(key).items():
        with open_(hop_key, hop.through, hop_uses(hop, reached)) as reader:
            rows, via = _read_hop(hop_key, reader, hop, reached, periods), reader.column(f"{hop_key}.via", hop.via)
        rows, dropped = _usable(hop_key, rows, hop, reached)
        values, codes = numbered(rows["value"])
        events = Events((len(reached), len(values)), rows["row"].to_numpy(), codes)
        what = "ids" if hop is spec else f'values of "{reached.column.name}"'
        counts.update(dropped)
        notes += warn_of_placeholders(hop_key, via, values, events.whole(), what)
        if hop.time and periods.is_panel:
            events = replace(events, moments=rows["moment"].to_numpy(), window=hop.window)
        chain.append(events)
        reached = Ids(via, values)
    counts["placeholders"], counts["values"] = len(notes), len(reached)
    return chain, dict(counts), notes


def link_chain(key: str, chain: list[Events], periods: Periods) -> SharedEntities:
    seen = zip(*(hop.at(periods.starts) for hop in chain), strict=True)
    matrices = (reduce(partial(_follow, key), hops) for hops in seen)
    if not periods.is_panel:
        return SharedEntities.of(len(periods.entity), *next(matrices).tocoo().coords)
    return _in_time(key, _sides(matrices, periods), periods)


def _read_hop(key: str, reader: Reader, hop: Through | Then, reached: Ids, periods: Periods) -> pa.Table:
    reader, clauses = select_hop(key, reader, hop, reached, periods)
    rows = reader.fetch("memberships", **clauses)
    note_read(reader, len(rows))
    check_size(key, len(rows), MAX_ROWS)
    return rows


def select_hop(
    key: str, reader: Reader, hop: Through | Then, reached: Ids, periods: Periods
) -> tuple[Reader, dict[str, str]]:
    """Return the rows that some period may see, and the clauses of sql/loading/memberships.sql."""
    show_to(reader, reached.values)
    if isinstance(hop, Through):
        start = reader.column(f"{key}.node", hop.node)
        start_id = select_end(start, reached.column)
    else:
        start = reader.column(f"{key}.key", hop.key)
        start_id = as_text(select_value(reader, start))
    value = select_value(reader, reader.column(f"{key}.via", hop.via), hop.ignore)
    reader, moment = cut_off(reader, key, hop.time, hop.window, periods.starts)
    return reader, {"start": start.sql, "start_id": start_id, "value": value, "moment": moment}


def _usable(key: str, rows: pa.Table, hop: Through | Then, reached: Ids) -> tuple[pa.Table, dict[str, int]]:
    """Return the rows that lead from something known to a value, and count the others."""
    dated = without_null_times(rows, key, hop.time)
    unknown = dated["row"].null_count
    account_for_unknown(key, hop, reached, unknown, len(dated), pc.min(dated["unknown"]).as_py())
    usable = dated.select(["row", "value", "moment"]).filter(
        pc.and_(dated["row"].is_valid(), dated["value"].is_valid())
    )
    counts = {"rows": len(rows), "null_time_rows": len(rows) - len(dated), "unknown_id_rows": unknown}
    return usable, counts | {"rows_without_value": len(dated) - unknown - len(usable)}


def account_for_unknown(
    key: str, hop: Through | Then, reached: Ids, unknown: int, total: int, example: str | None
) -> None:
    """Such tables often cover more than the nodes, so unknown ids are an error only if there are no others."""
    if unknown and unknown == total and len(reached):
        role, name = ("node", hop.node) if isinstance(hop, Through) else ("key", hop.key)
        raise DataError(
            f'{key}.{role}: none of the {count(unknown, "row")} of column "{name}", such as '
            f'{"NULL" if example is None else shown(example)}, matches a value of "{reached.column.name}", such as '
            f"{reached.show(0)}. Check the column and its type."
        )
    if unknown and isinstance(hop, Through):
        log.warning(
            "%s: %s of %s have an id that is NULL or not among the nodes.",
            key,
            f"{unknown:,}",
            count(total, "row"),
        )


def _follow(key: str, reached: csr_array, hop: csr_array) -> csr_array:
    check_entries(key, np.diff(hop.indptr)[reached.indices].sum(dtype=np.int64))
    return reached @ hop


def _sides(matrices: Iterable[csr_array], periods: Periods) -> Iterator[tuple[_Memberships, _Memberships]]:
    for period, matrix in zip(periods, matrices, strict=True):
        own, every = matrix[periods.entity[period.rows]].tocoo(), matrix.tocoo()
        known = period.latest[every.row]
        yield (period.rows[own.row], own.col), (known[known >= 0], every.col[known >= 0])


def _in_time(key: str, sides: Iterable[tuple[_Memberships, _Memberships]], periods: Periods) -> SharedEntities:
    """Make an entity of each value in each period. ``sides`` has each period's own rows, then the known ones."""
    dependants, members, entities = Entries(key), Entries(key), 0
    for pair in sides:
        width = max(values.max(initial=-1) for _, values in pair) + 1
        on_both = np.logical_and(*(np.bincount(values, minlength=width) for _, values in pair))
        number = entities + np.cumsum(on_both, dtype=np.int32) - 1
        for entries, (rows, values) in zip((dependants, members), pair, strict=True):
            entries.add(rows[on_both[values]], number[values[on_both[values]]])
        entities += int(on_both.sum())
    (rows, sought), (known, held) = dependants.joined(), members.joined()
    return SharedEntities.between((rows, sought), (known, held), periods.own_past)
