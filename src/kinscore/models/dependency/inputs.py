"""What a conditional model is given: a row's features, its other targets, and its neighbours' values of every target.

Targets are numbered, with the dataset's own first. A target's *values* are centred, so that zero says nothing: one
column for a number or for two classes, else a column for each class. A *block* is a matrix of inputs in that shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinscore.caching import cached_property
from kinscore.data import Classification, Dataset, PositiveOnly, Task
from kinscore.data.companions import Companion, targets_under
from kinscore.data.design import Design
from kinscore.data.encoding import Encoding
from kinscore.graph import Relation, Weights
from kinscore.models.blurring import Blur
from kinscore.models.contract import directions, other_relations
from kinscore.models.ising.couplings import TwoHops
from kinscore.models.learners import Examples, Rule
from kinscore.seeds import generator
from kinscore.stored import stored

Blocks = list[np.ndarray]


@stored("dependency_inputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """:param centres: each target's mean, or its classes' shares.
    :param links: each relation's name, and whether it is followed backwards.
    :param typical: the mean weight of a link in each.
    """

    encoding: Encoding
    tasks: tuple[Task, ...]
    centres: tuple[np.ndarray, ...]
    links: tuple[tuple[str, bool], ...]
    typical: tuple[float, ...]

    @classmethod
    def of(cls, data: Dataset) -> "Inputs":
        links = directions(data)
        outcomes: list[Dataset | Companion] = [data, *data.companions]
        known = [each.training_rows for each in outcomes]
        centres = [
            np.atleast_1d(each.task.constant(each.target[rows], each.weight[rows]))
            for each, rows in zip(outcomes, known, strict=True)
        ]
        typical = [each.degrees.sum() / max(1, each.links * (2 - each.directed)) or 1.0 for each in links.values()]
        tasks = tuple(each.task for each in outcomes)
        return cls(data.features.encoded[0], tasks, tuple(centres), tuple(links), tuple(map(float, typical)))

    def centred(self, at: int, columns: np.ndarray) -> np.ndarray:
        """Return the values of a target, given its numbers, indicators or probabilities."""
        centred = columns.reshape(len(columns), len(self.centres[at])) - self.centres[at]
        return np.ascontiguousarray(centred[:, 1:]) if centred.shape[1] == 2 else centred

    def values(self, at: int, target: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(target)[:, None], 0.0, self.centred(at, self.tasks[at].as_columns(target)))


@dataclass(frozen=True, eq=False)
class Network:
    """A dataset as the conditional models see it."""

    inputs: Inputs
    data: Dataset

    @cached_property
    def design(self) -> Design:
        return self.data.features.design(self.inputs.encoding)

    @cached_property
    def relations(self) -> list[Relation]:
        found = directions(self.data)
        if not found.keys() >= set(self.inputs.links):
            raise other_relations((name for name, _ in self.inputs.links), self.data)
        return [found[key] for key in self.inputs.links]

    @cached_property
    def targets(self) -> list[np.ndarray]:
        return [self.data.target, *targets_under(self.inputs.tasks[1:], self.data.companions)]

    @cached_property
    def couplings(self) -> list[list[Weights]]:
        """For each target and link, D^-½ A D^-½ for classes, whose evidence adds up, and the mean for a number."""
        return [
            [each.normalised if isinstance(task, Classification) else each.row_standardised for each in self.relations]
            for task in self.inputs.tasks
        ]

    def training_rows(self, at: int) -> np.ndarray:
        return self._outcome(at).training_rows

    def examples(self, at: int, rows: np.ndarray, design: Design) -> Examples:
        task, weight = self.inputs.tasks[at], self._outcome(at).weight[rows]
        classes = len(task.classes) if isinstance(task, Classification) else 0
        return Examples(design, self.targets[at][rows], weight / weight.mean(), classes, self.data.origin[rows])

    def _outcome(self, at: int) -> Dataset | Companion:
        return self.data.companions[at - 1] if at else self.data

    def values(self, targets: Sequence[np.ndarray]) -> Blocks:
        return [self.inputs.values(at, target) for at, target in enumerate(targets)]

    def known_couplings(self, target: np.ndarray) -> list[Weights | TwoHops]:
        """For each link, the mean over a row's labelled neighbours, with one more of value zero."""
        known = (~np.isnan(target)).astype(float)
        found: list[Weights | TwoHops] = [
            Weights(relation, 1 / (relation.product(known) + typical), None)
            for relation, typical in zip(self.relations, self.inputs.typical, strict=True)
        ]
        if self.data.timeline is None and isinstance(self.data.task, PositiveOnly):
            # Confirmed cases are so few that most rows have none as a neighbour.
            found += [TwoHops(relation) for relation in self.data.relations.values()]
        return found

    def known_means(self, targets: Sequence[np.ndarray]) -> Blocks:
        """Return what the labelled neighbours say, by target and link."""
        blocks, timeline = [], self.data.timeline
        for target, values in zip(targets, self.values(targets), strict=True):
            for coupling in self.known_couplings(target):
                mean = coupling @ values
                # A trend that all rows share would pass for an effect of the neighbours.
                blocks.append(mean if timeline is None else timeline.centred(mean, coupling.relation.degrees > 0))
        return blocks

    def noise(self, seed: int, *, inferred: bool = False) -> Blocks:
        """Return what training adds to ``known_means``, or else to the ``aggregates``. Copies of a row share it."""
        random = generator(seed, "inferred noise" if inferred else "known noise")
        blur, blocks = Blur(self.data.origin, self.design.sparse, random), []
        for at, (target, values) in enumerate(zip(self.targets, self.values(self.targets), strict=True)):
            for coupling in self.couplings[at] if inferred else self.known_couplings(target):
                if self.data.timeline is None:
                    blocks.append(blur.noise(blur.deviations(coupling, values, ~np.isnan(target))))
                else:
                    # A panel's links lead to the past, so no two rows read each other.
                    blocks.append(np.zeros_like(values))
        return blocks

    def noise_for(self, at: int, rows: np.ndarray, noise: Blocks) -> Blocks:
        """Lay out the neighbours' noise as ``blocks_for`` does. A row's own values get none."""
        return blocks_for(at, rows, noise, [np.zeros((len(self.data), 1))] * len(self.targets))


def aggregates(couplings: Sequence[Sequence[Weights]], values: Blocks) -> Blocks:
    """Return the aggregate of every neighbour's value, known or inferred, by target and link."""
    return [coupling @ block for each, block in zip(couplings, values, strict=True) for coupling in each]


def blocks_for(at: int, rows: np.ndarray, neighbours: Blocks, own: Blocks) -> Blocks:
    """Return what some rows' neighbours say, and then the rows' own values of every target but this one."""
    return [block[rows] for block in (*neighbours, *own[:at], *own[at + 1 :])]


def scales_of(blocks: Blocks, noise: Blocks) -> np.ndarray:
    """Return what standardises each block, so that a penalty treats it like a feature.

    A block gets zero if it is constant, or varies less than its noise, as it does in an entity that holds every row.
    """
    spreads = np.array([np.sqrt(block.var(axis=0).mean()) for block in blocks])
    floors = [max(1e-9 * np.abs(block).max(), each.std()) for block, each in zip(blocks, noise, strict=True)]
    return np.divide(1.0, spreads, out=np.zeros(len(blocks)), where=spreads > np.array(floors))


def blurred(blocks: Blocks, noise: Blocks) -> Blocks:
    return [block + each for block, each in zip(blocks, noise, strict=True)]


def widened(design: Design, blocks: Blocks, scales: np.ndarray) -> Design:
    scaled = [block * scale for block, scale in zip(blocks, scales, strict=True) if scale]
    return replace(design, dense=np.hstack([design.dense, *scaled]))


@stored("conditional")
@dataclass(frozen=True, eq=False)
class Conditional:
    """One target's model, given features and blocks."""

    rule: Rule
    scales: np.ndarray

    def margins(self, design: Design, blocks: Blocks) -> np.ndarray:
        return self.rule.margins(widened(design, blocks, self.scales))
