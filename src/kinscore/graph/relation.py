"""What every kind of link between the nodes must offer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from kinscore.caching import cached_property
from kinscore.graph.strongest import strongest

_POWER_STEPS = 50


def positions(rows: np.ndarray, size: int) -> np.ndarray:
    """Return each node's place among some rows, or −1."""
    position = np.full(size, -1, np.int32)
    position[rows] = np.arange(len(rows))
    return position


class Relation(ABC):
    """An immutable n×n matrix A of non-negative weights with a zero diagonal.

    A[i, j] is how much node i depends on node j. Algorithms use these methods alone, so a relation
    need not hold a list of its pairs.
    """

    directed: bool

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes, isolated ones included."""

    @property
    @abstractmethod
    def links(self) -> int:
        """The number of links. An undirected one counts once, and a pair once for each entity that it shares."""

    @property
    @abstractmethod
    def transposed(self) -> "Relation":
        """Aᵀ."""

    @abstractmethod
    def product(
        self,
        block: np.ndarray,
        left: np.ndarray | None = None,
        right: np.ndarray | None = None,
        *,
        scale: float = 1.0,
        add: np.ndarray | None = None,
        add_scale: float = 1.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return scale · diag(left) A diag(right) · block + add_scale · add, in the block's precision.

        ``out`` may be ``add`` but not ``block``.
        """

    @abstractmethod
    def column_squares(self, left: np.ndarray) -> np.ndarray:
        """Return Σ_i left[i] · A[i, j]² for each j. A sum of relations leaves out the pairs that two of them share."""

    @abstractmethod
    def mutual_sum(self, scale: np.ndarray) -> float:
        """Return Σ scale[i] · A[i, j] · A[j, i] · scale[j], the trace of (diag(scale) A)², or NaN if unknown."""

    @abstractmethod
    def count_neighbours(self, among: np.ndarray) -> np.ndarray:
        """Count each node's neighbours within a mask, whatever their weights."""

    def shortlist(self, rows: np.ndarray, values: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
        """Return the ``count`` largest A[i, j] · values[j] in each of some rows, and the sum of all in each.

        No value may be negative. A relation that does not list its pairs must override this.
        """
        entries = csr_array(self.to_scipy()[rows].multiply(values))
        return strongest(entries, count), entries.sum(axis=1)

    @abstractmethod
    def regroup(self, sources: np.ndarray, targets: np.ndarray, size: int) -> "Relation":
        """Return the relation in which each link i → j runs from sources[i] to targets[j]. −1 drops a link."""

    @abstractmethod
    def undirected(self) -> "Relation":
        """Return A if it is symmetric, else A + Aᵀ."""

    @abstractmethod
    def across(self, groups: np.ndarray) -> "Relation":
        """Return the links whose ends are in different groups."""

    @abstractmethod
    def structure(self) -> tuple[csr_array, csr_array]:
        """Return the links that are listed, n×n, and the nodes' memberships of shared entities, a column for each."""

    @abstractmethod
    def to_scipy(self) -> csr_array:
        """Return A with every pair listed. It may share this relation's arrays, so do not change it."""

    def factors(self) -> tuple[csr_array, csr_array, csr_array]:
        """Return P, L and R such that A = P + LRᵀ, where L and R have a column for each shared entity."""
        return self.to_scipy(), csr_array((self.size, 0)), csr_array((self.size, 0))

    def without_giants(self, limit: float) -> tuple["Relation", csr_array]:
        """Split off the shared entities that have more members than the limit, and return their memberships."""
        return self, csr_array((self.size, 0))

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Relation":
        """Return A[rows][:, rows]. Copies of a repeated row have its neighbours, and are not linked to each other."""

    @cached_property
    def degrees(self) -> np.ndarray:
        """Row sums."""
        return self.product(np.ones(self.size))

    @cached_property
    def inverse_degrees(self) -> np.ndarray:
        """One over the row sums, and zero for a node without neighbours."""
        return np.divide(1.0, self.degrees, out=np.zeros(self.size), where=self.degrees > 0)

    @cached_property
    def symmetrised(self) -> "Relation":
        """``undirected``, kept for those who need it again and again."""
        return self.undirected()

    @cached_property
    def return_chances(self) -> np.ndarray:
        """For an undirected relation, the chance that a random walk is back after two steps: the diagonal of J²."""
        return self.inverse_degrees * self.column_squares(self.inverse_degrees)

    @cached_property
    def spectral_radius(self) -> float:
        """The largest eigenvalue. For a directed relation it is Collatz and Wielandt's upper bound."""
        if not self.degrees.any():
            return 0.0
        if not self.directed:
            from scipy.sparse.linalg import LinearOperator, eigsh

            operator = LinearOperator((self.size, self.size), self.product, dtype=float)
            return float(eigsh(operator, 1, which="LA", v0=self.degrees, tol=1e-8, return_eigenvectors=False)[0])
        vector, shift = np.ones(self.size), self.degrees.max() / 4
        for _ in range(_POWER_STEPS):
            vector = (self.product(vector) + shift * vector) / shift
        return float(np.max(self.product(vector) / vector))

    @cached_property
    def row_standardised(self) -> "Weights":
        """W = D⁻¹A, whose product is the mean over neighbours."""
        return Weights(self, self.inverse_degrees, None)

    @cached_property
    def normalised(self) -> "Weights":
        """J = D^-½ A D^-½, with row sums on the left and column sums on the right."""
        return Weights(self, np.sqrt(self.inverse_degrees), np.sqrt(self.transposed.inverse_degrees))


@dataclass(frozen=True, eq=False)
class Weights:
    """The matrix diag(left) A diag(right), never formed."""

    relation: Relation
    left: np.ndarray | None
    right: np.ndarray | None

    @property
    def real_spectrum(self) -> bool:
        return not self.relation.directed

    @property
    def transposed(self) -> "Weights":
        return replace(self, relation=self.relation.transposed, left=self.right, right=self.left)

    @property
    def balanced(self) -> "Weights":
        """A matrix with the same eigenvalues, which is symmetric if the relation is."""
        if self.relation.directed:
            return self
        root = np.sqrt(self.side(self.left) * self.side(self.right))
        return replace(self, left=root, right=root)

    def square_trace(self) -> float:
        """The trace of this matrix squared, or NaN if unknown."""
        return self.relation.mutual_sum(self.side(self.left) * self.side(self.right))

    def column_squares(self, weight: np.ndarray) -> np.ndarray:
        """As a relation's, of this matrix."""
        return np.asarray(self.relation.column_squares(weight * self.side(self.left) ** 2) * self.side(self.right) ** 2)

    def to_scipy(self) -> csr_array:
        return csr_array(
            diags_array(self.side(self.left)) @ self.relation.to_scipy() @ diags_array(self.side(self.right))
        )

    def side(self, scale: np.ndarray | None) -> np.ndarray:
        return np.ones(self.relation.size) if scale is None else scale

    def product(
        self,
        block: np.ndarray,
        *,
        scale: float = 1.0,
        add: np.ndarray | None = None,
        add_scale: float = 1.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return scale · this · block + add_scale · add."""
        return self.relation.product(block, self.left, self.right, scale=scale, add=add, add_scale=add_scale, out=out)

    def shortlist(self, rows: np.ndarray, values: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
        """As a relation's, of this matrix."""
        left = np.ones(len(rows)) if self.left is None else self.left[rows]
        entries, sums = self.relation.shortlist(rows, values if self.right is None else values * self.right, count)
        return csr_array(entries.multiply(left[:, None])), left * sums

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        return self.product(block)
