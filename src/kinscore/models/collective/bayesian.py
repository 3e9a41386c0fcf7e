"""A relational Bayesian network: P(y) = Π_i P(y_i | x_i, the classes' shares among i's parents in each relation)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from kinscore.data import Dataset
from kinscore.graph import Weights
from kinscore.models.collective.ancestry import acyclic_parents
from kinscore.models.collective.conditional import (
    Conditional,
    NodeTemplate,
    known_votes,
    pull_of,
    require_directions,
)
from kinscore.models.collective.descent import Descent
from kinscore.models.contract import Fitted, Model, Term
from kinscore.seeds import generator
from kinscore.stored import stored

# Rounds of drawing and refitting, of which the later half are averaged.
_ROUNDS, _QUICK_ROUNDS = 20, 10
# A round draws the unknown parents until it has this many training rows, or this many times.
_DRAWN_ROWS, _MAX_DRAWS = 2000, 8
_SWEEPS_BETWEEN = 3


@dataclass(frozen=True)
class BayesianNetwork(Model):
    penalty: float | None = None
    joint: bool = True

    refuses_cycles = True

    def check(self, data: Dataset) -> None:
        # A panel's links run back in time.
        if data.timeline is None:
            acyclic_parents(data)

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> "FittedBayesianNetwork":
        self.check(data)
        data, couplings = data.observed, [each.row_standardised for each in data.relations.values()]
        votes = known_votes(data, couplings, data.constant, data.training_rows)
        conditional = Conditional.fit(data, votes, self.penalty, seed)
        if self.joint and data.timeline is None:
            conditional = _impute(conditional, Descent.of(data, couplings), _ROUNDS if final else _QUICK_ROUNDS, seed)
        directed = {name: each.directed for name, each in data.relations.items()}
        return FittedBayesianNetwork(*conditional.unpack(), directed, data.timeline is not None, self.joint, seed)


def _impute(conditional: Conditional, descent: Descent, rounds: int, seed: int) -> Conditional:
    """Stochastic EM: draw the unknown ancestors given all labels, and refit to the training rows."""
    data, hidden = conditional.data, descent.hidden_ancestors
    if not len(hidden):
        return conditional
    labels, random, history = descent.known.copy(), generator(seed, "unknown parents"), []
    for _ in range(rounds):
        node, matrices = conditional.unpack()
        chain, draws = descent.chain(node.logits(data), matrices, node.shares, labels), []
        for _ in range(int(np.clip(_DRAWN_ROWS // len(data.training_rows), 1, _MAX_DRAWS))):
            chain.run(hidden, _SWEEPS_BETWEEN, random)
            draws.append(descent.votes(labels, node.shares)[:, data.training_rows])
        conditional = conditional.refit(np.concatenate(draws, axis=1))
        history.append(conditional.parameters)
    return replace(conditional, parameters=np.mean(history[rounds // 2 :], axis=0))


@stored("bayesian_network")
@dataclass(frozen=True, eq=False)
class FittedBayesianNetwork(Fitted):
    """:param matrices: for each relation in ``directed``, a row per class of the child and a column per parent's."""

    node: NodeTemplate
    matrices: np.ndarray
    directed: dict[str, bool]
    is_panel: bool
    joint: bool
    seed: int

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        require_directions(data, self.directed, self.is_panel)
        seen, own = data.observed, self.node.logits(data)
        couplings: list[Weights] = [data.relations[name].row_standardised for name in self.directed]
        # In a panel a row's children are its future.
        if self.is_panel:
            return softmax(own[rows] + pull_of(self.matrices, known_votes(seen, couplings, self.node.shares, rows)), 1)
        descent = Descent.of(seen, couplings)
        # With confirmed cases alone every row counts as labelled, which leaves nothing to infer jointly.
        if not self.joint or seen is not data:
            return descent.chain(own, self.matrices, self.node.shares, descent.known).conditionals(rows)
        return descent.marginals(own, self.matrices, self.node.shares, generator(self.seed, "descent"))[rows]

    def terms(self) -> list[Term]:
        pairs = zip(self.directed, self.matrices, strict=True)
        return self.node.terms() + [term for each in pairs for term in self.node.pair_terms("parent", *each)]
