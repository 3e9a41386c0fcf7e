"""A tree on a row's own features, and on aggregates of its neighbours' features and known labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kinscore.data import Dataset
from kinscore.errors import DataError
from kinscore.graph import Relation, Weights
from kinscore.models.blurring import Blur
from kinscore.models.contract import Model, directions
from kinscore.models.trees.columns import Column, columns_of, read_columns
from kinscore.models.trees.probability.aggregates import (
    Aggregate,
    Found,
    Summary,
    labels_of,
    rounded,
    source_values,
    sources_of,
)
from kinscore.models.trees.probability.bins import Family, bin_columns, in_strips
from kinscore.models.trees.probability.growth import Correction, Growth
from kinscore.models.trees.probability.null import Smoothing
from kinscore.models.trees.tree import FittedTree, Tree
from kinscore.seeds import generator
from kinscore.stored import stored


@stored("probability_tree")
@dataclass(frozen=True, eq=False)
class FittedProbabilityTree(FittedTree):
    """:param aggregates: those that the tree asks about."""

    tree: Tree
    aggregates: tuple[Aggregate, ...]

    def inputs(self, data: Dataset) -> Mapping[str, pa.Array]:
        return data.features.columns | {each.name: each.read(data) for each in self.aggregates}


@dataclass(frozen=True)
class ProbabilityTree(Growth, Model):
    """:param correction: whether the tests allow for linkage, autocorrelation and degree disparity.
    :param neighbour_labels: whether the tree may ask about them, or about features and degrees alone.
    """

    correction: bool = True
    neighbour_labels: bool = True

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> FittedProbabilityTree:
        data = data.observed
        order = np.argsort(data.origin[data.training_rows], kind="stable")
        rows, by_name = data.training_rows[order], {}

        def parts() -> Iterator[tuple[Family, Sequence[Column], np.ndarray]]:
            for columns in in_strips(columns_of(data.features.columns, rows), len(rows)):
                yield Family(), columns, read_columns(columns, data.features.columns, rows)
            for family, (aggregates, values) in _aggregates(
                data, labels_of(data) if self.neighbour_labels else {}, seed
            ):
                columns = [each.column for each in aggregates]
                by_name.update({column.feature: each for column, each in zip(columns, aggregates, strict=True)})
                yield family, columns, values[rows].T

        binned = bin_columns(parts())
        if taken := sorted(by_name.keys() & data.features.columns.keys()):
            raise DataError(f'features: "{taken[0]}" is also the name of one of the tree\'s aggregates. Rename it.')
        degrees = {link: rounded(relation.degrees[rows]) for link, relation in directions(data).items()}
        links = Correction(Smoothing(data, rows, seed), degrees) if self.correction else None
        labels = data.task.as_columns(data.target[rows]).reshape(len(rows), -1)
        tree = self.grow(binned, labels, data.training_weight[order], links, seed)
        names = dict.fromkeys(column.feature for column in tree.columns)
        return FittedProbabilityTree(tree, tuple(by_name[name] for name in names if name in by_name))


def _aggregates(data: Dataset, labels: Mapping[str, pa.Array], seed: int) -> Iterator[tuple[Family, Found]]:
    """Yield every aggregate with its values, a strip at a time, so that only their bins are ever held."""
    links = {link: relation for link, relation in directions(data).items() if relation.degrees.any()}
    for link, relation in links.items():
        yield Family(degree_of=link), ([Aggregate("degree", link)], rounded(relation.degrees)[:, None])
    for of_labels, features in ((True, labels), (False, data.features.columns)):
        for name in sorted(features) if links else ():
            for sources in in_strips(sources_of(name, features[name]), len(data)):
                values = source_values(sources, features, len(data))
                for link, relation in links.items():
                    noise = _blur(data, relation, values, seed) if of_labels else 0.0
                    # The largest of the others' labels gives away whether the row's own is larger still.
                    for found in Summary(relation, values, data.ids, noise).every(sources, link, not of_labels):
                        yield Family(None if of_labels else link, of_labels), found


def _blur(data: Dataset, relation: Relation, labels: np.ndarray, seed: int) -> np.ndarray | float:
    """Return the noise that keeps a training row's label from being read out of its entity's mean."""
    if data.timeline is not None:
        return 0.0
    blur = Blur(data.origin, data.features.encoded[1].sparse, generator(seed, "tree blur"))
    mass = relation.product(data.labelled.astype(float))
    mean = Weights(relation, np.divide(1, mass, out=np.zeros(len(mass)), where=mass > 0), None)
    centred = np.nan_to_num(labels - np.nanmean(labels, axis=0))
    size = blur.deviations(mean, centred, data.labelled)
    # Where all agree, rounding alone is left.
    size[size < 1e-6 * centred.std(axis=0)] = 0
    return blur.noise(size)
