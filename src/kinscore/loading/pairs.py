"""Reading the links to predict and the pairs to score. Both are edge lists in which a pair counts once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.errors import DataError
from kinscore.job import Edges, PairSource
from kinscore.loading.edges import matched, read_edges
from kinscore.loading.features import FLOAT32
from kinscore.loading.ids import Ids
from kinscore.loading.nodes import NodeRows, select_kept
from kinscore.loading.places import Opener
from kinscore.loading.uses import edge_uses
from kinscore.loading.weights import select_weight
from kinscore.loading.wording import count
from kinscore.warehouse.source import Reader


@dataclass(frozen=True)
class _Grouped:
    """Rows that link two different nodes, sorted by pair. ``starts`` has the first row of each pair."""

    rows: pa.Table
    starts: np.ndarray
    counts: dict[str, int]

    def each(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.asarray(reduce.reduceat(values, self.starts))


def read_links(spec: Edges, nodes: NodeRows, open_: Opener) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the fields of a ``LinkData`` that describe its links, and the counts."""
    directed = bool(spec.directed)
    with open_("edges", spec, edge_uses(spec, nodes.entities)) as reader:
        more = {"value": select_weight(reader.column("edges.value", spec.value), "value")} if spec.value else {}
        more |= {"round": f"{reader.column('edges.round', spec.round).sql}::VARCHAR"} if spec.round else {}
        # Summed in one order, a pair's values have the same mean however the rows were stored.
        found = _grouped("edges", reader, spec, nodes, directed, more, ["value"] * bool(spec.value))
    rows, ends = found.rows, [found.rows[end].to_numpy()[found.starts] for end in ("src", "dst")]
    src, dst = ends if directed else (np.minimum(*ends), np.maximum(*ends))
    fields: dict[str, Any] = {"src": src, "dst": dst, "directed": directed}
    if spec.time:
        fields["time"] = found.each(np.minimum, rows["moment"].to_numpy())
    if spec.value:
        fields["value"] = _mean_values(found, spec, nodes.entities)
    if spec.round:
        fields["reports"], fields["rounds"] = _reports(found, spec, nodes.entities)
    return fields, found.counts | ({"rounds": fields["rounds"]} if spec.round else {})


def read_candidates(
    spec: PairSource, keep: Sequence[str], nodes: NodeRows, directed: bool, open_: Opener
) -> tuple[np.ndarray, np.ndarray, pa.Table | None, dict[str, int]]:
    """Return the pairs, each the way round that it was written, the columns to keep, and the counts.

    Of a pair's rows, the one that sorts first by ``src`` and the kept columns stands for it.
    """
    with open_("candidates", spec, edge_uses(spec, nodes.entities, keep)) as reader:
        columns = [reader.column("output.keep", name) for name in keep]
        kept = {f"keep {at}": select_kept(column) for at, column in enumerate(columns)}
        order = {"order": f"row_number() OVER (ORDER BY {', '.join(kept.values())})"} if kept else {}
        found = _grouped("candidates", reader, spec, nodes, directed, kept | order, ["src", *order])
    rows = found.rows.take(found.starts)
    table = rows.select(list(kept)).rename_columns([column.name for column in columns]) if kept else None
    counts = {f"candidates.{name}": number for name, number in found.counts.items()}
    return rows["src"].to_numpy(), rows["dst"].to_numpy(), table, counts


def _grouped(
    key: str,
    reader: Reader,
    spec: PairSource,
    nodes: NodeRows,
    directed: bool,
    more: Mapping[str, str],
    then_by: Sequence[str],
) -> _Grouped:
    rows, counts = read_edges(key, reader, spec, nodes, directed, more)
    rows, unmatched = matched(key, rows, spec, nodes.entities)
    src, dst = rows["src"].to_numpy(), rows["dst"].to_numpy()
    first, second = (src, dst) if directed else (np.minimum(src, dst), np.maximum(src, dst))
    codes = first.astype(np.int64) << 32 | second
    order = np.lexsort([*(rows[name].to_numpy() for name in reversed(then_by)), codes]) if then_by else codes.argsort()
    order = order[(src != dst)[order]]
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    counts |= unmatched | {"self_loops": len(rows) - len(order), "merged_edges": len(order) - len(starts)}
    return _Grouped(rows.take(order), starts, counts)


def _mean_values(found: _Grouped, spec: Edges, ids: Ids) -> np.ndarray:
    values = found.rows["value"].to_numpy()
    fault = f'edges.value: column "{spec.value}" is infinite or beyond ±3.4e38'
    _refuse(found.rows, np.abs(values) > FLOAT32.max, ids, fault, "Rescale them, or make them NULL,")
    with np.errstate(invalid="ignore"):
        return np.asarray(found.each(np.add, np.nan_to_num(values)) / found.each(np.add, 1 - np.isnan(values)))


def _reports(found: _Grouped, spec: Edges, ids: Ids) -> tuple[np.ndarray, int]:
    """Return in how many rounds each pair was reported, and how many there were."""
    column = found.rows["round"]
    fault = f'edges.round: column "{spec.round}" is NULL'
    _refuse(found.rows, column.is_null().to_numpy(), ids, fault, "Filter or fill them")
    rounds = pc.unique(column)
    pair = np.repeat(np.arange(len(found.starts)), np.diff(found.starts, append=len(column)))
    reported = np.unique(pair << 32 | pc.index_in(column, rounds).to_numpy())
    return np.bincount(reported >> 32).astype(np.int32), max(1, len(rounds))


def _refuse(rows: pa.Table, bad: np.ndarray, ids: Ids, fault: str, remedy: str) -> None:
    if bad.any():
        first = " → ".join(ids.show(rows[end][int(bad.argmax())].as_py()) for end in ("src", "dst"))
        raise DataError(f"{fault} in {count(bad.sum(), 'row')} (first: {first}). {remedy} in the source query.")
