"""Fit with unknown neighbours by stochastic EM, and measure what not knowing them costs.

Counting an unknown neighbour as no vote overstates the network effect, and so does filling it with its
mean. The estimate here is the root of E[score of the labelled nodes | known labels], which is consistent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from kinscore.data.design import Design
from kinscore.linalg.threads import parallel_map
from kinscore.models.ising.field import Field
from kinscore.models.ising.likelihood import Likelihood, Point, contrasts, split
from kinscore.seeds import generator

_MAX_SETTLING_STEPS = 100
_BURN_IN_SWEEPS = 8


@dataclass(frozen=True, eq=False)
class Imputation:
    """:param rows: the nodes that the likelihood's rows stand for.
    :param design: of all nodes.
    """

    likelihood: Likelihood
    field: Field
    rows: np.ndarray
    design: Design

    @property
    def is_needed(self) -> bool:
        return len(self.field.unknown) > 0 and any(each.relation.degrees.any() for each in self.field.couplings)

    @cached_property
    def _unknown_design(self) -> Design:
        return self.design.take(self.field.unknown)

    def _draw(self, labels: np.ndarray, parameters: np.ndarray, random: np.random.Generator, sweeps: int) -> Point:
        """Advance the chain in ``labels``, and return the likelihood given that draw."""
        own, effects = split(parameters, self.design.width, self.field.classes)
        logits = self._unknown_design.dot(own @ contrasts(self.field.classes).T)
        for _ in range(sweeps):
            self.field.sweep(labels, logits, effects, random)
        return replace(self.likelihood, votes=self.field.votes(labels, self.rows)).at(parameters)

    def _steps(self, parameters: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        labels, random = self.field.labels.copy(), generator(seed, "stochastic EM")
        sweeps = int(np.clip(50_000 // len(labels), 1, 3))
        self._draw(labels, parameters, random, 2)
        while True:
            parameters = self._draw(labels, parameters, random, sweeps).newton_step().parameters
            yield parameters

    def maximise(self, start: np.ndarray, seed: int, averaged: int) -> np.ndarray:
        """Draw, take a Newton step, and repeat; once the network effect has turned three times, average."""
        steps, effects = self._steps(start, seed), len(self.field.couplings)
        path = []
        for parameters in islice(steps, _MAX_SETTLING_STEPS):
            path.append(parameters[-effects:].sum())
            if np.count_nonzero(np.diff(np.sign(np.diff(path)))) >= 3:
                break
        return np.mean(list(islice(steps, averaged)), axis=0)

    def draws(self, parameters: np.ndarray, seed: int, count: int) -> Iterator[Point]:
        """Yield the likelihood under successive draws at fixed parameters. A seed gives the same noise each time."""
        labels, random = self.field.labels.copy(), generator(seed, "imputation")
        for draw in range(count):
            yield self._draw(labels, parameters, random, 1 if draw else _BURN_IN_SWEEPS)

    def jacobian(self, point: Point, directions: np.ndarray, seed: int) -> np.ndarray:
        """Return minus the change in the expected score along each direction, a column each.

        This is less than the curvature, as the imputed neighbours follow the parameters. It is a finite
        difference between chains that share their noise, over a step that moves the logits by about 0.1.
        """
        count = int(np.clip(60_000 // len(self.rows), 1, 30))

        def expected_score(parameters: np.ndarray) -> np.ndarray:
            return np.mean([draw.score for draw in self.draws(parameters, seed, count)], axis=0)

        def difference(direction: np.ndarray) -> np.ndarray:
            moved = point.likelihood.logits(direction)
            step = 0.1 / max(np.sqrt(np.mean(np.ptp(moved, axis=0) ** 2)), 0.1 * np.abs(direction).max())
            return (centre - expected_score(point.parameters + step * direction)) / step

        centre = expected_score(point.parameters)
        return np.column_stack(parallel_map(difference, directions.T))
