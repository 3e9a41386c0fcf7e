"""The temporal model: a linear mean, ρ on the error or on the outcome, and a constant or a conditional variance."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kinscore.data import Dataset
from kinscore.data.clock import IRREGULAR, Clock
from kinscore.data.encoding import Encoding
from kinscore.errors import DataError
from kinscore.models.contract import Fitted, Influence, Model, Term, information_criteria
from kinscore.models.least_squares import MAX_UNPENALISED
from kinscore.models.temporal import effects
from kinscore.models.temporal.algebra import geometric
from kinscore.models.temporal.disturbances import EXACT, Disturbances
from kinscore.models.temporal.forecast import FeatureEffect, Horizons
from kinscore.models.temporal.series import Estimate, Series, own_features, timeline_of
from kinscore.models.temporal.volatility import Volatility
from kinscore.stored import stored

# The parameters' doubt is carried through each forecast while they have fewer labels each than this, and are this few.
_LABELS_EACH, _FEW_PARAMETERS = 200, 50
_SPARE_LABELS = 3
_NEAR_ONE = 0.999


class Temporal(Model):
    """``lagged_response`` puts ρ on the outcome, and ``order`` counts the earlier errors that the variance follows."""

    lagged_response: bool = False
    order: int = 0
    has_error_term: ClassVar[bool] = False

    @abstractmethod
    def estimate(self, series: Series, rows: np.ndarray) -> Estimate: ...

    def rows(self, series: Series) -> np.ndarray:
        return series.paired if self.lagged_response else series.rows

    @property
    def own_terms(self) -> list[str]:
        variance = ["omega", *(f"alpha_{lag}" for lag in range(1, self.order + 1))] if self.order else []
        return ["rho"] * (self.lagged_response or self.has_error_term) + variance

    def check(self, data: Dataset) -> None:
        self._prepare(data)

    def _prepare(self, data: Dataset) -> tuple[Encoding, Clock, np.ndarray, Series, np.ndarray]:
        if (clock := timeline_of(data).clock) is None:
            raise DataError(
                f"nodes.time: a temporal model needs a regular step, but {IRREGULAR}. Round the times in the source "
                """query, as with date_trunc('day', …). One series has no column "id"."""
            )
        encoding, design = own_features(data).encoded
        if design.width > MAX_UNPENALISED:
            raise DataError(
                f"features: they make {design.width:,} columns, and a temporal model takes {MAX_UNPENALISED}. "
                "Drop the widest."
            )
        series = Series.of(data, design, clock)
        rows, pairs = self.rows(series), len(series.paired)
        usable = series.usable(rows)
        needed = max(1, usable.sum()) + len(self.own_terms) + _SPARE_LABELS
        if len(rows) < needed or pairs < _SPARE_LABELS:
            raise DataError(
                f"target: this model needs {needed} labels to fit on, and has {len(rows):,}, of which {pairs:,} come "
                "one step after another. Validation fits on as little as half. Load more periods or fewer features."
            )
        return encoding, clock, usable, series.select(usable), rows

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedTemporal":
        encoding, clock, usable, series, rows = self._prepare(data)
        found = self.estimate(series, rows)
        effect = FeatureEffect.of(series, rows, found.parameters[: usable.sum()]) if self.lagged_response else None
        figures = found.parameters, found.covariance, found.variance, found.log_likelihood, len(rows)
        return FittedTemporal(self, encoding, clock, series.level, usable, *figures, effect, found.remarks)


@stored("ar_error")
@dataclass(frozen=True)
class ArError(Temporal):
    estimator: str = "ml"
    has_error_term = True

    def rows(self, series: Series) -> np.ndarray:
        return series.rows if self.estimator in EXACT else series.paired

    def estimate(self, series: Series, rows: np.ndarray) -> Estimate:
        return Disturbances(series, rows).estimate(self.estimator)


@stored("ar_lag")
@dataclass(frozen=True)
class ArLag(Temporal):
    estimator: str = "ols"
    bias_correction: bool = False
    lagged_response = True

    def estimate(self, series: Series, rows: np.ndarray) -> Estimate:
        if self.estimator == "iv":
            return effects.by_instruments(series, rows)
        return effects.by_least_squares(series, rows, self.bias_correction)


@stored("arch")
@dataclass(frozen=True)
class Arch(Temporal):
    order: int = 1
    lagged_response: bool = False

    def estimate(self, series: Series, rows: np.ndarray) -> Estimate:
        return Volatility(series, rows, self.order, self.lagged_response).estimate()


@stored("temporal")
@dataclass(frozen=True, eq=False)
class FittedTemporal(Fitted):
    """The figures are those of an ``Estimate`` on ``count`` rows, with a β for each ``usable`` column.

    They are for the target less ``level``.
    """

    model: Temporal
    encoding: Encoding
    clock: Clock
    level: float
    usable: np.ndarray
    parameters: np.ndarray
    covariance: np.ndarray
    variance: float
    log_likelihood: float
    count: int
    effect: FeatureEffect | None
    notes: tuple[str, ...]
    looks_back = True

    def _series(self, data: Dataset) -> Series:
        return Series.of(data, data.features.design(self.encoding).select(self.usable), self.clock, self.level)

    def _split(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """Return β and ρ."""
        width = int(self.usable.sum())
        return parameters[:width], float(parameters[width]) if "rho" in self.model.own_terms else 0.0

    def _forecast(self, horizons: Horizons, parameters: np.ndarray) -> np.ndarray:
        coefficients, rho = self._split(parameters)
        return horizons.of_lag(coefficients, rho, self.effect) if self.effect else horizons.of_errors(coefficients, rho)

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.level + self._forecast(Horizons(self._series(data), timeline_of(data), rows), self.parameters)

    def predict_own(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """An id's past is its own, as the last known outcome is for other models."""
        return self.predict(data, rows)

    def evidence(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        horizons = Horizons(self._series(data), timeline_of(data), rows)
        variance, width = self._noise(horizons, self.parameters), len(self.parameters)
        if self.count < _LABELS_EACH * width and width <= _FEW_PARAMETERS:
            variance = self._with_doubt(horizons, variance)
        else:
            variance *= 1 + width / self.count
        # As Student's t, for a variance that was itself estimated.
        freedom = self.count - width
        return np.column_stack([np.sqrt(np.maximum(variance * freedom / (freedom - 2), 1e-200)), horizons.steps])

    def _noise(self, horizons: Horizons, parameters: np.ndarray) -> np.ndarray:
        """Return the variance of each forecast's error if the parameters are right."""
        model, rho = self.model, self._split(parameters)[1]
        if model.order:
            mean, (omega, *alphas) = np.split(parameters, [-model.order - 1])
            squares = horizons.recent_squares(mean, model.lagged_response, model.order, self.variance)
            variance = horizons.conditional_variance(squares, rho, omega, np.array(alphas))
        else:
            variance = self.variance * geometric(rho**2, horizons.steps)
        if self.effect is None:
            return np.where(horizons.has_past, variance, self.variance / (1 - rho**2))
        return np.where(horizons.has_past, variance + horizons.unseen_variance(rho, self.effect), self.effect.left)

    def _with_doubt(self, horizons: Horizons, noise: np.ndarray) -> np.ndarray:
        """Add the variance that the parameters' errors give a forecast, by the delta method.

        They also move the noise's own variance V. Student's t would widen it by the share Var(V) / V², up to double.
        """
        sizes = np.sqrt(np.maximum(np.diag(self.covariance), 1e-300))
        spectrum, vectors = np.linalg.eigh(self.covariance / np.outer(sizes, sizes))
        step, centre = 1e-4, self._forecast(horizons, self.parameters)
        added, share = np.zeros((2, len(noise)))
        for moved in self.parameters + step * (sizes[:, None] * vectors * np.sqrt(np.maximum(spectrum, 0))).T:
            added += ((self._forecast(horizons, moved) - centre) / step) ** 2
            share += ((self._noise(horizons, moved) - noise) / np.maximum(noise, 1e-100) / step) ** 2
        return np.asarray(noise * (1 + np.minimum(share, 1)) + added)

    @property
    def _is_estimated(self) -> np.ndarray:
        return np.append(self.usable, np.ones(len(self.model.own_terms), bool))

    @property
    def _to_terms(self) -> np.ndarray:
        """Maps the parameters to the terms, in the user's units. The intercept then lacks only the level."""
        mapping = self.encoding.to_original(np.eye(len(self._is_estimated))[:, self._is_estimated])
        if self.model.lagged_response:
            mapping[0, self.usable.sum()] = -self.level
        return mapping

    def terms(self) -> list[Term]:
        mapping, names = self._to_terms, [*self.encoding.terms, *self.model.own_terms]
        estimates = mapping @ self.parameters
        estimates[0] += self.level
        figures = estimates, np.sqrt(np.einsum("ij,ij->i", mapping @ self.covariance, mapping))
        terms = [Term(*fields) for fields in zip(names, *np.where(self._is_estimated, figures, np.nan), strict=True)]
        first = len(terms) - self.model.order - bool(self.model.order)
        return [*terms[:first], *(replace(term, rests_on_extremes=True) for term in terms[first:])]

    def influence(self, data: Dataset, seed: int) -> Influence:
        series, mapping = self._series(data), self._to_terms[self._is_estimated]
        found = self.model.estimate(series, self.model.rows(series))
        return Influence(np.flatnonzero(self._is_estimated), found.rows, lambda part: found.influence(mapping[part].T))

    def statistics(self, data: Dataset, seed: int) -> dict[str, float]:
        """A conditional variance has its terms already, and a constant one is one more."""
        found = {} if self.model.order else {"sigma2": self.variance}
        criteria = information_criteria(self.log_likelihood, len(self.parameters) + len(found), self.count)
        return found if np.isnan(self.log_likelihood) else found | criteria

    def remarks(self) -> list[str]:
        rho = self._split(self.parameters)[1]
        remark = f"rho is {rho:.4f}, so the series may not be stationary, and its errors may be too small."
        return [*self.notes, *[remark] * (abs(rho) > _NEAR_ONE)]
