"""The linear blend: one weight for each source, shared by the classes, so that few labels are enough to learn it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.special import softmax

from kinscore.caching import cached_property
from kinscore.models.learners import Examples


def margins_of(sources: np.ndarray, parameters: np.ndarray, start: np.ndarray) -> np.ndarray:
    """:param sources: rows × outputs × sources.
    :param parameters: a weight for each source, then a shift for each output.
    """
    margins, (_, outputs, count) = np.tile(start, (len(sources), 1)), sources.shape
    weighted = sources.reshape(-1, count) @ parameters[:count].astype(sources.dtype)
    margins[:, -outputs:] += weighted.reshape(-1, outputs) + parameters[count:]
    return margins


@dataclass(frozen=True, eq=False)
class Blend:
    examples: Examples
    sources: np.ndarray
    start: np.ndarray

    def take(self, rows: np.ndarray) -> "Blend":
        return Blend(self.examples.take(rows), self.sources[rows], self.start)

    def margins(self, parameters: np.ndarray) -> np.ndarray:
        return margins_of(self.sources, parameters, self.start)

    def loss(self, parameters: np.ndarray) -> float:
        return float(self.examples.losses(self.margins(parameters)).sum()) / (1 if self.examples.classes else 2)

    @cached_property
    def _observed(self) -> np.ndarray:
        return self.examples.codes[:, None] == np.arange(self.examples.classes)

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slope of minus the loss, and the curvature of the loss."""
        examples, margins, (size, outputs, count) = self.examples, self.margins(parameters), self.sources.shape
        if not examples.classes:
            residual, spread = examples.target[:, None] - margins, np.ones_like(margins)
        else:
            chances = softmax(margins, axis=1)[:, -outputs:]
            residual = self._observed[:, -outputs:] - chances
            spread = chances * (1 - chances) if outputs == 1 else chances
        residual, weighted = residual * examples.weight[:, None], spread * examples.weight[:, None]
        sources = self.sources.astype(float)
        flat = sources.reshape(size * outputs, count)
        scaled = sources * weighted[..., None]
        mixed = scaled.sum(axis=0)
        curvature = np.block([[scaled.reshape(flat.shape).T @ flat, mixed.T], [mixed, np.diag(weighted.sum(axis=0))]])
        if outputs > 1:
            means = np.hstack([np.einsum("ik,ikp->ip", spread, sources), spread])
            curvature -= (means.T * examples.weight) @ means
        return np.append(residual.ravel() @ flat, residual.sum(axis=0)), curvature


@dataclass(frozen=True, eq=False)
class Prior:
    """:param used: marks the sources that may have a weight.
    :param penalties: for each parameter.
    """

    used: np.ndarray
    penalties: np.ndarray
    is_signed: bool

    def nearest(self, parameters: np.ndarray) -> np.ndarray:
        """Return the nearest parameters that it allows."""
        weights, shifts = np.split(parameters, [len(self.used)])
        return np.append(self.used * (weights if self.is_signed else np.maximum(weights, 0)), shifts)

    def step(self, parameters: np.ndarray, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """Return the best parameters under a quadratic model of the loss."""
        free = np.append(np.flatnonzero(self.used), np.arange(len(self.used), len(parameters)))
        matrix = (curvature + np.diag(self.penalties))[np.ix_(free, free)]
        moment, count, found = (slope + curvature @ parameters)[free], int(self.used.sum()), np.zeros_like(parameters)
        if self.is_signed or not count:
            found[free] = np.linalg.solve(matrix, moment)
            return found
        # The shifts have either sign, so they are profiled out.
        follow = np.linalg.solve(matrix[count:, count:], np.column_stack([matrix[count:, :count], moment[count:]]))
        reduced = np.column_stack([matrix[:count, :count], moment[:count]]) - matrix[:count, count:] @ follow
        root = np.linalg.cholesky(reduced[:, :-1])
        weights = nnls(root.T, solve_triangular(root, reduced[:, -1], lower=True), maxiter=100 * count)[0]
        found[free] = np.append(weights, follow[:, -1] - follow[:, :-1] @ weights)
        return found


def cross_fit_weights(parts: list[Blend], prior: Prior, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit by Newton's method on the folds together. Return the parameters, and each fold's margins without it."""

    def objective(trial: np.ndarray) -> float:
        return sum(part.loss(trial) for part in parts) + float(prior.penalties @ trial**2) / 2

    reached = objective(parameters)
    for _ in range(30):
        slopes, curvatures = map(np.array, zip(*(part.derivatives(parameters) for part in parts), strict=True))
        slope, curvature, centre = slopes.sum(axis=0), curvatures.sum(axis=0), parameters
        change = prior.step(centre, slope, curvature) - centre
        for length in 0.5 ** np.arange(12):
            if (value := objective(centre + length * change)) <= reached:
                parameters = centre + length * change
                break
        gain, reached = reached - value, min(reached, value)
        if gain < 0.3 or not parts[0].examples.classes:
            break
    without = (prior.step(centre, slope - own, curvature - bend) for own, bend in zip(slopes, curvatures, strict=True))
    return parameters, np.vstack([part.margins(each) for part, each in zip(parts, without, strict=True)])
