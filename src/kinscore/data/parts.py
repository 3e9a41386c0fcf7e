"""A part is what one model is fitted for: a target, in one segment if the job has segments.

Whatever a run holds for each of them is a dict by the part's name. Without segments that is the target's own name.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinscore.extension_types import bare

T = TypeVar("T")

# A segment's name never holds a control character.
_BETWEEN = "\x1f"


class Part(NamedTuple):
    segment: str | None
    target: str

    @classmethod
    def named(cls, name: str) -> "Part":
        segment, between, target = name.partition(_BETWEEN)
        return cls(segment, target) if between else cls(None, name)

    @property
    def name(self) -> str:
        return self.target if self.segment is None else f"{self.segment}{_BETWEEN}{self.target}"

    def titled(self, text: str, has_several: bool) -> str:
        """Put before a sentence what tells this part from the others, in a job that may have several targets."""
        if self.segment is None:
            return f'Target "{self.target}": {text}' if has_several else text
        return f"Segment {self.segment}" + f', target "{self.target}"' * has_several + f": {text}"


def targets_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(Part.named(name).target for name in names))


def segments_of(names: Iterable[str]) -> list[str]:
    return list(by_segment(dict.fromkeys(names)))


def by_segment(parts: Mapping[str, T]) -> dict[str, dict[str, T]]:
    """Return each segment's entries by target. There are none for a job without segments."""
    found: dict[str, dict[str, T]] = {}
    for name, value in parts.items():
        if (part := Part.named(name)).segment is not None:
            found.setdefault(part.segment, {})[part.target] = value
    return found


def within(parts: Mapping[str, T], segments: Collection[str]) -> dict[str, T]:
    return {name: value for name, value in parts.items() if Part.named(name).segment in segments}


def outside(parts: Mapping[str, T], segments: Collection[str]) -> dict[str, T]:
    return {name: value for name, value in parts.items() if Part.named(name).segment not in segments}


def stacked(tables: Mapping[str, pa.Table], targets: int | None = None, *, segment: bool = True) -> pa.Table:
    """Return the parts' tables one below another, with first columns ``segment`` and ``target`` where those differ.

    A column is NULL for the parts that lack it, and is text if its type differs among them.

    :param targets: how many there are, if some have no table.
    :param segment: False for the scores, which have the segment's own columns.
    """
    parts = [Part.named(name) for name in tables]
    told = ["segment"] * (segment and parts[0].segment is not None)
    told += ["target"] * ((targets or len(targets_of(tables))) > 1)
    if len(parts) == 1 and not told:
        return next(iter(tables.values()))
    types: dict[str, pa.DataType] = {}
    for field in (field for table in tables.values() for field in table.schema):
        types[field.name] = field.type if types.get(field.name, field.type) == field.type else pa.string()
    pieces = []
    for part, table in zip(parts, tables.values(), strict=True):
        first = [pa.repeat(getattr(part, name), len(table)) for name in told]
        columns = [
            table[name].cast(kind) if name in table.column_names else pa.nulls(len(table), kind)
            for name, kind in types.items()
        ]
        pieces.append(pa.table([*first, *columns], names=[*told, *types]))
    return pa.concat_tables(pieces)


def unstacked(table: pa.Table, names: Collection[str]) -> dict[str, pa.Table]:
    """Return the rows that ``stacked`` took from each of some parts."""
    told = [name for name in Part._fields if name in table.column_names]
    found = by_values(table, told)
    return {name: found.get(tuple(getattr(Part.named(name), key) for key in told), table[:0]) for name in names}


def by_values(table: pa.Table, columns: list[str]) -> dict[tuple[object, ...], pa.Table]:
    """Split a table by its values in some columns."""
    if not columns:
        return {(): table}
    table = table.combine_chunks()
    groups = rows_by_code(value_codes([table[name].combine_chunks() for name in columns]))
    firsts = table.select(columns).take(np.array([rows[0] for rows in groups], int))
    return {tuple(key.values()): table.take(rows) for key, rows in zip(firsts.to_pylist(), groups, strict=True)}


def value_codes(columns: list[pa.Array]) -> np.ndarray:
    """Number from 0 the combinations of values that the rows have. NULL is a value."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own = pc.dictionary_encode(bare(column), "encode")
        codes = pc.dictionary_encode(codes * len(own.dictionary) + own.indices.to_numpy()).indices.to_numpy()
        codes = codes.astype(np.int64)
    return codes


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """Return each code's rows, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))[:-1]
