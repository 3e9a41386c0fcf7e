"""A Markov network's likelihood, with the unlabelled nodes summed out by belief propagation, and its maximum.

log P(some labels | the rest) = log Z(all labels held) − log Z(the rest held), and its gradient is the difference
between the expected counts of the two networks.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kinscore.caching import cached_property
from kinscore.data.design import Design
from kinscore.linalg.threads import parallel_map
from kinscore.models.collective.propagation import Beliefs, propagate
from kinscore.models.collective.templates import Unrolled
from kinscore.models.logit.likelihood import WEAK_PENALTY, contrasts

_TOLERANCE, _MAX_SWEEPS = 1e-3, 60
# The prior's sd for what a link adds to a class whatever is at its other end. A little of that tips a whole network.
_LEANING = 0.25


class Parameters(NamedTuple):
    """:param own: a row for each column of the design, and a column for each contrast of the classes.
    :param effects: each template's pull towards the same class.
    :param deviations: each template's class-by-class matrix beyond that.
    :param priors: for each template, the logits of its shared entities' states.
    """

    own: np.ndarray
    effects: np.ndarray
    deviations: np.ndarray
    priors: np.ndarray

    def flat(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: np.ndarray) -> "Parameters":
        parts = np.split(flat, np.cumsum([part.size for part in self[:-1]]))
        return Parameters(*(new.reshape(old.shape) for new, old in zip(parts, self, strict=True)))


class Evaluation(NamedTuple):
    """:param loss: the negative log-likelihood plus the prior's penalty.
    :param messages: of the network with all labels held.
    """

    loss: float
    gradient: Parameters
    messages: np.ndarray
    converged: bool


@dataclass(frozen=True, eq=False)
class BetheLikelihood:
    """Σ over some groups of log P(the group's labels | all other labels), with a Gaussian prior.

    :param labels: a class for each node, or −1.
    :param is_symmetric: marks the templates of undirected links.
    :param is_shared: marks those of shared entities.
    """

    network: Unrolled
    design: Design
    labels: np.ndarray
    groups: list[np.ndarray]
    shares: np.ndarray
    is_symmetric: np.ndarray
    is_shared: np.ndarray
    penalty: float

    @cached_property
    def agreement(self) -> np.ndarray:
        """[same class], less what a neighbour drawn from the classes' shares would give, which intercepts can add."""
        return self._centring @ self._centring.T

    @cached_property
    def _centring(self) -> np.ndarray:
        return np.eye(len(self.shares)) - self.shares

    def _shaped(self, matrices: np.ndarray, centring: np.ndarray) -> np.ndarray:
        """Shrink the row and column means, and make symmetric. With ``centring`` transposed, this is its transpose."""
        kept = np.where(self.is_shared, 1, _LEANING)[:, None, None]
        matrices = kept * matrices + (1 - kept) * (centring @ matrices @ centring.T)
        return np.where(self.is_symmetric[:, None, None], (matrices + matrices.transpose(0, 2, 1)) / 2, matrices)

    def matrices(self, parameters: Parameters) -> np.ndarray:
        return parameters.effects[:, None, None] * self.agreement + self._shaped(parameters.deviations, self._centring)

    def precisions(self, like: Parameters) -> Parameters:
        own = np.full(like.own.shape, max(self.penalty, 1e-8))
        own[0] = WEAK_PENALTY
        return Parameters(own, np.full(len(like.effects), WEAK_PENALTY), *(np.ones_like(part) for part in like[2:]))

    def at(self, parameters: Parameters, start: np.ndarray | None = None, tolerance: float = _TOLERANCE) -> Evaluation:
        network, basis, size = self.network, contrasts(len(self.shares)), len(self.labels)
        logits = network.with_entities(self.design.dot(parameters.own @ basis.T), parameters.priors)
        potentials = network.potentials(self.matrices(parameters))

        def without(group: np.ndarray, messages: np.ndarray) -> Beliefs:
            labels = network.held(self.labels)
            labels[group] = -1
            return propagate(network.pairs, logits, potentials, labels, tolerance, _MAX_SWEEPS, messages)

        held = without(np.empty(0, int), self.shares if start is None else start)
        # Starting from the held network keeps both in the same one of several fixed points.
        freed = parallel_map(lambda group: without(group, held.messages), self.groups)
        nodes = np.sum([each.nodes - held.nodes for each in freed], axis=0)
        pairs = network.counts(np.sum([each.pairs - held.pairs for each in freed], axis=0))
        states = np.zeros_like(parameters.priors)
        np.add.at(states, network.entities, nodes[size:])
        own = self.design.transposed_dot(nodes[:size] @ basis)
        effects, deviations = np.sum(pairs * self.agreement, axis=(1, 2)), self._shaped(pairs, self._centring.T)
        gradient = Parameters(own, effects, deviations, states)
        shrinkage = self.precisions(parameters).flat() * parameters.flat()
        loss = sum(each.log_partition - held.log_partition for each in freed) + shrinkage @ parameters.flat() / 2
        converged = all(each.converged for each in (held, *freed))
        return Evaluation(loss, parameters.like(gradient.flat() + shrinkage), held.messages, converged)

    def _curvatures(self, like: Parameters) -> np.ndarray:
        """A rough diagonal of the Hessian: what it would be if the nodes were independent, at the classes' shares."""
        network, basis, is_fitted = self.network, contrasts(len(self.shares)), np.zeros(len(self.labels))
        is_fitted[np.concatenate(self.groups)] = 1
        own = self.design.gram_diagonal(is_fitted[:, None]) * (self.shares @ basis**2 - (self.shares @ basis) ** 2) / 2
        sizes = np.bincount(network.pairs.kinds // 2, minlength=len(network.strengths)) / 2
        squares = is_fitted.mean() * sizes @ np.sum(network.strengths**2, axis=2)
        cells = squares[:, None, None] * np.outer(self.shares, self.shares)
        states = is_fitted.mean() * np.outer(np.bincount(network.entities, minlength=len(squares)), self.shares)
        rough = Parameters(own, np.sum(cells * self.agreement**2, axis=(1, 2)) / 2, cells, states)
        return rough.flat() + self.precisions(like).flat()

    def maximise(self, starts: list[Parameters], worthwhile: float, most: int) -> tuple[Parameters, bool]:
        """Run L-BFGS from the likeliest start until five steps gain less than is worthwhile, or for ``most`` trials.

        Return the best point, and whether it is a maximum. Where the network changes from one fixed point to another
        the likelihood jumps, and the search can end there.
        """
        best, start = min(zip(parallel_map(self.at, starts), starts, strict=True), key=lambda pair: pair[0].loss)
        found, scale, losses = start, self._curvatures(start) ** -0.5, []

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, found
            parameters = start.like(start.flat() + scale * scaled)
            trial = self.at(parameters, best.messages)
            if trial.loss < best.loss:
                best, found = trial, parameters
            return trial.loss, scale * trial.gradient.flat()

        def watch(_: np.ndarray) -> None:
            losses.append(best.loss)
            if len(losses) > 5 and losses[-6] - losses[-1] < worthwhile:
                raise StopIteration

        options = {"maxfun": most, "maxcor": 20, "maxls": 8}
        minimize(objective, np.zeros(len(scale)), jac=True, method="L-BFGS-B", callback=watch, options=options)
        still_to_gain = np.sum((scale * best.gradient.flat()) ** 2) / 2
        return found, bool(best.converged and still_to_gain < max(2, best.loss / 1000))
