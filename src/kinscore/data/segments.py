"""The independent segments of one job: their names, their datasets and their counts."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa

from kinscore.data.dataset import Dataset
from kinscore.data.parts import Part, by_segment, outside, segments_of, within
from kinscore.data.targets import Targets
from kinscore.errors import DataError
from kinscore.stored import stored

log = logging.getLogger(__name__)

T = TypeVar("T")

# A message or a summary names at most this many segments.
NAMED = 5
_LONGEST_VALUE = 100
_NEEDS_QUOTES = re.compile(r'[",\[\]\\]|^\s|\s$|^$|^NULL$')
_OWN_COUNT = re.compile(r'segments\[((?:"(?:[^"\\]|\\.)*"|[^"\]])*)\]\.(.*)', re.DOTALL)
# What the gate and the report read of a segment's counts.
_RECORDED = re.compile(r"nodes|links|(newest_|targets\..*\.)?(labels|rows_to_score)|(linked_rows|candidates)\..*")


def segment_name(values: Sequence[object]) -> str:
    """Return a segment's values as one line of text, which no other segment has. Odd text is written as in JSON."""
    return ", ".join(map(_written, values))


def _written(value: object) -> str:
    if value is None:
        return "NULL"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > _LONGEST_VALUE:
        text = f"{text[:_LONGEST_VALUE]}…{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    if text.isprintable() and not _NEEDS_QUOTES.search(text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


@stored("segments")
@dataclass(frozen=True, eq=False)
class Segments(Targets):
    """``datasets`` has the parts of every segment that is worked on, the largest segment's first.

    :param names: those of all the segments.
    :param values: a row for each name, with the columns of ``partition_by`` in their own types.
    :param shared: the counts that are not sums over the segments.
    :param withheld: by segment, why it gets no scores. Its parts are then ``idle``.
    """

    names: tuple[str, ...]
    values: pa.Table
    shared: dict[str, int]
    notes: tuple[str, ...] = ()
    withheld: dict[str, str] = field(default_factory=dict)
    idle: dict[str, Dataset] = field(default_factory=dict)

    def __getitem__(self, segment: object) -> Any:
        """Return what loading one segment alone gives."""
        return _as_loaded(pick(self.datasets | self.idle, segment))

    @property
    def _first(self) -> Dataset:
        raise DataError(f"partition_by: each segment has its own ids and links. Choose one: data[{self.names[0]!r}].")

    @property
    def counts_by_segment(self) -> dict[str, dict[str, int]]:
        parts = by_segment(self.datasets | self.idle)
        return {name: _as_loaded(parts[name]).counts for name in self.names}

    @property
    def counts(self) -> dict[str, int]:
        """The totals, and the main counts of each segment as ``segments[<name>].<count>``."""
        totals, own = Counter[str](), dict[str, int]()
        for name, counts in self.counts_by_segment.items():
            totals.update(counts)
            own |= keyed_counts(name, {key: count for key, count in counts.items() if _RECORDED.fullmatch(key)})
        return dict(totals) | self.shared | own

    def without(self, reasons: Mapping[str, str], *, quietly: bool = False) -> "Segments":
        """Set some segments aside, and say so. That none is left is an error."""
        if not reasons:
            return self
        if not (rest := outside(self.datasets, reasons)):
            raise DataError("\n".join(["partition_by: no segment can be scored.", *listed(reasons)]))
        if not quietly:
            log.warning("These segments get no scores:\n%s", "\n".join(listed(reasons)))
        idle = self.idle | within(self.datasets, reasons)
        return replace(self, datasets=rest, withheld=self.withheld | dict(reasons), idle=idle)

    def keys_of(self, segments: Collection[str]) -> pa.Table:
        """Return the keys of some segments' rows."""
        keys = {name: next(iter(own.values())).keys for name, own in by_segment(self.datasets | self.idle).items()}
        return pa.concat_tables(own if name in segments else own[:0] for name, own in keys.items())


def _as_loaded(datasets: dict[str, Dataset]) -> Dataset | Targets:
    return Targets(datasets) if len(datasets) > 1 else next(iter(datasets.values()))


def pick(parts: Mapping[str, Any], segment: object) -> dict[str, Any]:
    """Return by target the entries of a segment that a user gives by its name, its value, or a tuple of its values."""
    known, name = by_segment(parts), segment_name(segment if isinstance(segment, tuple) else [segment])
    if found := (isinstance(segment, str) and known.get(segment)) or known.get(name):
        return found
    more = ", …" * (len(known) > NAMED)
    raise DataError(
        f"partition_by: there is no segment {name} here. There are: {'; '.join(islice(known, NAMED))}{more}."
    )


def nested(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Return entries as a user reads them: by target, by segment, or by segment and then target."""
    found = {name: own if len(own) > 1 else next(iter(own.values())) for name, own in by_segment(parts).items()}
    return found or dict(parts)


def largest(parts: Mapping[str, T]) -> dict[str, T]:
    """Return the parts that are shown in detail: all, or those of the first few segments."""
    return outside(parts, set(segments_of(parts)[NAMED:]))


def listed(reasons: Mapping[str, str]) -> list[str]:
    """Return a line for each of the first few segments, and one that counts the rest."""
    lines = [Part(name, "").titled(reason, False) for name, reason in islice(reasons.items(), NAMED)]
    return lines + [f"There are {len(reasons) - NAMED:,} more such segments."] * (len(reasons) > NAMED)


def keyed_counts(segment: str, counts: Mapping[str, int]) -> dict[str, int]:
    return {f"segments[{segment}].{key}": count for key, count in counts.items()}


def split_counts(counts: Mapping[str, int]) -> tuple[dict[str, int], dict[str, dict[str, int]]]:
    """Return a run's totals, and each segment's counts."""
    totals: dict[str, int] = {}
    own: dict[str, dict[str, int]] = {}
    for key, count in counts.items():
        if found := _OWN_COUNT.fullmatch(key):
            own.setdefault(found[1], {})[found[2]] = count
        else:
            totals[key] = count
    return totals, own
