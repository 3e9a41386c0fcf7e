"""Graph-blind least squares, with a ridge penalty where the labels are too few for the columns."""

from dataclasses import dataclass

import numpy as np

from kinscore.data import Dataset
from kinscore.data.encoding import Encoding
from kinscore.models.contract import Fitted, Influence, Model, Term
from kinscore.models.least_squares import fit_mean
from kinscore.stored import stored


@dataclass(frozen=True)
class Linear(Model):
    penalty: float | None = None

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedLinear":
        encoding, design = data.features.encoded
        rows, weight = data.training_rows, data.training_weight
        design, target = design.take(rows), data.target[rows]
        coefficients, usable, spread = fit_mean(design, target, weight, self.penalty)
        design = design.select(usable)
        residual = target - design.dot(coefficients[usable])[:, 0]
        variance = weight @ residual**2 / (len(rows) - design.width) if len(rows) > design.width else np.nan
        return FittedLinear(encoding, coefficients, usable, encoding.to_original(spread), float(variance))


@stored("linear")
@dataclass(frozen=True, eq=False)
class FittedLinear(Fitted):
    """:param sensitivity: maps Xᵀe of the usable columns to the error in each term; empty under a penalty."""

    encoding: Encoding
    coefficients: np.ndarray
    usable: np.ndarray
    sensitivity: np.ndarray
    variance: float

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return data.features.design(self.encoding).take(rows).dot(self.coefficients)[:, 0]

    def terms(self) -> list[Term]:
        estimates = np.where(self.usable, self.encoding.to_original(self.coefficients)[:, 0], np.nan)
        errors = np.full(len(estimates), np.nan)
        if self.sensitivity.size:
            covariance = np.zeros((len(estimates), len(estimates)))
            covariance[self.usable] = self.sensitivity.T * self.variance
            errors[self.usable] = np.sqrt(np.diag(self.encoding.to_original(covariance))[self.usable])
        return [Term(*fields) for fields in zip(self.encoding.terms, estimates, errors, strict=True)]

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        if not self.sensitivity.size:
            return None
        rows = data.training_rows
        residual = (data.training_weight * (data.target[rows] - self.predict(data, rows)))[:, None]
        design = data.features.design(self.encoding).take(rows).select(self.usable)
        sensitivity = self.sensitivity[self.usable]
        return Influence(np.flatnonzero(self.usable), rows, lambda terms: residual * design.dot(sensitivity[terms].T))
