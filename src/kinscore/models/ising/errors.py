"""The errors of an Ising fit's terms: classical, without the ridge, and as each row's influence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from kinscore.models.contract import Influence
from kinscore.models.ising.imputation import Imputation
from kinscore.models.logit.likelihood import WEAK_PENALTY, Point, contrasts

# A linear map from parameters to terms, a row each.
ToTerms: TypeAlias = Callable[[np.ndarray], np.ndarray]


def std_errors(covariance: np.ndarray, to_terms: ToTerms) -> np.ndarray:
    return np.sqrt(np.maximum(np.diag(to_terms(to_terms(covariance).T)), 0))


@dataclass(frozen=True, eq=False)
class Errors:
    """:param covariance: the inverse curvature, which a wide model lacks."""

    imputation: Imputation
    parameters: np.ndarray
    covariance: np.ndarray | None
    to_terms: ToTerms

    def without_ridge(self, point: Point) -> np.ndarray | None:
        """Refit one draw of the unknown labels with and without the penalty, if it shrinks any parameter by 2%."""
        assert self.covariance is not None
        weak = replace(point.likelihood, penalty=WEAK_PENALTY)
        ridge = point.likelihood.penalties - weak.penalties
        if np.max(ridge * np.diag(self.covariance)) < 0.02:
            return None
        shrunk, free = (each.maximise(self.parameters, 1e-4) for each in (point.likelihood, weak))
        sandwich = self.covariance - self.covariance * ridge @ self.covariance
        wide, narrow = (std_errors(each, self.to_terms) for each in (weak.at(free).covariance(), sandwich))
        estimates = self.to_terms((self.parameters + free - shrunk)[:, None])
        return np.column_stack([estimates, np.maximum(wide / np.maximum(narrow, 1e-300), 1)])

    def influence(self, seed: int) -> Influence:
        likelihood = self.imputation.likelihood
        draws = int(np.clip(1_000_000 // likelihood.observed.size, 4, 30))
        points = self.imputation.points(self.parameters, seed, draws)
        sensitivity = self._sensitivity(points, seed)
        own, effects = np.split(sensitivity, [likelihood.split(self.parameters).own.size], axis=1)
        residuals = [point.residual for point in points]
        about_own = contrasts(likelihood.classes).T @ np.mean(residuals, axis=0)
        pairs = zip(points, residuals, strict=True)
        by_row = (
            np.vstack([channel.by_row(votes, each) for channel, votes in point.likelihood.channels])
            for point, each in pairs
        )
        about_effects = reduce(np.add, by_row) / len(points)
        design, count = likelihood.design, len(self.to_terms(self.parameters[:, None]))

        def influence_on(terms: slice) -> np.ndarray:
            by_contrast = own[terms].reshape(-1, design.width, len(about_own)).T
            parts = (design.dot(part) * each[:, None] for part, each in zip(by_contrast, about_own, strict=True))
            return sum(parts) + about_effects.T @ effects[terms].T

        return Influence(np.arange(count - len(sensitivity), count), self.imputation.rows, influence_on)

    def _sensitivity(self, points: list[Point], seed: int) -> np.ndarray:
        """Map the score to the error in the last terms: all of them, or the network effects of a wide model."""
        imputation, likelihood = self.imputation, self.imputation.likelihood
        size, effects = len(self.parameters), len(likelihood.split(self.parameters).effects)
        if self.covariance is not None:
            inverse = self.covariance
            if imputation.is_needed:
                inverse = np.linalg.pinv(imputation.jacobian(points, np.eye(size), seed))
            return self.to_terms(inverse)
        # Along these directions the other parameters follow the network effects.
        profiles = np.array([points[0].solve(unit, 1e-4) for unit in np.eye(effects, size, size - effects)])
        if imputation.is_needed:
            inverse = np.linalg.pinv(profiles @ imputation.jacobian(points, profiles.T, seed))
            profiles = profiles[:, -effects:].T @ inverse @ profiles
        return likelihood.interaction.to_terms(profiles)
