"""A job's data, cut into shards and a sample."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset, Features
from kinscore.data.targets import Targets, each_target
from kinscore.graph import Relation
from kinscore.job import Job
from kinscore.loading.assembly import assemble
from kinscore.loading.dataset import report_loaded, warn_of_leaks
from kinscore.loading.ids import Ids
from kinscore.loading.node_features import with_made
from kinscore.loading.nodes import NodeRows
from kinscore.loading.objections import Objections
from kinscore.loading.places import Opener, open_source
from kinscore.loading.reads import noting_reads
from kinscore.loading.relations import as_links, relation_counts, with_kept_ids
from kinscore.loading.tables import aggregate
from kinscore.loading.times import microseconds
from kinscore.loading.uses import node_uses
from kinscore.memory import release_memory
from kinscore.sharding.links import spill_relation
from kinscore.sharding.nodes import WideColumns, arrays_of, spill_nodes
from kinscore.sharding.plan import Piece, plan_pieces
from kinscore.sharding.relations import Spilled, as_one_graph
from kinscore.sharding.spool import Spool
from kinscore.sharding.strips import Entries
from kinscore.sharding.tables import deal_table
from kinscore.warehouse import Connections


@dataclass(frozen=True, eq=False)
class Cut:
    """Each piece's data waits on disk until it is taken, which can be done once.

    :param whole: by target, a dataset of all the rows that has no features and no links.
    :param listed: marks the rows that the nodes' source has.
    :param pieces: the shards and, last, the sample. Every list of spools has one for each.
    """

    job: Job
    as_of: datetime
    whole: dict[str, Dataset]
    listed: np.ndarray
    pieces: list[Piece]
    columns: tuple[WideColumns, list[Spool]]
    relations: dict[str, tuple[Spilled, list[Spool]]]
    tables: dict[str, list[Spool]]

    def take(self, number: int) -> Dataset | Targets:
        """Return a piece's data, with the counts of the whole. Its halo is evidence only.

        If it has a halo, one more row stands for all the rest of the graph. It has no label and no features.
        """
        piece, (wide, spools) = self.pieces[number], self.columns
        rows, is_whole = piece.rows, len(piece.rows) == len(self.listed)
        relations: dict[str, Relation] = {
            name: each.relation(Entries.from_table(own[number].whole()), rows)
            for name, (each, own) in self.relations.items()
        }
        if is_whole:
            relations = {name: each.take(np.arange(len(rows))) for name, each in relations.items()}
        strengths = {name: each.strength_of(relations[name]) for name, (each, _) in self.relations.items()}
        taken = rows if is_whole else np.append(rows, rows[-1])
        is_real = np.arange(len(taken)) < len(rows)
        is_core, is_guest = (np.isin(taken, each) & is_real for each in (piece.core, piece.guests))
        has_row = self.listed[taken] & is_real
        values = arrays_of(spools[number].whole().take(pa.array(np.cumsum(has_row) - 1, mask=~has_row)))
        cleaned = (column for column, _ in wide.features(values).values())
        features = Features(len(taken), dict(zip((each.name for each in self.job.features), cleaned, strict=True)))
        features, kept = with_made(features, self._aggregates(number, len(taken))), wide.named("keep", values)
        datasets = {}
        for name, whole in self.whole.items():
            data = whole.take(taken, relations or None).hide(np.flatnonzero(~is_real))
            datasets[name] = replace(
                data,
                features=features,
                strengths=strengths,
                weight=data.weight * is_core,
                scored=data.scored & (is_core | is_guest),
                origin=np.arange(len(taken)),
                kept=pa.table(kept) if kept else None,
                reserved=wide.named("reserved", values),
                companions=tuple(
                    replace(each, target=np.where(is_real, each.target, np.nan), weight=each.weight * is_core)
                    for each in data.companions
                ),
            )
        return _together(datasets)

    def _aggregates(self, number: int, size: int) -> dict[str, pa.Array]:
        rows, keys = self.pieces[number].rows, next(iter(self.whole.values())).keys
        place = dict.fromkeys(("path", "database", "conn_id", "sql", "csv"))
        tables = {
            name: self.job.tables[name].model_copy(update=place | {"table": spools[number].whole()})
            for name, spools in self.tables.items()
        }
        ids, times = (
            Ids(self.columns[0].columns["id"], keys[0].take(rows).combine_chunks()),
            np.full(len(rows), microseconds(self.as_of)),
        )
        with noting_reads({}):
            found, _ = aggregate(tables, ids, np.arange(len(rows)), times, self.as_of, None)
        return {name: pa.concat_arrays([each, pa.nulls(size - len(rows), each.type)]) for name, each in found.items()}


def cut_job(folder: Path, job: Job, as_of: datetime, connections: Connections | None, *, to_fit: bool) -> Cut:
    """Read and check a job's data, as ``load_dataset`` does. What does not stay in memory goes to the folder."""
    assert job.shards
    open_, reserved = (
        partial(open_source, as_of=as_of, connections=connections, spills=True),
        job.validation.columns() if to_fit else {},
    )
    with open_("nodes", job.nodes, node_uses(job, job.output.keep, reserved.values())) as reader:
        nodes, wide = spill_nodes(folder, reader, job, reserved, microseconds(as_of))
    nodes = with_kept_ids(job.all_relations().values(), nodes, open_)
    size, listed, objections = len(nodes.ids), nodes.flag("listed"), Objections(are_fatal=to_fit)
    whole = each_target(assemble(job, nodes, (Features(size, {}), {}), as_links({}, {}, {}, size), objections))
    relations, counts, notes = _spill_relations(folder, job, nodes, open_)
    nodes = replace(nodes, values={})
    release_memory(size)
    pieces = plan_pieces(as_one_graph(folder, list(relations.values()), size), whole.values(), job.shards, job.seed)
    release_memory(size)
    rows, tables = [piece.rows for piece in pieces], {}
    spools, counts["nan_features"] = wide.deal(folder, rows, np.flatnonzero(listed).astype(np.int32))
    warn_of_leaks(job)
    for name, table in job.tables.items():
        tables[name], found = deal_table(folder, f"tables.{name}", table, nodes, open_, rows)
        counts |= found
    counts |= _sizes(pieces, whole)
    whole = {name: replace(each, counts=each.counts | counts, notes=notes) for name, each in whole.items()}
    report_loaded(_together(whole).counts, objections)
    dealt = {name: (each, each.deal(folder, rows)) for name, each in relations.items()}
    return Cut(job, as_of, whole, listed, pieces, (wide, spools), dealt, tables)


def _spill_relations(
    folder: Path, job: Job, nodes: NodeRows, open_: Opener
) -> tuple[dict[str, Spilled], dict[str, int], tuple[str, ...]]:
    specs, relations, counts, notes = job.all_relations(), {}, Counter[str](), list[str]()
    for name, (key, spec) in specs.items():
        relations[name], own, found = spill_relation(folder, key, spec, nodes, open_)
        counts.update(relation_counts(name, specs, {"links": relations[name].links} | own))
        if len(specs) > 1:
            counts[f"linked_rows.{name}"] = int(np.count_nonzero(relations[name].degrees))
        notes += found
    return relations, dict(counts), tuple(notes)


def _sizes(pieces: list[Piece], whole: Mapping[str, Dataset]) -> dict[str, int]:
    *shards, sample = pieces
    return {
        "shards": len(shards),
        "shards.largest": max(len(each.rows) for each in shards),
        "shards.halo_nodes": sum(len(each.rows) - len(each.core) for each in shards),
        "sample.nodes": len(sample.core),
        "sample.halo_nodes": len(sample.rows) - len(sample.core),
        "sample.labels": sum(int(each.labelled[sample.core].sum()) for each in whole.values()),
    }


def _together(datasets: dict[str, Dataset]) -> Dataset | Targets:
    return Targets(datasets) if len(datasets) > 1 else next(iter(datasets.values()))
