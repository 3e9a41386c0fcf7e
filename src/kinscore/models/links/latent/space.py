"""One fitted space, and what it predicts for a pair once the doubt about both nodes is averaged over."""

from dataclasses import dataclass, replace

import numpy as np

from kinscore.caching import cached_property
from kinscore.linalg.logistic import logistic
from kinscore.models.links.latent.geometry import EFFECTS, SOFTENING, Geometry
from kinscore.stored import stored


@stored("latent_posterior")
@dataclass(frozen=True, eq=False)
class Space:
    """The posterior of a table and of the coefficients of a scaled design.

    :param table: its means.
    :param spread: its standard deviations, which are zero for an effect that the model does not have.
    :param prior: the variance of each of its columns among nodes.
    :param draws: tables and coefficients from a sampler. Without them the table's entries are independent normals.
    """

    geometry: Geometry
    table: np.ndarray
    spread: np.ndarray
    prior: np.ndarray
    coefficients: np.ndarray
    noise: float = 1.0
    draws: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def dimensions(self) -> int:
        return self.table.shape[1] - EFFECTS

    @property
    def positions(self) -> np.ndarray:
        return self.table[:, EFFECTS:]

    @cached_property
    def doubt(self) -> np.ndarray:
        """The expected squared error of each position."""
        return np.square(self.spread[:, EFFECTS:]).sum(axis=1)

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The mean of the targets, their doubt, and the squared lengths of mean positions and mean targets."""
        squares = np.square(self.positions).sum(axis=1)
        if not self.geometry.normalises:
            return self.table, self.doubt, squares, squares
        whole = squares + self.doubt + SOFTENING
        targets = np.hstack([self.table[:, :EFFECTS], self.positions / np.sqrt(whole)[:, None]])
        return targets, self.doubt / whole, squares, squares / whole

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a table and coefficients from the posterior."""
        if self.draws is None:
            return self.table + self.spread * random.standard_normal(self.table.shape, np.float32), self.coefficients
        at = random.integers(len(self.draws[0]))
        return self.draws[0][at], self.draws[1][at]

    def moments(self, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean effects and closeness of pairs, and log E exp of their sum's error.

        A node's doubt is taken to be the same along every axis, and a distance to be gamma. For a projection it is
        the second-order term alone, as the tail of a normal would lift pairs that nothing is known of above all others.
        """
        targets, target_doubt, squares, target_squares = self._ends
        effects, closeness = self.geometry.parts(self.table, targets, src, dst)
        own, other = self.doubt[src], target_doubt[dst]
        lift = (self.spread[src, 0] ** 2 + self.spread[dst, int(self.geometry.directed)] ** 2) / 2
        if not self.geometry.is_distance:
            variance = (squares[src] * other + target_squares[dst] * own + own * other) / self.dimensions
            return effects, closeness, lift + np.log1p(variance / 2)
        doubt = own + other + np.float32(SOFTENING)
        square = closeness**2 + doubt
        variance = doubt / self.dimensions * (1 - doubt / square / 2)
        distance = np.sqrt(square - variance)
        scale = variance / distance
        return effects, -distance, lift + distance * (1 - np.log1p(scale) / scale)

    def predict(self, src: np.ndarray, dst: np.ndarray, design: np.ndarray, *, is_binary: bool) -> np.ndarray:
        """Return the log-odds of the posterior mean probability, or the posterior mean value."""
        if self.draws is not None:
            means = np.zeros((2, len(src)))
            for table, coefficients in zip(*self.draws, strict=True):
                drawn = self.geometry.predictor(table, src, dst) + coefficients.astype(np.float32) @ design
                means += (logistic(drawn), logistic(-drawn)) if is_binary else drawn / len(self.draws[0])
            return np.log(means[0] / means[1]) if is_binary else means[0]
        effects, closeness, lift = self.moments(src, dst)
        mean = effects + closeness + np.einsum("i,ij->j", self.coefficients.astype(np.float32), design)
        # Doubt multiplies a small probability by exp(lift), leaves a half alone, and lowers a large one likewise.
        return mean - lift * np.tanh(mean / (2 + lift)) if is_binary else mean


def principal_axes(positions: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Return positions turned so that the widest axis is first, and the rotation. No closeness changes."""
    centred = positions - positions.mean(axis=0, dtype=float) if geometry.is_distance else positions.astype(float)
    rotation = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    return centred @ rotation, rotation


def narrowed(space: Space, dimensions: int) -> Space:
    """Turn the positions to their principal axes, and keep the widest."""
    positions, rotation = principal_axes(space.positions, space.geometry)
    positions = positions[:, :dimensions]
    spread = np.sqrt(np.square(space.spread[:, EFFECTS:]) @ np.square(rotation[:, :dimensions]))
    prior = (np.square(positions) + np.square(spread)).mean(axis=0)
    return replace(
        space,
        table=np.hstack([space.table[:, :EFFECTS], positions], dtype=np.float32),
        spread=np.hstack([space.spread[:, :EFFECTS], spread], dtype=np.float32),
        prior=np.append(space.prior[:EFFECTS], prior),
    )
