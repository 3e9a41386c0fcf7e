"""How the neighbours' votes become logits: through one effect for each J, or through a class-by-class matrix.

Votes are couplings × K × rows. Logits, and other values over classes, are K × rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

import numpy as np
from scipy.linalg import helmert

# A matrix's departure from a single effect has a prior with sd 2, which steadies the pairs of classes that seldom meet.
_DEPARTURE_PENALTY = 0.25


class Interaction(ABC):
    @abstractmethod
    def penalties(self, couplings: int, weak: float, is_penalised: bool) -> np.ndarray:
        """Return the ridge penalty on each parameter."""

    @abstractmethod
    def per_parameter(self, values: np.ndarray) -> np.ndarray:
        """Repeat a value of each coupling for each of its parameters."""

    @abstractmethod
    def effects(self, parameters: np.ndarray) -> np.ndarray:
        """Return each coupling's β, or its matrix B with a row for the own class and a column for the neighbour's."""

    @abstractmethod
    def add_pull(self, logits: np.ndarray, parameters: np.ndarray, votes: np.ndarray) -> None:
        """Add what the votes do to the logits, in place."""

    @abstractmethod
    def pull_back(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The transpose of ``add_pull``."""

    @abstractmethod
    def by_row(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return each row's part of ``pull_back``, a column each."""

    @abstractmethod
    def diagonal(self, votes: np.ndarray, probabilities: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        """Return the curvature along each parameter, or about that. ``weighted`` is the probabilities times weights."""

    @abstractmethod
    def typical_pull(self, parameters: np.ndarray, reach: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return the logits from neighbours in the classes' shares, whose weights in each J add up to its ``reach``."""

    @abstractmethod
    def to_terms(self, parameters: np.ndarray) -> np.ndarray:
        """Map parameters, a row each, to terms."""

    @abstractmethod
    def names(self, name: str, labels: tuple[str, ...]) -> list[tuple[str, str | None]]:
        """Return the name and the label of each of one coupling's terms."""


@dataclass(frozen=True)
class Single(Interaction):
    def penalties(self, couplings: int, weak: float, is_penalised: bool) -> np.ndarray:
        return np.full(couplings, weak)

    def per_parameter(self, values: np.ndarray) -> np.ndarray:
        return values

    def effects(self, parameters: np.ndarray) -> np.ndarray:
        return parameters

    def add_pull(self, logits: np.ndarray, parameters: np.ndarray, votes: np.ndarray) -> None:
        for effect, cast in zip(parameters, votes, strict=True):
            logits += effect * cast

    def pull_back(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.array([np.vdot(cast, values) for cast in votes])

    def by_row(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.sum(votes * values, axis=1)

    def diagonal(self, votes: np.ndarray, probabilities: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        centred = (cast - np.einsum("ki,ki->i", probabilities, cast) for cast in votes)
        return np.array([np.vdot(weighted, cast**2) for cast in centred])

    def typical_pull(self, parameters: np.ndarray, reach: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return shares * (parameters @ reach)

    def to_terms(self, parameters: np.ndarray) -> np.ndarray:
        return parameters

    def names(self, name: str, labels: tuple[str, ...]) -> list[tuple[str, str | None]]:
        return [(name, None)]


SINGLE = Single()


@dataclass(frozen=True)
class Matrix(Interaction):
    """Each B has rows and columns that sum to zero.

    A constant in a column changes no probability, and one in a row would be an effect of the degree, not of labels.

    :param symmetric: for each coupling, whether B must be, as it must for a joint distribution on undirected links.
    """

    classes: int
    symmetric: tuple[bool, ...]

    @property
    def _bases(self) -> list[np.ndarray]:
        return [_basis(self.classes, each) for each in self.symmetric]

    def penalties(self, couplings: int, weak: float, is_penalised: bool) -> np.ndarray:
        departure = _DEPARTURE_PENALTY if is_penalised else weak
        return np.concatenate([[weak] + [departure] * (len(basis) - 1) for basis in self._bases])

    def per_parameter(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, [len(basis) for basis in self._bases])

    def effects(self, parameters: np.ndarray) -> np.ndarray:
        return self.to_terms(parameters).reshape(-1, self.classes, self.classes)

    def add_pull(self, logits: np.ndarray, parameters: np.ndarray, votes: np.ndarray) -> None:
        for effect, cast in zip(self.effects(parameters), votes, strict=True):
            logits += effect @ cast

    def pull_back(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        pairs = zip(self._bases, votes, strict=True)
        return np.concatenate([basis @ (values @ cast.T).ravel() for basis, cast in pairs])

    def by_row(self, votes: np.ndarray, values: np.ndarray) -> np.ndarray:
        shape, pairs = (-1, self.classes, self.classes), zip(self._bases, votes, strict=True)
        return np.array(
            [np.sum(each @ cast * values, axis=0) for basis, cast in pairs for each in basis.reshape(shape)]
        )

    def diagonal(self, votes: np.ndarray, probabilities: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        """It leaves out the covariances between B's cells."""
        spread, pairs = weighted * (1 - probabilities), zip(self._bases, votes, strict=True)
        return np.concatenate(
            [np.einsum("pc,pc,c->p", basis, basis, (spread @ cast.T**2).ravel()) for basis, cast in pairs]
        )

    def typical_pull(self, parameters: np.ndarray, reach: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return reach @ (self.effects(parameters) @ shares)

    def to_terms(self, parameters: np.ndarray) -> np.ndarray:
        parts = np.split(parameters, np.cumsum([len(basis) for basis in self._bases])[:-1])
        return np.concatenate([basis.T @ part for basis, part in zip(self._bases, parts, strict=True)])

    def names(self, name: str, labels: tuple[str, ...]) -> list[tuple[str, str | None]]:
        return [(f"{name}[{theirs}]", own) for own in labels for theirs in labels]


@cache
def _basis(classes: int, symmetric: bool) -> np.ndarray:
    """Flattened matrices, a row each: the single effect's, then orthonormal departures from it."""
    axes = helmert(classes)
    diagonals = [axes.T * scales @ axes for scales in (np.ones(classes - 1), *helmert(classes - 1))]
    if symmetric:
        others = [(np.outer(a, b) + np.outer(b, a)) / np.sqrt(2) for a, b in combinations(axes, 2)]
    else:
        others = [np.outer(a, b) for a, b in permutations(axes, 2)]
    return np.reshape(diagonals + others, (-1, classes**2))
