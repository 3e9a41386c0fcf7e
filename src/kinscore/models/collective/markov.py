"""A relational Markov network: P(y) ∝ exp(Σ_i x_iᵀθ[y_i] + Σ_templates Σ_links J_ij Ψ[y_i, y_j]).

A shared entity is a hidden node with a state for each class, linked to each of its members.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from kinscore.data import Dataset
from kinscore.errors import JobError
from kinscore.graph import Weights
from kinscore.models.collective.bethe import BetheLikelihood, Parameters
from kinscore.models.collective.conditional import (
    Conditional,
    NodeTemplate,
    known_votes,
    label_codes,
    pull_of,
    require_directions,
)
from kinscore.models.collective.propagation import Beliefs, propagate
from kinscore.models.collective.templates import Template, Unrolled
from kinscore.models.contract import Fitted, Model, Term
from kinscore.models.learners import Examples
from kinscore.models.logit.likelihood import contrasts
from kinscore.stored import stored

log = logging.getLogger(__name__)

_MAX_SWEEPS = 500


@dataclass(frozen=True)
class MarkovNetwork(Model):
    """:param templates: the fields of each ``Template``; by default there is one for each relation."""

    penalty: float | None = None
    joint: bool = True
    templates: Sequence[Mapping[str, Any]] | None = None

    def _templates(self, data: Dataset) -> tuple[Template, ...]:
        if self.templates is None:
            return tuple(map(Template, data.relations))
        return tuple(Template(**fields) for fields in self.templates)

    def _propagates(self, data: Dataset) -> bool:
        """In a panel, and with confirmed cases alone, every neighbour's label counts as known."""
        return self.joint and data.timeline is None and data.observed is data

    def check(self, data: Dataset) -> None:
        for template in self._templates(data):
            template.check(data)
        if self._propagates(data) and not np.allclose(data.training_weight, 1):
            raise JobError(
                "train.weight: markov_network has one likelihood for all rows together, so it cannot weigh them. "
                "Remove the weight, set joint: false, or use ising."
            )

    def fit(self, data: Dataset, seed: int = 0, *, final: bool = True) -> Fitted:
        self.check(data)
        templates, propagates, data = self._templates(data), self._propagates(data), data.observed
        votes = known_votes(data, _couplings(data, templates).values(), data.constant, data.training_rows)
        conditional = Conditional.fit(data, votes, self.penalty, seed)
        directed = {each.relation: data.relations[each.relation].directed for each in templates}
        if not propagates:
            return FittedLocal(*conditional.unpack(), templates, directed, data.timeline is not None)
        likelihood = _likelihood(data, templates, conditional.penalty, seed)
        starts = _starts(conditional.unpack()[0], likelihood)
        worthwhile = 0.05 if final else max(0.5, len(data.training_rows) / 2000)
        found, has_settled = likelihood.maximise(starts, worthwhile, 200 if final else 60)
        node = NodeTemplate.of(data, found.own @ contrasts(len(likelihood.shares)).T)
        fitted = FittedMarkovNetwork(node, likelihood.matrices(found), found.priors, templates, directed)
        if not final:
            return fitted
        if not has_settled:
            log.warning("The fit of markov_network did not converge, so it keeps the best parameters that it found.")
        beliefs = fitted.beliefs(data)
        if beliefs.converged:
            log.info("Belief propagation converged in %d sweeps.", beliefs.sweeps)
        return replace(fitted, convergence=(has_settled, beliefs.converged, beliefs.sweeps))


def _couplings(data: Dataset, templates: tuple[Template, ...]) -> dict[tuple[str, str], Weights]:
    """Return each J by term and template. A directed link also votes backwards, unless that is back in time."""
    found = {}
    for template in templates:
        found["neighbour", template.name] = coupling = template.coupling(data)
        if coupling.relation.directed and data.timeline is None:
            found["dependant", template.name] = coupling.transposed
    return found


def _likelihood(data: Dataset, templates: tuple[Template, ...], penalty: float, seed: int) -> BetheLikelihood:
    """Each half of the training rows given the other.

    With no label held, a network that is as strongly coupled as real ones are falls into a single class, and the
    search stalls where that begins.
    """
    design = data.features.encoded[1]
    halves = Examples.of(data, design).deal(2, seed)
    groups = [data.training_rows[halves == half] for half in range(2)]
    is_shared = np.array([each.is_shared(data) for each in templates])
    is_symmetric = ~is_shared & [not data.relations[each.relation].directed for each in templates]
    network, labels = Unrolled.of(data, templates), label_codes(data)
    return BetheLikelihood(network, design, labels, groups, data.constant, is_symmetric, is_shared, penalty)


def _starts(node: NodeTemplate, likelihood: BetheLikelihood) -> list[Parameters]:
    """The node-by-node fit's own effects, with couplings on both sides of the strength at which regions lock in."""
    shares, is_shared = likelihood.shares, likelihood.is_shared
    own = np.linalg.lstsq(contrasts(len(shares)), node.coefficients.T)[0].T
    # An entity's states mean nothing until they are told apart, and a large one would choose the state that gives
    # its members the greatest total weight unless that is the same for all.
    totals = logsumexp(likelihood.agreement, axis=0, b=shares[:, None])
    deviations = is_shared[:, None, None] * np.tile(-totals, (len(shares), 1))
    priors = np.outer(is_shared, np.log(shares) - np.log(shares).mean())
    return [Parameters(own, np.where(is_shared, 1.0, effect), deviations, priors) for effect in (0, 3, 6)]


@stored("markov_network")
@dataclass(frozen=True, eq=False)
class FittedMarkovNetwork(Fitted):
    """:param matrices: each template's Ψ, with a row per class of ``src`` or of an entity's member.
    :param priors: for each template, the logits of its shared entities' states.
    :param convergence: of the fit; of belief propagation on the data that was fitted; and the sweeps that took.
    """

    node: NodeTemplate
    matrices: np.ndarray
    priors: np.ndarray
    templates: tuple[Template, ...]
    directed: dict[str, bool]
    convergence: tuple[bool, bool, int] | None = None

    def beliefs(self, data: Dataset) -> Beliefs:
        require_directions(data, self.directed, False)
        network = Unrolled.of(data, self.templates)
        logits, labels = network.with_entities(self.node.logits(data), self.priors), network.held(label_codes(data))
        tolerance = 1e-9 if len(data) <= 1000 else 1e-4
        found = propagate(
            network.pairs, logits, network.potentials(self.matrices), labels, tolerance, _MAX_SWEEPS, self.node.shares
        )
        if not found.converged:
            log.warning(
                "Belief propagation did not converge in %d sweeps, so some probabilities are those of its last one. "
                "If validation shows them to be poor, use dependency_network or ising.",
                found.sweeps,
            )
        return found

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        return self.beliefs(data).nodes[rows]

    def terms(self) -> list[Term]:
        terms = self.node.terms()
        for template, matrix in zip(self.templates, self.matrices, strict=True):
            terms += self.node.pair_terms("neighbour", template.name, matrix)
        if self.convergence is not None:
            has_settled, converged, sweeps = self.convergence
            terms += [
                Term("fit_converged", float(has_settled), note="1 if the search for the parameters converged, else 0"),
                Term("propagation_converged", float(converged), note="1 if belief propagation converged, else 0"),
                Term("propagation_sweeps", float(sweeps), note="the sweeps that belief propagation took"),
            ]
        return terms


@stored("markov_network_local")
@dataclass(frozen=True, eq=False)
class FittedLocal(Fitted):
    """The same templates as each node's conditional given its labelled neighbours, where nothing else is inferred."""

    node: NodeTemplate
    matrices: np.ndarray
    templates: tuple[Template, ...]
    directed: dict[str, bool]
    is_panel: bool

    def predict(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        require_directions(data, self.directed, self.is_panel)
        votes = known_votes(data.observed, _couplings(data, self.templates).values(), self.node.shares, rows)
        return softmax(self.node.logits(data)[rows] + pull_of(self.matrices, votes), axis=1)

    def terms(self) -> list[Term]:
        keys = [
            (name, template.name)
            for template in self.templates
            for name in ("neighbour", "dependant")[: 1 + (self.directed[template.relation] and not self.is_panel)]
        ]
        pairs = zip(keys, self.matrices, strict=True)
        return self.node.terms() + [term for key, matrix in pairs for term in self.node.pair_terms(*key, matrix)]
