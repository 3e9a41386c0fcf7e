"""Several targets of one job, with a dataset for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kinscore.data.companions import Companion
from kinscore.data.dataset import Dataset
from kinscore.data.link_data import LinkData
from kinscore.data.parts import Part
from kinscore.errors import DataError, JobError
from kinscore.graph import Relation
from kinscore.seeds import generator
from kinscore.stored import stored

# The counts that differ by target.
OWN_COUNTS = ("labels", "training_rows", "rows_to_score", "nan_targets")


@stored("targets")
@dataclass(frozen=True, eq=False)
class Targets:
    """A dataset by target. All have the same rows, links and features, and each carries the others as companions."""

    datasets: dict[str, Dataset]

    @classmethod
    def of(cls, datasets: Sequence[Dataset]) -> "Targets":
        return cls({each.task.target: _accompanied(each, datasets) for each in datasets})

    def __getitem__(self, target: str) -> Dataset:
        if target not in self.datasets:
            raise DataError(f'target: this data has no target "{target}". It has: {", ".join(self.datasets)}.')
        return self.datasets[target]

    @property
    def _first(self) -> Dataset:
        return next(iter(self.datasets.values()))

    @property
    def ids(self) -> pa.Array:
        return self._first.ids

    @property
    def graph(self) -> Relation:
        return self._first.graph

    @property
    def relations(self) -> dict[str, Relation]:
        return self._first.relations

    @property
    def counts(self) -> dict[str, int]:
        """What differs by target is summed, and is also given as ``targets.<name>.<count>``."""
        counts = dict(self._first.counts)
        for key in (key for key in OWN_COUNTS if key in counts):
            own = {f"targets.{name}.{key}": each.counts[key] for name, each in self.datasets.items()}
            counts |= {key: sum(own.values())} | own
        return counts


def counts_for(target: str, counts: Mapping[str, int]) -> dict[str, int]:
    """Return one target's view of ``Targets.counts``. A target that they lack has zeros."""
    return {**counts, **{key: counts.get(f"targets.{target}.{key}", 0) for key in OWN_COUNTS}}


def _accompanied(data: Dataset, datasets: Sequence[Dataset]) -> Dataset:
    """Give a dataset the others' targets, and decide where each is hidden along with its own.

    Every labelled row copies which targets are missing from a random row to score. That is thinned where the labelled
    rows lack a target already, so that both kinds of row lack it equally often. With no row to score, all are hidden.
    """
    to_score, random = np.flatnonzero(data.scored & ~data.labelled), generator(0, "companions")
    donors, thinning = random.choice(to_score, len(data)) if len(to_score) else None, random.random(len(data))
    companions = []
    for other in (each for each in datasets if each is not data):
        goes_with, is_missing = data.labelled, ~other.labelled
        if donors is not None and len(data.training_rows):
            wanted, already = is_missing[to_score].mean(), is_missing[data.training_rows].mean()
            is_kept = (wanted == 1) | (thinning * wanted * (1 - already) < wanted - already)
            goes_with = data.labelled & is_missing[donors] & is_kept
        companions.append(Companion(other.task, other.target, other.weight, goes_with))
    return replace(data, companions=tuple(companions))


def one_target(data: object) -> Dataset:
    """Check the ``data`` that a user gave to something that takes a single target."""
    if isinstance(data, Targets):
        segment, target = Part.named(next(iter(data.datasets)))
        what, example = ("target", target) if segment is None else ("segment", segment)
        raise JobError(f'data: this takes one {what}. Choose it, as in data["{example}"].')
    if isinstance(data, LinkData):
        raise JobError('data: this takes a target on the nodes. Load it with one, in place of task="links".')
    if not isinstance(data, Dataset):
        raise JobError(f"data: expected what kinscore.load returns, not {type(data).__name__}.")
    return data


def check_labels(data: Dataset | Targets) -> None:
    """Refuse data that can only be scored."""
    for each in each_target(data).values():
        if each.objection:
            raise each.objection.error()


def each_target(data: Dataset | Targets) -> dict[str, Dataset]:
    """Return a dataset by the name of each part, which with segments is each target of each segment."""
    return data.datasets if isinstance(data, Targets) else {data.task.target: data}
