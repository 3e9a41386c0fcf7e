"""Correct a model's log-odds where hidden links show them to be wrong, keeping their order."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy
from scipy.special import chdtri, expit, logit

from kinscore.stored import stored

# A correction is made where its gain in likelihood is significant at this level.
_LEVEL = 0.05
# Knots are at these quantiles of the hidden links, nearly all of which are in the top tail of the pairs.
_KNOTS = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
_LEAST_SLOPE = 0.01
# The precisions of normal priors on the shift, on each slope's distance from 1, and on each change of slope.
_SHIFT_PRIOR, _SLOPE_PRIOR, _BEND_PRIOR = 0.25, 0.5, 4.0
# Scores are pooled in steps of this size, so that a fit's cost does not grow with the pairs.
_STEP = 0.02


@stored("link_calibration")
@dataclass(frozen=True, eq=False)
class LinkCalibration:
    """A rising, piecewise linear map of a pair's excess: its log-odds less those of the graph's density.

    :param shift: what is added at the first knot.
    :param slopes: below the first knot, and above each.
    """

    shift: float = 0.0
    knots: np.ndarray = field(default_factory=lambda: np.zeros(1))
    slopes: np.ndarray = field(default_factory=lambda: np.ones(2))

    @classmethod
    def fit(cls, excess: np.ndarray, is_link: np.ndarray, weight: np.ndarray, density: float) -> "LinkCalibration":
        """Return no change, a shift alone, or a curve: whichever the hidden links support."""
        if is_link.all() or not is_link.any():
            return cls()
        knots = np.unique(np.quantile(excess[is_link], _KNOTS).round(1))
        loss = _Loss.of(excess, is_link, weight, density, knots)
        none = np.zeros(len(knots) + 2)
        shifted = loss.minimise(none, 1)
        options = (none, 0.0), (shifted, 1.0), (curve := loss.minimise(shifted, len(none)), loss.freedom(curve))
        best, _ = min(options, key=lambda each: 2 * loss(each[0])[0] + (each[1] and chdtri(max(each[1], 1), _LEVEL)))
        return cls(float(best[0]), knots, 1 + best[1:])

    def levelled(
        self, excess: np.ndarray, is_link: np.ndarray, weight: np.ndarray, density: float
    ) -> "LinkCalibration":
        """Shift the map so that these pairs' probabilities average to the density, if they clearly do not."""
        loss = _Loss.of(self.apply(excess), is_link, weight, density, np.zeros(1))
        shifted = loss.minimise(np.zeros(3), 1)
        is_clear = 2 * (loss(np.zeros(3))[0] - loss(shifted)[0]) > chdtri(1, _LEVEL)
        return replace(self, shift=self.shift + float(shifted[0])) if is_clear else self

    def apply(self, excess: np.ndarray) -> np.ndarray:
        knots, change = self.knots, self.slopes - 1
        inside = np.interp(excess, knots, np.append(0, np.cumsum(change[1:-1] * np.diff(knots))))
        outside = change[0] * np.minimum(excess - knots[0], 0) + change[-1] * np.maximum(excess - knots[-1], 0)
        return excess + self.shift + inside + outside


@dataclass(frozen=True, eq=False)
class _Loss:
    """Log loss at the graph's density with its prior, of the shift and the changes of the slopes. It is convex.

    A hidden link counts once, so the evidence is that of the sample, whatever the size of the graph.
    """

    log_odds: np.ndarray
    design: np.ndarray
    is_link: np.ndarray
    weight: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(
        cls, excess: np.ndarray, is_link: np.ndarray, weight: np.ndarray, density: float, knots: np.ndarray
    ) -> "_Loss":
        scale = is_link.sum() * (1 - density) / density / weight[~is_link].sum()
        weight = np.where(is_link, 1, weight * scale)
        cells = np.rint(np.clip(excess - excess.min(), 0, 1000) / _STEP).astype(np.int64) * 2 + is_link
        totals = np.bincount(cells, weight)
        used = np.flatnonzero(totals)
        means = np.bincount(cells, weight * excess)[used] / totals[used]
        spans = np.clip(means[:, None], np.append(-np.inf, knots), np.append(knots, np.inf)) - np.append(
            knots[0], knots
        )
        bends = np.diff(np.eye(len(knots) + 2)[1:], axis=0)
        prior = np.diag([_SHIFT_PRIOR] + [_SLOPE_PRIOR] * (len(knots) + 1)) + _BEND_PRIOR * bends.T @ bends
        return cls(means + logit(density), np.column_stack([np.ones(len(used)), spans]), used % 2, totals[used], prior)

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = self.log_odds + self.design @ parameters, self.prior @ parameters
        value = self.weight @ pair_losses(log_odds, self.is_link) + parameters @ pull / 2
        return float(value), (self.weight * (expit(log_odds) - self.is_link)) @ self.design + pull

    def minimise(self, start: np.ndarray, free: int) -> np.ndarray:
        """Move the first ``free`` parameters, each on the scale of its curvature."""
        scale = np.sqrt(np.diag(self._information(start) + self.prior))
        least = np.append(-np.inf, (_LEAST_SLOPE - 1) * scale[1:])
        bounds = [(low, np.inf) if at < free else (0, 0) for at, low in enumerate(least)]

        def scaled(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = self(parameters / scale)
            return value, slope / scale

        options = {"gtol": 1e-2, "maxcor": 20}
        return (
            scipy.optimize.minimize(
                scaled, start * scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            ).x
            / scale
        )

    def freedom(self, parameters: np.ndarray) -> float:
        """The effective number of parameters."""
        information = self._information(parameters)
        return float(np.trace(np.linalg.solve(information + self.prior, information)))

    def _information(self, parameters: np.ndarray) -> np.ndarray:
        chance = expit(self.log_odds + self.design @ parameters)
        return (self.design.T * (self.weight * chance * (1 - chance))) @ self.design


def pair_losses(log_odds: np.ndarray, is_link: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(is_link, -log_odds, log_odds))
