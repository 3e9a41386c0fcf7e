"""The nodes, their links and what is known about them, resolved once and never changed."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kinscore.caching import cached_property
from kinscore.data.candidates import Candidate, Chosen
from kinscore.data.companions import Companion
from kinscore.data.features import Features
from kinscore.data.objection import Objection
from kinscore.data.task import Task
from kinscore.data.timeline import NEVER, Timeline, past_feature
from kinscore.errors import DataError, JobError
from kinscore.graph import EdgeList, Relation, WeightedSum
from kinscore.graph.convert import to_networkx
from kinscore.graph.hops import hops_from
from kinscore.stored import stored

if TYPE_CHECKING:
    import networkx

# A label this many hops away says as little as any further one.
FAR = 6


@stored("dataset")
@dataclass(frozen=True, eq=False)
class Dataset:
    """One row per node, sorted by id. In a panel a node is an id in one period. A pseudosample repeats ids.

    :param keys: the columns that identify a row, under their own names and types: the id, and a panel's time.
    :param relations: the links, by name.
    :param target: float64 on the task's scale (transformed numbers, or codes of classes or of sets); NaN where unknown.
    :param weight: float64 training weight; zero for a row that is evidence only.
    :param scored: marks the rows that get a score.
    :param origin: each row's number in the dataset that was loaded.
    :param kept: columns that are copied to the output.
    :param counts: what loading read, dropped and merged.
    :param strengths: each relation's weight in ``graph``; 1 if it is left out.
    :param timeline: of a panel.
    :param companions: the job's other targets, which a model may read as evidence.
    :param objection: why its labels support no fit, if they do not. It can still be scored.
    :param notes: sentences on the values that loading took for possible placeholders.
    :param candidates: by relation, the forms that validation chooses among. ``relations`` holds the first.
    :param sources: for each feature that is a column of the nodes, that column's name and its type in DuckDB.
    """

    keys: pa.Table
    relations: dict[str, Relation]
    features: Features
    task: Task
    target: np.ndarray
    weight: np.ndarray
    scored: np.ndarray
    origin: np.ndarray
    kept: pa.Table | None = None
    counts: dict[str, int] = field(default_factory=dict)
    strengths: dict[str, float] = field(default_factory=dict)
    timeline: Timeline | None = None
    # Columns that only validation reads. They stay as they were loaded, so a row's value is at its origin.
    reserved: dict[str, pa.Array] = field(default_factory=dict)
    companions: tuple[Companion, ...] = ()
    objection: Objection | None = None
    notes: tuple[str, ...] = ()
    candidates: dict[str, tuple[Candidate, ...]] = field(default_factory=dict)
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.features.basis is None:
            basis = ~np.isnan(self._observed_target()) & (self.weight > 0)
            object.__setattr__(self, "features", replace(self.features, basis=basis))

    def __len__(self) -> int:
        return len(self.target)

    @property
    def ids(self) -> pa.Array:
        # Combining copies even a single chunk.
        ids = self.keys.column(0)
        return ids.chunk(0) if ids.num_chunks == 1 else ids.combine_chunks()

    @cached_property
    def graph(self) -> Relation:
        """The only relation, or the weighted sum of them all."""
        parts = list(self.relations.values())
        strengths = [self.strengths.get(name, 1.0) for name in self.relations]
        return parts[0] if len(parts) == 1 else WeightedSum.balanced(parts, strengths)

    @cached_property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.target)

    @cached_property
    def labelled_neighbours(self) -> np.ndarray:
        return self.graph.count_neighbours(self.labelled)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The number of labelled neighbours or, with none, 0 for a label two hops away, −1 for three, and so on."""
        counts = self.labelled_neighbours
        if counts.all() or self.timeline is not None:
            return counts
        return np.where(counts > 0, counts, np.minimum(0, 1 - hops_from(self.graph, counts > 0, FAR - 1)))

    @cached_property
    def training_rows(self) -> np.ndarray:
        return np.flatnonzero(self.labelled & (self.weight > 0))

    @property
    def training_weight(self) -> np.ndarray:
        """The weights of the training rows, scaled to a mean of one."""
        weight = self.weight[self.training_rows]
        return weight / weight.mean()

    @property
    def constant(self) -> np.ndarray:
        """The best prediction for the training rows that ignores features and links, such as the classes' shares."""
        return self.task.constant(self.target[self.training_rows], self.training_weight)

    @property
    def observed(self) -> "Dataset":
        """This dataset as a fit sees it. It differs only where a missing label is itself an observation."""
        target = self._observed_target()
        return self if target is self.target else replace(self, target=target)

    def _observed_target(self) -> np.ndarray:
        is_settled = np.ones(len(self), bool) if self.timeline is None else self.timeline.known_from < NEVER
        return self.task.observed(self.target, is_settled)

    def to_networkx(self, relation: str | None = None) -> "networkx.Graph":
        """Return a relation, by default ``graph``, with nodes named by id, or by (id, time) in a panel.

        Where rows are repeated, as in a pseudosample, every name ends with the row's number: (id, row).
        """
        parts = list(self.keys.to_pydict().values())
        if len(np.unique(self.origin)) < len(self):
            parts.append(list(range(len(self))))
        names = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        return to_networkx(self.graph if relation is None else self.relations[relation], names)

    def side_schema(self, name: str, fields: list[pa.Field]) -> pa.Schema:
        """Return the keys and then the fields of the table that a job's ``output.<name>`` asks for."""
        self.task.check_takes(f"output.{name}")
        for key in self.keys.column_names:
            if key.lower() in (each.name for each in fields):
                raise JobError(f'output.{name}: that table has its own column "{key}". Rename the key in the source.')
        return pa.schema([*self.keys.schema, *fields])

    def under(self, task: Task) -> "Dataset":
        """Return this dataset with its labels, and a panel's past outcomes, in the terms of a model's task."""
        features, name = self.features, past_feature(self.task.target)
        target = task.translate(self.target, self.task)
        if self.timeline is not None and name in features.columns and task is not self.task:
            past = task.as_feature(task.translate(self.task.from_feature(features.columns[name]), self.task))
            features = replace(features, columns=features.columns | {name: past})
        return replace(self, task=task.over(self.task), target=target, features=features)

    def choose(self, chosen: Chosen) -> "Dataset":
        """Return this dataset with one candidate for each relation. A relation that has none stays as it is."""
        narrowed = {}
        for name in filter(chosen.__contains__, self.candidates):
            found = tuple(each for each in self.candidates[name] if each.options == chosen[name])
            if not found:
                options = ", ".join(f"{key}: {value}" for key, value in chosen[name].items() if value is not None)
                raise DataError(
                    f'relations: for "{name}" the model chose {options}, which is not among this data\'s candidates. '
                    "Load it with those values, or fit again."
                )
            if len(self.candidates[name]) > 1:
                narrowed[name] = found
        relations = self.relations | {name: found[0].relation for name, found in narrowed.items()}
        return replace(self, relations=relations, candidates=self.candidates | narrowed) if narrowed else self

    def past_outcomes(self, own_past: np.ndarray) -> pa.Array:
        """Return, as a feature, the outcome of the row that is named for each row, or NULL for −1."""
        # Only with positive_only labels can a known outcome be NaN: the row was not confirmed.
        return self.task.as_feature(np.where(own_past < 0, np.nan, np.nan_to_num(self.target[own_past])))

    def hide(self, rows: np.ndarray) -> "Dataset":
        """Return the same nodes and links with the labels of some rows removed."""
        target = self.target.copy()
        target[rows] = np.nan
        return replace(self, target=target, companions=tuple(each.hide(rows) for each in self.companions))

    def without_links(self) -> "Dataset":
        """Return the same nodes with every relation empty."""
        none = np.empty(0, int)
        empty = {
            name: EdgeList.from_pairs(len(self), none, none, directed=relation.directed)
            for name, relation in self.relations.items()
        }
        return replace(self, relations=dict(empty), candidates={})

    def take(self, rows: np.ndarray, relations: dict[str, Relation] | None = None) -> "Dataset":
        """Return some rows with the links among them, or with other relations. Each row keeps its origin.

        A row that is repeated becomes several nodes, each linked to every copy of its neighbours. In a panel, give
        each copy of an id its rows together and in order.
        """
        candidates = {}
        if relations is None:
            candidates = {name: tuple(each.take(rows) for each in own) for name, own in self.candidates.items()}
            relations = {
                name: candidates[name][0].relation if name in candidates else relation.take(rows)
                for name, relation in self.relations.items()
            }
        return replace(
            self,
            keys=self.keys.take(rows),
            relations=relations,
            candidates=candidates,
            features=self.features.take(rows),
            target=self.target[rows],
            weight=self.weight[rows],
            scored=self.scored[rows],
            origin=self.origin[rows],
            timeline=self.timeline and self.timeline.take(rows),
            kept=None if self.kept is None else self.kept.take(rows),
            companions=tuple(each.take(rows) for each in self.companions),
        )
