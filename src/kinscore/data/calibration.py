"""Temper class probabilities that held-out labels show to be too sure, or not sure enough."""

from dataclasses import dataclass

import numpy as np

from kinscore.stored import stored

# The gain in log-likelihood at which a change is more than chance, at about the 1% level.
_SIGNIFICANT = 3.3


@stored("tempering")
@dataclass(frozen=True, eq=False)
class Tempering:
    """Probabilities become proportional to pᵃ, with one power for rows with no labelled neighbour, one for the rest.

    The likeliest class stays the same. A power is 1 unless the labels clearly ask for another.
    """

    powers: tuple[float, float]

    @classmethod
    def fit(cls, classes: np.ndarray, probabilities: np.ndarray, evidence: np.ndarray) -> "Tempering":
        remote, near = (
            _best_power(classes[rows], _logs(probabilities[rows])) for rows in (evidence <= 0, evidence > 0)
        )
        return cls((remote, near))

    def apply(self, probabilities: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        if self.powers == (1, 1):
            return probabilities
        return _normalised(_logs(probabilities) * np.where(evidence > 0, self.powers[1], self.powers[0])).T


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.T, 1e-12), order="C")


def _normalised(logs: np.ndarray) -> np.ndarray:
    shares = np.exp(logs - logs.max(axis=0))
    return shares / shares.sum(axis=0)


def _best_power(classes: np.ndarray, logs: np.ndarray) -> float:
    """The log-likelihood is concave in the power, so its slope is bisected."""
    if not len(classes):
        return 1.0
    rows, low, high = np.arange(len(classes)), 0.02, 2.0
    for _ in range(12):
        power = float(np.sqrt(low * high))
        is_rising = logs[classes, rows].sum() > np.vdot(_normalised(power * logs), logs)
        low, high = (power, high) if is_rising else (low, power)
    gain = np.log(_normalised(power * logs)[classes, rows] / _normalised(logs)[classes, rows]).sum()
    return power if gain > _SIGNIFICANT else 1.0
