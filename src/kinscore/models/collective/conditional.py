"""A node's class given its own features and its neighbours' classes: softmax(xᵀθ + Σ_r Ψ_r v_r).

v_r is the weighted vote under one relation, less the classes' overall shares, so an unknown or absent neighbour counts
as an average one. Ψ_r is β_r·I plus a class-by-class matrix under the ridge penalty: with few labels it stays near one
network effect.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kinscore.data import Classification, Dataset
from kinscore.data.encoding import Encoding
from kinscore.graph import Weights
from kinscore.models.contract import Term, other_relations
from kinscore.models.logit.likelihood import Likelihood, contrasts, split
from kinscore.models.logit.penalty import choose_penalty
from kinscore.stored import stored

NO_INTERVAL = "no interval: this model does not give any"


@stored("node_template")
@dataclass(frozen=True, eq=False)
class NodeTemplate:
    """The part of a model that reads a node's own features.

    :param shares: of the classes among the training rows.
    :param coefficients: a row for each term of the encoding, and a column for each class.
    """

    encoding: Encoding
    labels: tuple[str, ...]
    shares: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, data: Dataset, coefficients: np.ndarray) -> "NodeTemplate":
        assert isinstance(data.task, Classification)
        labels = tuple(data.task.classes.cast("string").to_pylist())
        return cls(data.features.encoded[0], labels, data.constant, coefficients)

    def logits(self, data: Dataset) -> np.ndarray:
        return data.features.design(self.encoding).dot(self.coefficients)

    def terms(self) -> list[Term]:
        """Log-odds for two classes, else effects that sum to zero."""
        original, labels = self.encoding.to_original(self.coefficients), self.labels
        if len(labels) == 2:
            original, labels = np.diff(original), labels[1:]
        return [
            Term(name, estimate, label=label, note=NO_INTERVAL)
            for name, row in zip(self.encoding.terms, original, strict=True)
            for label, estimate in zip(labels, row, strict=True)
        ]

    def pair_terms(self, name: str, relation: str, matrix: np.ndarray) -> list[Term]:
        """A term ``name=<the other's class>`` for each own class, with the matrix's rows and columns centred."""
        centred = matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
        return [
            Term(f"{name}={other}", estimate, label=label, relation=relation, note=NO_INTERVAL)
            for other, column in zip(self.labels, centred.T, strict=True)
            for label, estimate in zip(self.labels, column, strict=True)
        ]


def label_codes(data: Dataset) -> np.ndarray:
    """A class for each node, or −1 where it is unknown."""
    return np.nan_to_num(data.target, nan=-1).astype(np.int32)


def known_votes(data: Dataset, couplings: Iterable[Weights], shares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the votes of the known labels, as couplings × rows × classes.

    A panel's are centred within each period, or a trend that all share would pass for a network effect.
    """
    centred, votes = (data.task.as_columns(data.target) - shares) * data.labelled[:, None], []
    for coupling in couplings:
        cast = coupling @ centred
        votes.append((data.timeline.centred(cast, coupling.relation.degrees > 0) if data.timeline else cast)[rows])
    return np.reshape(votes, (len(votes), len(rows), len(shares)))


def pull_of(matrices: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return Σ_r Ψ_r v_r, a row of logits for each row of votes."""
    return np.sum(votes @ matrices.transpose(0, 2, 1), axis=0)


def require_directions(data: Dataset, directed: dict[str, bool], is_panel: bool) -> None:
    """Refuse data whose relations are not those that a model was fitted on."""
    found = {name: relation.directed for name, relation in data.relations.items()}
    if not found.items() >= directed.items() or is_panel != (data.timeline is not None):
        raise other_relations(directed, data)


@dataclass(frozen=True, eq=False)
class Conditional:
    """The conditional at one value of its parameters, while it is fitted to the training rows of a dataset."""

    data: Dataset
    penalty: float
    parameters: np.ndarray

    @classmethod
    def fit(cls, data: Dataset, votes: np.ndarray, penalty: float | None, seed: int) -> "Conditional":
        """:param votes: of the training rows, as ``known_votes`` gives them."""
        likelihood = _likelihood(data, votes, penalty or 0.0)
        start = np.zeros(len(likelihood.penalties))
        if penalty is None:
            penalty, start = choose_penalty(likelihood, data.origin[data.training_rows], seed)
        return cls(data, penalty, start).refit(votes)

    def refit(self, votes: np.ndarray) -> "Conditional":
        """The votes may be several draws of the training rows', one below the other."""
        parameters = _likelihood(self.data, votes, self.penalty).maximise(self.parameters, 1e-3)
        return Conditional(self.data, self.penalty, parameters)

    def unpack(self) -> tuple[NodeTemplate, np.ndarray]:
        """Return the own part, and each Ψ with a row for the node's class and a column for its neighbour's."""
        width, classes = self.data.features.encoded[1].width, len(self.data.constant)
        count = (len(self.parameters) - width * (classes - 1)) // (classes * (classes - 1) + 1)
        columns, _, effects = split(self.parameters, width + count * classes, classes, False)
        own, matrices = np.split(columns @ contrasts(classes).T, [width])
        matrices = matrices.reshape(count, classes, classes).transpose(0, 2, 1)
        return NodeTemplate.of(self.data, own), matrices + effects[:, None, None] * np.eye(classes)


def _likelihood(data: Dataset, votes: np.ndarray, penalty: float) -> Likelihood:
    draws = votes.shape[1] // len(data.training_rows)
    rows = np.tile(data.training_rows, draws)
    design = data.features.encoded[1].take(rows).with_columns(list(votes))
    observed = np.ascontiguousarray(data.task.as_columns(data.target[rows]).T)
    by_class = np.ascontiguousarray(votes.transpose(0, 2, 1))
    return Likelihood(design, observed, np.tile(data.training_weight, draws) / draws, by_class, penalty)
