"""The Ising model and its graph-blind special case, and what they are once fitted."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kinscore.data import Classification, Dataset
from kinscore.data.encoding import Encoding
from kinscore.errors import DataError
from kinscore.graph import Weights
from kinscore.models.contract import Fitted, Influence, Model, Term
from kinscore.models.ising.couplings import TwoHops, couplings
from kinscore.models.ising.field import Field
from kinscore.models.ising.imputation import Imputation
from kinscore.models.ising.likelihood import WEAK_PENALTY, Likelihood, Point, contrasts, softmax, split
from kinscore.models.ising.penalty import choose_penalty
from kinscore.stored import stored

# With more parameters than this, only the network effects get errors.
_MAX_WITH_ERRORS = 200


@dataclass(frozen=True)
class Ising(Model):
    penalty: float | None = None
    uses_links: ClassVar[bool] = True

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedIsing":
        assert isinstance(data.task, Classification)
        labels = tuple(data.task.classes.cast("string").to_pylist())
        # A missing label is an observation only with confirmed cases alone. Those are so few that most nodes
        # have none as a neighbour, so they also vote at two hops.
        two_hops, data = data.observed is not data, data.observed
        is_direct, rows = two_hops or data.timeline is not None or not self.uses_links, data.training_rows
        fitted = FittedIsing(
            encoding=data.features.encoded[0],
            labels=labels,
            effects=tuple(couplings(data, two_hops)) if self.uses_links else (),
            shares=data.task.constant(data.target[rows], data.weight[rows]) if is_direct else None,
            penalty=self.penalty or 0.0,
            parameters=np.empty(0),
            covariance=None,
        )
        imputation = fitted.imputation(data)
        penalty, parameters = fitted.penalty, np.zeros(len(imputation.likelihood.penalties))
        if self.penalty is None:
            penalty, parameters = choose_penalty(imputation.likelihood, seed)
            imputation = replace(imputation, likelihood=replace(imputation.likelihood, penalty=penalty))
        if imputation.is_needed:
            parameters = imputation.maximise(parameters, seed, 30 if final else 6)
        else:
            parameters = imputation.likelihood.maximise(parameters, 1e-9 if final else 1e-3)
        fitted = replace(fitted, penalty=penalty, parameters=parameters)
        if not final or len(parameters) > _MAX_WITH_ERRORS:
            return fitted
        point = fitted.points(imputation, seed, 1)[0]
        fitted = replace(fitted, covariance=point.covariance())
        return replace(fitted, unshrunk=fitted.without_ridge(point))


class Logistic(Ising):
    """The multinomial logit with a ridge penalty."""

    uses_links = False


@stored("ising")
@dataclass(frozen=True, eq=False)
class FittedIsing(Fitted):
    """:param effects: the term and the relation of each network effect.
    :param shares: the classes' shares, where no neighbour's label needs inferring: in a panel, or with confirmed
        cases alone. Votes are then centred on them, so that having no neighbours is like having average ones.
        A panel's are centred within each period too, or a trend that all share would pass for a network effect.
    :param parameters: θ in contrasts, flattened, then the network effects.
    :param covariance: the inverse curvature, which treats the nodes as independent and imputed labels as known.
    :param unshrunk: where the ridge penalty matters, a row for each term as in ``Term``.
    """

    encoding: Encoding
    labels: tuple[str, ...]
    effects: tuple[tuple[str, str], ...]
    shares: np.ndarray | None
    penalty: float
    parameters: np.ndarray
    covariance: np.ndarray | None
    unshrunk: np.ndarray | None = None

    def _couplings(self, data: Dataset) -> list[Weights | TwoHops]:
        found = couplings(data, two_hops=True)
        if not found.keys() >= set(self.effects):
            raise DataError(
                "relations: the model was fitted on other relations, or with another `directed` or `time`, than "
                "this data has. Load it the same way, or fit again."
            )
        return [found[effect] for effect in self.effects]

    def _field(self, data: Dataset) -> Field:
        """The labels to infer. There are none where votes are direct."""
        linked = [each for each in self._couplings(data) if self.shares is None and isinstance(each, Weights)]
        return Field(linked, np.nan_to_num(data.target, nan=-1).astype(np.int16), len(self.labels))

    def _direct_votes(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        votes = np.empty((len(self.effects), len(self.labels), len(rows)))
        if self.effects:
            centred = (data.task.as_columns(data.target) - self.shares) * data.labelled[:, None]
            for at, coupling in enumerate(self._couplings(data)):
                cast = coupling @ centred
                if data.timeline is not None and isinstance(coupling, Weights):
                    cast = data.timeline.centred(cast, coupling.relation.degrees > 0)
                votes[at] = cast.take(rows, axis=0).T
        return votes

    def imputation(self, data: Dataset) -> Imputation:
        """The fit's view of a dataset. Its likelihood counts the votes of known labels only."""
        field, rows, design = self._field(data), data.training_rows, data.features.design(self.encoding)
        observed = np.ascontiguousarray(data.task.as_columns(data.target[rows]).T)
        votes = field.votes(field.labels, rows) if self.shares is None else self._direct_votes(data, rows)
        likelihood = Likelihood(design.take(rows), observed, data.training_weight, votes, self.penalty)
        return Imputation(likelihood, field, rows, design)

    def points(self, imputation: Imputation, seed: int, count: int) -> list[Point]:
        if imputation.is_needed:
            return list(imputation.draws(self.parameters, seed, count))
        return [imputation.likelihood.at(self.parameters)]

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        data, design, classes = data.observed, data.features.design(self.encoding), len(self.labels)
        own, effects = split(self.parameters, design.width, classes)
        logits = design.dot(own @ contrasts(classes).T)
        if self.shares is not None:
            return softmax(logits[rows].T + np.tensordot(effects, self._direct_votes(data, rows), 1)).T
        field = self._field(data)
        return field.mean_field(logits[field.unknown], effects)[np.searchsorted(field.unknown, rows)]

    def _to_terms(self, parameters: np.ndarray) -> np.ndarray:
        """Map parameters, a row each, to terms: log-odds for two classes, else effects that sum to zero."""
        classes, width, count = len(self.labels), len(self.encoding.terms), len(parameters) - len(self.effects)
        own = self.encoding.to_original(parameters[:count].reshape(width, -1)).reshape(width, classes - 1, -1)
        if classes > 2:
            own = np.einsum("kc,jcp->jkp", contrasts(classes), own)
        return np.vstack([own.reshape(-1, parameters.shape[1]), parameters[count:]])

    def terms(self) -> list[Term]:
        estimates = self._to_terms(self.parameters[:, None])[:, 0]
        errors = np.full(len(estimates), np.nan) if self.covariance is None else self._errors(self.covariance)
        labels = self.labels[1:] if len(self.labels) == 2 else self.labels
        keys: list[tuple[str, str | None, str | None]]
        keys = [(name, label, None) for name in self.encoding.terms for label in labels]
        keys += [(name, None, relation) for name, relation in self.effects]
        unshrunk = [None] * len(keys) if self.unshrunk is None else list(map(tuple, self.unshrunk))
        return [
            Term(name, estimate, error, label, relation, free)
            for (name, label, relation), estimate, error, free in zip(keys, estimates, errors, unshrunk, strict=True)
        ]

    def _errors(self, covariance: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(np.diag(self._to_terms(self._to_terms(covariance).T)), 0))

    def without_ridge(self, point: Point) -> np.ndarray | None:
        """Refit one draw of the unknown labels with and without the penalty, if it shrinks any parameter by 2%."""
        assert self.covariance is not None
        weak = replace(point.likelihood, penalty=WEAK_PENALTY)
        ridge = point.likelihood.penalties - weak.penalties
        if np.max(ridge * np.diag(self.covariance)) < 0.02:
            return None
        shrunk, free = (each.maximise(self.parameters, 1e-4) for each in (point.likelihood, weak))
        sandwich = self.covariance - self.covariance * ridge @ self.covariance
        widening = self._errors(weak.at(free).covariance()) / np.maximum(self._errors(sandwich), 1e-300)
        return np.column_stack([self._to_terms((self.parameters + free - shrunk)[:, None]), np.maximum(widening, 1)])

    def influence(self, data: Dataset, seed: int) -> Influence | None:
        if self.covariance is None and not self.effects:
            return None
        imputation = self.imputation(data.observed)
        points = self.points(imputation, seed, int(np.clip(1_000_000 // imputation.likelihood.observed.size, 4, 30)))
        sensitivity = self._sensitivity(imputation, points[0], seed)
        own, effects = np.split(sensitivity, [len(self.parameters) - len(self.effects)], axis=1)
        residuals = [point.residual for point in points]
        about_own = contrasts(len(self.labels)).T @ np.mean(residuals, axis=0)
        pairs = zip(points, residuals, strict=True)
        about_effects = np.mean([np.sum(point.likelihood.votes * each, axis=1) for point, each in pairs], axis=0)
        design, count = imputation.likelihood.design, len(self._to_terms(self.parameters[:, None]))

        def influence_on(terms: slice) -> np.ndarray:
            by_contrast = own[terms].reshape(-1, design.width, len(about_own)).T
            parts = (design.dot(part) * each[:, None] for part, each in zip(by_contrast, about_own, strict=True))
            return sum(parts) + about_effects.T @ effects[terms].T

        return Influence(np.arange(count - len(sensitivity), count), imputation.rows, influence_on)

    def _sensitivity(self, imputation: Imputation, point: Point, seed: int) -> np.ndarray:
        """Map the score to the error in the last terms: all of them, or the network effects of a wide model."""
        size, effects = len(self.parameters), len(self.effects)
        if self.covariance is not None:
            inverse = self.covariance
            if imputation.is_needed:
                inverse = np.linalg.pinv(imputation.jacobian(point, np.eye(size), seed))
            return self._to_terms(inverse)
        # Along these directions the other parameters follow the network effects.
        profiles = np.array([point.solve(unit, 1e-4) for unit in np.eye(effects, size, size - effects)])
        if not imputation.is_needed:
            return profiles
        return (
            profiles[:, -effects:].T
            @ np.linalg.pinv(profiles @ imputation.jacobian(point, profiles.T, seed))
            @ profiles
        )
