"""Correct class probabilities that held-out labels show to be too sure, not sure enough, or too high for a class."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, softmax

from kinscore.stored import stored

# A correction is made where its gain in likelihood is significant at this level.
_LEVEL = 0.05
_POWERS = (0.02, 4.0)
# With more classes, only the power is learnt.
_MAX_SHIFTS = 32
# The precision of a normal prior on each parameter. It keeps a class without labels, or a perfect fit, finite.
_PRIOR = 0.5


@stored("tempering")
@dataclass(frozen=True, eq=False)
class Tempering:
    """A class's probability p becomes proportional to pᵃ·exp(b), with a power a and a shift b for each class.

    Rows with no labelled neighbour have the first of each, and the rest the second. A power is 1 and a shift
    is 0 unless the labels clearly ask for another.

    :param floor: how often a class that the model called impossible was the true one. Zero is raised to it first.
    """

    powers: tuple[float, float]
    shifts: np.ndarray | None = None
    floor: float = 0.0

    @classmethod
    def fit(
        cls, classes: np.ndarray, probabilities: np.ndarray, evidence: np.ndarray, weight: np.ndarray | None = None
    ) -> "Tempering":
        weight = np.ones(len(classes)) if weight is None else weight
        floor = _floor(classes, probabilities)
        probabilities = _raised(probabilities, floor)
        remote, near = (
            _correction(classes[rows], _logs(probabilities[rows]), weight[rows])
            for rows in (evidence <= 0, evidence > 0)
        )
        shifts = np.column_stack([remote[1:], near[1:]])
        return cls((float(remote[0]), float(near[0])), shifts if shifts.any() else None, floor)

    def apply(self, probabilities: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        probabilities = _raised(probabilities, self.floor)
        if self.powers == (1, 1) and self.shifts is None:
            return probabilities
        group = (evidence > 0).astype(int)
        shifts = 0 if self.shifts is None else self.shifts[:, group]
        return np.asarray(softmax(_logs(probabilities) * np.take(self.powers, group) + shifts, axis=0)).T


def _floor(classes: np.ndarray, probabilities: np.ndarray) -> float:
    """With half a case added, as a model that is ever in doubt or wrong has not shown a class to be impossible."""
    is_zero, of_truth = probabilities == 0, probabilities[np.arange(len(classes)), classes]
    if not is_zero.any() or (of_truth == 1).all():
        return 0.0
    return float(min((np.sum(of_truth == 0) + 0.5) / (is_zero.sum() + 1), 0.25 / probabilities.shape[1]))


def _raised(probabilities: np.ndarray, floor: float) -> np.ndarray:
    """Squeeze the range from 0 to twice the floor into its upper half, which keeps the order."""
    if not floor:
        return probabilities
    raised = np.maximum(probabilities, floor + probabilities / 2)
    return raised / raised.sum(axis=1, keepdims=True)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.T, 1e-12), order="C")


def _correction(classes: np.ndarray, logs: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if not len(classes):
        return np.append(1.0, np.zeros(len(logs)))
    # Unequal weights carry less information than as many equal ones.
    return supported_correction(Likelihood(classes, logs, weight * weight.sum() / (weight @ weight)))


def supported_correction(likelihood: "Likelihood") -> np.ndarray:
    """Return the power and then the shifts, of no change, a power alone, or both: whichever the labels support."""
    logs = likelihood.logs
    best = np.append(1.0, np.zeros(len(logs)))
    plain = likelihood.value(best)
    powered = likelihood.maximise(best, 1)
    shifted = likelihood.maximise(powered, len(best)) if len(logs) <= _MAX_SHIFTS else powered
    gain_of_power, gain_of_both = (2 * (likelihood.value(each) - plain) for each in (powered, shifted))
    if max(gain_of_power - chdtri(1, _LEVEL), gain_of_both - chdtri(len(logs), _LEVEL)) <= 0:
        return best
    # Once some change is needed, Akaike's criterion says which.
    return shifted if gain_of_both - gain_of_power > 2 * (len(logs) - 1) else powered


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Of the power and the shifts, with their prior. It is concave."""

    classes: np.ndarray
    logs: np.ndarray
    weight: np.ndarray

    def value(self, parameters: np.ndarray) -> float:
        own = self._shares(parameters)[self.classes, np.arange(len(self.classes))]
        return float(self.weight @ np.log(np.maximum(own, 1e-300)) - _PRIOR * np.sum(_change(parameters) ** 2) / 2)

    def maximise(self, parameters: np.ndarray, free: int) -> np.ndarray:
        """Newton's method on the first ``free`` parameters, with the power kept in its range."""
        value = self.value(parameters)
        for _ in range(25):
            slope, curvature = self._derivatives(parameters, free)
            step = np.linalg.solve(curvature, slope)
            allowed = np.clip(parameters[0] + step[0], *_POWERS) - parameters[0]
            if abs(allowed - step[0]) > 1e-12:
                step = np.append(allowed, np.linalg.solve(curvature[1:, 1:], slope[1:] - curvature[1:, 0] * allowed))
            if step @ slope < 1e-3:
                break
            for length in 0.5 ** np.arange(20):
                trial = parameters + length * np.pad(step, (0, len(parameters) - free))
                if (reached := self.value(trial)) > value:
                    parameters, value = trial, reached
                    break
        return parameters

    def _shares(self, parameters: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(parameters[0] * self.logs + parameters[1:, None], axis=0))

    def _derivatives(self, parameters: np.ndarray, free: int) -> tuple[np.ndarray, np.ndarray]:
        shares = self._shares(parameters)
        centred, weighted = self.logs - np.sum(shares * self.logs, axis=0), shares * self.weight
        slope, curvature = np.empty(free), np.empty((free, free))
        slope[0] = self.weight @ centred[self.classes, np.arange(len(self.classes))]
        curvature[0, 0] = np.sum(weighted * centred**2)
        if free > 1:
            expected = weighted.sum(axis=1)
            slope[1:] = np.bincount(self.classes, self.weight, len(shares)) - expected
            curvature[0, 1:] = curvature[1:, 0] = np.sum(weighted * centred, axis=1)
            curvature[1:, 1:] = np.diag(expected) - weighted @ shares.T
        return slope - _PRIOR * _change(parameters)[:free], curvature + _PRIOR * np.eye(free)


def _change(parameters: np.ndarray) -> np.ndarray:
    return np.append(parameters[0] - 1, parameters[1:])
