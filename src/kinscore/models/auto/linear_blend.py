"""The second layer: several linear blends of the sources, from cautious to free, averaged by their held-out loss."""

from dataclasses import dataclass

import numpy as np

from kinscore.models.auto.coding import Coding
from kinscore.models.auto.evidence import Evidence
from kinscore.models.auto.first_layer import FEATURES, OWN
from kinscore.models.auto.matrices import Table
from kinscore.models.auto.ridge import ridge_by_fold
from kinscore.models.auto.spreading import LEVEL, Key
from kinscore.models.auto.weights import Blend, Prior, cross_fit_weights, margins_of
from kinscore.models.learners import Examples
from kinscore.stored import stored

OTHER_CLASSES: Key = ("other classes", None)
# The ridge penalty on a standardised source's weight, and whether it may be negative.
_PRIORS = ((30.0, False), (3.0, False), (3.0, True))
_SHIFT_PENALTY = 5.0


@stored("linear_blend")
@dataclass(frozen=True, eq=False)
class LinearBlend:
    """:param between: with more than two classes, maps what the ``telling`` sources say of all classes to one more
        source. It is what lets neighbours of one class speak for another.
    :param parameters: for ``margins_of``: with own features, with neighbours' features too, and with everything.
    """

    keys: tuple[Key, ...]
    telling: np.ndarray
    between: np.ndarray | None
    parameters: np.ndarray

    def sources(self, evidence: Evidence, coding: Coding) -> np.ndarray:
        if self.between is None:
            return evidence.sources
        inputs = evidence.sources[:, :, self.telling].reshape(len(evidence.sources), -1)
        return np.dstack([evidence.sources, coding.linear(inputs @ self.between)])

    def for_trees(self, sources: np.ndarray) -> np.ndarray:
        """Leave out a panel's level, by which trees would tell the periods apart and learn their shocks."""
        return np.delete(sources, self.keys.index(LEVEL), axis=2) if LEVEL in self.keys else sources

    def margins(self, sources: np.ndarray, coding: Coding, stage: int) -> np.ndarray:
        return margins_of(sources, self.parameters[stage], coding.start)


class Blending:
    """Fits blends of the held-out evidence, whose rows are sorted by fold. ``upper`` joins the folds into fewer."""

    def __init__(
        self,
        evidence: Evidence,
        coding: Coding,
        examples: Examples,
        target: np.ndarray,
        folds: np.ndarray,
        upper: np.ndarray,
    ) -> None:
        self.keys, self.sources, self.examples, self._between = evidence.keys, evidence.sources, examples, None
        self._telling = telling_sources(self.keys)
        if coding.outputs > 1:
            scale = np.tile(_scales(self.sources)[self._telling], coding.outputs)
            inputs = self.sources[:, :, self._telling].reshape(len(folds), -1)
            self._between, held_out = regress_on(inputs, scale, target, examples.weight, folds)
            self.keys, self.sources = (*self.keys, OTHER_CLASSES), np.dstack([self.sources, coding.linear(held_out)])
        whole = Blend(examples, self.sources, coding.start)
        self._parts = [whole.take(np.flatnonzero(upper == fold)) for fold in range(upper.max() + 1)]
        self._squares, self._last = _scales(self.sources).astype(float) ** 2, np.zeros(len(self.keys) + coding.outputs)
        # A prior on a regression's weights counts for more, the noisier its target.
        errors = np.mean((self.sources[:, 0] - target[:, :1]) ** 2, axis=0, dtype=float)
        self._noise = 1.0 if examples.classes else float(np.clip(6 * errors.min(), 1e-6, 2))

    def fit_one(self, used: np.ndarray, penalty: float, is_signed: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the parameters, and the held-out margins."""
        shifts = np.full(len(self._last) - len(used), _SHIFT_PENALTY)
        prior = Prior(used, np.append(self._squares * penalty * self._noise, shifts), is_signed)
        self._last, margins = cross_fit_weights(self._parts, prior, prior.nearest(self._last))
        return self._last, margins

    def fit(self) -> tuple[LinearBlend, list[np.ndarray]]:
        """Return the blend, and the held-out margins of each of its stages."""
        own, features = (np.array([name in names for name, _ in self.keys]) for names in (OWN, FEATURES))
        alone = np.eye(len(own), dtype=bool)[own]
        first = self._average([self.fit_one(used, 1.0, False) for used in (*alone, own)])
        second = self._average([first, self.fit_one(features, 1.0, False)])
        third = self._average([second, *(self.fit_one(np.ones_like(own), *each) for each in _PRIORS)])
        parameters, margins = zip(first, second, third, strict=True)
        return LinearBlend(self.keys, self._telling, self._between, np.array(parameters)), list(margins)

    def _average(self, fits: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        parameters, margins = zip(*fits, strict=True)
        shares = credence([self.examples.losses(each) for each in margins])
        return shares @ np.array(parameters), np.tensordot(shares, margins, 1)


def telling_sources(keys: tuple[Key, ...]) -> np.ndarray:
    """Return the positions of a few sources that say most of what all of them do."""
    starts = ("beliefs one", "beliefs two", "labels one", "ridge on neighbours", "trees")
    return np.flatnonzero([name.startswith(starts) for name, _ in keys])


def regress_on(
    inputs: np.ndarray, scale: np.ndarray, target: np.ndarray, weight: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a ridge regression's coefficients, penalised on this scale, and its held-out predictions."""
    coefficients, held_out = ridge_by_fold(Table(inputs / scale), target, weight, folds)
    return coefficients.mean(axis=0) / scale[:, None], held_out


def credence(losses: list[np.ndarray]) -> np.ndarray:
    """Weigh candidates by their rows' losses: a weight falls by e for every two standard errors behind the best."""
    best = min(losses, key=np.sum)
    behind = np.array(losses) - best
    # A candidate that is often far off has a large error, which must not excuse it.
    errors = np.sqrt(len(best)) * np.minimum(behind.std(axis=1), best.std())
    weights = np.exp(-0.5 * behind.sum(axis=1) / (errors + 1e-12))
    return weights / weights.sum()


def _scales(sources: np.ndarray) -> np.ndarray:
    """Each source's size. One that is nearly silent is not magnified."""
    sizes = np.sqrt(np.mean(sources**2, axis=(0, 1)))
    return np.maximum(sizes, max(0.3 * np.median(sizes), 0.01))
