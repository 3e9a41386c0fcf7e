"""Iterative classification, with a conditional for each round that was trained on what that round is given.

The first round reads known labels alone. Each later one also reads what the round before believed of the unknown
ones. A conditional trained on true labels would trust beliefs too much, and a labelled row's neighbours echo its own
label. So the examples come from running the same inference with a fold of the labels hidden.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kinscore.data import Dataset
from kinscore.models.contract import Fitted
from kinscore.models.dependency.inputs import (
    Blocks,
    Conditional,
    Inputs,
    Network,
    aggregates,
    blocks_for,
    blurred,
    scales_of,
    widened,
)
from kinscore.models.learners import Average, Learner
from kinscore.models.learners.contract import as_predictions
from kinscore.models.learners.linear import merged
from kinscore.seeds import deal_by_origin, generator
from kinscore.stored import stored

_FOLDS = 5
_MAX_ROUNDS = 6
# A round is kept if it removes this share of the held-out loss.
_WORTHWHILE = 0.002

Round: TypeAlias = tuple[Conditional, ...]


class Beliefs:
    """The state of one inference. ``blocks`` holds each target's inputs to the next round, on its unknown ``rows``."""

    def __init__(self, network: Network, targets: Sequence[np.ndarray]) -> None:
        self._network, self._values = network, network.values(targets)
        self.rows = [np.flatnonzero(np.isnan(target)) for target in targets]
        self.blocks = self._known = self._blocks(network.known_means(targets))

    def _blocks(self, neighbours: Blocks) -> list[Blocks]:
        return [blocks_for(at, rows, neighbours, self._values) for at, rows in enumerate(self.rows)]

    def margins(self, at: int, conditional: Conditional) -> np.ndarray:
        return conditional.margins(self._network.design.take(self.rows[at]), self.blocks[at])

    def advance(self, conditionals: Sequence[Conditional]) -> None:
        for at, conditional in enumerate(conditionals):
            believed = as_predictions(self.margins(at, conditional))
            self._values[at][self.rows[at]] = self._network.inputs.centred(at, believed)
        inferred = self._blocks(aggregates(self._network.couplings, self._values))
        self.blocks = [known + more for known, more in zip(self._known, inferred, strict=True)]


@stored("dependency_rounds")
@dataclass(frozen=True, eq=False)
class FittedRounds(Fitted):
    """:param rounds: those before the ``last``, in which only the dataset's own target is needed."""

    inputs: Inputs
    rounds: tuple[Round, ...]
    last: Conditional

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        network = Network(self.inputs, data.observed)
        if not self.rounds:
            blocks = blocks_for(0, rows, network.known_means(network.targets), network.values(network.targets))
            return as_predictions(self.last.margins(network.design.take(rows), blocks))
        beliefs = Beliefs(network, network.targets)
        for conditionals in self.rounds:
            beliefs.advance(conditionals)
        return as_predictions(beliefs.margins(0, self.last)[np.searchsorted(beliefs.rows[0], rows)])


def fit_node_by_node(network: Network, learner: Learner, seed: int, at: int = 0) -> Conditional:
    """Fit on known labels alone. Of a row's other targets it sees those that a row to score would have."""
    rows = network.training_rows(at)
    own = Network(network.inputs, network.data.hide(rows)).targets if at == 0 else network.targets
    blocks = blocks_for(at, rows, network.known_means(network.targets), network.values(own))
    noise = network.noise_for(at, rows, network.noise(seed))
    scales = scales_of(blocks, noise)
    design = widened(network.design.take(rows), blurred(blocks, noise), scales)
    return Conditional(learner.fit(network.examples(at, rows, design), seed), scales)


def fit_rounds(network: Network, learner: Learner, seed: int) -> FittedRounds | None:
    """Add rounds while they help on hidden labels. Return None if none after the first does."""
    folds = _deal(network, seed)
    states = [
        Beliefs(network, [np.where(each == fold, np.nan, y) for each, y in zip(folds, network.targets, strict=True)])
        for fold in range(_FOLDS)
    ]
    rounds: list[Round] = []
    previous, noises = None, [network.noise(seed), network.noise(seed, inferred=True)]
    while True:
        given = noises if rounds else noises[:1]
        fits = [_fit_target(network, at, each, states, given, learner, seed) for at, each in enumerate(folds)]
        losses = np.array([loss for _, _, loss in fits]) + 1e-300
        if previous is not None and np.mean(losses / previous) > 1 - _WORTHWHILE:
            break
        rounds.append(tuple(Conditional(merged(average), scales) for average, scales, _ in fits))
        if len(rounds) == _MAX_ROUNDS:
            break
        previous = losses
        for fold, state in enumerate(states):
            # A companion may have no label in the last folds, and then every member is blind to them.
            state.advance([Conditional(each.members[fold % len(each.members)], scales) for each, scales, _ in fits])
    return FittedRounds(network.inputs, tuple(rounds[:-1]), rounds[-1][0]) if len(rounds) > 1 else None


def _deal(network: Network, seed: int) -> list[np.ndarray]:
    """Return the fold of each row's label of each target, or −1.

    A companion's label shares the fold of the row's own if a row to score would lack it, and else is in the next.
    """
    data, rows = network.data, network.training_rows(0)
    dealt = deal_by_origin(data.origin, _FOLDS, generator(seed, "rounds"))
    dealt[rows] = network.examples(0, rows, network.design).deal(_FOLDS, seed)
    folds = []
    for at, shifted in enumerate([dealt, *((dealt + ~each.goes_with) % _FOLDS for each in data.companions)]):
        folds.append(np.full(len(data), -1))
        folds[at][network.training_rows(at)] = shifted[network.training_rows(at)]
    return folds


def _fit_target(
    network: Network,
    at: int,
    folds: np.ndarray,
    states: list[Beliefs],
    noises: list[Blocks],
    learner: Learner,
    seed: int,
) -> tuple[Average, np.ndarray, float]:
    """Return a rule for each fold, the scales of their blocks, and their held-out loss."""
    hidden = [np.flatnonzero(folds[state.rows[at]] == fold) for fold, state in enumerate(states)]
    rows = np.concatenate([state.rows[at][some] for state, some in zip(states, hidden, strict=True)])
    parts = [[block[some] for block in state.blocks[at]] for state, some in zip(states, hidden, strict=True)]
    blocks = [np.vstack(each) for each in zip(*parts, strict=True)]
    noise = [block for each in noises for block in network.noise_for(at, rows, each)]
    scales = scales_of(blocks, noise)
    examples = network.examples(at, rows, widened(network.design.take(rows), blurred(blocks, noise), scales))
    average, loss = learner.cross_fit(examples, folds[rows], seed), 0.0
    for fold, member in enumerate(average.members):
        held_out = examples.take(np.flatnonzero(folds[rows] == fold))
        loss += held_out.losses(member.margins(held_out.design)).sum()
    return average, scales, loss
