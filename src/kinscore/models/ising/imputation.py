"""Fit with unknown neighbours by stochastic EM, and measure what not knowing them costs.

Counting an unknown neighbour as no vote overstates the network effect, and so does filling it with its
mean. The estimate here is the root of E[score of the labelled nodes | known labels], which is consistent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.linalg.threads import parallel_map
from kinscore.models.ising.abreast import CHAINS
from kinscore.models.ising.field import Field
from kinscore.models.logit.likelihood import MANY_LABELS, Likelihood, Point, contrasts
from kinscore.seeds import generator

_MAX_SETTLING_STEPS = 100
# The turns to wait for and the steps to average, by whether a fit is final and whether it has many labels. With many,
# the intervals rest on few draws too, and so already hold more of the draws' noise than ten steps leave.
_TURNS_AND_STEPS = {(True, False): (3, 30), (True, True): (3, 10), (False, False): (3, 6), (False, True): (1, 1)}
_BURN_IN_SWEEPS = 8
# A move of under this many standard errors may be the draw's own noise.
_NOISE = 4
_LEAST_GAIN = 1 / 16
_LONGEST_STEP = 1.5
_FEW_PARAMETERS = 50


@dataclass(frozen=True, eq=False)
class Imputation:
    """:param design: of all nodes.
    :param margins: a learner's, a row for each of all nodes.
    """

    likelihood: Likelihood
    field: Field
    design: Design
    margins: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        """The nodes that the likelihood's rows stand for."""
        return self.field.rows

    @property
    def is_needed(self) -> bool:
        return any(each.relation.degrees.any() for each in self.field.couplings) and len(self.field.unknown) > 0

    @cached_property
    def _unknown(self) -> tuple[Design, np.ndarray | None]:
        return self.design.take(self.field.unknown), None if self.margins is None else self.margins[self.field.unknown]

    @cached_property
    def _reach(self) -> np.ndarray:
        """The mean over the rows of Σ_j J_ij, for each J."""
        return self.field.votes(np.zeros_like(self.field.labels))[:, 0].mean(axis=1)

    def typical_pull(self, parameters: np.ndarray) -> np.ndarray:
        """Return the logits that average neighbours add."""
        effects, shares = self.likelihood.split(parameters).effects, self.likelihood.observed.mean(axis=1)
        return self.likelihood.interaction.typical_pull(effects, self._reach, shares)

    @cached_property
    def _gain(self) -> float:
        """The share of a Newton step to take. With few labels one draw's step is mostly noise."""
        return float(np.clip(np.sqrt(self.likelihood.telling_labels / 3000), 0.25, 1))

    def _conditionals(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the unknown nodes' own logits, and the effects."""
        parts = self.likelihood.split(parameters)
        return parts.own_logits(*self._unknown), self.likelihood.interaction.effects(parts.effects)

    def _given(self, labels: np.ndarray, parameters: np.ndarray) -> Point:
        return replace(self.likelihood, votes=self.field.votes(labels)).at(parameters)

    def _draw(self, labels: np.ndarray, parameters: np.ndarray, random: np.random.Generator, sweeps: int) -> Point:
        """Advance the chain in ``labels``, and return the likelihood given that draw."""
        logits, effects = self._conditionals(parameters)
        for _ in range(sweeps):
            self.field.sweep(labels, logits, effects, random)
        return self._given(labels, parameters)

    def _first_guess(self, start: np.ndarray) -> np.ndarray:
        """Fit with each unknown label at the classes' shares, then shrink the network effects by the share known.

        That is right on a dense graph and too low on a sparse one. From above, the chain can tip a whole
        region into one class, and the steps that follow are wild.
        """
        shares = self.likelihood.observed.mean(axis=1)[:, None]
        votes = self.likelihood.votes - shares * self.likelihood.votes.sum(axis=1, keepdims=True)
        parameters = replace(self.likelihood, votes=votes).maximise(start, 1e-3 * len(self.rows))
        own, _, effects = self.likelihood.split(parameters)
        known = self.likelihood.votes.sum(axis=1).mean(axis=1) / np.maximum(self._reach, 1e-300)
        effects *= self.likelihood.interaction.per_parameter(known)
        own[0] -= np.linalg.lstsq(contrasts(self.field.classes), self.typical_pull(parameters))[0]
        return parameters

    def _steps(self, parameters: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield each new value, and whether the network effects turned back by no more than their noise.

        Turning back by more is an overshoot, after which the steps are halved. With many labels the curvature
        barely changes once the moves are small, so it is then inverted once and kept.
        """
        labels, random = self.field.labels.copy(), generator(seed, "stochastic EM")
        sweeps, count = int(np.clip(50_000 // len(labels), 1, 3)), len(self.likelihood.split(parameters).effects)
        effects, noise = slice(-count, None), _NOISE * np.sqrt(count / len(self.field.couplings))
        self._draw(labels, parameters, random, 2)
        gain, previous, inverse = self._gain, np.zeros(count), None
        while True:
            point = self._draw(labels, parameters, random, sweeps)
            if inverse is None:
                step, precision = point.newton_step().parameters - parameters, point.curvature_diagonal[effects]
            else:
                step = inverse @ point.score
            move = step[effects] * np.sqrt(precision)
            has_turned, is_noise = move @ previous < 0, np.linalg.norm(move) < noise
            if inverse is None and is_noise and self._gain == 1 and len(parameters) <= _FEW_PARAMETERS:
                inverse = point.covariance()
            if has_turned and not is_noise:
                gain = max(gain / 2, _LEAST_GAIN)
            reach = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(step[effects]).max())
            parameters, previous = parameters + min(gain, reach) * step, move
            yield parameters, bool(is_noise and (has_turned or not move.any()))

    def maximise(self, start: np.ndarray, seed: int, final: bool) -> np.ndarray:
        """Draw, take a Newton step, and repeat; once the network effects only wander, average.

        A fit that only predicts can be further from the root, and with many labels by several standard errors.
        """
        settled, averaged = _TURNS_AND_STEPS[final, self.likelihood.telling_labels > MANY_LABELS]
        steps, turns = self._steps(self._first_guess(start), seed), 0
        for _, has_turned in islice(steps, _MAX_SETTLING_STEPS):
            turns += has_turned
            if turns >= settled / self._gain:
                break
        return np.mean([parameters for parameters, _ in islice(steps, round(averaged / np.sqrt(self._gain)))], axis=0)

    def draws(self, parameters: np.ndarray, seed: int, count: int) -> Iterator[Point]:
        """Yield the likelihood under successive draws at fixed parameters. A seed gives the same noise each time."""
        labels, random = self.field.labels.copy(), generator(seed, "imputation")
        logits, effects = self._conditionals(parameters)
        for sweep in range(1 - _BURN_IN_SWEEPS, count):
            self.field.sweep(labels, logits, effects, random)
            if sweep >= 0:
                yield self._given(labels, parameters)

    def points(self, parameters: np.ndarray, seed: int, count: int) -> list[Point]:
        """Return the ``draws``, or the one point that there is if no label needs drawing."""
        return list(self.draws(parameters, seed, count)) if self.is_needed else [self.likelihood.at(parameters)]

    def expected_scores(self, places: np.ndarray, seed: int, count: int) -> np.ndarray:
        """Return the mean score of the ``draws`` at each row of parameters."""

        def alone(parameters: np.ndarray) -> np.ndarray:
            return np.mean([draw.score for draw in self.draws(parameters, seed, count)], axis=0)

        def abreast(some: np.ndarray) -> np.ndarray:
            chains, random = self.field.abreast(map(self._conditionals, some)), generator(seed, "imputation")
            total = np.zeros(some.shape)
            for sweep in range(1 - _BURN_IN_SWEEPS, count):
                chains.sweep(random)
                if sweep >= 0:
                    total += [self._given(*each).score for each in zip(chains.labels(), some, strict=True)]
            return total / count

        if len(places) > 2 and self.field.runs_abreast:
            return np.vstack(parallel_map(abreast, np.array_split(places, -(-len(places) // CHAINS))))
        return np.array(parallel_map(alone, places))

    def jacobian(self, points: list[Point], directions: np.ndarray, seed: int) -> np.ndarray:
        """Return minus the change in the expected score along each direction, a column each.

        This is less than the curvature, as the imputed neighbours follow the parameters. It is a finite
        difference between chains that share their noise, over a step that moves the logits by about 0.1.

        :param points: the first ``draws`` at the fit, from the same seed.
        """
        point, count = points[0], int(np.clip(60_000 // len(self.rows), 1, 30))

        def step_along(direction: np.ndarray) -> float:
            moved = point.likelihood.logits(direction)
            return float(0.1 / max(np.sqrt(np.mean(np.ptp(moved, axis=0) ** 2)), 0.1 * np.abs(direction).max()))

        steps = np.array([step_along(direction) for direction in directions.T])
        if count <= len(points):
            centre = np.mean([each.score for each in points[:count]], axis=0)
        else:
            (centre,) = self.expected_scores(point.parameters[None], seed, count)
        return (centre - self.expected_scores(point.parameters + (steps * directions).T, seed, count)).T / steps
